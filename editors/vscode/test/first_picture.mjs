// Prints the median milliseconds from "Show Graph" to the first picture, for each model that is named.
import { copyFileSync } from "node:fs";
import { join } from "node:path";

import { Editor } from "./editor.mjs";

const editor = new Editor();
const models = process.argv.slice(2);
models.forEach((model, at) => copyFileSync(model, join(editor.folder, `${at}.onnx`)));
await editor.start();
try {
  const times = models.map(() => []);
  for (let round = 0; round < 5; round++) {
    for (const [at, list] of times.entries()) {
      const start = await editor.showGraph(`${at}.onnx`);
      list.push(performance.now() - start);
    }
  }
  console.log(times.map((list) => Math.round(list.sort((a, b) => a - b)[2])).join(" "));
} finally {
  await editor.stop();
}
