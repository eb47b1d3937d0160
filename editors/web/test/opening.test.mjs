// The ways to give the page a model.

import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { deflateSync } from "node:zlib";

import { command, root, Site } from "./site.mjs";

const site = new Site();
const pointcloud = join(root, "examples/pointcloud.onnx");
const classifier = join(root, "examples/classifier.onnxtxt");
const dump = command("convert", pointcloud, "--to", "display");

test("an example opens on the graph beside the compact view, with the summary and the problems a click away", async () => {
  const page = await site.visit();
  await page.getByText("No byte of your model leaves this machine.").waitFor();
  await site.screenshot("web-welcome");
  await page.getByRole("button", { name: "A small Llama" }).click();
  await site.line("f32[batch, seq, 32]").waitFor();
  await page.locator(".box.module").first().waitFor();
  assert.equal(await site.tab("Compact").getAttribute("aria-selected"), "true");
  await page.locator(".meaning-function").first().waitFor();
  await page.getByLabel("Find a node").fill("layers.0/self_attn/Softmax");
  await page.locator(".cm-activeLine", { hasText: "Softmax" }).waitFor();
  await site.line("Softmax").locator(".meaning-function").waitFor();
  await page.getByRole("option", { name: "Softmax", selected: true }).waitFor();
  await site.describe("Softmax", "softmax");
  await site.screenshot("web");
  await site.tab("Summary").click();
  await site.panel("Summary").getByText("Multiply-accumulates").first().waitFor();
  await site.screenshot("web-summary");
  await site.tab("Problems").click();
  await site.panel("Problems").getByText("No problems were found.").waitFor();
});

test("a dropped model opens, and so does a folder with several models and their data", async () => {
  mkdirSync(site.file("my mödels/more"), { recursive: true });
  site.python(
    `onnx.save(onnx.load(${JSON.stringify(pointcloud)}), "my mödels/a #1.onnx", save_as_external_data=True, location="a.data", size_threshold=64)`,
  );
  copyFileSync(classifier, site.file("my mödels/more/b.onnxtxt"));
  const page = await site.visit();
  await site.drop(pointcloud);
  await site.box("point_cloud").waitFor();
  await site.drop(site.file("my mödels"));
  await page.getByRole("option", { name: "my mödels/a #1.onnx" }).waitFor({ state: "attached" });
  assert.match(await site.describe("Conv(", "weight"), /mean/);
  await page.getByLabel("The model to show").selectOption("my mödels/more/b.onnxtxt");
  await site.line("classifier (").waitFor();
  await site.button("Open…").click();
  await site.choose(site.button("Choose a folder…", site.dialog), site.file("my mödels"));
  await site.line("Conv(").waitFor();
});

test("a model without its data file says so, until that is dropped too", async () => {
  site.python(
    `onnx.save(onnx.load(${JSON.stringify(pointcloud)}), "apart.onnx", save_as_external_data=True, location="apart.onnx.data", size_threshold=64)`,
  );
  await site.open(site.file("apart.onnx"));
  await site.tab("Problems").click();
  await site.panel("Problems").getByText("apart.onnx.data").first().waitFor();
  await site.drop(site.file("apart.onnx.data"));
  await site.panel("Problems").getByText("No problems were found.").waitFor();
});

test("a model of 6 GB opens with its data file, and a weight past the first 4 GB is read", async () => {
  site.python(`
model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]> g (float[n, 32768] x) => (float[n, 1] y) { wide = MatMul (x, huge) y = Add (wide, last) }')
model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 49152
for name, dims, offset in (("huge", [32768, 49152], 0), ("last", [49152], 6 << 30)):
    tensor = model.graph.initializer.add(name=name, data_type=1, dims=dims, data_location=1)
    for key, value in {"location": "large.data", "offset": offset, "length": 4 * int(np.prod(dims))}.items():
        tensor.external_data.add(key=key, value=str(value))
open("large.onnx", "wb").write(model.SerializeToString())
with open("large.data", "wb") as data:
    data.seek(6 << 30)
    data.write(np.full(49152, 7.25, np.float32).tobytes())`);
  await site.open(site.file("large.onnx"), site.file("large.data"));
  assert.match(await site.describe("Add(", "last"), /7\.25/);
  await site.tab("Problems").click();
  await site.panel("Problems").getByText("No problems were found.").waitFor();

  site.wanted.push("runtime/");
  await site.button("Run…").click();
  await site.answer("Run");
  await site
    .panel("Run")
    .getByText(/would run out of memory.* weights take 6\.0 GB/)
    .waitFor();
});

test("a log opens in UTF-16 with CRLF, and the graph shows the dump at the cursor", async () => {
  const log = `INFO exporting\n${dump}\nINFO after the pass\n${dump.replaceAll("point_cloud", "points")}`;
  writeFileSync(site.file("export.LOG"), `\ufeff${log.replaceAll("\n", "\r\n")}`, "utf16le");
  await site.visit();
  await site.drop(site.file("export.LOG"));
  await site.click("point_cloud", "point_cloud");
  await site.box("point_cloud").waitFor();
  await site.find('%"points"');
  await site.box("points").waitFor();
});

