import { unifiedMergeView } from "@codemirror/merge";
import { EditorState } from "@codemirror/state";
import { EditorView } from "@codemirror/view";

import { make } from "../../../shared/elements";
import { basics } from "../editor/editor";
import { files, fromPicker, nameOf, uriOf } from "../files";
import type { Model } from "../model";
import { server } from "../server";
import { pickFiles } from "../ui/dialogs";
import { addPanel, showPanel } from "../ui/panels";
import { reporting } from "../ui/status";
import { modelsAmong } from "./opening";
import { run, runFailure } from "./running";

/** Shows how another model differs from the open one, in the open one's names and order. */
export async function compare(model: Model): Promise<void> {
  const [other] = modelsAmong(files.add(fromPicker(await pickFiles())));
  if (!other) return;
  const own = model.isEdited
    ? { uri: model.newest.uri, text: model.newest.text.toString() }
    : { uri: model.uri };
  const side = async (params: object): Promise<string> =>
    (await server.atLength<{ text: string }>("Comparing", "onnx/compare", params)).text;
  const [original, doc] = [
    await side({ model: own }),
    await side({ model: { uri: uriOf(other) }, like: own }),
  ];

  const runBoth = make("button", "", "Run both…");
  runBoth.onclick = () => reporting(runFailure, () => run(model, uriOf(other)));
  const parent = make("div", "");
  const heading = make(
    "p",
    "",
    make("del", "", model.name),
    " → ",
    make("ins", "", nameOf(other)),
    " ",
    runBoth,
  );
  const view = new EditorView({
    parent,
    doc,
    extensions: [
      basics,
      EditorState.readOnly.of(true),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "The difference", inputmode: "none" }),
      unifiedMergeView({
        original,
        mergeControls: false,
        collapseUnchanged: {},
        diffConfig: { scanLimit: Infinity, timeout: 2000 },
      }),
    ],
  });
  addPanel("Comparison", {
    element: make("div", "comparison", heading, parent),
    close: () => view.destroy(),
  });
  showPanel("Comparison");
}
