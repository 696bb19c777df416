// Writes `dlc_program`: the size arithmetic, checks and launches of one call.

#include "HostFunction.h"
#include "dlc/Conversion/Passes.h"
#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Support/Locations.h"
#include "dlc/Target/Common/RuntimeCalls.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <set>

namespace dlc {
#define GEN_PASS_DEF_CONVERTPROGRAMTOHOSTPASS
#include "dlc/Conversion/Passes.h.inc"
} // namespace dlc

using namespace dlc;
using namespace dlc::program;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
using arith::CmpIPredicate;

namespace {
/// What all entries of a module share.
struct Program {
  LogicalResult read(mlir::ModuleOp module);
  int64_t addMessage(StringRef message);

  DenseMap<StringRef, KernelInterface> interfaces;
  /// Positions in the manifest's lists.
  DenseMap<Operation *, int64_t> launches;
  llvm::StringMap<int64_t> parameters;
  /// Those of the kernels' checks, each with its terminator.
  std::string messages;
  llvm::StringMap<int64_t> numbers;
  bool isolatesBuffers = false;
  /// The most that any call takes.
  int64_t arenas = 0;
  int64_t frameWords = 0;
};

class HostEmitter {
public:
  HostEmitter(EntryOp entry, Program &program, HostFunction &function)
      : entry(entry), program(program), host(&function) {}

  void emitCall(mlir::Block &block);

private:
  void defineInputSizes();
  void emitBlock(mlir::Block &block);
  void emitStep(Operation &op, bool isReserved);
  void emitBind(BindOp op);
  void emitPrint(PrintOp op);
  void emitLoop(ForOp op);
  void emitLaunch(LaunchOp op);
  void reserveLaunch(LaunchOp op);

  void guardAgainstOverflow(ArrayRef<Dim> sizes);
  void declareOutput(int64_t output, ArrayRef<Dim> shape);
  void placeBuffers(ArrayRef<AllocOp> buffers);
  Dim reserveArena(const Dim &bytes);
  Value grow(Value buffer, const Dim &size);
  Value getAddress(Value buffer);
  int64_t takeArena() {
    program.arenas = std::max(program.arenas, nextArena + 1);
    return nextArena++;
  }

  /// Gives a value to later steps.
  Dim keep(Value value) {
    Dim name = host->frame.addName();
    host->define(name, value);
    return name;
  }

  EntryOp entry;
  Program &program;
  HostFunction *host;
  Dim weights, state;
  /// What a loop's body took is free again after it.
  int64_t nextArena = 0;
  DenseMap<Value, Dim> addresses;
  DenseMap<Value, int64_t> growables;
};
} // namespace

static LogicalResult emitHostFunctions(mlir::ModuleOp module,
                                       bool isolatesBuffers) {
  Program program;
  program.isolatesBuffers = isolatesBuffers;
  if (failed(program.read(module)))
    return failure();
  mlir::ImplicitLocOpBuilder top(module.getLoc(), module.getContext());
  mlir::ImplicitLocOpBuilder run = top, prepare = top;
  Value runCall =
      startFunction(run, module, "dlc_program", LLVM::Linkage::External);
  Value prepareCall =
      startFunction(prepare, module, "dlc_prepare", LLVM::Linkage::External);

  for (auto [number, entry] :
       llvm::enumerate(llvm::to_vector(module.getOps<EntryOp>()))) {
    Frame frame{"dlc_program." + std::to_string(number)};
    HostFunction own(frame, run, runCall);
    Value chosen = own.callRuntime("dlc_rt_function", own.getI64Type());
    own.continueIf(
        arith::CmpIOp::create(own, CmpIPredicate::eq, chosen,
                              own.emit(static_cast<int64_t>(number))));
    HostEmitter(entry, program, own).emitCall(*entry.getBody());
    for (PrepareOp op : entry.getOps<PrepareOp>()) {
      HostFunction once(frame, prepare, prepareCall);
      HostEmitter(entry, program, once).emitCall(*op.getBody());
    }
    if (frame.unknownName)
      return entry.emitError("no input has a dimension named ")
             << *frame.unknownName;
    program.frameWords =
        std::max<int64_t>(program.frameWords, frame.words.size());
    entry.erase();
  }

  top.setInsertionPointToEnd(module.getBody());
  for (auto [name, count] : {std::pair("dlc_arena_count", program.arenas),
                             std::pair("dlc_frame_words", program.frameWords)})
    LLVM::GlobalOp::create(top, top.getI64Type(), /*isConstant=*/true,
                           LLVM::Linkage::External, name,
                           top.getI64IntegerAttr(count));
  std::string messages = program.messages + '\0';
  LLVM::GlobalOp::create(
      top, LLVM::LLVMArrayType::get(top.getI8Type(), messages.size()),
      /*isConstant=*/true, LLVM::Linkage::External, "dlc_messages",
      top.getStringAttr(messages));
  return success();
}

