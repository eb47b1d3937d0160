import "./theme.css";
import "../../shared/graph/graph.css";

import { mountGraph } from "../../shared/graph/view";
import type { FromGraph, ToGraph } from "../src/viewing/graph_messages";

declare function acquireVsCodeApi(): {
  postMessage(message: FromGraph): void;
  setState(state: { model: string }): void;
};

async function start(): Promise<void> {
  const host = acquireVsCodeApi();
  // A webview's worker can only come from a blob.
  const script = await (await fetch(document.body.dataset.layout ?? "")).blob();
  const graph = mountGraph(document.body, new Worker(URL.createObjectURL(script)), (gesture) =>
    host.postMessage(gesture),
  );
  window.addEventListener("message", ({ data }: MessageEvent<ToGraph>) => {
    if ("picture" in data) void graph.show(data.picture);
    else if ("model" in data) host.setState(data);
    else graph.showFailure(data.failure);
  });
  // VS Code gives the focus to the page as a whole, where no key would reach the graph.
  window.addEventListener("focus", () => document.activeElement === document.body && graph.focus());
  if (document.hasFocus()) graph.focus();
  host.postMessage({ kind: "ready" });
}

void start();
