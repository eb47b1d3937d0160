import { find, make } from "../../../shared/elements";

/** A row of tabs. On a phone, choosing one also brings its side of the page to the front. */
export class Tabs<Name extends string> {
  private readonly buttons = new Map<Name, HTMLButtonElement>();
  selected: Name | undefined;

  constructor(
    private readonly row: HTMLElement,
    private readonly side: "texts" | "panels",
    private readonly onChoice: (name: Name) => void,
  ) {
    row.onkeydown = ({ key, target }) => {
      const all = [...this.buttons.values()];
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) all.at((all.indexOf(target as HTMLButtonElement) + step) % all.length)?.focus();
    };
  }

  /** Adds a tab, or gives it another label. */
  set(name: Name, label: string): void {
    const button = this.buttons.get(name) ?? this.row.appendChild(make("button", ""));
    const onclick = (): void => {
      this.bringToFront();
      this.onChoice(name);
    };
    this.buttons.set(name, Object.assign(button, { role: "tab", textContent: label, onclick }));
    this.select(this.selected);
  }

  remove(name: Name): void {
    this.buttons.get(name)?.remove();
    this.buttons.delete(name);
  }

  select(name: Name | undefined): void {
    this.selected = name;
    for (const [each, button] of this.buttons)
      Object.assign(button, { ariaSelected: String(each === name), tabIndex: each === name ? 0 : -1 });
    if (name) this.buttons.get(name)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  bringToFront(): void {
    find("work").dataset.front = this.side;
  }
}
