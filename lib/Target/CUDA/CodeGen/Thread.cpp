// Builds the code of one thread of a kernel. All use of NVVM is here.

#include "Thread.h"
#include "dlc/Dialect/Program/IR/ProgramOps.h"
#include "dlc/Target/CUDA/Passes.h"
#include "dlc/Target/Common/RuntimeCalls.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace dlc;
using namespace dlc::cuda;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace NVVM = mlir::NVVM;
using mlir::VectorType;

static constexpr unsigned globalSpace = 1, sharedSpace = 3;
static constexpr llvm::StringLiteral sharedName = "dlc_shared";

void cuda::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<CUDADialect, LLVM::LLVMDialect, NVVM::NVVMDialect,
                  mlir::scf::SCFDialect>();
}

Thread::Thread(kernel::FuncOp kernel, mlir::ModuleOp module)
    : ImplicitLocOpBuilder(kernel.getLoc(), module.getRegion()),
      formulas(*this,
               [&](StringRef name) { return takeFormula(Dim::symbol(name)); }),
      target(getTarget(kernel)) {
  // The host divides once what every thread would.
  formulas.precomputeWith(
      [&](const Dim &formula) { return takeFormula(formula); });
  // Without a size or an initializer, it is the block's dynamic shared memory.
  // `wgmma` swizzles by the low 10 bits of an address.
  if (module.getBody()->empty())
    LLVM::GlobalOp::create(*this, LLVM::LLVMArrayType::get(getI8Type(), 0),
                           /*isConstant=*/false, LLVM::Linkage::External,
                           sharedName, Attribute(), /*alignment=*/1024,
                           sharedSpace);
  setInsertionPointToEnd(module.getBody());
  function = LLVM::LLVMFuncOp::create(
      *this, kernel.getSymName(),
      LLVM::LLVMFunctionType::get(getType<LLVM::LLVMVoidType>(), {}));
  setInsertionPointToStart(function.addEntryBlock(*this));
  // The fault, the buffers and the scratch.
  for (size_t count = kernel.getBody()->getNumArguments() + 2; count > 0;
       --count)
    function.front().addArgument(getType<LLVM::LLVMPointerType>(globalSpace),
                                 getLoc());
  for (Value buffer : kernel.getBody()->getArguments())
    if (!kernel::isWritten(buffer))
      readOnly.insert(getBuffer(buffer));
  shared = LLVM::AddressOfOp::create(
      *this, getType<LLVM::LLVMPointerType>(sharedSpace), sharedName);
}

/// The scratch stays the last argument.
Value Thread::takeFormula(const Dim &formula) {
  precomputed.push_back(formula);
  return function.front().insertArgument(function.front().getNumArguments() - 1,
                                         getI64Type(), getLoc());
}

void Thread::setGrid(const Dim &blocks, int64_t threadCount) {
  threads = threadCount;
  auto widen = [&](Value value) {
    return arith::ExtUIOp::create(*this, getI64Type(), value);
  };
  id = formulas.bindIndex(widen(NVVM::ThreadIdXOp::create(*this, getI32Type())),
                          threads);
  block = formulas.bindIndex(
      widen(NVVM::BlockIdXOp::create(*this, getI32Type())), blocks);
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), getUnitAttr());
  function->setAttr(NVVM::NVVMDialect::getReqntidAttrName(),
                    getDenseI32ArrayAttr(static_cast<int32_t>(threads)));
}

void Thread::awaitLastKernel() {
  if (!target.overlapsKernels())
    return;
  NVVM::GriddepcontrolOp::create(*this, NVVM::GridDepActionKind::wait);
}

void Thread::startNextKernel() {
  if (target.overlapsKernels())
    NVVM::GriddepcontrolOp::create(*this,
                                   NVVM::GridDepActionKind::launch_dependents);
}

