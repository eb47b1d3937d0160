// Offers in a binary's view the quick fixes and refactorings of its text. VS Code shows no light bulb in an
// editor that is read-only, so they have a command and a link in the hover of a problem.

import * as vscode from "vscode";

import { command, modelCommand } from "../commands";
import { withoutIcons } from "../messages";
import type { Position } from "../../../shared/graph/picture";
import type { Server } from "../server";
import { openEditor, tabsOf } from "../tabs";
import { fileOf, isView, scheme, textOf } from "../uris";

const views = ["onnxir", "onnxcompact"].map((language) => ({ language, scheme }));
const failure = "The model was not changed";
/** The faults that a target finds come later than a text's own, so an action is sought this many times. */
const mostTries = 40;
const betweenTries = 250;

interface TextAction {
  title: string;
  kind: string;
  position: Position;
}

function actionsAt(uri: vscode.Uri, range: vscode.Range): Thenable<vscode.CodeAction[]> {
  return vscode.commands.executeCommand<vscode.CodeAction[]>("vscode.executeCodeActionProvider", uri, range);
}

/** Opens the text of a view's model, and makes there the edit that was chosen in the view. Nothing is saved. */
async function editText(view: vscode.Uri, { title, position }: TextAction): Promise<void> {
  const document = await vscode.workspace.openTextDocument(textOf(fileOf(view)));
  await openEditor(document.uri, tabsOf(view)[0]?.group.viewColumn);
  if (document.isDirty) throw new Error("its text has unsaved edits, so choose the action there");
  const selection = new vscode.Range(position.line, position.character, position.line, position.character);
  await vscode.window.showTextDocument(document, { selection });
  const { version } = document;
  for (let tries = 0; tries < mostTries && document.version === version; tries++) {
    const edit = (await actionsAt(document.uri, selection)).find((each) => each.title === title)?.edit;
    if (edit && document.version === version) {
      if (!(await vscode.workspace.applyEdit(edit))) throw new Error("VS Code refused the edit");
      return;
    }
    await new Promise((done) => setTimeout(done, betweenTries));
  }
  throw new Error("its text is not as the view shows it, so choose the action there");
}

async function choose(uri: vscode.Uri, range: vscode.Range): Promise<void> {
  const items = (await actionsAt(uri, range)).flatMap(({ title, kind, command: chosen }) => {
    const icon = kind && vscode.CodeActionKind.QuickFix.contains(kind) ? "lightbulb-autofix" : "lightbulb";
    return chosen ? [{ label: `$(${icon}) ${withoutIcons(title)}`, chosen }] : [];
  });
  if (items.length === 0) return void vscode.window.setStatusBarMessage("No code actions here", 5000);
  const choice = await vscode.window.showQuickPick(items, {
    title: "Code Actions",
    placeHolder: "An edit is made in the model's text, and is not saved until you save it",
  });
  if (choice)
    await vscode.commands.executeCommand(
      choice.chosen.command,
      ...((choice.chosen.arguments ?? []) as unknown[]),
    );
}

/** VS Code cancels this each time the cursor moves on, and would log the server's refusal as our fault. */
export async function textActionsOf(
  server: Server,
  uri: vscode.Uri,
  selection: vscode.Range,
  token: vscode.CancellationToken,
): Promise<vscode.CodeAction[]> {
  if (!isView(uri)) return [];
  const range = (await server.start()).code2ProtocolConverter.asRange(selection);
  const params = { textDocument: { uri: uri.toString() }, range };
  const found = await server
    .request<TextAction[] | null>("onnx/textActions", params, token)
    .catch((error: unknown) => {
      if (token.isCancellationRequested) return null;
      throw error;
    });
  return (found ?? []).map((action) => ({
    title: action.title,
    kind: vscode.CodeActionKind.Empty.append(action.kind),
    command: { title: action.title, command: "onnx.editText", arguments: [uri, action] },
  }));
}

export function registerViewActions(server: Server): vscode.Disposable {
  return vscode.Disposable.from(
    command("onnx.editText", failure, editText),
    modelCommand("onnx.codeActions", failure, ({ document, selection }) => choose(document.uri, selection)),
    modelCommand("onnx.codeActionsAt", failure, ({ document }, about) => {
      const { line, character } = about as Position;
      return choose(document.uri, new vscode.Range(line, character, line, character));
    }),
    vscode.languages.registerCodeActionsProvider(views, {
      provideCodeActions: ({ uri }, selection, _, token) => textActionsOf(server, uri, selection, token),
    }),
    vscode.languages.registerHoverProvider(views, {
      provideHover({ uri }, position) {
        const fault = vscode.languages.getDiagnostics(uri).find(({ range }) => range.contains(position));
        if (!fault) return undefined;
        const { line, character } = position;
        // VS Code decodes a command's arguments twice.
        const place = { textDocument: { uri: uri.toString().replaceAll("%", "%25") }, line, character };
        const link = new vscode.MarkdownString(
          `[Quick Fix…](<command:onnx.codeActionsAt?${encodeURIComponent(JSON.stringify([place]))}>)`,
        );
        link.isTrusted = { enabledCommands: ["onnx.codeActionsAt"] };
        return new vscode.Hover(link, fault.range);
      },
    }),
  );
}
