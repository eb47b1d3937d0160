import * as vscode from "vscode";

import { type About, command, editorFor, modelCommand } from "./commands";
import { registerComparisons } from "./comparing/compare";
import { registerDifferences } from "./comparing/differences";
import { bindDimensions, registerBindingsItem } from "./viewing/dimensions";
import { compareDumps, type DumpPair, registerPasting } from "./viewing/dumps";
import { Files, registerCursorKeeper } from "./saving/files";
import { registerFinding } from "./viewing/finding";
import { Graphs } from "./viewing/graph";
import { reveal } from "./links";
import { reporting } from "./messages";
import { registerOpener } from "./viewing/opener";
import { registerRebasing } from "./saving/rebase";
import { Rewriter } from "./rewriting/rewriting";
import { Runs } from "./running/running";
import { holdsModels, models, rules, Server } from "./server";
import { Shown } from "./viewing/shown";
import { registerStatus } from "./status";
import { registerSummaries, showSummary } from "./viewing/summary";
import { registerViewActions } from "./viewing/view_actions";
import { switchView } from "./viewing/views";
import {
  editAsText,
  exportModel,
  extractSelection,
  registerExtractAction,
  registerSaveAs,
} from "./saving/writing";

let running: Server[] = [];

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("ONNX", { log: true });
  const shown = new Shown();
  const server = new Server(context, log, false, (uri, problems, next) =>
    shown.take(uri, problems, (listed) => next(uri, listed)),
  );
  const hostServer = new Server(context, log, true);
  running = [server, hostServer];
  const files = new Files(server);
  const graphs = new Graphs(server, shown, context.extensionUri);
  const runs = new Runs(server);

  const startFor = (document: vscode.TextDocument): void => {
    // A server that does not start has already told the user, so the failure is ignored here.
    if (vscode.languages.match([...models, ...rules], document)) server.start().catch(() => undefined);
    if (holdsModels(document)) hostServer.start().catch(() => undefined);
  };
  const restart = async (): Promise<void> => {
    await deactivate();
    vscode.workspace.textDocuments.forEach(startFor);
    files.reloadViews();
  };
  const notShown = "The model cannot be shown";

  const notCompared = "The models were not compared";
  const notRestarted = "The server was not restarted";
  context.subscriptions.push(
    log,
    shown.register(),
    files.register(),
    graphs.register(),
    runs.register(),
    new Rewriter(server, context.extensionUri).register(),
    registerViewActions(server),
    registerFinding(server),
    registerCursorKeeper(),
    registerOpener(),
    registerComparisons(server),
    registerDifferences(),
    registerSummaries(server, shown),
    registerPasting(),
    registerExtractAction(),
    registerSaveAs(server),
    registerRebasing(server),
    registerStatus(server),
    registerBindingsItem(),
    server.onDidChangeProject(() => files.reloadViews()),
    vscode.workspace.onDidOpenTextDocument(startFor),
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.some(({ text }) => text.includes("("))) startFor(document);
    }),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("onnx.server.path")) void reporting(notRestarted, restart);
      if (change.affectsConfiguration("onnx.dimensions")) files.reloadViews();
    }),
    command("onnx.bindDimensions", "No dimension was bound", (about: About) => {
      const active = vscode.window.activeTextEditor?.document;
      return active && holdsModels(active)
        ? bindDimensions(hostServer, active)
        : bindDimensions(server, editorFor(about).document);
    }),
    modelCommand("onnx.edit", "The model cannot be edited", editAsText),
    modelCommand("onnx.showCompact", notShown, (editor) => switchView(server, editor, true)),
    modelCommand("onnx.showDisplay", notShown, (editor) => switchView(server, editor, false)),
    modelCommand("onnx.export", "The model was not exported", (editor) => exportModel(server, editor)),
    modelCommand("onnx.extract", "The nodes were not extracted", (editor) =>
      extractSelection(server, editor),
    ),
    modelCommand("onnx.graph", "The graph cannot be shown", (editor) => graphs.show(editor)),
    modelCommand("onnx.summary", "The summary cannot be shown", showSummary),
    command("onnx.compareDumps", notCompared, (pair: DumpPair) => compareDumps(server, pair)),
    command("onnx.reveal", notShown, reveal),
    command("onnx.restart", notRestarted, restart),
    vscode.commands.registerCommand("onnx.showLog", () => log.show()),
  );
  vscode.workspace.textDocuments.forEach(startFor);
}

export async function deactivate(): Promise<void> {
  await Promise.all(running.map((server) => server.stop()));
}