namespace {
struct ConvertProgramToHostPass
    : dlc::impl::ConvertProgramToHostPassBase<ConvertProgramToHostPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(emitHostFunctions(getOperation(), isolateBuffers)))
      signalPassFailure();
  }
};
} // namespace

/// Gives its number, as `dlc_rt_fail_check` takes it.
int64_t Program::addMessage(StringRef message) {
  auto [entry, isNew] = numbers.try_emplace(message, messages.size() + 1);
  if (isNew)
    messages.append(message).push_back('\0');
  return entry->second;
}

LogicalResult Program::read(mlir::ModuleOp module) {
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
    if (isa<LaunchOp, BindOp, PrintOp>(op))
      for (Value buffer : op->getOperands())
        if (Operation *source = buffer.getDefiningOp();
            isa_and_present<ConstantOp, FoldOp, PreparedOp, VariableOp>(
                source) &&
            !source->getAttr("offset"))
          return source->emitOpError("needs its memory planned");
    return success();
  };
  return failure(llvm::any_of(module.getOps<EntryOp>(), [&](EntryOp entry) {
    return entry.walk(check).wasInterrupted();
  }));
}

void HostEmitter::emitCall(mlir::Block &block) {
  if (&block == entry.getBody())
    defineInputSizes();
  weights = keep(host->findAddress("dlc_rt_weights"));
  state = keep(host->findAddress("dlc_rt_state"));
  emitBlock(block);
}

