// Real VS Code for tests: code-server with the packaged extension installed, driven by Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";

export const root = join(import.meta.dirname, "../../..");

/** What a command of onnx-lsp prints. */
export function command(...words) {
  return spawnSync(join(root, "build/bin/onnx-lsp"), words).stdout.toString();
}

export function launchChromium() {
  const executablePath = execFileSync("which", ["chromium"]).toString().trim();
  return chromium.launch({ executablePath, args: ["--disable-background-networking"] });
}

/** Tries until the check passes. */
export async function eventually(check, most = 150) {
  for (let tries = 1; ; tries++) {
    try {
      return await check();
    } catch (error) {
      if (tries === most) throw error;
      await setTimeout(200);
    }
  }
}

export class Editor {
  #home = mkdtempSync(join(tmpdir(), "onnx-lsp-"));
  // Many faults show only where a path has a space or a letter outside ASCII.
  folder = join(this.#home, "my mödels");
  #errorsSeen = 0;

  constructor() {
    mkdirSync(this.folder);
  }

  /** As the workspace's settings, which take effect at once. */
  configure(settings) {
    writeFileSync(join(this.folder, ".vscode/settings.json"), JSON.stringify(settings));
  }

  async start({
    system = "linux-x64",
    isTrusted = true,
    settings = {},
    userSettings = {},
    machineSettings = {},
  } = {}) {
    mkdirSync(join(this.folder, ".vscode"));
    this.configure(settings);
    const quiet = {
      "workbench.startupEditor": "none",
      "workbench.colorTheme": "Default Dark Modern",
      "workbench.secondarySideBar.defaultVisibility": "hidden",
      "chat.disableAIFeatures": true,
      "editor.minimap.enabled": false,
      "files.autoSave": "afterDelay",
      "files.autoSaveDelay": 100,
      "security.workspace.trust.startupPrompt": "never",
      "workbench.editor.restoreViewState": false,
      "extensions.ignoreRecommendations": true,
      "diffEditor.hideUnchangedRegions.enabled": true,
      ...userSettings,
    };
    // code-server is a remote to VS Code, so a setting of the machine, such as git.path, has a file of its own.
    for (const [scope, values] of Object.entries({ User: quiet, Machine: machineSettings })) {
      mkdirSync(join(this.#home, "data", scope), { recursive: true });
      writeFileSync(join(this.#home, "data", scope, "settings.json"), JSON.stringify(values));
    }
    const at = (name) => join(this.#home, name);
    const own = [
      "--user-data-dir",
      at("data"),
      "--extensions-dir",
      at("extensions"),
      "--config",
      at("config.yaml"),
    ];
    const env = {
      HOME: this.#home,
      EXTENSIONS_GALLERY: "{}",
      PATH: process.env.ONNX_LSP_EDITORS + delimiter + process.env.PATH,
    };
    execFileSync(
      "code-server",
      [
        ...own,
        "--install-extension",
        join(
          root,
          "dist",
          readdirSync(join(root, "dist")).find((name) => name.endsWith(`${system}.vsix`)),
        ),
      ],
      { env, stdio: "pipe" },
    );
    const flags =
      "--bind-addr 127.0.0.1:0 --auth none --disable-telemetry --disable-update-check" +
      (isTrusted ? " --disable-workspace-trust" : "");
    this.server = spawn("code-server", [...own, ...flags.split(" ")], {
      env,
      detached: true,
      stdio: ["ignore", "pipe", "ignore"],
    });
    for await (const line of createInterface(this.server.stdout)) {
      if ((this.address = /listening on (http\S+)/.exec(line)?.[1])) break;
    }
    this.server.stdout.resume();
    this.browser = await launchChromium();
    this.page = await this.browser.newPage({ viewport: { width: 1280, height: 720 } });
    this.page.setDefaultTimeout(Number(process.env.ONNX_LSP_PATIENCE ?? 60_000));
    await this.page.goto(`${this.address}?folder=${encodeURIComponent(this.folder)}`);
    await this.page.locator(".explorer-item").first().waitFor({ timeout: 120_000 });
  }

  /** Ends a test, and fails it if the extension has left an error unhandled. */
  async finish(context) {
    await this.screenshot(`after ${context.name}`);
    // A test may leave the editor in any state when it fails, and each later one would wait for minutes.
    if (context.error) {
      console.error(`"${context.name}" failed, so the rest of its file is not run:`, context.error);
      const inSight = ".tab.active, .notification-toast, .quick-input-widget, .find-widget.visible, :focus";
      console.error("In sight:", await this.page.locator(inSight).filter({ visible: true }).allInnerTexts());
      await this.stop();
      process.exit(1);
    }
    const logs = join(this.#home, "data", "logs");
    const files = readdirSync(logs, { recursive: true }).filter((name) => name.endsWith("remoteexthost.log"));
    assert.ok(files.length > 0, "the extension host has no log");
    const errors = files
      .flatMap((name) => readFileSync(join(logs, name), "utf8").split(/^(?=\d{4}-)/m))
      .filter((entry) => /^\S+ \S+ \[error\]/.test(entry) && /onnx-lsp\.onnx-lsp/.test(entry));
    const fresh = errors.slice(this.#errorsSeen);
    this.#errorsSeen = errors.length;
    assert.deepEqual(fresh, []);
  }

  async stop() {
    await this.browser?.close();
    if (this.server) {
      process.kill(-this.server.pid, "SIGKILL");
      await once(this.server, "exit");
    }
    rmSync(this.#home, { recursive: true, force: true, maxRetries: 5 });
  }

  async open(name, shows) {
    await eventually(async () => {
      const file = this.page.locator(".explorer-item").getByText(name, { exact: true });
      if (!(await file.isVisible()))
        await this.page.locator(".activitybar .codicon-explorer-view-icon").click();
      await file.click({ timeout: 5000 });
      // The rows move when a file appears, so the click may have opened another.
      await this.page.locator(".tab.active", { hasText: name }).first().waitFor({ timeout: 10_000 });
    }, 6);
    await this.line(shows).waitFor();
  }

  /** A page that takes the focus closes the palette, so it may need another try. */
  async command(title) {
    await eventually(async () => {
      await this.page.keyboard.press("F1");
      await this.page.locator(".quick-input-box input").fill(`>${title}`, { timeout: 3000 });
      const row = this.page.locator(".quick-input-list .monaco-list-row.focused");
      await row.locator(".label-name .highlight").first().waitFor({ timeout: 3000 });
      await this.page
        .locator(".quick-input-list")
        .getByText(title, { exact: true })
        .first()
        .click({ timeout: 3000 });
    }, 10);
  }

  /** Saves the active text. Its file changes before VS Code hears of it, so this waits for the tab. */
  async save() {
    const dirty = this.page.locator(".tab.active.dirty");
    await dirty.waitFor();
    await this.page.keyboard.press("Control+s");
    await dirty.waitFor({ state: "detached" });
  }

  /** A text that is not yet saved would open a dialog, which takes all keys. */
  async closeAll() {
    await this.page.locator(".tab.dirty").first().waitFor({ state: "detached" });
    await eventually(async () => {
      await this.command("View: Close All Editors");
      await this.page.locator(".tab").first().waitFor({ state: "detached", timeout: 3000 });
    }, 5);
  }

  /** Fills in a dialog that asks for a file. If another question follows it, `nextTitle` is how that starts. */
  async answer(path, nextTitle) {
    const input = this.page.locator(".quick-input-box input");
    await eventually(async () =>
      assert.ok((await input.isVisible()) && (await input.inputValue()).startsWith(this.folder)),
    );
    await input.fill(path);
    await eventually(async () => {
      if (nextTitle) {
        if ((await input.inputValue()) === path)
          await this.page.getByRole("button", { name: "OK", exact: true }).click({ timeout: 1000 });
        return assert.ok((await this.page.locator(".quick-input-title").innerText()).startsWith(nextTitle));
      }
      if (await input.isVisible()) await input.press("Enter");
      await input.waitFor({ state: "hidden", timeout: 2000 });
    });
  }

  /** Picks an item of the list that is open. */
  async pick(label) {
    await this.page.locator(".quick-input-list").getByText(label, { exact: true }).click();
  }

  /** Binds some of a model's dimensions. */
  async bind(sizes) {
    await this.command("ONNX: Bind Dimensions");
    const title = (text) => this.page.locator(".quick-input-title", { hasText: text });
    for (const [name, size] of Object.entries(sizes)) {
      await title("Bind Dimensions").waitFor();
      await this.pick(name);
      await title(`The size of ${name}`).waitFor();
      await this.page.locator(".quick-input-box input").fill(String(size));
      await this.page.keyboard.press("Enter");
    }
  }

  toast(text) {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  tab(text) {
    return this.page.locator(".tab", { hasText: text });
  }

  box(title) {
    return this.webview().getByRole("option", { name: title, exact: true }).first();
  }

  selected(title) {
    return this.webview().getByRole("option", { name: title, exact: true, selected: true });
  }

  /** Selects the next place that has this text. */
  async find(text) {
    await this.page.keyboard.press("Control+f");
    await this.page.locator(".find-widget.visible").waitFor();
    await this.page.keyboard.press("Backspace");
    await this.page.keyboard.insertText(text);
    await this.page.locator(".find-widget .matchesCount", { hasText: /^\d+ of/ }).waitFor();
    await this.dismiss(".find-widget.visible");
  }

  /** Closes a widget of the editor. While a notification is in sight, the first Escape hides that instead. */
  async dismiss(selector) {
    await eventually(async () => {
      await this.page.keyboard.press("Escape");
      await this.page.locator(selector).first().waitFor({ state: "detached", timeout: 1500 });
    }, 5);
  }

  async replace(text, replacement) {
    await this.find(text);
    await this.page.keyboard.insertText(replacement);
    await this.page.keyboard.press("Escape");
  }

  webview() {
    return this.page.frameLocator("iframe.webview:visible").frameLocator("#active-frame");
  }

  /** Opens a file alone, and then its graph. Gives the time at which the graph was asked for. */
  async showGraph(name) {
    await this.closeAll();
    await this.open(name, "ir_version");
    await this.page.keyboard.press("Control+b");
    const start = performance.now();
    await this.page.getByRole("button", { name: "Show Graph" }).click();
    await this.webview().locator(".box").first().waitFor();
    return start;
  }

  line(text) {
    return this.page.locator(".editor-instance .view-line", { hasText: text }).first();
  }

  /** The middle of a word, on the first line on screen that has `text`. */
  async point(text, word) {
    return this.line(text).evaluate((line, word) => {
      const walker = line.ownerDocument.createTreeWalker(line, 4);
      while (walker.nextNode()) {
        const at = walker.currentNode.data.indexOf(word);
        if (at < 0) continue;
        const range = line.ownerDocument.createRange();
        range.setStart(walker.currentNode, at);
        range.setEnd(walker.currentNode, at + word.length);
        const box = range.getBoundingClientRect();
        return [box.x + box.width / 2, box.y + box.height / 2];
      }
      throw new Error(`no ${word} in ${line.textContent}`);
    }, word);
  }

  async click(text, word) {
    await this.page.mouse.click(...(await this.point(text, word)));
  }

  /** Hovers until the hover has `shows`: the server may still be starting. */
  async hover(text, word, shows) {
    const hover = this.page.locator(".monaco-hover:visible", { hasText: shows });
    for (let tries = 1; ; tries++) {
      await this.page.mouse.move(640, 5);
      await this.page.mouse.move(...(await this.point(text, word)), { steps: 3 });
      try {
        await hover.waitFor({ timeout: 3000 });
        return (await hover.innerText()).replaceAll("\u00a0", " ");
      } catch (error) {
        if (tries === 15) throw error;
      }
    }
  }

  async cursorOnLine(number) {
    await this.page.locator(".statusbar", { hasText: `Ln ${number},` }).waitFor();
  }

  /** Kept only when ONNX_LSP_SCREENSHOTS names a folder. */
  async screenshot(name) {
    const folder = process.env.ONNX_LSP_SCREENSHOTS;
    if (folder) await this.page.screenshot({ path: join(folder, `${name}.png`) });
  }
}
