// What passes between a client, the server's worker and the workers that run models. Paths are the server's.

export interface Entry {
  isFolder: boolean;
  size: number;
  /** When it was last written, in milliseconds. */
  written: number;
  isReadOnly?: boolean;
}

/** The files that a client lets the server see. A method rejects if it cannot do its work. */
export interface ClientFiles {
  /** Gives nothing if nothing is at the path. */
  stat(path: string): Promise<Entry | undefined>;
  list(folder: string): Promise<string[]>;
  read(path: string): Promise<Blob>;
  write(path: string, contents: Blob): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  remove(path: string): Promise<void>;
}

/** A tensor whose elements are a range of a file, as in `raw_data`, or else its `strings`. */
export interface TensorPlace {
  name: string;
  /** ONNX's number for the dtype. */
  dtype: number;
  shape: number[];
  strings: string[];
  offset: number;
  size: number;
}

/** A request to a runtime. The server names each file by its path, and the runtime gets it as a blob. */
export type RuntimeRequest<File> =
  | { kind: "start" }
  | {
      kind: "open";
      model: File;
      /** The files of external data, by their locations. */
      data: Record<string, File>;
      /** The level of optimisation, from 0 for none to 3 for all. */
      optimization: number;
      disabledPasses?: string[];
    }
  | { kind: "run"; inputs: TensorPlace[]; from: File; to: string };

export interface RuntimeAnswer {
  version?: string;
  outputs?: TensorPlace[];
  /** The elements of the outputs. */
  elements?: Blob;
  /** Why the runtime does not load the model, or why JavaScript cannot pass its inputs or outputs. */
  refusal?: string;
  /** Why the model has failed as it ran. */
  failure?: string;
  /** Why the runtime is of no more use. */
  crash?: string;
}

/** What a client does for the server's worker. It starts the runtimes, since some hosts let no worker start one. */
export interface Client {
  files: ClientFiles;
  askRuntime(runtime: number, request: RuntimeRequest<Blob>): Promise<RuntimeAnswer>;
  stopRuntime(runtime: number): void;
  reportCrash(reason: string): void;
}

/** The first message to a worker, which has its WebAssembly and the ports that it talks on. */
export interface Start {
  module: Uint8Array;
  calls: MessagePort;
  /** For the server, the port of the Language Server Protocol's messages. */
  messages?: MessagePort;
}

export function reasonOf(error: unknown): string {
  return typeof error === "object" && error !== null && "message" in error
    ? String(error.message)
    : String(error);
}
