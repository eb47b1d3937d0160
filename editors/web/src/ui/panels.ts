// The side of the page that has the graph, and in its place the summary, the problems or a report.

import { find, make } from "../../../shared/elements";
import { Tabs } from "./tabs";

export interface Panel {
  element: HTMLElement;
  /** Brings the panel up to date with the model. It is called only while the panel is in sight. */
  refresh?(): unknown;
  /** Lets go of what the panel holds, when it is closed or replaced. */
  close?(): void;
}

const panels = new Map<string, Panel>();
const tabs = new Tabs<string>(find("panel-tabs"), "panels", showPanel);
/** These stay when another model is opened. */
const lasting = ["Graph", "Summary", "Problems"];

export function addPanel(name: string, panel: Panel): void {
  panels.get(name)?.close?.();
  panels.get(name)?.element.remove();
  panels.set(name, panel);
  find("panels").append(Object.assign(panel.element, { hidden: true, role: "tabpanel", ariaLabel: name }));
  tabs.set(name, name);
}

export function labelPanel(name: string, label: string): void {
  tabs.set(name, label);
}

export function showPanel(name: string): void {
  tabs.select(name);
  tabs.bringToFront();
  for (const [each, { element }] of panels) element.hidden = each !== name;
  refreshPanel();
}

export function refreshPanel(): void {
  const panel = panels.get(tabs.selected ?? "");
  if (panel?.element.checkVisibility()) panel.refresh?.();
}

export function closePanel(name: string): void {
  panels.get(name)?.close?.();
  panels.get(name)?.element.remove();
  panels.delete(name);
  tabs.remove(name);
  if (tabs.selected === name) showPanel("Graph");
}

export function resetPanels(): void {
  for (const name of panels.keys()) if (!lasting.includes(name)) closePanel(name);
  showPanel("Graph");
}

/** Makes the element of a panel that has a page of words, which the keyboard can scroll. */
export function reportElement(): HTMLElement {
  return Object.assign(make("div", "report"), { tabIndex: 0 });
}
