// Fuses a graph into kernels, and a program that launches them.

#include "KernelBuilder.h"
#include "dlc/Conversion/Passes.h"
#include "dlc/Dialect/Graph/IR/State.h"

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
                 mlir::SymbolTable &symbols, StorageMap &storage,
                 const FusionOptions &options)
      : graph(graph), builder(builder), symbols(symbols), storage(storage),
        plan(graph, options) {}

  /// Runs the block, and leaves each of `outputs` in its place.
  void convert(ArrayRef<std::pair<Value, Storage>> outputs);
  void convertAssignments();

private:
  void convertOp(Operation *op);
  bool isInPlace(Operation *op) const;
  void convertBind(BindOp op);
  void convertPrint(PrintOp op);
  void convertLoop(LoopOp loop);
  void requireElementToIndex(Operation *op, Value picked);
  void carry(Value value, const Storage &from, Value result, bool isResized);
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
  using Base::Base;
  void runOnOperation() override;
  void convert(mlir::func::FuncOp model, mlir::SymbolTable &symbols);
};
} // namespace

static program::EntryOp createEntry(mlir::func::FuncOp model) {
  mlir::OpBuilder builder(model);
  auto entry = program::EntryOp::create(
      builder, model.getLoc(), model.getName(), getInputNames(model),
      getOutputNames(model), model.getFunctionType(), model.getResAttrsAttr(),
      model->getAttrOfType<mlir::DictionaryAttr>(builtInAttrName));

  if (Attribute states = model->getAttr(statesAttrName))
    entry->setAttr(statesAttrName, states);
  mlir::Block &body = entry.getRegion().emplaceBlock();
  for (ValueRange tensors :
       {ValueRange(model.getArguments()),
        ValueRange(model.front().getTerminator()->getOperands())})
    for (Value tensor : tensors)
      body.addArgument(getBufferType(tensor), model.getLoc());
  return entry;
}

void ConvertGraphToKernelPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  for (auto model :
       llvm::to_vector(getOperation().getOps<mlir::func::FuncOp>())) {
    mlir::WalkResult result = model.walk([](Operation *op) {
      if (isa<IsTrainingOp, DetachOp, GradientOp>(op))
        return mlir::WalkResult(op->emitOpError("has no kernel"));
      return mlir::WalkResult::advance();
    });
    if (!model.getBody().hasOneBlock())
      result = model.emitOpError("needs a body of one block");
    if (result.wasInterrupted())
      return signalPassFailure();
    convert(model, symbols);
  }
}

