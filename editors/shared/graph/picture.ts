// What passes between the server, a graph and its owner. docs/requests.md describes `onnx/graph`.

export interface Position {
  line: number;
  character: number;
}

export interface Box {
  id: string;
  kind: "input" | "output" | "node" | "module" | "frame";
  parent: number;
  title: string;
  lines: string[];
  family: string;
  fold: string;
  error: string;
  findings: { kind: "run-failed" | "non-finite" | "run-difference"; message: string }[];
  beyond: number;
  isDetail: boolean;
  heat?: number;
  range: { start: Position; end: Position };
}

export interface Picture {
  boxes: Box[];
  edges: { from: number; to: number; label: string }[];
  selected: number;
  centre: string;
  leftOut: number;
  opened: string[];
  error: string;
  matches?: number;
  tints: string[];
  tint?: string;
  legend?: { title: string; most: string };
}

/** What the reader has done in a graph. */
export type Gesture =
  | { kind: "select"; box: Box }
  | { kind: "fold"; id: string; isOpen: boolean }
  | { kind: "details"; details: boolean; centre: string }
  | { kind: "search"; search: string; match: number }
  | { kind: "tint"; tint: string }
  | { kind: "export"; svg: string };
