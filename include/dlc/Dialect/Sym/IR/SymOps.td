// Symbolic integers as attributes, and what else all of dlc's dialects share.

#ifndef DLC_DIALECT_SYM_IR_SYMOPS_TD
#define DLC_DIALECT_SYM_IR_SYMOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributes.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def SymDialect : Dialect {
  let name = "sym";
  let cppNamespace = "::dlc::sym";
  let summary = "Symbolic integers";
  let description = [{
    A formula is a polynomial over named sizes, loop indices, floor divisions,
    minima and maxima. Shapes, offsets and loop extents are all formulas.

    The module attribute `sym.typical_sizes` tells cost models what a named size
    is likely to be. It changes speed, and never a result.

    ```mlir
    module attributes {sym.typical_sizes = {batch = 1, tokens = 512}} { ... }
    ```
  }];
  let useDefaultAttributePrinterParser = 1;
}

def DimParameter : AttrOrTypeParameter<"::dlc::Dim", "a symbolic integer">;

def ShapeParameter : AttrOrTypeParameter<"::dlc::Shape", "symbolic integers",
                                         "::llvm::ArrayRef<::dlc::Dim>">;

def Sym_DimAttr : AttrDef<SymDialect, "Dim"> {
  let mnemonic = "dim";
  let summary = "a symbolic integer";
  let parameters = (ins DimParameter:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::dlc::Dim";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::dlc::sym::DimAttr::get($_builder.getContext(), $0)";
}

def Sym_DimsAttr : AttrDef<SymDialect, "Dims"> {
  let mnemonic = "dims";
  let summary = "a list of symbolic integers";
  let parameters = (ins ShapeParameter:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::llvm::ArrayRef<::dlc::Dim>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall =
      "::dlc::sym::DimsAttr::get($_builder.getContext(), ::dlc::Shape($0))";
}

// The type to which the `f32` operands of a contraction may be rounded.
def PrecisionAttr : TypeAttrOf<AnyTypeOf<[F16, BF16, TF32, I8]>>;

// An enumeration whose keywords are its names in lower case.
class LowerCaseEnum<string name, string summary, list<string> names>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(names),
                           I32EnumAttrCase<names[i], i, !tolower(names[i])>)>;

#endif // DLC_DIALECT_SYM_IR_SYMOPS_TD
