import assert from "node:assert/strict";
import { appendFileSync, copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";

import { command, Editor, root } from "./editor.mjs";

const header = '<ir_version: 10, opset_import: ["" : 21]>\n';
const editor = new Editor();
const at = (name) => join(editor.folder, name);
const lens = (title) => editor.page.locator(".codelens-decoration a", { hasText: title }).first();
const toast = (text) => editor.page.locator(".notification-toast", { hasText: text }).first();
const row = (text) => editor.page.locator(".quick-input-list .monaco-list-row", { hasText: text }).first();
const field = () => editor.page.locator(".quick-input-box input");
const asked = (title) => editor.page.locator(".quick-input-title", { hasText: title }).waitFor();
const told = (text) => editor.page.locator(".quick-input-message", { hasText: text }).waitFor();
const heading = (name) => editor.webview().getByRole("heading", { name }).waitFor();
const clearToasts = () => editor.command("Notifications: Clear All Notifications");

/** Writes an array of FLOAT as a `.npy` file. */
function writeArray(name, shape, literal) {
  writeFileSync(at("array.onnxtxt"), `${header}g (float[${shape}] ${name}) => (y) { y = Neg (${name}) }`);
  command("run", at("array.onnxtxt"), name, "--input", `${name}=${literal}`, "--save", editor.folder);
}

const answerInList = (path) => editor.answer(path, "The inputs of");

/** Goes from the list of inputs to one of the sources of the input `x`. */
async function choose(source) {
  await asked("The inputs of");
  await editor.pick("x");
  await asked("The source of x");
  await editor.pick(source);
}

before(async () => {
  copyFileSync(join(root, "examples/norm.onnxtxt"), at("norm.onnxtxt"));
  for (const name of ["bert_script.onnx", "bert_int8.onnx"])
    copyFileSync(join(root, "tests/corpus", name), at(name));
  writeArray("x", "3, 4", "[[1, 2, 300, 400], [5, 6, 7, 8], [20, 30, 40, 90]]");
  writeArray("narrow", "1, 2", "[[1, 2]]");
  writeFileSync(at("w.data"), Buffer.from(new Float32Array([1, 2]).buffer));
  writeFileSync(
    at("failing.onnxtxt"),
    `${header}g (float[2] x) => (y) <float[2] w = ["location": "w.data"]> {
  a = Sub (x, w)
  b = Sqrt (a)
  i = NonZero (b)
  twice = Add (i, i)
  y = Gather (b, twice)
}`,
  );
  writeFileSync(
    at("endless.onnxtxt"),
    `<ir_version: 10, opset_import: ["" : 21]>
g (float x) => (float y) <bool go = {1}> {
  y = Loop ("", go, x) <body = b (int64 i, bool c, float v) => (bool d, float w) { d = Identity (c) w = Neg (v) }>
}`,
  );
  await editor.start({
    settings: { "onnx.dimensions": { batch: 2 }, "onnx.runtime.timeLimit": 0 },
    userSettings: { "breadcrumbs.enabled": false },
  });
});
afterEach((context) => editor.finish(context));
after(() => editor.stop());

test("Run shows each value's range", async () => {
  await editor.open("norm.onnxtxt", "square");
  await lens(/^Run$/).click();
  await toast("The model ran").waitFor();
  await editor.line("⟨").waitFor();
});

test("the list of inputs checks a literal as it is typed, and forgets a refused file", async () => {
  await clearToasts();
  await lens("Run with").click();
  await row("FLOAT16 [2, 4], made up").waitFor();
  await choose("A literal…");
  await asked("The literal of x");
  await field().fill("[[1, 2]]");
  await told("not FLOAT16 [1, 2]");
  await field().press("Enter");
  await editor.screenshot("literal");
  await field().fill("[[1, 2, 3, 4]]");
  await told("FLOAT16 [1, 4], the literal");
  await field().press("Enter");
  await choose("A file…");
  await answerInList(at("narrow.npy"));
  await row(/narrow.npy was not taken.*not FLOAT16 \[1, 2\]/).waitFor();
  await row("the literal [[1, 2, 3, 4]]").waitFor();
  await editor.screenshot("refused");
});

test("a float32 file of another batch feeds the input, and the run finds the overflow", async () => {
  await choose("A file…");
  await answerInList(at("x.npy"));
  await row("FLOAT16 [3, 4], the file x.npy, converted from FLOAT").waitFor();
  await editor.screenshot("inputs");
  await row(/^\s*Run\s*$/).click();
  await toast("Mul is the first to make an infinity").waitFor();
  await editor.page.locator(".squiggly-warning").waitFor();
  await clearToasts();
  await editor.page.keyboard.press("Control+b");
  assert.match(await editor.hover("ReduceMean", "square", "Last run"), /2 infinite/);
  await editor.screenshot("run");
});

test("the report names the inputs, goes to its node, and can be opened again", async () => {
  await lens("Report").click();
  await heading("A node made a NaN or an infinity");
  await editor.webview().getByRole("cell", { name: "the file x.npy, converted from FLOAT" }).waitFor();
  await editor.screenshot("report");
  await editor
    .tab("Run of")
    .getByRole("button", { name: /^Close/ })
    .click();
  await editor.tab("Run of").waitFor({ state: "detached" });
  await editor.click("Sqrt", "Sqrt");
  await editor.command("ONNX: Show the Last Run's Report");
  await editor.webview().getByRole("link", { name: "node 0 (Mul)" }).click();
  const lines = readFileSync(at("norm.onnxtxt"), "utf8").split("\n");
  await editor.cursorOnLine(lines.findIndex((line) => line.includes("Mul")) + 1);
  assert.equal(await editor.tab("norm.onnxtxt").count(), 2);
});

test("an edit marks the results and their report as stale", async () => {
  await editor.replace("Sqrt", "Abs");
  await editor.line("⟨stale").waitFor();
  await lens("the results are stale").waitFor();
  await editor.webview().getByText("the model has changed since").waitFor();
  // VS Code asks for hints once more 0.8 s after an edit, and loses a refresh that arrives with the answer.
  await editor.page.waitForTimeout(1500);
  await editor.command("ONNX: Clear the Last Run");
  await editor.line("⟨").waitFor({ state: "detached" });
  await editor.webview().getByText("The results of this run are gone").waitFor();
  await editor.command("File: Revert File");
});

test("the graph marks the first NaN and the failing node, until external data changes", async () => {
  await editor.showGraph("failing.onnxtxt");
  await lens(/^Run$/).click();
  await editor
    .webview()
    .locator(".box.warning", { hasText: /Sqrt.*first NaN/s })
    .waitFor();
  await editor
    .webview()
    .locator(".box.error", { hasText: /Gather.*the run failed here/s })
    .waitFor();
  await editor.screenshot("marks");
  appendFileSync(at("w.data"), "more");
  await editor.webview().getByText("the run failed here (stale)").waitFor();
  await lens("the results are stale").waitFor();
  await clearToasts();
});

test("a comparison tints the graph by added error, and the exported picture has the legend", async () => {
  await editor.showGraph("bert_int8.onnx");
  await editor.command("ONNX: Compare a Run with…");
  await editor.answer(at("bert_script.onnx"));
  await toast("The outputs differ").waitFor();
  await editor.webview().locator("#legend", { hasText: "Relative error that a node adds" }).waitFor();
  await editor.webview().locator(".box.tinted", { hasText: "adds 0.0" }).first().waitFor();
  await editor.screenshot("tint");
  await editor.webview().getByRole("button", { name: "Export SVG" }).click();
  await editor.answer(at("tint.svg"));
  await toast("Wrote tint.svg").waitFor();
  assert.match(readFileSync(at("tint.svg"), "utf8"), />Relative error that a node adds<.*>adds 0\.0/s);
  await editor.webview().locator("#tint").selectOption("none");
  await editor.webview().locator("#legend").waitFor({ state: "hidden" });
});

test("Run Again repeats the comparison, whose report leads into the binary's view", async () => {
  await editor
    .tab("Graph of")
    .getByRole("button", { name: /^Close/ })
    .click();
  await clearToasts();
  await toast("The outputs differ").waitFor({ state: "detached" });
  await editor.command("ONNX: Run Again");
  await toast("The outputs differ").getByRole("button", { name: "Show Report" }).click();
  await heading("The outputs differ");
  await editor.webview().getByRole("cell", { name: "bert_script.onnx" }).waitFor();
  const worst = editor.line("position_embeddings/Gather_output_0_quantized");
  assert.equal(await worst.count(), 0);
  await editor.webview().getByRole("table").getByRole("link", { name: "position_embeddings" }).click();
  await worst.waitFor();
  await editor.screenshot("comparison");
});

test("a profile opens its report", async () => {
  await editor.closeAll();
  await editor.open("bert_script.onnx", "ir_version");
  await lens("Profile").click();
  await heading("One run takes");
  await editor.webview().getByText("Slowest nodes").waitFor();
  await editor.screenshot("profile");
});

test("an endless run shows progress, and can be cancelled", async () => {
  await editor.closeAll();
  await clearToasts();
  await editor.open("endless.onnxtxt", "Loop");
  await lens(/^Run$/).click();
  await toast("Running the model").getByRole("button", { name: "Cancel" }).click();
  await toast("Running the model").waitFor({ state: "detached" });
  await editor.hover("y = Loop", "y", "FLOAT");
  assert.equal(await editor.page.locator(".notification-toast").count(), 0);
});
