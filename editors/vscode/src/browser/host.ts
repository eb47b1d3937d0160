// What the extension needs of a web extension host, where its server is WebAssembly in a worker.
// desktop/host.ts describes the exports.

import * as vscode from "vscode";
import {
  AbstractMessageReader,
  AbstractMessageWriter,
  BaseLanguageClient,
  type DataCallback,
  type LanguageClientOptions,
  type Message,
  type MessageTransports,
} from "vscode-languageclient/browser";

import { startServer, type WebServer } from "../../../shared/worker/client";
import { scheme, virtualPath } from "../uris";
import { workspaceFiles } from "./workspace_files";

/** A file is looked at this often, in milliseconds, since a virtual workspace need not report its changes. */
const interval = 1000;

export const textSchemes = [
  "file",
  "vscode-vfs",
  "vscode-remote",
  ...(vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.scheme),
];
export const remedy = "Update the browser or VS Code, or install the extension for your platform.";

export function isServed(file: vscode.Uri): boolean {
  return ![scheme, "untitled"].includes(file.scheme) && file.query === "";
}

export const serverPath = virtualPath;

export function pathFrom(folder: vscode.Uri, typed: string): string {
  if (typed.startsWith("/@")) return typed;
  return virtualPath(
    typed.startsWith("/") ? folder.with({ path: typed }) : vscode.Uri.joinPath(folder, typed),
  );
}

export function watchModel(file: vscode.Uri, onChange: (exists: boolean) => void): { dispose(): void } {
  const look = (): Thenable<string> =>
    vscode.workspace.fs.stat(file).then(
      ({ mtime, size }) => `${mtime} ${size}`,
      () => "",
    );
  let reported = look();
  let last = reported;
  // An exporter writes a file in many steps, so a change counts once two looks agree.
  const timer = setInterval(() => {
    void Promise.all([reported, last, (last = look())]).then(([known, before, now]) => {
      if (now === known || now !== before) return;
      reported = Promise.resolve(now);
      onChange(now !== "");
    });
  }, interval);
  return { dispose: () => clearInterval(timer) };
}

export function watchRevision(...given: [model: vscode.Uri, onChange: () => void]): vscode.Disposable {
  return withRevisions([given[0]], () => vscode.Disposable.from());
}

export function withRevisions<Result>(models: vscode.Uri[], use: (files: vscode.Uri[]) => Result): Result {
  if (models.some((each) => each.scheme === "git"))
    throw new Error("Only the extension for your platform can read a model from Git.");
  return use(models);
}

/** Reads a server's messages, and takes its crash for the end of the connection, so that it is started again. */
class Reader extends AbstractMessageReader {
  constructor(private readonly server: WebServer) {
    super();
  }

  listen(take: DataCallback): vscode.Disposable {
    this.server.port.onmessage = ({ data }: MessageEvent<string>) => take(JSON.parse(data) as Message);
    void this.server.crash.then((reason) => {
      this.fireError(new Error(reason));
      this.fireClose();
    });
    return new vscode.Disposable(() => this.server.port.close());
  }
}

class Writer extends AbstractMessageWriter {
  constructor(private readonly port: MessagePort) {
    super();
  }

  write(message: Message): Promise<void> {
    return Promise.resolve(this.port.postMessage(JSON.stringify(message)));
  }

  end(): void {
    this.port.close();
  }
}

class WorkerClient extends BaseLanguageClient {
  private server: WebServer | undefined;

  constructor(
    private readonly folder: vscode.Uri,
    options: LanguageClientOptions,
  ) {
    super("onnx", "ONNX", options);
  }

  protected async createMessageTransports(): Promise<MessageTransports> {
    const read = async (name: string): Promise<Uint8Array<ArrayBuffer>> =>
      (await vscode.workspace.fs.readFile(vscode.Uri.joinPath(this.folder, name))).slice();
    // VS Code starts no worker from the address of an extension that is installed on a remote machine.
    const startWorker = async (name: string): Promise<Worker> =>
      new Worker(URL.createObjectURL(new Blob([await read(name)], { type: "text/javascript" })));
    this.server = await startServer(workspaceFiles, { startWorker, read });
    return { reader: new Reader(this.server), writer: new Writer(this.server.port) };
  }

  override async stop(timeout?: number): Promise<void> {
    await super.stop(timeout).finally(() => this.server?.stop());
  }
}

export function makeClient(
  context: vscode.ExtensionContext,
  options: LanguageClientOptions,
): Promise<BaseLanguageClient> {
  return Promise.resolve(new WorkerClient(vscode.Uri.joinPath(context.extensionUri, "out"), options));
}
