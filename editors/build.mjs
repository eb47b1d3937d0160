// Bundles one of the clients, with the licences of the packages that are in it. The two for browsers need the
// server as WebAssembly, which `./dev` compiles first.
//
// Usage: node build.mjs desktop|universal|web

import { createHash } from "node:crypto";
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { build } from "esbuild";

const compiled = "../build/systems/browser/bin";
const licences = new Map();

async function bundle(outdir, entryPoints, more = {}) {
  const { metafile } = await build({
    bundle: true,
    minify: true,
    metafile: true,
    logLevel: "warning",
    outdir,
    entryPoints,
    ...more,
  });
  for (const input of Object.keys(metafile.inputs)) {
    const [folder, name] = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(input) ?? [];
    for (const file of folder ? readdirSync(folder).filter((each) => /^licen[cs]e/i.test(each)) : [])
      licences.set(`${name}/${file}`, join(folder, file));
  }
}

function filesIn(folder) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((each) => each.isFile())
    .map((each) => relative(folder, join(each.parentPath, each.name)))
    .sort();
}

/** Writes the graph's layout engine and the licences, which every client has. */
function finish(out) {
  cpSync("node_modules/elkjs/lib/elk-worker.min.js", `${out}/layout.js`);
  const texts = [["onnx-lsp", "../LICENSE"], ...[...licences].sort()].map(
    ([name, file]) => `==== ${name}\n\n${readFileSync(file, "utf8")}\n`,
  );
  writeFileSync(`${out}/licenses.txt`, `\ufeff${texts.join("\n")}`);
}

/** VS Code starts only classic workers, so these are no modules. */
async function writeWorkers(out) {
  await bundle(
    out,
    { server: "shared/worker/server.ts", "runtime/worker": "shared/worker/runtime.ts" },
    {
      alias: { "server-module": `${compiled}/onnx-lsp.js` },
      define: { "import.meta.url": "self.location.href" },
    },
  );
  cpSync(`${compiled}/onnx-lsp.wasm`, `${out}/server.wasm`);
  cpSync("node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.wasm", `${out}/runtime/runtime.wasm`);
  for (const name of filesIn(`${compiled}/licenses`)) licences.set(name, `${compiled}/licenses/${name}`);
}

async function writeExtension(out, platform) {
  await bundle(out, ["vscode/src/extension.ts"], { platform, format: "cjs", external: ["vscode"] });
  await bundle(out, ["vscode/webview/graph.ts", "vscode/webview/review.ts"]);
  if (platform === "browser") await writeWorkers(out);
  finish(out);
}

async function writeSite(out) {
  await writeWorkers(out);
  const sizes = Object.fromEntries(
    ["server.wasm", "runtime/runtime.wasm"].map((name) => [name, statSync(`${out}/${name}`).size]),
  );
  await bundle(
    out,
    { page: "web/src/main.ts", fetching: "web/workers/fetching.ts" },
    { define: { ASSET_SIZES: JSON.stringify(sizes) } },
  );
  cpSync("web/index.html", `${out}/index.html`);
  cpSync("vscode/media/icon.svg", `${out}/icon.svg`);
  for (const [, name] of readFileSync("web/index.html", "utf8").matchAll(/data-file="(.+?)"/g))
    cpSync(
      [`../examples/${name}`, `../tests/corpus/${name}`].find(existsSync),
      `${out}/examples/${basename(name)}`,
    );
  finish(out);

  const names = filesIn(out);
  const version = names
    .reduce((hash, name) => hash.update(readFileSync(join(out, name))), createHash("sha256"))
    .digest("hex");
  const isLater = (name) => name.startsWith("runtime/") || name === "licenses.txt";
  const first = names.filter((name) => !isLater(name)).map((name) => name.replace("index.html", "./"));
  await bundle(out, ["web/workers/offline.ts"], {
    define: { SITE: JSON.stringify({ version, first, later: names.filter(isLater) }) },
  });
}

const [out, write] = {
  desktop: ["vscode/out", (folder) => writeExtension(folder, "node")],
  universal: ["../build/universal/out", (folder) => writeExtension(folder, "browser")],
  web: ["../dist/web", writeSite],
}[process.argv[2]];
rmSync(out, { recursive: true, force: true });
await write(out);
