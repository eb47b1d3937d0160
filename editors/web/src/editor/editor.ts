import { acceptCompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { foldEffect, foldGutter, foldKeymap, foldService } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import {
  findReferencesKeymap,
  formatKeymap,
  jumpToDefinition,
  jumpToDefinitionKeymap,
  renameKeymap,
} from "@codemirror/lsp-client";
import { search, searchKeymap } from "@codemirror/search";
import {
  Compartment,
  EditorState,
  type Extension,
  StateEffect,
  StateField,
  type Text,
} from "@codemirror/state";
import {
  Decoration,
  type DecorationSet,
  drawSelection,
  EditorView,
  highlightActiveLine,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  tooltips,
  type ViewUpdate,
} from "@codemirror/view";
import type {
  Diagnostic,
  FoldingRange,
  Position,
  PublishDiagnosticsParams,
  Range,
  TextEdit,
} from "vscode-languageclient";

import { find, make } from "../../../shared/elements";
import { server } from "../server";
import { meaningsOf, spelling } from "./colours";
import { offsetOf, positionOf } from "./positions";

/** The server is told of an edit or a scroll after this many quiet milliseconds. */
const settleTime = 60;
export const severities = ["error", "error", "warning", "info", "hint"] as const;

/** What every text on the page has, whether or not the server knows it. */
export const basics: Extension = [
  spelling,
  lineNumbers(),
  highlightSpecialChars(),
  drawSelection(),
  search({ top: true }),
  keymap.of([...searchKeymap, ...defaultKeymap]),
];

const setMeanings = StateEffect.define<DecorationSet>();
const meanings = StateField.define<DecorationSet>({
  create: () => Decoration.none,
  update: (old, { effects, changes }) =>
    effects.find((each) => each.is(setMeanings))?.value ?? old.map(changes),
  provide: (field) => EditorView.decorations.from(field),
});

const clickToProducer = EditorView.domEventHandlers({
  mousedown(event, view) {
    const anchor = event.ctrlKey || event.metaKey ? view.posAtCoords(event) : null;
    if (anchor === null) return false;
    view.dispatch({ selection: { anchor } });
    return jumpToDefinition(view);
  },
});

export interface Listener {
  /** The server has analysed the text as it is now. */
  onAnalysed(editor: Editor): void;
  onMoved(editor: Editor): void;
}

/** One document that the server has open: a view of a model, or a text to edit. */
export class Editor {
  readonly element = make("div", "");
  readonly view: EditorView;
  problems: Diagnostic[] = [];
  private readonly folds = new Compartment();
  /** The text that the folds were found in. */
  private folded: Text | undefined;
  private timer: number | undefined;

  constructor(
    readonly uri: string,
    text: string,
    language: "onnxtxt" | "onnxir" | "onnxcompact",
    readonly isView: boolean,
    private readonly listener: Listener,
  ) {
    this.element.style.height = "100%";
    this.view = new EditorView({
      parent: find("editors").appendChild(this.element),
      doc: text,
      extensions: [
        keymap.of([
          { key: "Tab", run: acceptCompletion },
          ...jumpToDefinitionKeymap,
          ...findReferencesKeymap,
          ...foldKeymap,
        ]),
        isView ? [] : [history(), keymap.of([...historyKeymap, ...renameKeymap, ...formatKeymap])],
        server.client.plugin(uri, language),
        basics,
        meanings,
        this.folds.of([]),
        foldGutter({ foldingChanged: ({ transactions }) => transactions.some((each) => each.reconfigured) }),
        highlightActiveLine(),
        clickToProducer,
        tooltips({ tooltipSpace: ({ dom }) => dom.getBoundingClientRect() }),
        EditorState.readOnly.of(isView),
        // A phone shows no keyboard for a view.
        EditorView.contentAttributes.of({
          "aria-label": "The model",
          ...(isView ? { inputmode: "none" } : {}),
        }),
        EditorView.updateListener.of((update) => this.follow(update)),
      ],
    });
  }

  get text(): Text {
    return this.view.state.doc;
  }

  /** Gives the parameters that name the document, its cursor and its selection in a request. */
  get here(): { textDocument: { uri: string }; position: Position; range: Range } {
    const { from, to, head } = this.view.state.selection.main;
    return {
      textDocument: { uri: this.uri },
      position: positionOf(this.text, head),
      range: this.rangeOf(from, to),
    };
  }

  reveal(position: Position): void {
    const anchor = offsetOf(this.text, position);
    this.view.dispatch({
      selection: { anchor },
      effects: EditorView.scrollIntoView(anchor, { y: "center", x: "nearest" }),
    });
  }

  /** Makes some edits as one step to undo. Throws unless the text is still the one that they are for. */
  apply(edits: TextEdit[], text: Text): void {
    if (!text.eq(this.text)) throw new Error("the text was edited meanwhile");
    const changes = edits.map(({ range, newText }) => ({
      from: offsetOf(text, range.start),
      to: offsetOf(text, range.end),
      insert: newText,
    }));
    this.view.dispatch({ changes, annotations: isolateHistory.of("full") });
  }

  /** Replaces a view's text, and keeps the cursor's place. */
  replace(insert: string): void {
    const { position } = this.here;
    if (insert === this.text.toString()) return;
    this.view.dispatch({ changes: { from: 0, to: this.text.length, insert } });
    this.folded = undefined;
    this.reveal(position);
    server.client.sync();
  }

  take({ version, diagnostics }: PublishDiagnosticsParams): void {
    const known = server.client.workspace.getFile(this.uri);
    if (version !== known?.version || known?.doc !== this.text) return;
    this.problems = diagnostics;
    const marks = diagnostics.map(({ range, severity = 1, message }) => ({
      from: offsetOf(this.text, range.start),
      to: offsetOf(this.text, range.end),
      severity: severities[severity],
      message: message as string,
    }));
    this.view.dispatch(setDiagnostics(this.view.state, marks));
    this.listener.onAnalysed(this);
    this.decorateSoon();
  }

  close(): void {
    clearTimeout(this.timer);
    this.view.destroy();
    this.element.remove();
  }

  private rangeOf(from: number, to: number): Range {
    return { start: positionOf(this.text, from), end: positionOf(this.text, to) };
  }

  private follow({ docChanged, viewportChanged, selectionSet }: ViewUpdate): void {
    if (docChanged || viewportChanged) this.decorateSoon();
    if (docChanged || selectionSet) this.listener.onMoved(this);
  }

  private decorateSoon(): void {
    clearTimeout(this.timer);
    // A text that cannot be decorated is still of use, and a crash has been reported elsewhere.
    this.timer = setTimeout(() => void this.decorate().catch(() => undefined), settleTime);
  }

  private async decorate(): Promise<void> {
    const { text, view } = this;
    if (text !== this.folded) void this.findFolds(text).catch(() => undefined);
    const found = await meaningsOf(this.uri, text, this.rangeOf(view.viewport.from, view.viewport.to));
    if (text === this.text) view.dispatch({ effects: setMeanings.of(found) });
  }

  private async findFolds(text: Text): Promise<void> {
    const isFirst = this.folded === undefined;
    this.folded = text;
    const folds = (await server.request<FoldingRange[] | null>("textDocument/foldingRange", this.here)) ?? [];
    if (text !== this.text) return;
    const spanOf = ({ startLine, endLine }: FoldingRange): { from: number; to: number } => ({
      from: text.line(startLine + 1).to,
      to: text.line(endLine + 1).to,
    });
    const spans = new Map(folds.map(spanOf).map((span) => [span.from, span]));
    // The server gives this kind to the lines that their heading says all of. The reader may be among them by now.
    const { head } = this.view.state.selection.main;
    const closed = (isFirst ? folds.filter(({ kind }) => kind === "imports") : [])
      .map(spanOf)
      .filter(({ from, to }) => head <= from || to < head);
    this.view.dispatch({
      effects: [
        this.folds.reconfigure(
          foldService.of(({ doc }, _, end) => (doc === text ? (spans.get(end) ?? null) : null)),
        ),
        ...closed.map((each) => foldEffect.of(each)),
      ],
    });
  }
}
