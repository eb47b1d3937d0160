import assert from "node:assert/strict";
import { copyFileSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";

import { Editor, root } from "./editor.mjs";

const editor = new Editor();
const file = (name) => join(editor.folder, name);
const onLine = (number) =>
  editor.page.locator(".editor-instance .active-line-number", { hasText: String(number) }).waitFor();
const hostile = '<img src=x onerror="document.body.remove()">';
const models = { pointcloud_script: "Tile", unet_dynamo: "Concat", llama_script: "self_attn" };

before(async () => {
  for (const name of Object.keys(models))
    copyFileSync(join(root, `tests/corpus/${name}.onnx`), file(`${name}.onnx`));
  copyFileSync(join(root, "examples/control_flow.onnxtxt"), file("flow.onnxtxt"));
  const name = JSON.stringify(hostile);
  writeFileSync(
    file("net.onnxtxt"),
    `<ir_version: 10, opset_import: ["" : 21]>
net (float[batch, 4] ${name}) => (float[batch, 4] y) {
  a = Relu (${name})
  b = Sigmoid (a)
  y = Add (a, b)
}
`,
  );
  await editor.start();
});
afterEach((context) => editor.finish(context));
after(() => editor.stop());

test("the graph opens, and selection goes both ways", async () => {
  await editor.showGraph("net.onnxtxt");
  await editor.box("Sigmoid").click();
  await onLine(4);
  await editor.page.keyboard.press("ArrowUp");
  await editor.selected("Relu").waitFor();
  // The text follows the graph a moment later, and would take the cursor back from the next click.
  await onLine(3);
  await editor.click("Add", "Add");
  await editor.selected("Add").waitFor();
});

test("it follows an edit, and marks the error", async () => {
  await editor.replace("Sigmoid", "Sigmod");
  await editor.webview().locator(".box.error", { hasText: "Sigmod" }).waitFor();
  await editor.command("File: Revert File");
  await editor.box("Sigmoid").waitFor();
});

test("a hostile name stays text in the page, the SVG and the hover", async () => {
  await editor.box(hostile).waitFor();
  assert.equal(await editor.webview().locator("img").count(), 0);
  await editor.webview().getByRole("button", { name: "Export SVG" }).click();
  await editor.answer(file("net.svg"));
  await editor.toast("Wrote net.svg").waitFor();
  assert.match(readFileSync(file("net.svg"), "utf8"), /<text [^>]*fill="rgb[^>]*>&lt;img src=x/);
  assert.match(readFileSync(file("net.svg"), "utf8"), /viewBox="0 0 /);
  assert.doesNotMatch(readFileSync(file("net.svg"), "utf8"), /stroke-width="3px"/);
  assert.ok((await editor.hover("Relu", "img", "FLOAT")).includes(hostile));
  assert.equal(await editor.page.locator(".monaco-hover img").count(), 0);
});

test("an export that fails says why", async () => {
  symlinkSync("/dev/full", file("full.svg"));
  await editor.webview().getByRole("button", { name: "Export SVG" }).click();
  await editor.answer(file("full.svg"));
  await editor.toast("The picture was not written").waitFor();
  await editor.command("Notifications: Clear All Notifications");
});

test("the keys work as soon as the graph has the focus, and go round a value's consumers", async () => {
  await editor.click("Relu", "Relu");
  await editor.selected("Relu").waitFor();
  await editor.tab("Graph of").click();
  await editor.webview().locator("#canvas:focus").waitFor();
  await editor.page.keyboard.press("ArrowDown");
  await editor.selected("Sigmoid").waitFor();
  await onLine(4);
  await editor.page.keyboard.press("ArrowRight");
  await editor.selected("Add").waitFor();
  await onLine(5);
  await editor.page.keyboard.press("/");
  await editor.webview().locator("#search:focus").waitFor();
});

test("an open loop has an open arrow, and no edge crosses a title", async () => {
  await editor.showGraph("flow.onnxtxt");
  for (const title of ["Loop", "If"]) {
    await editor.webview().getByRole("button", { name: "Fit" }).click();
    await editor.box(title).click();
    await editor.webview().getByText(`▾ ${title}`).waitFor();
  }
  await editor.webview().getByRole("button", { name: "Fit" }).click();
  const crossed = await editor
    .webview()
    .locator("#canvas")
    .evaluate((canvas) => {
      const points = [...canvas.querySelectorAll(".edge")].flatMap((edge) =>
        Array.from({ length: edge.getTotalLength() / 2 }, (_, at) =>
          edge.getPointAtLength(2 * at).matrixTransform(edge.getScreenCTM()),
        ),
      );
      return [...canvas.querySelectorAll(".frame .title")].map((title) => {
        const { left, right, top, bottom } = title.getBoundingClientRect();
        return points.some(({ x, y }) => x > left && x < right && y > top && y < bottom);
      });
    });
  assert.deepEqual(crossed, [false, false, false]);
});

test("a module unfolds on a click, and a search finds what is folded", async () => {
  await editor.showGraph("llama_script.onnx");
  await editor.webview().getByRole("button", { name: "Fit" }).click();
  await editor.box("self_attn").click();
  await editor.box("attention").waitFor();
  await editor.screenshot("layers");

  await editor.webview().getByRole("searchbox").fill("softmax");
  await editor.selected("Softmax").waitFor();
  await editor.line("::Softmax").waitFor();
});

test("the code lens opens the summary", async () => {
  await editor.closeAll();
  await editor.open("unet_dynamo.onnx", "ir_version");
  await editor.page.locator(".codelens-decoration a", { hasText: "parameters" }).click();
  await editor.webview().getByRole("cell", { name: "Multiply-accumulates" }).first().waitFor();
});

test("real models are drawn in each theme", async () => {
  for (const [theme, kind] of [
    ["Dark Modern", "dark"],
    ["Light Modern", "light"],
    ["High Contrast", "high-contrast"],
  ]) {
    editor.configure({ "workbench.colorTheme": `Default ${theme}` });
    for (const [name, title] of Object.entries(models)) {
      await editor.showGraph(`${name}.onnx`);
      await editor.webview().locator(`body.vscode-${kind}`).waitFor();
      await editor.box(title).waitFor();
      if (name === "llama_script") {
        await editor.page.locator(".editor-instance .view-line").first().click();
        await editor.find("/layers.0/mlp/Mul_output_0");
        await editor.selected("mlp").or(editor.selected("swiglu")).waitFor();
      }
      await editor.screenshot(`${name} ${kind}`);
    }
  }
});

test("ticking Constants keeps an open block in sight", async () => {
  await editor.showGraph("llama_script.onnx");
  await editor.webview().getByRole("searchbox").fill("softmax");
  await editor.selected("Softmax").waitFor();
  await editor.webview().getByRole("checkbox").check();
  await editor.box("Constant").waitFor({ state: "attached" });
  await editor.box("Softmax").waitFor();
  await editor.screenshot("constants");
});
