// Registers the sym dialect, and gives its attributes their syntax.

#include "dlc/Dialect/Sym/IR/SymOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using mlir::AsmParser;
using mlir::AsmPrinter;
using mlir::ParseResult;

#include "dlc/Dialect/Sym/IR/SymDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dlc/Dialect/Sym/IR/SymAttrs.cpp.inc"

void sym::SymDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dlc/Dialect/Sym/IR/SymAttrs.cpp.inc"
      >();
}

ParseResult dlc::parseDim(AsmParser &parser, DimAttr &result) {
  Dim dim;
  if (dlc::parseDim(parser, dim))
    return failure();
  result = DimAttr::get(parser.getContext(), dim);
  return success();
}

ParseResult dlc::parseDims(AsmParser &parser, DimsAttr &result) {
  Shape dims;
  if (dlc::parseDims(parser, dims))
    return failure();
  result = DimsAttr::get(parser.getContext(), dims);
  return success();
}

void dlc::printDim(AsmPrinter &printer, Operation *, DimAttr dim) {
  printer << dim.getValue().str();
}

void dlc::printDims(AsmPrinter &printer, Operation *, DimsAttr dims) {
  printer << toString(dims.getValue());
}

ParseResult dlc::parseRegionWithArguments(mlir::OpAsmParser &parser,
                                          mlir::Region &region) {
  SmallVector<mlir::OpAsmParser::Argument> arguments;
  return failure(parser.parseArgumentList(arguments,
                                          AsmParser::Delimiter::Paren,
                                          /*allowType=*/true) ||
                 parser.parseRegion(region, arguments));
}

void dlc::printRegionWithArguments(mlir::OpAsmPrinter &printer, Operation *,
                                   mlir::Region &region) {
  printer << '(';
  llvm::interleaveComma(
      region.getArguments(), printer,
      [&](mlir::BlockArgument arg) { printer.printRegionArgument(arg); });
  printer << ") ";
  printer.printRegion(region, /*printEntryBlockArgs=*/false);
}

Attribute DimAttr::parse(AsmParser &parser, Type) {
  DimAttr result;
  if (parser.parseLess() || parseDim(parser, result) || parser.parseGreater())
    return {};
  return result;
}

void DimAttr::print(AsmPrinter &printer) const {
  printer << '<' << getValue().str() << '>';
}

Attribute DimsAttr::parse(AsmParser &parser, Type) {
  DimsAttr result;
  if (parser.parseLess() || parseDims(parser, result) || parser.parseGreater())
    return {};
  return result;
}

void DimsAttr::print(AsmPrinter &printer) const {
  printer << '<' << toString(getValue()) << '>';
}

int64_t dlc::estimate(Operation *op, const Dim &dim, ArrayRef<Dim> sizes) {
  mlir::DictionaryAttr typical;
  for (; op && !typical && !dim.isConstant(); op = op->getParentOp())
    typical = cast_if_present<mlir::DictionaryAttr>(
        op->getDiscardableAttr(typicalSizesAttrName));
  auto lookUp = [&](const Atom &atom) -> std::optional<Dim> {
    if (auto size = typical.getAs<mlir::IntegerAttr>(atom.name))
      return size.getInt();
    return std::nullopt;
  };
  return estimate(typical ? substitute(dim, lookUp) : dim, sizes);
}

void dlc::addTypicalSize(Operation *module, StringRef name, int64_t size) {
  while (module->getParentOp())
    module = module->getParentOp();
  mlir::NamedAttrList typical(
      module->getAttrOfType<mlir::DictionaryAttr>(typicalSizesAttrName));
  if (!typical.get(name))
    typical.set(name, mlir::Builder(module).getI64IntegerAttr(size));
  module->setAttr(typicalSizesAttrName,
                  typical.getDictionary(module->getContext()));
}
