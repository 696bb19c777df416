// Stores matmul operands as fp16 or bf16 when the matmul rounds them anyway.

#include "dlc/Dialect/Graph/IR/State.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/Analysis/FoldEvaluator.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"
#include "dlc/Support/Halves.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace dlc::program {
#define GEN_PASS_DEF_DEMOTEBUFFERSPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::kernel;
using program::Launch;
namespace arith = mlir::arith;

namespace {
class DemoteBuffersPass
    : public program::impl::DemoteBuffersPassBase<DemoteBuffersPass> {
public:
  using Base::Base;

private:
  void runOnOperation() override;
  Type chooseType(Value buffer);
  void demote(Value buffer, Type half, mlir::SymbolTable &symbols);
  void demoteCopy(Value buffer, graph::TensorType tensor, Type half,
                  mlir::SymbolTable &symbols);
  void forwardCopiedInput(Value buffer, mlir::SymbolTable &symbols);
  /// The operations of all kernels that use one of the program's buffers.
  SmallVector<Operation *> getUsers(Value buffer);

  DenseMap<Operation *, Launch> launches;
};
} // namespace

/// What users see a buffer as, if they see it: an input, output or variable.
static graph::TensorType getOuterType(Value buffer) {
  if (auto variable = buffer.getDefiningOp<program::VariableOp>())
    return variable.getTensorType();
  auto argument = dyn_cast<mlir::BlockArgument>(buffer);
  if (!argument)
    return nullptr;
  mlir::FunctionType signature =
      cast<program::EntryOp>(argument.getOwner()->getParentOp()).getSignature();
  SmallVector<Type> tensors(signature.getInputs());
  llvm::append_range(tensors, signature.getResults());
  return cast<graph::TensorType>(tensors[argument.getArgNumber()]);
}

/// Its elements lie as the sequence's capacity has it, and no copy has them so.
static bool isStateInPlace(Value buffer) {
  auto argument = dyn_cast<mlir::BlockArgument>(buffer);
  if (!argument)
    return false;
  auto entry = cast<program::EntryOp>(argument.getOwner()->getParentOp());
  int64_t inputs = entry.getSignature().getNumInputs();
  return llvm::any_of(graph::getStates(entry), [&](graph::StateAttr state) {
    return state.isInPlace() &&
           (argument.getArgNumber() == state.getInput() ||
            argument.getArgNumber() == inputs + state.getOutput());
  });
}

void DemoteBuffersPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  FailureOr<SmallVector<Launch>> all = program::getLaunches(symbols);
  if (failed(all))
    return signalPassFailure();
  launches.clear();
  llvm::SetVector<Value> buffers;
  for (Launch launch : *all) {
    launches[launch.op] = launch;
    for (Value buffer : launch.op.getBuffers())
      if (getElementType(buffer).isF32() &&
          !buffer.getDefiningOp<program::ParameterOp>())
        buffers.insert(buffer);
  }

  // From the last, since a pool's input may follow its result.
  for (Value buffer : llvm::reverse(buffers)) {
    Type half = chooseType(buffer);
    if (!half)
      continue;
    if (graph::TensorType tensor = getOuterType(buffer)) {
      if (!isStateInPlace(buffer))
        demoteCopy(buffer, tensor, half, symbols);
      continue;
    }
    demote(buffer, half, symbols);
  }
}

SmallVector<Operation *> DemoteBuffersPass::getUsers(Value buffer) {
  SmallVector<Operation *> users;
  for (Operation *user : buffer.getUsers())
    if (auto launch = launches.find(user); launch != launches.end())
      llvm::append_range(users, launch->second.getArgument(buffer).getUsers());
  return users;
}

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

/// The half that `value` is a widening of, or null.
static Value matchWidened(Value value) {
  auto widening = value.getDefiningOp<arith::ExtFOp>();
  return widening ? widening.getIn() : Value();
}

static bool holdsOnly(Type half, Value buffer, ArrayRef<Operation *> users) {
  // Beside a matmul of any size, smaller weights stay in cache.
  constexpr size_t leastBytes = 1 << 18;
  if (auto constant = buffer.getDefiningOp<program::ConstantOp>())
    return constant.getBytes().size() >= leastBytes &&
           program::findExactHalf(buffer) == half;
  bool hasHalves = false;
  for (Operation *store :
       llvm::make_filter_range(users, llvm::IsaPred<StoreOp>)) {
    Value stored = cast<StoreOp>(store).getValue();
    Value widened = matchWidened(stored);
    llvm::APFloat constant(0.F);
    if (widened ? widened.getType() != half
                : !matchPattern(stored, mlir::m_ConstantFloat(&constant)) ||
                      !isExactHalf(constant.convertToFloat(), half.isBF16()))
      return false;
    hasHalves |= widened != nullptr;
  }
  return hasHalves && !getOuterType(buffer);
}

/// Whether it is a load for a maximum that is then rounded. That commutes.
static bool isRoundedAfterMaximum(Operation *user, Type half) {
  auto reduce = dyn_cast<ReduceOp>(user->getParentOp());
  return isa<LoadOp>(user) && user->hasOneUse() && reduce &&
         reduce.getCombiner() == Combiner::Max &&
         reduce.getYielded() == user->getResult(0) &&
         llvm::all_of(reduce->getUsers(), [&](Operation *next) {
           return isa<arith::TruncFOp>(next) &&
                  next->getResult(0).getType() == half;
         });
}

/// Whether it is a load, or a contraction with few rows for its least sizes.
static bool mayBeMemoryBound(Operation *user) {
  constexpr int64_t fewRows = 16;
  if (!isa<DotOp>(user) || !isInContraction(user))
    return isa<LoadOp>(user);
  Dim rows = cast<ForOp>(user->getParentOp()).getExtents().end()[-2];
  return substitute(atFirstIteration(rows), [](const Atom &) {
           return Dim(1);
         }).getConstantTerm() <= fewRows;
}

