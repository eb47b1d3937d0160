// Loads and runs models in ONNX Runtime's Node.js package, as oracles.py asks. The first argument is the
// provider, and the second the folder that has the package.

import { readFileSync, writeFileSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import process from "node:process";
import { createInterface } from "node:readline";

const [provider, folder] = process.argv.slice(2);
const ort = createRequire(`${folder}/`)("onnxruntime-node");
const arrays = {
  bool: Uint8Array,
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};

async function serve({ model, inputs, outputs }) {
  const options = {
    executionProviders: [provider],
    logSeverityLevel: 0,
    optimizedModelFilePath: `${model}.placed`,
  };
  const session = await ort.InferenceSession.create(model, options);
  try {
    if (!outputs) return;
    const tensorOf = ({ dtype, shape, file }) =>
      new ort.Tensor(dtype, new arrays[dtype](new Uint8Array(readFileSync(file)).buffer), shape);
    const found = await session.run(Object.fromEntries(inputs.map((each) => [each.name, tensorOf(each)])));
    for (const { name, file } of outputs) writeFileSync(file, found[name].data);
  } finally {
    await session.release();
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  // JavaScript has no array for some dtypes, which the package finds after the runtime has loaded the model.
  // And the device here has no float16, which most GPUs have, so a kernel that was chosen may fail to compile.
  const isLoaded = (error) =>
    !request.outputs && /^Unsupported data type|requires f16 but the device/.test(error.message);
  const refusal = await serve(request).catch((error) => (isLoaded(error) ? "" : String(error)));
  writeSync(1, `\nanswer ${JSON.stringify(refusal ?? "")}\n`);
}
