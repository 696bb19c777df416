// Splits a lowered program into LLVM modules that link together again.

#include "Units.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"

using namespace dlc;
using mlir::ModuleOp;

/// The functions of ProgramABI.h that a program defines.
static constexpr llvm::StringLiteral entryPoints[] = {"dlc_program",
                                                      "dlc_prepare"};

void dlc::takeUnits(ModuleOp program, size_t host, std::vector<Unit> &units) {
  ModuleOp rest = ModuleOp::create(program.getLoc());
  units.push_back({rest, host});
  for (Operation &op : llvm::make_early_inc_range(*program.getBody())) {
    op.remove();
    if (auto kernels = dyn_cast<ModuleOp>(op))
      units.push_back({kernels, host});
    else
      rest.push_back(&op);
  }
}

void dlc::registerTranslations(MLIRContext &context) {
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
}

/// Adds entry points that go on to the variant that the context has chosen.
static void addDispatch(llvm::Module &code, ArrayRef<Host> hosts,
                        StringRef prefix) {
  llvm::IRBuilder<> b(code.getContext());
  auto choose =
      code.getOrInsertFunction("dlc_rt_variant", b.getInt64Ty(), b.getPtrTy());
  auto declare = [&](const Twine &name) {
    return cast<llvm::Function>(
        code.getOrInsertFunction(name.str(), b.getVoidTy(), b.getPtrTy())
            .getCallee());
  };
  for (StringRef name : entryPoints) {
    llvm::Function *entry = declare(name);
    b.SetInsertPoint(llvm::BasicBlock::Create(b.getContext(), "", entry));
    llvm::Value *variant = b.CreateCall(choose, entry->getArg(0)),
                *chosen = nullptr;
    for (auto [position, host] : llvm::enumerate(hosts)) {
      llvm::Function *own = declare(prefix + name + "." + host.name);
      own->setVisibility(llvm::GlobalValue::HiddenVisibility);
      chosen =
          chosen ? b.CreateSelect(b.CreateICmpEQ(variant, b.getInt64(position)),
                                  own, chosen)
                 : own;
    }
    b.CreateCall(entry->getFunctionType(), chosen, entry->getArg(0));
    b.CreateRetVoid();
  }
}

std::unique_ptr<llvm::Module>
UnitTranslator::translate(const Unit &unit, llvm::LLVMContext &context) const {
  std::unique_ptr<llvm::Module> code =
      mlir::translateModuleToLLVMIR(*unit.module, context, "model");
  if (!code)
    return nullptr;
  const Host &host = hosts[unit.host];
  code->setTargetTriple(host.triple);
  code->setDataLayout(host.triple.computeDataLayout());
  host.specialize(*code);

  bool hasVariants = hosts.size() > 1;
  bool hasEntryPoints = code->getFunction(entryPoints[0]) != nullptr;
  std::string suffix = hasVariants ? "." + host.name : "";
  for (llvm::Function &function : *code) {
    StringRef name = function.getName();
    if (function.isDeclaration()
            ? !hasEntryPoints || !kernels.contains(name)
            : !hasVariants && llvm::is_contained(entryPoints, name))
      continue;
    function.setName((prefix + name + suffix).str());
    if (!function.hasLocalLinkage())
      function.setVisibility(llvm::GlobalValue::HiddenVisibility);
  }
  // All variants define the same data for the runtime.
  for (llvm::GlobalVariable &data : llvm::make_early_inc_range(code->globals()))
    if (unit.host > 0 && data.hasExternalLinkage())
      data.eraseFromParent();
  if (hasVariants && hasEntryPoints && unit.host == 0)
    addDispatch(*code, hosts, prefix);
  return code;
}
