// Asks for a run's inputs, runs the model, and shows the report.

import { reasonOf } from "../../../shared/worker/contract";
import { files, fromPicker } from "../files";
import type { Model } from "../model";
import { server } from "../server";
import { ask, field, pickFiles } from "../ui/dialogs";
import { make } from "../../../shared/elements";
import { showPanel } from "../ui/panels";
import { addReport } from "./reports";

export const runFailure = "The model was not run";

interface Inputs {
  inputs: { name: string; type: string; description?: string }[];
  refusal: string | null;
}

/** What the reader last typed or chose for each input of a model. A file is known by its path on the page. */
const lastGiven = new WeakMap<Model, Map<string, string>>();

/** Makes a button that lets the reader choose a file, and puts its path on the page into a field. */
export function fileButton(input: HTMLInputElement, purpose: string, accept: string): HTMLElement {
  const onclick = async (): Promise<void> => {
    input.value = files.add(fromPicker(await pickFiles({ accept })))[0] ?? input.value;
  };
  return Object.assign(make("button", "", "File…"), {
    type: "button",
    ariaLabel: `Choose a file for ${purpose}`,
    onclick,
  });
}

/** Runs a model. With `against`, the URI of another, the two runs are compared. */
export async function run(model: Model, against?: string): Promise<void> {
  if (model.isEdited) await model.show("text");
  await files.requireUnchanged();
  const editor = model.shown;
  const { textDocument } = editor.here;
  const last = lastGiven.get(model);
  const { inputs } = await server.request<Inputs>("onnx/inputs", { textDocument });
  const fields = inputs.map(({ name, type, description }) => {
    const { row, input } = field(name, type, {
      value: last?.get(name) ?? "",
      placeholder: description ?? "made up",
    });
    row.append(fileButton(input, name, ".npy,.pb"));
    return { name, row, input };
  });
  const given = (): [string, string][] =>
    fields.flatMap(({ name, input }) => (input.value.trim() ? [[name, input.value.trim()]] : []));
  const options = (): object => ({ textDocument, against, inputs: given().map((pair) => pair.join("=")) });
  const isWanted = await ask({
    title: against ? "Run both models" : "Run the model",
    parts: [
      "Type an input, as in [[1, 2]], or choose its .npy file. One that you leave empty is made up.",
      ...fields.map(({ row }) => row),
    ],
    agree: "Run",
    check: () => server.request<Inputs>("onnx/inputs", options()).then(({ refusal }) => refusal, reasonOf),
  });
  if (!isWanted) return;
  lastGiven.set(model, new Map(given()));
  await server.atLength("Running the model", "workspace/executeCommand", {
    command: "onnx.run",
    arguments: [options()],
  });
  addReport("Run", "onnx/runReport", "There is no run.", editor);
  showPanel("Run");
}
