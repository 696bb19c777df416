// Sets a program up, and lowers each function of its library.

#include "dlc/Frontend/Lang/Import.h"
#include "Lowering/TrainBlock.h"
#include "Weights/Weights.h"
#include "dlc/Dialect/Graph/IR/Constants.h"
#include "dlc/Support/Locations.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringSet.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::lang;
using mlir::func::FuncOp;

namespace {

class Importer {
public:
  Importer(StringRef path, const ImportOptions &options, MLIRContext &context);
  ~Importer();

  /// Runs the top level of each file, and makes the model.
  LogicalResult setUp();
  mlir::OwningOpRef<mlir::ModuleOp> lower(std::vector<LayerInfo> *layers);

  bool hasErrors() const { return program.sources.getErrorCount() > 0; }

  TrainBlock train;

private:
  void runFiles(Interpreter &interpreter);
  void findModel(Interpreter &interpreter);
  SmallVector<Callable> findExports(Emitter &b);
  void lowerFunction(const Callable &callee, StringRef name);
  Object computeLoss(Interpreter &interpreter, Arguments inputs,
                     const Object &output);
  void checkOptions();
  /// False if the work has been given up.
  bool attempt(function_ref<void()> work);

  Program program;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::OwningOpRef<FuncOp> setUpFunction;
  Session session;
  mlir::ScopedDiagnosticHandler handler;
  Scope *file = nullptr;
  Scope *model = nullptr;
  SmallVector<Callable> exports;
  bool isExhausted = false;
};

} // namespace

mlir::OwningOpRef<mlir::ModuleOp>
dlc::importLanguage(StringRef path, const ImportOptions &options,
                    MLIRContext &context, std::vector<LayerInfo> *layers) {
  Importer importer(path, options, context);
  return succeeded(importer.setUp()) ? importer.lower(layers) : nullptr;
}

FailureOr<TrainingConfig> dlc::readTrainBlock(StringRef path,
                                              MLIRContext &context) {
  ImportOptions options;
  Importer importer(path, options, context);
  if (failed(importer.setUp()) || importer.hasErrors())
    return failure();
  return importer.train.config;
}

static FuncOp makeFunction(Location loc, StringRef name) {
  loc.getContext()->loadDialect<GraphDialect>();
  auto function = FuncOp::create(
      loc, name, mlir::FunctionType::get(loc.getContext(), {}, {}));
  function.addEntryBlock();
  return function;
}

Importer::Importer(StringRef path, const ImportOptions &options,
                   MLIRContext &context)
    : program(path), module(mlir::ModuleOp::create(
                         mlir::FileLineColLoc::get(&context, path, 0, 0))),
      setUpFunction(makeFunction(module->getLoc(), "set_up")),
      session{program.sources, options, *setUpFunction},
      handler(&context, [this](mlir::Diagnostic &diagnostic) {
        // Only an imported model's nodes say more than the place will.
        Location loc = diagnostic.getLocation();
        session.diagnostic = getNodeNames(loc).size() > 1
                                 ? describeAt(loc, diagnostic.str())
                                 : diagnostic.str();
      }) {
  session.namesNodesByLayer = !program.folder.empty();
}

Importer::~Importer() {
  setUpFunction->walk([](ConstantOp op) { releaseConstant(op.getValue()); });
}

bool Importer::attempt(function_ref<void()> work) {
  try {
    if (!isExhausted)
      work();
  } catch (const Abandoned &) {
    return false;
  } catch (const Exhausted &) {
    isExhausted = true;
  }
  return !isExhausted;
}

//===----------------------------------------------------------------------===//
// Setting up
//===----------------------------------------------------------------------===//

LogicalResult Importer::setUp() {
  // What is left of a file after a syntax error would only mislead.
  if (hasErrors())
    return failure();
  if (failed(check(program)))
    return failure();
  Interpreter interpreter(session, *setUpFunction);
  return success(attempt([&] {
    runFiles(interpreter);
    findModel(interpreter);
    SmallVector<std::pair<StringRef, Object>> roots;
    if (model)
      roots.emplace_back("", model);
    llvm::append_range(roots, file->variables);
    prepareWeights(interpreter.b, roots);
    exports = findExports(interpreter.b);
  }));
}

