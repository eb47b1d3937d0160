// Draws the pictures that a server gives, and tells its owner what the reader does in them.

import ELK from "elkjs/lib/elk-api";

import { find } from "../elements";
import { Camera } from "./camera";
import { draw, toSvg } from "./drawing";
import { isOpen, type Layout, layOut } from "./layout";
import { neighbour } from "./moving";
import type { Gesture, Picture } from "./picture";

const parts = `
  <header>
    <input id="search" type="search" placeholder="Find a node, a value or a weight" aria-label="Find a node, a value or a weight">
    <span id="matches"></span>
    <label title="Also draw constants and shape arithmetic"><input id="details" type="checkbox"> Constants</label>
    <select id="tint" aria-label="Tint by the last run or by a target" hidden></select>
    <button id="fit">Fit</button>
    <button id="export">Export SVG</button>
  </header>
  <div id="legend" hidden><b id="measure"></b><span>0</span><span id="ramp"></span><span id="most"></span></div>
  <svg id="canvas" tabindex="0" role="listbox" aria-label="The graph. Arrows move, Enter unfolds, + and - zoom, 0 fits."></svg>
  <footer id="note" role="status"></footer>`;

/** Below this scale a box's text cannot be read. A phone's screen is finer, and is held closer. */
const readable = matchMedia("(pointer: coarse)").matches ? 0.55 : 0.8;

export interface GraphView {
  show(picture: Picture): Promise<void>;
  /** Says why there is no picture, and takes the last one away, since it may no longer be true. */
  showFailure(reason: string): void;
  /** Starts afresh, for another model. */
  clear(): void;
  /** Lays out a picture unseen, since the first layout takes several times as long as a later one. */
  rehearse(picture: Picture): Promise<unknown>;
  focus(): void;
}

/** Spells all that a picture's drawing depends on, which leaves out the places in the text. */
function looks({ boxes, edges }: Picture): string {
  return JSON.stringify([boxes.map((box) => ({ ...box, range: null })), edges]);
}

const tintNames: Record<string, string> = {
  time: "Time",
  added: "Added error",
  error: "Error",
  nan: "NaN",
  none: "No tint",
};

function showLegend({ tints, tint = "none", legend }: Picture): void {
  const choice = find<HTMLSelectElement>("tint");
  choice.hidden = tints.length === 0;
  choice.replaceChildren(
    ...[...tints, "none"].map((each) => new Option(tintNames[each] ?? each, each, false, each === tint)),
  );
  find("legend").hidden = !legend;
  find("legend").classList.toggle("flat", !legend?.most);
  find("measure").textContent = legend?.title ?? "";
  find("most").textContent = legend?.most || "none in sight";
}

