// Registers the kernel dialect, and gives its operations their syntax.

#include "dlc/Dialect/Kernel/IR/KernelOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::kernel;
using mlir::AsmParser;
using mlir::ParseResult;

#include "dlc/Dialect/Kernel/IR/KernelAttrInterfaces.cpp.inc"
#include "dlc/Dialect/Kernel/IR/KernelDialect.cpp.inc"
#include "dlc/Dialect/Kernel/IR/KernelEnums.cpp.inc"
#include "dlc/Dialect/Kernel/IR/KernelInterfaces.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dlc/Dialect/Kernel/IR/KernelTypes.cpp.inc"

/// `[d0 to batch, d1 to 384]`
static ParseResult parseLoops(AsmParser &parser,
                              mlir::DenseI32ArrayAttr &indices,
                              DimsAttr &extents) {
  SmallVector<int32_t> ids;
  Shape sizes;
  auto parseLoop = [&]() -> ParseResult {
    llvm::SMLoc location = parser.getCurrentLocation();
    Dim index;
    if (dlc::parseDim(parser, index) || parser.parseKeyword("to"))
      return failure();
    if (!index.asAtom() || index.asAtom()->kind != Atom::Kind::Index)
      return parser.emitError(location, "expected an index, such as d0");
    ids.push_back(static_cast<int32_t>(index.asAtom()->id));
    return dlc::parseDim(parser, sizes.emplace_back());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseLoop))
    return failure();
  indices = parser.getBuilder().getDenseI32ArrayAttr(ids);
  extents = DimsAttr::get(parser.getContext(), sizes);
  return success();
}

static void printLoops(mlir::AsmPrinter &printer, Operation *,
                       ArrayRef<int32_t> indices, DimsAttr extents) {
  llvm::ListSeparator comma;
  printer << '[';
  for (auto [id, extent] : llvm::zip(indices, extents.getValue()))
    printer.getStream() << comma << Dim::index(id) << " to " << extent;
  printer << ']';
}

static ParseResult parseElementType(AsmParser &parser, Type &buffer) {
  Type element;
  if (parser.parseType(element))
    return failure();
  buffer = BufferType::get(element);
  return success();
}

static void printElementType(mlir::AsmPrinter &printer, Operation *,
                             BufferType buffer) {
  printer << buffer.getElementType();
}

/// `f32`, or `f16, f16 -> f32` where an operand has another type.
static ParseResult parseDotTypes(AsmParser &parser, Type &lhs, Type &rhs,
                                 Type &result) {
  if (parser.parseType(lhs))
    return failure();
  result = rhs = lhs;
  if (succeeded(parser.parseOptionalComma()) &&
      (parser.parseType(rhs) || parser.parseArrow() ||
       parser.parseType(result)))
    return failure();
  lhs = BufferType::get(lhs);
  rhs = BufferType::get(rhs);
  return success();
}

static void printDotTypes(mlir::AsmPrinter &printer, Operation *,
                          BufferType lhs, BufferType rhs, Type result) {
  if (lhs != rhs || lhs.getElementType() != result)
    printer << lhs.getElementType() << ", " << rhs.getElementType() << " -> ";
  printer << result;
}

#define GET_OP_CLASSES
#include "dlc/Dialect/Kernel/IR/KernelOps.cpp.inc"

void KernelDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dlc/Dialect/Kernel/IR/KernelTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dlc/Dialect/Kernel/IR/KernelOps.cpp.inc"
      >();
}
