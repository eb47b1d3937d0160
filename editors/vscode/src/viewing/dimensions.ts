import * as vscode from "vscode";

import { withoutIcons } from "../messages";
import { holdsModels, models, type Server } from "../server";

function boundSizes(): Map<string, number> {
  return new Map(
    Object.entries(vscode.workspace.getConfiguration("onnx").get<Record<string, number>>("dimensions", {})),
  );
}

/** Sets the size of one name, or unbinds some names. VS Code merges the user's sizes with the workspace's. */
async function store(names: string[], size?: number): Promise<void> {
  const settings = vscode.workspace.getConfiguration("onnx");
  const stored = settings.inspect<Record<string, number>>("dimensions");
  const isGlobal = !vscode.workspace.workspaceFolders;
  for (const [sizes = {}, global] of [
    [stored?.globalValue, true],
    [stored?.workspaceValue, false],
  ] as const) {
    const kept = Object.entries(sizes).filter(([name]) => !names.includes(name));
    if (size !== undefined && global === isGlobal)
      kept.push(...names.map((name): [string, number] => [name, size]));
    else if (size !== undefined || kept.length === Object.keys(sizes).length) continue;
    await settings.update("dimensions", kept.length > 0 ? Object.fromEntries(kept) : undefined, global);
  }
}

async function askSize(name: string): Promise<boolean> {
  const answer = await vscode.window.showInputBox({
    title: `The size of ${name}`,
    prompt: "Leave it empty to keep the dimension symbolic.",
    value: String(boundSizes().get(name) ?? ""),
    validateInput: (text) => (/^\s*\d{0,15}\s*$/.test(text) ? undefined : "Write a whole number."),
  });
  if (answer !== undefined) await store([name], answer.trim() ? Number(answer) : undefined);
  return answer !== undefined;
}

/** Lets the user pick among a model's dynamic dimensions and give each a size, which is kept in the settings. */
export async function bindDimensions(server: Server, document: vscode.TextDocument): Promise<void> {
  const textDocument = { uri: document.uri.toString() };
  const own = new Set(await server.request<string[] | null>("onnx/dimensions", { textDocument }));
  if (own.size === 0 && boundSizes().size === 0)
    return void vscode.window.showInformationMessage("This model's inputs have no dynamic dimensions.");
  for (let isWanted = true; isWanted;) {
    const bound = boundSizes();
    const items = [...new Set([...own, ...bound.keys()])]
      .sort((a, b) => Number(bound.has(a)) - Number(bound.has(b)))
      .map((name): vscode.QuickPickItem & { name?: string } => ({
        name,
        label: withoutIcons(name),
        description: [bound.has(name) && `= ${bound.get(name)}`, !own.has(name) && "not in this model"]
          .filter(Boolean)
          .join(", "),
      }));
    if (bound.size > 0) items.push({ label: "$(clear-all) Clear all bindings", alwaysShow: true });
    const choice = await vscode.window.showQuickPick(items, { title: "Bind Dimensions" });
    if (!choice) return;
    if (choice.name === undefined) return store([...bound.keys()]);
    // The list comes back while a dimension is left to bind.
    isWanted =
      (await askSize(choice.name)) &&
      boundSizes().has(choice.name) &&
      [...own].some((name) => !boundSizes().has(name));
  }
}

/** Bindings outlast the model that they were made for, and would make another look static, so they are shown. */
export function registerBindingsItem(): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("onnx.bindings", vscode.StatusBarAlignment.Right);
  item.name = "ONNX dimensions";
  item.tooltip = "These dimensions are bound in every model that has them. Click to change them.";
  item.command = "onnx.bindDimensions";
  const update = (): void => {
    const list = [...boundSizes()].map(([name, size]) => `${withoutIcons(name)}=${size}`).join(", ");
    const document = vscode.window.activeTextEditor?.document;
    item.text = `$(pin) ${list}`;
    if (list && document && (vscode.languages.match(models, document) || holdsModels(document))) item.show();
    else item.hide();
  };
  update();
  return vscode.Disposable.from(
    item,
    vscode.window.onDidChangeActiveTextEditor(update),
    vscode.workspace.onDidChangeConfiguration(update),
  );
}