/** Fills `root` with a graph, of which a page has one. `layoutWorker` runs ELK's script. */
export function mountGraph(
  root: HTMLElement,
  layoutWorker: Worker,
  send: (gesture: Gesture) => void,
): GraphView {
  root.classList.add("graph");
  root.innerHTML = parts;
  const engine = new ELK({ workerFactory: () => layoutWorker });
  const canvas = find<SVGSVGElement>("canvas");
  const search = find<HTMLInputElement>("search");
  const camera = new Camera(canvas);

  let shown: { picture: Picture; layout: Layout; drawing: SVGElement } | undefined;
  let waiting: Picture | undefined;
  let isBusy = false;
  /** The id of the box that stays in place through the next layout. */
  let anchor: string | undefined;
  /** The id of the box that the last move up or down started from. */
  let cameFrom: string | undefined;
  let match = 0;

  function markSelected(at: number, shouldReveal: boolean): void {
    if (!shown) return;
    shown.picture.selected = at;
    canvas
      .querySelectorAll(".box")
      .forEach((box) => box.setAttribute("aria-selected", String(box.id === `box-${at}`)));
    canvas.setAttribute("aria-activedescendant", `box-${at}`);
    const area = shown.layout.boxes[at];
    if (area && shouldReveal) camera.reveal(area);
  }

  async function show(picture: Picture): Promise<void> {
    const before = shown;
    const selected = picture.boxes[picture.selected]?.id;
    let shouldReveal =
      anchor === undefined && selected !== before?.picture.boxes[before.picture.selected]?.id;
    if (before && looks(before.picture) === looks(picture)) {
      shown = { ...before, picture };
    } else {
      const layout = await layOut(engine, picture);
      shown = { picture, layout, drawing: draw(picture, layout) };
      canvas.replaceChildren(shown.drawing);
      const [from, to] = [before, shown].map(
        (each) =>
          each?.layout.boxes[
            each.picture.boxes.findIndex(({ id }) => id === (anchor ?? selected ?? picture.boxes[0]?.id))
          ],
      );
      if (from && to) camera.hold(from, to);
      else camera.fit(layout.size, readable);
      shouldReveal ||= !from;
      const top = layout.boxes.find((_, at) => picture.boxes[at]?.kind !== "frame");
      if (!from && top) camera.reveal(top);
      anchor = undefined;
    }
    markSelected(picture.selected, shouldReveal);
    showLegend(picture);
    const { matches, leftOut } = picture;
    find("matches").textContent =
      matches === undefined
        ? ""
        : matches
          ? `${(((match % matches) + matches) % matches) + 1} of ${matches}`
          : "No match";
    const extent = leftOut ? `The part near the cursor. ${leftOut} more boxes lie beyond it.` : "";
    find("note").classList.toggle("fault", picture.error !== "");
    find("note").textContent =
      [picture.error, extent].filter(Boolean).join(" · ") ||
      (picture.boxes.length ? "" : "There is no graph here.");
  }

  function showFailure(reason: string): void {
    shown = undefined;
    canvas.replaceChildren();
    find("note").classList.add("fault");
    find("note").textContent = reason;
  }

  /** Draws a picture. Those that come during a layout are dropped, but for the last. */
  async function showLatest(picture: Picture): Promise<void> {
    waiting = picture;
    if (isBusy) return;
    isBusy = true;
    for (let next; (next = waiting);) {
      waiting = undefined;
      await show(next).catch((error: unknown) => showFailure(`The layout failed: ${String(error)}`));
    }
    isBusy = false;
  }

  /** Gives the id of the box that is nearest to the middle of the screen, among those that are drawn without details. */
  function boxInSight(): string | undefined {
    if (!shown) return undefined;
    const { picture, layout } = shown;
    const middle = camera.middle();
    const distance = (at: number): number => {
      const { x = 0, y = 0, width = 0, height = 0 } = layout.boxes[at] ?? {};
      return Math.hypot(x + width / 2 - middle.x, y + height / 2 - middle.y);
    };
    const choices = picture.boxes.flatMap((box, at) => (box.kind === "frame" || box.isDetail ? [] : [at]));
    return picture.boxes[choices.sort((a, b) => distance(a) - distance(b))[0] ?? -1]?.id;
  }

  function select(at: number): void {
    const box = shown?.picture.boxes[at];
    if (!box) return;
    markSelected(at, true);
    send({ kind: "select", box });
  }

  function toggle(at: number): void {
    const box = shown?.picture.boxes[at];
    if (!shown || !box?.fold) return;
    anchor = box.fold;
    send({ kind: "fold", id: box.fold, isOpen: !isOpen(box, shown.picture) });
  }

  function move(key: string, { picture, layout }: NonNullable<typeof shown>): void {
    const from = picture.boxes.findIndex(({ id }) => id === cameFrom);
    if (key === "ArrowDown" || key === "ArrowUp") cameFrom = picture.boxes[picture.selected]?.id;
    select(neighbour(key, picture, layout, from));
  }

  canvas.addEventListener("click", ({ target }) => {
    const at = Number((target as Element).closest("[data-box]")?.getAttribute("data-box") ?? -1);
    const kind = shown?.picture.boxes[at]?.kind;
    if (camera.hasDragged || (kind === "frame" && !(target instanceof SVGTextElement))) return;
    if (kind !== "frame") select(at);
    toggle(at);
  });

  canvas.addEventListener("keydown", (event) => {
    if (!shown || event.ctrlKey || event.metaKey || event.altKey) return;
    const { picture, layout } = shown;
    const actions: Record<string, () => void> = {
      Enter: () => toggle(picture.selected),
      Backspace: () => toggle(picture.boxes[picture.selected]?.parent ?? -1),
      "+": () => camera.zoom(1.25),
      "=": () => camera.zoom(1.25),
      "-": () => camera.zoom(0.8),
      "0": () => camera.fit(layout.size),
      "/": () => search.focus(),
    };
    if (event.key.startsWith("Arrow")) move(event.key, shown);
    else if (event.key in actions) actions[event.key]?.();
    else return;
    event.preventDefault();
  });

  search.addEventListener("input", () => send({ kind: "search", search: search.value, match: (match = 0) }));
  search.addEventListener("keydown", ({ key, shiftKey }) => {
    if (key === "Escape") canvas.focus();
    if (key === "Enter") send({ kind: "search", search: search.value, match: (match += shiftKey ? -1 : 1) });
  });
  find("details").addEventListener("change", () => {
    anchor = boxInSight();
    send({
      kind: "details",
      details: find<HTMLInputElement>("details").checked,
      centre: anchor ?? "",
    });
  });
  find("tint").addEventListener("change", () =>
    send({ kind: "tint", tint: find<HTMLSelectElement>("tint").value }),
  );
  find("fit").addEventListener("click", () => shown && camera.fit(shown.layout.size));
  find("export").addEventListener(
    "click",
    () => shown && send({ kind: "export", svg: toSvg(shown.drawing, shown.layout.size, shown.picture) }),
  );

  function clear(): void {
    showFailure("");
    search.value = find("matches").textContent = "";
    find<HTMLInputElement>("details").checked = false;
  }

  return {
    show: showLatest,
    showFailure,
    clear,
    rehearse: (picture) => layOut(engine, picture),
    focus: () => canvas.focus(),
  };
}
