// Writes `dlc_program`: the size arithmetic, checks and launches of one call.

#include "HostEmitter.h"
#include "dlc/Conversion/Runtime.h"
#include "dlc/Dialect/Kernel/Transforms/FormulaEmitter.h"
#include "dlc/Support/Locations.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace dlc;
using namespace dlc::program;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
using arith::CmpIPredicate;

namespace {
class HostEmitter {
public:
  explicit HostEmitter(EntryOp entry)
      : entry(entry), builder(entry.getLoc(), entry),
        formulas(builder, [&](StringRef name) { return getSymbol(name); }),
        pointerType(builder.getType<LLVM::LLVMPointerType>()) {}

  LogicalResult emit();

private:
  LogicalResult readKernelInterfaces();
  Value getSymbol(StringRef name);
  void emitAssert(graph::AssertOp op);
  void declareOutputs();
  void reserveMemory();
  void emitSteps(mlir::Block &block);
  void emitLaunch(LaunchOp op);
  Value getAddress(Value buffer);
  /// A formula that may use the counters of the enclosing loops.
  Value emitInLoops(const Dim &formula);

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
  DenseMap<StringRef, KernelInterface> kernels;
  Value call;
  LLVM::AllocaOp words;
  int64_t wordCount = 1;
  Value arena;
  DenseMap<Value, Value> arenaOffsets;
  llvm::StringMap<Dim> counters;
  int64_t launches = 0;
  bool hasFailed = false;
};
} // namespace

LogicalResult dlc::emitHostFunction(EntryOp entry) {
  LogicalResult result = HostEmitter(entry).emit();
  entry.erase();
  return result;
}

