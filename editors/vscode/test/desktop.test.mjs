// What differs from the browser's VS Code, tried on the extension's code with a stand-in for the editor.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { compileFunction } from "node:vm";
import { buildSync } from "esbuild";
import { URI } from "vscode-uri";

import { eventually } from "./editor.mjs";

const said = [];
let chosen;
const vscode = {
  Uri: URI,
  FileChangeType: { Changed: 1, Created: 2, Deleted: 3 },
  FileType: { File: 1 },
  FilePermission: { Readonly: 1 },
  MarkdownString: class {},
  Range: class {},
  EventEmitter: class {
    fired = [];
    event = this.fired;
    fire = (events) => this.fired.push(...events);
  },
  window: {
    tabGroups: { all: [] },
    showSaveDialog: async () => chosen,
    showErrorMessage: (message) => said.push(message),
    showInformationMessage: (message) => said.push(message),
    showTextDocument: (document) => said.push(document),
  },
  workspace: { textDocuments: [], asRelativePath: ({ path }) => path },
};

/** Loads some of the extension's source files. The stand-in has no watcher, and no language client. */
function load(...names) {
  const [{ text }] = buildSync({
    stdin: {
      contents: names.map((name) => `export * from "./${name}";`).join(""),
      resolveDir: join(import.meta.dirname, "../src"),
    },
    bundle: true,
    platform: "node",
    external: ["vscode", "vscode-languageclient"],
    write: false,
  }).outputFiles;
  const module = {};
  const require = (name) => (name.startsWith("vscode") ? vscode : createRequire(import.meta.url)(name));
  compileFunction(text, ["module", "require"])(module, require);
  return module.exports;
}

const ours = load("uris", "links", "saving/writing", "messages", "saving/files", "viewing/view_actions");

for (const [kind, model, serversName] of [
  ["a drive", "file:///c%3A/my%20m%C3%B6dels/a%23b.onnx", "onnx:/C:/my%20m%C3%B6dels/a%23b.onnx.onnxir"],
  ["a share", "file://host/share/100%25.onnx", "onnx://host/share/100%25.onnx.onnxir"],
  ["WSL", "file://wsl.localhost/Ubuntu/home/a.onnx", "onnx://wsl.localhost/Ubuntu/home/a.onnx.onnxir"],
]) {
  test(`a model on ${kind} has views, a text and working links`, async () => {
    const view = ours.viewOf(URI.parse(model), false);
    for (const uri of [view, ours.viewOf(URI.parse(model), true), ours.textOf(URI.parse(model))])
      assert.equal(ours.fileOf(uri).toString(), model);
    const content = Object.assign(new vscode.MarkdownString(), { value: `[node 1](<${serversName}#L3,5>)` });
    ours.withWorkingLinks({ contents: [content] }, view);
    const { query } = URI.parse(/<(command:.*)>/.exec(content.value)[1]);
    vscode.workspace.textDocuments = [{ uri: view }];
    await ours.reveal(...JSON.parse(decodeURIComponent(query)));
    assert.deepEqual(said.splice(0), [{ uri: view }]);
  });
}

test("a file of a remote or a virtual workspace stands for itself", () => {
  for (const uri of ["vscode-remote://ssh-remote%2Bbox/a.onnx.onnxtxt", "vscode-vfs://github/a/b/a.onnxtxt"])
    assert.equal(ours.fileOf(URI.parse(uri)).toString(), uri);
});

test("an export says where it wrote or why it could not, and nothing if it is cancelled", async () => {
  const editor = { document: { uri: URI.file("/a.onnxtxt"), getText: () => "" } };
  const exported = async (target, atLength) => {
    chosen = target;
    await ours.reporting("Not exported", () => ours.exportModel({ atLength }, editor));
    return said.splice(0);
  };
  const target = URI.file("/a.onnx");
  assert.deepEqual(await exported(undefined, assert.fail), []);
  assert.deepEqual(await exported(target, async () => ({ warnings: [] })), ["Wrote /a.onnx"]);
  assert.deepEqual(await exported(target, () => Promise.reject(new Error("it is full"))), [
    "Not exported: it is full",
  ]);
  const cancelled = new Error("cancelled", { cause: Object.assign(new Error(), { code: -32800 }) });
  assert.deepEqual(await exported(target, () => Promise.reject(cancelled)), []);
});

test("a request for a view's code actions that VS Code has cancelled is no failure", async () => {
  const server = {
    start: async () => ({ code2ProtocolConverter: { asRange: (range) => range } }),
    request: () => Promise.reject(new Error("refused")),
  };
  const view = ours.viewOf(URI.file("/a.onnx"), false);
  const actions = (isCancellationRequested) =>
    ours.textActionsOf(server, view, {}, { isCancellationRequested });
  assert.deepEqual(await actions(true), []);
  await assert.rejects(actions(false), /refused/);
});

test("a view is read again where no watcher sends anything", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "onnx-lsp-"));
  context.after(() => rmSync(folder, { recursive: true }));
  const model = URI.file(join(folder, "a.onnx"));
  writeFileSync(model.fsPath, "");
  const files = new ours.Files({ atLength: async () => ({ text: "" }) });
  const view = ours.viewOf(model, false);
  const { mtime } = await files.stat(view);
  await files.readFile(view);
  await setTimeout(500);
  writeFileSync(model.fsPath, "new");
  await eventually(() =>
    assert.deepEqual(files.onDidChangeFile, [{ type: vscode.FileChangeType.Changed, uri: view }]),
  );
  assert.ok((await files.stat(view)).mtime > mtime);
});
