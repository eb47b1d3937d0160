import { constants } from "node:fs";
import { access } from "node:fs/promises";
import * as vscode from "vscode";
import {
  CloseAction,
  type ErrorHandler,
  LanguageClient,
  State,
  TransportKind,
} from "vscode-languageclient/node";

export const languages = ["onnxtxt", "onnxir"];

/** The language server's process. When it cannot run, the user is told what to do. */
export class Server implements vscode.Disposable {
  readonly log = vscode.window.createOutputChannel("ONNX", { log: true });
  private client: Promise<LanguageClient> | undefined;

  constructor(private readonly context: vscode.ExtensionContext) {}

  /** Starts it, unless it has been started. */
  start(): Promise<LanguageClient> {
    this.client ??= this.launch().catch((error: unknown) => {
      void this.offerHelp(describe(error));
      throw error;
    });
    return this.client;
  }

  async request<Result>(method: string, params: object, token?: vscode.CancellationToken): Promise<Result> {
    const client = await this.start();
    return token ? client.sendRequest(method, params, token) : client.sendRequest(method, params);
  }

  async stop(): Promise<void> {
    const client = await this.client?.catch(() => undefined);
    this.client = undefined;
    if (client?.state === State.Running) await client.dispose();
  }

  dispose(): void {
    this.log.dispose();
  }

  private async launch(): Promise<LanguageClient> {
    const chosen = vscode.workspace.getConfiguration("onnx").get<string>("server.path");
    const command = chosen || this.context.asAbsolutePath("server/bin/onnx-lsp");
    if (/[\\/]/.test(command)) {
      await access(command, constants.X_OK).catch(() => {
        throw new Error(`The ONNX server is missing or cannot be run: ${command}.`);
      });
    }
    let standard: ErrorHandler | undefined;
    const handler = (): ErrorHandler => (standard ??= client.createDefaultErrorHandler());
    const client: LanguageClient = new LanguageClient(
      "onnx",
      "ONNX",
      { command, transport: TransportKind.stdio },
      {
        documentSelector: languages.map((language) => ({ language })),
        outputChannel: this.log,
        initializationOptions: () => vscode.workspace.getConfiguration().get("onnx"),
        synchronize: { configurationSection: "onnx" },
        errorHandler: {
          error: (...details) => handler().error(...details),
          closed: async () => {
            const result = await handler().closed();
            if (result.action === CloseAction.DoNotRestart)
              void this.offerHelp("The ONNX server keeps crashing.");
            return { ...result, handled: true };
          },
        },
      },
    );
    await client.start().catch((error: unknown) => {
      throw new Error(`The ONNX server did not start: ${describe(error)}.`);
    });
    return client;
  }

  private async offerHelp(problem: string): Promise<void> {
    const actions = {
      Restart: ["onnx.restart"],
      "Show Log": ["onnx.showLog"],
      Settings: ["workbench.action.openSettings", "onnx.server.path"],
    } as const;
    const choice = await vscode.window.showErrorMessage(
      `${problem} Reinstall the extension for this platform, or set "onnx.server.path" to a working onnx-lsp.`,
      ...(Object.keys(actions) as (keyof typeof actions)[]),
    );
    if (choice) await vscode.commands.executeCommand(actions[choice][0], actions[choice][1]);
  }
}

export function describe(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
