import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import * as vscode from "vscode";

import { command, editorFor } from "../commands";
import { versionName, watchRevision, writeRevision } from "./git";
import { describe } from "../messages";
import type { Server } from "../server";
import { openEditor } from "../tabs";
import { fileOf, isSame, isView } from "../uris";
import { watchModel } from "../saving/watching";

const scheme = "onnx-compared";
/** A side follows an edited text after this many quiet milliseconds. */
const settleTime = 300;

/** The query of one side of a comparison. */
interface Side {
  /** The side's model, and then any model whose names and order it takes. */
  models: string[];
  /** Whether to compare external data, which Git does not give along with a revision. */
  externalData: boolean;
  /** Whether the first model of the comparison is read from its file, even if it has unsaved edits. */
  isFirstSaved?: boolean;
}

function side(model: vscode.Uri, like: vscode.Uri[], how: Omit<Side, "models">): vscode.Uri {
  const query = JSON.stringify({
    models: [model, ...like].map((each) => each.toString()),
    ...how,
  } satisfies Side);
  return vscode.Uri.from({ scheme, path: `${model.path}.onnxtxt`, query, fragment: String(Date.now()) });
}

/** Shows one revision alone, as for a model that was added or deleted. */
export async function showRevision(
  model: vscode.Uri,
  viewColumn: vscode.ViewColumn | undefined,
): Promise<void> {
  await openEditor(side(model, [], { externalData: false }), viewColumn);
}

/** Compares two models. A model that is compared with itself shows its unsaved edits. */
export async function showComparison(before: vscode.Uri, after: vscode.Uri): Promise<void> {
  const areFiles = before.scheme !== "git" && after.scheme !== "git";
  const how = { externalData: areFiles, isFirstSaved: isSame(before, after) };
  const nameOf = (uri: vscode.Uri, state: string): string => {
    if (basename(before.path) !== basename(after.path)) return basename(uri.path);
    const version = how.isFirstSaved ? state : areFiles ? basename(dirname(uri.path)) : versionName(uri);
    return `${basename(uri.path)} (${version})`;
  };
  await vscode.commands.executeCommand(
    "vscode.diff",
    side(before, [], how),
    side(after, [before], how),
    `${nameOf(before, "Saved")} ↔ ${nameOf(after, "Edited")}`,
    { preview: false },
  );
}

async function compareWith(uri: vscode.Uri): Promise<void> {
  const file = fileOf(uri);
  const defaultUri = file.scheme === "untitled" ? undefined : file;
  const [other] = (await vscode.window.showOpenDialog({ title: "Compare with", defaultUri })) ?? [];
  if (other) await showComparison(file, other);
}

function isTextOf(model: vscode.Uri, { uri }: vscode.TextDocument): boolean {
  return !isView(uri) && isSame(fileOf(uri), model);
}

/** Calls `onChange` when a model's text has been edited, saved, reverted or closed. */
function watchEdits(model: vscode.Uri, onChange: () => void): vscode.Disposable {
  let timer: NodeJS.Timeout | undefined;
  const listener = (document: vscode.TextDocument): void => {
    if (!isTextOf(model, document)) return;
    clearTimeout(timer);
    timer = setTimeout(onChange, settleTime);
  };
  return vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument(({ document }) => listener(document)),
    vscode.workspace.onDidCloseTextDocument(listener),
    new vscode.Disposable(() => clearTimeout(timer)),
  );
}

async function readSide(server: Server, { models, externalData, isFirstSaved }: Side): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "onnx-lsp-"));
  const locate = async (uri: vscode.Uri, isSaved: boolean): Promise<{ uri: string; text?: string }> => {
    if (uri.scheme === "git") return { uri: (await writeRevision(uri, folder)).toString() };
    const edited = vscode.workspace.textDocuments.find(
      (each) => (each.isDirty || each.isUntitled) && isTextOf(uri, each),
    );
    return edited && !isSaved
      ? { uri: edited.uri.toString(), text: edited.getText() }
      : { uri: uri.toString() };
  };
  try {
    const [model, like] = await Promise.all(
      models.map((each, at) =>
        locate(vscode.Uri.parse(each), isFirstSaved === true && at === models.length - 1),
      ),
    );
    return (
      await server.atLength<{ text: string }>("Comparing", "onnx/compare", { model, like, externalData })
    ).text;
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** Provides the sides of comparisons, each of which follows its models while it is open. */
export function registerComparisons(server: Server): vscode.Disposable {
  const changed = new vscode.EventEmitter<vscode.Uri>();
  const watchers = new Map<string, vscode.Disposable>();
  return vscode.Disposable.from(
    command("onnx.compare", "The models were not compared", (uri?: vscode.Uri) =>
      compareWith(uri instanceof vscode.Uri ? uri : editorFor(undefined).document.uri),
    ),
    vscode.workspace.registerTextDocumentContentProvider(scheme, {
      onDidChange: changed.event,
      async provideTextDocumentContent(uri) {
        try {
          const side = JSON.parse(uri.query) as Side;
          const models = side.models.map((each) => vscode.Uri.parse(each));
          const reload = (): void => changed.fire(uri);
          const watch = (model: vscode.Uri): vscode.Disposable =>
            model.scheme === "git"
              ? watchRevision(model, reload)
              : vscode.Disposable.from(watchModel(model.fsPath, reload), watchEdits(model, reload));
          if (!watchers.has(uri.toString()))
            watchers.set(uri.toString(), vscode.Disposable.from(...models.map(watch)));
          return await readSide(server, side);
        } catch (error) {
          // An error that is thrown here would leave the last text on screen.
          return `# This side cannot be shown: ${describe(error).replace(/\s+/g, " ")}\n`;
        }
      },
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      watchers.get(uri.toString())?.dispose();
      watchers.delete(uri.toString());
    }),
    new vscode.Disposable(() => watchers.forEach((each) => void each.dispose())),
  );
}
