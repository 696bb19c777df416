// The primitives of the graph dialect.

#ifndef DLC_DIALECT_GRAPH_IR_GRAPHOPS_TD
#define DLC_DIALECT_GRAPH_IR_GRAPHOPS_TD

include "dlc/Dialect/Graph/IR/GraphBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Ordered by the number of operands.
def Graph_Fn : Graph_Enum<"Fn", "scalar function", [
  "Cast", "Bitcast", "Neg", "Abs", "Floor", "Ceil", "Round", "Sqrt", "Exp",
  "Expm1", "Log", "Log1p", "Sin", "Cos", "Asin", "Acos", "Atan", "Tanh", "Erf",
  "Sigmoid", "Gelu",
  "Add", "Sub", "Mul", "Div", "Rem", "Pow", "Max", "Min", "And", "Or", "Xor",
  "Shl", "Shr",
  "Eq", "Lt", "Le",
  "Select"
]>;

def Graph_Combiner
    : Graph_Enum<"Combiner", "reduction", ["Sum", "Prod", "Max", "Min"]>;

// `broadcasts` holds if the left size is 1 or equals the right one.
def Graph_Relation
    : Graph_Enum<"Relation", "relation of sizes", ["Eq", "Le", "Broadcasts"]>;

class Graph_Op<string mnemonic, list<Trait> traits = []>
    : Op<GraphDialect, mnemonic, traits # [Pure]> {
  let results = (outs Graph_TensorType:$result);
}

// An operation whose result type follows from its operands and attributes.
class Graph_InferredOp<string mnemonic>
    : Graph_Op<mnemonic, [InferTypeOpAdaptor]>;

def Graph_Axis : ConfinedAttr<I64Attr, [IntNonNegative]> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}
def Graph_Positives
    : ConfinedAttr<DenseI64ArrayAttr,
                   [DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>;

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

def Graph_ConstantOp : Graph_Op<"constant"> {
  let summary = "a tensor known at compile time";
  let description = [{
    Elements are in row-major order. Large constants are resources, which the
    context does not copy or keep.

    ```mlir
    %0 = graph.constant <f32[2, 1]> array<f32: 1.0, 2.0>
    %1 = graph.constant <f32[64, 64]> dense_resource<w> : tensor<4096xf32>
    ```
  }];
  let arguments = (ins Graph_ElementsAttr:$value);
  let assemblyFormat = "type($result) $value attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ArrayRef<char> getBytes() { return getConstantBytes(getValue()); }
  }];
}

def Graph_ParameterOp : Graph_Op<"parameter"> {
  let summary = "a weight that is not compiled in";
  let description = [{
    A context loads it by name, so nothing may be concluded from the value, which
    is only the one to start with.

    ```mlir
    %0 = graph.parameter "fc.bias" <f32[2]> array<f32: 1.0, 2.0>
    ```
  }];
  let arguments = (ins StrAttr:$name, Graph_ElementsAttr:$value);
  let assemblyFormat = "$name type($result) $value attr-dict";
  let hasVerifier = 1;
}

def Graph_VariableOp : Graph_Op<"variable"> {
  let summary = "a tensor that lasts from call to call, as the call finds it";
  let description = [{
    All operations with one name, in any function, stand for the same variable.
    It starts as `value`, or else as zeros. An optimiser updates those that are
    `trained`.

    With `order`, axis `i` is what users and `value` know as axis `order[i]`.

    ```mlir
    %0 = graph.variable trained "fc.bias" <f32[2]> = array<f32: 1.0, 2.0>
    ```
  }];
  let arguments = (ins StrAttr:$name, OptionalAttr<Graph_ElementsAttr>:$value,
                       OptionalAttr<DenseI64ArrayAttr>:$order,
                       UnitAttr:$trained);
  let assemblyFormat = [{
    (`trained` $trained^)? $name type($result) (`order` $order^)?
    (`=` $value^)? attr-dict
  }];
  let hasVerifier = 1;
}

