// An ONNX model as an instance, whose members are its weights.

#include "ImportedLayer.h"
#include "Weights.h"
#include "dlc/Frontend/ONNX/Layer.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;

static void check(Emitter &b, const Twine &path) {
  if (b.hasFailed())
    b.refuse(path + ": " + b.session.diagnostic);
}

Object lang::importLayer(Emitter &b, ArrayRef<Object> arguments) {
  if (!b.isSettingUp())
    b.refuse(
        "a model is imported in a model or at the top of the file, and not "
        "in each call");
  std::string path = b.session.sources.resolve(
      b.getUserPlace(), b.expect<StringRef>(arguments[0], "a path"));
  Scope &instance = b.session.addScope(nullptr);
  instance.model = "onnx";
  instance.imported = std::make_shared<ONNXLayer>(b, path);
  ONNXLayer &layer = *instance.imported;
  check(b, path);

  SmallVector<StringRef> outputs, tensors = layer.getTensorNames();
  if (const Object &until = arguments[1]; !until.is<None>()) {
    for (const Object &item :
         until.is<List>() ? b.toItems(until) : Objects{until}) {
      StringRef name =
          outputs.emplace_back(b.expect<StringRef>(item, "a tensor's name"));
      if (!llvm::is_contained(tensors, name))
        b.refuse("'" + path + "' has no tensor '" + name + "'" +
                 suggest(name, tensors));
    }
  }
  ImportOptions options;
  options.frozen = toPatterns(b, arguments[2]);
  options.unfrozen = toPatterns(b, arguments[3]);
  layer.prepare(b, outputs, options);
  check(b, path);
  for (const ONNXLayer::Weight &imported : layer.getWeights()) {
    Weight *weight =
        addWeight(b, Array(imported.initial), imported.isStatistic);
    weight->isFrozen = imported.isFrozen;
    weight->isUnclear = imported.isUnclear;
    weight->isOptional = imported.isFrozen || imported.isUnclear;
    weight->damage = layer.getDamage();
    instance.variables[imported.name] = weight;
  }
  return &instance;
}

Object lang::callImportedLayer(Emitter &b, Scope &instance,
                               ArrayRef<Object> arguments) {
  const ONNXLayer &layer = *instance.imported;
  if (b.isSettingUp())
    b.refuse(
        "an imported model can only be called in a function of the library");
  ArrayRef<ONNXLayer::Input> declared = layer.getInputs();
  if (arguments.size() != declared.size())
    b.refuse("'" + layer.getPath() + "' takes " +
             count(declared.size(), "input", "inputs") + ": " +
             llvm::join(llvm::map_range(declared,
                                        std::mem_fn(&ONNXLayer::Input::name)),
                        ", "));
  SmallVector<Value> inputs;
  for (auto [argument, input] : llvm::zip_equal(arguments, declared)) {
    Value value = b.toTensor(argument);
    Shape shape(input.type.getShape());
    for (auto [size, actual] : llvm::zip(shape, getShape(value)))
      if (!size.isConstant())
        size = actual;
    std::string message = "'" + input.name + "' of '" + layer.getPath().str() +
                          "' must be " + spell(input.type);
    if (getElementType(value) != input.type.getElementType() ||
        !b.mayAgree(getShape(value), shape))
      b.refuse(message + ", but is " + describe(argument));
    inputs.push_back(b.conform(value, shape, message));
  }

  // Batch norm trains where it is given variables.
  SmallVector<Value> weights;
  llvm::MapVector<Value, Value> statistics;
  for (const Object &member : llvm::make_second_range(instance.variables)) {
    Weight *weight = member.get<Weight *>();
    weights.push_back(b.read(weight));
    if (b.isInTrainingForm && weight->isFrozen)
      weights.back() = b.detach(weights.back());
    else if (b.isInTrainingForm && weight->isState)
      statistics[weights.back() = b.getVariable(weight)] = b.read(weight);
  }
  SmallVector<Value> outputs = layer.call(
      b, inputs, weights, b.isInTrainingForm ? &statistics : nullptr);
  check(b, layer.getPath());
  for (auto [member, value] :
       llvm::zip_equal(llvm::make_second_range(instance.variables), weights))
    if (statistics.contains(value) && statistics[value] != value)
      b.write(member.get<Weight *>(), statistics[value]);
  return outputs.size() == 1 ? Object(Array(outputs.front()))
                             : List(Objects(outputs.begin(), outputs.end()));
}
