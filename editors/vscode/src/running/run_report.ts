// Shows the report of a model's last run. A Markdown preview follows no link into a binary's view, so the report
// has a panel of its own.

import * as vscode from "vscode";
import { Utils } from "vscode-uri";

import { withCommandLinks } from "../links";
import { describe } from "../messages";
import type { Server } from "../server";
import { tabsOf } from "../tabs";
import { fileOf, isSame, isView, viewOf } from "../uris";

const style = `
body { padding: 4px 20px 24px; line-height: 1.5; overflow-wrap: anywhere; }
h1 { font-size: 1.6em; font-weight: 600; }
a { text-decoration: none; }
a:hover { text-decoration: underline; }
blockquote { margin: 0; padding: 1px 12px; border-left: 4px solid var(--vscode-editorWarning-foreground); }
table { margin: 20px 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 3px 14px 3px 0; border-bottom: 1px solid var(--vscode-panel-border); text-align: left; vertical-align: top; }
th, td { overflow-wrap: break-word; }
td a { overflow-wrap: anywhere; }`;

/** Keeps one report for each model, in step with the model's text and with its last run. */
export class RunReports {
  private readonly reports = new Map<string, Report>();

  constructor(private readonly server: Server) {}

  register(): vscode.Disposable {
    // The server publishes a document's diagnostics after each edit and each run, and when a run goes stale.
    return vscode.languages.onDidChangeDiagnostics(({ uris }) => {
      for (const uri of uris) void this.reports.get(fileOf(uri).toString())?.update();
    });
  }

  async show(document: vscode.Uri): Promise<void> {
    if (!(await markdownOf(this.server, document))) throw new Error("the model has not been run");
    const model = fileOf(document).toString();
    let report = this.reports.get(model);
    if (!report) {
      report = new Report(this.server, document);
      report.panel.onDidDispose(() => this.reports.delete(model));
      this.reports.set(model, report);
    }
    report.document = document;
    report.panel.reveal(undefined, true);
    await report.update();
  }

  /** Has a model's report, if that is open, show the run that this document has just had. */
  follow(document: vscode.Uri): void {
    const report = this.reports.get(fileOf(document).toString());
    if (report) report.document = document;
    void report?.update();
  }
}

async function markdownOf(server: Server, document: vscode.Uri): Promise<string | undefined> {
  const textDocument = { uri: document.toString() };
  return (await server.request<{ markdown: string } | null>("onnx/runReport", { textDocument }))?.markdown;
}

class Report {
  readonly panel: vscode.WebviewPanel;
  private readonly nonce = crypto.randomUUID();
  /** The number of updates that have started. Only the last of them is shown. */
  private updates = 0;

  constructor(
    private readonly server: Server,
    public document: vscode.Uri,
  ) {
    this.panel = vscode.window.createWebviewPanel(
      "onnx.runReport",
      `Run of ${Utils.basename(fileOf(document))}`,
      { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true },
      { enableCommandUris: ["onnx.reveal"], enableFindWidget: true },
    );
    this.panel.onDidDispose(() => ++this.updates);
  }

  async update(): Promise<void> {
    const update = ++this.updates;
    // The extension for Markdown that comes with VS Code has this command.
    const body = await vscode.commands.executeCommand<string>("markdown.api.render", await this.markdown());
    if (update !== this.updates) return;
    this.panel.webview.html = `<!DOCTYPE html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'nonce-${this.nonce}'">
  <style nonce="${this.nonce}">${style}</style>
</head>
<body>${body}</body>
</html>`;
  }

  private async markdown(): Promise<string> {
    // A binary's two views share a run, and the links lead into the one that has a tab.
    const views = isView(this.document)
      ? [false, true].map((each) => viewOf(fileOf(this.document), each))
      : [];
    const document = [this.document, ...views].find((each) => tabsOf(each).length > 0) ?? this.document;
    try {
      const isOpen = vscode.workspace.textDocuments.some(({ uri }) => isSame(uri, document));
      const markdown = isOpen && (await markdownOf(this.server, document));
      return markdown
        ? withCommandLinks(markdown, document)
        : "The results of this run are gone. Run the model again.";
    } catch (error) {
      return `There is no report:\n\n    ${describe(error).replace(/\s+/g, " ")}`;
    }
  }
}
