import { setTimeout } from "node:timers/promises";
import * as vscode from "vscode";

import { showComparison } from "./compare";
import { fileOf, isBinary, openEditor, viewOf } from "./files";
import { describe } from "./server";

/** A diff opens one editor for each side, and nothing but their arriving together says that they are a pair. */
const pairingTime = 100;

async function showView(model: vscode.Uri, viewColumn: vscode.ViewColumn | undefined): Promise<void> {
  if (model.scheme !== "file")
    throw new Error("Only a model on disk can be shown. Save a copy, and open that.");
  await openEditor(viewOf(model), viewColumn);
}

function tabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs);
}

/** The editor for `*.onnx`. It opens a view or a comparison in its place, or stays to say why it cannot. */
class Opener implements vscode.CustomReadonlyEditorProvider {
  private arriving: { uri: vscode.Uri; panel: vscode.WebviewPanel }[] = [];

  openCustomDocument(uri: vscode.Uri): vscode.CustomDocument {
    return { uri, dispose: () => undefined };
  }

  resolveCustomEditor({ uri }: vscode.CustomDocument, panel: vscode.WebviewPanel): void {
    if (this.arriving.push({ uri: fileOf(uri), panel }) === 1) void this.replace();
  }

  private async replace(): Promise<void> {
    await setTimeout(pairingTime);
    const editors = this.arriving.splice(0);
    const [before, after] = editors.toSorted((a, b) => age(a.uri) - age(b.uri));
    const isPair = before?.uri.scheme === "git" && before.uri.path === after?.uri.path;
    const diffTab = vscode.window.tabGroups.activeTabGroup.activeTab;
    for (const { uri, panel } of isPair ? [after] : editors) {
      try {
        await (isPair ? showComparison(before.uri, uri) : showView(uri, panel.viewColumn));
        if (isPair && diffTab && tabs().includes(diffTab)) await vscode.window.tabGroups.close(diffTab, true);
        else panel.dispose();
      } catch (error) {
        const text = describe(error).replace(/[<>&]/g, (mark) => `&#${mark.charCodeAt(0)};`);
        panel.webview.html = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'"><p>${text}</p>`;
      }
    }
  }
}

/** A commit is before the index, whose `ref` is empty, and that is before the file. */
function age(uri: vscode.Uri): number {
  return uri.scheme !== "git" ? 2 : uri.query.includes('"ref":""') ? 1 : 0;
}

/** A model that was opened before the extension was registered has VS Code's "binary file" page. */
async function takeOverTabs(): Promise<void> {
  const modelIn = (tab: vscode.Tab): vscode.Uri | undefined =>
    tab.input instanceof vscode.TabInputText && isBinary(tab.input.uri) && !tab.isDirty
      ? tab.input.uri
      : undefined;
  for (const tab of tabs()) {
    const model = modelIn(tab);
    if (model?.scheme !== "file") continue;
    await showView(model, tab.group.viewColumn);
    // Opening an editor makes the tabs anew.
    await vscode.window.tabGroups.close(
      tabs().filter((each) => modelIn(each)?.path === model.path),
      true,
    );
  }
}

export function registerOpener(): vscode.Disposable {
  // A server that does not start has said so.
  takeOverTabs().catch(() => undefined);
  return vscode.window.registerCustomEditorProvider("onnx.view", new Opener(), {
    supportsMultipleEditorsPerDocument: true,
  });
}
