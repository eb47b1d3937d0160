// The universal extension in VS Code's web extension host. It runs in the browser, where the workspace's files have
// a scheme of their own and can be reached only through VS Code, as those of a virtual workspace.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, readdirSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";

import { command, Editor, eventually, root } from "./editor.mjs";

const editor = new Editor();
const file = (name) => join(editor.folder, name);
const pointcloud = join(root, "examples/pointcloud.onnx");

before(async () => {
  const save = `import onnx, sys
for name in ("model.onnx", "linked.onnx"):
    onnx.save(onnx.load(sys.argv[1]), name, save_as_external_data=True, location=name + ".data", size_threshold=64)`;
  execFileSync("python", ["-c", save, pointcloud], { cwd: editor.folder });
  renameSync(file("linked.onnx.data"), file("../outside"));
  symlinkSync(file("../outside"), file("linked.onnx.data"));
  copyFileSync(join(root, "examples/classifier.onnxtxt"), file("classifier.onnxtxt"));
  await editor.start({ system: "universal" });
});
afterEach((context) => editor.finish(context));
after(() => editor.stop());

test("a binary opens with hover and a graph, and no process of ours runs", async () => {
  await editor.open("model.onnx", "ir_version");
  await editor.hover("point_cloud", "point_cloud", "FLOAT [batch, 3, num_points]");
  await editor.hover("enc.0.weight", "enc.0.weight", "mean");
  await editor.page.getByRole("button", { name: "Show Graph" }).click();
  await editor.box("point_cloud").waitFor();
  assert.doesNotMatch(
    execFileSync("ps", ["-o", "comm", "-s", String(editor.server.pid)]).toString(),
    /onnx-lsp/,
  );
});

test("an edit is saved to the workspace, and a view follows its file", async () => {
  await editor.closeAll();
  await editor.open("model.onnx", "ir_version");
  await editor.command("ONNX: Edit as ONNX text");
  await editor.line("onnx-lsp base").waitFor();
  await editor.replace("= Relu", "= Tanh");
  await editor.save();
  assert.match(command("diff", pointcloud, file("model.onnx")), /^1 difference.*Relu → Tanh/s);
  assert.deepEqual(
    readdirSync(editor.folder).filter((name) => name.startsWith(".onnx-lsp")),
    [],
  );
  await editor.closeAll();
  await editor.open("model.onnx", "ir_version");
  command("convert", file("classifier.onnxtxt"), "-o", file("model.onnx"));
  await editor.line("name=classifier").waitFor();
});

test("a text of the workspace is checked, run and exported", async () => {
  await editor.closeAll();
  await editor.open("classifier.onnxtxt", "ir_version");
  await editor.page.locator(".squiggly-warning").first().waitFor();
  await editor.command("ONNX: Run the Model");
  await editor.line("⟨").waitFor();
  await editor.click("ir_version", "ir_version");
  await editor.command("ONNX: Export as .onnx");
  await editor.answer(file("exported.onnx"));
  await eventually(() => assert.ok(existsSync(file("exported.onnx"))));
  assert.equal(command("diff", file("classifier.onnxtxt"), file("exported.onnx")), "");
});

test("external data is not read through a link", async () => {
  await editor.closeAll();
  await editor.open("linked.onnx", "ir_version");
  assert.doesNotMatch(await editor.hover("enc.0.weight", "enc.0.weight", "No elements"), /mean/);
  await editor.toast("linked.onnx.data is a symbolic link").waitFor();
});