def Graph_AssignOp : Op<GraphDialect, "assign", [
    AllTypesMatch<["value", "variable"]>, HasParent<"::mlir::func::FuncOp">]> {
  let summary = "gives a variable its value for later calls";
  let description = [{
    A function assigns to a variable at most once.

    ```mlir
    graph.assign %next to %0 : <f32[2]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$value, Graph_TensorType:$variable);
  let assemblyFormat = "$value `to` $variable attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def Graph_SizesOp : Graph_Op<"sizes"> {
  let summary = "a small `i64` tensor of symbolic integers";
  let description = [{
    ```mlir
    %0 = graph.sizes [batch, 2 * length] : <i64[2]>
    ```
  }];
  let arguments = (ins Sym_DimsAttr:$values);
  let assemblyFormat = "custom<Dims>($values) attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Graph_IotaOp : Graph_Op<"iota"> {
  let summary = "the `i64` vector 0, 1, 2, ...";
  let description = [{
    ```mlir
    %0 = graph.iota : <i64[length]>
    ```
  }];
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Graph_AssertOp : Op<GraphDialect, "assert"> {
  let summary = "fails the call unless a relation between sizes holds";
  let description = [{
    One that is for `training` is dropped from a model's inference form.

    ```mlir
    graph.assert le length, 512, "the sequence is too long"
    ```
  }];
  let arguments = (ins Graph_Relation:$relation, Sym_DimAttr:$lhs,
                       Sym_DimAttr:$rhs, StrAttr:$message,
                       UnitAttr:$training);
  let assemblyFormat = [{
    (`training` $training^)? $relation custom<Dim>($lhs) `,` custom<Dim>($rhs) `,` $message attr-dict
  }];
}

def Graph_PrintOp : Op<GraphDialect, "print"> {
  let summary = "writes a text and a tensor to the standard error stream";
  let description = [{
    The elements take 64 bits. `format` is a `DlcPrintFormat` of `ProgramABI.h`,
    which says how to show them. The evaluator prints nothing.

    ```mlir
    graph.print "loss ", %loss as 1 ends_line : <f64[]>
    ```
  }];
  let arguments = (ins StrAttr:$text, Graph_TensorType:$input, Graph_Axis:$format,
                       UnitAttr:$endsLine);
  let assemblyFormat = [{
    $text `,` $input `as` $format (`ends_line` $endsLine^)? attr-dict `:` type($input)
  }];
  let hasVerifier = 1;
}

def Graph_BindOp : Op<GraphDialect, "bind"> {
  let summary = "names the elements of a small `i64` tensor as sizes";
  let description = [{
    Types and formulas may use the names from here to the end of the block. An
    element is clamped to 2^40, and to 0 or, if its name is signed, to -2^40, so
    that formulas cannot wrap. Where that would change a result, a
    `graph.assert` follows.

    ```mlir
    graph.bind %x as [count, ?start] : <i64[2]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input, Sym_DimsAttr:$names);
  let assemblyFormat =
      "$input `as` custom<Dims>($names) attr-dict `:` type($input)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Elementwise
//===----------------------------------------------------------------------===//

def Graph_ElementwiseOp : Graph_Op<"elementwise"> {
  let summary = "applies a scalar function to tensors of one shape";
  let description = [{
    - `max` and `min` return NaN if either operand is NaN.
    - `round` rounds halves to even, and `gelu` is the exact form, with `erf`.
    - Integers wrap. Their `div` rounds towards zero, and `rem` has the sign of
      the dividend; a zero divisor fails the call.
    - `cast` to a boolean tests for non-zero. From a float to an integer it
      rounds towards zero and saturates, and NaN gives 0.
    - `bitcast` keeps the bytes, and so their number. It takes no booleans.
    - `shr` shifts in zeros. A shift by the width or more, or by a negative
      amount, gives 0.
    - `select` takes the condition first.
    - An `implicit` cast is one that a front end added to give a result its
      type. It need not round: see `graph-elide-roundings`.

    ```mlir
    %0 = graph.elementwise add %a, %b : <f32[n]>
    %1 = graph.elementwise lt %a, %b : <f32[n]>, <f32[n]> -> <i1[n]>
    ```
  }];
  let arguments = (ins Graph_Fn:$fn, Variadic<Graph_TensorType>:$inputs,
                       UnitAttr:$implicit);
  let assemblyFormat = [{
    (`implicit` $implicit^)? $fn $inputs attr-dict `:`
    custom<ElementwiseTypes>(ref($inputs), type($inputs), type($result))
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

//===----------------------------------------------------------------------===//
// Data movement
//===----------------------------------------------------------------------===//

class Graph_MovementOp<string mnemonic>
    : Graph_Op<mnemonic, [
        PredOpTrait<"keeps the element type", CPred<[{
          getTensorType($_op.getOperand(0)).getElementType() ==
          getTensorType($_op.getResult(0)).getElementType()
        }]>>]> {
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Graph_ReshapeOp : Graph_MovementOp<"reshape"> {
  let summary = "gives the same elements, in row-major order, another shape";
  let description = [{
    ```mlir
    %0 = graph.reshape %x : <f32[n, 384]> -> <f32[n, 12, 32]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def Graph_BroadcastOp : Graph_MovementOp<"broadcast"> {
  let summary = "repeats a tensor along its axes of size 1";
  let description = [{
    The rank stays the same. A dynamic size that differs from the result's is,
    at run time, either 1 or equal to it.

    ```mlir
    %0 = graph.broadcast %x : <f32[1, 4]> -> <f32[n, 4]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def Graph_TransposeOp : Graph_InferredOp<"transpose"> {
  let summary = "reorders axes";
  let description = [{
    Axis `i` of the result is axis `permutation[i]` of the input.

    ```mlir
    %0 = graph.transpose %x [2, 0, 1] : <f32[2, 3, 4]> -> <f32[4, 2, 3]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = [{
    $input $permutation
    attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Graph_SliceOp : Graph_MovementOp<"slice"> {
  let summary = "takes evenly spaced elements";
  let description = [{
    Element `i` of an axis is element `start + i * step` of the input, which
    must exist. The result type says how many are taken.

    ```mlir
    %0 = graph.slice %x starts [n - 1] steps [-1] : <f32[n]> -> <f32[n]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input, Sym_DimsAttr:$starts,
                       DenseI64ArrayAttr:$steps);
  let assemblyFormat = [{
    $input `starts` custom<Dims>($starts) `steps` $steps
    attr-dict `:` type($input) `->` type($result)
  }];
}

def Graph_ReindexOp : Graph_Op<"reindex"> {
  let summary = "takes elements at positions that formulas give";
  let description = [{
    There is a formula for each axis of the input, in which `d0`, `d1` and so on
    are the indices of the result. The elements must exist.

    ```mlir
    %0 = graph.reindex %x [d0 + d1] : <f32[n + 2]> -> <f32[n, 3]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input, Sym_DimsAttr:$formulas);
  let assemblyFormat = [{
    $input custom<Dims>($formulas) attr-dict `:` type($input) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Graph_PadOp : Graph_MovementOp<"pad"> {
  let summary = "surrounds a tensor with a scalar";
  let description = [{
    `low` elements go before each axis, and the rest of the result after it.
    Neither amount is negative.

    ```mlir
    %0 = graph.pad %x with %zero low [1] : <f32[n]>, <f32[]> -> <f32[n + 3]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input, Graph_TensorType:$filler,
                       Sym_DimsAttr:$low);
  let assemblyFormat = [{
    $input `with` $filler `low` custom<Dims>($low) attr-dict
    `:` type($input) `,` type($filler) `->` type($result)
  }];
}

def Graph_ConcatOp : Graph_InferredOp<"concat"> {
  let summary = "joins tensors along an axis";
  let description = [{
    ```mlir
    %0 = graph.concat %a, %b axis 0 : <f32[n]>, <f32[1]> -> <f32[n + 1]>
    ```
  }];
  let arguments = (ins Variadic<Graph_TensorType>:$inputs, Graph_Axis:$axis);
  let assemblyFormat = [{
    $inputs `axis` $axis attr-dict
    `:` custom<TensorTypes>(type($inputs)) `->` type($result)
  }];
  let hasFolder = 1;
}

def Graph_GatherOp : Graph_InferredOp<"gather"> {
  let summary = "reads at indices that are data";
  let description = [{
    Each of the `i64` index tensors, which have one shape, indexes one axis,
    from `axis` on. In the result that shape replaces those axes. A negative
    index counts from the end; one out of range fails the call.

    ```mlir
    %0 = graph.gather %table[%ids] axis 0
        : <f32[100, 8]>, <i64[b, n]> -> <f32[b, n, 8]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input,
                       Variadic<Graph_TensorType>:$indices, Graph_Axis:$axis);
  let assemblyFormat = [{
    $input `[` $indices `]` `axis` $axis attr-dict
    `:` type($input) `,` custom<TensorTypes>(type($indices)) `->` type($result)
  }];
}

def Graph_DescendOp : Graph_InferredOp<"descend"> {
  let summary = "takes each row of keys down each of some decision trees";
  let description = [{
    All operands are `i32` or all `i64`, and are read as unsigned. A node is a
    link and an operand. From its lowest bit up, the link has a flag,
    `column_bits` bits that choose one of the row's keys, and a child.

    A step goes to the child, or to the node after it if the key is above the
    operand. For a column from `sets` on, the test is whether the two share a bit.
    The descent ends with a step from a node whose flag is 0, and gives the
    operand where it arrives. A further step from there must stay in place, and
    all nodes and columns must exist.

    ```mlir
    %0 = graph.descend %keys through %nodes from %roots column_bits 4
        : <i32[n, 12]>, <i32[700, 2]>, <i32[50]> -> <i32[n, 50]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$keys, Graph_TensorType:$nodes,
                       Graph_TensorType:$roots,
                       ConfinedAttr<Graph_Axis, [IntMaxValue<30>]>:$columnBits,
                       OptionalAttr<Graph_Axis>:$sets);
  let assemblyFormat = [{
    $keys `through` $nodes `from` $roots `column_bits` $columnBits (`sets` $sets^)?
    attr-dict `:` type($keys) `,` type($nodes) `,` type($roots) `->` type($result)
  }];
}

def Graph_ScatterOp : Graph_InferredOp<"scatter"> {
  let summary = "writes at indices that are data";
  let description = [{
    The result is the input with the updates put where a `graph.gather` would
    find them, one after another in row-major order. With a combiner, each is
    combined with what is there.

    ```mlir
    %0 = graph.scatter sum %rows into %table[%ids] axis 0
        : <f32[n, 8]>, <f32[100, 8]>, <i64[n]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input, Graph_TensorType:$updates,
                       Variadic<Graph_TensorType>:$indices, Graph_Axis:$axis,
                       OptionalAttr<Graph_Combiner>:$combiner);
  let assemblyFormat = [{
    ($combiner^)? $updates `into` $input `[` $indices `]` `axis` $axis attr-dict
    `:` type($updates) `,` type($input) `,` custom<TensorTypes>(type($indices))
  }];
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

def Graph_ReduceOp : Graph_InferredOp<"reduce"> {
  let summary = "combines the elements along some axes";
  let description = [{
    The axes, in ascending order, stay in the result with size 1. Reducing no
    elements gives the combiner's identity. Booleans take `max` and `min` only.

    ```mlir
    %0 = graph.reduce sum %x axes [1] : <f32[n, 8]> -> <f32[n, 1]>
    ```
  }];
  let arguments = (ins Graph_Combiner:$combiner, Graph_TensorType:$input,
                       DenseI64ArrayAttr:$axes);
  let assemblyFormat = [{
    $combiner $input `axes` $axes
    attr-dict `:` type($input) `->` type($result)
  }];
  let hasFolder = 1;
}

def Graph_ScanOp : Graph_InferredOp<"scan"> {
  let summary = "combines each element with all before it along an axis";
  let description = [{
    ```mlir
    %0 = graph.scan sum %x axis 1 : <f32[n, 8]>
    ```
  }];
  let arguments = (ins Graph_Combiner:$combiner, Graph_TensorType:$input,
                       Graph_Axis:$axis);
  let assemblyFormat =
      "$combiner $input `axis` $axis attr-dict `:` type($input)";
}

def Graph_SortOp : Graph_Op<"sort"> {
  let summary = "the positions of the least `i64` keys in each row, in order";
  let description = [{
    Equal keys keep their order. The result's last size says how many positions
    are wanted, and is no more than the input's.

    ```mlir
    %0 = graph.sort %keys : <i64[b, n]> -> <i64[b, 5]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
}

def Graph_PoolOp : Graph_InferredOp<"pool"> {
  let summary = "combines the elements of sliding windows";
  let description = [{
    The input is `[batch, spatial..., channels]`. Only whole windows count, so
    padding is a `graph.pad` before this.

    ```mlir
    %0 = graph.pool max %x window [2, 2] strides [2, 2] dilations [1, 1]
        : <f32[n, 8, 8, 3]> -> <f32[n, 4, 4, 3]>
    ```
  }];
  let arguments = (ins Graph_Combiner:$combiner, Graph_TensorType:$input,
                       Graph_Positives:$window, Graph_Positives:$strides,
                       Graph_Positives:$dilations);
  let assemblyFormat = [{
    $combiner $input `window` $window `strides` $strides `dilations` $dilations
    attr-dict `:` type($input) `->` type($result)
  }];
}

def Graph_SoftmaxOp : Graph_InferredOp<"softmax"> {
  let summary = "`exp(x - max(x))`, scaled to sum to 1 along an axis";
  let description = [{
    ```mlir
    %0 = graph.softmax %x axis 1 : <f32[n, 10]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input, Graph_Axis:$axis);
  let assemblyFormat = "$input `axis` $axis attr-dict `:` type($input)";
}

def Graph_NormalizeOp : Graph_InferredOp<"normalize"> {
  let summary = "`(x - mean) / sqrt(variance + epsilon)` along an axis";
  let description = [{
    The variance is taken from the centred values. Scale and bias are separate
    operations.

    ```mlir
    %0 = graph.normalize %x axis 1 epsilon 1.0e-5 : <f32[n, 384]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input, Graph_Axis:$axis,
                       F64Attr:$epsilon);
  let assemblyFormat =
      "$input `axis` $axis `epsilon` $epsilon attr-dict `:` type($input)";
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

def Graph_MatMulOp : Graph_InferredOp<"matmul"> {
  let summary = "`[batch..., m, k]` times `[batch..., k, n]`";
  let description = [{
    A target may round the operands to `precision`. The accumulator stays `f32`.
    `i8` is for weights that are quantised in blocks: the lhs may be as well.

    ```mlir
    %0 = graph.matmul %a, %b : <f32[b, m, 8]>, <f32[b, 8, 4]> -> <f32[b, m, 4]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$lhs, Graph_TensorType:$rhs,
                       OptionalAttr<PrecisionAttr>:$precision);
  let assemblyFormat = [{
    $lhs `,` $rhs (`precision` $precision^)? attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
}

def Graph_ConvOp : Graph_InferredOp<"conv"> {
  let summary = "grouped cross-correlation, channels last";
  let description = [{
    The input is `[batch, spatial..., channels]`, and the filter is
    `[window..., channels / groups, features]`. Only whole windows count, so
    padding is a `graph.pad` before this. `precision` is as for `graph.matmul`.

    ```mlir
    %0 = graph.conv %x, %w strides [1, 1] dilations [1, 1] groups 1
        : <f32[n, 8, 8, 3]>, <f32[3, 3, 3, 16]> -> <f32[n, 6, 6, 16]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input, Graph_TensorType:$filter,
                       Graph_Positives:$strides, Graph_Positives:$dilations,
                       ConfinedAttr<Graph_Axis, [IntPositive]>:$groups,
                       OptionalAttr<PrecisionAttr>:$precision);
  let assemblyFormat = [{
    $input `,` $filter `strides` $strides `dilations` $dilations
    `groups` $groups (`precision` $precision^)? attr-dict
    `:` type($input) `,` type($filter) `->` type($result)
  }];
}

//===----------------------------------------------------------------------===//
// Training. Passes replace these before any kernel is made.
//===----------------------------------------------------------------------===//

def Graph_IsTrainingOp : Graph_Op<"is_training"> {
  let summary = "whether the model is in its training form";
  let description = [{
    ```mlir
    %0 = graph.is_training : <i1[]>
    ```
  }];
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Graph_DetachOp : Graph_Op<"detach", [SameOperandsAndResultType]> {
  let summary = "its operand, through which no gradient passes";
  let description = [{
    ```mlir
    %0 = graph.detach %x : <f32[n]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$input);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Graph_GradientOp : Op<GraphDialect, "gradient", [
    Pure, RangedTypesMatchWith<"gives a tensor like each source", "sources",
                               "results", "$_self">]> {
  let summary = "the gradients of the sum of a tensor's elements";
  let description = [{
    Before any optimisation, a source can be any value. A rewrite may bypass an
    intermediate value, so afterwards it must be an argument, a variable or a
    `graph.detach`.

    ```mlir
    %0:2 = graph.gradient %loss : <f32[]> by %x, %w : <f32[n, 8]>, <f32[8]>
    ```
  }];
  let arguments = (ins Graph_TensorType:$loss,
                       Variadic<Graph_TensorType>:$sources);
  let results = (outs Variadic<Graph_TensorType>:$results);
  let builders = [
    OpBuilder<(ins "Value":$loss, "ValueRange":$sources), [{
      build($_builder, $_state, sources.getTypes(), loss, sources);
    }]>
  ];
  let assemblyFormat = [{
    $loss `:` type($loss) `by` $sources attr-dict
    `:` custom<TensorTypes>(type($sources))
  }];
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

def Graph_LoopOp
    : Op<GraphDialect, "loop", [RecursiveMemoryEffects, SingleBlock]> {
  let summary = "repeats its body, carrying some values and collecting others";
  let description = [{
    Within the body, `counter` is a named size that counts the steps from 0. No
    enclosing loop or input may have its name. The body may use any value from
    outside. With `while`, the loop also ends after a step in which that
    formula is 0. A loop of 0 or 1 steps is a branch. In `reverse`, the counter
    runs down to 0 instead, and still says where a collected value goes.

    The body yields the next value of each of its arguments, and then values to
    collect. The results are the last of the former, and the latter stacked
    along a new first axis.

    A carried value may change its sizes, and a collected one may have sizes
    that only the body knows, if they are the same in every step. The argument
    and the result then have new names for them, which must be bound to the
    true sizes before the value is used.

    ```mlir
    %total, %sums = graph.loop "t" to n carry(%zero : <f32[1]>)
        -> <f32[1]>, <f32[n, 1]> (%sum: !graph.tensor<f32[1]>) {
      %0 = graph.slice %x starts [t] steps [1] : <f32[n]> -> <f32[1]>
      %1 = graph.elementwise add %sum, %0 : <f32[1]>
      graph.yield %1, %1 : <f32[1]>, <f32[1]>
    }
    ```
  }];
  let arguments = (ins StrAttr:$counter, Sym_DimAttr:$steps,
                       OptionalAttr<Sym_DimAttr>:$condition,
                       Variadic<Graph_TensorType>:$inits, UnitAttr:$reverse);
  let results = (outs Variadic<Graph_TensorType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`reverse` $reverse^)? $counter `to` custom<Dim>($steps)
    (`while` custom<Dim>($condition)^)?
    (`carry` `(` $inits^ `:` custom<TensorTypes>(type($inits)) `)`)?
    `->` custom<TensorTypes>(type($results))
    custom<RegionWithArguments>($region) attr-dict
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    Value getYielded(size_t position) {
      return getBody()->getTerminator()->getOperand(position);
    }
    /// Whether the size of a result is unknown when the loop starts.
    bool isResized(size_t position);
  }];
}

def Graph_YieldOp
    : Op<GraphDialect, "yield", [HasParent<"LoopOp">, Pure, Terminator]> {
  let summary = "ends one step of a `graph.loop`";
  let arguments = (ins Variadic<Graph_TensorType>:$values);
  let assemblyFormat = "$values attr-dict `:` custom<TensorTypes>(type($values))";
}

#endif // DLC_DIALECT_GRAPH_IR_GRAPHOPS_TD
