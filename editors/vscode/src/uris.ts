// The URIs of a binary model's views and of its text, which are the model's own with a suffix.

import * as vscode from "vscode";

export const scheme = "onnx";
const displaySuffix = ".onnxir";
const compactSuffix = ".onnxcompact";
export const textSuffix = ".onnxtxt";

/** The server in a browser knows the file `vfs://host/model.onnx` by the path `/@vfs:host/model.onnx`. */
export function virtualPath(file: vscode.Uri): string {
  return file.scheme === "file" ? file.path : `/@${file.scheme}:${file.authority}${file.path}`;
}

/** Gives the file that a path of `virtualPath` stands for. */
export function fileAt(path: string, authority = ""): vscode.Uri {
  const [, own, host, rest = "/"] = /^\/@([a-z][\w+.-]*):([^/]*)(\/.*)?$/s.exec(path) ?? [];
  return vscode.Uri.from(
    own ? { scheme: own, authority: host, path: rest } : { scheme: "file", authority, path },
  );
}

function withSuffix(model: vscode.Uri, suffix: string): vscode.Uri {
  const authority = model.scheme === "file" ? model.authority : "";
  return vscode.Uri.from({ scheme, authority, path: virtualPath(model) + suffix });
}

/** Gives a model's view: the compact one or the display one, by default whichever the user last chose. */
export function viewOf(
  model: vscode.Uri,
  compact = vscode.workspace.getConfiguration("onnx").get("view.compact", false),
): vscode.Uri {
  return withSuffix(model, compact ? compactSuffix : displaySuffix);
}

export function textOf(model: vscode.Uri): vscode.Uri {
  return withSuffix(model, textSuffix);
}

/** The file that a view or a text stands for. Any other URI stands for itself. */
export function fileOf(uri: vscode.Uri): vscode.Uri {
  if (uri.scheme !== scheme) return uri;
  return fileAt(uri.path.replace(/(\.onnx)\.(onnxir|onnxcompact|onnxtxt)$/i, "$1"), uri.authority);
}

export function isView(uri: vscode.Uri): boolean {
  return isCompact(uri) || (uri.scheme === scheme && uri.path.endsWith(displaySuffix));
}

export function isCompact(uri: vscode.Uri): boolean {
  return uri.scheme === scheme && uri.path.endsWith(compactSuffix);
}

export function isBinary(file: vscode.Uri): boolean {
  return /\.onnx$/i.test(file.path);
}

export function isSame(first: vscode.Uri, second: vscode.Uri): boolean {
  return first.toString() === second.toString();
}
