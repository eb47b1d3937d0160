// Keeps the graph in step with the document that is in sight, and with its cursor.

import { make } from "../../../shared/elements";
import type { Gesture, Picture } from "../../../shared/graph/picture";
import { mountGraph } from "../../../shared/graph/view";
import { Viewpoint } from "../../../shared/graph/viewpoint";
import { reasonOf } from "../../../shared/worker/contract";
import { files, uriOf } from "../files";
import type { Model } from "../model";
import { server } from "../server";
import { download } from "../ui/dialogs";
import { addPanel, refreshPanel } from "../ui/panels";
import { workbench } from "../workbench";

/** Has the server draw an example while the reader looks for a file. Its code is compiled as it first runs. */
async function examplePicture(): Promise<Picture> {
  const [path = ""] = files.add([["example.onnx", await (await fetch("examples/pointcloud.onnx")).blob()]]);
  const textDocument = await server.request<{ uri: string }>("onnx/view", {
    uri: uriOf(path),
    compact: true,
  });
  server.client.notification("textDocument/didOpen", { textDocument });
  return server
    .request<Picture>("onnx/graph", { textDocument })
    .finally(() => server.client.didClose(textDocument.uri));
}

export function addGraph(): void {
  const element = make("div", "");
  addPanel("Graph", { element, refresh: update });
  const graph = mountGraph(element, new Worker("layout.js"), (gesture) => void follow(gesture));
  examplePicture()
    .then((picture) => workbench.current ?? graph.rehearse(picture))
    .catch(() => undefined);
  let viewpoint = new Viewpoint();
  let drawn: Model | undefined;
  let asked: object = {};

  async function update(): Promise<Picture | undefined> {
    const { model } = workbench;
    if (model !== drawn) {
      graph.clear();
      [drawn, viewpoint] = [model, new Viewpoint()];
    }
    viewpoint.moveTo(model.shown.here.position);
    server.client.cancelRequest(asked);
    const own = (asked = viewpoint.params(model.shown.uri));
    try {
      const picture = await server.request<Picture | null>("onnx/graph", own);
      if (own !== asked) return undefined;
      if (!picture) return void graph.showFailure("This log has several dumps. Put the cursor in one.");
      viewpoint.keep(picture);
      void graph.show(picture);
      return picture;
    } catch (error) {
      if (own === asked) graph.showFailure(reasonOf(error));
      return undefined;
    }
  }

  async function follow(gesture: Gesture): Promise<void> {
    const { name, shown } = workbench.model;
    if (gesture.kind === "export") return download(`${name}.svg`, new Blob([gesture.svg]));
    viewpoint.follow(gesture);
    if (gesture.kind === "select") shown.reveal(viewpoint.position);
    const picture = await update();
    const found = picture?.matches ? picture.boxes[picture.selected] : undefined;
    if (found) shown.reveal((viewpoint.position = found.range.start));
  }

  workbench.onMoved = () => viewpoint.moveTo(workbench.model.shown.here.position) && refreshPanel();
}