void HostEmitter::defineInputSizes() {
  Type integer = host->getI64Type();
  host->define(graph::getCallNumber(),
               host->callRuntime("dlc_rt_call_number", integer));
  // A key may cost a system call, so only a model that draws numbers gets one.
  auto stopAtKey = [&](LaunchOp op) {
    return mlir::WalkResult(success(!llvm::is_contained(
        program.interfaces.at(op.getKernel()).symbols, graph::getRandomKey())));
  };
  if (entry.walk(stopAtKey).wasInterrupted())
    host->define(graph::getRandomKey(),
                 host->callRuntime("dlc_rt_random_key", integer));
  if (!graph::getStates(entry).empty())
    for (auto [field, name] :
         llvm::enumerate(Shape{graph::getStateCapacity(), graph::getRowTable(),
                               graph::getSkippedLogits()}))
      host->define(name, host->callRuntime("dlc_rt_state_layout", integer,
                                           Dim(static_cast<int64_t>(field))));
  for (auto [input, type] : llvm::enumerate(entry.getSignature().getInputs())) {
    for (auto [axis, size] :
         llvm::enumerate(cast<graph::TensorType>(type).getShape())) {
      if (!size.asAtom() || host->frame.words.contains(size.asAtom()->name))
        continue;
      host->startStep();
      host->define(size, host->callRuntime("dlc_rt_input_dim", integer,
                                           {static_cast<int64_t>(input),
                                            static_cast<int64_t>(axis)}));
    }
  }
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

/// The launches after the last loop or bind, which is where variables and
/// overwritten states change. Once the first has run, no other may be refused
/// its memory or its threads.
static SmallVector<LaunchOp> findUpdates(mlir::Block &block) {
  SmallVector<LaunchOp> launches;
  if (block.getOps<VariableOp>().empty() &&
      llvm::none_of(graph::getStates(block.getParentOp()),
                    [](graph::StateAttr state) {
                      return state.getKind() == graph::StateKind::Overwritten;
                    }))
    return launches;
  for (Operation &op : block) {
    if (isa<BindOp, ForOp>(op))
      launches.clear();
    else if (auto launch = dyn_cast<LaunchOp>(op))
      launches.push_back(launch);
  }
  return launches;
}

/// Each segment starts with the checks, outputs and buffers that waited for it.
void HostEmitter::emitBlock(mlir::Block &block) {
  struct Start {
    SmallVector<LetOp> names;
    SmallVector<graph::AssertOp> asserts;
    SmallVector<std::pair<int64_t, ArrayRef<Dim>>> outputs;
    SmallVector<AllocOp> buffers;
  };
  auto segments = getSegments(block);
  std::map<size_t, Start> starts;
  for (LetOp op : block.getOps<LetOp>())
    starts[segments.find(op.getName())].names.push_back(op);
  for (auto op : block.getOps<graph::AssertOp>())
    starts[segments.find({op.getLhs(), op.getRhs()})].asserts.push_back(op);
  for (AllocOp op : block.getOps<AllocOp>())
    starts[segments.find(op.getSize())].buffers.push_back(op);
  if (&block == entry.getBody()) {
    for (auto [output, type] :
         llvm::enumerate(entry.getSignature().getResults())) {
      ArrayRef<Dim> shape = cast<graph::TensorType>(type).getShape();
      starts[segments.find(shape)].outputs.emplace_back(output, shape);
    }
  }

  size_t segment = 0;
  auto startSegment = [&] {
    Start &start = starts[segment++];
    for (LetOp op : start.names) {
      host->startStep();
      host->define(op.getName(), host->emit(op.getFormula()));
    }
    for (graph::AssertOp op : start.asserts)
      host->check(op.getRelation(), op.getLhs(), op.getRhs(),
                  describeAt(op.getLoc(), op.getMessage()));
    Shape sizes = llvm::map_to_vector<4>(
        start.buffers, [](AllocOp op) { return op.getSize(); });
    for (auto [output, shape] : start.outputs)
      llvm::append_range(sizes, shape);
    guardAgainstOverflow(sizes);
    for (auto [output, shape] : start.outputs)
      declareOutput(output, shape);
    placeBuffers(start.buffers);
  };

  llvm::SaveAndRestore freeArenas(nextArena);
  startSegment();
  Value proceeds = host->callRuntime("dlc_rt_proceeds", host->getI64Type());
  host->continueIf(arith::TruncIOp::create(*host, host->getI1Type(), proceeds));
  SmallVector<LaunchOp> updates = findUpdates(block);
  bool isReserved = false;
  for (Operation &op : block) {
    if (!updates.empty() && updates.front() == &op) {
      for (LaunchOp launch : updates) {
        host->startStep();
        reserveLaunch(launch);
      }
      isReserved = true;
    }
    emitStep(op, isReserved);
    if (isa<BindOp>(op))
      startSegment();
  }
}

void HostEmitter::emitStep(Operation &op, bool isReserved) {
  if (isa<LaunchOp, BindOp, PrintOp, ForOp, GrowOp>(op))
    host->startStep();
  llvm::TypeSwitch<Operation *>(&op)
      .Case([&](LaunchOp op) {
        host->formulas->when(op.getCondition().value_or(1), [&] {
          if (!isReserved &&
              program.interfaces.at(op.getKernel()).scratchBytes != 0)
            reserveLaunch(op);
          emitLaunch(op);
        });
      })
      .Case([&](BindOp op) { emitBind(op); })
      .Case([&](PrintOp op) { emitPrint(op); })
      .Case([&](ForOp op) { emitLoop(op); })
      .Case([&](GrowableOp op) { growables[op] = takeArena(); })
      .Case([&](GrowOp op) {
        guardAgainstOverflow(op.getSize());
        grow(op.getBuffer(), op.getSize());
      });
}

void HostEmitter::emitLoop(ForOp op) {
  kernel::FormulaEmitter &formulas = *host->formulas;
  Dim steps = formulas.bindIndex(host->emit(max(op.getSteps(), 0)));
  formulas.forEachWhile(steps, [&](const Dim &step) {
    host->define(Dim::symbol(op.getCounter()),
                 host->emit(op.getReverse() ? steps - 1 - step : step));
    // The body replaces this by its condition, unless the call has failed.
    Dim continues = keep(host->emit(0));
    HostFunction body(host->frame, *host, host->call);
    {
      llvm::SaveAndRestore enterBody(host, &body);
      emitBlock(*op.getBody());
    }
    body.define(continues, body.emit(max(op.getCondition().value_or(1), 0)));
    return formulas.bindIndex(host->load(continues.asAtom()->name));
  });
}

void HostEmitter::emitBind(BindOp op) {
  int64_t width = sizeof(int64_t);
  for (auto [name, offset] : llvm::zip_equal(op.getNames(), op.getOffsets())) {
    Value address = arith::AddIOp::create(*host, getAddress(op.getBuffer()),
                                          host->emit(offset * width));
    Value element =
        LLVM::IntToPtrOp::create(*host, host->getPointerType(), address);
    Value value = emitRuntimeCall(*host, "dlc_rt_read", host->getI64Type(),
                                  {host->call, element});
    value =
        arith::MinSIOp::create(*host, value, host->emit(graph::maxBoundSize));
    value = arith::MaxSIOp::create(
        *host, value,
        host->emit(name.asAtom()->isSigned ? -graph::maxBoundSize : 0));
    host->define(name, value);
  }
}

void HostEmitter::emitPrint(PrintOp op) {
  Value layout = host->passWords(llvm::map_to_vector(
      op.getLayout(), [&](const Dim &word) { return host->emit(word); }));
  Value data = LLVM::IntToPtrOp::create(*host, host->getPointerType(),
                                        getAddress(op.getBuffer()));
  emitRuntimeCall(*host, "dlc_rt_print", nullptr,
                  {host->call, host->emit(program.addMessage(op.getTextAttr())),
                   data, host->emit(std::ssize(op.getLayout()) / 2), layout,
                   host->emit(static_cast<int64_t>(op.getFormat())),
                   host->emit(op.getEndsLine())});
}

void HostEmitter::reserveLaunch(LaunchOp op) {
  const KernelInterface &kernel = program.interfaces.at(op.getKernel());
  host->callRuntime("dlc_rt_reserve_launch", nullptr,
                    {kernel.scratchBytes, kernel.tasks, kernel.cycles});
}

void HostEmitter::emitLaunch(LaunchOp op) {
  const KernelInterface &kernel = program.interfaces.at(op.getKernel());
  SmallVector<Value> words = {host->call};
  for (Value buffer : op.getBuffers())
    words.push_back(getAddress(buffer));
  llvm::StringMap<int64_t> messages;
  for (auto [check, message] :
       llvm::enumerate(op.getMessages().value_or(kernel.messages)))
    messages[getMessageSymbol(check).asAtom()->name] =
        program.addMessage(cast<mlir::StringAttr>(message));
  for (const Dim &symbol : kernel.symbols)
    words.push_back(host->emit(substituteSymbols(symbol, messages)));
  SmallVector<Value> arguments = {
      host->call,
      LLVM::AddressOfOp::create(*host, host->getPointerType(), op.getKernel()),
      host->passWords(words)};
  for (const Dim &number :
       {kernel.tasks, kernel.cycles, Dim(program.launches.at(op)), kernel.flops,
        kernel.bytes})
    arguments.push_back(host->emit(number));
  emitRuntimeCall(*host, "dlc_rt_launch", nullptr, arguments);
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
                           host->check(graph::Relation::Le, lhs, rhs,
                                       "a size is too large for any memory");
                         });
}

