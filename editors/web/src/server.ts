// The page's connection to the language server, which runs in a worker.

import { LSPClient, serverCompletion, signatureHelp } from "@codemirror/lsp-client";
import type { PublishDiagnosticsParams } from "vscode-languageclient";

import { type Assets, startServer } from "../../shared/worker/client";
import { hovers } from "./editor/hover";
import { files } from "./files";
import { sanitized } from "./ui/markdown";
import { say, showWork } from "./ui/status";

/** The build says how many bytes each large file has, since a host that compresses them does not. */
declare const ASSET_SIZES: Record<string, number>;

/** The page does without a server that has crashed this often. */
const mostCrashes = 3;

const assets: Assets = {
  startWorker: (name) => new Worker(name),
  read: (name) =>
    showWork(
      { title: name.startsWith("runtime") ? "Loading ONNX Runtime" : "Loading onnx-lsp" },
      async (report) => {
        const response = await fetch(name).catch(() => undefined);
        if (!response?.ok) throw new Error(`${name} cannot be fetched; check your connection`);
        let count = 0;
        const counter = new TransformStream<Uint8Array, Uint8Array>({
          transform(piece, next) {
            report((count += piece.length) / (ASSET_SIZES[name] ?? Infinity));
            next.enqueue(piece);
          },
        });
        return new Response(response.body?.pipeThrough(counter)).bytes();
      },
    ),
};

class Server {
  /** The server's settings. `configure` tells it of a change. */
  readonly settings = { commands: true, dimensions: {} as Record<string, number> };
  onDiagnostics: (published: PublishDiagnosticsParams) => void = () => undefined;
  private readonly reporters = new Map<number, (share: number) => void>();
  private epoch = new AbortController();
  private lastToken = 0;
  private crashes = 0;
  private crash: Promise<never> = new Promise(() => undefined);
  private started = this.start();

  readonly client = new LSPClient({
    // The reader can cancel a long request, so none has a limit.
    timeout: 2 ** 31 - 1,
    initializationOptions: this.settings,
    sanitizeHTML: sanitized,
    extensions: [
      serverCompletion({ override: true }),
      hovers,
      signatureHelp(),
      {
        clientCapabilities: {
          textDocument: { codeAction: { codeActionLiteralSupport: { codeActionKind: { valueSet: [] } } } },
        },
      },
    ],
    notificationHandlers: {
      "textDocument/publishDiagnostics": (_, params: PublishDiagnosticsParams) => (
        this.onDiagnostics(params),
        true
      ),
      "$/progress": (_, { token, value }: { token: number; value: { percentage?: number } }) => {
        if (value.percentage) this.reporters.get(token)?.(value.percentage / 100);
        return true;
      },
    },
  });

  /** Is settled once the server answers, or cannot start. */
  async ready(): Promise<void> {
    await this.started;
    await Promise.race([this.client.initializing, this.crash]);
  }

  configure(): void {
    this.client.notification("workspace/didChangeConfiguration", { settings: { onnx: this.settings } });
  }

  /** Sends a request, after any edits that the server has not been told of. */
  async request<Result>(method: string, params: object): Promise<Result> {
    await this.ready();
    this.client.sync();
    return Promise.race([this.client.request<object, Result>(method, params), this.crash]);
  }

  /** Sends a request that may take long enough to need progress and a way to cancel it. */
  async atLength<Result>(title: string, method: string, given: object): Promise<Result> {
    await this.ready();
    const params = { ...given, workDoneToken: ++this.lastToken };
    const cancel = (): void => this.client.cancelRequest(params);
    const { signal } = this.epoch;
    signal.addEventListener("abort", cancel);
    return showWork({ title, cancel }, (report) => {
      this.reporters.set(params.workDoneToken, report);
      return this.request<Result>(method, params).finally(() => {
        this.reporters.delete(params.workDoneToken);
        signal.removeEventListener("abort", cancel);
        signal.throwIfAborted();
      });
    });
  }

  /** Cancels each long request, and drops its answer even if that is on its way. */
  cancelAll(): void {
    this.epoch.abort();
    this.epoch = new AbortController();
  }

  private async start(): Promise<void> {
    const { port, crash } = await startServer(files, assets);
    this.crash = crash.then((reason) => {
      const isGivenUp = ++this.crashes >= mostCrashes;
      const wayOn = isGivenUp
        ? "Copy any edits, and load the page again."
        : "It has been started again, with your edits.";
      say(`The server has crashed (${reason}), perhaps for lack of memory. ${wayOn}`, true);
      this.client.disconnect();
      if (!isGivenUp) this.started = this.start();
      throw new Error(`the server has crashed (${reason}). ${wayOn}`);
    });
    this.crash.catch(() => undefined);
    this.client.connect({
      send: (message) => port.postMessage(message),
      subscribe: (take) => (port.onmessage = ({ data }: MessageEvent<string>) => take(data)),
      unsubscribe: () => (port.onmessage = null),
    });
  }
}

export const server = new Server();
