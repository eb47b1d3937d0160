import * as vscode from "vscode";
import { Utils } from "vscode-uri";

import { describe } from "../messages";
import type { Server } from "../server";
import type { Shown } from "./shown";
import { allTabs } from "../tabs";
import { fileOf, isSame } from "../uris";

const scheme = "onnx-summary";

function pageOf(model: vscode.Uri): vscode.Uri {
  return vscode.Uri.from({ scheme, path: `${model.path}.md`, query: model.toString() });
}

function hasPreview(page: vscode.Uri): boolean {
  return allTabs().some(
    ({ input, label }) =>
      input instanceof vscode.TabInputWebview && label.endsWith(` ${Utils.basename(page)}`),
  );
}

export async function showSummary({ document }: vscode.TextEditor): Promise<void> {
  await vscode.commands.executeCommand("markdown.showPreviewToSide", pageOf(fileOf(document.uri)));
}

export function registerSummaries(server: Server, shown: Shown): vscode.Disposable {
  const changed = new vscode.EventEmitter<vscode.Uri>();
  /** The pages that stayed as they were when their models changed, since no preview showed them. */
  const stale = new Map<string, vscode.Uri>();
  const isOpen = (page: vscode.Uri): boolean =>
    vscode.workspace.textDocuments.some(({ uri }) => isSame(uri, page));
  const refresh = (page: vscode.Uri): void => {
    stale.delete(page.toString());
    if (!hasPreview(page)) return void (isOpen(page) && stale.set(page.toString(), page));
    // VS Code closes a previewed document after some minutes, and the preview follows when it is opened again.
    if (isOpen(page)) changed.fire(page);
    else void vscode.workspace.openTextDocument(page);
  };
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(scheme, {
      onDidChange: changed.event,
      async provideTextDocumentContent({ query }, token) {
        try {
          const textDocument = { uri: (await shown.open(fileOf(vscode.Uri.parse(query)))).toString() };
          return (await server.request<{ markdown: string }>("onnx/summary", { textDocument }, token))
            .markdown;
        } catch (error) {
          return `There is no summary:\n\n    ${describe(error).replace(/\s+/g, " ")}`;
        }
      },
    }),
    shown.onDidChange((model) => refresh(pageOf(model))),
    vscode.window.tabGroups.onDidChangeTabs(() => [...stale.values()].forEach(refresh)),
  );
}
