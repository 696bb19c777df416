// As runner.c, for model.wasm in the current folder.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const HEADER_BYTES = 160;
const ARRAYS = {
  float32: Float32Array, float64: Float64Array, float16: Uint16Array, bfloat16: Uint16Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
};

const model = await (await import(pathToFileURL("model.mjs"))).load();
let rest = new Uint8Array(readFileSync(0));
const take = (count) => [rest.slice(0, count).buffer, (rest = rest.subarray(count))][0];
const inputs = model.inputs.map(({ name, type }) => {
  const header = take(HEADER_BYTES), rank = new Int32Array(header)[7], words = Array.from(new BigInt64Array(header), Number);
  return [name, { data: new (ARRAYS[type] ?? Uint8Array)(take(words[2])), shape: words.slice(4, 4 + rank) }];
});
const outputs = model.run(Object.fromEntries(inputs));
for (let runs = Number(process.argv[2] ?? 0); runs > 0; --runs) {
  const start = performance.now();
  model.run(Object.fromEntries(inputs));
  console.error(`${performance.now() - start}`);
}
for (const { name, number } of model.outputs) {
  const { data, shape } = outputs[name], header = new ArrayBuffer(HEADER_BYTES);
  new BigInt64Array(header).set([0, 0, data.byteLength, 0, ...shape].map(BigInt));
  new Int32Array(header).set([number, shape.length], 6);
  process.stdout.write(new Uint8Array(header));
  process.stdout.write(new Uint8Array(data.buffer));
}