Shape Thread::finish() {
  LLVM::ReturnOp::create(*this, ValueRange());
  // No card has more, so no registers need be spared for more blocks.
  constexpr int64_t mostSharedBytes = 228 << 10;
  // Dynamic sizes take registers: 168 for each thread, in place of 128.
  int64_t resident = precomputed.empty() ? 512 : 384;
  int64_t blocks =
      std::min(std::max<int64_t>(resident / threads, 1),
               mostSharedBytes / std::max<int64_t>(sharedBytes, 1));
  // Left to itself, ptxas would spill a few registers to fit one more block.
  function->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                    getI32IntegerAttr(hasRegisterPressure ? 1 : blocks));
  function.setFunctionType(LLVM::LLVMFunctionType::get(
      getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(function.front().getArgumentTypes())));
  // A barrier is not taken to order the accesses through a pointer that has no
  // alias, so only those that are read may say that.
  for (auto [position, argument] : llvm::enumerate(function.getArguments()))
    if (readOnly.contains(argument))
      for (StringRef name : {LLVM::LLVMDialect::getNoAliasAttrName(),
                             LLVM::LLVMDialect::getReadonlyAttrName()})
        function.setArgAttr(position, name, getUnitAttr());
  return precomputed;
}

Value Thread::getBuffer(Value argument) {
  return function.getArgument(
      1 + cast<mlir::BlockArgument>(argument).getArgNumber());
}

Dim Thread::bind(const Dim &formula, const Dim &range) {
  return formula.isConstant() ? formula
                              : formulas.bindIndex(emit(formula), range);
}

Values Thread::repeat(const Dim &steps, ValueRange carried,
                      function_ref<Values(const Dim &, ValueRange)> body) {
  return formulas.forEach(
      0, steps, carried, [&](const Dim &step, ValueRange values) {
        if (step.isConstant())
          return body(step, values);
        auto unrolling = LLVM::LoopUnrollAttr::get(
            getContext(), /*disable=*/getBoolAttr(true), {}, {}, {}, {}, {},
            {});
        getBlock()->getParentOp()->setAttr(
            "loop_annotation", LLVM::LoopAnnotationAttr::get(
                                   getContext(), {}, {}, {}, unrolling, {}, {},
                                   {}, {}, {}, {}, {}, {}, {}, {}, {}));
        return body(hide(step, steps), values);
      });
}

Value Thread::assemble(StringRef text, StringRef constraints, Type resultType,
                       Value operand, bool hasEffects) {
  return LLVM::InlineAsmOp::create(
             *this,
             resultType ? mlir::TypeRange(resultType) : mlir::TypeRange(),
             operand, text, constraints, hasEffects,
             /*is_align_stack=*/false, LLVM::TailCallKind::None,
             /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr)
      .getRes();
}

/// LLVM's strength reduction cannot see through inline assembly.
Dim Thread::hide(const Dim &step, const Dim &range) {
  Type word = getI32Type();
  Value hidden = assemble("mov.b32 $0, $1;", "=r,r", word,
                          arith::TruncIOp::create(*this, word, emit(step)),
                          /*hasEffects=*/false);
  // Divisions are cheaper if it still knows that the step is small.
  if (std::optional<int64_t> bound = range.asConstant())
    hidden = arith::AndIOp::create(
        *this, hidden,
        constant(word, static_cast<double>(llvm::PowerOf2Ceil(*bound) - 1)));
  return formulas.bindIndex(arith::ExtUIOp::create(*this, getI64Type(), hidden),
                            range);
}

Value Thread::constant(Type type, double value) {
  return arith::ConstantOp::create(
      *this, type.isFloat() ? mlir::TypedAttr(getFloatAttr(type, value))
                            : getIntegerAttr(type, std::lround(value)));
}

