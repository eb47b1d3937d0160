// The built page for tests: dist/web on a plain static server, in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { after, afterEach, before, beforeEach } from "node:test";

import { launchChromium, root } from "../../vscode/test/editor.mjs";

export { command, eventually, root } from "../../vscode/test/editor.mjs";

/** Serves a folder with Python's own server, which sends no special header. */
export async function serve(folder) {
  const options = ["-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "--directory", folder];
  const server = spawn("python", options, { stdio: ["ignore", "pipe", "ignore"] });
  const [greeting] = await once(server.stdout, "data");
  return { address: `http://127.0.0.1:${/port (\d+)/.exec(greeting)[1]}/`, stop: () => server.kill() };
}

/** Gives each test of a file a new browser context, and fails one in which the page asks for what it should not. */
export class Site {
  folder = mkdtempSync(join(tmpdir(), "onnx-lsp-"));

  constructor() {
    before(async () => {
      // The site is not at the root of its host, as on most hosts of a project's pages.
      this.server = await serve(join(root, "dist"));
      this.address = `${this.server.address}web/`;
      this.browser = await launchChromium();
    });
    beforeEach(() => {
      this.faults = [];
      this.requests = [];
      /** The addresses, beside the page's first files, that the test's reader asks for. */
      this.wanted = [];
    });
    afterEach((context) => this.#finish(context));
    after(async () => {
      await this.browser?.close();
      this.server?.stop();
      rmSync(this.folder, { recursive: true });
    });
  }

  async visit(hash = "", options = {}) {
    await this.context?.close();
    this.context = await this.browser.newContext({ viewport: { width: 1280, height: 720 }, ...options });
    this.context.setDefaultTimeout(Number(process.env.ONNX_LSP_PATIENCE ?? 60_000));
    this.context.on("request", (request) => this.requests.push(request));
    this.context.on("weberror", (error) => this.faults.push(error.error().stack));
    this.context.on("console", (message) => {
      if (/Content Security Policy|internal error/.test(message.text())) this.faults.push(message.text());
    });
    this.page = await this.context.newPage();
    await this.page.goto(this.address + hash);
    return this.page;
  }

  async #finish(context) {
    await this.screenshot(`after ${context.name}`);
    await this.context?.close();
    this.context = undefined;
    const own =
      /^(|(page|server|layout|offline|fetching)\.js|page\.css|server\.wasm|icon\.svg|examples\/[\w.]+)$/;
    const isExpected = (request) => {
      const url = request.url();
      const name = url.startsWith(this.address) ? url.slice(this.address.length) : url;
      const isAsked = own.test(name) || this.wanted.some((start) => name.startsWith(start));
      return url.startsWith("blob:") || (request.method() === "GET" && isAsked);
    };
    assert.deepEqual(
      this.requests.filter((each) => !isExpected(each)).map((each) => each.url()),
      [],
    );
    assert.deepEqual(this.faults, []);
  }

  file(name) {
    return join(this.folder, name);
  }

  /** Runs some Python in the test's folder, to make a model or to judge one, and gives what it prints. */
  python(code) {
    const imports = "import numpy as np, onnx, onnx.parser, onnxruntime\n";
    return execFileSync("python", ["-c", imports + code], { cwd: this.folder })
      .toString()
      .trim();
  }

  button(name, within = this.page) {
    return within.getByRole("button", { name, exact: true });
  }

  get dialog() {
    return this.page.getByRole("dialog");
  }

  /** Presses a button of the dialog that is open. */
  answer(name) {
    return this.button(name, this.dialog).click();
  }

  tab(name) {
    return this.page.getByRole("tab", { name });
  }

  panel(name) {
    return this.page.getByRole("tabpanel", { name, exact: true });
  }

  notice(text) {
    return this.page.locator("#notice p", { hasText: text }).waitFor();
  }

  box(title) {
    return this.page.locator("#canvas").getByRole("option", { name: title, exact: true }).first();
  }

  line(text) {
    return this.page.locator("#editors .cm-line:visible", { hasText: text }).first();
  }

  /** Chooses files in the browser's own dialog, which a button opens. */
  async choose(button, ...paths) {
    const [chooser] = await Promise.all([this.page.waitForEvent("filechooser"), button.click()]);
    await chooser.setFiles(paths);
  }

  /** Visits the page, and opens some files. */
  async open(...paths) {
    await this.visit();
    await this.choose(this.button("Choose files…"), ...paths);
    await this.page.locator("#name", { hasText: basename(paths[0]) }).waitFor();
    await this.page.locator(".box").first().waitFor();
    return this.page;
  }

  /** Drops files or folders as the desktop does. */
  async drop(...files) {
    const session = await this.context.newCDPSession(this.page);
    for (const type of ["dragEnter", "dragOver", "drop"])
      await session.send("Input.dispatchDragEvent", {
        type,
        x: 300,
        y: 300,
        data: { items: [], files, dragOperationsMask: 1 },
      });
  }

  /** Gives the middle of a word, on the first line in sight that has `text`. */
  point(text, word) {
    return this.line(text).evaluate((line, word) => {
      const walker = line.ownerDocument.createTreeWalker(line, 4);
      while (walker.nextNode() && !walker.currentNode.data.includes(word));
      const range = line.ownerDocument.createRange();
      range.setStart(walker.currentNode, walker.currentNode.data.indexOf(word));
      range.setEnd(walker.currentNode, range.startOffset + word.length);
      const { x, y, width, height } = range.getBoundingClientRect();
      return [x + width / 2, y + height / 2];
    }, word);
  }

  async click(text, word) {
    await this.page.mouse.click(...(await this.point(text, word)));
  }

  /** Gives the hover of a word, by the keyboard. */
  async describe(text, word) {
    await this.click(text, word);
    await this.page.keyboard.press("Control+i");
    return this.page.locator(".cm-lsp-hover-tooltip").innerText();
  }

  /** Opens a binary's text, which takes the server a moment. */
  async showText() {
    await this.tab("Text").click();
    await this.line("onnx-lsp base").waitFor();
  }

  /** Selects the next place that has this text. */
  async find(text) {
    await this.button("Find").click();
    await this.page.keyboard.type(text);
    await this.page.keyboard.press("Enter");
    await this.page.keyboard.press("Escape");
  }

  /** Presses a button, and keeps what it downloads in the test's folder, under `name`. */
  async download(button, name) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), button.click()]);
    await download.saveAs(this.file(name));
    return { name: download.suggestedFilename(), bytes: readFileSync(this.file(name)) };
  }

  /** Kept only when ONNX_LSP_SCREENSHOTS names a folder. */
  async screenshot(name) {
    const folder = process.env.ONNX_LSP_SCREENSHOTS;
    if (folder && this.context && !this.page.isClosed())
      await this.page.screenshot({ path: join(folder, `${name}.png`) });
  }
}