void HostEmitter::declareOutput(int64_t output, ArrayRef<Dim> shape) {
  host->startStep();
  Value sizes = host->passWords(llvm::map_to_vector(
      shape, [&](const Dim &size) { return host->emit(size); }));
  emitRuntimeCall(*host, "dlc_rt_declare_output", nullptr,
                  {host->call, host->emit(output), sizes});
}

Dim HostEmitter::reserveArena(const Dim &bytes) {
  host->startStep();
  return keep(host->findAddress("dlc_rt_reserve", {takeArena(), bytes}));
}

/// A branch that is not taken may have any size for its results.
void HostEmitter::placeBuffers(ArrayRef<AllocOp> buffers) {
  if (program.isolatesBuffers)
    for (AllocOp op : buffers)
      addresses[op] = reserveArena(
          max(op.getSize() * getByteWidth(kernel::getElementType(op)), 0));
  if (buffers.empty() || program.isolatesBuffers)
    return;

  // Each formula gets a name, or else they would grow from buffer to buffer.
  std::map<Dim, Dim, DimLess> names;
  auto shorten = [&](const Dim &formula) {
    auto [entry, isNew] = names.try_emplace(formula, formula);
    if (isNew && !formula.isConstant()) {
      host->startStep();
      Dim name = entry->second = keep(host->emit(formula));
      names[name] = name;
    }
    return entry->second;
  };
  DenseMap<Value, Dim> ends;
  std::set<Dim, DimLess> tops;
  for (AllocOp op : buffers) {
    Dim &offset = addresses[op];
    for (Value below : op.getAbove())
      offset = shorten(max(offset, ends.at(below)));
    ends[op] = shorten(offset + max(op.getByteSize(), 0));
    if (llvm::none_of(op->getUsers(), llvm::IsaPred<AllocOp>))
      tops.insert(ends[op]);
  }
  Dim bytes;
  for (const Dim &top : tops)
    bytes = shorten(max(bytes, top));
  Dim arena = reserveArena(bytes);
  for (AllocOp op : buffers)
    addresses[op] += arena;
}

