// Turns the server's Markdown into elements. It has a model's names in it, so nothing there may load or run.

import purify from "dompurify";
import { marked } from "marked";

const place = /^((?:onnx|file):[^#]*)#L(\d+),(\d+)$/;
const allowed = {
  ALLOWED_TAGS:
    "a b blockquote br code em h1 h2 h3 h4 hr li ol p pre span strong table tbody td th thead tr ul".split(
      " ",
    ),
  ALLOWED_ATTR: ["align", "href"],
  ALLOW_DATA_ATTR: false,
  ADD_URI_SAFE_ATTR: ["align"],
  // The only links are those to a place in the model.
  ALLOWED_URI_REGEXP: place,
};

export function sanitized(html: string): string {
  return purify.sanitize(html, allowed);
}

export function rendered(markdown: string): Node {
  return purify.sanitize(marked.parse(markdown, { async: false }), {
    ...allowed,
    RETURN_DOM_FRAGMENT: true,
  }) as Node;
}

/** Calls `go` when the reader follows a link to a place in a document. */
export function followLinks(go: (uri: string, position: { line: number; character: number }) => void): void {
  document.addEventListener("click", (event) => {
    const [, uri, line, column] =
      place.exec((event.target as Element).closest("a")?.getAttribute("href") ?? "") ?? [];
    if (!uri) return;
    event.preventDefault();
    go(uri, { line: Number(line) - 1, character: Number(column) - 1 });
  });
}
