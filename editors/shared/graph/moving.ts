import type { Picture } from "./picture";
import type { Layout } from "./layout";

/**
 * Finds the box that an arrow key moves to, or -1. Up and down follow edges. Left and right go round the other
 * boxes that the last such move, from the box `from`, could have led to. If there are none, they go to the
 * nearest box on that side.
 */
export function neighbour(key: string, picture: Picture, layout: Layout, from: number): number {
  const { selected, boxes, edges } = picture;
  const here = layout.boxes[selected];
  if (!here) return boxes.findIndex((box) => box.kind !== "frame");
  const below = (box: number): number[] => edges.filter((edge) => edge.from === box).map(({ to }) => to);
  const above = (box: number): number[] => edges.filter(({ to }) => to === box).map((edge) => edge.from);
  const place = (at: number): { x: number; y: number } => layout.boxes[at] ?? here;
  const distance = (at: number): number => Math.hypot(place(at).x - here.x, 3 * (place(at).y - here.y));
  const nearest = (choices: number[]): number => choices.sort((a, b) => distance(a) - distance(b))[0] ?? -1;
  if (key === "ArrowDown") return nearest(below(selected));
  if (key === "ArrowUp") return nearest(above(selected));

  const step = key === "ArrowLeft" ? -1 : 1;
  const siblings = [below(from), above(from), ...above(selected).map(below)]
    .find((each) => each.length > 1 && each.includes(selected))
    ?.sort((a, b) => place(a).x - place(b).x);
  if (siblings) return siblings.at((siblings.indexOf(selected) + step) % siblings.length) ?? -1;
  return nearest(
    layout.boxes.flatMap(({ x, width }, at) =>
      boxes[at]?.kind !== "frame" && (step < 0 ? x + width < here.x : x > here.x + here.width) ? [at] : [],
    ),
  );
}
