import type * as vscode from "vscode";
import { type BaseLanguageClient, InlayHintRequest } from "vscode-languageclient";

/**
 * Asks for inlay hints, and asks again if the server calls for a refresh meanwhile. VS Code does not listen for a
 * refresh while it waits for hints, so it would keep an outdated answer, such as the ranges of a cleared run.
 */
export async function currentHints(
  client: BaseLanguageClient,
  document: vscode.TextDocument,
  ask: () => vscode.ProviderResult<vscode.InlayHint[]>,
): Promise<vscode.InlayHint[] | null | undefined> {
  let refreshes = 0;
  const provider = client.getFeature(InlayHintRequest.method).getProvider(document);
  const listener = provider?.onDidChangeInlayHints.event(() => refreshes++);
  try {
    for (;;) {
      const before = refreshes;
      const hints = await ask();
      if (refreshes === before) return hints;
    }
  } finally {
    listener?.dispose();
  }
}
