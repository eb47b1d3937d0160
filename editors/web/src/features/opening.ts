// Opens what the reader drops, picks, pastes or clicks.

import { find, make } from "../../../shared/elements";
import { files, folderOf, fromDrop, fromPicker, type Given, nameOf } from "../files";
import { textEndings } from "../model";
import { server } from "../server";
import { ask, choose, pickFiles } from "../ui/dialogs";
import { reporting, say } from "../ui/status";
import { workbench } from "../workbench";
import { bind } from "./sizes";

/** The endings of models, the likeliest to be meant first. */
const endings = [/\.onnx$/i, /\.(onnxtxt|onnxtext|onnxir)$/i];
const dataEnding = /[._](data(_\d+)?|bin|weights?)$/i;

/** Lists the models among some files. If none is named as one, those that may be are listed. */
export function modelsAmong(paths: string[]): string[] {
  const sorted = paths.toSorted((a, b) => a.split("/").length - b.split("/").length || a.localeCompare(b));
  const named = endings.flatMap((ending) => sorted.filter((path) => ending.test(path)));
  return named.length > 0
    ? named
    : paths.length === 1
      ? paths
      : sorted.filter((path) => textEndings.test(path));
}

/** Gives whether the open model may go: it has no edits, or the reader gives them up. */
async function mayLeave(): Promise<boolean> {
  const { current } = workbench;
  if (!current?.isUnsaved) return true;
  const parts = [`Your edits to ${current.name} have not been downloaded.`];
  return (
    (await ask({ title: "Discard your edits?", parts, agree: "Discard", dismiss: "Keep editing" })) !==
    undefined
  );
}

/** Gives whether the model is now shown. */
async function show(path: string): Promise<boolean> {
  say("");
  await reporting(`${nameOf(path)} cannot be opened`, async () => {
    const { dimensions } = server.settings;
    bind({});
    await workbench.open(path).catch((error: unknown) => {
      bind(dimensions);
      throw error;
    });
  });
  return workbench.current?.path === path;
}

/** Gives whether one of the files is now shown as the model. */
export async function openFiles(given: Given[]): Promise<boolean> {
  const { current } = workbench;
  if (given.length === 0) return false;
  if (current && given.every(([name]) => dataEnding.test(name))) {
    files.add(given, folderOf(current.path));
    say(`${current.name} now has ${given.map(([name]) => name).join(" and ")} beside it.`);
    await current.reloadViews();
    return false;
  }
  if (modelsAmong(given.map(([name]) => name)).length === 0)
    throw new Error("none of these files is a .onnx model, a text or a log");
  if (!(await mayLeave())) return false;
  const paths = files.add(given);
  const models = modelsAmong(paths);
  if (!(await show(models[0] ?? ""))) return false;
  files.keepOnly(paths);
  const list = find<HTMLSelectElement>("models");
  list.replaceChildren(...models.map((path) => new Option(path.replace(/^\/[^/]+\//, ""), path)));
  list.hidden = models.length === 1;
  find("name").hidden = !list.hidden;
  return true;
}

function openText(text: string): Promise<boolean> {
  return openFiles([["pasted.txt", new Blob([text])]]);
}

async function askForText(): Promise<void> {
  const area = Object.assign(make("textarea", ""), {
    rows: 12,
    required: true,
    spellcheck: false,
    ariaLabel: "The text",
  });
  const parts = ["Paste ONNX text, or a log that has a model's dump in it.", area];
  if (await ask({ title: "Open a text", parts, agree: "Open" })) await openText(area.value);
}

export function addOpening(): void {
  const opening = (work: () => unknown): void => void reporting("Nothing was opened", work);
  const ways = {
    "pick-files": async () => openFiles(fromPicker(await pickFiles())),
    "pick-folder": async () => openFiles(fromPicker(await pickFiles({ webkitdirectory: true }))),
    "pick-text": askForText,
  };
  const choices = Object.entries(ways).map(([id, run]) => ({ title: find(id).textContent, run }));
  for (const [id, run] of Object.entries(ways)) find(id).onclick = () => opening(run);
  find("open").onclick = () => opening(async () => (await choose("Open a model", choices))?.run());

  for (const button of find("examples").querySelectorAll("button")) {
    const { file = "" } = button.dataset;
    button.onclick = () =>
      opening(async () => openFiles([[file, await (await fetch(`examples/${file}`)).blob()]]));
  }
  const list = find<HTMLSelectElement>("models");
  list.onchange = async () => {
    if (await mayLeave()) await show(list.value);
    list.value = workbench.model.path;
  };

  const hasFiles = ({ dataTransfer }: DragEvent): boolean => dataTransfer?.types.includes("Files") === true;
  for (const type of ["dragover", "dragleave", "drop"] as const) {
    const follow = (event: DragEvent): void => {
      document.body.classList.toggle("dropping", type === "dragover" && hasFiles(event));
      if (!hasFiles(event)) return;
      // The editor would put a dropped file's bytes in its text.
      event.preventDefault();
      event.stopPropagation();
      if (type === "drop") opening(async () => openFiles(await fromDrop(event.dataTransfer as DataTransfer)));
    };
    addEventListener(type, follow, { capture: true });
  }
  addEventListener("paste", ({ target, clipboardData }) => {
    if (!clipboardData || (target as Element).closest("input, textarea, dialog, .cm-editor")) return;
    const text = clipboardData.getData("text");
    opening(() =>
      clipboardData.files.length > 0
        ? openFiles(fromPicker([...clipboardData.files]))
        : text.trim() && openText(text),
    );
  });
}
