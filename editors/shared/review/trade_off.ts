// Draws what a search for the nodes to keep in float has found.

import { make } from "../elements";
import type { Point, TradeOff } from "./review";

const [width, height] = [480, 220];
const margin = { left: 52, right: 16, top: 16, bottom: 40 };

function shape(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: (Node | string)[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

function brief(number: number): string {
  return String(Number(number.toPrecision(2)));
}

/** Gives a few round numbers from 0 up to at least `most`. */
function ticks(most: number): number[] {
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = power * ([1, 2, 5].find((each) => each * power * 5 >= most) ?? 10);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, at) => at * step);
}

function describe({ floatNodes, error, time, isChosen }: Point): string {
  const speed = time === null ? "" : `, in ${brief(time)} of the time`;
  return `${isChosen ? "This result" : "Also tried"}: an error of ${brief(error)}${speed}, with ${floatNodes} in float`;
}

/** Plots the error against the time, or against the nodes in float where the results were not timed. */
function drawPlot({ budget, points }: TradeOff): SVGElement {
  const isTimed = points.every(({ time }) => time !== null);
  const across = (point: Point): number => (isTimed ? (point.time ?? 0) : point.floatNodes);
  const columns = ticks(Math.max(isTimed ? 1 : 5, ...points.map(across)));
  const rows = ticks(Math.max(budget, ...points.map(({ error }) => error), Number.EPSILON));
  const [right, bottom] = [width - margin.right, height - margin.bottom];
  const x = (value: number): number => margin.left + (value / (columns.at(-1) ?? 1)) * (right - margin.left);
  const y = (value: number): number => bottom - (value / (rows.at(-1) ?? 1)) * (bottom - margin.top);
  const label = (text: string, left: number, top: number, anchor = "middle", kind = ""): SVGElement =>
    shape("text", { x: left, y: top, "text-anchor": anchor, class: kind }, text);
  const level = (value: number, kind: string): SVGElement =>
    shape("line", { x1: margin.left, x2: right, y1: y(value), y2: y(value), class: kind });
  const dot = (left: number, top: number, kind: string, title: string): SVGElement =>
    shape(
      "circle",
      { cx: left, cy: top, r: kind === "chosen" ? 6 : 4, class: kind },
      shape("title", {}, title),
    );
  const chosen = points.filter(({ isChosen }) => isChosen);
  const path = [
    ...points.map((each) => [x(across(each)), y(each.error)]),
    ...(isTimed ? [[x(1), y(0)]] : []),
  ];
  return shape(
    "svg",
    {
      viewBox: `0 0 ${width} ${height}`,
      class: "plot",
      role: "img",
      "aria-label": points.map(describe).join(". "),
    },
    ...rows.flatMap((each) => [level(each, "grid"), label(brief(each), margin.left - 6, y(each) + 4, "end")]),
    ...columns.map((each) => label(brief(each), x(each), bottom + 16)),
    label(
      isTimed ? "Time, as a share of the original's" : "Nodes in float",
      (margin.left + right) / 2,
      height - 4,
    ),
    shape(
      "text",
      { transform: `translate(12 ${(margin.top + bottom) / 2}) rotate(-90)`, "text-anchor": "middle" },
      "Relative error",
    ),
    level(budget, "budget"),
    label("budget", right, y(budget) - 4, "end", "budget"),
    shape("polyline", { points: path.join(" ") }),
    ...(isTimed ? [dot(x(1), y(0), "", "The original"), label("original", x(1) - 2, y(0) - 10, "end")] : []),
    ...[...points.filter(({ isChosen }) => !isChosen), ...chosen].map((each) =>
      dot(x(across(each)), y(each.error), each.isChosen ? "chosen" : "", describe(each)),
    ),
    ...chosen.map((each) =>
      label(
        "this result",
        x(across(each)) - 10,
        y(each.error) + 4,
        across(each) > 0 ? "end" : "start",
        "chosen",
      ),
    ),
  );
}

function drawKept({ kept }: TradeOff): HTMLElement {
  const rows = kept.map(({ name, op, reason }) => make("li", "", make("b", "", name), ` (${op}): ${reason}`));
  const title = `${kept.length.toLocaleString("en")} ${kept.length === 1 ? "node stays" : "nodes stay"} in float`;
  const details = make("details", "kept", make("summary", "", title), make("ul", "", ...rows));
  details.open = true;
  return details;
}

export function drawTradeOff(tradeOff: TradeOff): HTMLElement {
  return make(
    "section",
    "figures",
    ...(tradeOff.points.length > 0 ? [drawPlot(tradeOff)] : []),
    ...(tradeOff.kept.length > 0 ? [drawKept(tradeOff)] : []),
  );
}

/** Gives the row of the table of measures for the time of a run, if it was measured. */
export function timeRows({ secondsBefore, secondsAfter }: TradeOff): string[][] {
  if (!secondsBefore || !secondsAfter) return [];
  const spelt = (seconds: number): string =>
    `${Number((1000 * seconds).toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 4 })} ms`;
  const change = Math.round(100 * (secondsAfter / secondsBefore - 1));
  return [
    [
      "Time on one thread",
      spelt(secondsBefore),
      spelt(secondsAfter),
      `${change > 0 ? "+" : "−"}${Math.abs(change)}%`,
    ],
  ];
}
