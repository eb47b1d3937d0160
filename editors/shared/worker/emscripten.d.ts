// What we use of the loader that Emscripten writes for the server. cmake/BrowserHost.cmake lists its exports.
declare module "server-module" {
  export interface Node {
    mode: number;
    mtime: number;
    ctime: number;
    usedBytes: number;
  }

  type Transfer = (
    stream: { node: Node },
    heap: Int8Array,
    at: number,
    size: number,
    position: number,
  ) => number;

  export interface Module {
    FS: {
      ErrnoError: new (code: number) => Error;
      analyzePath(path: string): { object: Node | null };
      getStream(descriptor: number): { node: Node } | undefined;
      getPath(node: Node): string;
      isDir(mode: number): boolean;
      isFile(mode: number): boolean;
      mkdirTree(path: string): void;
      create(path: string, mode: number): Node;
      readdir(path: string): string[];
      unlink(path: string): void;
    };
    MEMFS: {
      ops_table: { file: { stream: { read: Transfer; write: Transfer } } };
      resizeFileStorage(node: Node, size: number): void;
    };
    PATH: { normalize(path: string): string; dirname(path: string): string };
    callMain(): unknown;
  }

  export default function load(options: {
    wasmBinary: Uint8Array;
    locateFile: (name: string) => string;
    host: object;
  }): Promise<Module>;
}