LogicalResult HostEmitter::emit() {
  if (failed(readKernelInterfaces()))
    return failure();
  LLVM::GlobalOp::create(builder, builder.getI8Type(), /*isConstant=*/true,
                         LLVM::Linkage::External, "dlc_weights", Attribute());
  auto function = mlir::func::FuncOp::create(
      builder, "dlc_program", builder.getFunctionType(pointerType, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  call = function.getArgument(0);
  auto capacity = arith::ConstantIntOp::create(builder, 1, 64);
  words = LLVM::AllocaOp::create(builder, pointerType, builder.getI64Type(),
                                 capacity);

  for (graph::AssertOp op : entry.getOps<graph::AssertOp>())
    emitAssert(op);
  declareOutputs();
  reserveMemory();
  Value hasMemory =
      LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, arena,
                           LLVM::ZeroOp::create(builder, pointerType));
  formulas.when(formulas.bindIndex(arith::ExtUIOp::create(
                    builder, builder.getI64Type(), hasMemory)),
                [&] { emitSteps(*entry.getBody()); });
  mlir::func::ReturnOp::create(builder);
  capacity.setValueAttr(builder.getI64IntegerAttr(wordCount));
  return failure(hasFailed);
}

LogicalResult HostEmitter::readKernelInterfaces() {
  for (auto function :
       entry->getParentOfType<mlir::ModuleOp>().getOps<mlir::func::FuncOp>())
    if (auto interface = KernelInterface::detachFrom(function))
      kernels[function.getSymName()] = *interface;
  mlir::WalkResult result = entry.walk([&](Operation *op) -> mlir::WalkResult {
    if (auto launch = dyn_cast<LaunchOp>(op);
        launch && !kernels.contains(launch.getKernel()))
      return op->emitOpError("needs a kernel that a target has lowered");
    if (auto constant = dyn_cast<ConstantOp>(op);
        constant && !constant.getOffset())
      return op->emitOpError("needs its memory planned");
    return success();
  });
  return failure(result.wasInterrupted());
}

Value HostEmitter::getSymbol(StringRef name) {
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

Value HostEmitter::emitInLoops(const Dim &formula) {
  return formulas.emit(
      substitute(formula, [&](const Atom &atom) -> std::optional<Dim> {
        if (atom.kind == Atom::Kind::Symbol && counters.contains(atom.name))
          return counters.at(atom.name);
        return std::nullopt;
      }));
}

/// After a failure the runtime reserves nothing and launches nothing.
void HostEmitter::emitAssert(graph::AssertOp op) {
  Value lhs = emitInLoops(op.getLhs());
  Value rhs = emitInLoops(op.getRhs());
  bool isBound = op.getRelation() == graph::Relation::Le;
  Value fails = arith::CmpIOp::create(
      builder, isBound ? CmpIPredicate::sgt : CmpIPredicate::ne, lhs, rhs);
  if (op.getRelation() == graph::Relation::Broadcasts)
    fails =
        arith::AndIOp::create(builder, fails,
                              arith::CmpIOp::create(builder, CmpIPredicate::ne,
                                                    lhs, formulas.emit(1)));
  auto branch = mlir::scf::IfOp::create(builder, fails);
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  emitFailure(builder, call, describeAt(op.getLoc(), op.getMessage()), lhs,
              rhs);
}

void HostEmitter::emitSteps(mlir::Block &block) {
  for (Operation &op : block) {
    if (auto launch = dyn_cast<LaunchOp>(op))
      emitLaunch(launch);
    if (auto check = dyn_cast<graph::AssertOp>(op);
        check && isa<ForOp>(block.getParentOp()))
      emitAssert(check);
    if (auto loop = dyn_cast<ForOp>(op))
      formulas.forEach(0, formulas.bindIndex(emitInLoops(loop.getSteps())),
                       [&](const Dim &step) {
                         counters[loop.getCounter()] = step;
                         emitSteps(*loop.getBody());
                         counters.erase(loop.getCounter());
                       });
  }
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

void HostEmitter::declareOutputs() {
  for (auto [output, type] :
       llvm::enumerate(entry.getSignature().getResults())) {
    Value shape = passWords(llvm::map_to_vector(
        cast<graph::TensorType>(type).getShape(),
        [&](const Dim &size) { return formulas.emit(size); }));
    emitRuntimeCall(builder, "dlc_rt_declare_output", nullptr,
                    {call, formulas.emit(static_cast<int64_t>(output)), shape});
  }
}

void HostEmitter::reserveMemory() {
  auto highest = [&](Value lhs, Value rhs) {
    return builder.createOrFold<arith::MaxSIOp>(lhs, rhs);
  };
  DenseMap<Value, Value> ends;
  Value arenaBytes = formulas.emit(0);
  for (AllocOp op : entry.getOps<AllocOp>()) {
    Value offset = formulas.emit(0);
    for (Value below : op.getAbove())
      offset = highest(offset, ends.at(below));
    arenaOffsets[op] = offset;
    ends[op] = builder.createOrFold<arith::AddIOp>(
        offset, formulas.emit(op.getByteSize()));
    arenaBytes = highest(arenaBytes, ends[op]);
  }
  Value scratchBytes = formulas.emit(0);
  entry.walk([&](LaunchOp op) {
    scratchBytes = highest(
        scratchBytes, formulas.emit(kernels.at(op.getKernel()).scratchBytes));
  });

  arena = emitRuntimeCall(builder, "dlc_rt_reserve", pointerType,
                          {call, arenaBytes, scratchBytes});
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
    return advance(
        LLVM::AddressOfOp::create(builder, pointerType, "dlc_weights"),
        formulas.emit(static_cast<int64_t>(*constant.getOffset())));
  return advance(arena, arenaOffsets.at(buffer));
}

void HostEmitter::emitLaunch(LaunchOp op) {
  const KernelInterface &kernel = kernels.at(op.getKernel());
  SmallVector<Value> arguments = {call};
  for (Value buffer : op.getBuffers())
    arguments.push_back(getAddress(buffer));
  for (const Dim &symbol : kernel.symbols)
    arguments.push_back(emitInLoops(symbol));
  emitRuntimeCall(
      builder, "dlc_rt_launch", nullptr,
      {call, LLVM::AddressOfOp::create(builder, pointerType, op.getKernel()),
       passWords(arguments), formulas.emit(kernel.tasks),
       formulas.emit(kernel.cycles), formulas.emit(launches++),
       emitInLoops(kernel.flops), emitInLoops(kernel.bytes)});
}
