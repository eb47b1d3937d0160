import { basename } from "node:path/posix";
import * as vscode from "vscode";
import type { Range } from "vscode-languageclient/node";

import { inert } from "./messages";
import type { Server } from "./server";
import { fileOf } from "./uris";

const scheme = "onnx-run";
const staleNote = "**The model has changed since this run.**\n\n";

/** The part of the result of `onnx.run` that is shown here. docs/requests.md describes all of it. */
interface Outcome {
  message: string;
  markdown: string;
  hasFault: boolean;
  range: Range | null;
}

/** Runs models when the user asks, and keeps the report and the inputs of each one's last run. */
export class Runs implements vscode.TextDocumentContentProvider {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  private readonly reports = new Map<string, string>();
  private readonly inputs = new Map<string, string>();

  constructor(private readonly server: Server) {}

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      vscode.workspace.registerTextDocumentContentProvider(scheme, this),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => this.reports.delete(uri.toString())),
      vscode.workspace.onDidChangeTextDocument(({ document: { uri }, contentChanges }) => {
        const report = this.reports.get(uri.toString());
        if (!report || report.startsWith(staleNote) || contentChanges.length === 0) return;
        this.reports.set(uri.toString(), staleNote + report);
        this.changed.fire(reportOf(uri));
      }),
    );
  }

  provideTextDocumentContent({ query }: vscode.Uri): string {
    return this.reports.get(query) ?? "The results of this run are gone. Run the model again.";
  }

  /** Runs a model, on the inputs that were last chosen for it. */
  async run(editor: vscode.TextEditor, options: { profile?: boolean; against?: string } = {}): Promise<void> {
    if (!(await isTrusted())) return;
    const { uri } = editor.document;
    const outcome = await this.server.atLength<Outcome>("Running the model", "workspace/executeCommand", {
      command: "onnx.run",
      arguments: [
        {
          textDocument: { uri: uri.toString() },
          inputsUri: this.inputs.get(fileOf(uri).toString()),
          ...options,
        },
      ],
    });
    this.reports.set(uri.toString(), outcome.markdown);
    this.changed.fire(reportOf(uri));
    if (outcome.range) {
      const { line, character } = outcome.range.start;
      editor.selection = new vscode.Selection(line, character, line, character);
      editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
    if (options.profile && !outcome.hasFault) return showReport(uri);
    const show = outcome.hasFault ? vscode.window.showWarningMessage : vscode.window.showInformationMessage;
    void show(inert(outcome.message), "Show Report").then((choice) => choice && showReport(uri));
  }

  async runWith(editor: vscode.TextEditor): Promise<void> {
    if (!(await isTrusted())) return;
    const file = fileOf(editor.document.uri);
    const choice = await vscode.window.showQuickPick(
      [
        { label: "A file…", description: ".npz, .npy or .pb", isFolder: false },
        { label: "A folder…", description: "with input_0.pb, or with a .npy for each input", isFolder: true },
        { label: "Made-up inputs" },
      ],
      { title: "The inputs of this model's runs" },
    );
    if (!choice) return;
    if (choice.isFolder === undefined) {
      this.inputs.delete(file.toString());
    } else {
      const chosen = await pick(file, {
        title: "Inputs",
        canSelectFolders: choice.isFolder,
        canSelectFiles: !choice.isFolder,
      });
      if (!chosen) return;
      this.inputs.set(file.toString(), chosen);
    }
    await this.run(editor);
  }

  async runAgainst(editor: vscode.TextEditor): Promise<void> {
    if (!(await isTrusted())) return;
    const against = await pick(fileOf(editor.document.uri), {
      title: "Another model, or a .npz of expected values",
      filters: { "Models and arrays": ["onnx", "onnxtxt", "onnxtext", "npz"] },
    });
    if (against) await this.run(editor, { against });
  }

  async forget({ document: { uri } }: vscode.TextEditor): Promise<void> {
    await this.server.request("workspace/executeCommand", {
      command: "onnx.forgetRun",
      arguments: [{ textDocument: { uri: uri.toString() } }],
    });
    this.reports.delete(uri.toString());
    this.changed.fire(reportOf(uri));
  }
}

function reportOf(document: vscode.Uri): vscode.Uri {
  return vscode.Uri.from({
    scheme,
    path: `/run of ${basename(fileOf(document).path)}.md`,
    query: document.toString(),
  });
}

async function showReport(document: vscode.Uri): Promise<void> {
  await vscode.commands.executeCommand("markdown.showPreviewToSide", reportOf(document));
}

async function pick(model: vscode.Uri, options: vscode.OpenDialogOptions): Promise<string | undefined> {
  const defaultUri = model.scheme === "file" ? vscode.Uri.joinPath(model, "..") : undefined;
  return (await vscode.window.showOpenDialog({ defaultUri, ...options }))?.[0]?.toString();
}

/** Whether the workspace is trusted. If it is not, the user is told why nothing runs. */
async function isTrusted(): Promise<boolean> {
  if (vscode.workspace.isTrusted) return true;
  const choice = await vscode.window.showWarningMessage(
    "A model is not run in an untrusted workspace.",
    "Manage Workspace Trust",
  );
  if (choice) await vscode.commands.executeCommand("workbench.trust.manage");
  return false;
}
