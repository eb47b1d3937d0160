// Finds the nodes of a model that match a pattern, and lists them as references are listed.

import * as vscode from "vscode";
import type { Location } from "vscode-languageclient";

import { type About, command, modelCommand } from "../commands";
import { describe } from "../messages";
import type { Server } from "../server";

interface Found {
  count: number;
  locations: Location[];
  nearestMiss: string;
}

const failure = "The model was not searched";

export function registerFinding(server: Server): vscode.Disposable {
  let last = "";

  const showMatches = async (at: Location, matches: Location[]): Promise<void> => {
    const converter = (await server.start()).protocol2CodeConverter;
    const asLocation = (each: Location): vscode.Location => converter.asLocation(each);
    const { uri, range } = asLocation(at);
    await vscode.commands.executeCommand(
      "editor.action.showReferences",
      uri,
      range.start,
      matches.map(asLocation),
    );
  };

  /** The box says how many matches there are while the pattern is typed, or why there is none. */
  const find = async ({ document, selection }: vscode.TextEditor, about: About): Promise<void> => {
    const textDocument = { uri: document.uri.toString() };
    const range = (await server.start()).code2ProtocolConverter.asRange(selection);
    const selected =
      (about as { pattern?: string } | undefined)?.pattern ??
      (await server.request<string | null>("onnx/pattern", { textDocument, range }));
    let searching = new vscode.CancellationTokenSource();
    const search = async (pattern: string): Promise<Found> => {
      searching.cancel();
      searching = new vscode.CancellationTokenSource();
      const found = await server.request<Found | null>(
        "onnx/find",
        { textDocument, pattern },
        searching.token,
      );
      if (!found) throw new Error("this log has several dumps; paste one of them alone");
      if (found.count === 0) throw new Error(`Nothing matches: ${found.nearestMiss}`);
      return found;
    };
    const judge = (text: string): Promise<vscode.InputBoxValidationMessage> =>
      search(text).then(
        ({ count }) => ({
          message: `${count.toLocaleString("en")} ${count === 1 ? "match" : "matches"}`,
          severity: vscode.InputBoxValidationSeverity.Info,
        }),
        (error) => ({ message: describe(error), severity: vscode.InputBoxValidationSeverity.Error }),
      );
    const pattern = await vscode.window.showInputBox({
      title: "Find Nodes by a Pattern",
      placeHolder: "Mul(x, Sigmoid(x))",
      value: selected || last,
      // VS Code does not check the value that the box opens with.
      prompt: selected ? (await judge(selected)).message : undefined,
      ignoreFocusOut: true,
      validateInput: (text) => (text.trim() ? judge(text) : undefined),
    });
    if (!pattern) return;
    await showMatches({ ...textDocument, range }, (await search((last = pattern))).locations);
  };

  return vscode.Disposable.from(
    modelCommand("onnx.find", failure, find),
    modelCommand("onnx.findLike", failure, find),
    command("onnx.showMatches", "The matches cannot be shown", showMatches),
  );
}