void ConvertGraphToKernelPass::convert(mlir::func::FuncOp model,
                                       mlir::SymbolTable &symbols) {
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

  for (StateAttr state : getStates(model)) {
    if (!state.isInPlace())
      continue;
    Value input = model.getArgument(state.getInput());
    auto &[output, after] = outputs[state.getOutput()];
    bool hasRows = hasRowPerSequence(state, getTensorType(input));
    Storage &before = storage[input];
    before = Storage::getState(before.buffer, getShape(input), state, hasRows);
    after = Storage::getState(after.buffer, getShape(output), state, hasRows);
    before.twin = after.buffer;
  }

  // Constants that share their data share a buffer, which then owns it.
  DenseMap<std::pair<Attribute, Type>, Value> constants;
  model.walk([&](ConstantOp op) {
    Type type = getBufferType(op);
    Value &buffer = constants[{op.getValue(), type}];
    if (!buffer)
      buffer = program::ConstantOp::create(builder, op.getLoc(), type,
                                           op.getValue(), /*offset=*/nullptr);
    storage[op] = Storage::getDense(buffer, getShape(op));
  });

  model.walk([&](ParameterOp op) {
    storage[op] = Storage::getDense(
        program::ParameterOp::create(builder, op.getLoc(), getBufferType(op),
                                     op.getName(), op.getType(), op.getValue()),
        getShape(op));
  });
  llvm::StringMap<Value> variables;
  model.walk([&](VariableOp op) {
    Value &buffer = variables[op.getName()];
    if (!buffer)
      buffer = program::VariableOp::create(
          builder, op.getLoc(), getBufferType(op), op.getName(), op.getType(),
          op.getValueAttr(), op.getOrderAttr(), /*offset=*/nullptr,
          /*valueOffset=*/nullptr);
    storage[op] = Storage::getDense(buffer, getShape(op));
    for (Operation *user :
         llvm::make_filter_range(op->getUsers(), updatesVariable))
      storage[user->getResult(0)] = Storage::getDense(buffer, getShape(op));
  });

  FusionOptions options{keepsRowsInScratch, fusesPairSums, maxHeadSize};
  BlockConverter converter(model.front(), builder, symbols, storage, options);
  converter.convert(outputs);
  converter.convertAssignments();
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

/// The new values were computed elsewhere, so that all saw the old ones.
void BlockConverter::convertAssignments() {
  SmallVector<Storage> sources;
  for (AssignOp op : graph.getOps<AssignOp>()) {
    Value value = op.getValue();
    sources.push_back(value.getDefiningOp<VariableOp>()
                          ? allocate(value, builder)
                          : storage.at(value));
    copy(value, storage.at(value), sources.back());
  }
  for (auto [op, source] : llvm::zip_equal(graph.getOps<AssignOp>(), sources)) {
    Operation *producer = op.getValue().getDefiningOp();
    if (updatesVariable(producer))
      launch(producer->getLoc(), "scatter").scatter(cast<ScatterOp>(producer));
    copy(op.getValue(), source, storage.at(op.getVariable()));
  }
}

static bool isEmpty(Value tensor) {
  return getTensorType(tensor).getNumElements() == 0;
}

/// Whether it is a reshape whose operand lies where its result is to.
bool BlockConverter::isInPlace(Operation *op) const {
  return isa<ReshapeOp>(op) &&
         llvm::any_of(getPieces(op, storage.at(op->getResult(0))),
                      [&](const std::pair<Value, Storage> &piece) {
                        return storage.lookup(piece.first) == piece.second;
                      });
}

void BlockConverter::convertOp(Operation *op) {
  if (auto loop = dyn_cast<LoopOp>(op))
    return convertLoop(loop);
  if (auto bind = dyn_cast<BindOp>(op))
    return convertBind(bind);
  if (auto print = dyn_cast<PrintOp>(op))
    return convertPrint(print);
  if (isa<AssertOp>(op)) {
    builder.clone(*op);
    return;
  }
  if (isa<AssignOp>(op))
    return;
  Value result = op->getResult(0);
  auto scatter = dyn_cast<ScatterOp>(op);
  if (scatter || isa<GatherOp>(op))
    requireElementToIndex(op, scatter ? scatter.getUpdates() : result);
  if (isa<ConstantOp, ParameterOp, VariableOp>(op) || updatesVariable(op) ||
      isEmpty(result))
    return;

  if (isAssembled(op)) {
    for (auto &[piece, destination] : getPieces(op, storage.at(result)))
      copy(piece, storage.at(piece), destination);
    if (auto pad = dyn_cast<PadOp>(op))
      launch(op->getLoc(), "border").fillBorder(pad);
    if (scatter)
      launch(op->getLoc(), "scatter").scatter(scatter);
  } else if (plan.isMaterialized(result) && !isInPlace(op)) {
    const FusionPlan::Group *group = plan.getGroup(result);
    Operation *namesake = group ? group->anchor : op;
    launch(op->getLoc(), plan.getAttention(namesake)
                             ? "attention"
                             : namesake->getName().stripDialect())
        .compute(result);
  }
}

/// A bad index stands for element 0, so there has to be one.
void BlockConverter::requireElementToIndex(Operation *op, Value picked) {
  Dim needed = min(getTensorType(picked).getNumElements(), 1);
  Dim available = getTensorType(op->getOperand(0)).getNumElements();
  if (!provablyLessEqual(needed, available))
    AssertOp::create(builder, op->getLoc(), Relation::Le, needed, available,
                     "cannot take an element of an empty tensor");
}

void BlockConverter::convertBind(BindOp op) {
  const Storage &place = storage.at(op.getInput());
  Shape offsets;
  for (int64_t i : llvm::seq(std::ssize(op.getNames())))
    offsets.push_back(
        place.locate(kernel::delinearize(i, getShape(op.getInput()), {})));
  program::BindOp::create(builder, op.getLoc(), place.buffer, offsets,
                          op.getNames());
}

void BlockConverter::convertPrint(PrintOp op) {
  const Storage &place = storage.at(op.getInput());
  Shape layout = {place.offset};
  for (auto [size, stride] :
       llvm::zip_equal(getShape(op.getInput()), place.strides))
    layout.append({size, stride});
  program::PrintOp::create(builder, op.getLoc(), op.getText(), place.buffer,
                           layout, op.getFormat(), op.getEndsLine());
}

/// A carried value lives where the loop's result does.
void BlockConverter::carry(Value value, const Storage &from, Value result,
                           bool isResized) {
  Storage place = storage.at(result);
  if (isResized) {
    program::GrowOp::create(builder, result.getLoc(), place.buffer,
                            getTensorType(value).getNumElements());
    place = Storage::getDense(place.buffer, getShape(value));
  }
  copy(value, from, place);
}

/// Each step computes the next carried values elsewhere, and then copies them.
void BlockConverter::convertLoop(LoopOp loop) {
  mlir::Block &body = *loop.getBody();
  for (auto [i, init, argument] :
       llvm::enumerate(loop.getInits(), body.getArguments())) {
    Storage place = storage.at(loop.getResult(i));
    carry(init, storage.at(init), loop.getResult(i), loop.isResized(i));
    storage[argument] =
        loop.isResized(i) ? Storage::getDense(place.buffer, getShape(argument))
                          : place;
  }

  // Rows of a known size are computed in place. Others need room first.
  Dim step = Dim::symbol(loop.getCounter());
  SmallVector<std::pair<Value, Storage>> rows, appended;
  for (size_t i : llvm::seq(body.getNumArguments(), loop.getNumResults())) {
    Value collected = loop.getYielded(i);
    Storage row = storage.at(loop.getResult(i));
    if (loop.isResized(i))
      row = Storage::getDense(
          row.buffer, getStackedType(1, getTensorType(collected)).getShape());
    row.offset += step * row.strides.front();
    row.strides.erase(row.strides.begin());
    (loop.isResized(i) ? appended : rows).emplace_back(collected, row);
  }

  auto steps = program::ForOp::create(builder, loop.getLoc(), loop.getCounter(),
                                      loop.getSteps(), loop.getConditionAttr(),
                                      loop.getReverse());
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&steps.getRegion());
  BlockConverter(body, builder, symbols, storage, plan.options).convert(rows);
  for (const auto &[collected, row] : appended) {
    program::GrowOp::create(builder, loop.getLoc(), row.buffer,
                            row.offset +
                                getTensorType(collected).getNumElements());
    copy(collected, storage.at(collected), row);
  }

  // A value that only moves to another argument could be overwritten first.
  SmallVector<Storage> sources;
  for (auto [i, argument] : llvm::enumerate(body.getArguments())) {
    Value next = loop.getYielded(i);
    bool moves =
        next != argument && llvm::is_contained(body.getArguments(), next);
    sources.push_back(moves ? allocate(next, builder) : storage.at(next));
    copy(next, storage.at(next), sources.back());
  }
  for (auto [i, source] : llvm::enumerate(sources))
    carry(loop.getYielded(i), source, loop.getResult(i), loop.isResized(i));
}

void BlockConverter::copy(Value value, const Storage &from, const Storage &to) {
  if (isEmpty(value) || from == to)
    return;
  auto launch =
      program::Launch::create(builder, value.getLoc(), symbols, "copy");
  if (from.twin == to.buffer && to.offset == 0)
    launch.op.setCondition(1 - isOnSequences());
  KernelBuilder(launch, plan, storage).copy(getShape(value), from, to);
}
