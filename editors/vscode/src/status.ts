import * as vscode from "vscode";
import { State } from "vscode-languageclient";

import { models, type Server } from "./server";

/** Shows whether the server is running, in the status bar, while a model is the active editor. */
export function registerStatus(server: Server): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("onnx.status", vscode.StatusBarAlignment.Right);
  item.name = "ONNX server";
  const showState = (state: State): void => {
    const isDown = state !== State.Running && state !== State.Starting;
    item.text = `$(${isDown ? "error" : state === State.Running ? "check" : "sync~spin"}) ONNX`;
    item.tooltip = isDown
      ? "The ONNX server has stopped. Click to restart it."
      : "Show the ONNX server's log";
    item.command = isDown ? "onnx.restart" : "onnx.showLog";
  };
  const follow = (editor?: vscode.TextEditor): void =>
    editor && vscode.languages.match(models, editor.document) ? item.show() : item.hide();
  showState(State.Starting);
  follow(vscode.window.activeTextEditor);
  return vscode.Disposable.from(
    item,
    server.onDidChangeState(showState),
    vscode.window.onDidChangeActiveTextEditor(follow),
  );
}
