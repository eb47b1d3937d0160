import assert from "node:assert/strict";
import { copyFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, afterEach, before, test } from "node:test";

import { command, Editor, eventually, root } from "./editor.mjs";

const editor = new Editor();

/** Writes a model whose 24 layers each add to a cache of keys and one of values. */
function writeDecoder(name) {
  const parts = Array.from({ length: 48 }, (_, at) => `${at >> 1}.${at % 2 ? "value" : "key"}`);
  const inputs = parts.map((each) => `float[batch, 2, past, 8] "past_key_values.${each}"`);
  const outputs = parts.map((each) => `"present.${each}"`);
  const nodes = parts.map((each) => `"present.${each}" = Concat <axis = 2> ("past_key_values.${each}", x)`);
  const text = join(dirname(editor.folder), "decoder.onnxtxt");
  writeFileSync(
    text,
    `<ir_version: 10, opset_import: ["" : 21]>
    decoder (float[batch, 2, seq, 8] x, ${inputs.join()}) => (${outputs.join()}) { ${nodes.join("\n")} }`,
  );
  command("convert", text, "-o", join(editor.folder, name));
}

before(async () => {
  writeDecoder("decoder.onnx");
  for (const name of ["llama_script.onnx", "unet_script.onnx"])
    copyFileSync(join(root, "tests/corpus", name), join(editor.folder, name));
  await editor.start({ userSettings: { "breadcrumbs.enabled": false } });
});
afterEach((context) => editor.finish(context));
after(() => editor.stop());

test("one click shows the compact view, at the same node", async () => {
  await editor.open("llama_script.onnx", "ir_version");
  await editor.find("layers.0/self_attn/q_proj/MatMul_output_0");
  await editor.page.getByRole("button", { name: "Show the Compact View" }).click();
  await editor.line("q_proj = MatMul").waitFor();
  await editor.page.locator(".tab", { hasText: ".onnxir" }).waitFor({ state: "detached" });
  await editor.page.keyboard.press("Control+b");
  assert.match(
    await editor.hover("q_proj = MatMul", "q_proj", "FLOAT"),
    /self_attn\/q_proj\/MatMul_output_0/,
  );
  await editor.page.mouse.move(640, 5);
  await editor.page.locator(".monaco-hover:visible").waitFor({ state: "hidden" });
  await editor.screenshot("compact");
});

test("a repeated layer starts folded", async () => {
  // Only once the layer has folded does its heading share a screen with the last line.
  await eventually(async () => {
    await editor.page.keyboard.press("Control+End");
    for (const text of ["layers.1: as layers.0", '"682" = MatMul'])
      assert.ok(await editor.page.locator(".view-lines .view-line", { hasText: text }).isVisible(), text);
  }, 300);
  assert.equal(await editor.line("softmax_1 = ").count(), 0);
});

test("a literal's hover leads to its nodes in the display view", async () => {
  await editor.find("Reshape(q_proj");
  // A hover closes when the text scrolls under it.
  await eventually(async () => {
    await editor.hover("Reshape(q_proj", "batch", "Computed by");
    await editor.screenshot("literal");
    await editor.page.locator(".monaco-hover a", { hasText: "node 139" }).first().click({ timeout: 10_000 });
  }, 5);
  await editor.line("::Concat").waitFor();
});

test("a decoder's cache starts folded", async () => {
  await editor.closeAll();
  await editor.open("decoder.onnx", "past_key_values.0.key to past_key_values.23.value: 48 of");
  // The nodes are a hundred lines down until both lists have folded.
  await editor.line("present.0.key = Concat").waitFor();
  await editor.line("output present.0.key to present.23.value: 48 of").waitFor();
  await editor.screenshot("compact decoder");
});

test("the choice is remembered, until the display view is chosen again", async () => {
  await editor.closeAll();
  await editor.open("unet_script.onnx", "= Conv(pixel_values");
  await editor.screenshot("compact unet");
  await editor.page.getByRole("button", { name: "Show the Display View" }).click();
  await editor.line("ir_version").waitFor();
  await editor.open("llama_script.onnx", "ir_version");
});
