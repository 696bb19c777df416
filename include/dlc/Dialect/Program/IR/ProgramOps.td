// The program dialect: the host side of a compiled model.

#ifndef DLC_DIALECT_PROGRAM_IR_PROGRAMOPS_TD
#define DLC_DIALECT_PROGRAM_IR_PROGRAMOPS_TD

include "dlc/Dialect/Graph/IR/GraphBase.td"
include "dlc/Dialect/Kernel/IR/KernelBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def ProgramDialect : Dialect {
  let name = "program";
  let cppNamespace = "::dlc::program";
  let summary = "Buffers, and the launches of kernels on them";
  let dependentDialects = ["::dlc::graph::GraphDialect",
                           "::dlc::kernel::KernelDialect"];
}

class Program_Op<string mnemonic, list<Trait> traits = []>
    : Op<ProgramDialect, mnemonic, traits>;

def Program_EntryOp : Program_Op<"entry", [
    IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "what one call of a function of the library does";
  let description = [{
    The arguments are the buffers of the inputs and then of the outputs. The
    inputs' types give the named sizes their values. Here as in a loop, each
    `graph.assert` is checked as soon as its sizes are known.

    ```mlir
    program.entry "main" ["x"] -> ["y"]
        : (!graph.tensor<f32[n]>) -> !graph.tensor<f32[n]>
        (%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
      program.launch @copy(%x, %y) : f32, f32
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, StrArrayAttr:$inputNames,
                       StrArrayAttr:$outputNames,
                       TypeAttrOf<FunctionType>:$signature,
                       OptionalAttr<DictArrayAttr>:$outputAttrs,
                       OptionalAttr<DictionaryAttr>:$builtIn);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $name $inputNames `->` $outputNames `:` $signature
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
  let arguments = (ins Graph_ElementsAttr:$value, OptionalAttr<I64Attr>:$offset);
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = "type($result) $value (`at` $offset^)? attr-dict";
  let extraClassDeclaration = [{
    ArrayRef<char> getBytes() { return graph::getConstantBytes(getValue()); }
  }];
}

def Program_FoldOp : Program_Op<"fold", [
    IsolatedFromAbove, NoTerminator, Pure, SingleBlock, SymbolTable]> {
  let summary = "a read-only buffer that a kernel computes from others";
  let description = [{
    Packed and transformed weights are these. The kernel's last argument is the
    result, which starts as zeros. It runs only as the library is written, so no
    more than one layer's weights are ever in memory twice. `offset` is as for a
    constant.

    ```mlir
    %1 = program.fold(%0 : f32) to 4096 : <f32> { kernel.func @pack(...) {...} }
    ```
  }];
  let arguments = (ins Variadic<Kernel_BufferType>:$sources, I64Attr:$size,
                       OptionalAttr<I64Attr>:$offset);
  let results = (outs Kernel_BufferType:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $sources `:` custom<BufferTypes>(type($sources)) `)` `to` $size
    (`at` $offset^)? attr-dict `:` type($result) $region
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    kernel::FuncOp getKernel() { return cast<kernel::FuncOp>(getBody()->front()); }
    int64_t getByteSize() {
      return getSize() * getByteWidth(getType().getElementType());
    }
  }];
}

// Not pure: parameters are numbered, so even an unused one has to stay.
def Program_ParameterOp : Program_Op<"parameter"> {
  let summary = "a buffer that a context reads from a file";
  let description = [{
    It exists only while `program.prepare` runs. The value is for the file that
    the compiler writes.

    ```mlir
    %0 = program.parameter "b" <f32> of !graph.tensor<f32[1]> array<f32: 1.0>
    ```
  }];
  let arguments = (ins StrAttr:$name, TypeAttrOf<Graph_TensorType>:$tensorType,
                       Graph_ElementsAttr:$value);
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = "$name type($result) `of` $tensorType $value attr-dict";
}

def Program_PreparedOp : Program_Op<"prepared"> {
  let summary = "a buffer that `program.prepare` fills, and that calls then read";
  let description = [{
    Planning gives it its `offset`, in bytes.

    ```mlir
    %0 = program.prepared 384 : <f32>
    ```
  }];
  let arguments = (ins I64Attr:$size, OptionalAttr<I64Attr>:$offset);
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = "$size (`at` $offset^)? attr-dict `:` type($result)";
  let extraClassDeclaration = [{
    int64_t getByteSize() {
      return getSize() * getByteWidth(getType().getElementType());
    }
  }];
}

def Program_VariableOp : Program_Op<"variable"> {
  let summary = "the buffer of a `graph.variable`";
  let description = [{
    Planning gives it its `offset` in the state, and its value an offset among
    the weights.

    ```mlir
    %0 = program.variable "b" <f32> of !graph.tensor<f32[1]> = array<f32: 1.0>
    ```
  }];
  let arguments = (ins StrAttr:$name, TypeAttrOf<Graph_TensorType>:$tensorType,
                       OptionalAttr<Graph_ElementsAttr>:$value,
                       OptionalAttr<DenseI64ArrayAttr>:$order,
                       OptionalAttr<I64Attr>:$offset,
                       OptionalAttr<I64Attr>:$valueOffset);
  let results = (outs Kernel_BufferType:$result);
  let assemblyFormat = [{
    $name type($result) `of` $tensorType (`order` $order^)? (`at` $offset^)?
    (`=` $value^)? (`from` $valueOffset^)? attr-dict
  }];
  let extraClassDeclaration = [{
    int64_t getByteSize() {
      return getTensorType().getNumElements().getConstantTerm() *
             getByteWidth(getType().getElementType());
    }
  }];
}

def Program_PrepareOp : Program_Op<"prepare", [
    HasParent<"EntryOp">, NoTerminator, SingleBlock]> {
  let summary = "what is done once, when a context loads its parameters";
  let description = [{
    ```mlir
    program.prepare {
      program.launch @pack(%parameter, %state) : f32, f32
    }
    ```
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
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
  let arguments = (ins Sym_DimAttr:$size, Variadic<Kernel_BufferType>:$above);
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
  let arguments = (ins Kernel_BufferType:$buffer, Sym_DimAttr:$size);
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
  let arguments = (ins Kernel_BufferType:$buffer, Sym_DimsAttr:$offsets,
                       Sym_DimsAttr:$names);
  let assemblyFormat = [{
    $buffer `` custom<Dims>($offsets) `as` custom<Dims>($names) attr-dict
    `:` type($buffer)
  }];
}

def Program_PrintOp : Program_Op<"print"> {
  let summary = "writes a text and part of a buffer, as `graph.print` does";
  let description = [{
    `layout` is an offset, and then a size and a stride for each axis.

    ```mlir
    program.print "x ", %0[0, n, 1] as 1 ends_line : <f64>
    ```
  }];
  let arguments = (ins StrAttr:$text, Kernel_BufferType:$buffer, Sym_DimsAttr:$layout,
                       I64Attr:$format, UnitAttr:$endsLine);
  let assemblyFormat = [{
    $text `,` $buffer `` custom<Dims>($layout) `as` $format (`ends_line` $endsLine^)?
    attr-dict `:` type($buffer)
  }];
}

def Program_LetOp : Program_Op<"let"> {
  let summary = "names a formula, so that kernels get just its value";
  let description = [{
    It is computed as soon as its sizes are known.

    ```mlir
    program.let start_2 = start_1 + n
    ```
  }];
  let arguments = (ins Sym_DimAttr:$name, Sym_DimAttr:$formula);
  let assemblyFormat = "custom<Dim>($name) `=` custom<Dim>($formula) attr-dict";
}

def Program_LaunchOp : Program_Op<"launch", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "runs a kernel to its end";
  let description = [{
    With `if`, only where that formula is positive. That is how a target offers
    kernels for different sizes. `messages` replace those of the kernel's checks.
    A `border` overwrites nothing that an earlier launch has written.

    ```mlir
    program.launch @copy(%x, %y) : f32, f32
    program.launch @sum(%x, %y) if n - 1024 : f32, f32
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel,
                       Variadic<Kernel_BufferType>:$buffers,
                       OptionalAttr<Sym_DimAttr>:$condition,
                       OptionalAttr<StrArrayAttr>:$messages, UnitAttr:$border);
  let assemblyFormat = [{
    $kernel `(` $buffers `)` (`if` custom<Dim>($condition)^)?
    (`messages` $messages^)? (`border` $border^)? attr-dict
    `:` custom<BufferTypes>(type($buffers))
  }];
}

def Program_ForOp : Program_Op<"for", [NoTerminator, SingleBlock]> {
  let summary = "repeats launches";
  let description = [{
    Kernels launched in the body see `counter` as a named size. A buffer that is
    allocated in the body does not keep its contents from step to step.
    `while` and `reverse` are as for `graph.loop`.

    ```mlir
    program.for "t" to n { ... }
    ```
  }];
  let arguments = (ins StrAttr:$counter, Sym_DimAttr:$steps,
                       OptionalAttr<Sym_DimAttr>:$condition,
                       UnitAttr:$reverse);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`reverse` $reverse^)? $counter `to` custom<Dim>($steps)
    (`while` custom<Dim>($condition)^)? $region attr-dict
  }];
}

#endif // DLC_DIALECT_PROGRAM_IR_PROGRAMOPS_TD
