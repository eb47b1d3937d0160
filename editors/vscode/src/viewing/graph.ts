import * as vscode from "vscode";
import { Utils } from "vscode-uri";

import { isServed } from "#host";
import { describe, reporting, sayWritten } from "../messages";
import type { Box, Picture } from "../../../shared/graph/picture";
import { Viewpoint } from "../../../shared/graph/viewpoint";
import type { FromGraph, ToGraph } from "./graph_messages";
import type { Server } from "../server";
import type { Shown } from "./shown";
import { tabsOf } from "../tabs";
import { fileOf, isSame } from "../uris";

const viewType = "onnx.graph";

/** Keeps one graph for each model, and brings them back when the window is reloaded. */
export class Graphs implements vscode.WebviewPanelSerializer<{ model: string } | undefined> {
  private readonly panels = new Map<string, vscode.WebviewPanel>();

  constructor(
    private readonly server: Server,
    private readonly shown: Shown,
    private readonly root: vscode.Uri,
  ) {}

  register(): vscode.Disposable {
    return vscode.window.registerWebviewPanelSerializer(viewType, this);
  }

  show({ document }: vscode.TextEditor): void {
    const model = fileOf(document.uri);
    const open = this.panels.get(model.toString());
    if (open) return open.reveal();
    const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const title = `Graph of ${Utils.basename(model)}`;
    this.fill(
      vscode.window.createWebviewPanel(viewType, title, place, { retainContextWhenHidden: true }),
      model,
    );
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel, state?: { model: string }): Promise<void> {
    if (state && !this.panels.has(state.model)) this.fill(panel, vscode.Uri.parse(state.model));
    else panel.dispose();
    return Promise.resolve();
  }

  private fill(panel: vscode.WebviewPanel, model: vscode.Uri): void {
    this.panels.set(model.toString(), panel);
    panel.onDidDispose(() => this.panels.delete(model.toString()));
    panel.webview.options = {
      enableScripts: true,
      localResourceRoots: [vscode.Uri.joinPath(this.root, "out")],
    };
    new GraphPanel(this.server, this.shown, panel, model).follow();
    panel.webview.html = page(panel.webview, this.root);
  }
}

function page(webview: vscode.Webview, root: vscode.Uri): string {
  const at = (name: string): string =>
    webview.asWebviewUri(vscode.Uri.joinPath(root, "out", name)).toString();
  const own = webview.cspSource;
  return `<!DOCTYPE html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta http-equiv="Content-Security-Policy"
    content="default-src 'none'; script-src ${own}; style-src ${own}; connect-src ${own}; worker-src blob:">
  <link rel="stylesheet" href="${at("graph.css")}">
</head>
<body data-layout="${at("layout.js")}">
  <script src="${at("graph.js")}"></script>
</body>
</html>`;
}

/** Keeps a model's picture in step with its text and its cursor. The server chooses what is in it. */
class GraphPanel {
  private readonly viewpoint = new Viewpoint();
  /** The document that the picture was last drawn from. */
  private document: vscode.Uri | undefined;
  private asking = new vscode.CancellationTokenSource();
  private isDisposed = false;

  constructor(
    private readonly server: Server,
    private readonly shown: Shown,
    private readonly panel: vscode.WebviewPanel,
    private readonly model: vscode.Uri,
  ) {}

  follow(): void {
    let wasVisible = this.panel.visible;
    const listeners = vscode.Disposable.from(
      this.panel.webview.onDidReceiveMessage((message: FromGraph) =>
        reporting(message.kind === "export" ? "The picture was not written" : "The graph failed", () =>
          this.receive(message),
        ),
      ),
      this.shown.onDidChange((model) => isSame(model, this.model) && this.update()),
      this.panel.onDidChangeViewState(({ webviewPanel: { visible } }) => {
        if (visible && !wasVisible) void this.update();
        wasVisible = visible;
      }),
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => {
        const isOurs = this.document && isSame(textEditor.document.uri, this.document);
        if (isOurs && this.viewpoint.moveTo(textEditor.selection.active)) void this.update();
      }),
    );
    this.panel.onDidDispose(() => {
      this.isDisposed = true;
      this.asking.cancel();
      listeners.dispose();
    });
  }

  private async receive(message: FromGraph): Promise<void> {
    if (message.kind === "export") return this.save(message.svg);
    if (message.kind === "ready")
      await this.panel.webview.postMessage({ model: this.model.toString() } satisfies ToGraph);
    else this.viewpoint.follow(message);
    const updated = this.update();
    if (message.kind === "select") return this.showInText(message.box);
    const picture = await updated;
    const found = picture?.matches ? picture.boxes[picture.selected] : undefined;
    if (found) await this.showInText(found);
  }

  private async showInText({ range: { start } }: Box): Promise<void> {
    this.viewpoint.position = start;
    const selection = new vscode.Range(start.line, start.character, start.line, start.character);
    if (!this.document) return;
    // A text that has no tab opens in any column but the graph's own.
    const elsewhere =
      this.panel.viewColumn === vscode.ViewColumn.One ? vscode.ViewColumn.Two : vscode.ViewColumn.One;
    await vscode.window.showTextDocument(this.document, {
      viewColumn: tabsOf(this.document)[0]?.group.viewColumn ?? elsewhere,
      preserveFocus: true,
      selection,
    });
  }

  private async update(): Promise<Picture | undefined> {
    this.asking.cancel();
    const { token } = (this.asking = new vscode.CancellationTokenSource());
    if (this.isDisposed || !this.panel.visible) return undefined;
    const send = (message: ToGraph): void =>
      void (token.isCancellationRequested || this.panel.webview.postMessage(message));
    try {
      const document = await this.shown.open(this.model);
      if (!this.document || !isSame(document, this.document)) {
        const editor = vscode.window.visibleTextEditors.find((each) => isSame(each.document.uri, document));
        this.viewpoint.position = editor?.selection.active ?? { line: 0, character: 0 };
        this.document = document;
      }
      const picture = await this.server.request<Picture>(
        "onnx/graph",
        this.viewpoint.params(document.toString()),
        token,
      );
      if (token.isCancellationRequested) return undefined;
      this.viewpoint.keep(picture);
      send({ picture });
      return picture;
    } catch (error) {
      send({ failure: describe(error) });
      return undefined;
    }
  }

  private async save(svg: string): Promise<void> {
    const defaultUri = isServed(this.model) ? this.model.with({ path: `${this.model.path}.svg` }) : undefined;
    const target = await vscode.window.showSaveDialog({ defaultUri, filters: { SVG: ["svg"] } });
    if (!target) return;
    await vscode.workspace.fs.writeFile(target, new TextEncoder().encode(svg));
    sayWritten(target);
  }
}
