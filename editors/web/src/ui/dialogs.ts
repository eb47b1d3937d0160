// Asks the reader a question, or for some files.

import { make } from "../../../shared/elements";

type InputSettings = Partial<
  Pick<
    HTMLInputElement,
    "type" | "value" | "placeholder" | "min" | "max" | "accept" | "multiple" | "webkitdirectory"
  >
>;

export interface Question {
  title: string;
  parts: (Node | string)[];
  /** The label of the button that agrees. Without one, the parts have the buttons. */
  agree?: string;
  dismiss?: string;
  /** Says why the answer cannot be used, and then the dialog stays open. */
  check?: () => Promise<string | null | undefined>;
}

/** Gives the value of the button that was pressed, or nothing if the dialog was dismissed. */
export function ask({
  title,
  parts,
  agree,
  dismiss = "Cancel",
  check,
}: Question): Promise<string | undefined> {
  const refusal = Object.assign(make("p", "refusal"), { role: "alert" });
  const close = Object.assign(make("button", "", dismiss), { type: "button", onclick: () => dialog.close() });
  const agreeing = agree ? [Object.assign(make("button", "primary", agree), { value: "agree" })] : [];
  const paragraphs = parts.map((each) => (typeof each === "string" ? make("p", "", each) : each));
  const form = make(
    "form",
    "",
    make("h2", "", title),
    ...paragraphs,
    refusal,
    make("footer", "", close, ...agreeing),
  );
  const dialog = Object.assign(make("dialog", "", form), { ariaLabel: title });
  form.onsubmit = async (event) => {
    event.preventDefault();
    const { value } = event.submitter as HTMLButtonElement;
    refusal.textContent = (await check?.()) ?? "";
    if (!refusal.textContent) dialog.close(value);
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue || undefined);
    };
  });
}

export async function choose<Choice extends { title: string }>(
  title: string,
  choices: Choice[],
): Promise<Choice | undefined> {
  const parts = choices.map((each, at) =>
    Object.assign(make("button", "choice", each.title), { value: String(at) }),
  );
  return choices[Number((await ask({ title, parts })) ?? -1)];
}

/** Makes an input and its label, which may have a second line. */
export function field(
  name: string,
  detail: string,
  settings: InputSettings,
): { row: HTMLElement; input: HTMLInputElement } {
  const input = Object.assign(make("input", ""), { spellcheck: false, autocapitalize: "off" }, settings);
  const words = make("span", "", name, make("small", "faint", detail));
  return { row: make("label", "", ...(input.type === "checkbox" ? [input, words] : [words, input])), input };
}

/** Gives no file if the reader chooses none. */
export function pickFiles(settings: InputSettings = { multiple: true }): Promise<File[]> {
  const input = Object.assign(make("input", ""), { type: "file" }, settings);
  return new Promise((resolve) => {
    input.onchange = input.oncancel = () => resolve([...(input.files ?? [])]);
    input.click();
  });
}

export function download(name: string, contents: Blob): void {
  // With another type, a browser may add an ending of its own to the name.
  const href = URL.createObjectURL(contents.slice(0, contents.size, "application/octet-stream"));
  Object.assign(make("a", ""), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
