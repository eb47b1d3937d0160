import type { Area, Point } from "./layout";

/** Which part of the drawing is on screen. It follows the wheel, a drag and a pinch. */
export class Camera {
  private x = 0;
  private y = 0;
  private scale = 1;
  /** Whether the pointer has moved since it went down, so that letting go is no click. */
  hasDragged = false;
  /** Where each pointer that is down was last seen. */
  private readonly pointers = new Map<number, Point>();

  constructor(private readonly canvas: SVGSVGElement) {
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const { left, top } = canvas.getBoundingClientRect();
      if (event.ctrlKey || event.metaKey)
        this.zoom(Math.exp(-event.deltaY / 300), { x: event.clientX - left, y: event.clientY - top });
      else this.pan(-event.deltaX, -event.deltaY);
    });
    canvas.addEventListener("pointerdown", (event) => {
      if (event.isPrimary) this.pointers.clear();
      this.pointers.set(event.pointerId, event);
      this.hasDragged = !event.isPrimary;
    });
    canvas.addEventListener("pointerup", ({ pointerId }) => this.pointers.delete(pointerId));
    canvas.addEventListener("pointermove", (event) => event.buttons === 1 && this.follow(event));
  }

  private follow(now: PointerEvent): void {
    const before = this.pointers.get(now.pointerId);
    const distance = (a: Point, b: Point): number => Math.hypot(a.x - b.x, a.y - b.y);
    if (!before || !(this.hasDragged ||= distance(before, now) > 3)) return;
    this.pointers.set(now.pointerId, now);
    const other = [...this.pointers.values()].find((each) => each !== now);
    if (!other) return this.pan(now.x - before.x, now.y - before.y);
    const { left, top } = this.canvas.getBoundingClientRect();
    this.zoom(distance(now, other) / Math.max(1, distance(before, other)), {
      x: other.x - left,
      y: other.y - top,
    });
  }

  pan(right: number, down: number): void {
    this.x += right;
    this.y += down;
    this.canvas.firstElementChild?.setAttribute(
      "transform",
      `translate(${this.x},${this.y}) scale(${this.scale})`,
    );
  }

  zoom(
    factor: number,
    fixed: Point = { x: this.canvas.clientWidth / 2, y: this.canvas.clientHeight / 2 },
  ): void {
    const change = Math.min(4, Math.max(0.02, this.scale * factor)) / this.scale;
    this.scale *= change;
    this.pan((fixed.x - this.x) * (1 - change), (fixed.y - this.y) * (1 - change));
  }

  /** Shows as much of the drawing as there is room for at a scale of at least `least`, from its top. */
  fit({ width, height }: Area, least = 0): void {
    const { clientWidth, clientHeight } = this.canvas;
    this.scale = Math.max(least, Math.min(1, clientWidth / width, clientHeight / height));
    this.x = (clientWidth - width * this.scale) / 2;
    this.y = Math.max(0, (clientHeight - height * this.scale) / 2);
    this.pan(0, 0);
  }

  /** Gives the point of the drawing that is in the middle of the screen. */
  middle(): Point {
    const { clientWidth, clientHeight } = this.canvas;
    return { x: (clientWidth / 2 - this.x) / this.scale, y: (clientHeight / 2 - this.y) / this.scale };
  }

  /** Leaves a box where it was on screen, after a layout has moved it. */
  hold(before: Area, after: Area): void {
    this.pan(
      (before.x + before.width / 2 - after.x - after.width / 2) * this.scale,
      (before.y - after.y) * this.scale,
    );
  }

  reveal({ x, y, width, height }: Area): void {
    const shift = (start: number, length: number, room: number): number =>
      start >= 0 && start + length <= room ? 0 : (room - Math.min(length, room)) / 2 - start;
    this.pan(
      shift(this.x + x * this.scale, width * this.scale, this.canvas.clientWidth),
      shift(this.y + y * this.scale, height * this.scale, this.canvas.clientHeight),
    );
  }
}
