import * as vscode from "vscode";
import type { Server } from "./server";

type Bindings = Record<string, number>;

/** Reads `batch=1, seq=`. A name with no size stays symbolic. */
function parse(text: string): Bindings | undefined {
  const bindings: Bindings = {};
  for (const entry of text.split(",").filter((each) => each.trim())) {
    const [, name, size] = /^\s*(.+?)\s*=\s*(\d{0,15})\s*$/.exec(entry) ?? [];
    if (!name) return undefined;
    if (size) bindings[name] = Number(size);
  }
  return bindings;
}

/** Asks for the sizes of the open model's dynamic dimensions, and keeps them in the settings. */
export async function bindDimensions(server: Server, document: vscode.TextDocument): Promise<void> {
  const names = await server.request<string[]>("onnx/dimensions", {
    textDocument: { uri: document.uri.toString() },
  });
  if (names.length === 0)
    return void vscode.window.showInformationMessage("This model's inputs have no dynamic dimensions.");
  const settings = vscode.workspace.getConfiguration("onnx");
  const bound = new Map(Object.entries(settings.get<Bindings>("dimensions", {})));
  const answer = await vscode.window.showInputBox({
    title: "Bind Dimensions",
    prompt: "Leave a size empty to keep its dimension symbolic.",
    value: names.map((name) => `${name}=${bound.get(name) ?? ""}`).join(", "),
    validateInput: (text) => (parse(text) ? undefined : "Write each as a name and a size, such as batch=1."),
  });
  if (answer === undefined) return;
  names.forEach((name) => bound.delete(name));
  await settings.update(
    "dimensions",
    { ...Object.fromEntries(bound), ...parse(answer) },
    !vscode.workspace.workspaceFolders,
  );
}
