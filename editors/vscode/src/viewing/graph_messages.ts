// What passes between a graph's panel and its page.

import type { Gesture, Picture } from "../../../shared/graph/picture";

export type ToGraph = { picture: Picture } | { failure: string } | { model: string };
export type FromGraph = Gesture | { kind: "ready" };
