// Reads a model's revisions with the Git program.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, relative, sep } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

import { gitApi, type Repository, revisionOf } from "../comparing/git";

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
async function writeRevision(model: vscode.Uri, folder: string): Promise<vscode.Uri> {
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

/** Gives `use` the models, with a file in the place of each that is a revision, for as long as it works. */
export async function withRevisions<Result>(
  models: vscode.Uri[],
  use: (files: vscode.Uri[]) => Promise<Result>,
): Promise<Result> {
  const folder = await mkdtemp(join(tmpdir(), "onnx-lsp-"));
  try {
    return await use(
      await Promise.all(
        models.map(async (each) => (each.scheme === "git" ? writeRevision(each, folder) : each)),
      ),
    );
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
