import { basename } from "node:path/posix";
import * as vscode from "vscode";
import { describe, type Server } from "./server";

export const viewScheme = "onnx";
const viewSuffix = ".onnxir";
/** An exporter writes a file in many steps, so a reload waits for this many quiet milliseconds. */
const settleTime = 200;

export function viewOf(model: vscode.Uri): vscode.Uri {
  return vscode.Uri.from({ scheme: viewScheme, path: model.path + viewSuffix });
}

export function modelOf(view: vscode.Uri): vscode.Uri {
  return vscode.Uri.from({ scheme: "file", path: view.path.slice(0, -viewSuffix.length) });
}

/** Gives each binary model a read-only text. The server reads the model: its bytes never come here. */
export class Views implements vscode.FileSystemProvider {
  private readonly changed = new vscode.EventEmitter<vscode.FileChangeEvent[]>();
  readonly onDidChangeFile = this.changed.event;
  /** Added to each time stamp: VS Code reloads only a file whose stamp has changed. */
  private generation = 0;

  constructor(private readonly server: Server) {}

  async stat(view: vscode.Uri): Promise<vscode.FileStat> {
    if (!view.path.endsWith(viewSuffix))
      return { type: vscode.FileType.Directory, ctime: 0, mtime: 0, size: 0 };
    const { ctime, mtime } = await vscode.workspace.fs.stat(modelOf(view));
    const permissions = vscode.FilePermission.Readonly;
    return { type: vscode.FileType.File, ctime, mtime: mtime + this.generation, size: 0, permissions };
  }

  async readFile(view: vscode.Uri): Promise<Uint8Array> {
    const { text } = await this.server.request<{ text: string }>("onnx/view", {
      uri: modelOf(view).toString(),
    });
    return new TextEncoder().encode(text);
  }

  /** Reloads a view whenever its model changes, until the result is disposed of. */
  follow(view: vscode.Uri): vscode.Disposable {
    const model = modelOf(view);
    const watcher = vscode.workspace.createFileSystemWatcher(
      new vscode.RelativePattern(vscode.Uri.joinPath(model, ".."), "*"),
    );
    let timer: NodeJS.Timeout | undefined;
    const onChange = (file: vscode.Uri): void => {
      if (basename(file.path) !== basename(model.path)) return;
      clearTimeout(timer);
      timer = setTimeout(() => this.reload([view]), settleTime);
    };
    return vscode.Disposable.from(watcher, watcher.onDidChange(onChange), watcher.onDidCreate(onChange));
  }

  reload(
    views = vscode.workspace.textDocuments.map((each) => each.uri).filter((uri) => uri.scheme === viewScheme),
  ): void {
    this.generation++;
    this.changed.fire(views.map((uri) => ({ type: vscode.FileChangeType.Changed, uri })));
  }

  watch(): vscode.Disposable {
    return vscode.Disposable.from();
  }

  readDirectory(): [] {
    return [];
  }

  createDirectory = refuse;
  writeFile = refuse;
  delete = refuse;
  rename = refuse;
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}

async function showView(model: vscode.Uri, viewColumn: vscode.ViewColumn | undefined): Promise<void> {
  if (model.scheme !== "file")
    throw new Error("Only a model on disk can be shown. Save a copy, and open that.");
  await vscode.window.showTextDocument(await vscode.workspace.openTextDocument(viewOf(model)), {
    viewColumn,
    preview: false,
  });
}

/** The editor for `*.onnx`. It opens the view in its place, or stays to say why it cannot. */
const opener: vscode.CustomReadonlyEditorProvider = {
  openCustomDocument: (uri) => ({ uri, dispose: () => undefined }),
  resolveCustomEditor: ({ uri }, panel) => {
    let isOpen = true;
    panel.onDidDispose(() => (isOpen = false));
    showView(uri, panel.viewColumn).then(
      () => void panel.dispose(),
      (error: unknown) => {
        const text = describe(error).replace(/[<>&]/g, (mark) => `&#${mark.charCodeAt(0)};`);
        if (isOpen)
          panel.webview.html = `<meta http-equiv="Content-Security-Policy" content="default-src 'none'"><p>${text}</p>`;
      },
    );
  },
};

/** A model that was opened before the extension was registered has VS Code's "binary file" page. */
async function takeOverTabs(): Promise<void> {
  for (const tab of vscode.window.tabGroups.all.flatMap((group) => group.tabs)) {
    if (!(tab.input instanceof vscode.TabInputText) || !tab.input.uri.path.endsWith(".onnx") || tab.isDirty)
      continue;
    await showView(tab.input.uri, tab.group.viewColumn);
    await vscode.window.tabGroups.close(tab, true);
  }
}

export function registerViews(views: Views): vscode.Disposable {
  const followed = new Map<vscode.TextDocument, vscode.Disposable>();
  const follow = (document: vscode.TextDocument): void => {
    if (document.uri.scheme === viewScheme) followed.set(document, views.follow(document.uri));
  };
  const registered = vscode.Disposable.from(
    vscode.workspace.registerFileSystemProvider(viewScheme, views, {
      isCaseSensitive: true,
      isReadonly: true,
    }),
    vscode.window.registerCustomEditorProvider("onnx.view", opener, {
      supportsMultipleEditorsPerDocument: true,
    }),
    vscode.workspace.onDidOpenTextDocument(follow),
    vscode.workspace.onDidCloseTextDocument((document) => {
      followed.get(document)?.dispose();
      followed.delete(document);
    }),
    new vscode.Disposable(() => followed.forEach((each) => void each.dispose())),
  );
  vscode.workspace.textDocuments.forEach(follow);
  // A server that does not start has said so.
  takeOverTabs().catch(() => undefined);
  return registered;
}
