// Registers commands, and finds the model that one is about.

import * as vscode from "vscode";

import { reporting } from "./messages";
import { models } from "./server";

/** Registers a command. If it fails, the user is told `failure` and the reason. */
export function command<Given extends unknown[]>(
  name: string,
  failure: string,
  run: (...given: Given) => unknown,
): vscode.Disposable {
  return vscode.commands.registerCommand(name, (...given: Given) => reporting(failure, () => run(...given)));
}

/** A menu gives a command the document's URI, and a code lens the server's name for it. */
export type About = vscode.Uri | { textDocument?: { uri: string } } | undefined;

/** Finds the model that a command is about: the one in the active editor, or else in any that is in sight. */
export function editorFor(about: About): vscode.TextEditor {
  const uri = about instanceof vscode.Uri ? about.toString() : about?.textDocument?.uri;
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors].filter(
    (each) => each && vscode.languages.match(models, each.document),
  );
  const editor = editors.find((each) => each?.document.uri.toString() === uri) ?? editors[0];
  if (!editor) throw new Error("open an ONNX model first");
  return editor;
}

export function modelCommand(
  name: string,
  failure: string,
  run: (editor: vscode.TextEditor, about: About) => unknown,
): vscode.Disposable {
  return command(name, failure, (about: About) => run(editorFor(about), about));
}
