import type { Remote } from "comlink";

import { type Client, reasonOf, type RuntimeAnswer, type RuntimeRequest } from "./contract";
import type { Files } from "./files";

/** Passes the server's requests to its runtimes, with the files that they name, and keeps the answers. */
export class Runtimes {
  private count = 0;
  /** The runtimes that have not been stopped, and the answer of each that the server has yet to take. */
  private readonly answers = new Map<number, string | undefined>();

  constructor(
    private readonly client: Remote<Client>,
    private readonly files: Files,
    private readonly onAnswer: () => void,
  ) {}

  start(): number {
    this.answers.set(++this.count, undefined);
    return this.count;
  }

  stop(runtime: number): void {
    this.answers.delete(runtime);
    void this.client.stopRuntime(runtime);
  }

  ask(runtime: number, json: string): void {
    void this.answer(runtime, JSON.parse(json) as RuntimeRequest<string>)
      .catch((error: unknown) => ({ crash: reasonOf(error) }))
      .then((answer) => {
        if (this.answers.has(runtime)) this.answers.set(runtime, JSON.stringify(answer));
        this.onAnswer();
      });
  }

  takeAnswer(runtime: number): string | undefined {
    const answer = this.answers.get(runtime);
    this.answers.set(runtime, undefined);
    return answer;
  }

  private async answer(runtime: number, request: RuntimeRequest<string>): Promise<RuntimeAnswer> {
    const withBlobs = await this.withBlobs(request);
    if (!this.answers.has(runtime)) return {};
    const { elements, ...answer } = await this.client.askRuntime(runtime, withBlobs);
    if (elements && request.kind === "run") this.files.write(request.to, elements);
    return answer;
  }

  private async withBlobs(request: RuntimeRequest<string>): Promise<RuntimeRequest<Blob>> {
    if (request.kind === "start") return request;
    if (request.kind === "run") return { ...request, from: await this.files.read(request.from) };
    const data: [string, Blob][] = [];
    for (const [location, path] of Object.entries(request.data))
      data.push([location, await this.files.read(path)]);
    return { ...request, model: await this.files.read(request.model), data: Object.fromEntries(data) };
  }
}
