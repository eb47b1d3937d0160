// Running and rewriting a model on the page, with ONNX Runtime for browsers.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { command, root, Site } from "./site.mjs";

const site = new Site();
const llama = join(root, "tests/corpus/llama_script.onnx");
const endless = `g (float[1] x) => (float[1] y) <bool yes = {1}> {
  first = Neg (x)
  y = Loop <body = step (int64 at, bool going, float[1] now) => (bool still, float[1] next) {
    still = Identity (going)
    next = Neg (now)
  }> ("", yes, first)
}`;

async function openText(body) {
  writeFileSync(site.file("model.onnxtxt"), `<ir_version: 10, opset_import: ["" : 21]>\n${body}`);
  site.wanted.push("runtime/");
  return site.open(site.file("model.onnxtxt"));
}

async function run(inputs = {}) {
  await site.button("Run…").click();
  for (const [name, text] of Object.entries(inputs))
    await site.dialog.getByRole("textbox", { name }).fill(text);
  await site.answer("Run");
}

test("a run finds the first NaN, on a typed input and on a file, and only then is the runtime fetched", async () => {
  const page = await openText(
    "g (float[n] x) => (float[n] y) {\n less = Neg (x)\n root = Sqrt (less)\n y = Relu (root)\n}",
  );
  await site.button("Run…").click();
  await site.dialog.getByRole("textbox").fill("[[1]]");
  await site.answer("Run");
  await site.dialog.getByRole("alert").getByText(/'x'/).waitFor();
  assert.ok(!site.requests.some((each) => each.url().includes("runtime")));
  await site.screenshot("web-inputs");
  await site.dialog.getByRole("textbox").fill("[-4, 9]");
  await site.answer("Run");
  await site.panel("Run").getByText("Sqrt is the first to make a NaN: 1 of the 2 elements").first().waitFor();
  await site.screenshot("web-run");
  await site.panel("Run").getByRole("link").first().click();
  await page.locator(".cm-activeLine", { hasText: "Sqrt" }).waitFor();
  assert.match(await site.describe("Neg", "less"), /min -9, max 4/);

  site.python('np.save("x.npy", -np.arange(7.0))');
  await site.button("Run…").click();
  await site.choose(site.button("Choose a file for x"), site.file("x.npy"));
  await site.answer("Run");
  await site.panel("Run").getByText("x.npy").first().waitFor();
  assert.match(await site.describe("Neg", "less"), /max 6, mean 3/);
});

test("a NaN that is made inside a branch is laid to its If, unless it came from outside", async () => {
  await openText(`g (float[1] x) => (float[1] y) <bool yes = {1}> {
    y = If <then_branch = a () => (float[1] root) { root = Sqrt (x) }, else_branch = b () => (float[1] less) { less = Neg (x) }> (yes)
  }`);
  await run({ x: "[-1]" });
  await site.panel("Run").getByText("If is the first to make a NaN").first().waitFor();
  await site
    .panel("Run")
    .getByText(/values inside subgraphs and functions were not seen/)
    .waitFor();
  await run({ x: "[nan]" });
  await site.panel("Run").getByText("the input 'x' is not finite to begin with").first().waitFor();
});

test("a run that fails names the node and what went into it", async () => {
  await openText(
    "g (float[n] x) => (float[2, 2] y) <int64[2] to = {2, 2}> {\n less = Neg (x)\n y = Reshape (less, to)\n}",
  );
  await run({ x: "[1, 2, 3]" });
  await site
    .panel("Run")
    .getByText(/cannot be reshaped.* In went 'less' FLOAT \[3\]/)
    .first()
    .waitFor();
});

test("values that would not fit in memory are refused", async () => {
  await openText(
    "g (float[1] x) => (float[1, 1] y) <int64[2] to = {65536, 65536}> { wide = Expand (x, to) y = ReduceSum (wide) }",
  );
  await run();
  await site
    .panel("Run")
    .getByText(/would run out of memory.* the values 16\.0 GB/)
    .first()
    .waitFor();
});