Value Thread::choose(const Dim &condition, Value then, Value otherwise) {
  if (provablyLessEqual(1, condition, formulas.getRanges()))
    return then;
  Value value = emit(condition);
  return arith::SelectOp::create(
      *this,
      arith::CmpIOp::create(*this, arith::CmpIPredicate::sgt, value, emit(0)),
      then, otherwise);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Value Thread::advance(Value pointer, Type elementType, Value count) {
  return LLVM::GEPOp::create(*this, pointer.getType(), elementType, pointer,
                             count);
}

static Value getBase(Value address) {
  while (auto step = address.getDefiningOp<LLVM::GEPOp>())
    address = step.getBase();
  return address;
}

Values Thread::load(Value address, Type elementType, int64_t count) {
  Type type = getMemoryType(elementType);
  Value loaded = LLVM::LoadOp::create(
      *this, count == 1 ? type : VectorType::get(count, type), address,
      count * getByteWidth(type), /*isVolatile=*/false,
      /*isNonTemporal=*/false,
      /*isInvariant=*/readOnly.contains(getBase(address)));
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) -> Value {
    Value element =
        count == 1 ? loaded
                   : LLVM::ExtractElementOp::create(*this, loaded, emit(i));
    if (type == elementType)
      return element;
    return arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, element,
                                 constant(type, 0));
  });
}

Value Thread::pack(ValueRange elements) {
  Type type = getMemoryType(elements.front().getType());
  auto widen = [&](Value element) -> Value {
    return element.getType() == type
               ? element
               : arith::ExtUIOp::create(*this, type, element);
  };
  if (elements.size() == 1)
    return widen(elements.front());
  Value vector = LLVM::PoisonOp::create(
      *this, VectorType::get(std::ssize(elements), type));
  for (auto [i, element] : llvm::enumerate(elements))
    vector = LLVM::InsertElementOp::create(*this, vector, widen(element),
                                           emit(static_cast<int64_t>(i)));
  return vector;
}

void Thread::store(Value address, ValueRange elements) {
  LLVM::StoreOp::create(*this, pack(elements), address,
                        elements.size() *
                            getByteWidth(elements.front().getType()));
}

void Thread::combineAtomically(Value address, Value element,
                               kernel::Combiner combiner) {
  using enum LLVM::AtomicBinOp;
  using kernel::Combiner;
  LLVM::AtomicRMWOp::create(*this,
                            combiner == Combiner::Sum    ? add
                            : combiner == Combiner::Max  ? max
                            : combiner == Combiner::Min  ? min
                            : combiner == Combiner::UMax ? umax
                                                         : umin,
                            address, element, LLVM::AtomicOrdering::monotonic,
                            "device");
}

Value Thread::allocateShared(int64_t bytes) {
  int64_t start = sharedUsed;
  sharedUsed += llvm::alignTo(bytes, 128);
  sharedBytes = std::max(sharedBytes, start + bytes);
  return formulas.emitAddress(shared, getI8Type(), start);
}

Value Thread::allocateScratch(const Dim &bytes, const Dim &user,
                              const Dim &count) {
  Dim share = ceilDiv(bytes, vectorBytes) * vectorBytes;
  Dim start = std::exchange(scratchBytes, scratchBytes + share * count);
  return advance(function.getArguments().back(), getI8Type(),
                 emit(start + user * share));
}

/// LLVM has this instruction only from sm_90 on.
void Thread::prefetch(Value global) {
  assemble("prefetch.global.L2 [$0];", "l", nullptr, global,
           /*hasEffects=*/true);
}

void Thread::copyAsync(Value destination, Value source, int64_t bytes,
                       const Dim &valid) {
  Value size;
  if (valid != bytes)
    size = arith::TruncIOp::create(*this, getI32Type(), emit(valid));
  NVVM::CpAsyncOp::create(*this, destination, source, bytes,
                          bytes == vectorBytes
                              ? NVVM::LoadCacheModifierKind::CG
                              : NVVM::LoadCacheModifierKind::CA,
                          size);
}

void Thread::commitCopies() { NVVM::CpAsyncCommitGroupOp::create(*this); }

