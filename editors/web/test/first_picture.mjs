// Measures the first picture of some models on our page and in Netron, which take turns in one Chromium. For each
// model it prints a line of JSON, with the medians.
//
// Usage: node first_picture.mjs NETRON_SOURCE_FOLDER MODEL...

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

import { launchChromium, root } from "../../vscode/test/editor.mjs";
import { serve } from "./site.mjs";

const rounds = 3;
/** A picture that has not come after this many milliseconds counts as having taken that long. */
const longest = 60_000;

const [netronFolder, ...models] = process.argv.slice(2);
const sites = {
  ours: { server: await serve(join(root, "dist/web")), button: "#pick-files", picture: "#canvas .box" },
  netron: {
    server: await serve(netronFolder),
    button: "body.welcome:not(.spinner) #open-file-button",
    picture: "body.default #canvas .node",
  },
};
const browser = await launchChromium();

/** Gives the most memory that the process of any open page has had, in megabytes, without Chromium's own code. */
async function peakMemory() {
  const session = await browser.newBrowserCDPSession();
  const { processInfo } = await session.send("SystemInfo.getProcessInfo");
  const peakOf = ({ id }) => {
    const status = readFileSync(`/proc/${id}/status`, "utf8");
    const megabytes = (field) => Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)?.[1] ?? 0) / 1024;
    return megabytes("VmHWM") - megabytes("RssFile");
  };
  return Math.max(...processInfo.filter(({ type }) => type === "renderer").map(peakOf));
}

/** With `pause`, the clock starts when the file is chosen, that many milliseconds after the page has loaded. */
async function measure({ server, button, picture }, model, pause) {
  const context = await browser.newContext();
  // With this cookie, Netron asks no other host whether to show its notice of cookies.
  await context.addCookies([{ name: "consent", value: "1", url: server.address }]);
  const page = await context.newPage();
  const session = await context.newCDPSession(page);
  // Netron disables `eval`, without which Playwright cannot run code in a page.
  const found = (selector, action = "id") => {
    const look = `const found = document.querySelector("${selector}"); found ? done(found.${action}) : setTimeout(look, 10)`;
    const expression = `new Promise((done) => { const look = () => { ${look} }; look(); })`;
    const seen = session.send("Runtime.evaluate", { expression, awaitPromise: true, userGesture: true });
    return Promise.race([seen, setTimeout(longest, undefined, { ref: false })]);
  };
  let start = performance.now();
  await page.goto(server.address);
  await page.waitForTimeout(pause);
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), found(button, "click()")]);
  if (pause > 0) start = performance.now();
  await chooser.setFiles(model);
  await found(picture);
  const cost = { seconds: (performance.now() - start) / 1000, megabytes: await peakMemory() };
  await context.close();
  return cost;
}

try {
  for (const [model, pause] of [[models[0], 0], ...models.map((each) => [each, 2000])]) {
    const costs = { ours: [], netron: [] };
    for (let round = 0; round < rounds; round++)
      for (const name of Object.keys(costs)) costs[name].push(await measure(sites[name], model, pause));
    const median = (list, key) => list.map((each) => each[key]).sort((a, b) => a - b)[(rounds - 1) / 2];
    console.log(
      JSON.stringify(
        Object.values(costs).map((list) => [median(list, "seconds"), median(list, "megabytes")]),
      ),
    );
  }
} finally {
  await browser.close();
  for (const { server } of Object.values(sites)) server.stop();
}
