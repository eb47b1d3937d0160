// What the extension needs of Node.js, where its server is an executable. browser/host.ts has the same exports,
// and the name `#host` stands for the one that fits.

import { constants } from "node:fs";
import { access } from "node:fs/promises";
import { resolve } from "node:path";
import * as vscode from "vscode";
import { LanguageClient, type LanguageClientOptions, TransportKind } from "vscode-languageclient/node";

export { watchRevision, withRevisions } from "./revisions";
export { watchModel } from "./watching";

/** The schemes of the files whose texts the server is told of. */
export const textSchemes = ["file", "vscode-vfs"];
/** What a user can do about a server that does not run. */
export const remedy =
  'Reinstall the extension for this platform, or set "onnx.server.path" to a working onnx-lsp.';

/** Whether the server can read and write a file itself. */
export function isServed(file: vscode.Uri): boolean {
  return file.scheme === "file";
}

/** Gives the path by which the server knows a file. */
export function serverPath(file: vscode.Uri): string {
  return file.fsPath;
}

/** Does the same for a path that the user has typed, which may start from a folder. */
export function pathFrom(folder: vscode.Uri, typed: string): string {
  return resolve(folder.fsPath, typed);
}

export async function makeClient(
  context: vscode.ExtensionContext,
  options: LanguageClientOptions,
): Promise<LanguageClient> {
  const chosen = vscode.workspace.getConfiguration("onnx").get<string>("server.path");
  const command =
    chosen || context.asAbsolutePath(`server/bin/onnx-lsp${process.platform === "win32" ? ".exe" : ""}`);
  if (/[\\/]/.test(command)) {
    await access(command, constants.X_OK).catch(() => {
      throw new Error(`The ONNX server is missing or cannot be run: ${command}.`);
    });
  }
  return new LanguageClient("onnx", "ONNX", { command, transport: TransportKind.stdio }, options);
}
