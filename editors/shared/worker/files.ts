import type { Module, Node } from "server-module";

import { Contents } from "./contents";
import type { ClientFiles, Entry } from "./contract";

/** The folder of the server's scratch files and records, of which the client knows nothing. */
const ownFolder = "/@own";
/** Emscripten's number for EIO. */
const inputOutputError = 29;

/**
 * Keeps the module's file system in step with the client's files. A file's size is fetched when the server looks
 * at it, and its contents when the server reads it. A new file goes to the client when it is renamed, since the
 * server writes each as a draft first. The public methods that give a boolean say whether they have succeeded.
 */
export class Files {
  private readonly contents = new WeakMap<Node, Contents>();
  /** The files that stand for one of the client's. */
  private readonly copies = new WeakSet<Node>();

  constructor(
    private readonly module: Module,
    private readonly client: ClientFiles,
  ) {
    const { FS, MEMFS } = module;
    MEMFS.ops_table.file.stream.read = ({ node }, heap, at, size, position) => {
      try {
        const bytes = this.contentsOf(node).read(position, size);
        new Uint8Array(heap.buffer).set(bytes, at);
        return bytes.length;
      } catch {
        throw new FS.ErrnoError(inputOutputError);
      }
    };
    MEMFS.ops_table.file.stream.write = ({ node }, heap, at, size, position) => {
      this.change(node, (contents) =>
        contents.write(position, new Uint8Array(heap.buffer, at, size).slice()),
      );
      return size;
    };
    MEMFS.resizeFileStorage = (node, size) => this.change(node, (contents) => contents.resize(size));
  }

  lookAt(given: string, lists = false): Promise<boolean> {
    return succeeds(async () => {
      const path = this.clientsPath(given);
      // The root is above the roots of all of the client's file systems.
      if (path === undefined || path === "/" || this.isDraft(path)) return;
      const entry = await this.client.stat(path);
      this.copy(path, entry);
      if (!lists || !entry?.isFolder) return;
      const names = new Set([...(await this.client.list(path)), ...this.module.FS.readdir(path)]);
      await Promise.all([...names].map((name) => this.lookAt(`${path}/${name}`)));
    });
  }

  load(descriptor: number): Promise<boolean> {
    return succeeds(() => this.fetch(this.module.FS.getStream(descriptor)?.node));
  }

  rename(givenFrom: string, givenTo: string): Promise<boolean> {
    return succeeds(async () => {
      const [from, to] = [this.clientsPath(givenFrom), this.clientsPath(givenTo)];
      const node = this.nodeAt(givenFrom);
      if (to === undefined || !node) return;
      if (from !== undefined && this.copies.has(node)) {
        await this.client.rename(from, to);
      } else {
        const { blob } = this.contentsOf(node);
        // A browser that has no room for a blob says so only when that is read.
        await blob.slice(-1).arrayBuffer();
        await this.client.write(to, blob);
      }
      this.copies.add(node);
      node.mtime = (await this.client.stat(to))?.written ?? 0;
    });
  }

  remove(given: string): Promise<boolean> {
    return succeeds(async () => {
      const [path, node] = [this.clientsPath(given), this.nodeAt(given)];
      if (path !== undefined && node && this.copies.has(node)) await this.client.remove(path);
    });
  }

  /** Gives the contents of a file. Rejects if they cannot be had. */
  async read(path: string): Promise<Blob> {
    const node = (await this.lookAt(path)) ? this.nodeAt(path) : undefined;
    if (!node) throw new Error(`${path} cannot be read`);
    await this.fetch(node);
    return this.contentsOf(node).blob;
  }

  /** Makes one of the server's scratch files. */
  write(path: string, blob: Blob): void {
    const node = this.nodeAt(path) ?? this.module.FS.create(path, 0o666);
    this.contents.set(node, new Contents(blob));
    node.usedBytes = blob.size;
  }

  /** A relative path is the server's own too: it starts from `ownFolder`, or from a folder in it. */
  private clientsPath(given: string): string | undefined {
    const path = this.module.PATH.normalize(given).replace(/(?<=.)\/$/, "");
    return path.startsWith("/") && !`${path}/`.startsWith(`${ownFolder}/`) ? path : undefined;
  }

  private nodeAt(path: string): Node | undefined {
    return this.module.FS.analyzePath(path).object ?? undefined;
  }

  private isDraft(path: string): boolean {
    const node = this.nodeAt(path);
    return node !== undefined && !this.module.FS.isDir(node.mode) && !this.copies.has(node);
  }

  private contentsOf(node: Node): Contents {
    const contents = this.contents.get(node) ?? new Contents();
    this.contents.set(node, contents);
    return contents;
  }

  private change(node: Node, change: (contents: Contents) => void): void {
    // A change to a copy would never reach the client.
    if (this.copies.has(node)) throw new this.module.FS.ErrnoError(inputOutputError);
    change(this.contentsOf(node));
    node.usedBytes = this.contentsOf(node).size;
    node.mtime = node.ctime = Date.now();
  }

  /** Makes the copy at a path agree with the client's entry. One that is open goes on with its old contents. */
  private copy(path: string, entry: Entry | undefined): void {
    const { FS, PATH } = this.module;
    const old = this.nodeAt(path);
    if (old && this.copies.has(old)) {
      if (entry && !entry.isFolder && entry.size === old.usedBytes && entry.written === old.mtime) return;
      FS.unlink(path);
    }
    if (!entry) return;
    FS.mkdirTree(entry.isFolder ? path : PATH.dirname(path));
    if (entry.isFolder) return;
    const node = FS.create(path, entry.isReadOnly ? 0o444 : 0o666);
    this.copies.add(Object.assign(node, { usedBytes: entry.size, mtime: entry.written }));
  }

  private async fetch(node: Node | undefined): Promise<void> {
    if (!node || !this.copies.has(node) || this.contents.has(node)) return;
    const blob = await this.client.read(this.module.FS.getPath(node));
    if (blob.size !== node.usedBytes) throw new Error("the file has changed since it was opened");
    this.contents.set(node, new Contents(blob));
  }
}

async function succeeds(work: () => Promise<void>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch {
    return false;
  }
}
