// Writes `dlc_program`: the size arithmetic, checks and launches of one call.

#include "HostEmitter.h"
#include "dlc/Conversion/Runtime.h"
#include "dlc/Dialect/Graph/IR/Stages.h"
#include "dlc/Dialect/Kernel/Transforms/FormulaEmitter.h"
#include "dlc/Support/Locations.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::program;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
using arith::CmpIPredicate;

namespace {
struct Kernels {
  LogicalResult read(mlir::ModuleOp module);

  DenseMap<StringRef, KernelInterface> interfaces;
  /// Positions in the manifest's lists.
  DenseMap<Operation *, int64_t> launches;
  llvm::StringMap<int64_t> parameters;
};

class HostEmitter {
public:
  HostEmitter(EntryOp entry, const Kernels &kernels, bool isolatesBuffers)
      : entry(entry), builder(entry.getLoc(), entry),
        formulas(builder, [&](StringRef name) { return getSymbol(name); }),
        pointerType(builder.getType<LLVM::LLVMPointerType>()), kernels(kernels),
        isolatesBuffers(isolatesBuffers) {}

  /// Gives how many arenas the function takes.
  FailureOr<int64_t> emitFunction(StringRef name, mlir::Block &block);

private:
  Value getSymbol(StringRef name);
  /// A formula that may use counters and bound names.
  Dim resolve(const Dim &formula) const;
  Value emit(const Dim &formula) { return formulas.emit(resolve(formula)); }

  void emitBlock(mlir::Block &block);
  void emitStep(Operation &op);
  void emitBind(BindOp op);
  void emitLoop(ForOp op);
  void emitLaunch(LaunchOp op);
  void reserveLaunch(LaunchOp op);
  void emitCheck(graph::Relation relation, const Dim &lhs, const Dim &rhs,
                 const std::string &message);

  void guardAgainstOverflow(ArrayRef<Dim> sizes);
  void declareOutput(int64_t output, ArrayRef<Dim> shape);
  void reserveArena(ArrayRef<AllocOp> buffers);
  Value grow(Value buffer, const Dim &size);
  Value getAddress(Value buffer);
  int64_t takeArena() {
    arenaCount = std::max(arenaCount, nextArena + 1);
    return nextArena++;
  }

  /// Fills the function's one array of words, and gives its address.
  Value passWords(ValueRange values);
  Value advance(Value pointer, Value bytes) {
    return LLVM::GEPOp::create(builder, pointerType, builder.getI8Type(),
                               pointer, bytes);
  }

  EntryOp entry;
  mlir::ImplicitLocOpBuilder builder;
  kernel::FormulaEmitter formulas;
  Type pointerType;
  const Kernels &kernels;
  bool isolatesBuffers;
  Value call;
  Value weights;
  Value state;
  LLVM::AllocaOp words;
  int64_t wordCount = 1;
  /// What a loop's body took is free again after it.
  int64_t nextArena = 0;
  int64_t arenaCount = 0;
  /// For each buffer, its arena's address and its offset there.
  DenseMap<Value, std::pair<Value, Value>> places;
  DenseMap<Value, int64_t> growables;
  llvm::StringMap<Dim> names;
  bool hasFailed = false;
};
} // namespace

