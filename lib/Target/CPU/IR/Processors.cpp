// What dlc knows of each processor.

#include "dlc/Target/CPU/IR/CPUAttrs.h"
#include "dlc/Target/Common/Backend.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/ARMTargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/RISCVISAInfo.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace dlc;
using namespace dlc::cpu;

/// The features that make kernels faster. Code uses no others, so that a
/// library also runs on processors that differ only in those.
static constexpr llvm::StringLiteral usefulFeatures[] = {
    "sse3",     "ssse3",    "sse4.1",  "sse4.2",     "avx",       "avx2",
    "fma",      "f16c",     "bmi",     "bmi2",       "avx512f",   "avx512bw",
    "avx512dq", "avx512vl", "avxvnni", "avx512vnni", "avx512bf16"};

static mlir::ArrayAttr listDots(mlir::Builder b, ArrayRef<StringRef> features,
                                const llvm::Triple &triple,
                                int64_t vectorBytes) {
  SmallVector<Attribute> dots;
  auto add = [&](StringRef name, Type lhs, Type rhs, Type accumulator,
                 int64_t latency, int64_t registers = 1,
                 StringRef matrix = "") {
    dots.push_back(b.getAttr<DotAttr>(
        b.getStringAttr(name), lhs, rhs, accumulator, /*units=*/2 / registers,
        latency, getByteWidth(accumulator) / getByteWidth(lhs), registers,
        matrix.empty() ? nullptr : b.getStringAttr(matrix)));
  };
  auto has = [&](StringRef name) { return llvm::is_contained(features, name); };
  Type f32 = b.getF32Type(), f64 = b.getF64Type(), bf16 = b.getBF16Type(),
       i8 = b.getI8Type(), i32 = b.getI32Type(),
       u8 = b.getIntegerType(8, /*isSigned=*/false);
  add("fma", f32, f32, f32, 4);
  add("fma", f64, f64, f64, 4);
  bool multipliesPairs = triple.isX86() || triple.isWasm();
  if (has("avx512vnni") || (has("avxvnni") && vectorBytes == 32))
    add("vpdpbusd", u8, i8, i32, 4);
  else if (multipliesPairs)
    add("pmaddwd", u8, i8, i32, 1, /*registers=*/2);
  if (multipliesPairs)
    add("pmaddwd", b.getI16Type(), i8, i32, 1);
  if (has("dotprod"))
    add("sdot", i8, i8, i32, 3, 1, has("i8mm") ? "smmla" : "");
  if (has("avx512bf16"))
    add("vdpbf16ps", bf16, bf16, f32, 6);
  if (has("bf16"))
    add("bfdot", bf16, bf16, f32, 6, 1, "bfmmla");
  return b.getArrayAttr(dots);
}

/// Cores since Haswell and Cortex-A76 are alike enough to share the rest of the
/// machine model.
static TargetAttr describe(mlir::Builder builder, StringRef name,
                           const llvm::Triple &triple,
                           ArrayRef<StringRef> features, int64_t vectorBytes,
                           int64_t vectorRegisters) {
  // Every core with AVX-512 has at least 1 MB; the others may have half of it.
  int64_t l2Bytes = vectorBytes == 64 ? 1 << 20 : 1 << 19;
  return builder.getAttr<TargetAttr>(
      builder.getStringAttr(name), builder.getStringAttr(triple.str()),
      builder.getStrArrayAttr(features), vectorBytes, vectorRegisters, l2Bytes,
      /*loadsPerCycle=*/2, /*memoryBandwidth=*/7,
      listDots(builder, features, triple, vectorBytes),
      // Zen 4 has adders too, but pairing makes its products slower.
      /*separateAdders=*/name == "znver5",
      /*slowGathers=*/name.starts_with("znver"),
      /*scalar=*/triple.isThumb() || triple.isRISCV());
}

/// Five vectors of four give a tile of eight accumulators.
static TargetAttr describeBoard(mlir::Builder builder, StringRef name,
                                const Twine &triple,
                                ArrayRef<StringRef> features) {
  return describe(builder, name, llvm::Triple(triple), features, 16, 5);
}

/// A Cortex-M, with GCC's suffixes for a part that has less of an FPU. With
/// one, floats are passed in its registers.
static TargetAttr findCortexM(mlir::Builder builder, StringRef name) {
  namespace ARM = llvm::ARM;
  auto [core, option] = name.split('+');
  ARM::ArchKind architecture = ARM::parseCPUArch(core);
  if (architecture == ARM::ArchKind::INVALID ||
      ARM::parseArchProfile(ARM::getArchName(architecture)) !=
          ARM::ProfileKind::M ||
      !llvm::is_contained({"", "nofp", "nofp.dp"}, option))
    return nullptr;
  bool hasFPU = option != "nofp" &&
                ARM::getDefaultFPU(core, architecture) != ARM::FK_NONE;
  SmallVector<StringRef> features = {"strict-align"};
  if (option != "")
    features.push_back(hasFPU ? "-fp64" : "-fpregs");
  return describeBoard(
      builder, name,
      "thumb" + ARM::getSubArch(architecture) +
          (hasFPU ? "-unknown-none-eabihf" : "-unknown-none-eabi"),
      features);
}

