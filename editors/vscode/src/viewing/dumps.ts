// Dumps of models, as they come out of a log.

import * as vscode from "vscode";

import { showDifference } from "../comparing/differences";
import type { Position } from "../../../shared/graph/picture";
import type { Server } from "../server";

/** The argument of the code lens above each of a log's later dumps. */
export interface DumpPair {
  textDocument: { uri: string };
  before: Position;
  after: Position;
}

export async function compareDumps(server: Server, { textDocument, before, after }: DumpPair): Promise<void> {
  const textAt = async (position: Position): Promise<string> =>
    (await server.request<{ text: string }>("onnx/dump", { textDocument, position })).text;
  await showDifference("The dump above ↔ this dump", await textAt(before), await textAt(after));
}

/** VS Code guesses no extension's language from a paste, so an untitled tab is given ours here. */
export function registerPasting(): vscode.Disposable {
  return vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
    if (!document.isUntitled || document.languageId !== "plaintext") return;
    const pasted = contentChanges.map(({ text }) => text).join("\n");
    if (/\u2B05\uFE0F?\s*[\w.]*::/.test(pasted))
      void vscode.languages.setTextDocumentLanguage(document, "onnxir");
    // Python that parses a model has its header too, but after a quote.
    else if (/^[^'"]*<[^<>]*\bir_version: \d/.test(pasted.slice(0, 4096)))
      void vscode.languages.setTextDocumentLanguage(document, "onnxtxt");
  });
}
