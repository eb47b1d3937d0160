import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";

import { command, Editor, eventually, root } from "./editor.mjs";

const editor = new Editor();
const file = (name) => join(editor.folder, name);
const original = join(root, "tests/corpus/resnet_script.onnx");
/** The lines of a comparison, without the overview above them. */
const changes = (name) => command("diff", original, file(name)).split("\n\n").at(-1);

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
afterEach((context) => editor.finish(context));
after(() => editor.stop());

test("a binary is edited, saved, edited and saved again, undone and reloaded", async () => {
  await editor.open("model.onnx", "ir_version");
  await editor.page.getByRole("button", { name: "Edit as ONNX text" }).click();
  await editor.line("onnx-lsp base").waitFor();
  await editor.replace("= Relu ", "= Sigmoid ");
  // The user has auto-save on, which must not reach the model.
  await editor.page.waitForTimeout(1000);
  assert.deepEqual(readFileSync(file("model.onnx")), readFileSync(original));
  await editor.save();
  assert.match(changes("model.onnx"), /^[^\n]*Relu → Sigmoid\n$/);
  await editor.replace("= Relu ", "=Tanh");
  await editor.save();
  assert.match(changes("model.onnx"), /Relu → Sigmoid\n.*Relu → Tanh\n$/);
  await editor.screenshot("edit");

  await editor.page.keyboard.press("Control+z");
  await editor.save();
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

async function editAsText(name) {
  await editor.closeAll();
  await editor.open(name, "ir_version");
  await editor.page.getByRole("button", { name: "Edit as ONNX text" }).click();
  await editor.line("onnx-lsp base").waitFor();
}

async function takeOffer(title) {
  await editor.page.keyboard.press("Control+s");
  await editor.page.locator(".notification-toast").getByRole("button", { name: title }).click();
}

test("edits are merged into a model that was exported again, and follow it when it moves", async () => {
  copyFileSync(original, file("again.onnx"));
  await editAsText("again.onnx");
  await editor.replace("= Relu ", "= Sigmoid ");
  await editor.save();
  await editor.replace("= Add ", "= Sub ");
  const exported = command("convert", original, "--to", "text", "--inline-weights");
  writeFileSync(file("export.onnxtxt"), exported.replace("= GlobalAveragePool", "= GlobalMaxPool"));
  command("convert", file("export.onnxtxt"), "-o", file("again.onnx"));
  await editor.page.keyboard.press("Control+s");
  await editor.page.getByRole("button", { name: "Merge Only Unsaved Edits" }).waitFor();
  await editor.toast("Failed to save").waitFor();
  await editor.screenshot("merge offer");
  await editor.page.getByRole("button", { name: "Merge My Edits" }).click();
  await editor.page.locator(".statusbar", { hasText: "now fit the model" }).waitFor();
  await editor.toast("Failed to save").waitFor({ state: "detached", timeout: 5000 });
  await editor.replace("= Sub ", "= Add ");
  await editor.save();
  assert.match(changes("again.onnx"), /^[^\n]*Relu → Sigmoid\n.*→ GlobalMaxPool\n$/);

  await editor.replace("= Relu ", "= Tanh ");
  await editor.page
    .locator(".explorer-item")
    .getByText("again.onnx", { exact: true })
    .click({ button: "right" });
  await eventually(async () => {
    await editor.page.getByRole("menuitem", { name: /^Rename/ }).click({ timeout: 1000 });
    await editor.page.locator(".explorer-item input").fill("renamed.onnx", { timeout: 1000 });
  }, 10);
  await editor.page.keyboard.press("Enter");
  await editor.page.locator(".tab", { hasText: "again.onnx" }).first().waitFor({ state: "detached" });
  await editor.page.locator(".tab.dirty", { hasText: "renamed.onnx" }).click();
  await editor.save();
  assert.match(changes("renamed.onnx"), /Sigmoid\n.*Tanh\n.*GlobalMaxPool\n$/);

  await editor.replace("= Relu ", "= Elu ");
  renameSync(file("renamed.onnx"), file("moved.onnx"));
  await takeOffer("Locate the Model…");
  await editor.answer(file("moved.onnx"));
  await editor.page.locator(".tab", { hasText: "renamed.onnx.onnxtxt" }).waitFor({ state: "detached" });
  await editor.save();
  assert.deepEqual(
    changes("moved.onnx")
      .match(/\w+(?=\n)/g)
      .sort(),
    ["Elu", "GlobalMaxPool", "Sigmoid", "Tanh"],
  );
  assert.ok(!existsSync(file("again.onnx")) && !existsSync(file("renamed.onnx")));
});

test("a merge that leaves an error says so, and goes there", async () => {
  const write = (nodes) => {
    const text = `<ir_version: 10, opset_import: ["" : 21]>\ng (float[2] x) => (float[2] y) { ${nodes} }`;
    writeFileSync(file("export.onnxtxt"), text);
    command("convert", file("export.onnxtxt"), "-o", file("clash.onnx"));
  };
  write("a = Relu (x)  y = Neg (a)");
  await editAsText("clash.onnx");
  await editor.replace("x) =>", "image) =>");
  await editor.replace("x)", "image)");
  await editor.save();
  await editor.replace("Relu", "Tanh");
  write("a = Relu (x)  b = Add (a, x)  y = Neg (b)");
  await editor.page.keyboard.press("Control+s");
  await editor.page.getByRole("button", { name: "Merge My Edits" }).click();
  await editor.toast("the new model has an error").waitFor();
  await editor.line("Tanh (image)").waitFor();
  await editor.cursorOnLine(8);
  await editor.screenshot("merge error");
  // A message that stays would take the next test's Escape.
  await editor.command("Notifications: Clear All Notifications");
  await editor.toast("the new model has an error").waitFor({ state: "detached" });
  await editor.command("File: Revert File");
  await editor.page.locator(".tab.dirty").waitFor({ state: "detached" });
});

test("Save As from a text file writes a binary, even over the model that holds its weights", async () => {
  copyFileSync(original, file("base.onnx"));
  command("convert", file("base.onnx"), "-o", file("base.onnxtxt"));
  await editor.closeAll();
  await editor.open("base.onnxtxt", "onnx-lsp base");
  await editor.replace("= Relu ", "= Sigmoid ");
  await editor.save();
  await editor.command("File: Save As...");
  await editor.answer(file("base.onnx"));
  await eventually(() => assert.match(changes("base.onnx"), /^[^\n]*Relu → Sigmoid\n$/));
  assert.equal(readFileSync(file("base.onnx"))[0], 8, "the tag of ir_version");
});
