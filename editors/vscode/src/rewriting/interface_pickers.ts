// Asks for the edits of a model's interface, and for a step to add to it.

import * as vscode from "vscode";

import { pathFrom } from "#host";
import { withoutIcons } from "../messages";
import { type Options, Pickers, pickNamed } from "./rewrite_pickers";

/** Each method that takes a name asks for one if it gets none. */
export class InterfacePickers extends Pickers {
  async newName(name?: string): Promise<Options | undefined> {
    const { inputs, outputs, dimensions } = await this.choices();
    const values = [...inputs, ...outputs].filter((each) => name === undefined || each.name === name);
    const sizes = dimensions.filter((each) => values.some(({ type }) => type.includes(each)));
    const all = [...values, ...sizes.map((each) => ({ name: each, type: "a dimension" }))];
    const old = all.length === 1 ? all[0] : await pickNamed(all, "Rename", "input, output or dimension");
    return (
      old &&
      this.optionsFrom({
        title: `The new name of ${old.name}`,
        prompt: "Callers must use the new name.",
        value: old.name,
        read: (text) => ({ rename: [`${old.name}=${text}`] }),
      })
    );
  }

  async outputs(): Promise<Options | undefined> {
    return this.optionsFrom({
      title: "Choose and Order the Outputs",
      prompt: "Type the names of any values, with commas between them.",
      value: (await this.choices()).outputs.map(({ name }) => name).join(", "),
      read: (text) => ({ outputs: text.split(",").map((each) => each.trim()) }),
    });
  }

  async inputForm(name?: string): Promise<Options | undefined> {
    const { inputs } = await this.choices();
    const input =
      inputs.find((each) => each.name === name) ?? (await pickNamed(inputs, "Convert an Input", "input"));
    const isLayout = (word: string): boolean => /^(N[A-Z]+|[A-Z]+:[A-Z]+)$/i.test(word);
    return (
      input &&
      this.optionsFrom({
        title: `The new form of ${input.name}, which is ${input.type}`,
        prompt: "Type a dtype, a layout or both, as in uint8 NHWC.",
        read: (text) => {
          const words = text.split(/[\s,]+/);
          const named = (word: string): string => `${input.name}=${word}`;
          return {
            dtypes: words.filter((word) => !isLayout(word)).map(named),
            layouts: words.filter(isLayout).map(named),
          };
        },
      })
    );
  }

  metadata(): Promise<Options | undefined> {
    return this.optionsFrom({
      title: "Set an Entry of the Metadata",
      prompt: "Type KEY=VALUE, or KEY= to remove the entry.",
      read: (text) => ({ metadata: [text] }),
    });
  }

  /** The list of settings comes back after each change. */
  async step(): Promise<Options | undefined> {
    const steps = (await this.choices()).steps.map((step) => ({
      step,
      label: step.name,
      detail: step.summary,
    }));
    const step = (await vscode.window.showQuickPick(steps, { title: "Add a Step" }))?.step;
    if (!step) return undefined;
    const changed = new Map<string, string>();
    const options = (settings: Map<string, string>): Options => ({
      step: step.name,
      settings: [...settings].map(
        ([key, text]) => `${key}=${/\.(txt|npy)$/i.test(text) ? pathFrom(this.folder, text) : text}`,
      ),
    });
    while (step.settings.length > 0) {
      const items = step.settings.map(([label, value]) => ({
        label,
        value: changed.get(label) ?? value,
        description: withoutIcons(
          changed.get(label) ?? (label === "size" ? `that of the model's input, or else ${value}` : value),
        ),
      }));
      const choice = await vscode.window.showQuickPick(
        [{ label: "$(check) Review the Change", value: undefined }, ...items],
        { title: `The Settings of ${step.name}`, ignoreFocusOut: true },
      );
      if (!choice) return undefined;
      if (choice.value === undefined) break;
      const answer = await this.ask({
        title: choice.label,
        prompt: "Type the elements with commas between them, or the path of a .txt or .npy file.",
        value: choice.value,
        read: (text) => options(new Map(changed).set(choice.label, text)),
      });
      if (answer !== undefined) changed.set(choice.label, answer);
    }
    return options(changed);
  }
}
