/** Dense and row-major. A float of under 32 bits is given by its bits, and a bool by a byte. */
export type Elements =
  | Float32Array | Float64Array | Int8Array | Int16Array | Int32Array | BigInt64Array
  | Uint8Array | Uint16Array | Uint32Array | BigUint64Array;

export interface Tensor {
  data: Elements;
  shape: number[];
}

/** Without a shape, an input has the model's, and one dynamic size follows from its length. */
export type Input = Elements | number[] | { data: Elements | number[]; shape: number[] };

export interface TensorInfo {
  name: string;
  /** As in "float32". */
  type: string;
  /** A dynamic size is given by its name. */
  shape: (number | string)[];
}

export interface Signature {
  inputs: TensorInfo[];
  outputs: TensorInfo[];
}

export interface Model extends Signature {
  /** By name. The first is the model itself. */
  functions: Record<string, Signature>;
  /** The outputs are copies. Throws an Error that names the cause. */
  run(inputs: Record<string, Input>, functionName?: string): Record<string, Tensor>;
  /** The name of a classifier's class, if the model has one. */
  label(output: string, number: number): string | undefined;
}

export interface Options {
  /** Where the .wasm file is, or its contents. By default it is beside this module. */
  source?: string | URL | BufferSource | WebAssembly.Module;
  /** Makes random numbers repeatable. */
  seed?: number | bigint;
}

/** Each model has its own memory, which goes when the model is collected. */
export function load(options?: Options): Promise<Model>;
