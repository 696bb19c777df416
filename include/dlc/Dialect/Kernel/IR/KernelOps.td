// The operations of the kernel dialect.

#ifndef DLC_DIALECT_KERNEL_IR_KERNELOPS_TD
#define DLC_DIALECT_KERNEL_IR_KERNELOPS_TD

include "dlc/Dialect/Kernel/IR/KernelBase.td"
include "dlc/Dialect/Kernel/IR/KernelInterfaces.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat]>;

def Kernel_Combiner : LowerCaseEnum<"Combiner", "reduction",
    ["Sum", "Prod", "Max", "Min", "UMax", "UMin"]> {
  let cppNamespace = "::dlc::kernel";
}

def Kernel_NestInterface : OpInterface<"Nest"> {
  let cppNamespace = "::dlc::kernel";
  let description = [{
    An operation that binds indices. Its loops are perfectly nested, the first
    outermost. An extent may use the indices of enclosing operations.
  }];
  let methods = [
    InterfaceMethod<"", "::llvm::ArrayRef<int32_t>", "getIndices">,
    InterfaceMethod<"", "::llvm::ArrayRef<::dlc::Dim>", "getExtents">,
    InterfaceMethod<"", "void", "setIndices",
                    (ins "::llvm::ArrayRef<int32_t>":$indices)>,
    InterfaceMethod<"", "void", "setExtents",
                    (ins "::llvm::ArrayRef<::dlc::Dim>":$extents)>,
    InterfaceMethod<"", "::dlc::kernel::ScheduleAttr", "getScheduleAttr">,
    InterfaceMethod<"", "void", "setScheduleAttr",
                    (ins "::dlc::kernel::ScheduleAttr":$schedule)>,
  ];
  let verify = "return ::dlc::kernel::verifyNest($_op);";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []>
    : Op<KernelDialect, mnemonic, traits>;

class Kernel_NestOp<string mnemonic, list<Trait> traits>
    : Kernel_Op<mnemonic, traits # [Kernel_NestInterface]> {
  dag nestArguments = (ins DenseI32ArrayAttr:$indices, Sym_DimsAttr:$extents,
                           OptionalAttr<Kernel_ScheduleAttr>:$schedule);
  string nestFormat =
      " custom<Loops>($indices, $extents) (`schedule` $schedule^)? ";
}

class Kernel_Holds<string buffer, string value> : TypesMatchWith<
    value # " is an element of " # buffer, buffer, value,
    "::dlc::kernel::getScalarType($_self)">;

