// Parameters and states: their names, their values, and what they end as.

#include "Weights.h"
#include "Folding.h"
#include "WeightFile.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Frontend/DataMetadata.h"
#include "dlc/Runtime/Fingerprint.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/GlobPattern.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

//===----------------------------------------------------------------------===//
// Members
//===----------------------------------------------------------------------===//

void lang::forEachMember(const Object &root, const Twine &path,
                         function_ref<void(const Object &, StringRef)> visit) {
  // An instance that several hold is entered from each, but not endlessly.
  constexpr int maxPaths = 64;
  DenseMap<Scope *, int> entered;
  DenseSet<Scope *> enclosing;
  auto walk = [&](auto &self, const Object &object,
                  const std::string &at) -> void {
    std::string prefix = at.empty() ? "" : at + ".";
    if (object.is<Weight *>())
      visit(object, at);
    if (const auto *list = object.getIf<List>())
      for (auto [position, item] : llvm::enumerate(list->get()))
        if (item.is<Weight *, Scope *, List>())
          self(self, item, prefix + std::to_string(position));
    Scope *scope = object.is<Scope *>() ? object.get<Scope *>() : nullptr;
    if (!scope || ++entered[scope] > maxPaths ||
        !enclosing.insert(scope).second)
      return;
    visit(object, at);
    for (const auto &[name, member] : scope->variables)
      self(self, member, prefix + name.str());
    enclosing.erase(scope);
  };
  walk(walk, root, path.str());
}

static llvm::SetVector<Weight *> collectWeights(const Object &root) {
  llvm::SetVector<Weight *> weights;
  forEachMember(root, "", [&](const Object &member, StringRef) {
    if (member.is<Weight *>())
      weights.insert(member.get<Weight *>());
  });
  return weights;
}

static void requireSettingUp(Emitter &b) {
  if (!b.isSettingUp())
    b.refuse("weights are made, loaded and frozen in a model or at the top of "
             "the file, and not in each call");
}

Weight *lang::addWeight(Emitter &b, const Object &initial, bool isState) {
  requireSettingUp(b);
  Value value = b.toTensor(initial);
  if (!isState && !getElementType(value).isFloat())
    b.refuse("a parameter holds floats, and not " + describe(initial) +
             "; a state can hold anything");
  return &b.session.weights.emplace_back(value, b.getUserPlace(), isState);
}

Object lang::freezeWeights(Emitter &b, ArrayRef<Object> arguments) {
  requireSettingUp(b);
  for (Weight *weight : collectWeights(arguments[0]))
    weight->isFrozen = true;
  return arguments[0];
}

Object lang::listParameters(Emitter &, ArrayRef<Object> arguments) {
  Objects parameters;
  for (Weight *weight : collectWeights(arguments[0]))
    if (!weight->isState && !weight->isFrozen)
      parameters.emplace_back(weight);
  return List(std::move(parameters));
}

static bool matches(StringRef pattern, StringRef name) {
  auto glob = llvm::expectedToOptional(llvm::GlobPattern::create(pattern));
  return pattern == name || (glob && glob->match(name));
}

std::vector<std::string> lang::toPatterns(Emitter &b, const Object &given) {
  std::vector<std::string> patterns;
  for (const Object &item :
       given.is<List>() ? b.toItems(given) : Objects{given})
    patterns.emplace_back(b.expect<StringRef>(item, "a string"));
  return patterns;
}

Object lang::hasTensor(Emitter &b, ArrayRef<Object> arguments) {
  std::string path = b.session.sources.resolve(
      b.getUserPlace(), b.expect<StringRef>(arguments[0], "a string"));
  StringRef wanted = b.expect<StringRef>(arguments[1], "a string");
  bool isFound = false;
  forEachTensor(b, path,
                [&](const SafetensorsReader::Tensor &tensor, const auto &) {
                  isFound |= tensor.name == wanted;
                });
  return Truth{isFound};
}

Object lang::loadWeights(Emitter &b, ArrayRef<Object> arguments) {
  requireSettingUp(b);
  auto getText = [&](const Object &text) {
    return b.expect<StringRef>(text, "a string");
  };
  std::string path =
      b.session.sources.resolve(b.getUserPlace(), getText(arguments[1]));
  std::vector<std::string> ignored = toPatterns(b, arguments[3]);
  std::vector<NamedWeight> weights;
  forEachMember(arguments[0], getText(arguments[2]).rtrim('.'),
                [&](const Object &member, StringRef name) {
                  if (member.is<Weight *>())
                    weights.emplace_back(name.str(), member.get<Weight *>());
                });
  if (weights.empty())
    b.refuse(describe(arguments[0]) + " has no weights to load");
  StringRef prefix = getText(arguments[2]);
  readWeightFile(b, path, weights, [&](StringRef name) {
    return !name.starts_with(prefix) ||
           llvm::any_of(ignored, [&](StringRef pattern) {
             return matches(pattern, name);
           });
  });
  return arguments[0];
}

//===----------------------------------------------------------------------===//
// Before and after the functions
//===----------------------------------------------------------------------===//

static void setFrozen(Emitter &b, ArrayRef<std::string> patterns,
                      bool isFrozen) {
  for (StringRef pattern : patterns) {
    SmallVector<StringRef> names;
    bool isFound = false;
    for (Weight &weight : b.session.weights) {
      names.push_back(weight.name);
      if (!matches(pattern, weight.name))
        continue;
      weight.isFrozen = isFrozen;
      weight.isUnclear = false;
      isFound = true;
    }
    if (!isFound)
      b.refuse("no parameter's name matches '" + pattern +
               "'; the model has: " +
               llvm::join(ArrayRef(names).take_front(8), ", ") +
               (names.size() > 8 ? ", ..." : ""));
  }
}