void Importer::runFiles(Interpreter &interpreter) {
  Scope &types = session.addScope(nullptr);
  mlir::Builder &b = interpreter.b;
  for (StringRef name : typeNames) {
    unsigned width = 1;
    (void)name.drop_until(llvm::isDigit).getAsInteger(10, width);
    types.variables[name] = name == "bf16"  ? b.getBF16Type()
                            : name == "f16" ? b.getF16Type()
                            : name == "f32" ? b.getF32Type()
                            : name == "f64" ? Type(b.getF64Type())
                            : name.starts_with('u')
                                ? b.getIntegerType(width, /*isSigned=*/false)
                                : b.getIntegerType(width);
  }
  session.prelude = interpreter.runFile(program.prelude, &types);
  for (const File *each : program.files) {
    file = interpreter.runFile(*each, session.prelude);
    session.modules[each] = file;
  }
}

/// That of the `train` block; or, if no function is exported, the last.
void Importer::findModel(Interpreter &interpreter) {
  const Block &statements = program.main->statements;
  auto instantiate = [&](Object value, Place place) {
    Emitter::At at(interpreter.b, place);
    if (value.is<Callable>() && value.get<Callable>().definition->isModel)
      value = interpreter.call(value, {}, place);
    model = interpreter.b.expect<Scope *>(value, "a model");
    const Object *forward = model->findOwn("forward");
    if (!forward || !forward->is<Callable>())
      interpreter.b.refuse(describe(value) + " needs a function 'forward'");
  };
  for (const Train &block : select<Train>(statements)) {
    instantiate(interpreter.evaluateIn(file, block.model), block.model);
    train = TrainBlock(interpreter, block, file, model);
    return;
  }
  if (llvm::any_of(select<Definition>(statements),
                   std::mem_fn(&Definition::isExported)))
    return;
  StringRef last;
  for (const auto &[name, value] : file->variables) {
    bool isModel =
        value.is<Poison>() ||
        (value.is<Callable>() && value.get<Callable>().definition->isModel) ||
        (value.is<Scope *>() && value.get<Scope *>()->findOwn("self"));
    if (isModel && name.begin() > last.begin())
      last = name;
  }
  if (last.empty())
    interpreter.b.refuse(
        "there is nothing to compile; define a model, or export "
        "a function with 'export fn'");
  instantiate(*file->findOwn(last), last);
}

