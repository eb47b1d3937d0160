// Asks for the arguments of a rewrite. Each picker shows what the model has now, and the server checks each
// answer as it is typed.

import * as vscode from "vscode";

import { pathFrom, serverPath } from "#host";
import { inert, withoutIcons } from "../messages";
import { pickSamples } from "../running/samples";
import type { Server } from "../server";
import { fileOf, isSame } from "../uris";

/** The options of `onnx/rewrite`, which docs/requests.md describes. */
export type Options = Record<string, unknown>;

const opsetWithAttention = 23;

interface Named {
  name: string;
  type: string;
}

interface Choices {
  inputs: (Named & { shape: string })[];
  outputs: Named[];
  dimensions: string[];
  steps: { name: string; summary: string; settings: [string, string][] }[];
  weights: Named[];
  targets: { name: string; title: string }[];
  opset: number | null;
  oldestOpset: number;
  newestOpset: number;
}

interface Question {
  title: string;
  prompt: string;
  value?: string;
  /** Whether a button lets the user choose a file for an answer. */
  takesFile?: boolean;
  /** Gives the options that an answer stands for. */
  read: (text: string) => Options;
}

export class Pickers {
  private readonly textDocument: { uri: string };
  private readonly file: vscode.Uri;
  protected readonly folder: vscode.Uri;

  constructor(
    private readonly server: Server,
    document: vscode.TextDocument,
  ) {
    this.textDocument = { uri: document.uri.toString() };
    this.file = fileOf(document.uri);
    this.folder = vscode.Uri.joinPath(this.file, "..");
  }

  /** The list of inputs comes back after each change, since a batch is freed in all of them at once. */
  async shapes(): Promise<Options | undefined> {
    const { inputs } = await this.choices();
    if (inputs.length === 0) throw new Error("it has no input that is a tensor");
    const changed = new Map<string, string>();
    const options = (shapes: Map<string, string>): Options => ({
      shapes: [...shapes].map(([name, shape]) => `${name}=${shape}`),
    });
    for (;;) {
      const items: (vscode.QuickPickItem & { input?: (typeof inputs)[0] })[] = inputs.map((input) => ({
        input,
        label: withoutIcons(input.name),
        description: withoutIcons(
          input.type + (changed.has(input.name) ? `  →  [${changed.get(input.name)}]` : ""),
        ),
      }));
      if (changed.size > 0) items.unshift({ label: "$(check) Review the Change", alwaysShow: true });
      const choice =
        inputs.length === 1
          ? items[0]
          : await vscode.window.showQuickPick(items, {
              title: "Fix or Free the Sizes of Inputs",
              placeHolder: changed.size > 0 ? "Change another input, or go on" : "The input to change",
              ignoreFocusOut: true,
            });
      if (!choice) return undefined;
      if (!choice.input) return options(changed);
      const { name, type, shape } = choice.input;
      const answer = await this.ask({
        title: `The shape of ${name}, which is ${type}`,
        prompt: "A number fixes a size, a name frees it, and ? leaves it as it is.",
        value: changed.get(name) ?? shape,
        read: (text) => options(new Map(changed).set(name, text)),
      });
      if (answer !== undefined) changed.set(name, answer);
      if (inputs.length === 1) return answer === undefined ? undefined : options(changed);
    }
  }

  async constantInput(): Promise<Options | undefined> {
    const input = await pickNamed((await this.choices()).inputs, "Make an Input Constant", "input");
    if (!input) return undefined;
    const read = (text: string): Options => ({
      set: [`${input.name}=${/\.(npy|pb)$/.test(text) ? pathFrom(this.folder, text) : text}`],
    });
    return this.optionsFrom({
      title: `The value of ${input.name}, which is ${input.type}`,
      prompt: "Type a number, a list such as [1, 2], or the path of a .npy file.",
      takesFile: true,
      read,
    });
  }

  async weight(): Promise<Options | undefined> {
    const weight = await pickNamed((await this.choices()).weights, "Replace a Weight", "weight");
    if (!weight) return undefined;
    const read = (text: string): Options => ({ weights: [`${weight.name}=${pathFrom(this.folder, text)}`] });
    return this.optionsFrom({
      title: `The new data of ${weight.name}, which is ${weight.type}`,
      prompt: "Type the path of a .npy file, or choose one with the button above.",
      takesFile: true,
      read,
    });
  }

  async opset(): Promise<Options | undefined> {
    const { opset: now, oldestOpset, newestOpset } = await this.choices();
    const items = Array.from({ length: newestOpset - oldestOpset + 1 }, (_, at) => ({
      label: String(newestOpset - at),
      description: newestOpset - at === now ? "the model's opset now" : "",
    }));
    const choice = await vscode.window.showQuickPick(items, {
      title: now === null ? "Change the Opset" : `Change the Opset from ${now}`,
      placeHolder: "The opset to go to",
    });
    return choice && { opset: Number(choice.label) };
  }

  async fusing(): Promise<Options | undefined> {
    const { opset } = await this.choices();
    const items: (vscode.QuickPickItem & { options: Options })[] = [
      {
        label: `With the operators of opset ${opset}`,
        detail: "Any runtime that takes the model takes the result.",
        options: {},
      },
      {
        label: "For ONNX Runtime",
        detail: "Also use its own operators, for the layers that the opset lacks.",
        options: { target: "onnxruntime" },
      },
    ];
    if (opset !== null && opset < opsetWithAttention)
      items.push({
        label: `Go to opset ${opsetWithAttention}`,
        detail: "It has attention, rotary embedding and RMS normalisation.",
        options: { opset: opsetWithAttention },
      });
    const choice = await vscode.window.showQuickPick(items, { title: "Fuse Layers" });
    return choice && { fuse: true, ...choice.options };
  }

