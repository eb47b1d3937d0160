import * as vscode from "vscode";
import type { Range } from "vscode-languageclient";

import { modelCommand } from "../commands";
import { fieldsOf, InputList, madeUp, type Sources } from "./inputs";
import { pickFile } from "./samples";
import { inert, reporting } from "../messages";
import { RunReports } from "./run_report";
import type { Server } from "../server";
import { fileOf } from "../uris";

const noReport = "There is no report";

/** The part of the result of `onnx.run` that is used here. docs/requests.md describes all of it. */
interface Outcome {
  message: string;
  hasFault: boolean;
  range: Range | null;
  profile: object | null;
}

interface Options {
  again?: boolean;
  profile?: boolean;
  against?: string;
}

/** Runs models when the user asks, and keeps the inputs that were chosen for each. */
export class Runs {
  private readonly reports: RunReports;
  private readonly sources = new Map<string, Sources>();

  constructor(private readonly server: Server) {
    this.reports = new RunReports(server);
  }

  register(): vscode.Disposable {
    const notRun = "The model was not run";
    return vscode.Disposable.from(
      modelCommand("onnx.run", notRun, (editor, about) =>
        this.run(editor, { again: (about as Options | undefined)?.again === true }),
      ),
      modelCommand("onnx.runAgain", notRun, (editor) => this.run(editor, { again: true })),
      modelCommand("onnx.runWith", notRun, (editor) => this.runWith(editor)),
      modelCommand("onnx.runAgainst", notRun, (editor) => this.runAgainst(editor)),
      modelCommand("onnx.profile", notRun, (editor) => this.run(editor, { profile: true })),
      modelCommand("onnx.showRunReport", noReport, ({ document }) => this.reports.show(document.uri)),
      modelCommand("onnx.forgetRun", "The run was not cleared", (editor) => this.forget(editor)),
      this.reports.register(),
    );
  }

  /** Runs a model, on the inputs that were last chosen for it. */
  private async run(editor: vscode.TextEditor, options: Options): Promise<void> {
    if (!(await isTrusted())) return;
    const { uri } = editor.document;
    const outcome = await this.server.atLength<Outcome>("Running the model", "workspace/executeCommand", {
      command: "onnx.run",
      arguments: [{ textDocument: { uri: uri.toString() }, ...fieldsOf(this.sourcesOf(uri)), ...options }],
    });
    this.reports.follow(uri);
    if (outcome.range) {
      const { line, character } = outcome.range.start;
      editor.selection = new vscode.Selection(line, character, line, character);
      editor.revealRange(editor.selection, vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
    const showReport = (): Promise<void> => reporting(noReport, () => this.reports.show(uri));
    if (outcome.profile && !outcome.hasFault) return showReport();
    const show = outcome.hasFault ? vscode.window.showWarningMessage : vscode.window.showInformationMessage;
    void show(inert(outcome.message), "Show Report").then((choice) => choice && showReport());
  }

  private async runWith(editor: vscode.TextEditor): Promise<void> {
    if (!(await isTrusted())) return;
    const { uri } = editor.document;
    const keep = (sources: Sources): void => void this.sources.set(fileOf(uri).toString(), sources);
    const options = await new InputList(this.server, uri, this.sourcesOf(uri), keep).show();
    if (options) await this.run(editor, options);
  }

  private async runAgainst(editor: vscode.TextEditor): Promise<void> {
    if (!(await isTrusted())) return;
    const against = await pickFile(fileOf(editor.document.uri), {
      title: "Another model, or a .npz of expected values",
      filters: { "Models and arrays": ["onnx", "onnxtxt", "onnxtext", "npz"] },
    });
    if (against) await this.run(editor, { against: against.toString() });
  }

  private async forget({ document: { uri } }: vscode.TextEditor): Promise<void> {
    await this.server.request("workspace/executeCommand", {
      command: "onnx.forgetRun",
      arguments: [{ textDocument: { uri: uri.toString() } }],
    });
  }

  private sourcesOf(document: vscode.Uri): Sources {
    return this.sources.get(fileOf(document).toString()) ?? madeUp;
  }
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
