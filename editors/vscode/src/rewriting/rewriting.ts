import * as vscode from "vscode";
import { Utils } from "vscode-uri";
import { type Range, ResponseError, type TextEdit } from "vscode-languageclient";

import { modelCommand } from "../commands";
import { inert, reporting, sayWritten } from "../messages";
import type { Answer, Page, Reviewed } from "../../../shared/review/review";
import { InterfacePickers } from "./interface_pickers";
import { ReviewPanel } from "./review_panel";
import { type Options, Pickers } from "./rewrite_pickers";
import type { Server } from "../server";
import { openEditor, tabsOf } from "../tabs";
import { fileOf, isSame, isView, scheme, textOf } from "../uris";
import { askWhere } from "../saving/writing";

const failure = "The model was not rewritten";

/** A code action gives the name of the value that it is about. */
type Asking = (pickers: InterfacePickers, name?: string) => Promise<Options | undefined>;

/** The title of each command's review, and the options that it stands for or the way to ask for them. */
const rewrites: Record<string, [string, Options | Asking]> = {
  "onnx.simplify": ["Simplify", { simplify: true }],
  "onnx.fuse": ["Fuse the layers of", (pickers) => pickers.fusing()],
  "onnx.replace": ["Replace nodes of", (pickers) => pickers.rule()],
  "onnx.applyRules": ["Apply rules to", (pickers) => pickers.ruleFiles()],
  "onnx.freezeDefaults": ["Freeze the defaults of", { freezeDefaults: true }],
  "onnx.changeShape": ["Change the sizes of", (pickers) => pickers.shapes()],
  "onnx.setInput": ["Make an input constant in", (pickers) => pickers.constantInput()],
  "onnx.changeOpset": ["Change the opset of", (pickers) => pickers.opset()],
  "onnx.toFloat16": ["Use float16 in", { float16: true }],
  "onnx.toBfloat16": ["Use bfloat16 in", { bfloat16: true }],
  "onnx.toFloat32": ["Use float32 in", { float32: true }],
  "onnx.quantize": ["Quantize", (pickers) => pickers.quantizing()],
  "onnx.repair": ["Repair", (pickers) => pickers.target()],
  "onnx.renameInterface": ["Rename in", (pickers, name) => pickers.newName(name)],
  "onnx.chooseOutputs": ["Change the outputs of", (pickers) => pickers.outputs()],
  "onnx.convertInput": ["Convert an input of", (pickers, name) => pickers.inputForm(name)],
  "onnx.setMetadata": ["Change the metadata of", (pickers) => pickers.metadata()],
  "onnx.stripMetadata": ["Strip the metadata of", { stripMetadata: true }],
  "onnx.addStep": ["Add a step to", (pickers) => pickers.step()],
  "onnx.anonymize": ["Anonymize", { anonymize: true }],
  "onnx.writeShapes": ["Write the shapes of", { writeShapes: true }],
  "onnx.inlineFunctions": ["Inline the functions of", { inlineFunctions: true }],
  "onnx.replaceWeight": ["Replace a weight of", (pickers) => pickers.weight()],
  "onnx.externalData": ["Save", { externalData: true }],
  "onnx.embedData": ["Save", { embedData: true }],
};

type Preview = Reviewed & { edits?: TextEdit[] };

/** What the user asked for, and the text that it was asked of. */
interface Asked {
  verb: string;
  options: Options;
  uri: vscode.Uri;
  text: string;
}

/** Shows what a rewrite would change, and makes the change if the user agrees. */
export class Rewriter {
  private readonly refusals = vscode.languages.createDiagnosticCollection("onnx-refusals");
  /** The tab of each document's last refusal, which the next rewrite of that document closes. */
  private readonly refused = new Map<string, ReviewPanel>();