  async target(): Promise<Options | undefined> {
    const items = (await this.choices()).targets.map(({ name, title }) => ({
      label: name,
      description: title,
    }));
    const choice = await vscode.window.showQuickPick(items, { title: "Repair for a Target" });
    return choice && { target: choice.label };
  }

  /** Changes the setting. The files of tables that it names stay in it. */
  async chooseTargets(): Promise<void> {
    const settings = vscode.workspace.getConfiguration("onnx");
    const before = [settings.get<string | string[]>("target") ?? []].flat().filter(Boolean);
    const known = [
      { name: "onnxruntime", title: "ONNX Runtime, which is asked" },
      ...(await this.choices()).targets,
    ];
    const isNamed = (name: string, each: string): boolean => each.toLowerCase() === name;
    const items = known.map(({ name, title }) => ({
      label: name,
      description: title,
      picked: before.some((each) => isNamed(name, each)),
    }));
    const chosen = await vscode.window.showQuickPick(items, {
      title: "Check Models Against",
      canPickMany: true,
    });
    const others = before.filter((each) => !known.some(({ name }) => isNamed(name, each)));
    if (chosen)
      await settings.update(
        "target",
        [...chosen.map(({ label }) => label), ...others],
        !vscode.workspace.workspaceFolders,
      );
  }

  async quantizing(): Promise<Options | undefined> {
    const title = "Quantize";
    const kind = await vscode.window.showQuickPick(
      [
        { label: "int8", detail: "A quarter of the size, and faster on a CPU." },
        {
          label: "int4",
          detail: "A seventh of the size, for the products and embeddings of a large transformer.",
        },
      ],
      { title },
    );
    const samples =
      kind &&
      (await pickSamples(
        this.file,
        title,
        "convolutions stay in float, and the error is measured on made-up inputs",
      ));
    if (!samples) return undefined;
    const read = (text: string): Options => ({
      quantize: kind.label,
      ...samples,
      ...(text ? { maxError: Number(text) } : {}),
    });
    return this.optionsFrom({
      title: "The relative error that an output may have",
      prompt: "Type a number such as 0.05, or nothing for the default. A smaller one leaves more in float.",
      read,
    });
  }

  async rule(): Promise<Options | undefined> {
    const read = (text: string): Options => ({ replace: [text] });
    return this.optionsFrom({
      title: "Replace Nodes by a Rule",
      prompt: "Type a pattern and its replacement, as in Mul(x, Reciprocal(y)) => Div(x, y).",
      read,
    });
  }

  /** The server reads the files, so any edits to them are saved first. */
  async ruleFiles(): Promise<Options | undefined> {
    const files = await vscode.window.showOpenDialog({
      title: "Apply a File of Rules",
      defaultUri: this.folder,
      filters: { "ONNX rules": ["onnxrules"] },
    });
    for (const each of vscode.workspace.textDocuments)
      if (each.isDirty && files?.some((file) => isSame(file, each.uri))) await each.save();
    return files && { rules: files.map(String) };
  }

  protected choices(): Promise<Choices> {
    return this.server.request<Choices>("onnx/rewriteChoices", { textDocument: this.textDocument });
  }

  protected async optionsFrom(question: Question): Promise<Options | undefined> {
    const answer = await this.ask(question);
    return answer === undefined ? undefined : question.read(answer);
  }

  /** Asks for a line, and stays open until the server finds no fault in it, or the user gives up. */
  protected ask({ title, prompt, value = "", takesFile, read }: Question): Promise<string | undefined> {
    const box = Object.assign(vscode.window.createInputBox(), { title, prompt, value, ignoreFocusOut: true });
    if (takesFile)
      box.buttons = [{ iconPath: new vscode.ThemeIcon("folder-opened"), tooltip: "Choose a File…" }];
    let checking = new vscode.CancellationTokenSource();
    let isChoosingFile = false;
    const isSound = async (text: string, isAccepted = false): Promise<boolean> => {
      checking.cancel();
      const { token } = (checking = new vscode.CancellationTokenSource());
      const params = { textDocument: this.textDocument, ...read(text) };
      const fault = await this.server
        .request<string | null>("onnx/checkRewrite", params, token)
        .catch((error: Error) => error.message);
      if (token.isCancellationRequested) return false;
      box.validationMessage = fault && (text || isAccepted) ? inert(fault) : undefined;
      return !fault;
    };
    return new Promise<string | undefined>((answer) => {
      box.onDidChangeValue((text) => isSound(text.trim()));
      box.onDidAccept(async () => {
        const text = box.value.trim();
        if (await isSound(text, true)) answer(text);
      });
      box.onDidTriggerButton(async () => {
        // In a browser or on a remote, the dialog takes the place of this box.
        isChoosingFile = true;
        const [file] =
          (await vscode.window.showOpenDialog({
            title,
            defaultUri: this.folder,
            filters: { Arrays: ["npy", "pb"] },
          })) ?? [];
        isChoosingFile = false;
        if (file) box.value = serverPath(file);
        box.show();
        if (file && (await isSound(serverPath(file)))) answer(serverPath(file));
      });
      box.onDidHide(() => isChoosingFile || answer(undefined));
      box.show();
    }).finally(() => box.dispose());
  }
}

export async function pickNamed(all: Named[], title: string, kind: string): Promise<Named | undefined> {
  if (all.length === 0) throw new Error(`it has no ${kind}`);
  const items = all.map((named) => ({
    named,
    label: withoutIcons(named.name),
    description: withoutIcons(named.type),
  }));
  const options = { title, placeHolder: `The ${kind} to change`, matchOnDescription: true };
  return (await vscode.window.showQuickPick(items, options))?.named;
}
