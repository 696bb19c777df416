// Builds and edits a kernel together with its launch.

#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"

using namespace dlc;
using namespace dlc::program;

Launch Launch::create(mlir::OpBuilder &builder, Location loc,
                      mlir::SymbolTable &symbols, StringRef kind) {
  mlir::OpBuilder detached(builder.getContext());
  auto function = kernel::FuncOp::create(detached, loc, kind);
  function.getRegion().emplaceBlock();
  // The table makes the name unique.
  mlir::StringAttr name = symbols.insert(function);
  return {LaunchOp::create(builder, loc, name.getValue(), {},
                           /*condition=*/nullptr),
          function};
}

void Launch::enterLoops(mlir::ImplicitLocOpBuilder &builder,
                        ArrayRef<kernel::Loop> loops) {
  builder.setInsertionPointToStart(function.getBody());
  builder.setInsertionPointToStart(
      kernel::ForOp::create(builder, loops).getBody());
}

Value Launch::getArgument(Value buffer) {
  auto found = llvm::find(op.getBuffers(), buffer);
  if (found != op.getBuffers().end())
    return function.getBody()->getArgument(found.getIndex());
  op.getBuffersMutable().append(buffer);
  return function.getBody()->addArgument(buffer.getType(), function.getLoc());
}

Value Launch::getBuffer(Value argument) {
  auto blockArgument = dyn_cast<mlir::BlockArgument>(argument);
  return blockArgument ? op.getBuffers()[blockArgument.getArgNumber()]
                       : Value();
}

ConstantOp Launch::getConstant(Value argument) {
  Value buffer = getBuffer(argument);
  return buffer ? buffer.getDefiningOp<ConstantOp>() : nullptr;
}

bool Launch::isFixed(Value argument) {
  Value buffer = getBuffer(argument);
  return buffer && isa_and_present<ConstantOp, StateOp>(buffer.getDefiningOp());
}

Operation *Launch::findLoopThatKeeps(Value argument) {
  Value buffer = getBuffer(argument);
  Operation *found = op;
  while (auto loop = dyn_cast<ForOp>(found->getParentOp())) {
    // Any other launch might write it.
    if (loop.getRegion().isAncestor(buffer.getParentRegion()) ||
        kernel::isWritten(argument) ||
        llvm::any_of(buffer.getUsers(), [&](Operation *user) {
          return user != op && loop->isAncestor(user);
        }))
      break;
    found = loop;
  }
  return found;
}

Launch Launch::clone(mlir::SymbolTable &symbols) {
  Launch copy{cast<LaunchOp>(mlir::OpBuilder(op).clone(*op)), function.clone()};
  copy.op.setKernel(symbols.insert(copy.function).getValue());
  return copy;
}

bool Launch::divertUnless(const Dim &condition, mlir::SymbolTable &symbols) {
  if (provablyLessEqual(condition, 0))
    return false;
  if (provablyLessEqual(1, condition))
    return true;
  auto narrow = [](LaunchOp launch, const Dim &more) {
    launch.setCondition(
        launch.getCondition() ? min(*launch.getCondition(), more) : more);
  };
  narrow(clone(symbols).op, 1 - condition);
  narrow(op, condition);
  return true;
}

mlir::IRMapping Launch::mapArgumentsOf(Launch other) {
  mlir::IRMapping mapping;
  for (Value argument : other.function.getBody()->getArguments())
    mapping.map(argument, getArgument(other.getBuffer(argument)));
  return mapping;
}

void Launch::dropUnusedArguments() {
  mlir::Block *body = function.getBody();
  for (unsigned position : llvm::reverse(llvm::seq(body->getNumArguments()))) {
    if (!body->getArgument(position).use_empty())
      continue;
    Operation *source = op.getBuffers()[position].getDefiningOp();
    body->eraseArgument(position);
    op.getBuffersMutable().erase(position);
    if (!source || !source->use_empty())
      continue;
    if (auto constant = dyn_cast<ConstantOp>(source))
      graph::releaseConstant(constant.getValue());
    source->erase();
  }
}

void Launch::erase(mlir::SymbolTable &symbols) {
  function.getBody()->clear();
  dropUnusedArguments();
  symbols.erase(function);
  op.erase();
}

FailureOr<SmallVector<Launch>>
program::getLaunches(mlir::SymbolTable &symbols) {
  SmallVector<Launch> launches;
  DenseSet<Operation *> seen;
  mlir::WalkResult result = symbols.getOp()->walk([&](LaunchOp op) {
    auto function = symbols.lookup<kernel::FuncOp>(op.getKernel());
    if (!function || !seen.insert(function).second)
      return mlir::WalkResult(op.emitOpError("needs a kernel of its own"));
    launches.push_back({op, function});
    return mlir::WalkResult::advance();
  });
  if (result.wasInterrupted())
    return failure();
  return launches;
}
