import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, unlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, afterEach, before, test } from "node:test";

import { command, Editor, eventually, root } from "./editor.mjs";

const editor = new Editor();
const file = (name) => join(editor.folder, name);
const outside = (name) => join(dirname(editor.folder), name);
const text = command(
  "convert",
  join(root, "tests/corpus/resnet_script.onnx"),
  "--to",
  "text",
  "--inline-weights",
);

function git(words) {
  const identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  spawnSync("git", [...identity, ...words.split(" ")], { cwd: editor.folder });
}

/** Writes the model with its first Relu replaced. */
function write(name, operator) {
  writeFileSync(
    outside("model.onnxtxt"),
    text.replace("= Relu ", `= ${operator} `).replace("main_graph", name[0]),
  );
  command("convert", outside("model.onnxtxt"), "-o", file(name));
}

before(async () => {
  git("init --initial-branch main");
  for (const name of ["staged.onnx", "old.onnx", "conflict.onnx"]) write(name, "Relu");
  // Git would take a model that is like the one in conflict for its old name.
  command("convert", join(root, "examples/classifier.onnxtxt"), "-o", file("deleted.onnx"));
  git("add .");
  git("commit -m first");
  git("checkout -b theirs");
  write("conflict.onnx", "Softplus");
  git("commit -am theirs");
  git("checkout main");
  write("conflict.onnx", "Softsign");
  git("commit -am ours");
  git("merge theirs");
  write("staged.onnx", "Sigmoid");
  git("mv old.onnx new.onnx");
  write("new.onnx", "Tanh");
  writeFileSync(outside("added.onnxtxt"), readFileSync(join(root, "examples/control_flow.onnxtxt")));
  command("convert", outside("added.onnxtxt"), "-o", file("added.onnx"));
  git("add staged.onnx new.onnx added.onnx");
  unlinkSync(file("deleted.onnx"));
  write("plain.onnx", "Relu");
  writeFileSync(
    outside("model.onnxtxt"),
    text.replace("main_graph", "p").replace(/producer_version: "[^"]*"/, 'producer_version: "99"'),
  );
  command("convert", outside("model.onnxtxt"), "-o", file("produced.onnx"));
  const real = execFileSync("which", ["git"]).toString().trim();
  writeFileSync(outside("own-git"), `#!/bin/sh\necho "$@" >> '${outside("calls")}'\nexec '${real}' "$@"\n`, {
    mode: 0o755,
  });
  await editor.start({ machineSettings: { "git.path": outside("own-git") } });
  await editor.page.keyboard.press("Control+Shift+g");
});
afterEach((context) => editor.finish(context));
after(() => editor.stop());

/** The rows move whenever Git reports, so a click may open another change than the one that `opens` names. */
async function openChange(name, opens) {
  await eventually(async () => {
    await editor.page.locator(".scm-view").getByRole("treeitem", { name }).click();
    await editor.page.locator(".tab.active", { hasText: opens }).waitFor({ timeout: 20_000 });
  }, 4);
}

/** The Git extension looks at changed files only after a delay, and only while the window has the focus. */
function refreshGit() {
  return editor.command("Git: Refresh");
}

function sideShows(side, words) {
  return editor.page.locator(`.monaco-diff-editor .${side} .view-line`, { hasText: words }).first().waitFor();
}

test("a staged model opens as a diff, through the Git that the user has chosen", async () => {
  await openChange(/^staged\.onnx, Index Modified/, "staged.onnx (HEAD) ↔ staged.onnx (Index)");
  await sideShows("modified", "= Sigmoid");
  assert.match(readFileSync(outside("calls"), "utf8"), /cat-file --filters/);
});

test("each side has its own title, and follows what is staged", async () => {
  await editor.tab("staged.onnx (HEAD) ↔ staged.onnx (Index)").waitFor();
  write("staged.onnx", "Selu");
  git("add staged.onnx");
  await refreshGit();
  await sideShows("modified", "= Selu");
});

test("a diff follows the working tree", async () => {
  write("staged.onnx", "Celu");
  await refreshGit();
  await openChange(/^staged\.onnx, Modified/, "↔ staged.onnx (Working Tree)");
  await sideShows("modified", "= Celu");
  write("staged.onnx", "Mish");
  await sideShows("modified", "= Mish");
});

test("a deleted model can still be read", async () => {
  await openChange(/^deleted\.onnx, Deleted/, "deleted.onnx");
  await editor.line("classifier").waitFor();
});

test("a renamed model opens as a diff with its old self", async () => {
  await openChange(/^new\.onnx, Index Renamed/, "old.onnx ↔ new.onnx");
  await sideShows("modified", "= Tanh");
});

test("an added model opens alone", async () => {
  await openChange(/^added\.onnx, Index Added/, "added.onnx");
  await editor.line("control_flow").waitFor();
});

test("a model in conflict offers both sides", async () => {
  await openChange(/^conflict\.onnx/, "conflict.onnx");
  await editor.page.getByRole("button", { name: "Compare Ours with Theirs" }).click();
  await sideShows("modified", "= Softplus");
  await sideShows("original", "= Softsign");
});

async function compareWith(name) {
  await editor.command("ONNX: Compare with…");
  await editor.answer(file(name));
}

test("two models that differ only in metadata say so", async () => {
  await editor.closeAll();
  await editor.open("plain.onnx", "ir_version");
  await compareWith("produced.onnx");
  await sideShows("modified", "The models differ only in metadata");
  await sideShows("modified", "producer.");
});

test("a comparison has the unsaved edits of either model, and follows them", async () => {
  const saved = readFileSync(file("plain.onnx"));
  await editor.closeAll();
  await editor.open("plain.onnx", "ir_version");
  await editor.page.getByRole("button", { name: "Edit as ONNX text" }).click();
  await editor.page.locator(".tab.active", { hasText: "plain.onnx.onnxtxt" }).waitFor();
  await editor.line("opset_import").waitFor();
  await editor.replace("= Relu ", "= Elu ");
  await editor.page.locator(".tab.active.dirty").waitFor();
  await compareWith("produced.onnx");
  await sideShows("original", "= Elu");
  await editor.tab("plain.onnx.onnxtxt").click();
  await editor.page.locator(".monaco-diff-editor").waitFor({ state: "hidden" });
  await editor.replace("= Elu ", "= Selu ");
  await compareWith("plain.onnx");
  await editor.tab("plain.onnx (Saved) ↔ plain.onnx (Edited)").waitFor();
  await sideShows("original", "= Relu");
  await sideShows("modified", "= Selu");
  await editor.screenshot("saved and edited");
  await editor.tab("plain.onnx ↔ produced.onnx").click();
  await sideShows("original", "= Selu");
  assert.deepEqual(readFileSync(file("plain.onnx")), saved);
});