def Kernel_FuncOp : Kernel_Op<"func", [
    IsolatedFromAbove, NoTerminator, SingleBlock, Symbol]> {
  let summary = "a kernel";
  let description = [{
    The arguments are buffers, and the body is one `kernel.for`, whose
    iterations threads share. It may also be several that are independent, which
    then run side by side.

    ```mlir
    kernel.func @copy(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
      kernel.for [d0 to n] {
        %0 = kernel.load %x[2 * d0] : f32
        kernel.store %0, %y[d0] : f32
      }
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "$sym_name `` custom<RegionWithArguments>($region) attr-dict";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The first.
    ForOp getNest();
  }];
}

def Kernel_ForOp : Kernel_NestOp<"for", [
    NoTerminator, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "loops";
  let description = [{
    The iterations are independent, unless they are `ordered`. Those run one
    at a time, in order, and so their schedule has no tiles, vectors or tasks.

    A `contraction` is in normal form: its last two loops are the M and N of the
    one `kernel.dot` or `kernel.attend` in its body, and the others are batch
    loops. Simplification leaves such loops alone.

    Several threads may work on one iteration of a `shared` nest. Its body ends in
    a contraction, which they divide. Each runs the rest for itself, and so that
    may write only scratch.

    ```mlir
    kernel.for [d0 to batch, d1 to 384] { ... }
    ```
  }];
  let arguments = !con(nestArguments, (ins UnitAttr:$ordered,
                                           UnitAttr:$contraction, UnitAttr:$shared));
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      !strconcat("(`ordered` $ordered^)? (`contraction` $contraction^)?",
                 "(`shared` $shared^)?",
                 nestFormat, "$region attr-dict");
  let hasRegionVerifier = 1;
  let builders = [OpBuilder<(ins "ArrayRef<Loop>":$loops)>];
  let skipDefaultBuilders = 1;
}

def Kernel_IfOp : Kernel_Op<"if", [
    HasParent<"ForOp">, NoTerminator, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "runs its body only if a condition holds";
  let description = [{
    If it is `cold`, estimates of work leave the body out, and no operand is
    packed for it. A processor does not take it within vectors.

    ```mlir
    kernel.if cold %isSpoilt { ... }
    ```
  }];
  let arguments = (ins I1:$condition, UnitAttr:$cold);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "(`cold` $cold^)? $condition $region attr-dict";
}

def Kernel_RepeatOp : Kernel_Op<"repeat", [
    RecursiveMemoryEffects, SingleBlock]> {
  let summary = "takes steps from a position until one of them says to stop";
  let description = [{
    The body has only loads and scalar code. Unrolled iterations step together, so
    a step after the last must stay in place, and stop again. It takes no vectors.

    ```mlir
    %end = kernel.repeat %start (%at: i64) {
      %next = kernel.load %links[0] + %at : i64
      %moves = arith.cmpi ne, %next, %at : i64
      kernel.continue %next if %moves
    }
    ```
  }];
  let arguments = (ins I64:$first);
  let results = (outs I64:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat =
      "$first custom<RegionWithArguments>($region) attr-dict";
  let hasRegionVerifier = 1;
}

def Kernel_ContinueOp
    : Kernel_Op<"continue", [HasParent<"RepeatOp">, Pure, Terminator]> {
  let summary = "ends one step of a `kernel.repeat`";
  let arguments = (ins I64:$next, I1:$condition);
  let assemblyFormat = "$next `if` $condition attr-dict";
}

def Kernel_ReduceOp : Kernel_NestOp<"reduce", [
    RecursiveMemoryEffects, SingleBlock]> {
  let summary = "combines what its iterations yield, in any order";
  let description = [{
    A sum with a `precision` is a matmul whose operands may be rounded to that.
    With `i8` it is the lhs that may be, in blocks.

    ```mlir
    %0 = kernel.reduce max [d1 to n] -> f32 {
      %1 = kernel.load %x[d0 * n + d1] : f32
      kernel.yield %1 : f32
    }
    ```
  }];
  let arguments = !con((ins Kernel_Combiner:$combiner,
                            OptionalAttr<PrecisionAttr>:$precision),
                       nestArguments);
  let results = (outs Kernel_Scalar:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = !strconcat("$combiner", nestFormat, "(`precision` $precision^)?",
                                  "`->` type($result) $region attr-dict");
  let builders = [
    OpBuilder<(ins "::mlir::Type":$type, "Combiner":$combiner,
                   "ArrayRef<Loop>":$loops)>
  ];
  let skipDefaultBuilders = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    Value getYielded() { return getBody()->getTerminator()->getOperand(0); }
  }];
}

def Kernel_YieldOp : Kernel_Op<"yield", [
    ParentOneOf<["ReduceOp", "DotOp", "AttendOp"]>, Pure, Terminator]> {
  let summary = "gives one iteration's term or score";
  let arguments = (ins Kernel_Scalar:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Kernel_DotOp : Kernel_NestOp<"dot", [IsolatedFromAbove]> {
  let summary = "sums the products of two buffers' elements";
  let description = [{
    The K loops of every matmul and convolution. The operands have the types of
    their buffers, and are extended to the result's type, which is that of the
    accumulator. Operands of `f32` may be rounded to `precision`. With a `term`,
    that function of the two is summed in place of their product.

    `pack` asks `program-pack-operands` for panels of that many columns. If it is
    `grouped`, its last loop is for one instruction: each operand's elements for
    it lie together, once the rhs is packed, and the lhs's fill 32 or 64 bits.
    With `bit_fields`, each byte of the rhs holds several unsigned operands,
    lowest first, and the loop before the last has a step for each. A `streamed`
    rhs comes from main memory, in the order of its addresses.

    A convolution that keeps the dynamic size of its image has a `centre`: the one
    tap that meets anything but zero padding, if the image is a single pixel.

    A `paired` dot has a last loop of three steps, the first two of which may be
    computed as `(a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1`. Its two further buffers
    hold the sums of `a0 * a1` and of `b0 * b1`. A NaN in the first forbids that.

    ```mlir
    %0 = kernel.dot %a[64 * d0 + d2], %b[32 * d2 + d1] over [d2 to 64] : f32
    %1 = kernel.dot %u[d2], %i[d2] over [d2 to 64] : ui8, i8 -> i32
    %2 = kernel.dot %a[d2], %b[d2] over [d2 to 64] : f32 term(%x: f32, %y: f32) {
      %3 = arith.maximumf %x, %y : f32
      kernel.yield %3 : f32
    }
    ```
  }];
  let arguments = !con(
      (ins Arg<Kernel_BufferType, "", [MemRead]>:$lhs, Sym_DimAttr:$lhsOffset,
           Arg<Kernel_BufferType, "", [MemRead]>:$rhs, Sym_DimAttr:$rhsOffset,
           OptionalAttr<PrecisionAttr>:$precision, OptionalAttr<I64Attr>:$pack,
           UnitAttr:$grouped, UnitAttr:$bitFields, UnitAttr:$streamed,
           Arg<Variadic<Kernel_BufferType>, "", [MemRead]>:$pairSums,
           OptionalAttr<Sym_DimAttr>:$lhsSumOffset,
           OptionalAttr<Sym_DimAttr>:$rhsSumOffset,
           OptionalAttr<DenseI64ArrayAttr>:$centre),
      nestArguments);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat = !strconcat([{
    $lhs `[` custom<Dim>($lhsOffset) `]` `,`
    $rhs `[` custom<Dim>($rhsOffset) `]` `over`
  }], nestFormat, [{
    (`precision` $precision^)? (`pack` $pack^)? (`grouped` $grouped^)?
    (`bit_fields` $bitFields^)? (`streamed` $streamed^)?
    (`paired` `(` $pairSums^ `:` type($pairSums) `)`
     `[` custom<Dim>($lhsSumOffset) `,` custom<Dim>($rhsSumOffset) `]`)? attr-dict
    `:` custom<DotTypes>(type($lhs), type($rhs), type($result))
    (`term` `` custom<RegionWithArguments>($term)^)?
  }]);
  let regions = (region MaxSizedRegion<1>:$term);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$accumulator, "const Access &":$lhs,
                   "const Access &":$rhs, "ArrayRef<Loop>":$loops,
                   CArg<"::mlir::TypeAttr", "{}">:$precision)>
  ];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    bool isPaired() { return !getPairSums().empty(); }
    int64_t getGroupBits(Value operand) {
      return 8 * getExtents().back().getConstantTerm() *
             getByteWidth(getElementType(operand));
    }
    int64_t getGroupBits() { return getGroupBits(getLhs()); }
    int64_t getFieldBits() {
      return getBitFields() ? 8 / getExtents().end()[-2].getConstantTerm() : 8;
    }
  }];
}

def Kernel_AttendOp : Kernel_NestOp<"attend", [
    RecursiveMemoryEffects, SingleBlock]> {
  let summary = "sums a buffer's elements, weighted by a softmax";
  let description = [{
    Each iteration of the one loop yields a score, for which it has one
    `kernel.dot`. Weights and values may be rounded to `precision`, as the
    operands of a dot may. The weights must be if they are `rounded`, which
    stands for a cast in the model. If `guarded`, a weight that would be NaN is 0.

    ```mlir
    %0 = kernel.attend %v[64 * d2 + d1] over [d2 to n] precision f16
        : <f16> -> f32 {
      %1 = kernel.dot %q[64 * d0 + d3], %k[64 * d2 + d3] over [d3 to 64]
          precision f16 : f16, f16 -> f32
      kernel.yield %1 : f32
    }
    ```
  }];
  let arguments = !con(
      (ins Arg<Kernel_BufferType, "", [MemRead]>:$values, Sym_DimAttr:$offset,
           OptionalAttr<PrecisionAttr>:$precision,
           OptionalAttr<TypeAttrOf<AnyTypeOf<[F16, BF16]>>>:$rounded,
           UnitAttr:$guarded),
      nestArguments);
  let results = (outs AnyFloat:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = !strconcat([{
    (`guarded` $guarded^)? $values `[` custom<Dim>($offset) `]` `over`
  }], nestFormat, [{
    (`precision` $precision^)? (`rounded` $rounded^)?
    `:` type($values) `->` type($result) $region attr-dict
  }]);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$accumulator, "const Access &":$values,
                   "const Loop &":$key)>
  ];
  let skipDefaultBuilders = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    DotOp getDot();
    Value getScore() { return getBody()->getTerminator()->getOperand(0); }
  }];
}

def Kernel_LoadOp : Kernel_Op<"load", [Kernel_Holds<"buffer", "result">]> {
  let summary = "reads an element";
  let description = [{
    `shift` is the part of the offset that depends on data.

    ```mlir
    %0 = kernel.load %table[d1] + %row : f32
    ```
  }];
  let arguments = (ins Arg<Kernel_BufferType, "", [MemRead]>:$buffer,
                       Sym_DimAttr:$offset, Optional<I64>:$shift);
  let results = (outs Kernel_Scalar:$result);
  let assemblyFormat = [{
    $buffer `[` custom<Dim>($offset) `]` (`+` $shift^)? attr-dict
    `:` custom<ElementType>(type($buffer))
  }];
  let builders = [
    OpBuilder<(ins "const Access &":$access,
                   CArg<"::mlir::Value", "{}">:$shift)>
  ];
}

def Kernel_StoreOp : Kernel_Op<"store", [Kernel_Holds<"buffer", "value">]> {
  let summary = "writes an element";
  let description = [{
    `shift` is as for `kernel.load`. An `atomic` store combines an integer with
    the element, and independent iterations may meet there. Only a GPU takes it.

    ```mlir
    kernel.store %0, %y[384 * d0 + d1] : f32
    kernel.store %1, %counts[0] + %bin atomic sum : i64
    ```
  }];
  let arguments = (ins Kernel_Scalar:$value,
                       Arg<Kernel_BufferType, "", [MemWrite]>:$buffer,
                       Sym_DimAttr:$offset, Optional<I64>:$shift,
                       OptionalAttr<Kernel_Combiner>:$atomic);
  let assemblyFormat = [{
    $value `,` $buffer `[` custom<Dim>($offset) `]` (`+` $shift^)?
    (`atomic` $atomic^)? attr-dict
    `:` custom<ElementType>(type($buffer))
  }];
  let builders = [
    OpBuilder<(ins "::mlir::Value":$value, "::mlir::Value":$buffer,
                   "const Dim &":$offset, CArg<"::mlir::Value", "{}">:$shift), [{
      build($_builder, $_state, value, buffer, offset, shift, /*atomic=*/nullptr);
    }]>
  ];
}

def Kernel_SortOp : Kernel_Op<"sort"> {
  let summary = "finds the positions of the least keys";
  let description = [{
    Both buffers have `size` elements of `i64`. The first `count` of `order`
    become what `graph.sort` gives for `keys`, which are overwritten.

    ```mlir
    kernel.sort 5 of n, %keys into %order : <i64>, <i64>
    ```
  }];
  let arguments = (ins Arg<Kernel_BufferType, "", [MemRead, MemWrite]>:$keys,
                       Arg<Kernel_BufferType, "", [MemWrite]>:$order,
                       Sym_DimAttr:$size, Sym_DimAttr:$count);
  let assemblyFormat = [{
    custom<Dim>($count) `of` custom<Dim>($size) `,` $keys `into` $order
    attr-dict `:` type($keys) `,` type($order)
  }];
}

def Kernel_ScratchOp : Kernel_Op<"scratch", [HasParent<"ForOp">]> {
  let summary = "a buffer private to one iteration";
  let description = [{
    ```mlir
    %row = kernel.scratch n : <f32>
    ```
  }];
  let arguments = (ins Sym_DimAttr:$size);
  let results = (outs Res<Kernel_BufferType, "", [MemAlloc]>:$result);
  let assemblyFormat = "custom<Dim>($size) attr-dict `:` type($result)";
}

def Kernel_EvalOp : Kernel_Op<"eval", [NoMemoryEffect]> {
  let summary = "the value of a formula";
  let description = [{
    ```mlir
    %0 = kernel.eval d0 + past
    ```
  }];
  let arguments = (ins Sym_DimAttr:$formula);
  let results = (outs I64:$result);
  let assemblyFormat = "custom<Dim>($formula) attr-dict";
}

def Kernel_CheckOp : Kernel_Op<"check"> {
  let summary = "fails the call unless a condition holds";
  let description = [{
    The kernel runs on, so what follows must be safe either way. The error
    shows `value` beside `limit`. A launch may bring its own messages, so that
    kernels which differ only in those can be one.

    ```mlir
    kernel.check %valid, %index vs 100, "an index is out of range"
    ```
  }];
  let arguments = (ins I1:$condition, I64:$value, Sym_DimAttr:$limit,
                       StrAttr:$message);
  let assemblyFormat =
      "$condition `,` $value `vs` custom<Dim>($limit) `,` $message attr-dict";
}

#endif // DLC_DIALECT_KERNEL_IR_KERNELOPS_TD
