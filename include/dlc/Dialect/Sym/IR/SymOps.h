// The sym dialect: symbolic integers as attributes.

#ifndef DLC_DIALECT_SYM_IR_SYMOPS_H
#define DLC_DIALECT_SYM_IR_SYMOPS_H

#include "dlc/Support/Dim.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"

#include "dlc/Dialect/Sym/IR/SymDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dlc/Dialect/Sym/IR/SymAttrs.h.inc"

namespace dlc {
using sym::DimAttr;
using sym::DimsAttr;

inline constexpr llvm::StringLiteral typicalSizesAttrName = "sym.typical_sizes";

/// The same as Dim.h's, but with the typical sizes of the module around `op`.
int64_t estimate(Operation *op, const Dim &dim, ArrayRef<Dim> sizes = {});
/// Unless the module has a typical size of that name already.
void addTypicalSize(Operation *module, StringRef name, int64_t size);

/// For `custom<Dim>` and `custom<Dims>` in assembly formats.
mlir::ParseResult parseDim(mlir::AsmParser &parser, DimAttr &result);
mlir::ParseResult parseDims(mlir::AsmParser &parser, DimsAttr &result);
void printDim(mlir::AsmPrinter &printer, Operation *, DimAttr dim);
void printDims(mlir::AsmPrinter &printer, Operation *, DimsAttr dims);

/// For `custom<RegionWithArguments>`, as in `(%a: type) { ... }`.
mlir::ParseResult parseRegionWithArguments(mlir::OpAsmParser &parser,
                                           mlir::Region &region);
void printRegionWithArguments(mlir::OpAsmPrinter &printer, Operation *,
                              mlir::Region &region);

} // namespace dlc

#endif // DLC_DIALECT_SYM_IR_SYMOPS_H
