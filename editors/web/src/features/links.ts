// A link holds a small text or names a model's URL. Both are after its `#`, which a browser sends to no server.

import { proxy, wrap } from "comlink";

import { make } from "../../../shared/elements";
import type { fetchModel } from "../../workers/fetching";
import { nameOf } from "../files";
import { type Model, textEndings } from "../model";
import { server } from "../server";
import { ask } from "../ui/dialogs";
import { showWork } from "../ui/status";
import { openFiles } from "./opening";
import { renamed } from "./saving";

/** A longer link does not survive a chat or a bug tracker. */
const longestLink = 16_000;
/** A link cannot unpack to more bytes than this. */
const largestText = 1 << 20;

async function pack(text: string): Promise<string> {
  const packed = await new Response(
    new Blob([text]).stream().pipeThrough(new CompressionStream("deflate")),
  ).bytes();
  return btoa(Array.from(packed, (byte) => String.fromCharCode(byte)).join(""))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

async function unpack(packed: string): Promise<Blob> {
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform: (piece, next) => ((size += piece.length) > largestText ? next.error() : next.enqueue(piece)),
  });
  try {
    const bytes = Uint8Array.from(atob(packed.replaceAll("-", "+").replaceAll("_", "/")), (each) =>
      each.charCodeAt(0),
    );
    return await new Response(
      new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")).pipeThrough(limit),
    ).blob();
  } catch {
    throw new Error(size > largestText ? "its text is over 1 MB" : "it has been cut short or changed");
  }
}

export async function share(model: Model): Promise<void> {
  const params = { uri: model.uri, brief: true, externalData: false, declarations: false };
  const text =
    model.isBinary && !model.isEdited
      ? (await server.atLength<{ text: string }>("Making the text", "onnx/text", params)).text
      : model.newest.text.toString();
  const name = model.isBinary ? renamed(model.name, ".onnxtxt") : model.name;
  const isSmall = new Blob([text]).size <= largestText;
  const link =
    isSmall && new URL(`#${new URLSearchParams({ name, text: await pack(text) })}`, location.href).href;
  if (!link || link.length > longestLink)
    throw new Error(
      `the text is too long for a link. Put the model online, and add #url= and its address to this page's`,
    );
  const area = Object.assign(make("textarea", ""), {
    value: link,
    rows: 5,
    readOnly: true,
    ariaLabel: "The link",
  });
  area.onfocus = () => area.select();
  const parts = [
    "The link itself holds the model's text, with its small tensors but no weight from a file. Whoever has the link can read that.",
    area,
  ];
  if (await ask({ title: "A link to this text", parts, agree: "Copy", dismiss: "Close" }))
    await navigator.clipboard.writeText(link);
}

async function openUrl(given: string): Promise<void> {
  const url = URL.parse(given);
  if (!url || !["https:", "http:"].includes(url.protocol)) throw new Error("it names no web address");
  const parts = [
    make("code", "", url.href),
    `${url.host} will see your address. Nothing else is sent to it, and the model is not run.`,
  ];
  if (!(await ask({ title: `Fetch a model from ${url.host}?`, parts, agree: "Fetch" }))) return;
  // The page's own policy lets it reach no other host, so a worker that sees no model does the fetching.
  const worker = new Worker("fetching.js");
  const { promise: cancelled, reject } = Promise.withResolvers<never>();
  const work = {
    title: `Fetching from ${url.host}`,
    cancel: () => reject(new DOMException("", "AbortError")),
  };
  const model = await showWork(work, (report) =>
    Promise.race([wrap<typeof fetchModel>(worker)(url.href, proxy(report)), cancelled]),
  ).finally(() => worker.terminate());
  await openFiles([[nameOf(decodeURIComponent(url.pathname)) || "model.onnx", model]]);
}

/** Opens what the page's address holds or names, if anything. */
export async function followLink(): Promise<void> {
  const hash = location.hash.slice(1);
  const fields = new URLSearchParams(hash);
  const [text, name] = [fields.get("text"), nameOf(fields.get("name") ?? "")];
  // The address must not outlive what it stands for, and a model's own may have an `&` in it.
  if (hash) history.replaceState(null, "", location.pathname + location.search);
  if (hash.startsWith("url="))
    await openUrl(hash.includes("://") ? hash.slice("url=".length) : (fields.get("url") ?? ""));
  else if (text !== null)
    await openFiles([[textEndings.test(name) ? name : "shared.onnxtxt", await unpack(text)]]);
}