void Thread::awaitCopies(int64_t pending, bool isForWgmma) {
  NVVM::CpAsyncWaitGroupOp::create(*this, pending);
  if (isForWgmma)
    NVVM::FenceProxyOp::create(
        *this, NVVM::ProxyKind::async_shared,
        getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
  barrier();
}

//===----------------------------------------------------------------------===//
// Working together
//===----------------------------------------------------------------------===//

void Thread::barrier() { NVVM::Barrier0Op::create(*this); }

/// The instruction moves 32 bits.
Value Thread::shuffle(Value value, NVVM::ShflKind kind, Value lane,
                      Value members) {
  Type type = value.getType(), word = getI32Type();
  auto shuffleAs = [&](Value converted) {
    return shuffle(converted, kind, lane, members);
  };
  if (type.isF32() || type == word)
    return NVVM::ShflOp::create(*this, type, members, value, lane,
                                constant(word, 31), kind, nullptr);
  if (type.getIntOrFloatBitWidth() < 32)
    return arith::TruncIOp::create(
        *this, type, shuffleAs(arith::ExtUIOp::create(*this, word, value)));
  Value halves =
      LLVM::BitcastOp::create(*this, VectorType::get(2, word), value);
  for (int64_t half : {0, 1})
    halves = LLVM::InsertElementOp::create(
        *this, halves,
        shuffleAs(LLVM::ExtractElementOp::create(*this, halves, emit(half))),
        emit(half));
  return LLVM::BitcastOp::create(*this, type, halves);
}

Value Thread::reduceInWarp(Value value, int64_t count,
                           arith::AtomicRMWKind kind, bool isConverged) {
  Type word = getI32Type();
  Value members = constant(word, -1);
  if (count < warpThreads && !isConverged) {
    Dim first = floorDiv(mod(id, warpThreads), count) * count;
    members = arith::ShLIOp::create(
        *this, constant(word, (1 << count) - 1),
        arith::TruncIOp::create(*this, word, emit(first)));
  }
  for (int64_t distance = count / 2; distance > 0; distance /= 2)
    value = arith::getReductionOp(kind, *this, getLoc(), value,
                                  shuffle(value, NVVM::ShflKind::bfly,
                                          constant(word, distance), members));
  return value;
}

/// Within each warp, and then through shared memory.
Value Thread::reduceInTeam(Value value, int64_t teamSize,
                           arith::AtomicRMWKind kind, bool repeats) {
  value = reduceInWarp(value, std::min(teamSize, warpThreads), kind,
                       /*isConverged=*/false);
  int64_t warps = teamSize / warpThreads;
  if (warps <= 1)
    return value;
  Type type = value.getType();
  Value slots = allocateShared(warps * getByteWidth(type));
  auto getSlot = [&](const Dim &warp) {
    return formulas.emitAddress(slots, getMemoryType(type), warp);
  };
  formulas.when(1 - mod(id, warpThreads),
                [&] { store(getSlot(floorDiv(id, warpThreads)), value); });
  barrier();
  value = load(getSlot(mod(id, warps)), type, 1).front();
  if (repeats)
    barrier();
  return reduceInWarp(value, warps, kind, /*isConverged=*/true);
}

Value Thread::readLane(Value value, const Dim &lane) {
  Type word = getI32Type();
  return shuffle(value, NVVM::ShflKind::idx,
                 arith::TruncIOp::create(*this, word, emit(lane)),
                 constant(word, -1));
}

static Values unpack(Thread &thread, Value aggregate) {
  auto type = cast<LLVM::LLVMStructType>(aggregate.getType());
  return llvm::map_to_vector(
      llvm::seq(std::ssize(type.getBody())), [&](int64_t i) -> Value {
        return LLVM::ExtractValueOp::create(thread, aggregate, i);
      });
}

static Type getStructOf(size_t count, Type type) {
  return LLVM::LLVMStructType::getLiteral(type.getContext(),
                                          SmallVector<Type>(count, type));
}

Values Thread::loadMatrices(Value row, bool transposes) {
  return unpack(*this,
                NVVM::LdMatrixOp::create(
                    *this, getStructOf(4, getI32Type()), row, 4,
                    transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
                    getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                    NVVM::LdStMatrixEltType::B16));
}

Values Thread::multiplyMatrices(Type precision, ValueRange left,
                                ValueRange right, ValueRange accumulators) {
  auto kind =
      getAttr<NVVM::MMATypesAttr>(precision.isF16()    ? NVVM::MMATypes::f16
                                  : precision.isBF16() ? NVVM::MMATypes::bf16
                                  : precision.isTF32() ? NVVM::MMATypes::tf32
                                                       : NVVM::MMATypes::s8);
  NVVM::MMAIntOverflowAttr overflow;
  if (precision.isInteger())
    overflow = getAttr<NVVM::MMAIntOverflowAttr>(NVVM::MMAIntOverflow::wrapped);
  auto retype = [&](ValueRange words) {
    return llvm::map_to_vector(words, [&](Value word) -> Value {
      return precision.isF16() ? LLVM::BitcastOp::create(
                                     *this, VectorType::get(2, precision), word)
                               : word;
    });
  };
  Values a = retype(left), b = retype(right);
  return unpack(
      *this, NVVM::MmaOp::create(
                 *this, getStructOf(4, accumulators.front().getType()),
                 getAttr<NVVM::MMAShapeAttr>(16, 8, getMatrixDepth(precision)),
                 nullptr, overflow, NVVM::MMALayout::row, NVVM::MMALayout::col,
                 kind, kind, a, b, accumulators));
}

Value Thread::roundToTF32(Value value) {
  return NVVM::ConvertFloatToTF32Op::create(
      *this, getI32Type(), createOrFold<arith::BitcastOp>(getF32Type(), value),
      NVVM::FPRoundingMode::RNA);
}

/// Keeps LLVM from moving the making or the use of the values past this point.
Values Thread::pin(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) -> Value {
    return assemble("", "=f,0", value.getType(), value, /*hasEffects=*/true);
  });
}

