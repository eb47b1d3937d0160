import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";

import { command, Editor, eventually, root } from "./editor.mjs";

const editor = new Editor();
const file = (name) => join(editor.folder, name);
const original = join(root, "tests/corpus/resnet_script.onnx");
const changes = (name) => command("diff", original, file(name));

before(async () => {
  copyFileSync(original, file("model.onnx"));
  copyFileSync(join(root, "examples/control_flow.onnxtxt"), file("flow.onnxtxt"));
  writeFileSync(
    file("test_it.py"),
    'model = parse_graph("""\ng (float[n, 2] x) => (y) {\n  turned = Transpose (x)\n  y = Neg (turnd)\n}""")\n',
  );
  for (const step of ["init", "add ."])
    execFileSync("git", step.split(" "), { cwd: editor.folder, stdio: "ignore" });
  await editor.start();
});
afterEach((context) => editor.screenshot(`after ${context.name}`));
after(() => editor.stop());

async function save() {
  await editor.page.locator(".tab.active.dirty").waitFor();
  await editor.page.keyboard.press("Control+s");
  await editor.page.locator(".tab.active.dirty").waitFor({ state: "detached" });
}

test("a binary is edited, saved, edited and saved again, undone and reloaded", async () => {
  await editor.open("model.onnx", "ir_version");
  await editor.page.getByRole("button", { name: "Edit as ONNX text" }).click();
  await editor.line("onnx-lsp base").waitFor();
  await editor.replace("= Relu ", "= Sigmoid ");
  // The user has auto-save on, which must not reach the model.
  await editor.page.waitForTimeout(1000);
  assert.deepEqual(readFileSync(file("model.onnx")), readFileSync(original));
  await save();
  assert.match(changes("model.onnx"), /^[^\n]*Relu → Sigmoid\n$/);
  await editor.replace("= Relu ", "=Tanh");
  await save();
  assert.match(changes("model.onnx"), /Relu → Sigmoid\n.*Relu → Tanh\n$/);
  await editor.screenshot("edit");

  await editor.page.keyboard.press("Control+z");
  await save();
  assert.match(changes("model.onnx"), /^[^\n]*Relu → Sigmoid\n$/);
  await editor.closeAll();
  await editor.open("model.onnx", "ir_version");
  await editor.find("::Sigmoid");
  await editor.line("::Sigmoid").waitFor();
});

test("a syntax error refuses the save and keeps the buffer, which can be reverted", async () => {
  const before = readFileSync(file("model.onnx"));
  await editor.page.getByRole("button", { name: "Edit as ONNX text" }).click();
  await editor.line("onnx-lsp base").waitFor();
  await editor.replace("= Sigmoid ", "= Sigmoid = ");
  await editor.page.keyboard.press("Control+s");
  await editor.page.locator(".notification-toast", { hasText: "syntax error" }).waitFor();
  assert.deepEqual(readFileSync(file("model.onnx")), before);
  await editor.command("File: Revert File");
  await editor.page.locator(".tab.active.dirty").waitFor({ state: "detached" });
});

test("Save As writes another binary", async () => {
  await editor.command("File: Save As...");
  await editor.answer(file("copy.onnx"));
  await eventually(() => assert.match(changes("copy.onnx"), /^[^\n]*Relu → Sigmoid\n$/));
});

test("a changed binary opens from source control as a text diff", async () => {
  await editor.closeAll();
  await editor.page.keyboard.press("Control+Shift+g");
  await editor.page
    .locator(".scm-view")
    .getByRole("treeitem", { name: /^model\.onnx, Modified/ })
    .click();
  await editor.page
    .locator(".monaco-diff-editor .modified .view-line", { hasText: "= Sigmoid" })
    .first()
    .waitFor();
  await eventually(async () => assert.equal(await editor.page.locator(".tab").count(), 1));
  await editor.page.keyboard.press("Control+Shift+e");
});

test("a text is exported, a selection extracted, and two models compared", async () => {
  await editor.open("flow.onnxtxt", "control_flow");
  await editor.page.getByRole("button", { name: "Export as .onnx" }).click();
  await editor.answer(file("flow.onnx"));
  await eventually(() => assert.ok(existsSync(file("flow.onnx"))));
  await editor.find("local.Scale <");
  await editor.command("ONNX: Extract the Selected Nodes");
  await editor.answer(file("part.onnx"));
  await editor.line("local::Scale").waitFor();
  await editor.command("ONNX: Compare with…");
  await editor.answer(file("flow.onnx"));
  await editor.page
    .locator(".monaco-diff-editor .modified .view-line", { hasText: "= Loop" })
    .first()
    .waitFor();
});

test("ONNX text in Python has hover and diagnostics", async () => {
  await editor.open("test_it.py", "parse_graph");
  assert.match(await editor.hover("Transpose", "turned", "FLOAT"), /\[2, n\]/);
  assert.match(await editor.hover("Neg", "turnd", "not defined"), /did you mean 'turned'/);
});
