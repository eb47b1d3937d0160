// Colours a text: its words by their spelling at once, and then by their meaning, which the server knows.

import { StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import type { Text } from "@codemirror/state";
import { Decoration, type DecorationSet, WidgetType } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import type { InlayHint, Range, SemanticTokens, SemanticTokensOptions } from "vscode-languageclient";

import { make } from "../../../shared/elements";
import { server } from "../server";
import { offsetOf } from "./positions";

const words: [RegExp, string | null][] = [
  [/^#.*/, "comment"],
  [/^"([^"\\]|\\.)*"?|^'([^'\\]|\\.)*'/, "string"],
  [/^-?(\d+(\.\d*)?([eE][-+]?\d+)?|inf|nan)\b/, "number"],
  [/^(b?float|double|u?int|bool|string|complex|b?f(?=\d)|[iu](?=\d))(\d\w*)?(?=\[)/, "typeName"],
  [/^(FLOAT|DOUBLE|BFLOAT|U?INT|BOOL|STRING|COMPLEX)\w*(?=[,>])/, "typeName"],
  [/^[\w.]+/, null],
];

export const spelling = [
  StreamLanguage.define({
    token(line) {
      if (line.eatSpace()) return null;
      const isFirst = line.column() === line.indentation();
      if (isFirst && line.match(/^(graph|function|input|output|weight|size|return)\b(?!\s*[=,])/))
        return "keyword";
      if (isFirst && line.match(/^[^\s=("#]+:(?=$| as | \d+ \w)/)) return "heading";
      for (const [pattern, kind] of words) if (line.match(pattern)) return kind;
      line.next();
      return null;
    },
    languageData: { commentTokens: { line: "#" } },
  }),
  syntaxHighlighting(classHighlighter),
];

class Hint extends WidgetType {
  constructor(private readonly label: string) {
    super();
  }

  override eq(other: Hint): boolean {
    return this.label === other.label;
  }

  toDOM(): HTMLElement {
    return make("span", "hint", this.label);
  }
}

/** Asks for the colours and the inlay hints of a part of a document, which must have the text `text`. */
export async function meaningsOf(uri: string, text: Text, range: Range): Promise<DecorationSet> {
  const params = { textDocument: { uri }, range };
  const [tokens, hints] = await Promise.all([
    server.request<SemanticTokens | null>("textDocument/semanticTokens/range", params),
    server.request<InlayHint[] | null>("textDocument/inlayHint", params),
  ]);
  const { legend } = server.client.serverCapabilities?.semanticTokensProvider as SemanticTokensOptions;
  const found = (hints ?? []).map(({ position, label, paddingRight }) =>
    Decoration.widget({ widget: new Hint(label as string), side: paddingRight ? -1 : 1 }).range(
      offsetOf(text, position),
    ),
  );
  const place = { line: 0, character: 0 };
  for (let at = 0; at < (tokens?.data.length ?? 0); at += 5) {
    const [down = 0, right = 0, length = 0, kind = 0] = tokens?.data.slice(at, at + 4) ?? [];
    place.line += down;
    place.character = right + (down === 0 ? place.character : 0);
    const start = offsetOf(text, place);
    if (length > 0)
      found.push(
        Decoration.mark({ class: `meaning-${legend.tokenTypes[kind]}` }).range(start, start + length),
      );
  }
  return Decoration.set(found, true);
}
