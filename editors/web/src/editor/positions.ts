// Converts between the protocol's positions and the editor component's offsets.

import type { Text } from "@codemirror/state";
import type { Position } from "vscode-languageclient";

export function offsetOf(text: Text, { line, character }: Position): number {
  if (line >= text.lines) return text.length;
  const { from, to } = text.line(line + 1);
  return Math.min(to, from + character);
}

export function positionOf(text: Text, offset: number): Position {
  const { number, from } = text.lineAt(offset);
  return { line: number - 1, character: offset - from };
}
