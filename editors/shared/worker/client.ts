// Starts the server as WebAssembly in a worker, and serves it with files and with runtimes.

import { expose, wrap } from "comlink";

import {
  type Client,
  type ClientFiles,
  reasonOf,
  type RuntimeAnswer,
  type RuntimeRequest,
  type Start,
} from "./contract";

/** The files that were built with the client, by their paths from its own folder. */
export interface Assets {
  startWorker(name: string): Worker | Promise<Worker>;
  /** The bytes are given away to a worker. */
  read(name: string): Promise<Uint8Array>;
}

export interface WebServer {
  /** Carries the Language Server Protocol's messages, each as a string of JSON. */
  port: MessagePort;
  /** Gives the reason, if the server ever crashes. */
  crash: Promise<string>;
  stop(): void;
}

type Runtime = (request: RuntimeRequest<Blob>) => Promise<RuntimeAnswer>;

/** Starts a worker that has onnxruntime-web. Its files are not read before this. */
function startRuntime(assets: Assets): { ask: Runtime; stop(): void } {
  const { port1, port2 } = new MessageChannel();
  const remote = wrap<Runtime>(port1);
  const { promise: broken, reject } = Promise.withResolvers<never>();
  const worker = Promise.resolve(assets.startWorker("runtime/worker.js"));
  const started = worker.then(async (own) => {
    own.onerror = ({ message }) => reject(new Error(message || "its script cannot be fetched"));
    const module = await assets.read("runtime/runtime.wasm");
    own.postMessage({ module, calls: port2 } satisfies Start, [module.buffer, port2]);
  });
  return {
    ask: (request) =>
      Promise.race([broken, started.then(() => remote(request))]).catch((error: unknown) => ({
        crash: reasonOf(error),
      })),
    stop: () =>
      void worker.then(
        (own) => own.terminate(),
        () => undefined,
      ),
  };
}

export async function startServer(files: ClientFiles, assets: Assets): Promise<WebServer> {
  // The server waits for files and for runs by suspending, which needs no thread and no special header.
  if (!("Suspending" in WebAssembly))
    throw new Error("this browser is too old; it takes Chrome or Edge 137, Firefox 153 or Safari 27");
  const worker = await assets.startWorker("server.js");
  const runtimes = new Map<number, ReturnType<typeof startRuntime>>();
  const stop = (): void => {
    worker.terminate();
    runtimes.forEach((each) => each.stop());
  };
  const { promise: crash, resolve: reportCrash } = Promise.withResolvers<string>();
  void crash.then(stop);
  worker.onerror = ({ message }) => reportCrash(message || "its script cannot be fetched");

  const client: Client = {
    files,
    reportCrash,
    askRuntime(number, request) {
      const runtime = runtimes.get(number) ?? startRuntime(assets);
      runtimes.set(number, runtime);
      return runtime.ask(request);
    },
    stopRuntime(number) {
      runtimes.get(number)?.stop();
      runtimes.delete(number);
    },
  };
  const [calls, messages] = [new MessageChannel(), new MessageChannel()];
  expose(client, calls.port1);
  const module = await assets.read("server.wasm").catch((error: unknown) => {
    stop();
    throw error;
  });
  worker.postMessage({ module, calls: calls.port2, messages: messages.port2 } satisfies Start, [
    module.buffer,
    calls.port2,
    messages.port2,
  ]);
  return { port: messages.port1, crash, stop };
}
