// Builds and edits a kernel together with its launch.

#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/Analysis/FoldEvaluator.h"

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
                           /*condition=*/nullptr, /*messages=*/nullptr),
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

bool Launch::isFixed(Value argument) {
  Value buffer = getBuffer(argument);
  return buffer && isa_and_present<ConstantOp, FoldOp, PreparedOp>(
                       buffer.getDefiningOp());
}

bool Launch::onlyStores(Value buffer) {
  return llvm::is_contained(op.getBuffers(), buffer) &&
         llvm::all_of(getArgument(buffer).getUsers(),
                      llvm::IsaPred<kernel::StoreOp>);
}

bool Launch::fillsConstantBorder() {
  return op.getBorder() && op.getBuffers().size() == 1 &&
         onlyStores(op.getBuffers().front());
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

Value Launch::foldIfKnown(mlir::SymbolTable &symbols) {
  SmallVector<Value> sources(op.getBuffers().drop_back());
  auto result = op.getBuffers().back().getDefiningOp<AllocOp>();
  if (!llvm::all_of(sources, isKnown) || !result.getSize().isConstant() ||
      !canEvaluate(function))
    return result;

  // With their indices in one order, equal kernels can be found later.
  kernel::ForOp nest = function.getNest();
  SmallVector<kernel::Loop> loops = getLoops(nest);
  IndexMap renamed;
  for (auto [position, loop] : llvm::enumerate(loops)) {
    renamed[loop.id] = Dim::index(position);
    loop.id = position;
  }
  setLoops(nest, loops);
  substituteIndices(nest, renamed);

  // Among the constants, so that any launch can use it.
  Operation *last = *llvm::max_element(
      llvm::map_to_vector(sources, [](Value x) { return x.getDefiningOp(); }),
      std::mem_fn(&Operation::isBeforeInBlock));
  mlir::ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  builder.setInsertionPointAfter(last);
  auto fold = FoldOp::create(builder, result.getType(), sources,
                             result.getSize().getConstantTerm(),
                             /*offset=*/nullptr);
  symbols.remove(function);
  mlir::Block &body = fold.getRegion().emplaceBlock();
  function->moveBefore(&body, body.end());
  op.erase();
  result.erase();
  return fold;
}

Value Copy::create(mlir::ImplicitLocOpBuilder &builder,
                   mlir::SymbolTable &symbols, StringRef kind) const {
  mlir::OpBuilder::InsertionGuard guard(builder);
  Value result = AllocOp::create(
      builder, half ? kernel::BufferType::get(half) : source.buffer.getType(),
      size, {});
  Launch launch = Launch::create(builder, builder.getLoc(), symbols, kind);
  launch.op.setConditionAttr(condition);
  launch.enterLoops(builder, loops);
  Value element = kernel::LoadOp::create(
      builder,
      kernel::Access{launch.getArgument(source.buffer), source.offset});
  if (half)
    element = kernel::roundToHalf(builder, element, half);
  kernel::StoreOp::create(builder, element, launch.getArgument(result), offset);
  return launch.foldIfKnown(symbols);
}

Launch Launch::createHelper(mlir::SymbolTable &symbols, StringRef kind) {
  mlir::OpBuilder builder(op);
  Launch helper = create(builder, op.getLoc(), symbols, kind);
  helper.op.setConditionAttr(op.getConditionAttr());
  return helper;
}

Value Launch::allocate(Type element, const Dim &size) {
  mlir::ImplicitLocOpBuilder builder(op.getLoc(), op);
  Dim isLaunched = min(max(op.getCondition().value_or(1), 0), 1);
  return AllocOp::create(builder, kernel::BufferType::get(element),
                         size * isLaunched, {});
}

Launch Launch::clone(mlir::SymbolTable &symbols) {
  Launch copy{cast<LaunchOp>(mlir::OpBuilder(op).clone(*op)), function.clone()};
  copy.op.setKernel(symbols.insert(copy.function).getValue());
  return copy;
}

void Launch::restrict(const Dim &condition) {
  op.setCondition(op.getCondition() ? min(*op.getCondition(), condition)
                                    : condition);
}

bool Launch::versionOn(const Dim &condition, mlir::SymbolTable &symbols) {
  if (provablyLessEqual(condition, 0))
    return false;
  if (provablyLessEqual(1, condition))
    return true;
  clone(symbols).restrict(1 - condition);
  restrict(condition);
  return true;
}

mlir::IRMapping Launch::mapArgumentsOf(Launch other) {
  mlir::IRMapping mapping;
  for (Value argument : other.function.getBody()->getArguments())
    mapping.map(argument, getArgument(other.getBuffer(argument)));
  return mapping;
}

static void eraseIfUnused(Operation *buffer) {
  if (!buffer || !buffer->use_empty())
    return;
  if (auto constant = dyn_cast<ConstantOp>(buffer))
    graph::releaseConstant(constant.getValue());
  SmallVector<Value> sources = buffer->getOperands();
  buffer->erase();
  for (Value source : sources)
    eraseIfUnused(source.getDefiningOp());
}

void Launch::dropUnusedArguments() {
  mlir::Block *body = function.getBody();
  for (unsigned position : llvm::reverse(llvm::seq(body->getNumArguments()))) {
    if (!body->getArgument(position).use_empty())
      continue;
    Operation *source = op.getBuffers()[position].getDefiningOp();
    body->eraseArgument(position);
    op.getBuffersMutable().erase(position);
    eraseIfUnused(source);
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

LogicalResult
program::forEachLaunch(Operation *module,
                       function_ref<void(Launch, mlir::SymbolTable &)> visit) {
  mlir::SymbolTable symbols(module);
  FailureOr<SmallVector<Launch>> launches = getLaunches(symbols);
  for (Launch launch : launches.value_or(SmallVector<Launch>()))
    visit(launch, symbols);
  return launches;
}
