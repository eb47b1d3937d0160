// The server's hover, under the pointer or at the cursor.

import { LSPPlugin } from "@codemirror/lsp-client";
import { activateHover, type EditorView, hoverTooltip, type Tooltip } from "@codemirror/view";
import type { Hover, MarkupContent } from "vscode-languageclient";

import { make } from "../../../shared/elements";
import { offsetOf } from "./positions";

async function ask(view: EditorView, offset: number): Promise<Tooltip | null> {
  const plugin = LSPPlugin.get(view);
  if (!plugin) return null;
  plugin.client.sync();
  const hover = await plugin.client.request<object, Hover | null>("textDocument/hover", {
    textDocument: { uri: plugin.uri },
    position: plugin.toPosition(offset),
  });
  if (!hover) return null;
  const dom = make("div", "cm-lsp-hover-tooltip cm-lsp-documentation");
  dom.innerHTML = plugin.docToHTML(hover.contents as MarkupContent);
  const [pos = offset, end = offset] = hover.range
    ? [hover.range.start, hover.range.end].map((each) => offsetOf(view.state.doc, each))
    : [];
  return { pos, end, above: true, create: () => ({ dom }) };
}

/** The answer that `describe` is showing, which needs no second request. */
let answer: Tooltip | null | undefined;

export const hovers = hoverTooltip((view, offset) => (answer === undefined ? ask(view, offset) : answer), {
  hideOn: ({ docChanged }) => docChanged,
});

/**
 * Shows the hover at the cursor. The answer is fetched first, since CodeMirror drops a hover that it is waiting for
 * on any change to the view, such as its taking the focus, and asks again only where the pointer is.
 */
export async function describe(view: EditorView): Promise<void> {
  const { doc, selection } = view.state;
  const found = await ask(view, selection.main.head);
  if (view.state.doc !== doc || !view.state.selection.eq(selection)) return;
  answer = found;
  activateHover(view, selection.main.head, 1, {
    until: (change) => change.docChanged || change.selection !== undefined,
  });
  answer = undefined;
}
