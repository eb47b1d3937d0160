import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import * as vscode from "vscode";

import { fileOf } from "./files";
import type { Server } from "./server";

const scheme = "onnx-compared";

/** One side of a comparison. Its query has its model, and then any model whose names and order it takes. */
function side(...models: [vscode.Uri, ...vscode.Uri[]]): vscode.Uri {
  const query = JSON.stringify(models.map((each) => each.toString()));
  return vscode.Uri.from({ scheme, path: `${models[0].path}.onnxtxt`, query, fragment: String(Date.now()) });
}

export async function showComparison(before: vscode.Uri, after: vscode.Uri): Promise<void> {
  const title = `${basename(before.path)} ↔ ${basename(after.path)}`;
  await vscode.commands.executeCommand("vscode.diff", side(before), side(after, before), title, {
    preview: false,
  });
}

export async function compareWith(uri: vscode.Uri): Promise<void> {
  const file = fileOf(uri);
  const [other] = (await vscode.window.showOpenDialog({ title: "Compare with", defaultUri: file })) ?? [];
  if (other) await showComparison(file, other);
}

/** Git writes a revision straight to a file in `folder`, through any filter such as that of Git LFS. */
async function onDisk(model: vscode.Uri, folder: string): Promise<string> {
  if (model.scheme !== "git") return model.toString();
  const { path, ref } = JSON.parse(model.query) as { path: string; ref: string };
  const copy = join(await mkdtemp(join(folder, "revision-")), basename(path));
  const output = await open(copy, "w");
  const name = `${ref === "~" ? "" : ref}:./${basename(path)}`;
  const git = spawn("git", ["cat-file", "--filters", "--end-of-options", name], {
    cwd: dirname(path),
    stdio: ["ignore", output.fd, "ignore"],
  });
  const [code] = (await once(git, "close").finally(() => output.close())) as [number];
  if (code !== 0) throw new Error(`Git does not have ${name}.`);
  return vscode.Uri.file(copy).toString();
}

export function registerComparisons(server: Server): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(scheme, {
    async provideTextDocumentContent({ query }) {
      const folder = await mkdtemp(join(tmpdir(), "onnx-lsp-"));
      try {
        const models = (JSON.parse(query) as string[]).map((each) => onDisk(vscode.Uri.parse(each), folder));
        const [uri, like] = await Promise.all(models);
        return (await server.atLength<{ text: string }>("Comparing", "onnx/text", { uri, like, brief: true }))
          .text;
      } finally {
        await rm(folder, { recursive: true, force: true });
      }
    },
  });
}
