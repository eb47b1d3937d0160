// Models in source control, as VS Code's Git extension names them.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, open } from "node:fs/promises";
import { basename, join, relative, sep } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

/** What we use of the Git extension's API, version 1. */
interface GitApi {
  git: { path: string };
  getRepository(uri: vscode.Uri): Repository | null;
  toGitUri(uri: vscode.Uri, ref: string): vscode.Uri;
}

interface Repository {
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

function gitApi(): GitApi | undefined {
  const git = vscode.extensions.getExtension<{ enabled: boolean; getAPI(version: 1): GitApi }>("vscode.git");
  return git?.isActive && git.exports.enabled ? git.exports.getAPI(1) : undefined;
}

/**
 * Reads the path and the `ref` of a `git:` URI. The `ref` is a commit, or empty or `~` for the index, or `~1`
 * to `~3` for the sides of a conflict.
 */
function revisionOf(uri: vscode.Uri): { path: string; ref: string } {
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

/** Finds the Git that the user has chosen, a revision's repository, and the revision's name there. */
function locate(model: vscode.Uri): { program: string; repository: Repository; name: string } {
  const { path, ref } = revisionOf(model);
  const api = gitApi();
  const repository = api?.getRepository(vscode.Uri.file(path));
  if (!api || !repository) throw new Error(`${basename(path)} is not in an open Git repository.`);
  const revision = ref === "~" ? "" : ref.replace(/^~(\d)$/, ":$1");
  const name = `${revision}:${relative(repository.rootUri.fsPath, path).replaceAll(sep, "/")}`;
  return { program: api.git.path, repository, name };
}

/** Calls `onChange` whenever a revision comes to name other bytes, as the index does when a file is staged. */
export function watchRevision(model: vscode.Uri, onChange: () => void): vscode.Disposable {
  const { program, repository, name } = locate(model);
  const identify = (): Promise<string> =>
    promisify(execFile)(program, ["rev-parse", "--verify", "--end-of-options", name], {
      cwd: repository.rootUri.fsPath,
    }).then(
      ({ stdout }) => stdout,
      () => "missing",
    );
  let last = identify();
  return repository.state.onDidChange(async () => {
    const [before, now] = await Promise.all([last, (last = identify())]);
    if (before !== now) onChange();
  });
}

/** Git writes a revision straight to a file in `folder`, through any filter such as that of Git LFS. */
export async function writeRevision(model: vscode.Uri, folder: string): Promise<vscode.Uri> {
  const { program, repository, name } = locate(model);
  const copy = join(await mkdtemp(join(folder, "revision-")), basename(revisionOf(model).path));
  const output = await open(copy, "w");
  const git = spawn(program, ["cat-file", "--filters", "--end-of-options", name], {
    cwd: repository.rootUri.fsPath,
    stdio: ["ignore", output.fd, "ignore"],
  });
  const [code] = (await once(git, "close").finally(() => output.close())) as [number];
  if (code !== 0) throw new Error(`Git does not have ${name}.`);
  return vscode.Uri.file(copy);
}
