// Models in source control, as VS Code's Git extension names them.

import * as vscode from "vscode";

/** What we use of the Git extension's API, version 1. */
interface GitApi {
  git: { path: string };
  getRepository(uri: vscode.Uri): Repository | null;
  toGitUri(uri: vscode.Uri, ref: string): vscode.Uri;
}

export interface Repository {
  rootUri: vscode.Uri;
  state: { mergeChanges: Change[]; onDidChange: vscode.Event<void> };
}

interface Change {
  uri: vscode.Uri;
  status: number;
}

/** The statuses of a conflict in which both sides have the file. */
const bothAdded = 16;
const bothModified = 18;

export function gitApi(): GitApi | undefined {
  const git = vscode.extensions.getExtension<{ enabled: boolean; getAPI(version: 1): GitApi }>("vscode.git");
  return git?.isActive && git.exports.enabled ? git.exports.getAPI(1) : undefined;
}

/**
 * Reads the path and the `ref` of a `git:` URI. The `ref` is a commit, or empty or `~` for the index, or `~1`
 * to `~3` for the sides of a conflict.
 */
export function revisionOf(uri: vscode.Uri): { path: string; ref: string } {
  return JSON.parse(uri.query) as { path: string; ref: string };
}

/** Orders the versions of a file: a commit, the sides of a conflict, the index, and last the file itself. */
export function age(uri: vscode.Uri): number {
  if (uri.scheme !== "git") return 5;
  return { "~1": 1, "~2": 2, "~3": 3, "~": 4, "": 4 }[revisionOf(uri).ref] ?? 0;
}

/** Names the version of a file that a URI stands for, as the Git extension's own titles do. */
export function versionName(uri: vscode.Uri): string {
  if (uri.scheme !== "git") return "Working Tree";
  const { ref } = revisionOf(uri);
  const short = /^[0-9a-f]{40}/.test(ref) ? ref.slice(0, 7) + ref.slice(40) : ref;
  return { "~1": "Base", "~2": "Ours", "~3": "Theirs", "~": "Index", "": "Index" }[ref] ?? short;
}

/** Gives our version and theirs of a file that a merge could not settle. */
export function conflictSides(file: vscode.Uri): [vscode.Uri, vscode.Uri] | undefined {
  const api = gitApi();
  const conflict = api?.getRepository(file)?.state.mergeChanges.find(({ uri }) => uri.fsPath === file.fsPath);
  if (!api || (conflict?.status !== bothAdded && conflict?.status !== bothModified)) return undefined;
  return [api.toGitUri(file, "~2"), api.toGitUri(file, "~3")];
}