SmallVector<Callable> Importer::findExports(Emitter &b) {
  SmallVector<Callable> found;
  if (model)
    found.push_back(model->findOwn("forward")->get<Callable>());
  else if (session.options.isTrainable)
    b.refuse("there is no model to train; name one in a 'train' block");
  for (Scope *scope : {model, file})
    for (const auto &[name, value] :
         scope ? scope->variables : Scope::Variables())
      if (const auto *callable = value.getIf<Callable>();
          callable && callable->definition->isExported &&
          !llvm::is_contained(found, *callable))
        found.push_back(*callable);
  return found;
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

mlir::OwningOpRef<mlir::ModuleOp>
Importer::lower(std::vector<LayerInfo> *layers) {
  LayerTable table;
  session.table = layers ? &table : nullptr;
  llvm::StringSet<> names;
  if (session.options.isTrainable)
    names = {"evaluate", "step", "gradients", "update", "input_gradients"};
  for (const Callable &callee : exports) {
    StringRef name = callee.definition->name;
    if (names.insert(name).second)
      attempt([&] { lowerFunction(callee, name); });
    else
      program.sources.error(name,
                            "the library has another function '" + name + "'");
  }
  session.table = nullptr;
  if (session.options.isTrainable)
    for (StringRef form : {"evaluate", "step"})
      attempt([&] { lowerFunction(exports.front(), form); });
  if (!hasErrors())
    checkOptions();
  if (!hasErrors())
    finishWeights(session, *module);
  if (!hasErrors() && failed(mlir::verify(*module)))
    program.sources.error({}, session.diagnostic);
  if (layers)
    *layers = std::move(table.rows);
  return hasErrors() ? nullptr : std::move(module);
}

void Importer::lowerFunction(const Callable &callee, StringRef name) {
  const Definition &definition = *callee.definition;
  FuncOp function = makeFunction(module->getLoc(), name);
  module->push_back(function);
  Interpreter interpreter(session, function);
  Emitter &b = interpreter.b;
  Emitter::At at(b, definition.name);
  bool isForm = name != definition.name;
  b.isInTrainingForm = isForm && name == "step";

  Arguments inputs;
  interpreter.declareInputs(callee, inputs);
  LayerTable::Entry entry(session.table, b, name, callee.scope->model,
                          callee.scope);
  bool hasOwnLoss = isForm && session.options.usesOwnLoss && train.loss;
  // A loss within the model does all the work of a step itself.
  Object result = hasOwnLoss && train.loss->scope == model && b.isInTrainingForm
                      ? Object(Array(b.scalar(b.getF32Type(), 0)))
                      : entry.finish(interpreter.call(callee, inputs, {}));

  SmallVector<std::pair<StringRef, Value>> outputs;
  Objects leaves;
  if (definition.results.size() == 1)
    leaves = {result};
  else if (!result.is<None>() && !lang::flatten(result, leaves))
    b.refuse("a function of the library gives tensors, and not " +
             describe(result));
  for (auto [position, leaf] : llvm::enumerate(leaves))
    outputs.emplace_back(position < definition.results.size()
                             ? definition.results[position].name
                             : "",
                         b.toTensor(leaf));
  for (auto [cache, value] : b.presents)
    outputs.emplace_back(b.getStringAttr("present." + cache->name), value);
  if (hasOwnLoss) {
    Emitter::At atLoss(b, train.lossPlace);
    Value loss = b.toTensor(computeLoss(interpreter, inputs, result));
    if (!getElementType(loss).isFloat())
      b.refuse("a loss holds floats, and not " + spell(loss.getType()));
    outputs.emplace_back(
        lossName, b.reshape(b.mean(b.widen(loss), getAxesFrom(0, loss)), {}));
  }
  if (outputs.empty() && (b.written.empty() || isForm))
    b.refuse("'" + definition.name + "' returns nothing and changes nothing");

  for (auto [weight, value] : b.written) {
    if (value != b.getVariable(weight))
      AssignOp::create(b, value, b.getVariable(weight));
    weight->isChanged = true;
  }
  auto results = llvm::to_vector(llvm::make_second_range(outputs));
  mlir::func::ReturnOp::create(b, results);
  function.setType(b.getFunctionType(function.getArgumentTypes(),
                                     ValueRange(results).getTypes()));
  for (auto [position, output] : llvm::enumerate(outputs))
    if (!output.first.empty())
      function.setResultAttr(position, nameAttrName,
                             b.getStringAttr(output.first));
}

/// A function of the model takes the inputs, and any other the output. Either
/// may take a target after those.
Object Importer::computeLoss(Interpreter &interpreter, Arguments inputs,
                             const Object &output) {
  Emitter &b = interpreter.b;
  if (train.loss->scope != model)
    inputs = {{{"", train.lossPlace}, output}};
  for (Argument &input : inputs)
    input.name = "";
  ArrayRef<Parameter> parameters = train.loss->definition->parameters;
  unsigned given = b.function.getNumArguments();
  if (parameters.size() > inputs.size() && !parameters[inputs.size()].type &&
      !parameters[inputs.size()].fallback && output.is<Array>() &&
      train.loss->scope != model)
    inputs.push_back(
        {{"", train.lossPlace},
         Array(b.addInput(targetName,
                          getTensorType(output.get<Array>().value)))});
  interpreter.declareInputs(*train.loss, inputs);
  if (b.function.getNumArguments() > given + 1)
    b.refuse("a loss can take only one target");
  if (b.function.getNumArguments() > given)
    b.function.setArgAttr(given, nameAttrName, b.getStringAttr(targetName));
  return interpreter.call(*train.loss, inputs, train.lossPlace);
}

void Importer::checkOptions() {
  auto checkNames = [&](const auto &given, ArrayRef<StringRef> known,
                        StringRef kind) {
    for (StringRef name : given.keys())
      if (!llvm::is_contained(known, name))
        program.sources.error(
            {}, "the model has no " + kind + " '" + name + "'; it has " +
                    (known.empty() ? "none"
                                   : "'" + llvm::join(known, "', '") + "'"));
  };
  checkNames(session.options.dims, session.dimensionNames.getArrayRef(),
             "dynamic dimension");
  checkNames(session.options.shapes, session.inputNames.getArrayRef(), "input");
}
