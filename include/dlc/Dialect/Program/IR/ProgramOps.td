// The program dialect: the host side of a compiled model.

#ifndef DLC_DIALECT_PROGRAM_IR_PROGRAMOPS_TD
#define DLC_DIALECT_PROGRAM_IR_PROGRAMOPS_TD

include "dlc/Dialect/Kernel/IR/KernelBase.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def ProgramDialect : Dialect {
  let name = "program";
  let cppNamespace = "::dlc::program";
  let summary = "Buffers, and the launches of kernels on them";
  let dependentDialects = ["::dlc::kernel::KernelDialect"];
}

class Program_Op<string mnemonic, list<Trait> traits = []>
    : Op<ProgramDialect, mnemonic, traits>;

def Program_EntryOp : Program_Op<"entry", [
    IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "what one call of the library does";
  let description = [{
    The arguments are the buffers of the inputs and then of the outputs. The
    inputs' types give the named sizes their values. Here as in a loop, each
    `graph.assert` is checked as soon as its sizes are known.

    ```mlir
    program.entry ["x"] -> ["y"]
        : (!graph.tensor<f32[n]>) -> !graph.tensor<f32[n]>
        (%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
      program.launch @copy(%x, %y) : f32, f32
    }
    ```
  }];
  let arguments = (ins StrArrayAttr:$inputNames, StrArrayAttr:$outputNames,
                       TypeAttrOf<FunctionType>:$signature,
                       OptionalAttr<DictArrayAttr>:$outputAttrs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $inputNames `->` $outputNames `:` $signature
    custom<RegionWithArguments>($region) attr-dict
  }];
  let hasVerifier = 1;
}

def Program_ConstantOp : Program_Op<"constant", [Pure]> {
  let summary = "a read-only buffer";
  let description = [{
    Planning gives it its `offset`, in bytes, among the library's weights.

    ```mlir
    %0 = program.constant <f32> array<f32: 1.0, 2.0>
    ```
  }];
  let arguments = (ins
    AnyAttrOf<[Builtin_DenseArray, Builtin_DenseResourceElementsAttr]>:$value,
    OptionalAttr<I64Attr>:$offset);
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = "type($result) $value (`at` $offset^)? attr-dict";
  let extraClassDeclaration = [{
    ArrayRef<char> getBytes() { return graph::getConstantBytes(getValue()); }
  }];
}

def Program_AllocOp : Program_Op<"alloc"> {
  let summary = "a buffer in an arena";
  let description = [{
    Buffers share an arena if they are in one block, and their sizes become
    known at the same time.

    Planning lists the buffers that this one lies `above`. It starts where the
    highest of them ends, and may overlap any other.

    ```mlir
    %2 = program.alloc 384 * n above(%0, %1 : f32, i64) : <f32>
    ```
  }];
  let arguments = (ins Graph_DimAttr:$size, Variadic<Kernel_BufferType>:$above);
  let results = (outs Res<Kernel_BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = [{
    custom<Dim>($size)
    (`above` `(` $above^ `:` custom<BufferTypes>(type($above)) `)`)?
    attr-dict `:` type($result)
  }];
  let extraClassDeclaration = [{
    /// Rounded up to the alignment of every buffer.
    Dim getByteSize();
  }];
}

def Program_GrowableOp : Program_Op<"growable"> {
  let summary = "a buffer with memory of its own, which starts empty";
  let description = [{
    ```mlir
    %0 = program.growable : <f32>
    ```
  }];
  let results = (outs Res<Kernel_BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Program_GrowOp : Program_Op<"grow"> {
  let summary = "makes room in a growable buffer, and keeps its contents";
  let description = [{
    ```mlir
    program.grow %0 to 384 * t + 384 : <f32>
    ```
  }];
  let arguments = (ins Kernel_BufferType:$buffer, Graph_DimAttr:$size);
  let assemblyFormat =
      "$buffer `to` custom<Dim>($size) attr-dict `:` type($buffer)";
}

def Program_BindOp : Program_Op<"bind"> {
  let summary = "names elements of an `i64` buffer, as `graph.bind` does";
  let description = [{
    ```mlir
    program.bind %0[0, 1] as [count, ?start] : <i64>
    ```
  }];
  let arguments = (ins Kernel_BufferType:$buffer, Graph_DimsAttr:$offsets,
                       Graph_DimsAttr:$names);
  let assemblyFormat = [{
    $buffer `` custom<Dims>($offsets) `as` custom<Dims>($names) attr-dict
    `:` type($buffer)
  }];
}

def Program_LaunchOp : Program_Op<"launch", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "runs a kernel to its end";
  let description = [{
    ```mlir
    program.launch @copy(%x, %y) : f32, f32
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<Kernel_BufferType>:$buffers);
  let assemblyFormat = [{
    $kernel `(` $buffers `)` attr-dict `:` custom<BufferTypes>(type($buffers))
  }];
}

def Program_ForOp : Program_Op<"for", [NoTerminator, SingleBlock]> {
  let summary = "repeats launches";
  let description = [{
    Kernels launched in the body see `counter` as a named size. A buffer that is
    allocated in the body does not keep its contents from step to step.
    `while` is as for `graph.loop`.

    ```mlir
    program.for "t" to n { ... }
    ```
  }];
  let arguments = (ins StrAttr:$counter, Graph_DimAttr:$steps,
                       OptionalAttr<Graph_DimAttr>:$condition);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $counter `to` custom<Dim>($steps) (`while` custom<Dim>($condition)^)?
    $region attr-dict
  }];
}

#endif // DLC_DIALECT_PROGRAM_IR_PROGRAMOPS_TD
