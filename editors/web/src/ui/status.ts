// Tells the reader what is going on, and what has come of it.

import { find } from "../../../shared/elements";
import { reasonOf } from "../../../shared/worker/contract";

/** The protocol's code for a request that was cancelled. */
const requestCancelled = -32800;

export interface Work {
  title: string;
  /** The share that is done, from 0 to 1, if that is known. */
  share?: number;
  cancel?: () => void;
}

/** The work that is going on. The newest is shown. */
const working: Work[] = [];

function draw(): void {
  const work = working.at(-1);
  const progress = find<HTMLProgressElement>("progress");
  find("status").textContent = work ? `${work.title}…` : "";
  progress.hidden = !work;
  if (work?.share === undefined) progress.removeAttribute("value");
  else progress.value = work.share;
  find("cancel").hidden = !work?.cancel;
  find("cancel").onclick = () => work?.cancel?.();
}

/** Shows some work for as long as it takes. */
export async function showWork<Result>(
  work: Work,
  run: (report: (share: number) => void) => Promise<Result>,
): Promise<Result> {
  working.push(work);
  draw();
  try {
    return await run((share) => {
      work.share = share;
      draw();
    });
  } finally {
    working.splice(working.indexOf(work), 1);
    draw();
  }
}

/** Shows a message until it is dismissed or replaced. An empty one takes the last away. */
export function say(message: string, isFailure = false): void {
  const notice = find("notice");
  notice.hidden = message === "";
  notice.classList.toggle("failure", isFailure);
  notice.querySelector("p")?.replaceChildren(message);
  notice.querySelector("button")?.addEventListener("click", () => (notice.hidden = true), { once: true });
}

export function isCancellation(error: unknown): boolean {
  const { code, name } = Object(error) as { code?: number; name?: string };
  return code === requestCancelled || name === "AbortError";
}

/** Does some work that the reader asked for. If it fails, the reader is told `failure` and the reason. */
export async function reporting(failure: string, work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!isCancellation(error)) say(`${failure}: ${reasonOf(error).replace(/\.$/, "")}.`, true);
  }
}
