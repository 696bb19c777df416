// Decides which initializers training changes.

#include "Variables.h"
#include "Parameters.h"
#include "Refusal.h"
#include "WeightUses.h"
#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/GlobPattern.h"

#include <onnx/onnx_pb.h>

using namespace dlc;
using namespace dlc::onnx_import;
using onnx::TensorProto;
using Role = VariableFinder::Role;

static std::string listSome(ArrayRef<std::string> names) {
  constexpr size_t shown = 8;
  return llvm::join(names.take_front(shown), ", ") +
         (names.size() > shown ? ", ..." : "");
}

static llvm::StringSet<> match(ArrayRef<std::string> names,
                               ArrayRef<std::string> patterns) {
  llvm::StringSet<> matched;
  for (const std::string &text : patterns) {
    auto pattern = llvm::expectedToOptional(llvm::GlobPattern::create(text));
    auto found = llvm::make_filter_range(names, [&](StringRef name) {
      return name == text || (pattern && pattern->match(name));
    });
    if (found.empty())
      refuse("no parameter's name matches '" + text +
             "'; the model has: " + listSome(names));
    matched.insert_range(found);
  }
  return matched;
}

static Role inferRole(Use use) {
  switch (use) {
  case Use::Weight:
    return Role::Trained;
  case Use::Statistic:
    return Role::Statistic;
  case Use::Unclear:
    return Role::Unclear;
  default:
    return Role::Constant;
  }
}

static Role getDeclaredRole(TorchSignature::Kind kind, Use use) {
  using enum TorchSignature::Kind;
  if (kind == Constant || kind == Parameter)
    return kind == Constant ? Role::Constant : Role::Trained;
  // The file leaves out how a buffer changes, which only batch norm implies.
  return use == Use::Statistic   ? Role::Statistic
         : kind == ChangedBuffer ? Role::Unclear
                                 : Role::Frozen;
}

/// What keeps it from being trained, or nothing.
static StringRef findFault(const TensorProto &tensor) {
  if (tensor.data_type() != TensorProto::FLOAT &&
      tensor.data_type() != TensorProto::DOUBLE)
    return "has too few digits to be trained; export the model in float32, or "
           "freeze it";
  if (StringRef(tensor.name()).starts_with(graph::statePrefix))
    return "has a name that training needs itself";
  return canBeStored(tensor) ? "" : "has a name that no checkpoint can hold";
}

VariableFinder::VariableFinder(const onnx::ModelProto &model,
                               const ImportOptions &options) {
  std::optional<TorchSignature> signature = TorchSignature::read(model);
  std::vector<std::string> lost = signature ? signature->lost
                                            : std::vector<std::string>(),
                           names;
  for (const TensorProto &tensor : model.graph().initializer())
    names.push_back(tensor.name());
  llvm::append_range(names, lost);
  llvm::StringSet<> frozen = match(names, options.frozen),
                    unfrozen = match(names, options.unfrozen);

  llvm::StringMap<Use> uses = findUses(model);
  bool isStandInTrained = false;
  for (const TensorProto &tensor : model.graph().initializer()) {
    StringRef name = tensor.name();
    Use use = uses[name];
    Role role = signature ? getDeclaredRole(signature->kinds.lookup(name), use)
                          : inferRole(use);
    // A pattern with wildcards is not meant for a constant.
    if (!holdsFloats(tensor) || llvm::is_contained(tensor.dims(), 0) ||
        (role == Role::Constant && !llvm::is_contained(options.unfrozen, name)))
      continue;
    if (unfrozen.contains(name))
      role = use == Use::Statistic ? Role::Statistic : Role::Trained;
    else if (frozen.contains(name))
      role = Role::Frozen;
    roles[name] = role;

    if (role == Role::Unclear)
      unclear.push_back(name.str());
    if (role == Role::Frozen)
      continue;
    isStandInTrained |= signature && signature->standIns.contains(name);
    if (StringRef why = findFault(tensor); !why.empty() && fault.empty())
      fault = ("the parameter '" + name + "' " + why).str();
  }
  // With nothing else to train, that one must be meant.
  if (options.isTrainable && roles.size() == 1 && unclear.size() == 1) {
    roles.begin()->second = Role::Trained;
    unclear.clear();
  }

  if (!isStandInTrained)
    llvm::erase_if(lost, [&](StringRef name) {
      return frozen.contains(name) && !unfrozen.contains(name);
    });
  if (!lost.empty())
    damage = llvm::formatv(
        "PyTorch's exporter has merged or folded away {0} of the model's "
        "tensors ({1}), so it would not train as in PyTorch; pass "
        "optimize=False or dynamo=False to torch.onnx.export",
        lost.size(), listSome(lost));
}

void VariableFinder::requireTrainable() const {
  if (!damage.empty())
    refuse(damage);
  if (!unclear.empty())
    refuse("the file does not say whether these are learnt or fixed: " +
           llvm::join(unclear, ", ") +
           "; name those to train with unfreeze, and the others with freeze");
  if (!fault.empty())
    refuse(fault);
}