/// By its ISA string, as in "rv32imac".
static TargetAttr findRISCV(mlir::Builder builder, StringRef name) {
  auto isa = llvm::expectedToOptional(llvm::RISCVISAInfo::parseArchString(
      name, /*EnableExperimentalExtension=*/false));
  if (!isa || (*isa)->getXLen() != 32)
    return nullptr;
  auto features = llvm::make_first_range((*isa)->getExtensions());
  return describeBoard(
      builder, name, "riscv32-unknown-none-elf",
      SmallVector<StringRef>(features.begin(), features.end()));
}

/// On x86-64, V8 has fifteen vector registers, and loads all operands of a step
/// before it uses any. A larger tile than twelve registers give would spill.
static TargetAttr findWasm(mlir::Builder builder, StringRef name) {
  SmallVector<StringRef> features = {"bulk-memory", "bulk-memory-opt",
                                     "nontrapping-fptoint", "sign-ext",
                                     "simd128"};
  if (name == "relaxed-simd")
    features.push_back(name);
  return name == features.back()
             ? describe(builder, name, llvm::Triple("wasm32-unknown-unknown"),
                        features, 16, 12)
             : nullptr;
}

FailureOr<TargetAttr> TargetAttr::lookup(StringRef name, Location loc) {
  mlir::Builder builder(loc.getContext());
  for (auto find : {findCortexM, findRISCV, findWasm})
    if (TargetAttr target = find(builder, name))
      return target;
  llvm::StringMap<bool> available;
  if (name == "native") {
    // A virtual machine may hide features that the processor's name implies.
    // There, asking is also slow.
    static const auto host =
        std::pair(llvm::sys::getHostCPUName(), llvm::sys::getHostCPUFeatures());
    std::tie(name, available) = host;
  } else if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true)) {
    SmallVector<StringRef> listed;
    llvm::X86::getFeaturesForCPU(name, listed);
    for (StringRef feature : listed) {
      available[feature] = true;
      llvm::X86::updateImpliedFeatures(feature, true, available);
    }
  } else if (name == "aarch64" || llvm::AArch64::parseCpu(name)) {
    SmallVector<StringRef> features;
    auto core = llvm::AArch64::parseCpu(name);
    for (auto [bit, feature] :
         {std::pair(llvm::AArch64::AEK_DOTPROD, "dotprod"),
          std::pair(llvm::AArch64::AEK_I8MM, "i8mm"),
          std::pair(llvm::AArch64::AEK_BF16, "bf16")})
      if (core && core->getImpliedExtensions().test(bit))
        features.push_back(feature);
    return describe(builder, name, llvm::Triple("aarch64-unknown-linux-gnu"),
                    features, 16, 32);
  } else {
    return mlir::emitError(loc, "unknown processor '")
           << name
           << "': use native, x86-64-v3, x86-64-v4, aarch64 or LLVM's name for "
              "one";
  }

  // AVX-512 has the same instruction.
  if (available.lookup("avx512vnni"))
    available.erase("avxvnni");
  SmallVector<StringRef> features;
  for (StringRef feature : usefulFeatures)
    if (available.lookup(feature))
      features.push_back(feature);
  bool isWide = available.lookup("avx512f");
  return describe(builder, name, llvm::Triple("x86_64-unknown-linux-gnu"),
                  features,
                  isWide                    ? 64
                  : available.lookup("avx") ? 32
                                            : 16,
                  isWide ? 32 : 16);
}

bool TargetAttr::has(StringRef feature) const {
  return llvm::is_contained(getFeatures().getAsValueRange<mlir::StringAttr>(),
                            feature);
}

Host TargetAttr::getHost() const {
  Host host{llvm::Triple(getTriple().str()), getName().str()};
  for (StringRef feature : getFeatures().getAsValueRange<mlir::StringAttr>())
    host.features.emplace_back(feature);
  return host;
}

DotAttr TargetAttr::findDot(Type lhs, Type rhs, Type accumulator) const {
  for (DotAttr dot : getDots().getAsRange<DotAttr>())
    for (auto [first, second] : {std::pair(dot.getLhs(), dot.getRhs()),
                                 std::pair(dot.getRhs(), dot.getLhs())})
      if (first == lhs && (!rhs || second == rhs) &&
          dot.getAccumulator() == accumulator)
        return dot;
  return getFMA();
}

DotAttr TargetAttr::findDot(kernel::DotOp op) const {
  return findDot(kernel::getElementType(op.getLhs()),
                 op.getFieldBits() < 8 ? Type()
                                       : kernel::getElementType(op.getRhs()),
                 op.getType());
}

TargetAttr cpu::getTarget(Operation *op) {
  auto target = findTarget<TargetAttr>(op);
  return target ? target : *TargetAttr::lookup("x86-64-v4", op->getLoc());
}
