// The page as a whole: its size, its policy, its looks, and its use without a connection or a pointer.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { root, serve, Site } from "./site.mjs";

const site = new Site();
const example = (name) => site.page.getByRole("button", { name });

test("the first load is under 4 MB compressed, with all that is kept for use offline", async () => {
  const page = await site.visit();
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  const names = new Set(site.requests.map((each) => each.url().slice(site.address.length) || "index.html"));
  assert.ok(names.has("server.wasm") && names.has("examples/pointcloud.onnx"));
  const sizes = [...names].map((name) => gzipSync(readFileSync(join(root, "dist/web", name))).length);
  assert.ok(sizes.reduce((a, b) => a + b) < 4e6, `${[...names]} take ${sizes} bytes`);
});

test("once loaded it works without its server, also after a reload, and so does a run that was made before", async (context) => {
  const own = await serve(join(root, "dist/web"));
  context.after(own.stop);
  site.wanted.push(own.address);
  const page = await site.visit();
  await page.goto(own.address);
  await page.waitForFunction(() => navigator.serviceWorker.controller);
  const run = async (name) => {
    await example(name).click();
    await site.button("Run…").click();
    await site.answer("Run");
    await site.panel("Run").getByText("ONNX Runtime 1.26").first().waitFor();
  };
  await run("A faulty classifier");
  own.stop();
  await page.reload();
  await run("A small Llama");
});

test("the page's policy lets it reach no other host, and runs no script in its markup", async () => {
  const page = await site.visit();
  const refused = await page.evaluate(async () => {
    const { document, location } = globalThis;
    const directives = [];
    document.addEventListener("securitypolicyviolation", (event) =>
      directives.push(event.effectiveDirective),
    );
    const elsewhere = location.href.replace("127.0.0.1", "localhost");
    await fetch(elsewhere).catch(() => undefined);
    document.body.append(Object.assign(document.createElement("script"), { text: "document.title = ''" }));
    await new Promise((resolve) => setTimeout(resolve, 200));
    return directives.sort();
  });
  assert.deepEqual(refused, ["connect-src", "script-src-elem"]);
  site.faults.length = 0;
});

test("progress shows while the server loads, and a browser that is too old is told so", async () => {
  const page = await site.visit("", { serviceWorkers: "block" });
  const { promise: isSeen, resolve } = Promise.withResolvers();
  await page.route("**/server.wasm", (route) => isSeen.then(() => route.continue()));
  await page.reload();
  await example("A point cloud").click();
  await page.getByRole("progressbar", { name: "Loading onnx-lsp…" }).waitFor();
  resolve();
  await site.box("point_cloud").waitFor();
  await page.addInitScript(() => delete WebAssembly.Suspending);
  await page.reload();
  await site.notice("this browser is too old");
});

test("a server that crashes is started again, with the edits, also after a download", async () => {
  const page = await site.open(join(root, "examples/pointcloud.onnx"));
  await site.showText();
  await site.find("= Relu");
  await page.keyboard.insertText("= Tanh");
  await site.download(site.button("Download"), "before.onnx");
  const worker = page.workers().find((each) => each.url().endsWith("server.js"));
  await worker.evaluate(() => globalThis.onunhandledrejection({ reason: "a trap" }));
  await site.notice("The server has crashed (a trap)");
  await site.download(site.button("Download"), "after.onnx");
  assert.equal(
    site.python('print("Tanh" in [each.op_type for each in onnx.load("after.onnx").graph.node])'),
    "True",
  );
});

test("the keyboard alone opens a model, and reaches its graph and its summary", async () => {
  const page = await site.visit();
  const tabTo = async (locator) => {
    for (let presses = 0; !(await locator.evaluate((each) => each.matches(":focus"))); presses++) {
      assert.ok(presses < 40, `Tab does not reach ${locator}`);
      await page.keyboard.press("Tab");
    }
  };
  await tabTo(example("A faulty classifier"));
  await page.keyboard.press("Enter");
  await site.box("Conv").waitFor();
  await tabTo(page.getByRole("textbox", { name: "The model" }));
  await tabTo(page.locator("#canvas"));
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("ArrowDown");
  await page.locator(".cm-activeLine", { hasText: "Conv" }).waitFor();
  await tabTo(site.tab("Graph"));
  await page.keyboard.press("ArrowRight");
  await page.keyboard.press("Enter");
  await site.panel("Summary").getByRole("table").first().waitFor();
});

test("on a dark phone, all fits the width, and one side is in front", async () => {
  const page = await site.visit("", {
    viewport: { width: 360, height: 700 },
    isMobile: true,
    hasTouch: true,
    colorScheme: "dark",
  });
  const assertFits = async (name) => {
    await site.screenshot(name);
    assert.equal(await page.locator("html").evaluate((each) => each.scrollWidth), 360);
  };
  await assertFits("web-phone-welcome");
  assert.equal(
    await page.locator("body").evaluate((each) => globalThis.getComputedStyle(each).backgroundColor),
    "rgb(21, 24, 30)",
  );
  await example("A small Llama").tap();
  await site.box("input_ids").waitFor();
  await assertFits("web-phone-graph");
  await site.tab("Compact").tap();
  assert.ok(await page.locator("#canvas").isHidden());
  await page.touchscreen.tap(...(await site.point("input_ids", "input_ids")));
  await site.button("Describe").tap();
  await page.locator(".cm-lsp-hover-tooltip", { hasText: "INT64 [batch, seq]" }).waitFor();
  await assertFits("web-phone-text");
  await site.tab("Summary").tap();
  await site.panel("Summary").getByRole("table").first().waitFor();
  await assertFits("web-phone-summary");
});
