import * as vscode from "vscode";

import type { Answer, FromPage, Page, ToPage } from "../../../shared/review/review";

/** A tab that shows a rewrite or its refusal, and stays until it is answered or closed. */
export class ReviewPanel {
  private readonly panel: vscode.WebviewPanel;
  readonly onDidClose: vscode.Event<void>;
  private isClosed = false;

  /** `answer` does what a button says. No other button can be pressed until it is done. */
  constructor(
    root: vscode.Uri,
    place: { viewColumn: vscode.ViewColumn; preserveFocus?: boolean },
    private readonly page: Page,
    answer: (given: Answer) => Promise<void>,
  ) {
    const out = vscode.Uri.joinPath(root, "out");
    this.panel = vscode.window.createWebviewPanel("onnx.review", page.title, place, {
      enableScripts: true,
      enableFindWidget: true,
      retainContextWhenHidden: true,
      localResourceRoots: [out],
    });
    const { webview } = this.panel;
    this.onDidClose = this.panel.onDidDispose;
    this.onDidClose(() => (this.isClosed = true));
    webview.onDidReceiveMessage(async (message: FromPage) => {
      if (message === "ready") return void webview.postMessage(page satisfies ToPage);
      if (page.isBusy || !page.answers.includes(message)) return;
      this.update({ isBusy: true });
      await answer(message);
      this.update({ isBusy: false });
    });
    const at = (name: string): string => webview.asWebviewUri(vscode.Uri.joinPath(out, name)).toString();
    webview.html = `<!DOCTYPE html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta http-equiv="Content-Security-Policy"
    content="default-src 'none'; script-src ${webview.cspSource}; style-src ${webview.cspSource}">
  <link rel="stylesheet" href="${at("review.css")}">
</head>
<body>
  <script src="${at("review.js")}"></script>
</body>
</html>`;
  }

  update(changes: Partial<Omit<Page, "outcome">>): void {
    const { title, answers, hint, isBusy } = Object.assign(this.page, changes);
    if (!this.isClosed)
      void this.panel.webview.postMessage({ title, answers, hint, isBusy } satisfies ToPage);
  }

  close(): void {
    this.panel.dispose();
  }
}
