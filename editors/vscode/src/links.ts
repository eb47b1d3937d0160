import * as vscode from "vscode";

/** A hover drops a link whose scheme is not one of VS Code's own, so those into its document become commands. */
export function withWorkingLinks(hover: vscode.Hover | null | undefined, document: vscode.Uri): typeof hover {
  for (const content of hover?.contents ?? []) {
    if (!(content instanceof vscode.MarkdownString)) continue;
    content.isTrusted = { enabledCommands: ["onnx.reveal"] };
    content.value = content.value.replace(
      /\]\(<([^>]*)#L(\d+),(\d+)>\)/g,
      (link, uri: string, line: string, column: string) => {
        if (uri !== document.toString()) return link;
        return `](<command:onnx.reveal?${encodeURIComponent(JSON.stringify([uri, Number(line) - 1, Number(column) - 1]))}>)`;
      },
    );
  }
  return hover;
}

export async function reveal(uri: string, line: number, column: number): Promise<void> {
  const document = vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri);
  if (document)
    await vscode.window.showTextDocument(document, {
      selection: new vscode.Range(line, column, line, column),
    });
}