test("the server answers during a run that never ends, which can be cancelled", async () => {
  const page = await openText(endless);
  await run();
  await page.getByText("Running the model…").waitFor();
  assert.match(await site.describe("Neg", "first"), /FLOAT \[1\]/);
  await site.button("Cancel").click();
  await page.locator("#progress").waitFor({ state: "hidden" });
  assert.equal(await site.tab("Run").count(), 0);
});

test("a rewrite is verified and reviewed, and its download computes what the original does", async () => {
  site.python(
    `onnx.save(onnx.load(${JSON.stringify(llama)}), "llama.onnx", save_as_external_data=True, location="llama.data")`,
  );
  site.wanted.push("runtime/");
  const page = await site.open(site.file("llama.onnx"), site.file("llama.data"));
  await site.button("Rewrite…").click();
  await site.dialog.getByLabel("Simplify").check();
  await site.screenshot("web-rewrite");
  await site.answer("Rewrite");
  const review = site.panel("Review");
  await review.locator(".banner.good", { hasText: "Verified" }).waitFor();
  await site.screenshot("web-review");

  const saving = [];
  page.on("download", (each) => saving.push(each.saveAs(site.file(each.suggestedFilename()))));
  await site.button("Download", review).click();
  await site.notice(/^Downloaded (llama.rewritten-\w+.onnx) and \1.data, which must keep these names/);
  const [name] = /llama\S+/.exec(await page.locator("#notice p").innerText());
  while (saving.length < 2) await page.waitForEvent("download");
  await Promise.all(saving);
  const ran = JSON.parse(command("run", site.file(name), "--against", llama, "--json"));
  assert.deepEqual([ran.failure, ran.first_difference], [null, null]);
  assert.ok(Number(site.python(`print(len(onnx.load("${name}").graph.node))`)) < 400);

  await site.button("Apply", review).click();
  await page.locator("#edited").waitFor();
  await page.keyboard.press("Control+z");
  await page.locator("#edited").waitFor({ state: "hidden" });
});

test("float16 is verified, and a rewrite that cannot be made is refused in words", async () => {
  await openText(
    "g (float[2, 3] x) => (float[2, 3] y) <float[3] w = {0.5, 1.5, 2.5}> { scaled = Mul (x, w) y = Gelu (scaled) }",
  );
  await site.button("Rewrite…").click();
  await site.dialog.getByLabel("Use float16").check();
  await site.answer("Rewrite");
  await site.panel("Review").locator(".banner.good", { hasText: "Verified" }).waitFor();
  await site.button("Rewrite…").click();
  await site.dialog.getByLabel("The shape of x").fill("2, 5");
  await site.answer("Rewrite");
  await site.panel("Review").locator(".banner.bad", { hasText: "it runs at the old size only" }).waitFor();
});

test("a model is quantised on a file of samples", async () => {
  site.wanted.push("runtime/");
  await site.open(join(root, "tests/corpus/resnet_script.onnx"));
  site.python('np.save("images.npy", np.random.default_rng(0).random((4, 3, 32, 32)))');
  await site.button("Rewrite…").click();
  await site.dialog.getByLabel("Quantise to").fill("int8");
  await site.choose(site.button("Choose a file for the samples"), site.file("images.npy"));
  await site.answer("Rewrite");
  await site.panel("Review").locator(".banner.good", { hasText: "on your 4 samples" }).waitFor();
  await site.panel("Review").locator("svg.plot circle.chosen").waitFor();
});

test("opening another model ends the work on the last", async () => {
  const page = await openText(endless);
  await run();
  await page.getByText("Running the model…").waitFor();
  await site.drop(llama);
  await site.box("input_ids").waitFor();
  await page.locator("#progress").waitFor({ state: "hidden" });
  assert.ok((await page.locator("#notice").isHidden()) && (await site.tab("Run").count()) === 0);
});

test("a model with a sequence is rewritten, and the verdict blames the browser", async () => {
  await openText("g (float[2] x) => (seq(float[1]) y) { same = Identity (x) y = SplitToSequence (same) }");
  await site.button("Rewrite…").click();
  await site.dialog.getByLabel("Simplify").check();
  await site.answer("Rewrite");
  await site
    .panel("Review")
    .locator(".banner.doubtful", { hasText: "a browser cannot return a sequence" })
    .waitFor();
});
