// The list in which the user chooses where each input of a model's runs comes from.

import * as vscode from "vscode";
import { Utils } from "vscode-uri";

import { serverPath } from "#host";
import { describe, inert, withoutIcons } from "../messages";
import { pickFile, pickSamples, type Samples } from "./samples";
import type { Server } from "../server";
import { fileOf } from "../uris";

/** What the user has chosen for one input, as the server reads it: a literal, a file's path, or a shape. */
interface Choice {
  kind: "literal" | "file" | "shape";
  text: string;
}

/** The sources of a model's inputs. A choice for one input comes before the file or the folder of all. */
export interface Sources {
  each: ReadonlyMap<string, Choice>;
  all?: vscode.Uri;
  /** Is set if `all` holds many sets of inputs. */
  many?: Samples;
}

export const madeUp: Sources = { each: new Map() };

/** The result of `onnx/inputs`, which docs/requests.md describes. */
interface Listing {
  inputs: { name: string; type: string; description?: string }[];
  refusal: string | null;
  notes: string[];
  against: string | null;
}

type Input = Listing["inputs"][number];

/** Spells sources as the fields that `onnx.run` and `onnx/inputs` take. */
export function fieldsOf({ each, all, many }: Sources): object {
  const spell = (areShapes: boolean): string[] =>
    [...each]
      .filter(([, { kind }]) => (kind === "shape") === areShapes)
      .map(([name, { text }]) => `${name}=${text}`);
  return {
    inputs: spell(false),
    shapes: spell(true),
    inputsUri: (!many && all?.toString()) || null,
    samples: null,
    ...many,
  };
}

/** Keeps a model's text from being drawn as an icon or as a link. */
function asText(text: string): string {
  return withoutIcons(inert(text));
}

/** The user's way through the list. A change is kept only if the server accepts it. */
export class InputList {
  /** The file that was refused just now, which the list shows once. */
  private refused: { name: string; reason: string } | undefined;

  constructor(
    private readonly server: Server,
    private readonly document: vscode.Uri,
    private sources: Sources,
    private readonly keep: (sources: Sources) => void,
  ) {}

  /** Shows the list until the user asks for a run, and gives its options. It gives nothing if the list is left. */
  async show(): Promise<{ again?: boolean } | undefined> {
    for (;;) {
      const listing = await this.list(this.sources);
      // An edit may have renamed or removed an input.
      const each = new Map(
        [...this.sources.each].filter(([name]) => listing.inputs.some((input) => input.name === name)),
      );
      if (each.size < this.sources.each.size) {
        this.take({ ...this.sources, each });
        continue;
      }
      const item = await vscode.window.showQuickPick(this.itemsOf(listing), {
        title: `The inputs of ${Utils.basename(fileOf(this.document))}`,
        placeHolder: "Choose an input to change its source",
        ignoreFocusOut: true,
      });
      this.refused = undefined;
      if (!item || item.run) return item?.run;
      await item.change?.();
    }
  }

  private itemsOf({
    inputs,
    refusal,
    notes,
    against,
  }: Listing): (vscode.QuickPickItem & { run?: { again?: boolean }; change?: () => unknown })[] {
    const { each, all } = this.sources;
    const { refused } = this;
    const heading = (label: string): vscode.QuickPickItem => ({
      label,
      kind: vscode.QuickPickItemKind.Separator,
    });
    const other = against && asText(Utils.basename(vscode.Uri.parse(against)));
    // A row cuts a long text short, and a message shows it whole.
    const remark = (icon: string, text: string): vscode.QuickPickItem & { change: () => void } => ({
      label: `$(${icon}) ${asText(text.charAt(0).toUpperCase() + text.slice(1))}`,
      change: () => void vscode.window.showInformationMessage(inert(text), "Close"),
    });
    return [
      ...(refusal ? [remark("error", refusal)] : [{ label: "$(play) Run", run: {} }]),
      ...(other && !refusal
        ? [{ label: `$(diff) Run and compare with ${other}`, run: { again: true } }]
        : []),
      ...(refused
        ? [
            {
              ...remark("error", refused.reason),
              label: `$(error) ${asText(refused.name)} was not taken`,
              detail: asText(refused.reason),
            },
          ]
        : []),
      heading("inputs"),
      ...inputs.map((input) => ({
        label: asText(input.name),
        description: asText(input.type),
        detail: asText(input.description ?? each.get(input.name)?.text ?? all?.fsPath ?? "made up"),
        change: () => this.change(input),
      })),
      ...notes.map((note) => remark("info", note)),
      heading("all inputs"),
      { label: "$(file-binary) From one file…", description: ".npz", change: () => this.changeAll(false) },
      {
        label: "$(folder) From a folder…",
        description: "with input_0.pb, or with a .npy for each input",
        change: () => this.changeAll(true),
      },
      {
        label: "$(layers) From many samples…",
        description: "all are run, and the worst is shown",
        change: () => this.changeSamples(),
      },
      ...(each.size > 0 || all
        ? [{ label: "$(discard) Make up all inputs", change: () => this.take(madeUp) }]
        : []),
    ];
  }

