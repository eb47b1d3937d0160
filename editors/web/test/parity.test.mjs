// The server as WebAssembly gives what the native one gives. ONNX_LSP_MODELS names a folder of more models to try.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { cpSync, globSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { buildSync } from "esbuild";
import { StreamMessageReader, StreamMessageWriter } from "vscode-jsonrpc/node";

import { root, Site } from "./site.mjs";

const site = new Site();
const folders = process.env.ONNX_LSP_MODELS
  ? [process.env.ONNX_LSP_MODELS]
  : ["tests/corpus", "examples"].map((each) => join(root, each));
const models = folders.flatMap((folder) => globSync(join(folder, "**/*.onnx")));

/** A client of either server. Each has a `send`, and gives its messages to `take`. */
class Client {
  #waiting = new Map();
  #count = 0;

  take({ id, params, result, error }) {
    this.#waiting.get(id ?? `${params.uri} ${params.version}`)?.(error ?? params?.diagnostics ?? result);
  }

  #exchange(key, message) {
    this.send({ jsonrpc: "2.0", ...message });
    return new Promise((resolve) => this.#waiting.set(key, resolve));
  }

  request(method, params) {
    return this.#exchange(++this.#count, { id: this.#count, method, params });
  }

  /** Gives a document's diagnostics. */
  open(uri, text) {
    const params = { textDocument: { uri, text, version: 1 } };
    return this.#exchange(`${uri} 1`, { method: "textDocument/didOpen", params });
  }

  /** Gives all that is compared of a model, and saves it with an edit to `target`. */
  async describe(model, target) {
    const found = [];
    const uri = pathToFileURL(model).href;
    for (const [method, compact] of [["onnx/view", true], ["onnx/view", false], ["onnx/text"]]) {
      const shown = await this.request(method, { uri, compact });
      // A text names the server that it came from.
      found.push(shown.text?.replace(/"editor": "\w+"/, "") ?? shown);
      if (!shown.uri) continue;
      const textDocument = { uri: shown.uri };
      found.push(await this.open(shown.uri, shown.text));
      if (compact)
        found.push(
          await this.request("onnx/summary", { textDocument }),
          await this.request("onnx/graph", { textDocument }),
        );
      if (method === "onnx/text") {
        const text = shown.text.replace(/= (Add|Relu) /, "= Sum ");
        found.push(await this.request("onnx/save", { uri: pathToFileURL(target).href, textDocument, text }));
      }
      this.send({ method: "textDocument/didClose", params: { textDocument } });
    }
    return found;
  }
}

function startNative(context) {
  const server = spawn(join(root, "build/bin/onnx-lsp"), ["--stdio"], {
    env: { XDG_STATE_HOME: site.folder },
  });
  context.after(() => server.kill());
  const [client, writer] = [new Client(), new StreamMessageWriter(server.stdin)];
  new StreamMessageReader(server.stdout).listen((message) => client.take(message));
  return Object.assign(client, { send: (message) => writer.write(message) });
}

/** Starts a server of its own beside the page's, with the page's store of files. */
async function startWeb(page) {
  const client = new Client();
  const contents = 'export * from "../../shared/worker/client"; export * from "../src/files";';
  const [{ text }] = buildSync({
    stdin: { contents, resolveDir: import.meta.dirname },
    bundle: true,
    write: false,
    globalName: "globalThis.ours",
  }).outputFiles;
  await page.evaluate(text);
  await page.exposeFunction("take", (json) => client.take(JSON.parse(json)));
  await page.evaluate(async () => {
    const { ours, take, Worker } = globalThis;
    const assets = {
      startWorker: (name) => new Worker(name),
      read: async (name) => (await fetch(name)).bytes(),
    };
    globalThis.port = (await ours.startServer(ours.files, assets)).port;
    globalThis.port.onmessage = ({ data }) => take(data);
  });
  const send = (message) =>
    page.evaluate((json) => globalThis.port.postMessage(json), JSON.stringify(message));
  return Object.assign(client, { send });
}

test("views, diagnostics and saved bytes are those of the native server", async (context) => {
  const page = await site.visit();
  const [native, web] = [startNative(context), await startWeb(page)];
  for (const each of [native, web]) await each.request("initialize", { capabilities: {} });
  const differing = [];
  let saved = 0;
  for (const [at, original] of models.entries()) {
    const [model, target] = ["model.onnx", "saved.onnx"].map((name) => site.file(`${at}/${name}`));
    mkdirSync(dirname(model));
    cpSync(original, model);
    await page.evaluate(
      ([path, bytes]) => globalThis.ours.files.write(path, new Blob([Uint8Array.fromBase64(bytes)])),
      [model, readFileSync(model, "base64")],
    );
    const [expected, found] = await Promise.all([
      native.describe(model, target),
      web.describe(model, target),
    ]);
    const isSaved = expected.at(-1).warnings !== undefined;
    const read = async (path) => (await (await globalThis.ours.files.read(path)).bytes()).toBase64();
    const isSame =
      isDeepStrictEqual(found, expected) &&
      (!isSaved || (await page.evaluate(read, target)) === readFileSync(target, "base64"));
    if (!isSame) differing.push([original, found, expected]);
    saved += Number(isSaved);
  }
  assert.deepEqual(differing[0]?.[1], differing[0]?.[2], differing.map(([name]) => name).join("\n"));
  assert.deepEqual(
    differing.map(([name]) => name),
    [],
  );
  assert.ok(saved >= 17);
});
