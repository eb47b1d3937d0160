// What passes between the server, a review and its owner. docs/requests.md describes `onnx/rewrite`.

export interface Line {
  kind: "same" | "removed" | "added";
  pieces: string[];
}

export interface Section {
  title: string;
  isDetail: boolean;
  added: number;
  removed: number;
  changed: number;
  runs: { isFolded: boolean; lines: Line[] }[];
}

export interface Point {
  floatNodes: number;
  error: number;
  time: number | null;
  isChosen: boolean;
}

export interface TradeOff {
  budget: number;
  points: Point[];
  kept: { name: string; op: string; reason: string }[];
  secondsBefore: number | null;
  secondsAfter: number | null;
}

export interface Reviewed {
  isChanged: boolean;
  verified: boolean;
  verdict: string;
  warnings: string[];
  review: {
    changes: { change: string; count: number }[];
    measures: { name: string; before: string; after: string; change: string }[];
    sizes: string;
    sections: Section[];
    fitsText: boolean;
    tradeOff: TradeOff | null;
  };
}

export type Answer = "apply" | "saveAs" | "download" | "discard" | "again" | "reveal";

/** All that a page shows. */
export interface Page {
  title: string;
  /** The answers that are offered, the likeliest first. */
  answers: Answer[];
  /** Says what the answers do, or why one is not offered. */
  hint: string;
  isBusy: boolean;
  outcome: { reviewed: Reviewed } | { refusal: string };
}

/** The outcome is sent only to a page that has just loaded. */
export type ToPage = Page | Omit<Page, "outcome">;
export type FromPage = Answer | "ready";
