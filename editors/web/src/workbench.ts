// Holds the model that the page shows, and keeps the page in step with it.

import { find } from "../../shared/elements";
import type { Editor } from "./editor/editor";
import { type Kind, Model } from "./model";
import { server } from "./server";
import { followLinks } from "./ui/markdown";
import { labelPanel, refreshPanel, resetPanels } from "./ui/panels";
import { reporting, say } from "./ui/status";
import { Tabs } from "./ui/tabs";

const labels: Record<Kind, string> = { compact: "Compact", display: "Display", text: "Text" };
const notShown = "The model cannot be shown";

class Workbench {
  current: Model | undefined;
  /** Is called when the cursor has moved in the document that is in sight. */
  onMoved: () => void = () => undefined;
  private readonly tabs = new Tabs<Kind>(
    find("text-tabs"),
    "texts",
    (kind) => void reporting(notShown, () => this.model.show(kind)),
  );

  constructor() {
    server.onDiagnostics = (published) => this.current?.find(published.uri)?.take(published);
    followLinks((uri, position) => {
      const kind = uri.endsWith(".onnxcompact")
        ? "compact"
        : uri.startsWith("onnx:") && uri.endsWith(".onnxir")
          ? "display"
          : "text";
      void reporting(notShown, async () => this.focus(await this.model.show(kind, position)));
    });
    addEventListener("beforeunload", (event) => this.current?.isUnsaved && event.preventDefault());
  }

  get model(): Model {
    if (!this.current) throw new Error("open a model first");
    return this.current;
  }

  /** Shows a model in the place of the last, which stays if this one cannot be read. */
  async open(path: string): Promise<void> {
    const model = await Model.open(path, {
      onAnalysed: (editor) => {
        if (editor !== this.current?.shown) return;
        this.drawState();
        refreshPanel();
      },
      onMoved: (editor) => {
        if (editor !== this.current?.shown) return;
        this.drawState();
        this.onMoved();
      },
    });
    server.cancelAll();
    this.current?.close();
    this.current = model;
    for (const kind of Object.keys(labels) as Kind[]) this.tabs.remove(kind);
    for (const kind of model.isBinary ? (Object.keys(labels) as Kind[]) : [model.kind])
      this.tabs.set(kind, labels[kind]);
    find("welcome").hidden = true;
    find("work").hidden = find("commands").hidden = false;
    find("name").textContent = model.name;
    document.title = `${model.name} · onnx-lsp`;
    this.drawState();
    resetPanels();
  }

  /** Gives the keyboard to a document that is in sight, and on a phone brings it to the front. */
  focus(editor: Editor): void {
    this.tabs.bringToFront();
    editor.view.focus();
    editor.reveal(editor.here.position);
  }

  private drawState(): void {
    const { kind, shown, isEdited, isUnsaved } = this.model;
    this.tabs.select(kind);
    find("edited").hidden = !isUnsaved;
    find("text-note").textContent = !shown.isView
      ? ""
      : isEdited
        ? "This view is from before your edits."
        : "To edit, open Text.";
    labelPanel("Problems", shown.problems.length > 0 ? `Problems (${shown.problems.length})` : "Problems");
  }
}

export const workbench = new Workbench();

/** Makes a button do some work on the model. If that fails, the reader is told `failure` and the reason. */
export function command(id: string, failure: string, run: (model: Model) => unknown): void {
  find(id).onclick = () => {
    say("");
    return reporting(failure, () => run(workbench.model));
  };
}
