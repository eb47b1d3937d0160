// Bundles the extension and its pages into out/, with the licences of the packages that are in them.
import { cpSync, readdirSync, rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("out", { recursive: true, force: true });
const common = { bundle: true, minify: true, metafile: true, outdir: "out", logLevel: "warning" };
const bundles = await Promise.all([
  build({ ...common, entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"] }),
  build({
    ...common,
    entryPoints: ["graph", "review"].flatMap((name) => [`webview/${name}.ts`, `webview/${name}.css`]),
  }),
]);
cpSync("node_modules/elkjs/lib/elk-worker.min.js", "out/layout.js");
for (const input of bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs))) {
  const [folder, name] = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(input) ?? [];
  for (const file of folder ? readdirSync(folder).filter((each) => /^licen[cs]e/i.test(each)) : [])
    cpSync(`${folder}/${file}`, `out/licenses/${name}/${file}`);
}
