// Has the server write a model among the page's files, and hands the reader what it wrote.

import { files, nameOf, uriOf } from "../files";
import type { Model } from "../model";
import { server } from "../server";
import { choose, download } from "../ui/dialogs";
import { say } from "../ui/status";

/** Gives a path with another ending. */
export function renamed(path: string, ending: string): string {
  return path.replace(/(\.[^./]*)?$/, ending);
}

/** Downloads each file that some work of the server's writes: a model, and perhaps its external data. */
export async function downloadWritten(work: () => Promise<{ warnings: string[] }>): Promise<void> {
  const [{ warnings }, written] = await files.writtenBy(work);
  for (const [path, contents] of written) download(nameOf(path), contents);
  const names = written.map(([path]) => nameOf(path));
  const advice = names.length > 1 ? ", which must keep these names and stay in one folder" : "";
  say(`${[`Downloaded ${names.join(" and ")}${advice}`, ...warnings].join("; ")}.`);
}

export async function save(model: Model): Promise<void> {
  const editor = model.newest;
  const { text } = editor;
  const target = /\.onnx$/i.test(model.path) ? model.path : renamed(model.path, ".onnx");
  if (!model.isBinary) {
    const choices = [{ title: `The binary, ${nameOf(target)}` }, { title: `The text, ${model.name}` }];
    const choice = await choose("Download", choices);
    if (!choice) return;
    if (choice === choices[1]) {
      download(model.name, new Blob([text.toString()]));
      return model.markSaved(text);
    }
  }
  if (!model.isEdited && target === model.path) return download(model.name, await files.read(target));
  const params = { uri: uriOf(target), textDocument: { uri: editor.uri } };
  await downloadWritten(() => server.atLength("Writing the model", "onnx/save", params));
  if (!editor.isView) model.markSaved(text);
}
