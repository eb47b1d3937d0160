// Asks how to rewrite a model, and shows the result for the reader to apply, download or discard.

import type { TextEdit } from "vscode-languageclient";

import { make } from "../../../shared/elements";
import { mountReview } from "../../../shared/review/drawing";
import type { Answer, Page, Reviewed } from "../../../shared/review/review";
import { reasonOf } from "../../../shared/worker/contract";
import { files, uriOf } from "../files";
import type { Model } from "../model";
import { server } from "../server";
import { ask, field } from "../ui/dialogs";
import { addPanel, closePanel, showPanel } from "../ui/panels";
import { reporting, say } from "../ui/status";
import { workbench } from "../workbench";
import { fileButton } from "./running";
import { downloadWritten, renamed } from "./saving";

export const rewriteFailure = "The model was not rewritten";

interface Choices {
  inputs: { name: string; type: string; shape: string }[];
  targets: { name: string }[];
  opset: number | null;
  oldestOpset: number;
  newestOpset: number;
}

type Preview = Reviewed & { edits?: TextEdit[] };

const switches = [
  ["simplify", "Simplify", "Fold constants, and remove what does nothing"],
  ["fuse", "Fuse layers", "Make one node of each activation, normalisation and attention"],
  ["freezeDefaults", "Freeze the defaults", "Make constants of the weights that are listed as inputs"],
  ["float16", "Use float16", "Halve the weights"],
  ["float32", "Use float32", "Go back from float16 or bfloat16"],
  ["writeShapes", "Write the shapes", "Declare each value's inferred shape"],
  ["inlineFunctions", "Inline the functions", ""],
] as const;

export async function askForRewrite(model: Model): Promise<void> {
  const { textDocument } = model.newest.here;
  const choices = await server.request<Choices | null>("onnx/rewriteChoices", { textDocument });
  if (!choices) throw new Error("this log has several dumps; paste one of them alone");
  const ticks = switches.map(([key, name, detail]) => ({
    key,
    ...field(name, detail, { type: "checkbox" }),
  }));
  const opset = field("Opset", "", {
    type: "number",
    min: String(choices.oldestOpset),
    max: String(choices.newestOpset),
    placeholder: String(choices.opset ?? ""),
  });
  const quantize = field("Quantise to", "", { placeholder: "int8 or int4" });
  const samples = field("Samples", "The first axis counts them", { placeholder: "a .npy or .npz file" });
  samples.row.append(fileButton(samples.input, "the samples", ".npy,.npz"));
  const target = field("Repair for", "", { placeholder: choices.targets.map(({ name }) => name).join(", ") });
  const rule = field("A rule", "", { placeholder: "Mul(x, Reciprocal(y)) => Div(x, y)" });
  const shapes = choices.inputs.map((each) => ({
    ...each,
    ...field(`The shape of ${each.name}`, each.type, { value: each.shape }),
  }));
  const options = (): object => ({
    ...Object.fromEntries(ticks.map(({ key, input }) => [key, input.checked])),
    opset: Number(opset.input.value),
    target: target.input.value,
    quantize: quantize.input.value.trim().toLowerCase(),
    samples: samples.input.value ? uriOf(samples.input.value) : null,
    replace: rule.input.value.trim() ? [rule.input.value] : [],
    shapes: shapes
      .filter(({ shape, input }) => input.value !== shape)
      .map(({ name, input }) => `${name}=${input.value}`),
  });
  const isWanted = await ask({
    title: "Rewrite the model",
    parts: [
      "The result is run beside the original, and you see it before anything changes.",
      ...[...ticks, quantize, samples, target, opset, rule, ...shapes].map(({ row }) => row),
    ],
    agree: "Rewrite",
    check: () =>
      server.request<string | null>("onnx/checkRewrite", { ...options(), textDocument }).catch(reasonOf),
  });
  if (isWanted) await review(model, options());
}

export async function review(model: Model, options: object): Promise<void> {
  await files.requireUnchanged();
  const editor = await model.editorOf("text");
  const { text } = editor;
  const rewrite = (more: object): Promise<Preview> =>
    server.atLength("Rewriting the model", "onnx/rewrite", {
      ...options,
      ...more,
      textDocument: { uri: editor.uri },
    });
  const outcome = await rewrite({ review: true }).then(
    (reviewed) => ({ reviewed }),
    (error: unknown) => {
      if ((error as { data?: { cause?: string } }).data?.cause !== "refused") throw error;
      return { refusal: reasonOf(error) };
    },
  );
  const preview = "reviewed" in outcome ? outcome.reviewed : undefined;
  if (preview?.isChanged === false)
    return say(`${["There is nothing to change", ...preview.warnings].join("; ")}.`);

  const answer = async (given: Answer): Promise<void> => {
    if (given === "download") {
      if (!text.eq(editor.text)) throw new Error("the text was edited meanwhile");
      // A browser renames a download whose name is taken, and the model would then find an earlier one's data file.
      const ending = `.rewritten-${Date.now().toString(36).slice(-5)}.onnx`;
      return downloadWritten(() => rewrite({ uri: uriOf(renamed(model.path, ending)) }));
    }
    if (given === "apply") editor.apply(preview?.edits ?? [], text);
    closePanel("Review");
    if (given === "apply") workbench.focus(await model.show("text"));
  };
  const page: Omit<Page, "outcome"> = {
    title: `Rewrite ${model.name}`,
    answers: !preview
      ? ["discard"]
      : preview.edits
        ? ["apply", "download", "discard"]
        : ["download", "discard"],
    hint: !preview
      ? "The model is as it was."
      : preview.edits
        ? "Apply is one edit of the text, which Undo takes back."
        : "The text cannot hold the result, so download it as a binary.",
    isBusy: false,
  };
  const element = make("div", "");
  const draw = mountReview(element, (given) => {
    draw({ ...page, isBusy: true });
    void reporting(rewriteFailure, () => answer(given)).then(() => draw(page));
  });
  draw({ ...page, outcome });
  addPanel("Review", { element });
  showPanel("Review");
}
