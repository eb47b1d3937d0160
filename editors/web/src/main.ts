import "../page.css";

import { compare } from "./features/comparing";
import { addCursorCommands } from "./features/cursor";
import { addGraph } from "./features/graph";
import { followLink, share } from "./features/links";
import { addOpening } from "./features/opening";
import { addProblems } from "./features/problems";
import { addReport } from "./features/reports";
import { askForRewrite, rewriteFailure } from "./features/rewriting";
import { run, runFailure } from "./features/running";
import { save } from "./features/saving";
import { askForSizes } from "./features/sizes";
import { server } from "./server";
import { reporting } from "./ui/status";
import { command } from "./workbench";

/** The files are kept for use offline after this many milliseconds, so that this does not slow the first picture. */
const beforeKeeping = 3000;

addGraph();
addReport("Summary", "onnx/summary", "This log has several dumps. Put the cursor in one.");
addProblems();
addCursorCommands();
addOpening();
command("sizes", "No dimension was bound", askForSizes);
command("compare", "The models were not compared", compare);
command("run", runFailure, (model) => run(model));
command("rewrite", rewriteFailure, askForRewrite);
command("share", "No link was made", share);
command("download", "The model was not downloaded", save);

const follow = (): void => void reporting("The link cannot be opened", followLink);
addEventListener("hashchange", follow);
follow();

void reporting("onnx-lsp cannot start", async () => {
  await server.ready();
  await new Promise((done) => setTimeout(done, beforeKeeping));
  // A page that is not served over HTTPS, or is in a private window, may have no service worker. It works without.
  if ("serviceWorker" in navigator) navigator.serviceWorker.register("offline.js").catch(() => undefined);
});
