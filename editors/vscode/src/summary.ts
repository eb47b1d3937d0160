import * as vscode from "vscode";

import { fileOf } from "./files";
import type { Server } from "./server";

const scheme = "onnx-summary";

function pageOf(document: vscode.Uri): vscode.Uri {
  return vscode.Uri.from({ scheme, path: `${fileOf(document).path}.md`, query: document.toString() });
}

export async function showSummary({ document }: vscode.TextEditor): Promise<void> {
  await vscode.commands.executeCommand("markdown.showPreviewToSide", pageOf(document.uri));
}

export function registerSummaries(server: Server): vscode.Disposable {
  const changed = new vscode.EventEmitter<vscode.Uri>();
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(scheme, {
      onDidChange: changed.event,
      provideTextDocumentContent: async ({ query }, token) =>
        (await server.request<{ markdown: string }>("onnx/summary", { textDocument: { uri: query } }, token))
          .markdown,
    }),
    server.onDidAnalyse((document) => changed.fire(pageOf(document))),
  );
}
