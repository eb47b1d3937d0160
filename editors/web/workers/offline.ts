// The service worker, which keeps the page's own files so that it works without a connection. It sees no model.

declare const self: ServiceWorkerGlobalScope;
/** The build gives a checksum of the site, and lists its files. The runtime's are kept once they have been used. */
declare const SITE: { version: string; first: string[]; later: string[] };

/** Other sites may share the origin, as on a host of many projects' pages. */
const prefix = `onnx-lsp ${self.registration.scope} `;
const cache = (): Promise<Cache> => caches.open(prefix + SITE.version);
const addressOf = (name: string): string => new URL(name, self.registration.scope).href;
const known = new Set([...SITE.first, ...SITE.later].map(addressOf));

self.oninstall = (event) => {
  const requests = SITE.first.map((name) => new Request(addressOf(name), { cache: "no-cache" }));
  event.waitUntil(cache().then((kept) => kept.addAll(requests)));
};

self.onactivate = (event) => {
  const isOld = (name: string): boolean => name.startsWith(prefix) && name !== prefix + SITE.version;
  const cleaned = caches
    .keys()
    .then((names) => Promise.all(names.filter(isOld).map((name) => caches.delete(name))));
  event.waitUntil(cleaned.then(() => self.clients.claim()));
};

async function answer(address: string): Promise<Response> {
  const kept = await cache();
  const found = await kept.match(address);
  if (found) return found;
  const response = await fetch(address);
  if (response.ok) void kept.put(address, response.clone());
  return response;
}

self.onfetch = (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const address = (origin + pathname).replace(/index\.html$/, "");
  if (known.has(address)) event.respondWith(answer(address));
};

export {};
