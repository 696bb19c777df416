// Fuses a graph into kernels, and a program that launches them.

#include "KernelBuilder.h"
#include "dlc/Conversion/Passes.h"

namespace dlc {
#define GEN_PASS_DEF_CONVERTGRAPHTOKERNELPASS
#include "dlc/Conversion/Passes.h.inc"
} // namespace dlc

using namespace dlc;
using namespace dlc::graph;

namespace {
/// Converts one block of a graph, at the insertion point of `builder`.
class BlockConverter {
public:
  BlockConverter(mlir::Block &graph, ValueRange inputsAndOutputs,
                 mlir::OpBuilder &builder, mlir::SymbolTable &symbols)
      : graph(graph), inputsAndOutputs(inputsAndOutputs), builder(builder),
        symbols(symbols), plan(graph),
        storage(assignStorage(graph, plan, inputsAndOutputs, builder)) {}

  void convert();

private:
  void convert(Operation *op);
  void place(Value value, const Storage &destination, Location loc);
  KernelBuilder launch(Location loc, StringRef kind) {
    return {program::Launch::create(builder, loc, symbols, kind), plan,
            storage};
  }

  mlir::Block &graph;
  ValueRange inputsAndOutputs;
  mlir::OpBuilder &builder;
  mlir::SymbolTable &symbols;
  FusionPlan plan;
  DenseMap<Value, Storage> storage;
};

struct ConvertGraphToKernelPass
    : dlc::impl::ConvertGraphToKernelPassBase<ConvertGraphToKernelPass> {
  void runOnOperation() override;
};
} // namespace

static program::EntryOp createEntry(mlir::func::FuncOp model) {
  mlir::OpBuilder builder(model);
  auto entry =
      program::EntryOp::create(builder, model.getLoc(), getInputNames(model),
                               getOutputNames(model), model.getFunctionType());

  mlir::Block &body = entry.getRegion().emplaceBlock();
  for (ValueRange tensors :
       {ValueRange(model.getArguments()),
        ValueRange(model.front().getTerminator()->getOperands())})
    for (Value tensor : tensors)
      body.addArgument(kernel::BufferType::get(getScalarType(tensor)),
                       model.getLoc());
  return entry;
}

void ConvertGraphToKernelPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  auto model = symbols.lookup<mlir::func::FuncOp>("main");
  if (!model || !model.getBody().hasOneBlock()) {
    getOperation().emitError("expected the model in a function named main");
    return signalPassFailure();
  }

  program::EntryOp entry = createEntry(model);
  mlir::OpBuilder builder(entry.getRegion());
  BlockConverter(model.front(), entry.getBody()->getArguments(), builder,
                 symbols)
      .convert();
  symbols.erase(model);

  // Scalar constants, for one, have gone into the kernels.
  entry.walk([](Operation *op) {
    if (isa<program::ConstantOp, program::AllocOp>(op) && op->use_empty())
      op->erase();
  });
}

void BlockConverter::convert() {
  for (Operation &op : graph.without_terminator())
    convert(&op);
  Operation *terminator = graph.getTerminator();
  for (auto [output, buffer] :
       llvm::zip(terminator->getOperands(),
                 inputsAndOutputs.drop_front(graph.getNumArguments())))
    place(output, Storage::getDense(buffer, getShape(output)), output.getLoc());
}

static bool isEmpty(Value tensor) {
  return getTensorType(tensor).getNumElements() == 0;
}

void BlockConverter::convert(Operation *op) {
  if (isa<AssertOp>(op)) {
    builder.clone(*op);
    return;
  }
  Value result = op->getResult(0);
  if (isa<ConstantOp>(op) || isEmpty(result))
    return;

  // A bad index reads element 0 instead, so there has to be one.
  if (auto gather = dyn_cast<GatherOp>(op)) {
    Dim needed = min(gather.getType().getNumElements(), 1);
    Dim available = gather.getInput().getType().getNumElements();
    if (!provablyLessEqual(needed, available))
      AssertOp::create(builder, op->getLoc(), Relation::Le, needed, available,
                       "cannot take an element of an empty tensor");
  }

  if (isAssembled(op)) {
    for (auto &[piece, destination] : getPieces(op, storage.at(result)))
      place(piece, destination, op->getLoc());
    if (auto pad = dyn_cast<PadOp>(op))
      launch(op->getLoc(), "border").fillBorder(pad);
  } else if (plan.isStored(result)) {
    const FusionPlan::Group *group = plan.getGroup(result);
    Operation *namesake = group ? group->anchor : op;
    launch(op->getLoc(), namesake->getName().stripDialect()).compute(result);
  }
}

void BlockConverter::place(Value value, const Storage &destination,
                           Location loc) {
  if (!isEmpty(value) && storage.at(value) != destination)
    launch(loc, "copy").copy(value, destination);
}
