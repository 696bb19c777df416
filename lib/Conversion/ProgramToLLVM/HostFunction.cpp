// Builds host code of any length out of short functions.

#include "HostFunction.h"
#include "dlc/Target/Common/RuntimeCalls.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace dlc;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
using arith::CmpIPredicate;

static constexpr int64_t stepsPerFunction = 64;

Dim Frame::addName() {
  std::string name = "word" + std::to_string(words.size());
  while (!words.try_emplace(name, words.size()).second)
    name += '_';
  return Dim::symbol(name);
}

Value dlc::startFunction(mlir::ImplicitLocOpBuilder &builder,
                         mlir::ModuleOp module, StringRef name,
                         LLVM::Linkage linkage) {
  builder.setInsertionPointToEnd(module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      builder, name,
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  builder.getType<LLVM::LLVMPointerType>()),
      linkage);
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  builder.setInsertionPoint(LLVM::ReturnOp::create(builder, ValueRange()));
  return function.getArgument(0);
}

HostFunction::HostFunction(Frame &frame, mlir::ImplicitLocOpBuilder &caller,
                           Value call)
    : ImplicitLocOpBuilder(caller), frame(frame), call(call) {
  enterCallee();
  trunk = {getBlock(), this->call};
}

void HostFunction::enterCallee() {
  std::string name = frame.stem + "." + std::to_string(frame.functions++);
  auto site = LLVM::CallOp::create(*this, mlir::TypeRange(), name, call);
  call = startFunction(*this, site->getParentOfType<mlir::ModuleOp>(), name,
                       LLVM::Linkage::Internal);
  formulas.emplace(*this, [this](StringRef symbol) { return load(symbol); });
  passedWords = LLVM::AllocaOp::create(
      *this, getPointerType(), getI64Type(),
      arith::ConstantIntOp::create(*this, mostPassed = 0, 64));
  frameWords = callRuntime("dlc_rt_frame", getPointerType());
}

void HostFunction::startStep() {
  if (++steps % stepsPerFunction != 0)
    return;
  setInsertionPoint(trunk.first->getTerminator());
  call = trunk.second;
  enterCallee();
}

void HostFunction::continueIf(Value condition) {
  trunk = {mlir::scf::IfOp::create(*this, condition).thenBlock(), call};
  setInsertionPointToStart(trunk.first);
}

Value HostFunction::locate(Value array, int32_t position) {
  return LLVM::GEPOp::create(*this, getPointerType(), getI64Type(), array,
                             ArrayRef<LLVM::GEPArg>(position));
}

void HostFunction::define(const Dim &name, Value value) {
  auto word = frame.words.try_emplace(name.asAtom()->name, frame.words.size());
  LLVM::StoreOp::create(*this, value, locate(frameWords, word.first->second));
}

Value HostFunction::load(StringRef name) {
  if (!frame.words.contains(name))
    frame.unknownName = Dim::symbol(name);
  return LLVM::LoadOp::create(*this, getI64Type(),
                              locate(frameWords, frame.words.lookup(name)));
}

Value HostFunction::callRuntime(StringRef name, Type result,
                                ArrayRef<Dim> numbers) {
  SmallVector<Value> arguments = {call};
  for (const Dim &number : numbers)
    arguments.push_back(emit(number));
  return emitRuntimeCall(*this, name, result, arguments);
}

Value HostFunction::findAddress(StringRef name, ArrayRef<Dim> numbers) {
  return LLVM::PtrToIntOp::create(*this, getI64Type(),
                                  callRuntime(name, getPointerType(), numbers));
}

Value HostFunction::passWords(ValueRange values) {
  mostPassed = std::max(mostPassed, std::ssize(values));
  passedWords.getArraySize().getDefiningOp<arith::ConstantOp>().setValueAttr(
      getI64IntegerAttr(mostPassed));
  for (auto [position, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(*this, value,
                          locate(passedWords, static_cast<int32_t>(position)));
  return passedWords;
}

static void emitFailure(mlir::ImplicitLocOpBuilder &builder, Value call,
                        StringRef message, Value first, Value second) {
  // A function's messages lie just before it, so that no search is long. The
  // linker merges equal ones.
  auto function = builder.getBlock()
                      ->getParent()
                      ->getParentOfType<mlir::FunctionOpInterface>();
  mlir::StringAttr text = builder.getStringAttr(message.str() + '\0');
  auto getPrevious = [](Operation *op) {
    return dyn_cast_if_present<LLVM::GlobalOp>(op->getPrevNode());
  };
  LLVM::GlobalOp global = getPrevious(function);
  int64_t others = 0;
  for (; global && global.getValueAttr() != text; ++others)
    global = getPrevious(global);
  if (!global) {
    mlir::OpBuilder before(function);
    global = LLVM::GlobalOp::create(
        before, builder.getLoc(),
        LLVM::LLVMArrayType::get(builder.getI8Type(), text.size()),
        /*isConstant=*/true, LLVM::Linkage::Private,
        (function.getName() + ".message" + Twine(others)).str(), text);
    global.setUnnamedAddr(LLVM::UnnamedAddr::Global);
  }
  emitRuntimeCall(
      builder, "dlc_rt_fail", nullptr,
      {call, LLVM::AddressOfOp::create(builder, global), first, second});
}

void HostFunction::check(graph::Relation relation, const Dim &lhs,
                         const Dim &rhs, StringRef message) {
  startStep();
  Value left = emit(lhs), right = emit(rhs);
  bool isBound = relation == graph::Relation::Le;
  Value fails = arith::CmpIOp::create(
      *this, isBound ? CmpIPredicate::sgt : CmpIPredicate::ne, left, right);
  if (relation == graph::Relation::Broadcasts)
    fails = arith::AndIOp::create(
        *this, fails,
        arith::CmpIOp::create(*this, CmpIPredicate::ne, left, emit(1)));
  auto branch = mlir::scf::IfOp::create(*this, fails);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  emitFailure(*this, call, message, left, right);
}
