import * as vscode from "vscode";

import { isServed } from "#host";
import { showComparison, showRevision } from "../comparing/compare";
import { age, conflictSides } from "../comparing/git";
import { describe, reporting } from "../messages";
import { allTabs, openEditor } from "../tabs";
import { fileOf, isBinary, viewOf } from "../uris";

/** A diff opens one editor for each side, and nothing but their arriving together says that they are a pair. */
const pairingTime = 100;

async function showView(model: vscode.Uri, viewColumn: vscode.ViewColumn | undefined): Promise<void> {
  if (model.scheme === "git") return showRevision(model, viewColumn);
  if (!isServed(model)) throw new Error("Only a model on disk can be shown. Save a copy, and open that.");
  await openEditor(viewOf(model), viewColumn);
  void offerConflict(model);
}

/** In a merge that could not settle a model, Git leaves our version in the file, and shows only that. */
async function offerConflict(model: vscode.Uri): Promise<void> {
  const sides = conflictSides(model);
  const message = "Both sides of the merge changed this model. The file holds our version.";
  if (sides && (await vscode.window.showInformationMessage(message, "Compare Ours with Theirs")))
    await showComparison(...sides);
}

/** The editor for `*.onnx`. It opens a view or a comparison in its place, or stays to say why it cannot. */
class Opener implements vscode.CustomReadonlyEditorProvider {
  private arriving: { uri: vscode.Uri; panel: vscode.WebviewPanel }[] = [];
  private readonly closed = new WeakSet<vscode.WebviewPanel>();

  openCustomDocument(uri: vscode.Uri): vscode.CustomDocument {
    return { uri, dispose: () => undefined };
  }

  resolveCustomEditor({ uri }: vscode.CustomDocument, panel: vscode.WebviewPanel): void {
    if (this.arriving.push({ uri: fileOf(uri), panel }) === 1) void this.replace();
    // A preview tab may be replaced before its turn.
    panel.onDidDispose(() => this.closed.add(panel));
  }

  private async replace(): Promise<void> {
    await new Promise((done) => setTimeout(done, pairingTime));
    const editors = this.arriving.splice(0).filter(({ panel }) => !this.closed.has(panel));
    const [before, after] = editors.toSorted((a, b) => age(a.uri) - age(b.uri));
    // The two sides of a renamed model have different paths.
    const isPair = editors.length === 2 && before?.uri.scheme === "git" && after !== undefined;
    const diffTab = vscode.window.tabGroups.activeTabGroup.activeTab;
    for (const { uri, panel } of isPair ? [after] : editors) {
      try {
        await (isPair ? showComparison(before.uri, uri) : showView(uri, panel.viewColumn));
        if (isPair && diffTab && allTabs().includes(diffTab))
          await vscode.window.tabGroups.close(diffTab, true);
        else panel.dispose();
      } catch (error) {
        const text = describe(error).replace(/[<>&]/g, (mark) => `&#${mark.charCodeAt(0)};`);
        if (this.closed.has(panel)) continue;
        panel.webview.html = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'"><p>${text}</p>`;
      }
    }
  }
}

/** The model that a tab shows as raw bytes, or as VS Code's "binary file" page. */
function modelIn(tab: vscode.Tab): vscode.Uri | undefined {
  return tab.input instanceof vscode.TabInputText && isBinary(tab.input.uri) && !tab.isDirty
    ? tab.input.uri
    : undefined;
}

async function takeOverTabs(chosen: readonly vscode.Tab[]): Promise<void> {
  for (const tab of chosen) {
    const model = modelIn(tab);
    if (!model || !isServed(model)) continue;
    await showView(model, tab.group.viewColumn);
    // Opening an editor makes the tabs anew.
    await vscode.window.tabGroups.close(
      allTabs().filter((each) => modelIn(each)?.path === model.path),
      true,
    );
  }
}

export function registerOpener(): vscode.Disposable {
  const takeOver = (chosen: readonly vscode.Tab[]): void =>
    void reporting("The model cannot be shown", () => takeOverTabs(chosen));
  // The tabs that are open now were opened before the extension was registered.
  takeOver(allTabs());
  return vscode.Disposable.from(
    vscode.window.registerCustomEditorProvider("onnx.view", new Opener(), {
      supportsMultipleEditorsPerDocument: true,
    }),
    // Source control opens a file in conflict in the text editor, and so does Quick Open one that was there before.
    vscode.window.tabGroups.onDidChangeTabs(({ opened }) => takeOver(opened)),
  );
}
