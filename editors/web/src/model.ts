import type { Text } from "@codemirror/state";
import type { Position } from "vscode-languageclient";

import type { Picture } from "../../shared/graph/picture";
import { Editor, type Listener } from "./editor/editor";
import { files, nameOf, readText, uriOf } from "./files";
import { server } from "./server";

/** The three ways to show a binary. A text has only the last. */
export type Kind = "compact" | "display" | "text";

/** A larger text would take more memory than a tab has. */
const largestText = 200 << 20;
/** The endings of the files that are shown as they are. The server makes views of any other. */
export const textEndings = /\.(onnxtxt|onnxtext|onnxir|txt|log|out)$/i;

interface View {
  uri: string;
  text: string;
  error: string;
}

/** The model that the page shows, and the documents that it has been shown in. */
export class Model {
  private readonly editors = new Map<Kind, Editor>();
  /** The text as it was read, and as it was last downloaded. */
  private original: Text | undefined;
  private saved: Text | undefined;
  readonly uri: string;
  readonly name: string;
  readonly isBinary: boolean;
  kind: Kind;

  private constructor(
    readonly path: string,
    private readonly listener: Listener,
  ) {
    this.uri = uriOf(path);
    this.name = nameOf(path);
    this.isBinary = !textEndings.test(path);
    this.kind = this.isBinary ? "compact" : "text";
  }

  /** Reads a model. Throws, in plain words, if the file is none. */
  static async open(path: string, listener: Listener): Promise<Model> {
    const model = new Model(path, listener);
    const editor = await model.editorOf(model.kind);
    // A file that is named as a model opens whatever it holds, so that it can be written or repaired.
    if (/\.onnx\w*$/i.test(path)) return model;
    const picture = await server.request<Picture | null>("onnx/graph", editor.here);
    if (picture?.boxes.length === 0) {
      model.close();
      throw new Error("there is no ONNX model in this text");
    }
    return model;
  }

  /** The document that is in sight. */
  get shown(): Editor {
    return this.editors.get(this.kind) as Editor;
  }

  /** Whether the text differs from the file, which the views go on showing. */
  get isEdited(): boolean {
    return this.differsFrom(this.original);
  }

  /** Whether the text has edits that would be lost on leaving. */
  get isUnsaved(): boolean {
    return this.isEdited && this.differsFrom(this.saved ?? this.original);
  }

  /** The document that has the model with any edits. */
  get newest(): Editor {
    return (this.isEdited ? this.editors.get("text") : undefined) ?? this.shown;
  }

  markSaved(text: Text): void {
    this.saved = text;
    this.listener.onMoved(this.shown);
  }

  find(uri: string): Editor | undefined {
    return [...this.editors.values()].find(
      (each) => decodeURIComponent(each.uri) === decodeURIComponent(uri),
    );
  }

  /** Gives one of the model's documents, which is read if it has not been. */
  async editorOf(kind: Kind): Promise<Editor> {
    const { uri, text } = this.editors.has(kind) ? { uri: "", text: "" } : await this.read(kind);
    const isDump = kind === "display" || /\.onnxir$/i.test(this.path);
    const language = kind === "compact" ? "onnxcompact" : isDump ? "onnxir" : "onnxtxt";
    const editor = this.editors.get(kind) ?? new Editor(uri, text, language, kind !== "text", this.listener);
    this.editors.set(kind, editor);
    editor.element.hidden = kind !== this.kind;
    if (kind === "text") this.original ??= editor.text;
    return editor;
  }

  /** Brings a document into sight, at a place, or else from one view to the other at the same node. */
  async show(kind: Kind, place?: Position): Promise<Editor> {
    const isOtherView = kind !== this.kind && kind !== "text" && this.shown.isView;
    const position =
      place ??
      (isOtherView ? await server.request<Position | null>("onnx/otherView", this.shown.here) : null);
    const editor = await this.editorOf(kind);
    this.kind = kind;
    for (const each of this.editors.values()) each.element.hidden = each !== editor;
    if (position) editor.reveal(position);
    this.listener.onAnalysed(editor);
    return editor;
  }

  /** Reads the open views again, as when the file or the sizes have changed. */
  async reloadViews(): Promise<void> {
    for (const [kind, editor] of this.editors)
      if (editor.isView) editor.replace((await this.read(kind)).text);
  }

  close(): void {
    this.editors.forEach((each) => each.close());
  }

  private differsFrom(earlier: Text | undefined): boolean {
    return earlier !== undefined && this.editors.get("text")?.text.eq(earlier) === false;
  }

  private async read(kind: Kind): Promise<Omit<View, "error">> {
    if (!this.isBinary) {
      const file = await files.read(this.path);
      if (file.size > largestText) throw new Error("a browser opens a text of at most 200 MB");
      await server.ready();
      return { uri: this.uri, text: await readText(file) };
    }
    const method = kind === "text" ? "onnx/text" : "onnx/view";
    const params = { uri: this.uri, compact: kind === "compact" };
    const { error, ...read } = await server.atLength<View>(`Reading ${this.name}`, method, params);
    if (error) throw new Error(error);
    return read;
  }
}
