// A runtime's worker, which runs models with onnxruntime-web. A model may crash it or never end, so it has nothing
// else, and is ended when the server no longer wants its answers.

import { expose } from "comlink";
import { env, InferenceSession, Tensor } from "onnxruntime-web/wasm";

import { reasonOf, type RuntimeAnswer, type RuntimeRequest, type Start, type TensorPlace } from "./contract";

/** The runtime's name for each of ONNX's dtypes that JavaScript can pass, and the array that holds it. */
const dtypes = new Map<number, [Tensor.Type, (new (bytes: ArrayBuffer) => Tensor.DataType)?]>([
  [1, ["float32", Float32Array]],
  [2, ["uint8", Uint8Array]],
  [3, ["int8", Int8Array]],
  [4, ["uint16", Uint16Array]],
  [5, ["int16", Int16Array]],
  [6, ["int32", Int32Array]],
  [7, ["int64", BigInt64Array]],
  [8, ["string"]],
  [9, ["bool", Uint8Array]],
  [10, ["float16", Uint16Array]],
  [11, ["float64", Float64Array]],
  [12, ["uint32", Uint32Array]],
  [13, ["uint64", BigUint64Array]],
  [21, ["uint4", Uint8Array]],
  [22, ["int4", Uint8Array]],
]);
const levels = ["disabled", "basic", "extended", "all"] as const;
const onlyFatal = 4;

let session: InferenceSession | undefined;

async function open(request: RuntimeRequest<Blob> & { kind: "open" }): Promise<RuntimeAnswer> {
  await session?.release();
  session = undefined;
  const disabled = request.disabledPasses?.join(";");
  session = await InferenceSession.create(await request.model.arrayBuffer(), {
    graphOptimizationLevel: levels[request.optimization],
    logSeverityLevel: onlyFatal,
    externalData: Object.entries(request.data).map(([path, data]) => ({ path, data })),
    extra: disabled ? { optimization: { disable_specified_optimizers: disabled } } : {},
  });
  return {};
}

async function tensorAt(
  { name, dtype, shape, strings, offset, size }: TensorPlace,
  file: Blob,
): Promise<Tensor> {
  const [type, Elements] = dtypes.get(dtype) ?? [];
  if (!type) throw new Error(`the dtype of the input '${name}' cannot be passed`);
  return new Tensor(
    type,
    Elements ? new Elements(await file.slice(offset, offset + size).arrayBuffer()) : strings,
    shape,
  );
}

async function run({ inputs, from }: RuntimeRequest<Blob> & { kind: "run" }): Promise<RuntimeAnswer> {
  const feeds: [string, Tensor][] = [];
  for (const input of inputs) feeds.push([input.name, await tensorAt(input, from)]);
  const results = await session?.run(Object.fromEntries(feeds), { logSeverityLevel: onlyFatal });
  const parts: BlobPart[] = [];
  let end = 0;
  const outputs = (session?.outputNames ?? []).map((name): TensorPlace => {
    const { type, dims, data } = results?.[name] as Tensor;
    const [dtype = 0] = [...dtypes].find(([, [each]]) => each === type) ?? [];
    const place = { name, dtype, shape: [...dims], strings: [], offset: end, size: 0 };
    if (Array.isArray(data)) return { ...place, strings: data };
    parts.push(data as BlobPart);
    end += data.byteLength;
    return { ...place, size: data.byteLength };
  });
  return { outputs, elements: new Blob(parts) };
}

async function answer(request: RuntimeRequest<Blob>): Promise<RuntimeAnswer> {
  if (request.kind === "start") return { version: env.versions.web };
  try {
    return await (request.kind === "open" ? open(request) : run(request));
  } catch (error) {
    // An exception of C++ that nothing has caught arrives as a number.
    if (!(error instanceof Error) || error instanceof WebAssembly.RuntimeError)
      return { crash: reasonOf(error) };
    const [, ofRuntime] = /ERROR_MESSAGE: (.*)/s.exec(error.message) ?? [];
    if (error.message.includes("non-tensor"))
      return { refusal: "a browser cannot return a sequence or a map, though the installed onnx-lsp can" };
    if (ofRuntime === undefined) return { refusal: `in a browser: ${error.message.replace(/\.$/, "")}` };
    return request.kind === "open" ? { refusal: ofRuntime } : { failure: ofRuntime };
  }
}

self.onmessage = ({ data: { module, calls } }: MessageEvent<Start>) => {
  Object.assign(env.wasm, { wasmBinary: module, numThreads: 1 });
  env.logLevel = "fatal";
  expose(answer, calls);
};
