import assert from "node:assert/strict";
import { copyFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";

import { command, Editor, eventually, root } from "./editor.mjs";

const editor = new Editor();
const at = (name) => join(editor.folder, name);
const press = (name) => editor.webview().getByRole("button", { name }).click();
const box = () => editor.page.locator(".quick-input-box input");

function write(name, graph) {
  writeFileSync(at("source.onnxtxt"), `<ir_version: 10, opset_import: ["" : 21]>\n${graph}`);
  command("convert", at("source.onnxtxt"), "-o", at(name));
}

before(async () => {
  command("rewrite", join(root, "examples/classifier.onnxtxt"), "-o", at("static.onnx"), "--dim", "batch=1");
  copyFileSync(join(root, "examples/pointcloud.onnx"), at("pointcloud.onnx"));
  write("mean.onnx", "g (float[1, 4] x, float gain) => (y) { a = Mul (x, gain)  y = ReduceMean (a) }");
  write("typo.onnx", "g (float[1, 4] x) => (float[1, 4] y) { a = Relu (x)  y = Sigmod (a) }");
  copyFileSync(join(root, "tests/corpus/llama_dynamo.onnx"), at("llama.onnx"));
  copyFileSync(join(root, "examples/tidy.onnxrules"), at("tidy.onnxrules"));
  copyFileSync(join(root, "tests/corpus/resnet_script.onnx"), at("resnet.onnx"));
  command("run", at("resnet.onnx"), "pixel_values", "--dim", "batch=8", "--save", editor.folder);
  await editor.start();
});
afterEach((context) => editor.finish(context));
after(() => editor.stop());

test("one action frees a batch, undo takes it back, and the saved model runs at batch 3", async () => {
  await editor.open("static.onnx", "ir_version");
  await editor.page.getByRole("button", { name: "Edit as ONNX text" }).click();
  await editor.line("opset_import:").waitFor();
  await editor.find("1, 1, 8, 8");
  await editor.page.keyboard.press("ArrowLeft");
  await eventually(async () => {
    await editor.page.keyboard.press("Control+.");
    await editor.page.getByText("Free this size, as 'batch'").waitFor({ timeout: 3000 });
  }, 10);
  await editor.page.keyboard.press("Enter");
  await editor.webview().locator("ins mark", { hasText: "batch" }).first().waitFor();
  await editor.screenshot("rewrite");
  await press("Apply");
  await editor.tab("Rewrite static.onnx").waitFor({ state: "detached" });
  await editor.line("[batch, 1, 8").waitFor();
  await editor.click("opset_import", "opset_import");
  await editor.page.keyboard.press("Control+z");
  await editor.line("[batch, 1, 8").waitFor({ state: "detached" });
  await editor.page.keyboard.press("Control+Shift+z");
  await editor.line("[batch, 1, 8").waitFor();
  await editor.save();
  await eventually(() => {
    const { failure, values } = JSON.parse(command("run", at("static.onnx"), "--dim", "batch=3", "--json"));
    assert.equal(failure, null);
    assert.equal(values.at(-1).shape[0], 3);
  });
});

test("a review has the verdict, the figures and a folded difference, and stays until it is answered", async () => {
  await editor.closeAll();
  await editor.open("pointcloud.onnx", "ir_version");
  await editor.command("ONNX: Simplify");
  const page = editor.webview();
  await page.getByText("Verified: the outputs agree").waitFor();
  await page.getByRole("row", { name: /^Multiply-accumulates/ }).waitFor();
  await page.locator("del", { hasText: "= Expand" }).first().waitFor();
  await editor.screenshot("review");
  await page.getByText("Weights and constants").click();
  const unchanged = await page.locator("div.line").count();
  await page
    .getByRole("button", { name: /unchanged lines/ })
    .first()
    .click();
  assert.ok((await page.locator("div.line").count()) > unchanged);

  await press("Save As…");
  await editor.page.locator(".quick-input-title", { hasText: "Save the rewritten model" }).waitFor();
  await box().press("Escape");
  await editor.tab("pointcloud.onnx.onnxir").click();
  await editor.tab("Simplify pointcloud.onnx").click();
  assert.ok(!existsSync(at("small.onnx")));
  await press("Save As…");
  await editor.answer(at("small.onnx"));
  await editor.tab("Simplify pointcloud.onnx").waitFor({ state: "detached" });
  await editor.page.locator(".tab.active", { hasText: "small.onnx" }).waitFor();
  assert.doesNotMatch(command("convert", at("small.onnx")), /::Expand/);
});

test("a view's code action renames an input, and a step is added with its settings", async () => {
  await editor.closeAll();
  await editor.open("resnet.onnx", "ir_version");
  await editor.find("pixel_values");
  await editor.page.keyboard.press("ArrowLeft");
  const offer = editor.page.getByText("Rename 'pixel_values' or one of its dimensions…");
  await eventually(async () => {
    await editor.page.keyboard.press("Control+.");
    await offer.waitFor({ timeout: 3000 });
  }, 10);
  await editor.screenshot("interface");
  await editor.page.keyboard.press("ArrowUp");
  await editor.page.keyboard.press("Enter");
  await editor.pick("pixel_values");
  await editor.page.locator(".quick-input-title", { hasText: "The new name of pixel_values" }).waitFor();
  await box().fill("image");
  await box().press("Enter");
  await editor.webview().locator("ins mark", { hasText: "image" }).first().waitFor();
  await press("Discard");
  await editor.tab("Rename in resnet.onnx").waitFor({ state: "detached" });

  await editor.command("ONNX: Add a Step Before or After the Model…");
  await editor.pick("image");
  await editor.pick("size");
  await editor.page.locator(".quick-input-title", { hasText: /^size$/ }).waitFor();
  await box().fill("32, 48");
  await box().press("Enter");
  await editor.pick("Review the Change");
  await editor.webview().getByText("size = 32,48").waitFor();
  await editor.screenshot("step");
  await press("Discard");
});

test("a picker checks as you type, and a refusal goes to its node", async () => {
  await editor.closeAll();
  await editor.command("Notifications: Clear All Notifications");
  await editor.open("mean.onnx", "ReduceMean");
  await editor.command("ONNX: Fix or Free the Sizes of Inputs…");
  await editor.pick("FLOAT [1, 4]");
  await editor.page.locator(".quick-input-title", { hasText: "The shape of x" }).waitFor();
  assert.equal(await box().inputValue(), "1, 4");
  await box().fill("batch");
  await editor.page.locator(".quick-input-message", { hasText: "cannot have the shape" }).waitFor();
  await box().press("Enter");
  await editor.screenshot("picker");
  await box().fill("batch, 4");
  await box().press("Enter");
  await editor.pick("Review the Change");
  await editor.webview().getByText("(ReduceMean)").waitFor();
  await editor.page.locator(".squiggly-warning").waitFor();
  const lines = command("convert", at("mean.onnx")).split("\n");
  await editor.cursorOnLine(lines.findIndex((line) => line.includes("::ReduceMean")) + 1);
  await editor.screenshot("refusal");
  await press("Close");
  await editor.page.locator(".squiggly-warning").waitFor({ state: "detached" });
});

test("a view's rewrite is applied to its text, and a review of a text that has changed is not", async () => {
  await editor.command("ONNX: Change the Opset…");
  await editor.page.locator(".quick-input-title", { hasText: "from 21" }).waitFor();
  await editor.pick("19");
  await press("Apply");
  await editor.line('["" : 19]').waitFor();
  await editor.page.locator(".tab.active.dirty", { hasText: "mean.onnx.onnxtxt" }).waitFor();

  await editor.command("ONNX: Make an Input Constant…");
  await editor.pick("gain");
  await editor.page.locator(".quick-input-title", { hasText: "The value of gain" }).waitFor();
  await box().fill("2.5");
  await box().press("Enter");
  await editor.webview().locator("del", { hasText: "input float gain" }).waitFor();
  await editor.tab("mean.onnx.onnxtxt").click();
  await editor.click("opset_import", "opset_import");
  await editor.replace("Mul", "Div");
  await editor.tab("Make an input constant").click();
  await press("Rewrite Again");
  await eventually(async () => assert.equal(await editor.tab("Make an input constant").count(), 1));
  await editor.webview().getByRole("button", { name: "Apply" }).waitFor();
  await press("Discard");
  await editor.tab("Make an input constant").waitFor({ state: "detached" });
  await editor.tab("mean.onnx.onnxtxt").click();
  await editor.line("float gain)").waitFor();
  await editor.command("File: Revert File");
  await editor.page.locator(".tab.dirty").waitFor({ state: "detached" });
});

test("a view offers its text's quick fix, from a problem's hover and from the keyboard", async () => {
  await editor.closeAll();
  await editor.open("typo.onnx", "Sigmod");
  await editor.hover("Sigmod", "Sigmod", "Quick Fix…");
  await editor.page.locator(".monaco-hover:visible").getByText("Quick Fix…").click();
  await editor.page.locator(".quick-input-list").getByText("Change to 'Sigmoid'").waitFor();
  await editor.screenshot("view actions");
  await box().press("Escape");
  await editor.click("Sigmod", "Sigmod");
  await editor.page.keyboard.press("Control+.");
  await editor.pick("Change to 'Sigmoid'");
  await editor.line("= Sigmoid (a)").waitFor();
  await editor.save();
  await eventually(() => assert.match(command("convert", at("typo.onnx")), /::Sigmoid/));
});

test("a file of rules has hover and diagnostics, and a lens that leads to its matches", async () => {
  await editor.closeAll();
  await editor.open("llama.onnx", "ir_version");
  await editor.open("tidy.onnxrules", "Pow(x, 2)");
  const lens = editor.page.locator(".codelens-decoration a", { hasText: /5.matches.in.llama/ }).first();
  await lens.waitFor();
  await editor.screenshot("rules");
  await editor.hover("Pow(x, 2)", "Pow", "Pow (X, Y)");
  await editor.replace("Sqrt", "Sqtr");
  await editor.hover("Sqtr", "Sqtr", "did you mean 'Sqrt'");
  await editor.page.mouse.move(640, 5);
  await editor.page.locator(".monaco-hover:visible").waitFor({ state: "hidden" });
  await eventually(async () => {
    await lens.click({ timeout: 3000 });
    await editor.page.locator(".peekview-widget .referenceMatch").nth(4).waitFor({ timeout: 5000 });
  }, 10);
  await editor.screenshot("matches");
});

test("selected nodes give a pattern, whose matches are counted and listed", async () => {
  await editor.closeAll();
  await editor.open("llama.onnx", "ir_version");
  await editor.find("::Sigmoid(");
  await editor.command("ONNX: Find Nodes Like These");
  await editor.page.locator(".quick-input-message", { hasText: "2 matches" }).waitFor();
  assert.equal(await box().inputValue(), "Sigmoid(x)");
  await box().fill("Mul(x, Tanh(x))");
  await editor.page.locator(".quick-input-message", { hasText: "the nearest miss" }).waitFor();
  await editor.screenshot("nearest miss");
  await box().fill("rotary(x, cos, sin)");
  await editor.page.locator(".quick-input-message", { hasText: "4 matches" }).waitFor();
  await box().press("Enter");
  await editor.page.locator(".peekview-widget .referenceMatch").nth(3).waitFor();
  await editor.dismiss(".peekview-widget");
});

test("layers are fused for ONNX Runtime, with a review", async () => {
  await editor.command("ONNX: Fuse Layers…");
  await editor.pick("For ONNX Runtime");
  await editor.webview().getByText("attentions fused").waitFor();
  await editor.screenshot("fused");
});

test("a model is quantised on samples, with a plot of what was tried", async () => {
  await editor.closeAll();
  await editor.open("resnet.onnx", "ir_version");
  await editor.command("ONNX: Quantize…");
  await editor.pick("int8");
  await editor.pick("One file…");
  await editor.answer(at("pixel_values.npy"), "The relative error");
  await box().fill("much");
  await editor.page.locator(".quick-input-message", { hasText: "a number of 0 or more" }).waitFor();
  await box().fill("0.005");
  await box().press("Enter");
  const page = editor.webview();
  await page.getByText("Verified: the outputs agree on your 8 samples").waitFor();
  await page.locator("svg.plot circle.chosen").waitFor();
  await page.getByText("it would bring an error").first().waitFor();
  await page.getByRole("row", { name: /^Time on one thread/ }).waitFor();
  await editor.screenshot("quantize");
});
