import { basename } from "node:path/posix";
import * as vscode from "vscode";
import type { TextEdit } from "vscode-languageclient/node";

import { showDifference } from "./differences";
import { inert, sayWritten } from "./messages";
import type { Server } from "./server";
import { fileOf } from "./uris";
import { askWhere } from "./writing";

/** The options of `onnx/rewrite`, which docs/requests.md describes. */
export type Options = Record<string, unknown>;

interface Preview {
  message: string;
  isChanged: boolean;
  verdict: string;
  warnings: string[];
  before: string;
  after: string;
  edits?: TextEdit[];
}

/** Gives a rewrite's verdict as one line. Any of its sentences may say what was not compared. */
function verdictOf({ verdict }: Preview): string {
  return verdict.trim().replaceAll("\n", " ");
}

/** Asks for a line, and gives the options that it stands for. */
function asking(
  title: string,
  placeHolder: string,
  read: (text: string) => Options,
): () => Promise<Options | undefined> {
  return async () => {
    const text = await vscode.window.showInputBox({ title, placeHolder });
    return text ? read(text) : undefined;
  };
}

/** The options that each command stands for, or the way to ask for them. */
export const rewrites: Record<string, Options | (() => Promise<Options | undefined>)> = {
  "onnx.simplify": { simplify: true },
  "onnx.changeShape": asking("The new shapes of inputs", "x=batch,3,224,224; mask=batch,224", (text) => ({
    shapes: text.split(";").map((each) => each.trim()),
  })),
  "onnx.setInput": asking("An input and its constant value", "sr=16000", (text) => ({ set: [text] })),
  "onnx.changeOpset": asking("The opset to go to", "17", (text) => ({ opset: Number.parseInt(text) || -1 })),
  "onnx.toFloat16": { float16: true },
  "onnx.writeShapes": { writeShapes: true },
  "onnx.inlineFunctions": { inlineFunctions: true },
  "onnx.replaceWeight": asking(
    "A weight and the .npy file to replace it with",
    "fc.weight=/path/to/weight.npy",
    (text) => ({ weights: [text] }),
  ),
  "onnx.externalData": { externalData: true },
  "onnx.embedData": { embedData: true },
};

/** Shows what a rewrite would change, and makes the change if the user agrees. */
export class Rewriter {
  constructor(private readonly server: Server) {}

  async rewrite(editor: vscode.TextEditor, given: (typeof rewrites)[string]): Promise<void> {
    const options = typeof given === "function" ? await given() : given;
    if (!options) return;
    await this.offer(editor, {
      ...options,
      textDocument: { uri: editor.document.uri.toString() },
      isTrusted: vscode.workspace.isTrusted,
    });
  }

  private ask(params: Options): Promise<Preview> {
    return this.server.atLength<Preview>("Rewriting the model", "onnx/rewrite", params);
  }

  private async offer({ document, viewColumn }: vscode.TextEditor, params: Options): Promise<void> {
    // Where the weights lie is no part of a model's text, so there is no difference to show.
    if (params.externalData || params.embedData) return this.write(document, params);
    const { version } = document;
    const preview = await this.ask(params);
    const changes = preview.message
      .slice(0, -preview.verdict.length)
      .trim()
      .split("\n")
      .map((each) => each.trim().replace(/^([\d,]+) +(.*)/, "$2: $1"));
    const summary = inert(`${verdictOf(preview)} ${[...changes, ...preview.warnings].join("; ")}`);
    if (!preview.isChanged) return void vscode.window.showInformationMessage(summary);
    const close = await showDifference(
      `${basename(fileOf(document.uri).path)} ↔ rewritten`,
      preview.before,
      preview.after,
    );
    const choice = await vscode.window.showWarningMessage(
      summary,
      preview.edits ? "Apply" : "Save As…",
      "Discard",
    );
    await close();
    if (!choice || choice === "Discard") return;
    if (document.version !== version) throw new Error("it has changed since the difference was shown");
    if (!preview.edits) return this.write(document, params);
    const edit = new vscode.WorkspaceEdit();
    edit.set(
      document.uri,
      await (await this.server.start()).protocol2CodeConverter.asTextEdits(preview.edits),
    );
    await vscode.window.showTextDocument(document, viewColumn);
    if (!(await vscode.workspace.applyEdit(edit))) throw new Error("VS Code refused the edit");
  }

  private async write(document: vscode.TextDocument, params: Options): Promise<void> {
    const target = await askWhere(document, "Save the rewritten model", ".rewritten.onnx");
    if (!target) return;
    const written = await this.ask({ ...params, uri: target.toString() });
    sayWritten(target, [...written.warnings, verdictOf(written)]);
    await vscode.commands.executeCommand("vscode.open", target);
  }
}
