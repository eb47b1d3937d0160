import * as vscode from "vscode";
import { Utils } from "vscode-uri";

import { watchModel } from "#host";
import { type Server, writeModel } from "../server";
import { fileOf, isBinary, isCompact, isSame, isView, scheme, textSuffix } from "../uris";

/** VS Code notes a file's time stamp just after a save, so a text is read again only after this many milliseconds. */
const afterSave = 200;

/**
 * A file system that mirrors the disk, with each binary model as a read-only view and as a text that can be
 * saved. The server reads and writes the models: their bytes never come here.
 */
export class Files implements vscode.FileSystemProvider {
  private readonly changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  readonly onDidChangeFile = this.changed.event;
  /**
   * The number that is added to each document's time stamp, by its URI, since VS Code reads a file again only if
   * its stamp has changed. A text is not read again without need, since that would drop its comments.
   */
  private readonly rereads = new Map<string, number>();
  private readonly watchers = new Map<string, vscode.Disposable>();
  /** Save As makes an empty file before it writes the text. No model is empty, so that file is kept here. */
  private readonly blank = new Set<string>();

  constructor(private readonly server: Server) {}

  async stat(uri: vscode.Uri): Promise<vscode.FileStat> {
    if (this.blank.has(uri.path)) return { type: vscode.FileType.File, ctime: 0, mtime: 0, size: 0 };
    const rereads = this.rereads.get(uri.toString()) ?? 0;
    // A view is there even if its model is not, and then says so.
    if (isView(uri) && isBinary(fileOf(uri))) {
      const permissions = vscode.FilePermission.Readonly;
      return { type: vscode.FileType.File, ctime: 0, mtime: 1 + rereads, size: 0, permissions };
    }
    const stat = await vscode.workspace.fs.stat(fileOf(uri));
    // The binary's size says nothing of the text's, and VS Code would refuse to open one that is large.
    return isBinary(fileOf(uri)) ? { ...stat, size: 0, mtime: stat.mtime + rereads } : stat;
  }

  async readFile(uri: vscode.Uri): Promise<Uint8Array> {
    const file = fileOf(uri);
    this.follow(uri);
    if (this.blank.has(uri.path)) return new Uint8Array();
    if (!isBinary(file)) return vscode.workspace.fs.readFile(file);
    const method = isView(uri) ? "onnx/view" : "onnx/text";
    const { text } = await this.server.atLength<{ text: string }>(`Reading ${Utils.basename(file)}`, method, {
      uri: file.toString(),
      compact: isCompact(uri),
    });
    return new TextEncoder().encode(text);
  }

  async writeFile(uri: vscode.Uri, content: Uint8Array): Promise<void> {
    const file = fileOf(uri);
    if (!isBinary(file)) return vscode.workspace.fs.writeFile(file, content);
    if (isView(uri)) refuse(uri);
    if (content.length === 0 && !(await exists(file))) return void this.blank.add(uri.path);
    const text = new TextDecoder().decode(content);
    const { isBase } = await writeModel(this.server, "onnx/save", file, {
      textDocument: { uri: uri.toString() },
      text,
    });
    this.blank.delete(uri.path);
    if (isBase) return;
    // The text names another model as its base, so its next save would not notice a change to this one.
    setTimeout(() => this.readAgain(uri), afterSave);
  }

  async readDirectory(uri: vscode.Uri): Promise<[string, vscode.FileType][]> {
    const entries = await vscode.workspace.fs.readDirectory(fileOf(uri));
    return entries.map(([name, type]) => [/\.onnx$/i.test(name) ? name + textSuffix : name, type]);
  }

  /** Reads every open view again, as when the bindings have changed. */
  reloadViews(): void {
    for (const { uri } of vscode.workspace.textDocuments) if (isView(uri)) this.readAgain(uri);
  }

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      vscode.workspace.registerFileSystemProvider(scheme, this, { isCaseSensitive: true }),
      vscode.workspace.onDidCloseTextDocument((document) => {
        // A document whose language changes is closed and opened again, and is not read anew.
        if (!document.isClosed) return;
        this.watchers.get(document.uri.toString())?.dispose();
        this.watchers.delete(document.uri.toString());
      }),
      new vscode.Disposable(() => this.watchers.forEach((each) => void each.dispose())),
    );
  }

  /** Keeps a document in step with its model, from before the model is read until the document is closed. */
  private follow(uri: vscode.Uri): void {
    if (this.watchers.has(uri.toString())) return;
    const { Changed, Created, Deleted } = vscode.FileChangeType;
    const watcher = watchModel(fileOf(uri), (exists) => {
      if (isView(uri)) return this.readAgain(uri);
      this.changed.fire((exists ? [Created, Changed] : [Deleted]).map((type) => ({ type, uri })));
    });
    this.watchers.set(uri.toString(), watcher);
  }

  private readAgain(uri: vscode.Uri): void {
    this.rereads.set(uri.toString(), (this.rereads.get(uri.toString()) ?? 0) + 1);
    this.changed.fire([{ type: vscode.FileChangeType.Changed, uri }]);
  }

  watch(): vscode.Disposable {
    return vscode.Disposable.from();
  }

  createDirectory = (uri: vscode.Uri): Thenable<void> => vscode.workspace.fs.createDirectory(fileOf(uri));
  delete = refuse;
  rename = refuse;
}

function exists(file: vscode.Uri): Thenable<boolean> {
  return vscode.workspace.fs.stat(file).then(
    () => true,
    () => false,
  );
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}

/** VS Code reloads a file as one edit, which throws a cursor inside it to its end. This puts the cursor back. */
export function registerCursorKeeper(): vscode.Disposable {
  return vscode.workspace.onDidChangeTextDocument(({ document: { uri }, contentChanges }) => {
    if (!isView(uri) || contentChanges.length === 0) return;
    for (const editor of vscode.window.visibleTextEditors.filter(({ document }) =>
      isSame(document.uri, uri),
    )) {
      // The news of the moved cursor comes after this event, so these are the selections from before.
      editor.selections = [...editor.selections];
    }
  });
}
