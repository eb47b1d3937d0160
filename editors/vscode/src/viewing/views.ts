import * as vscode from "vscode";

import type { Position } from "../../../shared/graph/picture";
import type { Server } from "../server";
import { tabsOf } from "../tabs";
import { fileOf, isCompact, isView, viewOf } from "../uris";

/** Shows a binary in its compact or its display view, at the same node, and remembers the choice. */
export async function switchView(
  server: Server,
  { document, selection, visibleRanges, viewColumn }: vscode.TextEditor,
  compact: boolean,
): Promise<void> {
  if (!isView(document.uri) || isCompact(document.uri) === compact) return;
  const settings = vscode.workspace.getConfiguration("onnx");
  const isOfWorkspace = settings.inspect("view.compact")?.workspaceValue !== undefined;
  await settings.update("view.compact", compact, !isOfWorkspace);
  const isCursorInSight = visibleRanges.some((range) => range.contains(selection.active));
  const { line, character } = isCursorInSight
    ? selection.active
    : (visibleRanges[0]?.start ?? selection.active);
  const place = await server.request<Position | null>("onnx/otherView", {
    textDocument: { uri: document.uri.toString() },
    position: { line, character },
  });
  const cursor = new vscode.Position(place?.line ?? 0, place?.character ?? 0);
  await vscode.commands.executeCommand("vscode.open", viewOf(fileOf(document.uri), compact), {
    viewColumn,
    preview: false,
    selection: new vscode.Range(cursor, cursor),
  });
  const old = tabsOf(document.uri).find(({ group }) => group.viewColumn === viewColumn);
  if (old) await vscode.window.tabGroups.close(old, true);
}
