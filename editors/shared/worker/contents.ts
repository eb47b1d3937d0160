/** A read at a new place takes this many bytes. Each that follows on from the last takes twice as many. */
const leastWindow = 32 << 10;
const mostWindow = 8 << 20;
/** New bytes go to the blob once there are this many. */
const mostPending = 16 << 20;

/** The bytes of a file, in a blob. The browser keeps that on disk if it is large, and it is read in pieces. */
export class Contents {
  private pending: Uint8Array<ArrayBuffer>[] = [];
  private pendingSize = 0;
  private window = new Uint8Array();
  private windowStart = 0;

  constructor(private stored = new Blob()) {}

  get size(): number {
    return this.stored.size + this.pendingSize;
  }

  get blob(): Blob {
    if (this.pendingSize > 0) this.stored = new Blob([this.stored, ...this.pending]);
    this.pending = [];
    this.pendingSize = 0;
    return this.stored;
  }

  /** Gives some bytes, but perhaps fewer than were asked for. Throws if a dropped file has changed on disk. */
  read(position: number, size: number): Uint8Array {
    const past = position - this.windowStart - this.window.length;
    if (position < this.size && (position < this.windowStart || past >= 0)) {
      const followsOn = past >= 0 && past < leastWindow;
      const length = Math.min(
        mostWindow,
        Math.max(size, leastWindow, followsOn ? 2 * this.window.length : 0),
      );
      this.window = new Uint8Array(
        new FileReaderSync().readAsArrayBuffer(this.blob.slice(position, position + length)),
      );
      this.windowStart = position;
    }
    return this.window.subarray(position - this.windowStart, position - this.windowStart + size);
  }

  write(position: number, bytes: Uint8Array<ArrayBuffer>): void {
    if (position !== this.size) {
      const gap = new Uint8Array(Math.max(0, position - this.size));
      return this.replace([
        this.blob.slice(0, position),
        gap,
        bytes,
        this.blob.slice(position + bytes.length),
      ]);
    }
    this.pending.push(bytes);
    if ((this.pendingSize += bytes.length) > mostPending) void this.blob;
  }

  resize(size: number): void {
    this.replace([this.blob.slice(0, size), new Uint8Array(Math.max(0, size - this.size))]);
  }

  private replace(parts: BlobPart[]): void {
    this.stored = new Blob(parts);
    this.window = new Uint8Array();
    this.windowStart = 0;
  }
}