/// Moves the builder into a new function, and gives the call that it takes.
static Value startFunction(mlir::ImplicitLocOpBuilder &builder,
                           StringRef name) {
  auto function = mlir::func::FuncOp::create(
      builder, name,
      builder.getFunctionType(builder.getType<LLVM::LLVMPointerType>(), {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  return function.getArgument(0);
}

LogicalResult dlc::emitHostFunctions(mlir::ModuleOp module,
                                     bool isolatesBuffers) {
  Kernels kernels;
  if (failed(kernels.read(module)))
    return failure();
  auto top =
      mlir::ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  mlir::ImplicitLocOpBuilder program = top, prepare = top;
  Value programCall = startFunction(program, "dlc_program");
  Value prepareCall = startFunction(prepare, "dlc_prepare");
  Value chosen = emitRuntimeCall(program, "dlc_rt_function", top.getI64Type(),
                                 programCall);

  int64_t arenaCount = 0;
  for (auto [number, entry] :
       llvm::enumerate(llvm::to_vector(module.getOps<EntryOp>()))) {
    auto emitCall = [&](mlir::OpBuilder caller, Value call, StringRef stem,
                        mlir::Block &block) {
      std::string name = (stem + Twine(number)).str();
      mlir::func::CallOp::create(caller, entry.getLoc(), name,
                                 mlir::TypeRange(), call);
      FailureOr<int64_t> arenas = HostEmitter(entry, kernels, isolatesBuffers)
                                      .emitFunction(name, block);
      arenaCount = std::max(arenaCount, arenas.value_or(0));
      return succeeded(arenas);
    };
    auto branch = mlir::scf::IfOp::create(
        program, arith::CmpIOp::create(
                     program, CmpIPredicate::eq, chosen,
                     arith::ConstantIntOp::create(program, number, 64)));
    if (!emitCall(branch.getThenBodyBuilder(), programCall, "dlc_program_",
                  *entry.getBody()))
      return failure();
    for (PrepareOp op : entry.getOps<PrepareOp>())
      if (!emitCall(prepare, prepareCall, "dlc_prepare_", *op.getBody()))
        return failure();
    entry.erase();
  }
  mlir::func::ReturnOp::create(program);
  mlir::func::ReturnOp::create(prepare);
  LLVM::GlobalOp::create(top, top.getI64Type(), /*isConstant=*/true,
                         LLVM::Linkage::External, "dlc_arena_count",
                         top.getI64IntegerAttr(arenaCount));
  return success();
}

LogicalResult Kernels::read(mlir::ModuleOp module) {
  for (auto kernel : module.getOps<mlir::SymbolOpInterface>())
    if (auto interface = KernelInterface::detachFrom(kernel))
      interfaces[kernel.getName()] = *interface;
  for (auto [name, op] : collectByName<ParameterOp>(module))
    parameters.try_emplace(name, int64_t{parameters.size()});
  auto check = [&](Operation *op) -> mlir::WalkResult {
    if (auto launch = dyn_cast<LaunchOp>(op)) {
      launches.try_emplace(op, int64_t{launches.size()});
      if (!interfaces.contains(launch.getKernel()))
        return op->emitOpError("needs a kernel that a target has lowered");
    }
    if (isa<ConstantOp, StateOp, VariableOp>(op) && !op->getAttr("offset"))
      return op->emitOpError("needs its memory planned");
    return success();
  };
  return failure(llvm::any_of(module.getOps<EntryOp>(), [&](EntryOp entry) {
    return entry.walk(check).wasInterrupted();
  }));
}

FailureOr<int64_t> HostEmitter::emitFunction(StringRef name,
                                             mlir::Block &block) {
  call = startFunction(builder, name);
  auto capacity = arith::ConstantIntOp::create(builder, 1, 64);
  words = LLVM::AllocaOp::create(builder, pointerType, builder.getI64Type(),
                                 capacity);
  weights = emitRuntimeCall(builder, "dlc_rt_weights", pointerType, call);
  state = emitRuntimeCall(builder, "dlc_rt_state", pointerType, call);
  emitBlock(block);
  capacity.setValueAttr(builder.getI64IntegerAttr(wordCount));
  mlir::func::ReturnOp::create(builder);
  return hasFailed ? FailureOr<int64_t>(failure()) : arenaCount;
}

Value HostEmitter::getSymbol(StringRef name) {
  if (Dim::symbol(name) == graph::getCallNumber())
    return emitRuntimeCall(builder, "dlc_rt_call_number", builder.getI64Type(),
                           call);
  for (auto [input, type] : llvm::enumerate(entry.getSignature().getInputs()))
    for (auto [axis, size] :
         llvm::enumerate(cast<graph::TensorType>(type).getShape()))
      if (size == Dim::symbol(name))
        return emitRuntimeCall(
            builder, "dlc_rt_input_dim", builder.getI64Type(),
            {call, formulas.emit(static_cast<int64_t>(input)),
             formulas.emit(static_cast<int64_t>(axis))});
  hasFailed = true;
  entry.emitError("no input has a dimension named ") << Dim::symbol(name);
  return formulas.emit(0);
}

Dim HostEmitter::resolve(const Dim &formula) const {
  if (names.empty())
    return formula;
  return substitute(formula, [&](const Atom &atom) -> std::optional<Dim> {
    if (atom.kind == Atom::Kind::Symbol && names.contains(atom.name))
      return names.at(atom.name);
    return std::nullopt;
  });
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

/// The launches after the last loop or bind, which is where variables change.
/// Once the first has run, no other may be refused its memory or its threads.
static SmallVector<LaunchOp> findUpdates(mlir::Block &block) {
  SmallVector<LaunchOp> launches;
  if (block.getOps<VariableOp>().empty())
    return launches;
  for (Operation &op : block) {
    if (isa<BindOp, ForOp>(op))
      launches.clear();
    else if (auto launch = dyn_cast<LaunchOp>(op))
      launches.push_back(launch);
  }
  return launches;
}

/// Each stage starts with the checks, outputs and buffers that waited for it.
void HostEmitter::emitBlock(mlir::Block &block) {
  struct Start {
    SmallVector<graph::AssertOp> asserts;
    SmallVector<std::pair<int64_t, ArrayRef<Dim>>> outputs;
    SmallVector<AllocOp> buffers;
  };
  graph::Stages<BindOp> stages(block);
  std::map<size_t, Start> starts;
  for (auto op : block.getOps<graph::AssertOp>())
    starts[stages.find({op.getLhs(), op.getRhs()})].asserts.push_back(op);
  for (AllocOp op : block.getOps<AllocOp>())
    starts[stages.find(op.getSize())].buffers.push_back(op);
  if (&block == entry.getBody()) {
    for (auto [output, type] :
         llvm::enumerate(entry.getSignature().getResults())) {
      ArrayRef<Dim> shape = cast<graph::TensorType>(type).getShape();
      starts[stages.find(shape)].outputs.emplace_back(output, shape);
    }
  }

  size_t stage = 0;
  auto startStage = [&] {
    Start &start = starts[stage++];
    for (graph::AssertOp op : start.asserts)
      emitCheck(op.getRelation(), op.getLhs(), op.getRhs(),
                describeAt(op.getLoc(), op.getMessage()));
    Shape sizes = llvm::map_to_vector<4>(
        start.buffers, [](AllocOp op) { return op.getSize(); });
    for (auto [output, shape] : start.outputs)
      llvm::append_range(sizes, shape);
    guardAgainstOverflow(sizes);
    for (auto [output, shape] : start.outputs)
      declareOutput(output, shape);
    reserveArena(start.buffers);
  };

  llvm::SaveAndRestore freeArenas(nextArena);
  startStage();
  formulas.when(formulas.bindIndex(emitRuntimeCall(builder, "dlc_rt_proceeds",
                                                   builder.getI64Type(), call)),
                [&] {
                  SmallVector<LaunchOp> updates = findUpdates(block);
                  for (Operation &op : block) {
                    if (!updates.empty() && updates.front() == &op)
                      for (LaunchOp launch : updates)
                        reserveLaunch(launch);
                    emitStep(op);
                    if (isa<BindOp>(op))
                      startStage();
                  }
                  // Where the names that it uses are known.
                  if (auto loop = dyn_cast<ForOp>(block.getParentOp()))
                    passWords(emit(loop.getCondition().value_or(1)));
                });
}

void HostEmitter::emitStep(Operation &op) {
  llvm::TypeSwitch<Operation *>(&op)
      .Case([&](LaunchOp op) {
        formulas.when(resolve(op.getCondition().value_or(1)),
                      [&] { emitLaunch(op); });
      })
      .Case([&](BindOp op) { emitBind(op); })
      .Case([&](ForOp op) { emitLoop(op); })
      .Case([&](GrowableOp op) { growables[op] = takeArena(); })
      .Case([&](GrowOp op) {
        guardAgainstOverflow(op.getSize());
        grow(op.getBuffer(), op.getSize());
      });
}

void HostEmitter::emitLoop(ForOp op) {
  Dim steps = formulas.bindIndex(emit(max(op.getSteps(), 0)));
  formulas.forEachWhile(steps, [&](const Dim &step) {
    llvm::SaveAndRestore forgetNames(names);
    names[op.getCounter()] =
        op.getReverse() ? formulas.bindIndex(formulas.emit(steps - 1 - step))
                        : step;
    // The body replaces this by its condition, unless the call has failed.
    passWords(formulas.emit(0));
    emitBlock(*op.getBody());
    return formulas.bindIndex(
        LLVM::LoadOp::create(builder, builder.getI64Type(), words));
  });
}

/// An index is never negative, so a signed name is the difference of two.
void HostEmitter::emitBind(BindOp op) {
  auto clamp = [&](Value value) {
    return formulas.bindIndex(arith::MaxSIOp::create(builder, value, emit(0)));
  };
  for (auto [name, offset] : llvm::zip_equal(op.getNames(), op.getOffsets())) {
    Value value = emitRuntimeCall(
        builder, "dlc_rt_read", builder.getI64Type(),
        {call, advance(getAddress(op.getBuffer()), emit(offset * 8)),
         emit(graph::maxBoundSize)});
    Dim size = clamp(value);
    if (name.asAtom()->isSigned)
      size -= clamp(arith::SubIOp::create(builder, emit(0), value));
    names[name.asAtom()->name] = size;
  }
}

/// After a failure the runtime reserves nothing and launches nothing.
void HostEmitter::emitCheck(graph::Relation relation, const Dim &left,
                            const Dim &right, const std::string &message) {
  Value lhs = emit(left);
  Value rhs = emit(right);
  bool isBound = relation == graph::Relation::Le;
  Value fails = arith::CmpIOp::create(
      builder, isBound ? CmpIPredicate::sgt : CmpIPredicate::ne, lhs, rhs);
  if (relation == graph::Relation::Broadcasts)
    fails = arith::AndIOp::create(
        builder, fails,
        arith::CmpIOp::create(builder, CmpIPredicate::ne, lhs, emit(1)));
  auto branch = mlir::scf::IfOp::create(builder, fails);
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  emitFailure(builder, call, message, lhs, rhs);
}

Value HostEmitter::passWords(ValueRange values) {
  wordCount = std::max(wordCount, std::ssize(values));
  for (auto [position, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(
        builder, value,
        LLVM::GEPOp::create(
            builder, pointerType, builder.getI64Type(), words,
            ArrayRef<LLVM::GEPArg>(static_cast<int32_t>(position))));
  return words;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

void HostEmitter::guardAgainstOverflow(ArrayRef<Dim> sizes) {
  // For each product of atoms, the largest multiple is guard enough.
  std::map<Dim, uint64_t, DimLess> largest;
  for (const Dim &size : sizes) {
    for (const Term &term : size.getTerms()) {
      uint64_t &known = largest[Dim(Term{1, term.factors})];
      known = std::max(known, llvm::AbsoluteValue(term.coefficient));
    }
  }
  for (const auto &[atoms, multiple] : largest)
    forEachOverflowGuard(atoms * static_cast<int64_t>(multiple),
                         [&](const Dim &lhs, const Dim &rhs) {
                           emitCheck(graph::Relation::Le, lhs, rhs,
                                     "a size is too large for any memory");
                         });
}

void HostEmitter::declareOutput(int64_t output, ArrayRef<Dim> shape) {
  Value sizes = passWords(
      llvm::map_to_vector(shape, [&](const Dim &size) { return emit(size); }));
  emitRuntimeCall(builder, "dlc_rt_declare_output", nullptr,
                  {call, emit(output), sizes});
}

void HostEmitter::reserveArena(ArrayRef<AllocOp> buffers) {
  if (isolatesBuffers) {
    for (AllocOp op : buffers) {
      Dim bytes =
          op.getSize() * graph::getByteWidth(kernel::getElementType(op));
      places[op] = {
          emitRuntimeCall(builder, "dlc_rt_reserve", pointerType,
                          {call, emit(takeArena()), emit(max(bytes, 0))}),
          emit(0)};
    }
  }
  if (buffers.empty() || isolatesBuffers)
    return;
  auto highest = [&](Value lhs, Value rhs) {
    return builder.createOrFold<arith::MaxSIOp>(lhs, rhs);
  };
  DenseMap<Value, Value> ends;
  Value bytes = emit(0);
  for (AllocOp op : buffers) {
    Value offset = emit(0);
    for (Value below : op.getAbove())
      offset = highest(offset, ends.at(below));
    places[op].second = offset;
    // A branch that is not taken may have any size for its results.
    ends[op] = builder.createOrFold<arith::AddIOp>(
        offset, emit(max(op.getByteSize(), 0)));
    bytes = highest(bytes, ends[op]);
  }
  Value arena = emitRuntimeCall(builder, "dlc_rt_reserve", pointerType,
                                {call, emit(takeArena()), bytes});
  for (AllocOp op : buffers)
    places[op].first = arena;
}

Value HostEmitter::grow(Value buffer, const Dim &size) {
  int64_t width = graph::getByteWidth(kernel::getElementType(buffer));
  return emitRuntimeCall(
      builder, "dlc_rt_grow", pointerType,
      {call, emit(growables.at(buffer)), emit(size * width)});
}

Value HostEmitter::getAddress(Value buffer) {
  if (auto argument = dyn_cast<mlir::BlockArgument>(buffer)) {
    int64_t number = argument.getArgNumber();
    int64_t inputs = entry.getSignature().getNumInputs();
    bool isInput = number < inputs;
    return emitRuntimeCall(
        builder, isInput ? "dlc_rt_input" : "dlc_rt_output", pointerType,
        {call, formulas.emit(isInput ? number : number - inputs)});
  }
  if (auto constant = buffer.getDefiningOp<ConstantOp>())
    return advance(weights, emit(static_cast<int64_t>(*constant.getOffset())));
  if (auto kept = buffer.getDefiningOp<StateOp>())
    return advance(state, emit(static_cast<int64_t>(*kept.getOffset())));
  if (auto variable = buffer.getDefiningOp<VariableOp>())
    return advance(state, emit(static_cast<int64_t>(*variable.getOffset())));
  if (auto parameter = buffer.getDefiningOp<ParameterOp>())
    return emitRuntimeCall(
        builder, "dlc_rt_input", pointerType,
        {call, emit(kernels.parameters.at(parameter.getName()))});
  if (growables.contains(buffer))
    return grow(buffer, 0);
  return advance(places.at(buffer).first, places.at(buffer).second);
}

void HostEmitter::reserveLaunch(LaunchOp op) {
  const KernelInterface &kernel = kernels.interfaces.at(op.getKernel());
  emitRuntimeCall(builder, "dlc_rt_reserve_launch", nullptr,
                  {call, emit(kernel.scratchBytes), emit(kernel.tasks),
                   emit(kernel.cycles)});
}

void HostEmitter::emitLaunch(LaunchOp op) {
  const KernelInterface &kernel = kernels.interfaces.at(op.getKernel());
  SmallVector<Value> arguments = {call};
  for (Value buffer : op.getBuffers())
    arguments.push_back(getAddress(buffer));
  for (const Dim &symbol : kernel.symbols)
    arguments.push_back(emit(symbol));
  if (kernel.scratchBytes != 0)
    reserveLaunch(op);
  emitRuntimeCall(
      builder, "dlc_rt_launch", nullptr,
      {call, LLVM::AddressOfOp::create(builder, pointerType, op.getKernel()),
       passWords(arguments), emit(kernel.tasks), emit(kernel.cycles),
       emit(kernels.launches.at(op)), emit(kernel.flops), emit(kernel.bytes)});
}
