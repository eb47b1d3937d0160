// An Emscripten library of the functions in host.h. Each converts its strings, and calls `Module.host`.
/* global addToLibrary, Module, stringToNewUTF8, UTF8ToString */

const imports = {
  host_wait: ["vd", async (milliseconds) => await Module.host.wait(milliseconds)],
  host_take_message: ["p", () => stringOrNull(Module.host.takeMessage())],
  host_send_message: ["vpp", (json, size) => Module.host.sendMessage(UTF8ToString(json, size))],
  host_look_at: ["ipi", async (path, lists) => await Module.host.files.lookAt(UTF8ToString(path), lists > 0)],
  host_load: ["ii", async (descriptor) => await Module.host.files.load(descriptor)],
  host_rename: [
    "ipp",
    async (from, to) => await Module.host.files.rename(UTF8ToString(from), UTF8ToString(to)),
  ],
  host_remove: ["ip", async (path) => await Module.host.files.remove(UTF8ToString(path))],
  host_start_runtime: ["i", () => Module.host.runtimes.start()],
  host_stop_runtime: ["vi", (runtime) => Module.host.runtimes.stop(runtime)],
  host_ask_runtime: ["vip", (runtime, json) => Module.host.runtimes.ask(runtime, UTF8ToString(json))],
  host_take_answer: ["pi", (runtime) => stringOrNull(Module.host.runtimes.takeAnswer(runtime))],
};

function stringOrNull(text) {
  return text === undefined ? 0 : stringToNewUTF8(text);
}

addToLibrary({ $stringOrNull: stringOrNull, $stringOrNull__deps: ["$stringToNewUTF8"] });
for (const [name, [signature, call]] of Object.entries(imports)) {
  addToLibrary({
    [name]: call,
    [`${name}__sig`]: signature,
    [`${name}__deps`]: ["$stringOrNull", "$UTF8ToString"],
    [`${name}__async`]: call.constructor.name === "AsyncFunction",
  });
}
