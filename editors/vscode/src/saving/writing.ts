import * as vscode from "vscode";

import { isServed } from "#host";
import { reporting, sayWritten } from "../messages";
import { models, type Server, writeModel, type Written } from "../server";
import { openEditor, replaceEditor } from "../tabs";
import { fileOf, isBinary, isSame, isView, scheme, textOf, viewOf } from "../uris";

export async function editAsText({ document, viewColumn }: vscode.TextEditor): Promise<void> {
  await openEditor(textOf(fileOf(document.uri)), viewColumn);
}

export function askWhere(
  document: vscode.TextDocument,
  title: string,
  ending: string,
): Thenable<vscode.Uri | undefined> {
  const file = fileOf(document.uri);
  const defaultUri = isServed(file)
    ? file.with({ path: file.path.replace(/(\.[^./]*)?$/, ending) })
    : undefined;
  return vscode.window.showSaveDialog({ title, defaultUri, filters: { "ONNX model": ["onnx"] } });
}

function writeBinary(server: Server, document: vscode.TextDocument, target: vscode.Uri): Promise<Written> {
  return writeModel(server, "onnx/save", target, {
    textDocument: { uri: document.uri.toString() },
    // A view is no text of the model: the server has the model itself.
    text: isView(document.uri) ? undefined : document.getText(),
  });
}

async function saveAs(server: Server, { document, viewColumn }: vscode.TextEditor): Promise<void> {
  const file = fileOf(document.uri);
  const target = await vscode.window.showSaveDialog({
    title: "Save As",
    defaultUri: file.scheme === "untitled" ? undefined : file,
  });
  if (!target) return;
  if (isSame(target, file)) return void (await document.save());
  if (!isBinary(target)) {
    await vscode.workspace.fs.writeFile(target, new TextEncoder().encode(document.getText()));
    sayWritten(target);
    return replaceEditor(document, target);
  }
  await writeBinary(server, document, target);
  sayWritten(target);
  // A text file stays open: the binary does not have its comments.
  if (document.uri.scheme !== scheme || isView(document.uri)) return openEditor(viewOf(target), viewColumn);
  await replaceEditor(document, textOf(target));
}

/**
 * VS Code's own Save As writes text under any name, and first deletes a binary that is there, which may be the one
 * that holds the text's weights. No event can stop it, so its command is ours while a model has the focus.
 */
export function registerSaveAs(server: Server): vscode.Disposable {
  const command = "workbench.action.files.saveAs";
  let ours: vscode.Disposable | undefined;
  const activeModel = (): vscode.TextEditor | undefined => {
    const editor = vscode.window.activeTextEditor;
    return editor && vscode.languages.match(models, editor.document) ? editor : undefined;
  };
  const release = (): void => {
    ours?.dispose();
    ours = undefined;
  };
  const run = async (...given: unknown[]): Promise<void> => {
    const editor = activeModel();
    const isForAnother =
      given[0] instanceof vscode.Uri && given[0].toString() !== editor?.document.uri.toString();
    if (editor && !isForAnother) return reporting("The model was not saved", () => saveAs(server, editor));
    release();
    await vscode.commands.executeCommand(command, ...given).then(update, update);
  };
  const update = (): void => {
    if (activeModel()) ours ??= vscode.commands.registerCommand(command, run);
    else release();
  };
  update();
  return vscode.Disposable.from(
    new vscode.Disposable(release),
    vscode.window.onDidChangeActiveTextEditor(update),
    // A document whose language is changed is opened again.
    vscode.workspace.onDidOpenTextDocument(update),
  );
}

export async function exportModel(server: Server, { document }: vscode.TextEditor): Promise<void> {
  const target = await askWhere(document, "Export as .onnx", isServed(document.uri) ? ".onnx" : ".copy.onnx");
  if (!target) return;
  await writeBinary(server, document, target);
  sayWritten(target);
}

export async function extractSelection(
  server: Server,
  { document, selection }: vscode.TextEditor,
): Promise<void> {
  const target = await askWhere(document, "Extract the selected nodes", ".part.onnx");
  if (!target) return;
  const range = (await server.start()).code2ProtocolConverter.asRange(selection);
  await writeModel(server, "onnx/extract", target, { textDocument: { uri: document.uri.toString() }, range });
  sayWritten(target);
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
