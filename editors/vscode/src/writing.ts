import * as vscode from "vscode";

import { fileOf, openEditor, textOf } from "./files";
import { models, type Server, writeModel } from "./server";

export async function editAsText({ document, viewColumn }: vscode.TextEditor): Promise<void> {
  await openEditor(textOf(fileOf(document.uri)), viewColumn);
}

function askWhere(
  document: vscode.TextDocument,
  title: string,
  ending: string,
): Thenable<vscode.Uri | undefined> {
  const file = fileOf(document.uri);
  const defaultUri =
    file.scheme === "file" ? file.with({ path: file.path.replace(/(\.[^./]*)?$/, ending) }) : undefined;
  return vscode.window.showSaveDialog({ title, defaultUri, filters: { "ONNX model": ["onnx"] } });
}

export async function exportModel(server: Server, { document }: vscode.TextEditor): Promise<void> {
  const target = await askWhere(
    document,
    "Export as .onnx",
    document.uri.scheme === "file" ? ".onnx" : ".copy.onnx",
  );
  if (!target) return;
  await writeModel(server, "onnx/save", target, {
    textDocument: { uri: document.uri.toString() },
    text: document.getText(),
  });
  vscode.window.setStatusBarMessage("Exported the model.", 5000);
}

export async function extractSelection(
  server: Server,
  { document, selection }: vscode.TextEditor,
): Promise<void> {
  const target = await askWhere(document, "Extract the selected nodes", ".part.onnx");
  if (!target) return;
  const range = (await server.start()).code2ProtocolConverter.asRange(selection);
  await writeModel(server, "onnx/extract", target, { textDocument: { uri: document.uri.toString() }, range });
  await vscode.commands.executeCommand("vscode.open", target);
}

export function registerExtractAction(): vscode.Disposable {
  const kind = vscode.CodeActionKind.RefactorExtract;
  const title = "Extract the selected nodes as a model";
  return vscode.languages.registerCodeActionsProvider(
    models,
    {
      provideCodeActions: (_, range) =>
        range.isEmpty ? [] : [{ title, kind, command: { title, command: "onnx.extract" } }],
    },
    { providedCodeActionKinds: [kind] },
  );
}
