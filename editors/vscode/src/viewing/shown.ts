import * as vscode from "vscode";

import { models } from "../server";
import { allTabs, documentsIn } from "../tabs";
import { fileOf, isBinary, isSame, scheme, viewOf } from "../uris";

/**
 * Says which document stands for each model, since a binary has two views and a text. It is the one that the
 * user was in last, among those that have a tab. The graph, the summary and the list of problems all show it.
 */
export class Shown {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  /** Fires with a model's file whenever what is shown of that model may have to change. */
  readonly onDidChange = this.changed.event;
  /** The document that the user was in last, by its model. */
  private readonly last = new Map<string, vscode.Uri>();
  /** The documents that were opened here, without a tab. */
  private readonly held = new Set<string>();
  /** The latest problems of each document that has any, and the way to list them. */
  private readonly problems = new Map<string, () => void>();

  register(): vscode.Disposable {
    const enter = (editor?: vscode.TextEditor): void => {
      if (!editor || !vscode.languages.match(models, editor.document)) return;
      const model = fileOf(editor.document.uri);
      const before = this.documentOf(model);
      this.last.set(model.toString(), editor.document.uri);
      if (!isSame(before, this.documentOf(model))) this.announce(model);
    };
    enter(vscode.window.activeTextEditor);
    return vscode.Disposable.from(
      vscode.window.onDidChangeActiveTextEditor(enter),
      vscode.window.tabGroups.onDidChangeTabs(({ opened, closed }) =>
        [...opened, ...closed].flatMap(documentsIn).forEach((uri) => this.announce(fileOf(uri))),
      ),
      vscode.workspace.onDidCloseTextDocument(({ uri }) => {
        this.held.delete(uri.toString());
        this.announce(fileOf(uri));
      }),
    );
  }

  /** Gives the document that stands for a model. If none has a tab, that is a binary's view or a text's file. */
  documentOf(model: vscode.Uri): vscode.Uri {
    const last = this.last.get(model.toString());
    const inTabs = allTabs()
      .flatMap(documentsIn)
      .filter((uri) => isSame(fileOf(uri), model) && !isBinary(uri));
    return (
      inTabs.find((uri) => last && isSame(uri, last)) ??
      inTabs[0] ??
      (isBinary(model) ? viewOf(model) : model)
    );
  }

  /** Gives the document that stands for a model, once the server has been told of it. */
  async open(model: vscode.Uri): Promise<vscode.Uri> {
    const uri = this.documentOf(model);
    if (vscode.workspace.textDocuments.some((each) => isSame(each.uri, uri))) return uri;
    if (uri.scheme === "untitled") throw new Error("the text has been closed");
    this.held.add(uri.toString());
    return (await vscode.workspace.openTextDocument(uri)).uri;
  }

  /** Takes the problems of a document's new version. They are listed while it stands for its model. */
  take(uri: vscode.Uri, problems: vscode.Diagnostic[], list: (problems: vscode.Diagnostic[]) => void): void {
    const show = (): void => list(this.isListed(uri) ? problems : []);
    if (problems.length > 0) this.problems.set(uri.toString(), show);
    else this.problems.delete(uri.toString());
    show();
    if (isSame(uri, this.documentOf(fileOf(uri)))) this.changed.fire(fileOf(uri));
  }

  private isListed(uri: vscode.Uri): boolean {
    if (uri.scheme !== scheme && !this.held.has(uri.toString())) return true;
    const hasTab = allTabs().some((tab) => documentsIn(tab).some((each) => isSame(each, uri)));
    return hasTab && isSame(uri, this.documentOf(fileOf(uri)));
  }

  private announce(model: vscode.Uri): void {
    for (const [uri, show] of this.problems) if (isSame(fileOf(vscode.Uri.parse(uri)), model)) show();
    this.changed.fire(model);
  }
}
