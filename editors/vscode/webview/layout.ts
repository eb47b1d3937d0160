import ELK, { type ElkExtendedEdge, type ElkNode } from "elkjs/lib/elk-api";

import type { Box, Picture } from "../src/picture";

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
  edges: { points: Point[]; label: Point }[];
}

export const metrics = { title: 26, line: 15, padding: 10, titleFont: 13, lineFont: 11 };

const ruler = new OffscreenCanvas(1, 1).getContext("2d");

function widthOf(text: string, font: string): number {
  if (!ruler) return 8 * text.length;
  ruler.font = `${font}px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

export function titleOf(box: Box): string {
  return box.kind === "frame" ? `▾ ${box.title}` : box.fold ? `▸ ${box.title}` : box.title;
}

export function linesOf(box: Box): string[] {
  return box.beyond > 0 ? [...box.lines, `+${box.beyond} more: click to go there`] : box.lines;
}

function shapeOf(box: Box, at: number): ElkNode {
  const lines = linesOf(box);
  const widths = [
    widthOf(titleOf(box), `600 ${metrics.titleFont}`),
    ...lines.map((line) => widthOf(line, String(metrics.lineFont))),
  ];
  const width = Math.max(40, ...widths) + 2 * metrics.padding;
  if (box.kind !== "frame")
    return {
      id: String(at),
      width,
      height: metrics.title + lines.length * metrics.line + (lines.length ? 4 : 0),
    };
  const layoutOptions = {
    ...spacing,
    "elk.padding": "[top=32,left=12,bottom=12,right=12]",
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

// A webview's worker can only come from a blob.
const engine = fetch(document.body.dataset.layout ?? "")
  .then((response) => response.blob())
  .then((script) => new ELK({ workerFactory: () => new Worker(URL.createObjectURL(script)) }));

export async function layOut(picture: Picture): Promise<Layout> {
  const shapes = picture.boxes.map(shapeOf);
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
  const placed = await (await engine).layout(root);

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
