// The graph dialect's type and attributes.

#ifndef DLC_DIALECT_GRAPH_IR_GRAPHBASE_TD
#define DLC_DIALECT_GRAPH_IR_GRAPHBASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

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
  let dependentDialects = ["::mlir::func::FuncDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
}

def DimParameter : AttrOrTypeParameter<"::dlc::Dim", "a symbolic integer">;

def ShapeParameter : AttrOrTypeParameter<"::dlc::Shape", "symbolic integers",
                                         "::llvm::ArrayRef<::dlc::Dim>">;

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

def Graph_DimAttr : AttrDef<GraphDialect, "Dim"> {
  let mnemonic = "dim";
  let summary = "a symbolic integer";
  let parameters = (ins DimParameter:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::dlc::Dim";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::dlc::graph::DimAttr::get($_builder.getContext(), $0)";
}

def Graph_DimsAttr : AttrDef<GraphDialect, "Dims"> {
  let mnemonic = "dims";
  let summary = "a list of symbolic integers";
  let parameters = (ins ShapeParameter:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::llvm::ArrayRef<::dlc::Dim>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall =
      "::dlc::graph::DimsAttr::get($_builder.getContext(), ::dlc::Shape($0))";
}

def Graph_ElementsAttr
    : AnyAttrOf<[Builtin_DenseArray, Builtin_DenseResourceElementsAttr]>;

// The type to which the `f32` factors of a product may be rounded.
def Graph_PrecisionAttr : TypeAttrOf<AnyTypeOf<[F16, BF16, TF32]>>;

// An enumeration whose keywords are its names in lower case.
class Graph_Enum<string name, string summary, list<string> names>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(names),
                           I32EnumAttrCase<names[i], i, !tolower(names[i])>)> {
  let cppNamespace = "::dlc::graph";
}

#endif // DLC_DIALECT_GRAPH_IR_GRAPHBASE_TD
