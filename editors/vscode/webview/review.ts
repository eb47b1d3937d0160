import "./theme.css";
import "../../shared/review/review.css";

import { mountReview } from "../../shared/review/drawing";
import type { FromPage, ToPage } from "../../shared/review/review";

declare function acquireVsCodeApi(): { postMessage(message: FromPage): void };

const host = acquireVsCodeApi();
const draw = mountReview(document.body, (answer) => host.postMessage(answer));
addEventListener("message", ({ data }: MessageEvent<ToPage>) => draw(data));
host.postMessage("ready");
