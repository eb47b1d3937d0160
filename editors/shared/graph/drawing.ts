import type { Box, Picture } from "./picture";
import { type Area, type Layout, linesOf, metrics, type Point, titleOf } from "./layout";

/** Makes an SVG element. A model's text only ever becomes a text node in it, and never markup. */
function element(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: (Node | string)[]
): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

function drawBox(box: Box, at: number, picture: Picture, layout: Layout): SVGElement {
  const { x, y, width, height } = layout.boxes[at] ?? layout.size;
  const isEnd = box.kind === "input" || box.kind === "output";
  const left = layout.indents[at] ?? metrics.padding;
  const faults = [box.error, ...box.findings.map(({ message }) => message)].filter(Boolean);
  const isError = box.error !== "" || box.findings.some(({ kind }) => kind === "run-failed");
  const severity = isError ? "error" : faults.length > 0 && "warning";
  const classes = ["box", box.kind, box.family && `family-${box.family}`, severity].filter(Boolean).join(" ");
  const drawn = element(
    "g",
    {
      id: `box-${at}`,
      class: classes,
      role: "option",
      "aria-label": box.title,
      "data-box": at,
      transform: `translate(${x},${y})`,
    },
    ...(severity ? [element("title", {}, faults.join("\n"))] : []),
    element("rect", { width, height, rx: isEnd ? 13 : 5 }),
    element("text", { class: "title", x: left, y: 17.5 }, titleOf(box, picture)),
    ...linesOf(box).map((line, row) =>
      element("text", { class: "line", x: left, y: metrics.title + 8 + row * metrics.line }, line),
    ),
    ...(severity
      ? [element("circle", { cx: width, r: 7 }), element("text", { class: "mark", x: width, y: 4 }, "!")]
      : []),
  );
  if (box.heat !== undefined) tint(drawn, box.heat);
  return drawn;
}

function tint(drawn: SVGElement, heat: number): void {
  drawn.classList.add("tinted");
  // The root keeps a small share in sight beside the largest.
  drawn.style.setProperty("--heat", String(Math.sqrt(heat)));
}

const legendHeight = 52;

/** Draws a tint's legend just above a drawing, with a ramp that is coloured as the boxes are. */
function drawLegend({ title, most }: NonNullable<Picture["legend"]>): SVGElement {
  const [steps, step, left] = [12, 10, 24];
  const ramp = Array.from({ length: steps }, (_, at) => {
    const swatch = element("g", {}, element("rect", { x: left + at * step, y: 30, width: step, height: 10 }));
    tint(swatch, at / (steps - 1));
    return swatch;
  });
  return element(
    "g",
    { class: "legend", transform: `translate(0,${-legendHeight})` },
    element("text", { class: "title", x: 12, y: 20 }, title),
    element("text", { x: 12, y: 39 }, most ? "0" : "none in sight"),
    ...(most ? [...ramp, element("text", { x: left + steps * step + 6, y: 39 }, most)] : []),
  );
}

/** Spells the SVG path through some points, with its corners rounded. */
function pathOf(points: Point[]): string {
  const towards = (from: Point, to: Point): string => {
    const share = Math.min(0.5, 7 / Math.hypot(to.x - from.x, to.y - from.y));
    return `${from.x + (to.x - from.x) * share},${from.y + (to.y - from.y) * share}`;
  };
  return points
    .map((point, at) => {
      const [before, after] = [points[at - 1], points[at + 1]];
      if (!before || !after) return `${before ? "L" : "M"}${point.x},${point.y}`;
      return `L${towards(point, before)}Q${point.x},${point.y} ${towards(point, after)}`;
    })
    .join("");
}

export function draw(picture: Picture, layout: Layout): SVGElement {
  const boxes = picture.boxes.map((box, at) => drawBox(box, at, picture, layout));
  const edges = layout.edges.flatMap(({ points, label }, at) => [
    element("path", { class: "edge", d: pathOf(points), "marker-end": "url(#arrow)" }),
    element("text", { class: "shape", x: label.x, y: label.y + 10 }, picture.edges[at]?.label ?? ""),
  ]);
  const arrow = element(
    "marker",
    { id: "arrow", markerWidth: 6, markerHeight: 6, refX: 6, refY: 3, orient: "auto" },
    element("path", { d: "M0,0L6,3L0,6z" }),
  );
  const isFrame = (box: SVGElement): boolean => box.classList.contains("frame");
  return element("g", {}, arrow, ...boxes.filter(isFrame), ...edges, ...boxes.filter((box) => !isFrame(box)));
}

/** Writes the drawing as an SVG file that stands alone, with its legend and in the colours that are on screen. */
export function toSvg(drawing: SVGElement, size: Area, { legend }: Picture): string {
  // The legend is in the page for as long as it takes to measure it and to read its colours.
  const key = legend && drawing.appendChild(drawLegend(legend) as SVGGElement);
  const top = key ? legendHeight : 0;
  const width = Math.ceil(Math.max(size.width, key ? key.getBBox().width + 24 : 0));
  const height = size.height + top;
  const copy = drawing.cloneNode(true) as SVGElement;
  copy.setAttribute("transform", `translate(0,${top})`);
  const copies = copy.querySelectorAll("*");
  // Few viewers know the notation that a mixed colour is computed to, so a pixel says what it is.
  const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const plain = (colour: string): string => {
    if (!pixel || colour === "none") return colour;
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
    return `rgb(${pixel.getImageData(0, 0, 1, 1).data.slice(0, 3).join()})`;
  };
  // The selection's outline belongs to the screen, and not to the picture.
  const selected = drawing.querySelector('[aria-selected="true"]');
  selected?.setAttribute("aria-selected", "false");
  drawing.querySelectorAll("*").forEach((original, at) => {
    const style = getComputedStyle(original);
    for (const name of ["fill", "stroke"])
      copies[at]?.setAttribute(name, plain(style.getPropertyValue(name)));
    for (const name of ["fill-opacity", "stroke-width", "font-size", "font-weight", "text-anchor"])
      copies[at]?.setAttribute(name, style.getPropertyValue(name));
  });
  selected?.setAttribute("aria-selected", "true");
  key?.remove();
  copies.forEach((each) => each.removeAttribute("aria-selected"));
  const { fontFamily, backgroundColor } = getComputedStyle(document.body);
  const background = element("rect", { width, height, fill: backgroundColor });
  return new XMLSerializer().serializeToString(
    element(
      "svg",
      { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": fontFamily },
      background,
      copy,
    ),
  );
}
