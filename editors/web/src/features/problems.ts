// Lists a model's problems, and makes the quick fixes and refactorings that the server offers.

import type { CodeAction, Diagnostic, Position, Range } from "vscode-languageclient";

import { make } from "../../../shared/elements";
import { type Editor, severities } from "../editor/editor";
import type { Model } from "../model";
import { server } from "../server";
import { choose } from "../ui/dialogs";
import { addPanel, reportElement } from "../ui/panels";
import { reporting, say } from "../ui/status";
import { command, workbench } from "../workbench";
import { review } from "./rewriting";

const failure = "The model was not changed";

/** The page has no project to declare an operator in, so it takes no other command than a rewrite. */
async function actionsAt({ uri }: Editor, range: Range): Promise<CodeAction[]> {
  const params = { textDocument: { uri }, range, context: { diagnostics: [] } };
  const actions = await server.atLength<CodeAction[] | null>(
    "Finding fixes",
    "textDocument/codeAction",
    params,
  );
  return (actions ?? []).filter(({ edit, command }) => edit ?? command?.command === "onnx.rewrite");
}

async function offerFixes(model: Model, range: Range): Promise<void> {
  let editor = model.shown;
  let { text } = editor;
  const { textDocument } = editor.here;
  // A view cannot be edited, so it offers the actions of the model's text too.
  const ofText = editor.isView
    ? await server.atLength<{ title: string; position: Position }[] | null>(
        "Finding fixes",
        "onnx/textActions",
        { textDocument, range },
      )
    : [];
  const offered = [...(ofText ?? []), ...(await actionsAt(editor, range))];
  if (offered.length === 0) return say("There is no quick fix here.");
  let action = await choose("Quick fixes", offered);
  if (action && "position" in action) {
    if (model.isEdited) throw new Error("its text has edits, so choose the fix there");
    const { title, position } = action;
    ({ text } = editor = await model.show("text", position));
    action = (await actionsAt(editor, { start: position, end: position })).find(
      (each) => each.title === title,
    );
    if (!action) throw new Error("its text is not as the view shows it, so choose the fix there");
  }
  if (action?.command) return review(model, action.command.arguments?.[0] as object);
  if (!action) return;
  editor.apply(Object.values(action.edit?.changes ?? {}).flat(), text);
  workbench.focus(editor);
}

function drawProblem(
  model: Model,
  { range, severity = 1, message, code, relatedInformation = [] }: Diagnostic,
): HTMLElement {
  const notes = [
    ...relatedInformation.map((each) => `line ${each.location.range.start.line + 1}: ${each.message}`),
    `${severities[severity]} · ${code} · line ${range.start.line + 1}`,
  ];
  const go = make("button", "", message as string, ...notes.map((note) => make("small", "faint", note)));
  go.onclick = () => {
    model.shown.reveal(range.start);
    workbench.focus(model.shown);
  };
  const fix = Object.assign(make("button", "", "Fix…"), {
    onclick: () => reporting(failure, () => offerFixes(model, range)),
  });
  return make("div", `problem ${severities[severity]}`, go, fix);
}

export function addProblems(): void {
  const element = reportElement();
  let listed: Diagnostic[] | undefined;
  const refresh = (): void => {
    const { model } = workbench;
    if (listed === model.shown.problems) return;
    listed = model.shown.problems;
    const rows = listed.map((each) => drawProblem(model, each));
    element.replaceChildren(...(rows.length > 0 ? rows : [make("p", "faint", "No problems were found.")]));
  };
  addPanel("Problems", { element, refresh });
  command("fix", failure, (model) => offerFixes(model, model.shown.here.range));
}
