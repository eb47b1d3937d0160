// Saves a model of over 2 GB from VS Code. It writes that much, so only `npm run test:large` runs it.

import assert from "node:assert/strict";
import { mkdirSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { command, Editor } from "./editor.mjs";

test("a model of over 2 GB is edited, saved, and saved into another folder", async (context) => {
  const editor = new Editor();
  context.after(() => editor.stop());
  const file = (name) => join(editor.folder, name);
  const count = 600_000_000;
  writeFileSync(file("weights.data"), "");
  truncateSync(file("weights.data"), 4 * count);
  mkdirSync(file("copy"));
  writeFileSync(
    file("source.onnxtxt"),
    `<ir_version: 10, opset_import: ["" : 21]>
net (float x) => (float[${count}] y) <float[${count}] w = ["location": "weights.data"]> { y = Add (x, w) }`,
  );
  command("convert", file("source.onnxtxt"), "-o", file("large.onnx"));
  await editor.start();
  await editor.open("large.onnx", "ir_version");
  await editor.page.getByRole("button", { name: "Edit as ONNX text" }).click();
  await editor.line("onnx-lsp base").waitFor();
  await editor.replace("= Add ", "= Mul ");
  await editor.save();
  await editor.command("File: Save As...");
  await editor.answer(file("copy/large.onnx"));
  await editor.toast("Wrote copy/large.onnx").waitFor();
  for (const name of ["large.onnx", "copy/large.onnx"]) assert.match(command("convert", file(name)), /::Mul/);
  assert.equal(statSync(file("copy/large.onnx.data")).size, 4 * count);
  await editor.finish(context);
});
