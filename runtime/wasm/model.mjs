// By ONNX's numbers. Any other type is a byte.
const TYPES = {
  1: ["float32", Float32Array], 2: ["uint8", Uint8Array], 3: ["int8", Int8Array],
  4: ["uint16", Uint16Array], 5: ["int16", Int16Array], 6: ["int32", Int32Array],
  7: ["int64", BigInt64Array], 9: ["bool", Uint8Array], 10: ["float16", Uint16Array],
  11: ["float64", Float64Array], 12: ["uint32", Uint32Array], 13: ["uint64", BigUint64Array],
  16: ["bfloat16", Uint16Array],
};
const describeType = (type) => TYPES[type] ?? ["byte", Uint8Array];

// Of dlc_input and dlc_output.
const INPUT_BYTES = 144, OUTPUT_BYTES = 152;
// Kernels may load a whole vector that starts at the last element.
const SPARE_BYTES = 64;

async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (typeof source !== "string" && !(source instanceof URL)) return WebAssembly.compile(source);
  if (globalThis.process?.versions?.node && !/^https?:/.test(source)) {
    const { readFile } = await import(/* webpackIgnore: true */ "node:fs/promises");
    return WebAssembly.compile(await readFile(source));
  }
  const response = await fetch(source);
  if (!response.ok) throw new Error(`${source}: ${response.status} ${response.statusText}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

function toElements(data, { name, type, number }) {
  const Elements = describeType(number)[1];
  if (data?.[Symbol.toStringTag] === Elements.name) return data;
  if (!Array.isArray(data) || /^(b?float16|byte)$/.test(type))
    throw new TypeError(`input '${name}' is ${type}, and takes a ${Elements.name}`);
  if (!data.every((x) => ["number", "bigint", "boolean"].includes(typeof x)))
    throw new TypeError(`input '${name}' must be a flat array of numbers`);
  const isWide = Elements.name.startsWith("Big");
  const elements = Elements.from(data, isWide ? BigInt : Number);
  // Only floats may be rounded.
  const changed = type.startsWith("float") ? -1 : data.findIndex((x, i) => x != elements[i]);
  if (changed >= 0) throw new RangeError(`input '${name}' holds ${data[changed]}, but is ${type}`);
  return elements;
}

const multiply = (sizes) => sizes.reduce((product, size) => product * size, 1);

function toTensor(given, info) {
  if (given === undefined) throw new TypeError(`input '${info.name}' is missing`);
  const data = toElements(given.data ?? given, info);
  const fixed = info.shape.filter((size) => typeof size === "number");
  if (!given.shape && fixed.length + 1 < info.shape.length)
    throw new TypeError(`input '${info.name}' has several dynamic sizes, and needs a shape`);
  const shape = given.shape ?? info.shape.map((size) => (typeof size === "number" ? size : data.length / multiply(fixed)));
  if (shape.length > 16 || !shape.every(Number.isSafeInteger) || multiply(shape) !== data.length)
    throw new RangeError(`input '${info.name}' has ${data.length} elements, which do not fill [${given.shape ?? info.shape}]`);
  return { data, shape };
}

export async function load({ source = new URL("model.wasm", import.meta.url), seed } = {}) {
  let line = "";
  const imports = {
    entropy: (at) => crypto.getRandomValues(bytes(at, 8)),
    print(at) {
      const lines = (line + text(at)).split("\n");
      line = lines.pop();
      for (const each of lines) console.error(each);
    },
  };
  const { exports: api } = await WebAssembly.instantiate(await compile(source), { dlc: imports });

  // The memory's buffer is another after it grows.
  const bytes = (at, count) => new Uint8Array(api.memory.buffer, at >>> 0, count);
  const words = (at, count) => new Uint32Array(api.memory.buffer, at >>> 0, count);
  const sizes = (at, count) => new BigInt64Array(api.memory.buffer, at >>> 0, count);
  const text = (at) => new TextDecoder().decode(bytes(at, bytes(at).indexOf(0)));
  function allocate(count) {
    const at = count < 2 ** 31 ? api.allocate(count) >>> 0 : 0;
    if (!at) throw new RangeError(`out of memory for ${count} bytes`);
    return at;
  }

  const spare = allocate(1024);
  function readInfo() {
    const [name, number, rank] = words(spare, 3);
    const names = words(spare + 144, rank);
    const shape = Array.from(sizes(spare + 16, rank), (size, i) => (size < 0 ? text(names[i]) : Number(size)));
    return { name: text(name), type: describeType(number)[0], shape, number };
  }
  const signatures = new Map();
  for (let index = 0; api.function_info(index, spare) === 0; ++index) {
    const [name, inputs, outputs] = words(spare, 3);
    const list = (length, describe) => Array.from({ length }, (_, i) => (describe(i), readInfo()));
    signatures.set(text(name), {
      index,
      inputs: list(inputs, (i) => api.function_input_info(index, i, spare)),
      outputs: list(outputs, (i) => api.function_output_info(index, i, spare)),
    });
  }
  const [[firstName, first]] = signatures;

  words(spare, 6).set([24, 1, 0, 0, 0, seed === undefined ? 0 : spare + 24]);
  sizes(spare + 24, 1)[0] = BigInt(seed ?? 0);
  const context = api.create_context(spare, spare + 32, 992);
  if (!context) throw new Error(text(spare + 32));

  function run(given, functionName = firstName) {
    const signature = signatures.get(functionName);
    if (!signature) throw new TypeError(`the model has no function '${functionName}'`);
    const { index, inputs, outputs } = signature;
    for (const name of Object.keys(given))
      if (!inputs.some((info) => info.name === name))
        throw new TypeError(`the model has no input '${name}', only ${inputs.map((x) => `'${x.name}'`).join(", ")}`);
    const tensors = inputs.map((info) => toTensor(Object.hasOwn(given, info.name) ? given[info.name] : undefined, info));

    // One block holds both arrays of structures, and then the inputs' elements.
    const results = inputs.length * INPUT_BYTES, structures = results + outputs.length * OUTPUT_BYTES;
    let end = structures;
    const offsets = tensors.map(({ data }) => {
      const offset = Math.ceil(end / 64) * 64;
      end = offset + data.byteLength;
      return offset;
    });
    const block = allocate(end + SPARE_BYTES);
    try {
      bytes(block, structures).fill(0);
      tensors.forEach(({ data, shape }, i) => {
        bytes(block + offsets[i]).set(new Uint8Array(data.buffer, data.byteOffset, data.byteLength));
        words(block + i * INPUT_BYTES, 3).set([block + offsets[i], inputs[i].number, shape.length]);
        sizes(block + i * INPUT_BYTES + 16, shape.length).set(shape.map(BigInt));
      });
      api.select_function(context, index);
      if (api.run(context, block, block + results) !== 0) throw new Error(text(api.error_message(context)));
      return Object.fromEntries(outputs.map(({ name }, i) => {
        const at = block + results + i * OUTPUT_BYTES;
        const [address, , count, type, rank] = words(at, 5);
        const data = new (describeType(type)[1])(bytes(address, count).slice().buffer);
        return [name, { data, shape: Array.from(sizes(at + 24, rank), Number) }];
      }));
    } finally {
      api.release(block, end + SPARE_BYTES);
    }
  }

  function label(output, number) {
    const at = api.output_label(first.outputs.findIndex(({ name }) => name === output), BigInt(number));
    return at ? text(at) : undefined;
  }

  return { inputs: first.inputs, outputs: first.outputs, functions: Object.fromEntries(signatures), run, label };
}
