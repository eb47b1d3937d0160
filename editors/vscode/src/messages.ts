// What the user is told of a command: why it failed, or where it wrote.

import * as vscode from "vscode";

/** The protocol's code for a request that was cancelled. */
const requestCancelled = -32800;

/** A notification makes a link of `[text](command:…)`, and a model's names may be in it. */
export function inert(message: string): string {
  return message.replaceAll("](", "] (");
}

/** A name comes from a model, and `$(…)` in it would be drawn as an icon. */
export function withoutIcons(name: string): string {
  return name.replaceAll("$(", "\\$(");
}

export function describe(error: unknown): string {
  return inert(error instanceof Error ? error.message : String(error));
}

export function isCancellation(error: unknown): boolean {
  return (
    error instanceof Error &&
    (("code" in error && error.code === requestCancelled) || isCancellation(error.cause))
  );
}

/** Does some work that the user asked for. If it fails, the user is told `failure` and the reason. */
export async function reporting(failure: string, work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!isCancellation(error)) void vscode.window.showErrorMessage(`${failure}: ${describe(error)}`);
  }
}

export function sayWritten(file: vscode.Uri, notes: string[] = []): void {
  const message = [`Wrote ${vscode.workspace.asRelativePath(file)}`, ...notes].join("; ");
  void vscode.window.showInformationMessage(inert(message));
}
