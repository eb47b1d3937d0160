// The files that the reader has given to the page. Each stays on disk, and is read only where it is needed.

import type { ClientFiles, Entry } from "../../shared/worker/contract";

/** A file, and its path from the folder that it was chosen in. */
export type Given = [path: string, file: Blob];

export function uriOf(path: string): string {
  return `file://${path.split("/").map(encodeURIComponent).join("/")}`;
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

export function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/"));
}

/** A browser cannot read a file once it has been written again, so one of up to this many bytes is copied. */
const largestCopied = 32 << 20;

interface Stored {
  contents: Blob;
  /** Each file has a time of its own, by which the server tells it from one that it has replaced. */
  written: number;
}

class PageFiles implements ClientFiles {
  private readonly all = new Map<string, Stored>();
  /** What was at each path that the server has changed. */
  private readonly replaced = new Map<string, Stored | undefined>();
  private readonly used = new Set<string>();
  private lastWriting: Promise<unknown> = Promise.resolve();
  private clock = Date.now();
  private folders = 0;

  /** Puts some files in a folder, by default a new one, and gives their paths. */
  add(given: Given[], folder = `/opened-${++this.folders}`): string[] {
    return given.map(([name, contents]) => {
      this.all.set(`${folder}/${name}`, { contents, written: ++this.clock });
      return `${folder}/${name}`;
    });
  }

  /** Lets go of all files but some. */
  keepOnly(paths: string[]): void {
    const kept = new Set(paths);
    for (const path of this.all.keys()) if (!kept.has(path)) this.all.delete(path);
  }

  /**
   * Does some work of the server's, gives the files that it wrote, and puts back those that it replaced. So a text
   * always has the model that it was made from, whatever becomes of the server.
   */
  writtenBy<Result>(work: () => Promise<Result>): Promise<[Result, Given[]]> {
    const done = this.lastWriting.then(async (): Promise<[Result, Given[]]> => {
      try {
        const result = await work();
        const written = [...this.all].filter(
          ([path, file]) => this.replaced.has(path) && file.contents !== this.replaced.get(path)?.contents,
        );
        return [result, written.map(([path, { contents }]) => [path, contents])];
      } finally {
        for (const [path, file] of this.replaced) this.put(path, file);
        this.replaced.clear();
      }
    });
    this.lastWriting = done.catch(() => undefined);
    return done;
  }

  private put(path: string, file: Stored | undefined): void {
    if (file) this.all.set(path, file);
    else this.all.delete(path);
  }

  private change(path: string, file: Stored | undefined): Promise<void> {
    if (!this.replaced.has(path)) this.replaced.set(path, this.all.get(path));
    return Promise.resolve(this.put(path, file));
  }

  private namesIn(folder: string): string[] {
    const start = folder.replace(/\/?$/, "/");
    return [...this.all.keys()].flatMap((path) =>
      path.startsWith(start) ? path.slice(start.length).split("/", 1) : [],
    );
  }

  stat(path: string): Promise<Entry | undefined> {
    const file = this.all.get(path);
    if (file) return Promise.resolve({ isFolder: false, size: file.contents.size, written: file.written });
    return Promise.resolve(
      this.namesIn(path).length > 0 ? { isFolder: true, size: 0, written: 0 } : undefined,
    );
  }

  list(folder: string): Promise<string[]> {
    return Promise.resolve([...new Set(this.namesIn(folder))]);
  }

  async read(path: string): Promise<Blob> {
    const file = this.all.get(path);
    if (!file) throw new Error(`there is no ${nameOf(path)}`);
    const isCopied = file.contents instanceof File && file.contents.size <= largestCopied;
    const bytes = await (isCopied ? file.contents : file.contents.slice(-1)).arrayBuffer().catch(() => {
      throw new Error(`${nameOf(path)} has changed on disk since it was opened; drop it here again`);
    });
    if (isCopied) file.contents = new Blob([bytes]);
    this.used.add(path);
    return file.contents;
  }

  /** Throws if a file that has been read can be read no longer. */
  async requireUnchanged(): Promise<void> {
    for (const path of this.used) if (this.all.has(path)) await this.read(path);
  }

  write(path: string, contents: Blob): Promise<void> {
    return this.change(path, { contents, written: ++this.clock });
  }

  async rename(from: string, to: string): Promise<void> {
    await this.write(to, await this.read(from));
    await this.remove(from);
  }

  remove(path: string): Promise<void> {
    return this.change(path, undefined);
  }
}

export const files = new PageFiles();

export function fromPicker(picked: File[]): Given[] {
  return picked.map((file) => [file.webkitRelativePath || file.name, file]);
}

async function filesUnder(entry: FileSystemEntry): Promise<Given[]> {
  if (entry.isFile)
    return [
      [
        entry.fullPath.slice(1),
        await new Promise<File>((...ends) => (entry as FileSystemFileEntry).file(...ends)),
      ],
    ];
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const found: Given[][] = [];
  for (
    let some;
    (some = await new Promise<FileSystemEntry[]>((...ends) => reader.readEntries(...ends))).length > 0;
  )
    found.push(...(await Promise.all(some.filter(({ name }) => name !== ".git").map(filesUnder))));
  return found.flat();
}

/** Gives the files of a drop, with those in its folders. */
export async function fromDrop({ items }: DataTransfer): Promise<Given[]> {
  const found = [...items].map(async (item): Promise<Given[]> => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? filesUnder(entry) : file ? [[file.name, file]] : [];
  });
  return (await Promise.all(found)).flat();
}

/** Reads a text in UTF-8, or in the encoding that its byte order mark names. */
export function readText(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error(reader.error?.message));
    reader.readAsText(file);
  });
}
