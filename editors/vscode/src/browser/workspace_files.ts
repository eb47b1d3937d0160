// Gives the server in a worker the files of the workspace, wherever VS Code has them from.

import * as vscode from "vscode";

import type { ClientFiles, Entry } from "../../../shared/worker/contract";
import { inert } from "../messages";
import { allTabs, documentsIn } from "../tabs";
import { fileAt, fileOf, virtualPath } from "../uris";

const { fs } = vscode.workspace;
/** The links that the user has been told of. */
const refused = new Set<string>();

/** Lists the workspace's folders and the files that the user has opened, each with a slash at its end. */
function openedPaths(): string[] {
  return [
    ...(vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri),
    ...vscode.workspace.textDocuments.map(({ uri }) => uri),
    ...allTabs().flatMap((tab) =>
      tab.input instanceof vscode.TabInputCustom ? tab.input.uri : documentsIn(tab),
    ),
  ].map((uri) => `${virtualPath(fileOf(uri))}/`);
}

/** A model may name any path, and merely looking at one on another host would tell that host. */
function uriOf(path: string): vscode.Uri {
  const [root] = /^\/@[^/]*:[^/]*/.exec(path) ?? [];
  if (root && !openedPaths().some((each) => each.startsWith(`${root}/`)))
    throw vscode.FileSystemError.FileNotFound(path);
  return fileAt(path);
}

async function stat(path: string): Promise<Entry | undefined> {
  try {
    const { type, size, mtime, permissions } = await fs.stat(uriOf(path));
    if ((type & (vscode.FileType.File | vscode.FileType.Directory)) === 0) return undefined;
    const isReadOnly = permissions === vscode.FilePermission.Readonly;
    return { isFolder: (type & vscode.FileType.Directory) !== 0, size, written: mtime, isReadOnly };
  } catch (error) {
    if (error instanceof vscode.FileSystemError && ["FileNotFound", "FileNotADirectory"].includes(error.code))
      return undefined;
    throw error;
  }
}

/**
 * VS Code does not say where a symbolic link leads, and a model may name one that leads out of its folder. So
 * the only links that are followed are those on the way to a workspace or to a file that the user has opened.
 */
async function refuseLinks(path: string): Promise<void> {
  const opened = openedPaths();
  for (let at = path; at.lastIndexOf("/") > 0; at = at.slice(0, at.lastIndexOf("/"))) {
    if (opened.some((each) => each.startsWith(`${at}/`))) return;
    const type = await fs.stat(fileAt(at)).then(
      ({ type }) => type,
      () => 0,
    );
    if ((type & vscode.FileType.SymbolicLink) === 0) continue;
    const message = `${vscode.workspace.asRelativePath(fileAt(at))} is a symbolic link, which only the extension for your platform follows.`;
    if (!refused.has(at)) void vscode.window.showWarningMessage(inert(message));
    refused.add(at);
    throw new Error(message);
  }
}

export const workspaceFiles: ClientFiles = {
  stat,
  list: async (path) => (await fs.readDirectory(uriOf(path))).map(([name]) => name),
  async read(path) {
    await refuseLinks(path);
    return new Blob([(await fs.readFile(uriOf(path))) as Uint8Array<ArrayBuffer>]);
  },
  async write(path, contents) {
    if (await stat(path)) await refuseLinks(path);
    await fs.writeFile(uriOf(path), new Uint8Array(await contents.arrayBuffer()));
  },
  rename: async (from, to) => fs.rename(uriOf(from), uriOf(to), { overwrite: true }),
  remove: async (path) => fs.delete(uriOf(path)),
};
