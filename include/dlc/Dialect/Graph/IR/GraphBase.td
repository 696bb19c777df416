// The graph dialect's type and attributes.

#ifndef DLC_DIALECT_GRAPH_IR_GRAPHBASE_TD
#define DLC_DIALECT_GRAPH_IR_GRAPHBASE_TD

include "dlc/Dialect/Sym/IR/SymOps.td"

def GraphDialect : Dialect {
  let name = "graph";
  let cppNamespace = "::dlc::graph";
  let summary = "A model as a few primitives on tensors with symbolic shapes";
  let description = [{
    A model is a `func.func` whose arguments and results carry a `graph.name`.
    Each named dimension is a whole dimension of some argument, a loop's
    counter, or bound to data by a `graph.bind`. The empty name stands for the
    number of calls that a context has made, from which random numbers start.

    The primitives are strict: nothing broadcasts, pads or converts implicitly,
    and sizes that must agree have the same formula. What a front end cannot
    prove, it states with `graph.assert`.
  }];
  let dependentDialects = ["::dlc::sym::SymDialect", "::mlir::func::FuncDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

def Graph_TensorType : TypeDef<GraphDialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "tensor with a symbolic shape";
  let description = [{
    The rank is static. Signless integers are signed, and `i1` is a boolean.
    *Narrow* elements, which are floats of under 32 bits and integers of 2 or 4,
    can only be moved, selected and bitcast; `f16` can also be cast to and from
    the other floats, and `bf16` to and from `f32`. Each element takes at least a
    byte.

    ```mlir
    !graph.tensor<f32[batch, past + 1, 384]>
    ```
  }];
  let parameters = (ins ShapeParameter:$shape, "::mlir::Type":$elementType);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::llvm::ArrayRef<::dlc::Dim>":$shape,
                                        "::mlir::Type":$elementType), [{
      return $_get(elementType.getContext(), Shape(shape), elementType);
    }]>
  ];
  let skipDefaultBuilders = 1;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    int64_t getRank() const { return getShape().size(); }
    const Dim &getDim(int64_t axis) const { return getShape()[axis]; }
    Dim getNumElements() const { return product(getShape()); }
    TensorType withShape(ArrayRef<Dim> shape) const {
      return get(shape, getElementType());
    }
  }];
}

def Graph_ElementsAttr
    : AnyAttrOf<[Builtin_DenseArray, Builtin_DenseResourceElementsAttr]>;

class Graph_Enum<string name, string summary, list<string> names>
    : LowerCaseEnum<name, summary, names> {
  let cppNamespace = "::dlc::graph";
}

def Graph_StateKind : Graph_Enum<"StateKind", "kind of state",
    ["Replaced", "Overwritten", "Appended", "Indexed"]>;

def Graph_StateAttr : AttrDef<GraphDialect, "State"> {
  let mnemonic = "state";
  let summary = "an output that is an input's value for the next call";
  let description = [{
    A function lists these in `graph.states`. In a call on a sequence, the two
    share one buffer, unless the state is `replaced`.

    | Kind | The output is |
    |---|---|
    | `replaced` | Anything. If it is empty, the state stays |
    | `overwritten` | A scatter into the input |
    | `appended` | A concat of the input and more, along `axis` |
    | `indexed` | A scatter into the input, once that is padded along `axis` |

    ```mlir
    #graph.state<appended, input = 2, output = 1, axis = 2>
    ```
  }];
  let parameters = (ins EnumParameter<Graph_StateKind>:$kind, "unsigned":$input,
                        "unsigned":$output,
                        DefaultValuedParameter<"int64_t", "-1">:$axis);
  let assemblyFormat = "`<` $kind `,` struct($input, $output, $axis) `>`";
  let extraClassDeclaration = [{
    bool isInPlace() const { return getKind() != StateKind::Replaced; }
  }];
}

#endif // DLC_DIALECT_GRAPH_IR_GRAPHBASE_TD
