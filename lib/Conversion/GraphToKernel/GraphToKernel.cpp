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
/// Converts one block of a graph, at the insertion point of `builder`. What the
/// block takes from outside must have its storage already.
class BlockConverter {
public:
  BlockConverter(mlir::Block &graph, mlir::OpBuilder &builder,
                 mlir::SymbolTable &symbols, StorageMap &storage)
      : graph(graph), builder(builder), symbols(symbols), storage(storage),
        plan(graph) {}

  /// Runs the block, and leaves each of `outputs` in its place.
  void convert(ArrayRef<std::pair<Value, Storage>> outputs);

private:
  void convertOp(Operation *op);
  void convertLoop(LoopOp loop);
  void copy(Value value, const Storage &from, const Storage &to);
  KernelBuilder launch(Location loc, StringRef kind) {
    return {program::Launch::create(builder, loc, symbols, kind), plan,
            storage};
  }

  mlir::Block &graph;
  mlir::OpBuilder &builder;
  mlir::SymbolTable &symbols;
  StorageMap &storage;
  FusionPlan plan;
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
  StorageMap storage;
  SmallVector<std::pair<Value, Storage>> outputs;
  ValueRange buffers = entry.getBody()->getArguments();
  for (auto [input, buffer] : llvm::zip(model.getArguments(), buffers))
    storage[input] = Storage::getDense(buffer, getShape(input));
  for (auto [output, buffer] :
       llvm::zip(model.front().getTerminator()->getOperands(),
                 buffers.drop_front(model.getNumArguments())))
    outputs.emplace_back(output, Storage::getDense(buffer, getShape(output)));

  // Constants that share their data share a buffer, which then owns it.
  DenseMap<std::pair<Attribute, Type>, Value> constants;
  model.walk([&](ConstantOp op) {
    Type type = kernel::BufferType::get(getScalarType(op));
    Value &buffer = constants[{op.getValue(), type}];
    if (!buffer)
      buffer = program::ConstantOp::create(builder, op.getLoc(), type,
                                           op.getValue(), /*offset=*/nullptr);
    storage[op] = Storage::getDense(buffer, getShape(op));
  });

  BlockConverter(model.front(), builder, symbols, storage).convert(outputs);
  symbols.erase(model);

  // Scalar constants, for one, have gone into the kernels.
  entry.walk([](Operation *op) {
    if (isa<program::ConstantOp, program::AllocOp>(op) && op->use_empty())
      op->erase();
  });
}

void BlockConverter::convert(ArrayRef<std::pair<Value, Storage>> outputs) {
  assignStorage(graph, plan, outputs, builder, storage);
  for (Operation &op : graph.without_terminator())
    convertOp(&op);
  for (const auto &[output, destination] : outputs)
    copy(output, storage.at(output), destination);
}

static bool isEmpty(Value tensor) {
  return getTensorType(tensor).getNumElements() == 0;
}

void BlockConverter::convertOp(Operation *op) {
  if (auto loop = dyn_cast<LoopOp>(op))
    return convertLoop(loop);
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
      copy(piece, storage.at(piece), destination);
    if (auto pad = dyn_cast<PadOp>(op))
      launch(op->getLoc(), "border").fillBorder(pad);
  } else if (plan.isStored(result)) {
    const FusionPlan::Group *group = plan.getGroup(result);
    Operation *namesake = group ? group->anchor : op;
    launch(op->getLoc(), namesake->getName().stripDialect()).compute(result);
  }
}

/// A carried value lives where the loop's result does. Each step computes the
/// next one elsewhere and then copies it there.
void BlockConverter::convertLoop(LoopOp loop) {
  mlir::Block &body = *loop.getBody();
  size_t carried = body.getNumArguments();
  ValueRange yielded = body.getTerminator()->getOperands();
  for (auto [init, argument, result] :
       llvm::zip(loop.getInits(), body.getArguments(), loop.getResults())) {
    Storage place = storage.at(result);
    copy(init, storage.at(init), place);
    storage[argument] = place;
  }

  SmallVector<std::pair<Value, Storage>> outputs;
  for (size_t i : llvm::seq(carried, yielded.size())) {
    Storage row = storage.at(loop.getResult(i));
    row.offset += Dim::symbol(loop.getCounter()) * row.strides.front();
    row.strides.erase(row.strides.begin());
    outputs.emplace_back(yielded[i], row);
  }

  auto steps = program::ForOp::create(builder, loop.getLoc(), loop.getCounter(),
                                      loop.getSteps());
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&steps.getRegion());
  BlockConverter(body, builder, symbols, storage).convert(outputs);

  // A value that only moves to another argument could be overwritten first.
  SmallVector<Storage> sources;
  for (auto [argument, next] : llvm::zip(body.getArguments(), yielded)) {
    bool moves =
        next != argument && llvm::is_contained(body.getArguments(), next);
    sources.push_back(moves ? allocate(next, builder) : storage.at(next));
    copy(next, storage.at(next), sources.back());
  }
  for (auto [argument, source] : llvm::zip(body.getArguments(), sources))
    copy(argument, source, storage.at(argument));
}

void BlockConverter::copy(Value value, const Storage &from, const Storage &to) {
  if (!isEmpty(value) && from != to)
    launch(value.getLoc(), "copy").copy(getShape(value), from, to);
}
