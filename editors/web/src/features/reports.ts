import { reasonOf } from "../../../shared/worker/contract";
import type { Editor } from "../editor/editor";
import { server } from "../server";
import { rendered } from "../ui/markdown";
import { addPanel, reportElement } from "../ui/panels";
import { workbench } from "../workbench";

/** Adds a panel of the Markdown that a request gives about a document, by default the one in sight. */
export function addReport(name: string, method: string, lack: string, of?: Editor): void {
  const element = reportElement();
  let asked: object = {};
  let shown = "";
  const refresh = async (): Promise<void> => {
    server.client.cancelRequest(asked);
    const own = (asked = (of ?? workbench.model.shown).here);
    const { markdown = lack } =
      (await server.request<{ markdown: string } | null>(method, own).catch((error: unknown) => ({
        markdown: `    ${reasonOf(error).replace(/\s+/g, " ")}`,
      }))) ?? {};
    if (own === asked && markdown !== shown) element.replaceChildren(rendered((shown = markdown)));
  };
  addPanel(name, { element, refresh });
}
