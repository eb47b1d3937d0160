import * as vscode from "vscode";

import { tabsOf } from "./tabs";
import { fileOf, isSame, isView } from "./uris";

/** Makes the link to a place in a model. VS Code decodes a command's arguments twice, so they have no `%`. */
function linkTo(uri: vscode.Uri, line: number, column: number): string {
  const place = [btoa(uri.toString()).replaceAll("+", "-").replaceAll("/", "_"), line, column];
  return `command:onnx.reveal?${encodeURIComponent(JSON.stringify(place))}`;
}

/** Turns the server's links into a document, or into its other view, into commands that go there. */
export function withCommandLinks(markdown: string, document: vscode.Uri): string {
  return markdown.replace(
    /\]\(<([^>]*)#L(\d+),(\d+)>\)/g,
    (link, uri: string, line: string, column: string) => {
      const target = vscode.Uri.parse(uri);
      const isOtherView = isView(target) && isSame(fileOf(target), fileOf(document));
      if (!isSame(target, document) && !isOtherView) return link;
      return `](<${linkTo(target, Number(line) - 1, Number(column) - 1)}>)`;
    },
  );
}

/** A hover drops a link whose scheme is not one of VS Code's own, so those into its model become commands. */
export function withWorkingLinks(hover: vscode.Hover | null | undefined, document: vscode.Uri): typeof hover {
  for (const content of hover?.contents ?? []) {
    if (!(content instanceof vscode.MarkdownString)) continue;
    content.isTrusted = { enabledCommands: ["onnx.reveal"] };
    content.value = withCommandLinks(content.value, document);
  }
  return hover;
}

/** Goes to a place. The document is given as a URI, or as a link has it. */
export async function reveal(document: string, line: number, column: number): Promise<void> {
  const uri = vscode.Uri.parse(
    document.includes(":") ? document : atob(document.replaceAll("-", "+").replaceAll("_", "/")),
  );
  const selection = new vscode.Range(line, column, line, column);
  const open = vscode.workspace.textDocuments.find((each) => isSame(each.uri, uri));
  // A link in a report leads to the group that has the model, and does not cover the report.
  const groups = tabsOf(uri).map(({ group }) => group);
  const viewColumn = (groups.find(({ isActive }) => isActive) ?? groups[0])?.viewColumn;
  if (open) await vscode.window.showTextDocument(open, { selection, viewColumn });
  else if (isView(uri)) await vscode.commands.executeCommand("vscode.open", uri, { selection });
}
