import assert from "node:assert/strict";

import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";
import { command, Editor, root } from "./editor.mjs";

const editor = new Editor();
const file = (name) => join(editor.folder, name);
const pointcloud = join(root, "examples/pointcloud.onnx");

before(async () => {
  copyFileSync(pointcloud, file("pointcloud.onnx"));
  copyFileSync(join(root, "tests/corpus/lstm_dynamo.onnx"), file("lstm.onnx"));
  writeFileSync(file("pointer.onnx"), "version https://git-lfs.github.com/spec/v1\n");
  writeFileSync(
    file("faulty.onnxtxt"),
    `<ir_version: 10, opset_import: ["" : 21]>
net (float[batch, 4] features, float[4, 2] weight) => (float[batch, 2] scores) {
  hidden = MatMul (features, weight)
  active = Relu (hidden)
  scores = Add (hidden, actve)
}
`,
  );
  await editor.start();
});
afterEach((context) => editor.finish(context));
after(() => editor.stop());

async function uses() {
  await editor.command("Peek References");
  const rows = editor.page.locator(".peekview-widget .referenceMatch");
  await rows.first().waitFor();
  const texts = await rows.allInnerTexts();
  await editor.dismiss(".peekview-widget");
  return texts;
}

test("a binary opens as text, with hover, the jump and the uses", async () => {
  await editor.open("pointcloud.onnx", "ir_version");
  const lines = command("convert", pointcloud).split("\n");
  const produced = lines.findIndex((line) => line.includes('%"/Tile_output_0"<')) + 1;
  await editor.page.keyboard.press("Control+g");
  await editor.page.keyboard.type(`${produced - 5}\n`);
  const use = '::Conv(%"/Tile_output_0"';
  await editor.line(use).waitFor();
  await editor.page.keyboard.press("Control+b");
  const hover = await editor.hover(use, "/Tile_output_0", "FLOAT");
  assert.match(hover, /FLOAT \[batch, 8, 8\*\(num_points \/\/ 9\)\]/);
  assert.match(hover, /output 0 of node 37/);
  await editor.screenshot("hover");

  await editor.page.locator(".monaco-hover:visible a", { hasText: "node 38" }).click();
  await editor.cursorOnLine(produced + 2);
  await editor.click(use, "/Tile_output_0");
  await editor.page.keyboard.press("F12");
  await editor.cursorOnLine(produced);
  assert.equal((await uses()).length, 2);
  await editor.page.keyboard.type("x");
  await editor.page.locator(".monaco-editor-overlaymessage", { hasText: "read-only" }).waitFor();
  await editor.page.keyboard.press("Control+b");
});

test("bound dimensions give plain numbers", async () => {
  const place = await editor.page.locator('[id="status.editor.selection"]').innerText();
  await editor.bind({ batch: 2, num_points: 90 });
  await editor.line("<FLOAT,[2,8,80]>").waitFor();
  await editor.page.locator(".statusbar-item", { hasText: "batch=2, num_points=90" }).waitFor();
  await editor.cursorOnLine(/\d+/.exec(place)[0]);
  await editor.page.keyboard.press("Control+Home");
  await editor.page.locator(".codelens-decoration", { hasText: /· [\d,]+\smultiply/ }).waitFor();
  await editor.screenshot("bound");
});

test("a text shows its error, with hover, the jump and the uses", async () => {
  await editor.open("faulty.onnxtxt", "MatMul");
  assert.match(await editor.hover("Add", "actve", "not defined"), /did you mean 'active'/);
  assert.equal(await editor.page.locator(".squiggly-error").count(), 1);
  await editor.line(/active.*FLOAT.\[2,.2\]/).waitFor();
  await editor.screenshot("error");
  await editor.page.keyboard.press("Escape");
  assert.match(await editor.hover("Relu", "hidden", "2 uses"), /hidden: FLOAT \[2, 2\]/);
  await editor.click("Relu", "hidden");
  await editor.page.keyboard.press("F12");
  await editor.cursorOnLine(3);
  assert.equal((await uses()).length, 3);
});

test("a file that is no model says why, and reloads when it is one", async () => {
  await editor.open("pointer.onnx", "LFS");
  copyFileSync(pointcloud, file("pointer.onnx"));
  await editor.line("ir_version").waitFor();
});

test("a closed model takes its problems with it", async () => {
  const none = editor.page.locator('[id="status.problems"][aria-label*="No Problems"]');
  editor.configure({});
  await editor.open("lstm.onnx", "ir_version");
  await editor.page.locator('[id="status.problems"][aria-label*="Warnings"]').waitFor();
  await editor.closeAll();
  await none.waitFor({ timeout: 10000 });
  await editor.open("pointcloud.onnx", "ir_version");
});

test("a missing server says what to do", async () => {
  editor.configure({ "onnx.server.path": file("no-server") });
  await editor.page
    .locator(".notification-toast", { hasText: /server is missing.*onnx\.server\.path/ })
    .waitFor();
});

test("a server that crashes says what to do", async () => {
  const script = `#!/bin/sh\nexec timeout -s KILL 1 ${join(root, "build/bin/onnx-lsp")} --stdio\n`;
  writeFileSync(file("crashing"), script, { mode: 0o755 });
  editor.configure({ "onnx.server.path": file("crashing") });
  await editor.page.locator(".notification-toast", { hasText: /keeps crashing/ }).waitFor();
});
