// Keeps the edits to a model's text when the model is written again, or moves.

import * as vscode from "vscode";
import { Utils } from "vscode-uri";
import type { Range } from "vscode-languageclient";

import { describe, inert, reporting } from "../messages";
import type { BaseProblem, Server } from "../server";
import { openEditor, replaceEditor, tabsOf } from "../tabs";
import { fileOf, isBinary, isCompact, isSame, isView, scheme, textOf, viewOf } from "../uris";

const failure = "Your edits are as they were";

/** The result of `onnx/merge`, and the version of the text that it was made from. */
interface Merged {
  text: string;
  conflicts: number;
  errors: { message: string; range: Range }[];
  lacksSavedEdits: boolean;
  version: number;
}

async function merge(
  server: Server,
  document: vscode.TextDocument,
  model: vscode.Uri,
  unsavedOnly = false,
): Promise<Merged> {
  const { version } = document;
  const params = { uri: model.toString(), text: document.getText(), unsavedOnly };
  return { ...(await server.atLength<Merged>("Merging the edits", "onnx/merge", params)), version };
}

/** Puts a merged text in the editor of the model that it is for. Nothing is saved. */
async function takeMerged(document: vscode.TextDocument, model: vscode.Uri, merged: Merged): Promise<void> {
  const target = await vscode.workspace.openTextDocument(textOf(model));
  if (target === document) await openEditor(target.uri, tabsOf(target.uri)[0]?.group.viewColumn);
  if (document.version !== merged.version)
    throw new Error("the text was edited meanwhile; save it to try again");
  if (target !== document && target.isDirty)
    throw new Error(`${Utils.basename(model)} has unsaved edits of its own`);
  // Only a save or a revert ends VS Code's "Failed to save", whose Revert would drop the merged edits.
  if (target === document && vscode.window.activeTextEditor?.document === document)
    await vscode.commands.executeCommand("workbench.action.files.revert");
  const edit = new vscode.WorkspaceEdit();
  edit.replace(target.uri, new vscode.Range(0, 0, 2 ** 30, 0), merged.text);
  if (!(await vscode.workspace.applyEdit(edit))) {
    const copy = await vscode.workspace.openTextDocument({ language: "onnxtxt", content: merged.text });
    await vscode.window.showTextDocument(copy);
    return void vscode.window.showErrorMessage(
      "VS Code refused the edit, so your edits are in this new text.",
    );
  }
  if (target !== document) await replaceEditor(document, target.uri);
  await tellOutcome(target, merged);
}

async function tellOutcome(document: vscode.TextDocument, { conflicts, errors }: Merged): Promise<void> {
  const [error] = errors;
  if (conflicts === 0 && !error)
    return void vscode.window.setStatusBarMessage("Your edits now fit the model. Save it.", 10_000);
  const first = error
    ? new vscode.Position(error.range.start.line, error.range.start.character)
    : document.positionAt(document.getText().indexOf("\n<<<<<<<") + 1);
  await vscode.window.showTextDocument(document, { selection: new vscode.Range(first, first) });
  void vscode.window.showWarningMessage(
    error
      ? `With your edits, the new model has ${errors.length === 1 ? "an error" : `${errors.length} errors, such as`}: ` +
          `${inert(error.message)}`
      : `You and the new model changed the same thing, in ${conflicts === 1 ? "one place" : `${conflicts} places`}. ` +
          "Choose between the marked versions, and save.",
  );
}

async function moveEdits(server: Server, document: vscode.TextDocument, model: vscode.Uri): Promise<void> {
  await takeMerged(document, model, await merge(server, document, model));
}

/** This is a dialog, since a message would share its place with "Failed to save", and its Revert button. */
async function offerMerge(server: Server, document: vscode.TextDocument, model: vscode.Uri): Promise<void> {
  const all = await merge(server, document, model);
  const unsavedOnly = "Merge Only Unsaved Edits";
  const choice = await vscode.window.showWarningMessage(
    `${describe(Utils.basename(model))} has changed since you began to edit it.`,
    {
      modal: true,
      detail: all.lacksSavedEdits
        ? "The new model also lacks edits that you had saved. Merge My Edits carries over all that you made " +
          "in this editor, saved or not."
        : "Your edits can be made again in the new model, with its weights. Nothing is saved until you save.",
    },
    "Merge My Edits",
    ...(all.lacksSavedEdits ? [unsavedOnly] : []),
  );
  if (!choice) return;
  await takeMerged(
    document,
    model,
    choice === unsavedOnly ? await merge(server, document, model, true) : all,
  );
}

async function offerWayOn(server: Server, { cause, uri }: BaseProblem): Promise<void> {
  const model = vscode.Uri.parse(uri);
  const document = vscode.workspace.textDocuments.find((each) => isSame(each.uri, textOf(model)));
  if (!document) return;
  if (cause === "baseChanged") return offerMerge(server, document, model);
  const name = describe(Utils.basename(model));
  if (!(await vscode.window.showWarningMessage(`${name} has been moved or deleted.`, "Locate the Model…")))
    return;
  const [found] =
    (await vscode.window.showOpenDialog({
      title: `Locate ${name}`,
      defaultUri: vscode.Uri.joinPath(model, ".."),
      filters: { "ONNX model": ["onnx"] },
    })) ?? [];
  if (found) await moveEdits(server, document, found);
}

/** Each view and text of a model goes with the model, or with a folder that holds it. */
async function followRename(server: Server, oldUri: vscode.Uri, newUri: vscode.Uri): Promise<void> {
  for (const document of vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === scheme)) {
    const { path } = fileOf(document.uri);
    // Comparing whole URIs ignores the case of a drive's letter.
    const start = oldUri.with({ path: path.slice(0, oldUri.path.length) });
    if (!isSame(start, oldUri) || !["/", undefined].includes(path[oldUri.path.length])) continue;
    const model = newUri.with({ path: newUri.path + path.slice(oldUri.path.length) });
    if (!isBinary(model) || tabsOf(document.uri).length === 0) continue;
    if (document.isDirty) await moveEdits(server, document, model);
    else
      await replaceEditor(
        document,
        isView(document.uri) ? viewOf(model, isCompact(document.uri)) : textOf(model),
      );
  }
}

export function registerRebasing(server: Server): vscode.Disposable {
  return vscode.Disposable.from(
    server.onDidLoseBase((problem) => reporting(failure, () => offerWayOn(server, problem))),
    vscode.workspace.onDidRenameFiles(async ({ files }) => {
      for (const { oldUri, newUri } of files)
        await reporting(failure, () => followRename(server, oldUri, newUri));
    }),
  );
}
