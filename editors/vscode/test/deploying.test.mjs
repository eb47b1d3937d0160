import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";

import { Editor, eventually } from "./editor.mjs";

const editor = new Editor();
const at = (name) => join(editor.folder, name);

/** Reaches the word by the keyboard, since a hover may lie over it. */
async function quickFix(word, title) {
  await editor.page.mouse.move(640, 5);
  await editor.find(word);
  await editor.page.keyboard.press("ArrowLeft");
  const offer = editor.page.locator(".action-widget .monaco-list-row.focused", { hasText: title });
  await eventually(async () => {
    // The list is not filled again while it is open, and the server may have had nothing to offer yet.
    await editor.page.keyboard.press("Escape");
    await editor.page.keyboard.press("Control+.");
    await offer.waitFor({ timeout: 5000 });
  }, 20);
  await editor.screenshot(title);
  await editor.page.keyboard.press("Enter");
}

before(async () => {
  const nodes = "  clipped = Relu (x)\n  y = com.example.Blur <radius = 2> (clipped)\n";
  writeFileSync(
    at("model.onnxtxt"),
    `<ir_version: 10, opset_import: ["" : 21, "com.example" : 1]>\ng (int16[n] x) => (int16[n] y) {\n${nodes}}\n`,
  );
  await editor.start({ settings: { "onnx.target": "onnxruntime" } });
  await editor.open("model.onnxtxt", "ir_version");
});
afterEach((context) => editor.finish(context));
after(() => editor.stop());

test("a node without a kernel is marked, and a quick fix casts around it", async () => {
  await editor.hover("Relu", "Relu", "has no kernel for Relu with INT16");
  await editor.screenshot("target");
  await quickFix("Relu", "Compute this Relu in INT32");
  await editor.line("clipped = Cast").waitFor();
});

test("a quick fix declares an unknown operator, and an edit to the declaration reaches the model", async () => {
  await quickFix("Blur", "Declare 'com.example.Blur' in the project");
  await editor.page.locator(".tab.active", { hasText: "operators.onnxtxt" }).waitFor();
  await editor.line("Blur <radius>").waitFor();
  assert.ok(existsSync(at("onnx-lsp.json")));
  await editor.screenshot("declaration");
  await editor.replace("Identity", "Shape");
  await editor.page.keyboard.press("Control+s");
  await editor.open("model.onnxtxt", "ir_version");
  await editor.hover("int16[n] y", "y", "INT64");
});

test("a project's target marks what falls to the CPU, tints the graph, and has a repair", async () => {
  writeFileSync(at("onnx-lsp.json"), '{ "target": "webgpu" }');
  writeFileSync(
    at("clipped.onnxtxt"),
    `<ir_version: 8, opset_import: ["" : 10]>\ng (float[n] x) => (float[n] y) {\n  a = Exp (x)\n` +
      "  b = Clip <min = 0.0, max = 6.0> (a)\n  y = Neg (b)\n}\n",
  );
  await editor.page.keyboard.press("Control+s");
  await editor.closeAll();
  await editor.open("clipped.onnxtxt", "ir_version");
  await editor.hover("Clip", "Clip", "webgpu leaves this Clip to the CPU");
  await quickFix("Clip", "Repair the Clip nodes for webgpu");
  await editor.webview().getByText("opset changed from 10 to 11").waitFor();
  await editor.webview().getByRole("button", { name: "Discard" }).click();
  await editor.tab("Rewrite clipped.onnxtxt").waitFor({ state: "detached" });
  await editor.showGraph("clipped.onnxtxt");
  await editor.webview().getByText("What webgpu leaves to the CPU").waitFor();
  await editor.screenshot("placement");
});
