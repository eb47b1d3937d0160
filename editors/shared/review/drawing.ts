// Draws the review of a rewrite.

import { make } from "../elements";
import type { Answer, Line, Page, Reviewed, Section, ToPage } from "./review";
import { drawTradeOff, timeRows } from "./trade_off";

/** A long difference is drawn this many lines at a time. */
const linesAtOnce = 500;
const labels: Record<Answer, string> = {
  apply: "Apply",
  saveAs: "Save As…",
  download: "Download",
  discard: "Discard",
  again: "Rewrite Again",
  reveal: "Go to the Node",
};

function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}`;
}

function drawLine({ kind, pieces }: Line): HTMLElement {
  const tag = kind === "added" ? "ins" : kind === "removed" ? "del" : "div";
  return make(tag, "line", ...pieces.map((piece, at) => (at % 2 ? make("mark", "", piece) : piece)));
}

/** Makes a button that gives way to what it stands for. */
function fold(label: string, unfolded: () => Node[]): HTMLElement {
  const button = make("button", "fold", label);
  button.onclick = () => button.replaceWith(...unfolded());
  return button;
}

/** Draws the first of some rows, and a fold for the rest. */
function drawRows(rows: (() => Node)[]): Node[] {
  const rest = rows.slice(linesAtOnce);
  const drawn = rows.slice(0, linesAtOnce).map((draw) => draw());
  return rest.length > 0 ? [...drawn, fold(counted(rest.length, "more lines"), () => drawRows(rest))] : drawn;
}

function drawSection(section: Section): HTMLElement {
  const rowsOf = (lines: Line[]): (() => Node)[] => lines.map((line) => () => drawLine(line));
  const rows = section.runs.flatMap(({ isFolded, lines }) =>
    isFolded
      ? [() => fold(counted(lines.length, "unchanged lines"), () => drawRows(rowsOf(lines)))]
      : rowsOf(lines),
  );
  const counts = (["removed", "added", "changed"] as const)
    .filter((kind) => section[kind] > 0)
    .map((kind) => counted(section[kind], kind));
  const details = make(
    "details",
    "",
    make("summary", "", make("b", "", section.title), make("span", "faint", counts.join(", "))),
    make("div", "lines", ...drawRows(rows)),
  );
  details.open = !section.isDetail;
  return details;
}

function table(head: string[], rows: string[][]): HTMLElement {
  const row = (tag: "th" | "td", cells: string[]): Node =>
    make("tr", "", ...cells.map((cell) => make(tag, "", cell)));
  return make("table", "", row("th", head), ...rows.map((cells) => row("td", cells)));
}

function banner(mood: string, [first = "", ...rest]: string[]): HTMLElement {
  const lines = rest.map((line) => make("p", "", line));
  // The sizes that follow a verdict may have long names, and would bury it.
  const [verdict = "", ...sizes] = first.split(/(?=, at )/);
  return make("section", `banner ${mood}`, make("p", "", make("b", "", verdict), ...sizes), ...lines);
}

function drawReviewed({ verified, verdict, warnings, review }: Reviewed): Node[] {
  const changes = table(
    ["What changed", "Count"],
    review.changes.map(({ change, count }) => [change, count.toLocaleString("en")]),
  );
  const measures = table(
    ["", "Before", "After", ""],
    [
      ...review.measures.map(({ name, before, after, change }) => [name, before, after, change]),
      ...(review.tradeOff ? timeRows(review.tradeOff) : []),
    ],
  );
  const sizes = review.sizes ? [make("p", "faint", `Costs are at ${review.sizes}.`)] : [];
  const notes = warnings.map((note) => `${note.charAt(0).toUpperCase()}${note.slice(1)}.`);
  return [
    banner(verified ? "good" : "doubtful", verdict.trim().split("\n")),
    ...(review.tradeOff ? [drawTradeOff(review.tradeOff)] : []),
    make("section", "figures", changes, make("div", "", measures, ...sizes)),
    ...(notes.length > 0 ? [make("ul", "notes", ...notes.map((note) => make("li", "", note)))] : []),
    ...review.sections.map(drawSection),
  ];
}

function drawHeader(
  { title, answers, hint, isBusy }: Omit<Page, "outcome">,
  isRefusal: boolean,
  send: (answer: Answer) => void,
): Node[] {
  const buttons = answers.map((answer, at) => {
    const label = isRefusal && answer === "discard" ? "Close" : labels[answer];
    const button = make("button", at === 0 ? "primary" : "", label);
    button.disabled = isBusy;
    button.onclick = () => send(answer);
    return button;
  });
  const status = make("p", "faint", hint);
  status.role = "status";
  return [make("div", "", make("h1", "", title), status), make("nav", "", ...buttons)];
}

/** Fills `root` with a review, and gives the function that draws each new state of it. */
export function mountReview(root: HTMLElement, send: (answer: Answer) => void): (page: ToPage) => void {
  const [header, body] = [make("header", ""), make("div", "outcome")];
  root.classList.add("review");
  root.replaceChildren(header, body);
  let isRefusal = false;
  return (page) => {
    if ("outcome" in page) {
      const { outcome } = page;
      isRefusal = "refusal" in outcome;
      body.replaceChildren(
        ...("refusal" in outcome
          ? [banner("bad", ["The rewrite was refused.", outcome.refusal])]
          : drawReviewed(outcome.reviewed)),
      );
    }
    header.replaceChildren(...drawHeader(page, isRefusal, send));
  };
}
