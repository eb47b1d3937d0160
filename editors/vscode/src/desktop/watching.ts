import { type Stats, unwatchFile, watchFile } from "node:fs";
import type { Uri } from "vscode";

/** A file is looked at this often, in milliseconds. */
const interval = 250;
/** An exporter writes a file in many steps, so a change counts after this many quiet milliseconds. */
const settleTime = 300;

/**
 * Calls `onChange` whenever a path comes to name other bytes, or none. It polls, since a watcher of the folder
 * hears nothing of a link's target, of a swapped folder, or on some network drives.
 */
export function watchModel({ fsPath: path }: Uri, onChange: (exists: boolean) => void): { dispose(): void } {
  let timer: NodeJS.Timeout | undefined;
  const listener = (now: Stats, before: Stats): void => {
    // A file that is missing from the start is reported once, and that is no change.
    if (now.nlink === 0 && before.nlink === 0) return;
    clearTimeout(timer);
    timer = setTimeout(() => onChange(now.nlink > 0), settleTime);
  };
  watchFile(path, { interval, persistent: false }, listener);
  return {
    dispose: () => {
      clearTimeout(timer);
      unwatchFile(path, listener);
    },
  };
}