  constructor(
    private readonly server: Server,
    private readonly root: vscode.Uri,
  ) {}

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      this.refusals,
      modelCommand("onnx.rewrite", failure, ({ document }, options) =>
        this.offer(document, "Rewrite", options as Options),
      ),
      modelCommand("onnx.chooseTargets", "No target was chosen", ({ document }) =>
        new Pickers(this.server, document).chooseTargets(),
      ),
      ...Object.entries(rewrites).map(([name, [verb, given]]) =>
        modelCommand(name, failure, async ({ document }, about) => {
          const pickers = new InterfacePickers(this.server, document);
          const options =
            typeof given === "function" ? await given(pickers, (about as { name?: string })?.name) : given;
          if (options) await this.offer(document, verb, options);
        }),
      ),
    );
  }

  private ask(uri: vscode.Uri, options: Options): Promise<Preview> {
    return this.server.atLength<Preview>("Rewriting the model", "onnx/rewrite", {
      ...options,
      textDocument: { uri: uri.toString() },
      isTrusted: vscode.workspace.isTrusted,
      review: true,
    });
  }

  private async offer(document: vscode.TextDocument, verb: string, options: Options): Promise<void> {
    const asked = { verb, options, uri: document.uri, text: document.getText() };
    this.refused.get(document.uri.toString())?.close();
    try {
      // Where the weights lie is no part of a model's text, so there is no difference to show.
      if (options.externalData || options.embedData) return void (await this.saveAs(asked));
      const preview = await this.ask(document.uri, options);
      if (preview.isChanged) return this.review(asked, preview);
      const message = ["There is nothing to change", ...preview.warnings].join("; ");
      void vscode.window.showInformationMessage(inert(`${message}.`));
    } catch (error) {
      const { cause } = error as Error;
      const data = cause instanceof ResponseError ? (cause.data as { cause?: string; range?: Range }) : {};
      if (data?.cause !== "refused") throw error;
      await this.showRefusal(asked, (cause as Error).message, data.range);
    }
  }

  /** Opens a tab, whose answers give way to "Rewrite Again" while the text is not the one that was rewritten. */
  private open(
    asked: Asked,
    place: ConstructorParameters<typeof ReviewPanel>[1],
    { answers, hint, outcome }: Pick<Page, "answers" | "hint" | "outcome">,
    answer: (given: Answer) => Promise<boolean>,
    onStale?: () => void,
  ): ReviewPanel {
    const title = `${asked.verb} ${Utils.basename(fileOf(asked.uri))}`;
    const panel = new ReviewPanel(
      this.root,
      place,
      { title, answers, hint, outcome, isBusy: false },
      (given) =>
        reporting(failure, async () => {
          if (given === "again")
            await this.offer(await vscode.workspace.openTextDocument(asked.uri), asked.verb, asked.options);
          if (given === "again" || given === "discard" || (await answer(given))) panel.close();
        }),
    );
    const follow = (document: vscode.TextDocument): void => {
      if (!isSame(document.uri, asked.uri)) return;
      if (document.getText() === asked.text) return panel.update({ answers, hint });
      panel.update({ answers: ["again", "discard"], hint: "The model has changed since this rewrite." });
      onStale?.();
    };
    vscode.workspace.textDocuments.forEach(follow);
    const listener = vscode.workspace.onDidChangeTextDocument(({ document }) => follow(document));
    panel.onDidClose(() => void listener.dispose());
    return panel;
  }

  private review(asked: Asked, preview: Preview): void {
    const hasText = isView(asked.uri) && preview.review.fitsText;
    const hint = preview.edits
      ? `Apply is one edit, which Undo takes back${asked.uri.scheme === scheme ? ", and saves nothing" : ""}.`
      : hasText
        ? "Apply makes the edit in the model's text, and saves nothing."
        : preview.review.fitsText
          ? "Only ONNX text can be edited, so save the result as a binary."
          : "The model's text cannot hold the result, so save it as a binary.";
    const answers: Answer[] = preview.edits
      ? ["apply", "saveAs", "discard"]
      : hasText
        ? ["saveAs", "apply", "discard"]
        : ["saveAs", "discard"];
    const { edits, ...reviewed } = preview;
    const place = { viewColumn: columnOf(asked.uri) };
    this.open(asked, place, { answers, hint, outcome: { reviewed } }, (given) =>
      given === "apply" ? this.apply(asked, edits) : this.saveAs(asked),
    );
  }

  /** The refusal opens beside the model, whose node is marked for as long as the refusal is open. */
  private async showRefusal(asked: Asked, refusal: string, at: Range | undefined): Promise<void> {
    const selection = at && (await this.server.start()).protocol2CodeConverter.asRange(at);
    const viewColumn = columnOf(asked.uri);
    const reveal = async (): Promise<boolean> => {
      await vscode.window.showTextDocument(asked.uri, { viewColumn, selection, preview: false });
      return false;
    };
    if (selection) {
      await reveal();
      const mark = new vscode.Diagnostic(selection, refusal, vscode.DiagnosticSeverity.Warning);
      this.refusals.set(asked.uri, [Object.assign(mark, { source: "onnx: the rewrite was refused" })]);
    }
    const unmark = (): void => this.refusals.delete(asked.uri);
    const answers: Answer[] = selection ? ["reveal", "discard"] : ["discard"];
    const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
    const page = { answers, hint: "The model is as it was.", outcome: { refusal } };
    const panel = this.open(asked, place, page, reveal, unmark);
    this.refused.set(asked.uri.toString(), panel);
    panel.onDidClose(() => {
      this.refused.delete(asked.uri.toString());
      unmark();
    });
  }

  /** A view cannot be edited, so its model's text is rewritten in the same way. */
  private async apply(asked: Asked, given: TextEdit[] | undefined): Promise<boolean> {
    let document = await unchanged(asked);
    let edits = given;
    if (!edits) {
      document = await vscode.workspace.openTextDocument(textOf(fileOf(asked.uri)));
      const { version } = document;
      if (document.isDirty) throw new Error("its text has unsaved edits; save those, or rewrite the text");
      edits = (await this.ask(document.uri, asked.options)).edits;
      if (!edits) throw new Error("the new weights are too large for a text; save the result as a binary");
      if (document.version !== version) throw new Error("its text was edited meanwhile");
    }
    const edit = new vscode.WorkspaceEdit();
    const converter = (await this.server.start()).protocol2CodeConverter;
    edit.set(document.uri, await converter.asTextEdits(edits));
    await openEditor(document.uri, columnOf(asked.uri));
    if (!(await vscode.workspace.applyEdit(edit))) throw new Error("VS Code refused the edit");
    return true;
  }

  /** Gives false if the user chose no file. */
  private async saveAs(asked: Asked): Promise<boolean> {
    const target = await askWhere(await unchanged(asked), "Save the rewritten model", ".rewritten.onnx");
    if (!target) return false;
    await unchanged(asked);
    const written = await this.ask(asked.uri, { ...asked.options, uri: target.toString() });
    sayWritten(target, [...written.warnings, written.verdict.trim().replaceAll("\n", " ")]);
    await vscode.commands.executeCommand("vscode.open", target);
    return true;
  }
}

function columnOf(uri: vscode.Uri): vscode.ViewColumn {
  return tabsOf(uri)[0]?.group.viewColumn ?? vscode.ViewColumn.Active;
}

/** Gives the document that was rewritten, which is opened again if its tab has been closed. */
async function unchanged({ uri, text }: Asked): Promise<vscode.TextDocument> {
  const document = await vscode.workspace.openTextDocument(uri);
  if (document.getText() !== text) throw new Error("it has changed since the review was opened");
  return document;
}
