// Reading, comparing and editing a model on the page.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { command, eventually, root, Site } from "./site.mjs";

const site = new Site();
const pointcloud = join(root, "examples/pointcloud.onnx");
const classifier = join(root, "examples/classifier.onnxtxt");
const cursorLine = (text) => site.page.locator(".cm-activeLine:visible", { hasText: text }).waitFor();

test("hover, go to producer, uses and search work, and the graph follows the cursor", async () => {
  const page = await site.open(classifier);
  await page.locator(".hint", { hasText: "[batch, 2, 8, 8]" }).first().waitFor();
  await page.mouse.move(...(await site.point("Reshape", "pooled")), { steps: 3 });
  await page.locator(".cm-lsp-hover-tooltip", { hasText: "FLOAT [batch, 2, 2, 2]" }).waitFor();
  await site.screenshot("web-hover");
  await site.click("Reshape", "pooled");
  await page.keyboard.press("F12");
  await cursorLine("MaxPool");
  await page.getByRole("option", { name: "MaxPool", selected: true }).waitFor();
  await site.button("Uses").click();
  await page.getByRole("listbox", { name: "Reference list" }).getByText("Reshape").click();
  await cursorLine("Reshape");
  await site.find("Softmax");
  await cursorLine("Softmax");
  await page.getByLabel("Find a node").fill("active");
  await cursorLine("Relu");
  await site.box("Conv").click();
  await cursorLine("Conv");
  assert.match(
    (await site.download(site.button("Export SVG"), "graph.svg")).bytes.toString(),
    /^<svg.*MaxPool/s,
  );
});

test("Describe answers though the view changes while the server is asked", async () => {
  const page = await site.open(classifier);
  await site.click("Reshape", "pooled");
  await page.mouse.move(0, 0);
  await page.evaluate(() =>
    ["describe", "find"].forEach((id) => globalThis.document.getElementById(id).click()),
  );
  await page.locator(".cm-lsp-hover-tooltip", { hasText: "FLOAT [batch, 2, 2, 2]" }).waitFor();
});