test("a pasted dump opens, by the keys or in the dialog", async () => {
  const page = await site.visit("", { permissions: ["clipboard-read", "clipboard-write"] });
  await page.evaluate((text) => navigator.clipboard.writeText(text), `Traceback above\n${dump}`);
  await page.keyboard.press("Control+v");
  await site.box("point_cloud").waitFor();
  await site.button("Open…").click();
  await site.answer("Paste text…");
  await site.dialog.getByLabel("The text").fill(readFileSync(classifier, "utf8"));
  await site.answer("Open");
  await site.box("image").waitFor();
});

test("a file that is no model gets plain words, and the open model stays", async () => {
  writeFileSync(
    site.file("pointer.onnx"),
    "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
  );
  writeFileSync(site.file("cut.onnx"), readFileSync(pointcloud).subarray(0, 3000));
  writeFileSync(site.file("notes.txt"), "Buy milk, and train the model.\n");
  writeFileSync(site.file("notes.md"), "# Notes\n\nBuy milk, and train the model.\n");
  await site.open(pointcloud);
  for (const [path, words] of [
    [
      join(root, "docs/images/hover.png"),
      /^hover.png cannot be opened: the file is a PNG image, not a model/,
    ],
    [site.file("pointer.onnx"), /^pointer.onnx cannot be opened: .*Git LFS/],
    [site.file("cut.onnx"), /^cut.onnx cannot be opened: .*truncated/],
    [site.file("notes.txt"), /^notes.txt cannot be opened: .*no ONNX model/],
    [site.file("notes.md"), /^notes.md cannot be opened: .*no ONNX model/],
  ]) {
    await site.drop(path);
    await site.notice(words);
  }
  assert.match(await site.describe("point_cloud", "point_cloud"), /FLOAT \[batch, 3, num_points\]/);
});

test("a link holds a text, and one that is cut short or unpacks to too much is refused", async () => {
  await site.open(classifier);
  await site.button("Link…").click();
  const { hash } = new URL(await site.dialog.getByLabel("The link").inputValue());
  await site.visit(hash);
  await site.tab("Problems (1)").waitFor();
  await site.button("Download").click();
  const shared = await site.download(site.button("The text, classifier.onnxtxt"), "shared.onnxtxt");
  assert.deepEqual(shared.bytes, readFileSync(classifier));
  await site.visit(hash.slice(0, -20));
  await site.notice("it has been cut short");
  await site.visit(`#text=${deflateSync(Buffer.alloc(2 << 20)).toString("base64url")}`);
  await site.notice("its text is over 1 MB");
});

test("a binary's link has its shapes, and none of its weights", async () => {
  await site.open(pointcloud);
  await site.button("Link…").click();
  await site.visit(new URL(await site.dialog.getByLabel("The link").inputValue()).hash);
  await site.box("point_cloud").waitFor();
  await site.find("Tile_output_0");
  await site.page.locator(".hint", { hasText: "8*(num_points // 9)" }).first().waitFor();
});

test("a URL is fetched only after the reader agrees", async (context) => {
  const asked = [];
  const host = createServer(({ url, headers }, response) => {
    asked.push([url, headers.referer]);
    response
      .writeHead(url.includes("gone") ? 404 : 200, { "Access-Control-Allow-Origin": "*" })
      .end(readFileSync(pointcloud));
  });
  await new Promise((resolve) => host.listen(0, "127.0.0.1", resolve));
  context.after(() => host.close());
  const origin = `http://127.0.0.1:${host.address().port}`;
  await site.visit(`#url=${origin}/m.onnx?a=1&b=2`);
  await site.dialog.getByText(`${origin}/m.onnx?a=1&b=2`).waitFor();
  await site.answer("Cancel");
  await site.visit(`#url=${encodeURIComponent(`${origin}/m.onnx?a=1&b=2`)}`);
  await site.dialog.waitFor();
  assert.deepEqual(asked, []);
  site.wanted.push(origin);
  await site.answer("Fetch");
  await site.box("point_cloud").waitFor();
  assert.deepEqual(asked, [["/m.onnx?a=1&b=2", undefined]]);
  await site.visit(`#url=${origin}/gone.onnx`);
  await site.answer("Fetch");
  await site.notice("the status 404");
});

test("a small file that is written again stays as it was opened, and a large one says what to do", async () => {
  copyFileSync(pointcloud, site.file("again.onnx"));
  await site.open(site.file("again.onnx"));
  writeFileSync(site.file("again.onnx"), "another export");
  assert.deepEqual(
    (await site.download(site.button("Download"), "kept.onnx")).bytes,
    readFileSync(pointcloud),
  );

  site.python(`
model = onnx.load(${JSON.stringify(pointcloud)})
model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(10 << 20, np.float32), "large"))
onnx.save(model, "again.onnx")`);
  await site.open(site.file("again.onnx"));
  writeFileSync(site.file("again.onnx"), "another export");
  await site.button("Download").click();
  await site.notice("again.onnx has changed on disk since it was opened; drop it here again");
});
