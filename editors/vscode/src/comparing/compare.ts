import * as vscode from "vscode";
import { Utils } from "vscode-uri";

import { watchModel, watchRevision, withRevisions } from "#host";
import { command, editorFor } from "../commands";
import { versionName } from "./git";
import { describe } from "../messages";
import type { Server } from "../server";
import { openEditor } from "../tabs";
import { fileOf, isSame, isView } from "../uris";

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
    if (Utils.basename(before) !== Utils.basename(after)) return Utils.basename(uri);
    const version = how.isFirstSaved
      ? state
      : areFiles
        ? Utils.basename(Utils.dirname(uri))
        : versionName(uri);
    return `${Utils.basename(uri)} (${version})`;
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
  let timer: ReturnType<typeof setTimeout> | undefined;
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
  const locate = (uri: vscode.Uri, isSaved: boolean): { uri: string; text?: string } => {
    const edited = vscode.workspace.textDocuments.find(
      (each) => (each.isDirty || each.isUntitled) && isTextOf(uri, each),
    );
    return edited && !isSaved
      ? { uri: edited.uri.toString(), text: edited.getText() }
      : { uri: uri.toString() };
  };
  const { text } = await withRevisions(
    models.map((each) => vscode.Uri.parse(each)),
    (files) => {
      const [model, like] = files.map((each, at) =>
        locate(each, isFirstSaved === true && at === files.length - 1),
      );
      return server.atLength<{ text: string }>("Comparing", "onnx/compare", { model, like, externalData });
    },
  );
  return text;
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
              : vscode.Disposable.from(watchModel(model, reload), watchEdits(model, reload));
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