Value HostEmitter::grow(Value buffer, const Dim &size) {
  int64_t width = getByteWidth(kernel::getElementType(buffer));
  return host->findAddress("dlc_rt_grow", {growables.at(buffer), size * width});
}

Value HostEmitter::getAddress(Value buffer) {
  if (auto argument = dyn_cast<mlir::BlockArgument>(buffer)) {
    int64_t number = argument.getArgNumber();
    int64_t inputs = entry.getSignature().getNumInputs();
    return number < inputs
               ? host->findAddress("dlc_rt_input", Dim(number))
               : host->findAddress("dlc_rt_output", Dim(number - inputs));
  }
  return llvm::TypeSwitch<Operation *, Value>(buffer.getDefiningOp())
      .Case<ConstantOp, FoldOp, PreparedOp, VariableOp>([&](auto op) {
        return host->emit((isa<ConstantOp, FoldOp>(op) ? weights : state) +
                          static_cast<int64_t>(*op.getOffset()));
      })
      .Case([&](ParameterOp op) {
        return host->findAddress("dlc_rt_input",
                                 Dim(program.parameters.at(op.getName())));
      })
      .Case([&](GrowableOp) { return grow(buffer, 0); })
      .Case([&](AllocOp) { return host->emit(addresses.at(buffer)); });
}