  private async change(input: Input): Promise<void> {
    const { all } = this.sources;
    const item = await vscode.window.showQuickPick(
      [
        { label: "A file…", description: ".npy or .pb", act: () => this.askFile(input) },
        {
          label: "A literal…",
          description: "as in [[1, 2], [3, 4]], or one element to fill the input",
          act: () =>
            this.askText(input, "literal", "Nested lists of its elements, or one element to fill it."),
        },
        {
          label: all ? `As in ${asText(Utils.basename(all))}` : "Made up",
          act: () => this.take(this.withChoice(input)),
        },
        ...(all
          ? []
          : [
              {
                label: "Made up, in a shape…",
                act: () => this.askText(input, "shape", "Its sizes, as in 1, 3, 224, 224."),
              },
            ]),
      ],
      { title: `The source of ${input.name}: ${input.type}`, ignoreFocusOut: true },
    );
    await item?.act();
  }

  private async askText(input: Input, kind: "literal" | "shape", prompt: string): Promise<void> {
    const before = this.sources.each.get(input.name);
    const check = async (text: string): Promise<vscode.InputBoxValidationMessage> => {
      const { Error, Info } = vscode.InputBoxValidationSeverity;
      if (!text.trim()) return { message: prompt, severity: Error };
      try {
        const { refusal, inputs } = await this.list(this.withChoice(input, { kind, text: text.trim() }));
        const description = inputs.find(({ name }) => name === input.name)?.description;
        return { message: asText(refusal ?? description ?? prompt), severity: refusal ? Error : Info };
      } catch (error) {
        return { message: asText(describe(error)), severity: Error };
      }
    };
    const text = await vscode.window.showInputBox({
      title: `The ${kind} of ${input.name}: ${input.type}`,
      prompt,
      value: before?.kind === kind ? before.text : "",
      ignoreFocusOut: true,
      validateInput: check,
    });
    if (text !== undefined) this.take(this.withChoice(input, { kind, text: text.trim() }));
  }

  private async askFile(input: Input): Promise<void> {
    const file = await pickFile(fileOf(this.document), { title: `The array for ${input.name}` });
    if (file) await this.offer(file, this.withChoice(input, { kind: "file", text: serverPath(file) }));
  }

  private async changeAll(isFolder: boolean): Promise<void> {
    const all = await pickFile(fileOf(this.document), {
      title: "All inputs",
      canSelectFolders: isFolder,
      canSelectFiles: !isFolder,
    });
    if (all) await this.offer(all, { ...madeUp, all });
  }

  private async changeSamples(): Promise<void> {
    const many = await pickSamples(fileOf(this.document), "The samples");
    const all = many?.samples && vscode.Uri.parse(many.samples);
    if (all) await this.offer(all, { ...madeUp, all, many });
  }

  private async offer(file: vscode.Uri, sources: Sources): Promise<void> {
    const { refusal } = await this.list(sources);
    if (refusal) this.refused = { name: Utils.basename(file), reason: refusal };
    else this.take(sources);
  }

  private withChoice({ name }: Input, choice?: Choice): Sources {
    const each = new Map(this.sources.each);
    if (choice) each.set(name, choice);
    else each.delete(name);
    return { ...this.sources, each };
  }

  private take(sources: Sources): void {
    this.sources = sources;
    this.keep(sources);
  }

  private async list(sources: Sources): Promise<Listing> {
    const textDocument = { uri: this.document.toString() };
    const listing = await this.server.request<Listing | null>("onnx/inputs", {
      textDocument,
      ...fieldsOf(sources),
    });
    if (!listing) throw new Error("a model in a log cannot be run");
    return listing;
  }
}
