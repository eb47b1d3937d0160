import * as vscode from "vscode";
import { bindDimensions } from "./dimensions";
import { languages, Server } from "./server";
import { registerViews, Views } from "./view";

let running: Server | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const server = (running = new Server(context));
  const views = new Views(server);
  const startFor = (document: vscode.TextDocument): void => {
    // A server that does not start has said so.
    if (languages.includes(document.languageId)) server.start().catch(() => undefined);
  };
  const restart = async (): Promise<void> => {
    await server.stop();
    vscode.workspace.textDocuments.forEach(startFor);
    views.reload();
  };
  context.subscriptions.push(
    server,
    registerViews(views),
    vscode.workspace.onDidOpenTextDocument(startFor),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("onnx.server.path")) void restart();
 if (change.affectsConfiguration("onnx.dimensions")) views.reload();
    }),
    vscode.commands.registerTextEditorCommand("onnx.bindDimensions", ({ document }) => void bindDimensions(server, document)),
vscode.commands.registerCommand("onnx.restart", restart),
    vscode.commands.registerCommand("onnx.showLog", () => server.log.show()),
  );
  vscode.workspace.textDocuments.forEach(startFor);
}

export function deactivate(): Promise<void> | undefined {
  return running?.stop();
}
