// A worker that fetches the model of a link, once the reader has agreed.

import { expose } from "comlink";

export async function fetchModel(url: string, report: (share: number) => void): Promise<Blob> {
  const response = await fetch(url, { credentials: "omit", referrerPolicy: "no-referrer" }).catch(() => {
    throw new Error(
      "its server cannot be reached, or lets no other site read the file. Download it, and drop it here",
    );
  });
  if (!response.ok) throw new Error(`its server answers with the status ${response.status}`);
  const size = Number(response.headers.get("Content-Length"));
  let count = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(piece, next) {
      if (size > 0) report((count += piece.length) / size);
      next.enqueue(piece);
    },
  });
  return new Response(response.body?.pipeThrough(counter)).blob();
}

expose(fetchModel);
