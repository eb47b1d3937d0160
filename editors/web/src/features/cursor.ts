// The buttons for what is at the cursor, which a touch screen has no key and no pointer for.

import { findReferences, jumpToDefinition } from "@codemirror/lsp-client";
import { openSearchPanel } from "@codemirror/search";

import { find } from "../../../shared/elements";
import { describe } from "../editor/hover";
import { command } from "../workbench";

export function addCursorCommands(): void {
  const commands = { describe, producer: jumpToDefinition, uses: findReferences, find: openSearchPanel };
  for (const [id, run] of Object.entries(commands)) {
    command(id, "That did not work", ({ shown: { view } }) => {
      view.focus();
      return run(view);
    });
  }
  const press = (event: KeyboardEvent): void => {
    const id = { i: "describe", ".": "fix" }[event.key];
    if (!id || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    event.stopPropagation();
    find(id).click();
  };
  find("editors").addEventListener("keydown", press, { capture: true });
}
