import * as vscode from "vscode";
import { models, type Server } from "./server";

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

/** Bindings outlast the model that they were made for, and would make another look static, so they are shown. */
export function registerBindingsItem(): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("onnx.bindings", vscode.StatusBarAlignment.Right);
  item.name = "ONNX dimensions";
  item.tooltip = "These dimensions are bound in every model that has them. Click to change them.";
  item.command = "onnx.bindDimensions";
  const update = (): void => {
    const bound = Object.entries(vscode.workspace.getConfiguration("onnx").get<Bindings>("dimensions", {}));
    const editor = vscode.window.activeTextEditor;
    // A name comes from a model, and `$(…)` in it would be drawn as an icon.
    const list = bound.map(([name, size]) => `${name.replaceAll("$(", "\\$(")}=${size}`).join(", ");
    item.text = `$(pin) ${list}`;
    if (list && editor && vscode.languages.match(models, editor.document)) item.show();
    else item.hide();
  };
  update();
  return vscode.Disposable.from(
    item,
    vscode.window.onDidChangeActiveTextEditor(update),
    vscode.workspace.onDidChangeConfiguration(update),
  );
}
