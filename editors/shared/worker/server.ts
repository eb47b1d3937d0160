// The server's worker. It gives the WebAssembly module the functions of server/browser/host.h.

import { wrap } from "comlink";
import load from "server-module";

import { type Client, type ClientFiles, reasonOf, type Start } from "./contract";
import { Files } from "./files";
import { Runtimes } from "./runtimes";

/** Holds the client's messages until the server takes them, and lets the server sleep until there is news. */
class Inbox {
  private readonly messages: string[] = [];
  private wakeUp: (() => void) | undefined;
  /** A message to oneself comes after those that are waiting, and sooner than the shortest timer. */
  private readonly echo = new MessageChannel();

  constructor(private readonly port: MessagePort) {
    port.onmessage = ({ data }: MessageEvent<string>) => {
      this.messages.push(data);
      this.wake();
    };
    this.echo.port1.onmessage = () => this.wake();
  }

  wake(): void {
    this.wakeUp?.();
  }

  async wait(milliseconds: number): Promise<void> {
    if (this.messages.length > 0) return;
    const timer =
      milliseconds > 0 ? setTimeout(() => this.wake(), milliseconds) : void this.echo.port2.postMessage(0);
    await new Promise<void>((resolve) => (this.wakeUp = resolve));
    clearTimeout(timer);
  }

  takeMessage(): string | undefined {
    return this.messages.shift();
  }

  sendMessage(json: string): void {
    this.port.postMessage(json);
  }
}

self.onmessage = async ({ data: { module: wasmBinary, calls, messages } }: MessageEvent<Required<Start>>) => {
  const client = wrap<Client>(calls);
  self.onunhandledrejection = ({ reason }) => void client.reportCrash(reasonOf(reason));
  const host = new Inbox(messages);
  const module = await load({ wasmBinary, locateFile: (name) => name, host });
  const files = new Files(module, client.files as unknown as ClientFiles);
  Object.assign(host, { files, runtimes: new Runtimes(client, files, () => host.wake()) });
  module.callMain();
};
