// Registers the graph dialect, and gives its type and attributes their syntax.

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::graph;
using mlir::AsmParser;
using mlir::AsmPrinter;
using mlir::DenseI64ArrayAttr;
using mlir::ParseResult;

#include "dlc/Dialect/Graph/IR/GraphDialect.cpp.inc"
#include "dlc/Dialect/Graph/IR/GraphEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dlc/Dialect/Graph/IR/GraphAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dlc/Dialect/Graph/IR/GraphTypes.cpp.inc"

/// Variadic types, without the dialect's prefix like all the others.
static ParseResult parseTensorTypes(AsmParser &parser,
                                    SmallVectorImpl<Type> &types) {
  return parser.parseCommaSeparatedList([&] {
    return success(types.emplace_back(TensorType::parse(parser)) != nullptr);
  });
}

static void printTensorTypes(AsmPrinter &printer, Operation *,
                             mlir::TypeRange types) {
  llvm::interleaveComma(types, printer, [&](Type type) {
    cast<TensorType>(type).print(printer);
  });
}

/// Operands and result share one type, unless an arrow says otherwise.
static ParseResult
parseElementwiseTypes(AsmParser &parser,
                      ArrayRef<mlir::OpAsmParser::UnresolvedOperand> inputs,
                      SmallVectorImpl<Type> &inputTypes, Type &resultType) {
  if (parseTensorTypes(parser, inputTypes))
    return failure();
  if (succeeded(parser.parseOptionalArrow())) {
    resultType = TensorType::parse(parser);
    return success(resultType != nullptr);
  }
  resultType = inputTypes.front();
  inputTypes.resize(inputs.size(), resultType);
  return success();
}

static void printElementwiseTypes(AsmPrinter &printer, Operation *op,
                                  ValueRange, mlir::TypeRange inputTypes,
                                  TensorType resultType) {
  if (llvm::count(inputTypes, resultType) != std::ssize(inputTypes)) {
    printTensorTypes(printer, op, inputTypes);
    printer << " -> ";
  }
  resultType.print(printer);
}

#define GET_OP_CLASSES
#include "dlc/Dialect/Graph/IR/GraphOps.cpp.inc"

void GraphDialect::initialize() {
  addAttributes<StateAttr>();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dlc/Dialect/Graph/IR/GraphTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dlc/Dialect/Graph/IR/GraphOps.cpp.inc"
      >();
}

static mlir::ArrayAttr getNames(mlir::Builder builder,
                                mlir::ArrayAttr attributes, unsigned count,
                                StringRef stem) {
  SmallVector<Attribute> names;
  for (unsigned i : llvm::seq(count)) {
    Attribute name =
        attributes ? cast<mlir::DictionaryAttr>(attributes[i]).get(nameAttrName)
                   : nullptr;
    names.push_back(name ? name : builder.getStringAttr(stem + Twine(i)));
  }
  return builder.getArrayAttr(names);
}

mlir::ArrayAttr graph::getInputNames(mlir::func::FuncOp model) {
  return getNames(mlir::Builder(model), model.getArgAttrsAttr(),
                  model.getNumArguments(), "input");
}

mlir::ArrayAttr graph::getOutputNames(mlir::func::FuncOp model) {
  return getNames(mlir::Builder(model), model.getResAttrsAttr(),
                  model.getNumResults(), "output");
}

bool graph::isElementType(Type type) {
  if (auto integer = dyn_cast<mlir::IntegerType>(type))
    return type.isSignlessInteger(1) ||
           (!integer.isSigned() &&
            llvm::is_contained({2U, 4U, 8U, 16U, 32U, 64U},
                               integer.getWidth()));
  return type.isF32() || type.isF64() || isStorageOnly(type);
}

Type TensorType::parse(AsmParser &parser) {
  llvm::SMLoc location = parser.getCurrentLocation();
  Type elementType;
  Shape shape;
  if (parser.parseLess() || parser.parseType(elementType) ||
      dlc::parseDims(parser, shape) || parser.parseGreater())
    return {};
  if (!isElementType(elementType)) {
    parser.emitError(location, "a tensor cannot hold ") << elementType;
    return {};
  }
  return get(shape, elementType);
}

void TensorType::print(AsmPrinter &printer) const {
  printer << '<' << getElementType() << toString(getShape()) << '>';
}

static Operation *getModule(Operation *within) {
  return isa<mlir::ModuleOp>(within)
             ? within
             : within->getParentOfType<mlir::ModuleOp>();
}

void graph::setMetadata(Operation *within, const Twine &key,
                        const Twine &value) {
  Operation *module = getModule(within);
  mlir::Builder builder(module);
  mlir::NamedAttrList entries(
      module->getAttrOfType<mlir::DictionaryAttr>(metadataAttrName));
  entries.set(key.str(), builder.getStringAttr(value));
  module->setAttr(metadataAttrName,
                  entries.getDictionary(builder.getContext()));
}

StringRef graph::getMetadata(Operation *within, StringRef key) {
  auto entries =
      getModule(within)->getAttrOfType<mlir::DictionaryAttr>(metadataAttrName);
  auto value = entries ? entries.getAs<mlir::StringAttr>(key) : nullptr;
  return value ? value.getValue() : "";
}