void lang::prepareWeights(Emitter &b,
                          ArrayRef<std::pair<StringRef, Object>> roots) {
  llvm::StringSet<> taken;
  auto name = [&](Weight &weight, std::string path) {
    while (path.empty() || StringRef(path).starts_with(statePrefix) ||
           !taken.insert(path).second)
      path.insert(0, "_");
    weight.name = path;
  };
  for (const auto &[prefix, root] : roots) {
    forEachMember(root, prefix, [&](const Object &member, StringRef path) {
      if (const auto *instance = member.getIf<Scope *>()) {
        if ((*instance)->name.empty())
          (*instance)->name = path.empty() ? (*instance)->model : path;
      } else if (member.get<Weight *>()->name.empty()) {
        name(*member.get<Weight *>(), path.str());
      }
    });
  }
  for (auto [number, weight] : llvm::enumerate(b.session.weights))
    if (weight.name.empty())
      name(weight, "weight" + std::to_string(number));

  const ImportOptions &options = b.session.options;
  if (!options.weights.empty()) {
    std::vector<NamedWeight> all;
    for (Weight &weight : b.session.weights)
      all.emplace_back(weight.name, &weight);
    readWeightFile(b, options.weights, all, [](StringRef name) {
      return name.starts_with(statePrefix);
    });
  }
  setFrozen(b, options.frozen, true);
  setFrozen(b, options.unfrozen, false);
  for (Scope &scope : b.session.scopes) {
    if (scope.model.empty())
      continue;
    llvm::SetVector<Weight *> weights = collectWeights(&scope);
    scope.isFrozen =
        !weights.empty() &&
        llvm::all_of(weights, [](Weight *each) { return each->isFrozen; });
  }
}

static bool isTrained(const Weight &weight, const ImportOptions &options) {
  return options.isTrainable && !weight.isState && !weight.isFrozen;
}

/// Reports weights that would change though they must not, and those that
/// would stay random.
static void checkWeights(Session &session, ArrayRef<Weight *> used) {
  const ImportOptions &options = session.options;
  SmallVector<StringRef> unclear;
  for (Weight *weight : used) {
    bool changes = isTrained(*weight, options) || weight->isChanged;
    if (changes && !weight->damage.empty())
      return session.sources.error(weight->place, weight->damage);
    if (changes && weight->isUnclear)
      unclear.push_back(weight->name);
    if (!changes && !weight->absence && needsSeed(session, weight->initial))
      return session.sources.error(
          weight->place, "'" + weight->name +
                             "' would be random; give trained weights with "
                             "--weights, or ask for random ones with --seed");
  }
  if (!unclear.empty())
    session.sources.error(
        {}, "the ONNX file does not say whether these are learnt or fixed: " +
                llvm::join(unclear, ", ") +
                "; name those to train with unfreeze, and the others with "
                "freeze");
}

void lang::finishWeights(Session &session, mlir::ModuleOp module) {
  llvm::StringMap<SmallVector<VariableOp>> uses;
  module.walk([&](VariableOp op) {
    if (!op->use_empty())
      uses[op.getName()].push_back(op);
    else
      op.erase();
  });
  const ImportOptions &options = session.options;
  mlir::Builder builder(module);
  mlir::NamedAttrList builtIn;
  SmallVector<Weight *> used;
  for (Weight &weight : session.weights)
    if (uses.contains(weight.name))
      used.push_back(&weight);
  checkWeights(session, used);
  for (Weight &weight : llvm::make_pointee_range(used)) {
    bool isTrained = ::isTrained(weight, options);
    if (weight.absence &&
        !(weight.isState && weight.isChanged && !options.isTrainable))
      session.sources.error(weight.absence->place, weight.absence->message);
    if (isTrained && isStorageOnly(getElementType(weight.initial)))
      session.sources.error(
          weight.place,
          "'" + weight.name +
              "' has too few digits to be trained; make it f32, or freeze it");
    if (session.sources.getErrorCount() > 0)
      continue;
    Attribute value = materialize(weight.initial);
    if (!value)
      return session.sources.error(weight.place, session.diagnostic);

    bool isVariable = isTrained || weight.isChanged;
    bool isParameter = options.keepsParameters &&
                       !(weight.isOptional && getRank(weight.initial) == 0);
    if (!isVariable && !isParameter &&
        (options.isTrainable || options.keepsParameters)) {
      ArrayRef<char> bytes = getConstantBytes(value);
      builtIn.append(weight.name,
                     builder.getI64IntegerAttr(static_cast<int64_t>(
                         takeFingerprint(bytes.data(), bytes.size()))));
    }
    for (VariableOp op : uses[weight.name]) {
      op.setValueAttr(value);
      op.setTrained(isTrained);
      if (isVariable)
        continue;
      mlir::ImplicitLocOpBuilder b(op.getLoc(), op);
      op.replaceAllUsesWith(
          isParameter
              ? Value(ParameterOp::create(b, op.getType(), weight.name, value))
              : ConstantOp::create(b, op.getType(), shareConstant(value)));
      op.erase();
    }
    // The functions free their own when they have folded or packed them.
    if (!isVariable && !isParameter)
      releaseConstant(value);
  }
  if (!builtIn.empty())
    module.getBody()->front().setAttr(
        builtInAttrName, builtIn.getDictionary(module.getContext()));
  // A file for a part of the model says nothing of its inputs and classes.
  if (session.loadedWeights < session.weights.size())
    return;
  for (const auto &[key, value] : session.metadata)
    keepDataMetadata(module, key, value);
  labelClasses(cast<mlir::func::FuncOp>(module.getBody()->front()));
}