test("a binary has three views, which keep the place, and follow the bound dimensions", async () => {
  const page = await site.open(pointcloud);
  await site.click("Tile(", "Tile");
  await site.tab("Display").click();
  await cursorLine("::Tile(");
  await site.showText();
  await site.tab("Compact").click();
  await site.button("Sizes…").click();
  await site.dialog.getByLabel("batch").fill("2");
  await site.dialog.getByLabel("num_points").fill("90");
  await site.answer("Bind");
  await site.line(/Tile\(.*f32\[2, 8, 80\]/).waitFor();
  await page.locator("#canvas .shape", { hasText: "90" }).first().waitFor();
  await site.drop(join(root, "tests/corpus/llama_script.onnx"));
  await site.line("f32[batch, seq, 32]").waitFor();
  await site.find("as layers.0");
  await page.locator(".cm-foldPlaceholder:visible").first().waitFor();
});

test("two models are compared", async () => {
  writeFileSync(site.file("other.onnxtxt"), readFileSync(classifier, "utf8").replace("Relu", "Sigmoid"));
  await site.open(classifier);
  await site.choose(site.button("Compare…"), site.file("other.onnxtxt"));
  const comparison = site.panel("Comparison");
  assert.match(await comparison.locator(".cm-changedLine").innerText(), /Sigmoid/);
  assert.match(await comparison.locator(".cm-deletedChunk").innerText(), /Relu/);
  await site.screenshot("web-comparison");
  site.wanted.push("runtime/");
  await site.button("Run both…").click();
  await site.answer("Run");
  await site
    .panel("Run")
    .getByText(/'active'/)
    .first()
    .waitFor();
});

test("a binary is repaired with an edit, a quick fix and a completion, and downloaded twice", async () => {
  command("convert", classifier, "-o", site.file("model.onnx"));
  const page = await site.open(site.file("model.onnx"));
  await site.showText();
  await site.find("{1, 8}");
  await page.keyboard.type("{-1, 8}");
  await site.tab("Problems").click();
  await site.panel("Problems").getByText("fixed-dimension").waitFor();
  await site.screenshot("web-problems");
  await site.button("Fix…", site.panel("Problems")).click();
  await site.dialog.locator(".choice").first().click();
  await site.panel("Problems").getByText("No problems were found.").waitFor();
  const outputs = (name) =>
    site.python(
      `print(onnxruntime.InferenceSession("${name}").run(None, {"image": np.ones((5, 1, 8, 8), "f")})[0].shape, onnx.load("${name}").graph.node[1].op_type)`,
    );
  assert.equal((await site.download(site.button("Download"), "first.onnx")).name, "model.onnx");
  assert.equal(outputs("first.onnx"), "(5, 3) Relu");
  await page.locator("#edited").waitFor({ state: "hidden" });

  await site.find("Relu (features)");
  await page.keyboard.type("Softsi");
  await page.getByRole("option", { name: /^Softsign/ }).click();
  await page.keyboard.insertText("features");
  await site.line(/Softsign \(.*features\)/).waitFor();
  await site.download(site.button("Download"), "second.onnx");
  assert.equal(outputs("second.onnx"), "(5, 3) Softsign");
  await site.tab("Compact").click();
  await page.getByText("This view is from before your edits.").waitFor();
  await site.download(site.button("Download"), "third.onnx");
  assert.equal(outputs("third.onnx"), "(5, 3) Softsign");
});

test("a view offers the quick fixes of its text, and a text with a syntax error is not downloaded", async () => {
  writeFileSync(site.file("typo.onnxtxt"), readFileSync(classifier, "utf8").replace("Relu", "Rleu"));
  command("convert", site.file("typo.onnxtxt"), "-o", site.file("typo.onnx"));
  const page = await site.open(site.file("typo.onnx"));
  await site.click("Rleu", "Rleu");
  await page.keyboard.press("Control+.");
  await site.dialog.getByRole("button", { name: /Relu/ }).first().click();
  await cursorLine("= Relu");
  await page.keyboard.type("((");
  await site.button("Download").click();
  await site.notice(/^The model was not downloaded: line \d+ has a syntax error/);
});

test("leaving with edits asks first", async () => {
  const page = await site.open(classifier);
  await site.find("Relu");
  await page.keyboard.insertText("Tanh");
  await site.drop(pointcloud);
  await site.answer("Keep editing");
  await site.line("Tanh").waitFor();
  const asked = page.waitForEvent("dialog");
  await page.close({ runBeforeUnload: true });
  assert.equal((await asked).type(), "beforeunload");
  await (await asked).dismiss();
  await site.drop(pointcloud);
  await site.answer("Discard");
  await site.box("point_cloud").waitFor();
});

test("a model's names stay text", async () => {
  const name = "<img src=x.png onerror=alert(1)> ![](y.png) [z](https://example.com) www.example.com";
  site.python(`
name = ${JSON.stringify(name)}
value = lambda name: onnx.helper.make_tensor_value_info(name, 1, [name])
nodes = [onnx.helper.make_node("Neg", [name], ["y"], name, name), onnx.helper.make_node(name, ["y"], ["z"])]
onnx.save(onnx.helper.make_model(onnx.helper.make_graph(nodes, name, [value(name)], [value("z")]), doc_string=name, producer_name=name), "names.onnx")`);
  const page = await site.open(site.file("names.onnx"));
  await site.tab("Display").click();
  const assertInert = async (locator) => {
    await locator.getByText("<img src=x.png").first().waitFor();
    assert.equal(await page.locator("#work :is(img, a[href*='example']), dialog img").count(), 0);
  };
  await assertInert(page.locator("#canvas"));
  await site.describe("::Neg", '"y"');
  await assertInert(page.locator(".cm-lsp-hover-tooltip"));
  for (const panel of ["Summary", "Problems"]) {
    await site.tab(panel).click();
    await assertInert(site.panel(panel));
  }
  await site.button("Run…").click();
  await assertInert(site.dialog);
});

test("a long request is cancelled, and the server goes on", async () => {
  site.python(`
model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> g (float[1, 65536] x) => (float[1, 65536] y) { y = MatMul (x, huge) }')
tensor = model.graph.initializer.add(name="huge", data_type=1, dims=[65536, 65536], data_location=1)
tensor.external_data.add(key="location", value="slow.data")
open("slow.onnx", "wb").write(model.SerializeToString())
open("slow.data", "wb").truncate(16 << 30)`);
  const page = await site.open(site.file("slow.onnx"), site.file("slow.data"));
  // A comparison reads every weight, for its checksum.
  await site.choose(site.button("Compare…"), pointcloud);
  await page.getByText("Comparing…").waitFor();
  await site.button("Cancel").click();
  await eventually(async () => assert.ok(await page.locator("#progress").isHidden()), 25);
  assert.match(await site.describe("MatMul", "MatMul"), /MatMul/);
  assert.equal(await site.tab("Comparison").count(), 0);
  assert.ok(await page.locator("#notice").isHidden());
});
