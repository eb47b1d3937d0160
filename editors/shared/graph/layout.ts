import type { ELK, ElkExtendedEdge, ElkNode } from "elkjs/lib/elk-api";

import type { Box, Picture } from "./picture";

export interface Point {
  x: number;
  y: number;
}

export interface Area extends Point {
  width: number;
  height: number;
}

/** Where each box and edge of a picture goes, in their order. */
export interface Layout {
  size: Area;
  boxes: Area[];
  /** How far each box's title is from its left edge. */
  indents: number[];
  edges: { points: Point[]; label: Point }[];
}

export const metrics = { title: 26, line: 15, padding: 10, titleFont: 13, lineFont: 11 };

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

function widthOf(text: string, font: string): number {
  if (!ruler) return 8 * text.length;
  ruler.font = `${font}px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

export function isOpen({ fold }: Box, { boxes }: Picture): boolean {
  return boxes.some((each) => each.kind === "frame" && each.fold === fold);
}

export function titleOf(box: Box, picture: Picture): string {
  return box.fold ? `${isOpen(box, picture) ? "▾" : "▸"} ${box.title}` : box.title;
}

function titleWidth(box: Box, picture: Picture): number {
  return widthOf(titleOf(box, picture), `600 ${metrics.titleFont}`);
}

export function linesOf(box: Box): string[] {
  return box.beyond > 0 ? [...box.lines, `+${box.beyond} more: click to go there`] : box.lines;
}

/** A frame that is `roomy` keeps its boxes, and so its edges, to the right of its title. */
function shapeOf(box: Box, at: number, picture: Picture, isRoomy: boolean): ElkNode {
  const lines = linesOf(box);
  const widths = [titleWidth(box, picture), ...lines.map((line) => widthOf(line, String(metrics.lineFont)))];
  const width = Math.max(40, ...widths) + 2 * metrics.padding;
  if (box.kind !== "frame")
    return {
      id: String(at),
      width,
      height: metrics.title + lines.length * metrics.line + (lines.length ? 4 : 0),
    };
  const layoutOptions = {
    ...spacing,
    "elk.padding": `[top=32,left=${isRoomy ? width : 12},bottom=12,right=12]`,
    "elk.nodeSize.constraints": "MINIMUM_SIZE",
    "elk.nodeSize.minimum": `(${metrics.title},${width})`,
  };
  return { id: String(at), children: [], layoutOptions };
}

const spacing = {
  "elk.layered.spacing.nodeNodeBetweenLayers": "10",
  "elk.layered.spacing.edgeNodeBetweenLayers": "10",
  "elk.spacing.nodeNode": "24",
  "elk.spacing.edgeLabel": "4",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
};

/** Finds the first place along the top of a frame where no edge crosses its title. */
function indentOf(frame: Area, width: number, edges: Layout["edges"]): number | undefined {
  const row = frame.y + metrics.title / 2;
  const crossings = edges.flatMap(({ points }) =>
    points.flatMap((point, at) =>
      point.y <= row !== (points[at + 1] ?? point).y <= row ? [point.x - frame.x] : [],
    ),
  );
  const margin = metrics.padding / 2;
  return [metrics.padding, ...crossings.map((x) => x + margin + 1).filter((x) => x > metrics.padding)]
    .sort((a, b) => a - b)
    .find(
      (left) =>
        left + width <= frame.width - margin &&
        crossings.every((x) => x < left - margin || x > left + width + margin),
    );
}

export async function layOut(engine: ELK, picture: Picture, roomy = new Set<number>()): Promise<Layout> {
  const placed = await place(engine, picture, roomy);
  const indents = placed.boxes.map((area, at) => {
    const box = picture.boxes[at];
    return box?.kind === "frame" ? indentOf(area, titleWidth(box, picture), placed.edges) : metrics.padding;
  });
  const crowded = [...indents.keys()].filter((at) => indents[at] === undefined && !roomy.has(at));
  if (crowded.length > 0) return layOut(engine, picture, new Set([...roomy, ...crowded]));
  return { ...placed, indents: indents.map((each) => each ?? metrics.padding) };
}

async function place(engine: ELK, picture: Picture, roomy: Set<number>): Promise<Omit<Layout, "indents">> {
  const shapes = picture.boxes.map((box, at) => shapeOf(box, at, picture, roomy.has(at)));
  const edges = picture.edges.map(({ from, to, label }, at): ElkExtendedEdge => ({
    id: `edge ${at}`,
    sources: [String(from)],
    targets: [String(to)],
    labels: [{ text: label || " ", width: widthOf(label, String(metrics.lineFont)), height: 12 }],
  }));
  const root: ElkNode = {
    id: "root",
    children: [],
    edges,
    layoutOptions: {
      ...spacing,
      "elk.algorithm": "layered",
      "elk.direction": "DOWN",
      "elk.hierarchyHandling": "INCLUDE_CHILDREN",
      "elk.json.shapeCoords": "ROOT",
      "elk.json.edgeCoords": "ROOT",
    },
  };
  shapes.forEach((shape, at) => (shapes[picture.boxes[at]?.parent ?? -1] ?? root).children?.push(shape));
  const placed = await engine.layout(root);

  const areaOf = ({ x = 0, y = 0, width = 0, height = 0 }: Partial<Area> = {}): Area => ({
    x,
    y,
    width,
    height,
  });
  const boxes: Area[] = [];
  const collect = (shape: ElkNode): void => {
    boxes[Number(shape.id)] = areaOf(shape);
    shape.children?.forEach(collect);
  };
  placed.children?.forEach(collect);
  return {
    size: areaOf(placed),
    boxes,
    edges: (placed.edges ?? []).map(({ sections = [], labels = [] }) => ({
      points: sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [
        startPoint,
        ...bendPoints,
        endPoint,
      ]),
      label: areaOf(labels[0]),
    })),
  };
}
