#!/usr/bin/env node
// Runs the executable in the package that npm has installed for this system.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import process from "node:process";

const require = createRequire(import.meta.url);
const system = `${process.platform}-${process.arch}`;

function fail(message) {
  process.stderr.write(`onnx-lsp: error: ${message}\n`);
  process.exit(2);
}

function executable() {
  const name = `@onnx-lsp/${system}`;
  const known = Object.keys(require("./package.json").optionalDependencies);
  if (!known.includes(name)) fail(`there is no package for ${system}; there are ${known.join(", ")}`);
  try {
    return require.resolve(`${name}/bin/onnx-lsp${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    return fail(
      `${name} is not installed; npm leaves it out with --omit=optional, and on Linux without glibc`,
    );
  }
}

const child = spawn(executable(), process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(error.message));
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // On Windows the console tells the child itself, and `kill` would end it before it has cleaned up.
  process.on(signal, () => process.platform === "win32" || child.kill(signal));
}
child.on("exit", (code, signal) => {
  if (signal === null) process.exit(code);
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