Values Thread::startProducts(Type precision,
                             ArrayRef<std::array<SharedMatrix, 2>> steps,
                             ValueRange accumulators) {
  using enum NVVM::MMALayout;
  Value sums = LLVM::PoisonOp::create(
      *this, getStructOf(accumulators.size(), getF32Type()));
  for (auto [i, sum] : llvm::enumerate(pin(accumulators)))
    sums =
        LLVM::InsertValueOp::create(*this, sums, sum, static_cast<int64_t>(i));
  auto type =
      precision.isF16() ? NVVM::WGMMATypes::f16 : NVVM::WGMMATypes::bf16;
  NVVM::WgmmaFenceAlignedOp::create(*this);
  for (const auto &[left, right] : steps)
    sums = NVVM::WgmmaMmaAsyncOp::create(
        *this, sums.getType(), sums, left.descriptor, right.descriptor,
        getAttr<NVVM::MMAShapeAttr>(64, 2 * accumulators.size(), 16), type,
        type, NVVM::WGMMATypes::f32, NVVM::WGMMAScaleOut::one,
        NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one,
        left.isContiguousInDepth ? row : col,
        right.isContiguousInDepth ? col : row, /*satfinite=*/nullptr);
  NVVM::WgmmaGroupSyncAlignedOp::create(*this);
  return unpack(*this, sums);
}

Values Thread::awaitProducts(int64_t pending, ValueRange accumulators) {
  NVVM::WgmmaWaitGroupSyncOp::create(*this, pending);
  return pin(accumulators);
}

void Thread::call(StringRef name, ValueRange operands) {
  auto generic = llvm::map_to_vector(operands, [&](Value operand) -> Value {
    if (!isa<LLVM::LLVMPointerType>(operand.getType()))
      return operand;
    return LLVM::AddrSpaceCastOp::create(
        *this, getType<LLVM::LLVMPointerType>(), operand);
  });
  emitRuntimeCall(*this, name, nullptr, generic);
}

void Thread::fail(Value message, Value first, Value second) {
  Value fault = function.getArgument(0);
  Value exchanged =
      LLVM::AtomicCmpXchgOp::create(*this, fault, constant(getI64Type(), 0),
                                    message, LLVM::AtomicOrdering::monotonic,
                                    LLVM::AtomicOrdering::monotonic, "device");
  auto isFirst = mlir::scf::IfOp::create(
      *this, LLVM::ExtractValueOp::create(*this, exchanged, 1));
  InsertionGuard guard(*this);
  setInsertionPointToStart(isFirst.thenBlock());
  store(advance(fault, getI64Type(), constant(getI64Type(), 1)), first);
  store(advance(fault, getI64Type(), constant(getI64Type(), 2)), second);
}
