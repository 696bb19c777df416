// Works on parameters once, when they are loaded.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"

namespace dlc::program {
#define GEN_PASS_DEF_HOISTPARAMETERSPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::program;

namespace {
class Hoister {
public:
  Hoister(EntryOp entry, ArrayRef<Launch> all, mlir::SymbolTable &symbols);

  void hoistWritersOf(AllocOp buffer);
  void keepPrepared(ParameterOp parameter);
  void makeTemporary(PreparedOp state);

private:
  bool isInCalls(Operation *op) { return !prepare->isAncestor(op); }
  PreparedOp addPrepared(Value like, const Dim &size);

  mlir::SymbolTable &symbols;
  DenseMap<Operation *, Launch> launches;
  PrepareOp prepare;
};

struct HoistParametersPass
    : program::impl::HoistParametersPassBase<HoistParametersPass> {
  void runOnOperation() override;
};
} // namespace

void HoistParametersPass::runOnOperation() {
  mlir::SymbolTable symbols(getOperation());
  for (EntryOp entry : getOperation().getOps<EntryOp>()) {
    if (entry.getOps<ParameterOp>().empty())
      continue;
    FailureOr<SmallVector<Launch>> launches = getLaunches(symbols);
    if (failed(launches))
      return signalPassFailure();

    llvm::erase_if(*launches, [&](Launch launch) {
      return !entry->isAncestor(launch.op);
    });
    Hoister hoister(entry, *launches, symbols);
    for (Launch launch : *launches)
      for (unsigned i : llvm::seq(launch.op->getNumOperands()))
        if (auto buffer = launch.op.getOperand(i).getDefiningOp<AllocOp>())
          hoister.hoistWritersOf(buffer);
    for (ParameterOp parameter : llvm::to_vector(entry.getOps<ParameterOp>()))
      hoister.keepPrepared(parameter);
    for (PreparedOp state :
         llvm::make_early_inc_range(entry.getOps<PreparedOp>()))
      hoister.makeTemporary(state);
  }
}

/// Puts `program.prepare` first, but for the buffers that it may use.
Hoister::Hoister(EntryOp entry, ArrayRef<Launch> all,
                 mlir::SymbolTable &symbols)
    : symbols(symbols) {
  for (Launch launch : all)
    launches[launch.op] = launch;
  mlir::OpBuilder builder(entry.getRegion());
  if (entry.getOps<PrepareOp>().empty())
    PrepareOp::create(builder, entry.getLoc()).getRegion().emplaceBlock();
  prepare = *entry.getOps<PrepareOp>().begin();
  for (Operation &op : llvm::make_early_inc_range(
           llvm::make_range(prepare->getIterator(), entry.getBody()->end())))
    if (isa<ConstantOp, FoldOp, ParameterOp>(op))
      op.moveBefore(prepare);
}

PreparedOp Hoister::addPrepared(Value like, const Dim &size) {
  mlir::ImplicitLocOpBuilder builder(like.getLoc(), prepare);
  return PreparedOp::create(builder, like.getType(), size.getConstantTerm(),
                            /*offset=*/nullptr);
}

/// Whether a launch does the same in every call, and writes only `result`. A
/// check may be in a branch that is never taken, so it stays there.
static bool isInvariant(Launch launch, Value result) {
  bool varies = launch.op.getCondition().has_value();
  kernel::forEachFormula(launch.function, [&](const Dim &formula) {
    varies |= hasSymbols(formula);
  });
  launch.function.walk([&](kernel::CheckOp) { varies = true; });
  for (Value argument : launch.function.getBody()->getArguments()) {
    Value buffer = launch.getBuffer(argument);
    varies |= buffer != result && !launch.isFixed(argument) &&
              !buffer.getDefiningOp<ParameterOp>();
  }
  return !varies;
}

void Hoister::hoistWritersOf(AllocOp buffer) {
  if (!isInCalls(buffer) || !buffer.getSize().isConstant())
    return;
  mlir::Block *block = buffer->getBlock();
  SmallVector<Operation *> writers, readers;
  for (Operation *user : buffer->getUsers()) {
    auto launch = launches.find(user);
    if (launch == launches.end() ||
        !kernel::isWritten(launch->second.getArgument(buffer)))
      readers.push_back(block->findAncestorOpInBlock(*user));
    else if (user->getBlock() == block && isInvariant(launch->second, buffer))
      writers.push_back(user);
    else
      return;
  }
  auto isEarlier = std::mem_fn(&Operation::isBeforeInBlock);
  llvm::sort(writers, isEarlier);
  if (writers.empty() || llvm::any_of(readers, [&](Operation *reader) {
        return isEarlier(reader, writers.back());
      }))
    return;
  for (Operation *writer : writers)
    writer->moveBefore(prepare.getBody(), prepare.getBody()->end());
  buffer.replaceAllUsesWith(addPrepared(buffer, buffer.getSize()).getResult());
  buffer.erase();
}

void Hoister::keepPrepared(ParameterOp parameter) {
  if (llvm::none_of(parameter->getUsers(),
                    [&](Operation *user) { return isInCalls(user); }))
    return;
  kernel::Loop loop{0, parameter.getTensorType().getNumElements()};
  Value state = addPrepared(parameter, loop.extent);
  parameter.getResult().replaceUsesWithIf(
      state, [&](mlir::OpOperand &use) { return isInCalls(use.getOwner()); });

  auto builder = mlir::ImplicitLocOpBuilder::atBlockBegin(parameter.getLoc(),
                                                          prepare.getBody());
  Launch copy = Launch::create(builder, builder.getLoc(), symbols, "copy");
  copy.enterLoops(builder, loop);
  Value element = kernel::LoadOp::create(
      builder, kernel::Access{copy.getArgument(parameter), loop.index()});
  kernel::StoreOp::create(builder, element, copy.getArgument(state),
                          loop.index());
}

/// What only preparing needs is freed afterwards.
void Hoister::makeTemporary(PreparedOp state) {
  if (llvm::any_of(state->getUsers(),
                   [&](Operation *user) { return isInCalls(user); }))
    return;
  auto builder = mlir::ImplicitLocOpBuilder::atBlockBegin(state.getLoc(),
                                                          prepare.getBody());
  state.replaceAllUsesWith(
      AllocOp::create(builder, state.getType(),
                      Dim(static_cast<int64_t>(state.getSize())), {})
          .getResult());
  state.erase();
}