/// Null if the buffer is to stay as it is.
Type DemoteBuffersPass::chooseType(Value buffer) {
  SmallVector<Operation *> users = getUsers(buffer);
  llvm::SmallSetVector<Type, 2> precisions;
  for (Operation *user : users) {
    if (auto dot = dyn_cast<DotOp>(user))
      precisions.insert(dot.getPrecision().value_or(dot.getType()));
    if (auto attend = dyn_cast<AttendOp>(user))
      precisions.insert(attend.getPrecision().value_or(attend.getType()));
  }
  if (precisions.size() == 1 && isHalf(precisions.front()))
    return precisions.front();
  if (!precisions.empty() &&
      !(demotesExactWeights && buffer.getDefiningOp<program::ConstantOp>() &&
        llvm::all_of(users, mayBeMemoryBound)))
    return nullptr;
  mlir::Builder builder(&getContext());
  auto readers =
      llvm::filter_to_vector(users, std::not_fn(llvm::IsaPred<StoreOp>));
  auto isOnlyRounded = [&](Type half) {
    return buffer.getDefiningOp<program::AllocOp>() && !readers.empty() &&
           llvm::all_of(readers, [&](Operation *user) {
             return isRoundedAfterMaximum(user, half);
           });
  };
  for (Type half : {builder.getBF16Type(), builder.getF16Type()})
    if (holdsOnly(half, buffer, users) || isOnlyRounded(half))
      return half;
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

static void demoteArgument(Value argument, Type half) {
  argument.setType(BufferType::get(half));
  for (Operation *user : argument.getUsers()) {
    mlir::ImplicitLocOpBuilder builder(user->getLoc(), user);
    if (auto store = dyn_cast<StoreOp>(user))
      store.getValueMutable().assign(
          roundToHalf(builder, store.getValue(), half));
    if (auto load = dyn_cast<LoadOp>(user))
      widenLoadedHalf(load);
  }
}

static Value round(Value buffer, const Dim &size, Type half, Operation *before,
                   mlir::SymbolTable &symbols) {
  Loop loop{0, size};
  mlir::ImplicitLocOpBuilder builder(before->getLoc(), before);
  return program::Copy{{buffer, loop.index()}, {loop}, loop.index(), size, half}
      .create(builder, symbols, "demote");
}

void DemoteBuffersPass::demote(Value buffer, Type half,
                               mlir::SymbolTable &symbols) {
  for (Operation *user : buffer.getUsers())
    if (auto launch = launches.find(user); launch != launches.end())
      demoteArgument(launch->second.getArgument(buffer), half);
  if (auto constant = buffer.getDefiningOp<program::ConstantOp>()) {
    Value rounded = round(buffer, Dim(std::ssize(constant.getBytes()) / 4),
                          half, constant->getNextNode(), symbols);
    return buffer.replaceUsesWithIf(rounded, [](mlir::OpOperand &use) {
      return isa<program::LaunchOp>(use.getOwner());
    });
  }
  buffer.setType(BufferType::get(half));
  forwardCopiedInput(buffer, symbols);
}

/// Gives the products that read such a buffer a copy each.
void DemoteBuffersPass::demoteCopy(Value buffer, graph::TensorType tensor,
                                   Type half, mlir::SymbolTable &symbols) {
  for (Operation *user : llvm::to_vector(buffer.getUsers())) {
    Launch launch = launches.lookup(user);
    if (!launch.op || llvm::none_of(launch.getArgument(buffer).getUsers(),
                                    llvm::IsaPred<DotOp, AttendOp>))
      continue;
    Value copy = round(buffer, tensor.getNumElements(), half, user, symbols);
    launch.getArgument(buffer).replaceUsesWithIf(
        launch.getArgument(copy), [](mlir::OpOperand &use) {
          return isa<DotOp, AttendOp>(use.getOwner());
        });
    launch.dropUnusedArguments();
  }
}

/// A 16-bit input was widened into the buffer, and can now stand for it.
void DemoteBuffersPass::forwardCopiedInput(Value buffer,
                                           mlir::SymbolTable &symbols) {
  auto writers =
      llvm::filter_to_vector(buffer.getUsers(), [&](Operation *user) {
        return !launches.contains(user) ||
               isWritten(launches[user].getArgument(buffer));
      });
  if (writers.size() != 1 || !buffer.getDefiningOp<program::AllocOp>())
    return;
  Launch writer = launches[writers.front()];
  Value target = writer.getArgument(buffer);
  auto store = dyn_cast<StoreOp>(*target.user_begin());
  auto load = store ? store.getValue().getDefiningOp<LoadOp>() : nullptr;
  if (!load || !target.hasOneUse() || load.getOffset() != store.getOffset() ||
      load.getShift() || store.getShift() ||
      !isa<mlir::BlockArgument>(load.getBuffer()))
    return;
  Value input = writer.getBuffer(load.getBuffer());
  if (!isa<mlir::BlockArgument>(input) || input.getType() != buffer.getType())
    return;

  store.erase();
  mlir::IRRewriter rewriter(&getContext());
  (void)mlir::runRegionDCE(rewriter, writer.function.getRegion());
  for (Operation *user : llvm::to_vector(buffer.getUsers())) {
    Launch reader = launches[user];
    reader.getArgument(buffer).replaceAllUsesWith(reader.getArgument(input));
    reader.dropUnusedArguments();
  }
  // The kernel may have widened other inputs too.
  if (writer.op.getBuffers().empty()) {
    launches.erase(writer.op);
    writer.erase(symbols);
  }
}
