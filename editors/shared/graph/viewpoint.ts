import type { Gesture, Picture, Position } from "./picture";

/** What the reader has opened, chosen and sought in a graph, which goes with each request for a picture. */
export class Viewpoint {
  private readonly open = new Map<string, boolean>();
  private details = false;
  private centre = "";
  private chosen = "";
  private tint = "";
  private search = { search: "", match: 0 };
  /** The cursor in the model's text. */
  position: Position = { line: 0, character: 0 };

  /** Follows the cursor, which ends a search. Gives false if it was there already. */
  moveTo({ line, character }: Position): boolean {
    if (line === this.position.line && character === this.position.character) return false;
    this.position = { line, character };
    this.search.search = "";
    return true;
  }

  follow(gesture: Gesture): void {
    switch (gesture.kind) {
      case "select":
        if (gesture.box.beyond > 0) this.centre = gesture.box.id;
        this.chosen = gesture.box.id;
        this.position = gesture.box.range.start;
        this.search.search = "";
        break;
      case "fold":
        this.open.set(gesture.id, gesture.isOpen);
        this.centre = gesture.id;
        this.search.search = "";
        break;
      case "details":
        this.details = gesture.details;
        this.centre = gesture.centre;
        break;
      case "search":
        this.search = { search: gesture.search, match: gesture.match };
        break;
      case "tint":
        this.tint = gesture.tint;
    }
  }

  /** Gives the parameters of `onnx/graph`. */
  params(uri: string): object {
    const { details, centre, chosen, tint, position } = this;
    return {
      textDocument: { uri },
      position: { line: position.line, character: position.character },
      open: Object.fromEntries(this.open),
      ...{ details, centre, chosen, tint, ...this.search },
    };
  }

  /** Keeps what the server chose for a picture, so that the next one is like it. */
  keep({ centre, opened }: Picture): void {
    this.centre = centre;
    opened.forEach((id) => this.open.set(id, true));
  }
}
