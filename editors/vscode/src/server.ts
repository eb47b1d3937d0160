import * as vscode from "vscode";
import {
  type BaseLanguageClient,
  CloseAction,
  type ErrorHandler,
  type Middleware,
  ResponseError,
  State,
  WorkDoneProgress,
} from "vscode-languageclient";

import { makeClient, remedy, textSchemes } from "#host";
import { currentHints } from "./hints";
import { withWorkingLinks } from "./links";
import { describe, inert } from "./messages";

export const models = ["onnxtxt", "onnxir"]
  .flatMap((language) => ["untitled", "onnx", ...textSchemes].map((scheme) => ({ language, scheme })))
  .concat({ language: "onnxcompact", scheme: "onnx" });
export const rules = ["untitled", ...textSchemes].map((scheme) => ({ language: "onnxrules", scheme }));
export const hosts = ["python", "cpp"].flatMap((language) =>
  ["file", "untitled", "vscode-notebook-cell"].map((scheme) => ({ language, scheme })),
);

/** Whether a file of Python or C++ seems to have ONNX text in it. */
export function holdsModels(document: vscode.TextDocument): boolean {
  return vscode.languages.match(hosts, document) > 0 && /\)\s*=>\s*\(/.test(document.getText());
}

/** Why a save was refused, where the user can be offered a way on. */
export interface BaseProblem {
  cause: "baseChanged" | "baseMissing";
  uri: string;
}

/** Work that ends within this many milliseconds shows no progress. */
const patience = 500;

/** The language server's process. When it cannot run, the user is told what to do. */
export class Server {
  private readonly stateChanged = new vscode.EventEmitter<State>();
  readonly onDidChangeState = this.stateChanged.event;
  private readonly baseFailed = new vscode.EventEmitter<BaseProblem>();
  /** Fires for each request that is refused because a text's model has changed or gone. */
  readonly onDidLoseBase = this.baseFailed.event;
  private readonly projectChanged = new vscode.EventEmitter<void>();
  /** Fires when a project's settings or its own operators have changed. */
  readonly onDidChangeProject = this.projectChanged.event;
  private client: Promise<BaseLanguageClient> | undefined;

  /** Python and C++ have a process of their own, which offers nothing that their own servers should do. */
  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
    private readonly embedded: boolean,
    private readonly handleDiagnostics?: Middleware["handleDiagnostics"],
  ) {}

  /** Starts the server, unless it has been started. */
  start(): Promise<BaseLanguageClient> {
    this.client ??= this.launch().catch((error: unknown) => {
      this.stateChanged.fire(State.Stopped);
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

  /** Sends a request that may take long enough to need progress and a way to cancel it. */
  async atLength<Result>(title: string, method: string, params: object): Promise<Result> {
    const client = await this.start();
    const workDoneToken = crypto.randomUUID();
    const cancellation = new vscode.CancellationTokenSource();
    let shown: vscode.Progress<{ increment: number }> | undefined;
    let done = 0;
    const listener = client.onProgress(WorkDoneProgress.type, workDoneToken, (step) => {
      if (step.kind !== "report" || !shown || !step.percentage) return;
      shown.report({ increment: step.percentage - done });
      done = step.percentage;
    });
    const result = this.request<Result>(method, { ...params, workDoneToken }, cancellation.token);
    const timer = setTimeout(() => {
      void vscode.window.withProgress(
        { location: vscode.ProgressLocation.Notification, title, cancellable: true },
        (progress, token) => {
          shown = progress;
          token.onCancellationRequested(() => cancellation.cancel());
          return result.catch(() => undefined);
        },
      );
    }, patience);
    return result
      .catch((error: unknown) => {
        const problem = error instanceof ResponseError ? (error.data as BaseProblem | undefined) : undefined;
        if (problem?.uri) this.baseFailed.fire(problem);
        throw new Error(describe(error), { cause: error });
      })
      .finally(() => {
        clearTimeout(timer);
        listener.dispose();
      });
  }

  private async launch(): Promise<BaseLanguageClient> {
    let standard: ErrorHandler | undefined;
    const handler = (): ErrorHandler => (standard ??= client.createDefaultErrorHandler());
    const client: BaseLanguageClient = await makeClient(this.context, {
      documentSelector: this.embedded ? hosts : [...models, ...rules],
      outputChannel: this.log,
      initializationOptions: () => ({
        ...vscode.workspace.getConfiguration().get<object>("onnx"),
        embedded: this.embedded,
        commands: true,
      }),
      middleware: {
        provideHover: async (document, position, token, next) =>
          withWorkingLinks(await next(document, position, token), document.uri),
        provideInlayHints: (document, range, token, next) =>
          currentHints(client, document, () => next(document, range, token)),
        handleDiagnostics: this.handleDiagnostics,
      },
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
    });
    client.onNotification("onnx/projectChanged", () => this.projectChanged.fire());
    client.onDidChangeState(({ newState }) => this.stateChanged.fire(newState));
    await client.start().catch((error: unknown) => {
      throw new Error(`The ONNX server did not start: ${describe(error).replace(/\.$/, "")}.`);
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
      `${problem} ${remedy}`,
      ...(Object.keys(actions) as (keyof typeof actions)[]),
    );
    if (choice) await vscode.commands.executeCommand(actions[choice][0], actions[choice][1]);
  }
}

export interface Written {
  warnings: string[];
  /** Whether the file is the one that the saved text was made from. */
  isBase?: boolean;
}

export async function writeModel(
  server: Server,
  method: string,
  target: vscode.Uri,
  params: object,
): Promise<Written> {
  const written = await server.atLength<Written>("Saving the model", method, {
    uri: target.toString(),
    ...params,
  });
  for (const warning of written.warnings)
    void vscode.window.showWarningMessage(`Saved, but ${inert(warning)}`);
  return written;
}
