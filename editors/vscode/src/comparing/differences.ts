import * as vscode from "vscode";

const scheme = "onnx-compared-texts";
const texts = new Map<string, string>();

export function registerDifferences(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(scheme, {
      provideTextDocumentContent: ({ query }) =>
        texts.get(query) ?? "# This comparison is from before the window was reloaded. Ask for it again.",
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => uri.scheme === scheme && texts.delete(uri.query)),
  );
}

/** Opens the difference between two ONNX texts. */
export async function showDifference(title: string, before: string, after: string): Promise<void> {
  const sides = [before, after].map((text) => {
    const query = crypto.randomUUID();
    texts.set(query, text);
    return vscode.Uri.from({ scheme, path: "/model.onnxtxt", query });
  });
  await vscode.commands.executeCommand("vscode.diff", ...sides, title, { preview: false });
}
