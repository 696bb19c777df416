// Finds the mistakes that show without any shapes.

#include "Checker.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace dlc;
using namespace dlc::lang;
using Kind = Expression::Kind;

namespace {

struct Names;

/// What a name is known to stand for; usually neither.
struct Meaning {
  const Definition *definition = nullptr;
  const Names *module = nullptr;
};

/// All that a file or a body defines, on any path.
struct Names {
  const Meaning *find(StringRef name) const {
    auto found = own.find(name);
    return found != own.end() ? &found->second
           : parent           ? parent->find(name)
                              : nullptr;
  }
  SmallVector<StringRef> list() const {
    SmallVector<StringRef> all =
        parent ? parent->list() : SmallVector<StringRef>();
    llvm::append_range(all, own.keys());
    return all;
  }

  const Names *parent = nullptr;
  llvm::StringMap<Meaning> own;
};

class Checker {
public:
  explicit Checker(Sources &sources) : sources(sources) {}
  const Names *checkFile(const File &file, const Names *parent);

  bool isMalformed = false;

private:
  void refuse(Place place, const Twine &message) {
    sources.error(place, message);
    isMalformed = true;
  }
  void declare(const Block &block);
  void checkBlock(const Block &block);
  void checkSignature(const Definition &definition);
  void checkType(const Expression &type);
  void checkTarget(const Expression &target);
  void checkCall(const Expression &call);
  Meaning resolve(const Expression &expression);
  void requireTopLevel(Place place, StringRef what);

  void check(const Expression &expression);
  void check(const Assignment &assignment);
  void check(const Return &statement);
  void check(const If &choice);
  void check(const Loop &loop);
  void check(const Assert &statement);
  void check(const Definition &definition);
  void check(const Import &import) {
    requireTopLevel(import.source, "an import");
  }
  void check(const Train &train);

  /// Checks `term` with some indices or a target in scope.
  void checkWith(ArrayRef<Expression> binders, const Expression &term);

  Sources &sources;
  std::map<const File *, Names> modules;
  Names *names = nullptr;
  const Definition *owner = nullptr;
  bool isInLoop = false;
  bool isInBlock = false;
};

} // namespace

LogicalResult lang::check(Program &program) {
  Names outermost;
  for (StringRef name : typeNames)
    outermost.own[name];
  outermost.own["training"];
  Checker checker(program.sources);
  const Names *prelude = checker.checkFile(program.prelude, &outermost);
  for (const File *file : program.files)
    checker.checkFile(*file, prelude);
  return failure(checker.isMalformed);
}

const Names *Checker::checkFile(const File &file, const Names *parent) {
  names = &(modules[&file] = {parent});
  declare(file.statements);
  checkBlock(file.statements);
  for (const Train &train :
       llvm::drop_begin(select<Train>(file.statements),
                        !select<Train>(file.statements).empty()))
    refuse(train.keyword, "a file can have only one 'train' block");
  return names;
}

//===----------------------------------------------------------------------===//
// Names
//===----------------------------------------------------------------------===//

void lang::forEachTargetName(const Expression &target,
                             function_ref<void(StringRef)> visit) {
  if (target.is(Kind::Name))
    visit(target.token);
  else if (target.is(Kind::Subscript))
    forEachTargetName(target[0], visit);
  else if (target.is(Kind::List))
    for (const Expression &item : target.operands)
      forEachTargetName(item, visit);
}

void lang::forEachAssignedName(ArrayRef<Statement> block,
                               function_ref<void(StringRef)> visit) {
  for (const Assignment &assignment : select<Assignment>(block))
    if (assignment.operation != ":=")
      forEachTargetName(assignment.target, visit);
  for (const If &choice : select<If>(block)) {
    forEachAssignedName(choice.then, visit);
    forEachAssignedName(choice.otherwise, visit);
  }
  for (const Loop &loop : select<Loop>(block)) {
    forEachTargetName(loop.target, visit);
    forEachAssignedName(loop.body, visit);
  }
}

void Checker::declare(const Block &block) {
  llvm::StringMap<Place> firsts;
  auto define = [&](StringRef name, Meaning meaning) {
    auto [first, isNew] = firsts.try_emplace(name, name);
    if (!isNew)
      sources.error(name, "'" + name + "' is defined twice",
                    Note{first->second, "the other definition is here"});
    names->own[name] = meaning;
  };
  for (const Import &import : select<Import>(block))
    define(import.name,
           {.module = import.file ? &modules[import.file] : nullptr});
  for (const Definition &definition : select<Definition>(block))
    define(definition.name, {&definition});
  forEachAssignedName(block, [&](StringRef name) { names->own[name] = {}; });
}

Meaning Checker::resolve(const Expression &expression) {
  StringRef name = expression.token;
  if (expression.is(Kind::Name)) {
    if (const Meaning *meaning = names->find(name))
      return *meaning;
    sources.error(expression,
                  "'" + name + "' is not defined" +
                      (name == "nn" ? "; add 'import nn'" : suggest(name, [&] {
                        SmallVector<StringRef> all = names->list();
                        all.append({"true", "false", "none"});
                        return all;
                      }())));
  } else if (!expression.is(Kind::Member)) {
    check(expression);
  } else if (const Names *module = resolve(expression[0]).module) {
    if (const Meaning *meaning = module->find(name))
      return *meaning;
    sources.error(expression, "'" + expression[0].extent + "' has no '" + name +
                                  "'" + suggest(name, module->list()));
  }
  return {};
}

//===----------------------------------------------------------------------===//
// Statements
//===----------------------------------------------------------------------===//

void Checker::checkBlock(const Block &block) {
  for (const Statement &statement : block) {
    std::visit([&](const auto &each) { check(each); }, statement);
    if (const auto *unused = std::get_if<Expression>(&statement);
        unused && !unused->is(Kind::Call))
      sources.error(*unused, "this value is not used; to go on in the next "
                             "line, end a line with its operator");
  }
}

void Checker::requireTopLevel(Place place, StringRef what) {
  if (owner || isInBlock)
    refuse(place, what + " belongs at the top level of its file");
}

void Checker::checkTarget(const Expression &target) {
  if (target.is(Kind::List))
    for (const Expression &item : target.operands)
      checkTarget(item);
  else if (!target.is(Kind::Name))
    refuse(target, target.is(Kind::Member)
                       ? "a member cannot be assigned to; a parameter "
                         "or a state is changed with ':='"
                       : "this cannot be assigned to");
}

void Checker::check(const Assignment &assignment) {
  const Expression &target = assignment.target;
  bool isUpdate = assignment.operation == ":=";
  if (target.is(Kind::Subscript)) {
    isUpdate ? check(target[0]) : checkTarget(target[0]);
    return checkWith(target.getRest(), assignment.value);
  }
  isUpdate ? check(target) : checkTarget(target);
  check(assignment.value);
}

void Checker::check(const Return &statement) {
  if (!owner || owner->isModel)
    refuse(statement.keyword, "'return' belongs in a function");
  else if (isInLoop)
    refuse(statement.keyword,
           "'return' cannot stand in a loop; end that with 'break if'");
  check(statement.value);
}

void Checker::check(const If &choice) {
  llvm::SaveAndRestore inBlock(isInBlock, true);
  check(choice.condition);
  checkBlock(choice.then);
  checkBlock(choice.otherwise);
}

void Checker::check(const Loop &loop) {
  llvm::SaveAndRestore inBlock(isInBlock, true), inLoop(isInLoop, true);
  if (loop.target)
    checkTarget(loop.target);
  check(loop.source);
  checkBlock(loop.body);
  check(loop.exit);
}

void Checker::check(const Assert &statement) {
  check(statement.condition);
  for (const Expression &part : statement.message)
    check(part);
}

void Checker::check(const Definition &definition) {
  if (isInBlock)
    refuse(definition.name, "a definition cannot stand in an 'if' or a loop");
  if (definition.isExported && owner && !owner->isModel)
    refuse(definition.name, "a function within a function cannot be exported");

  Names inner{names};
  llvm::SaveAndRestore inScope(names, &inner);
  llvm::SaveAndRestore inDefinition(owner, &definition);
  llvm::SaveAndRestore noBlock(isInBlock, false), noLoop(isInLoop, false);
  if (definition.isModel)
    inner.own["self"];
  checkSignature(definition);
  declare(definition.body);
  checkBlock(definition.body);
}

void Checker::checkSignature(const Definition &definition) {
  llvm::StringSet<> seen;
  for (const Parameter &parameter : definition.parameters) {
    if (parameter.name.empty())
      refuse(parameter.type, "a parameter needs a name, as in 'x: " +
                                 parameter.type.extent + "'");
    else if (!seen.insert(parameter.name).second)
      refuse(parameter.name,
             "there are two parameters '" + parameter.name + "'");
    check(parameter.fallback);
    names->own[parameter.name] = {};
  }
  seen.clear();
  for (const Parameter &result : definition.results) {
    if (!result.name.empty() && !seen.insert(result.name).second)
      refuse(result.name, "there are two results '" + result.name + "'");
    if (result.fallback || result.takesRest)
      refuse(result.name, "a result has only a name and a type");
  }

  // Any bare name in a type may be one that the type defines.
  auto all =
      llvm::concat<const Parameter>(definition.parameters, definition.results);
  for (const Parameter &each : all) {
    if (each.type.is(Kind::Subscript))
      for (const Expression &size : each.type.getRest())
        forEachTargetName(size.is(Kind::Spread) ? size[0] : size,
                          [&](StringRef name) { names->own[name] = {}; });
    if (each.type.token.size() == 1 && llvm::isUpper(each.type.token.front()))
      names->own[each.type.token] = {};
  }
  for (const Parameter &each : all)
    checkType(each.type);
}

void Checker::checkType(const Expression &type) {
  const Expression &element = type.is(Kind::Subscript) ? type[0] : type;
  if (element.is(Kind::Name) && !names->find(element.token))
    sources.error(element, "'" + element.token +
                               "' is not an element type, such as f32, i64 or "
                               "bool");
  check(type);
}

void Checker::check(const Train &train) {
  requireTopLevel(train.keyword, "a 'train' block");
  check(train.model);
  // A loss may be a function of the model, which is not known yet.
  for (const Expression &setting : train.settings)
    if (setting.token != "loss" || !setting[0].is(Kind::Name))
      check(setting);
}

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

void Checker::check(const Expression &expression) {
  switch (expression.kind) {
  case Kind::Name:
  case Kind::Member:
    resolve(expression);
    return;
  case Kind::Call:
    return checkCall(expression);
  case Kind::Reduction:
    return checkWith(ArrayRef(expression.operands).drop_back(),
                     expression.operands.back());
  case Kind::Comprehension: {
    check(expression[2]);
    checkTarget(expression[1]);
    Names inner{names};
    llvm::SaveAndRestore inScope(names, &inner);
    forEachTargetName(expression[1], [&](StringRef name) { inner.own[name]; });
    return check(expression[0]);
  }
  default:
    for (const Expression &operand : expression.operands)
      check(operand);
  }
}

void Checker::checkWith(ArrayRef<Expression> binders, const Expression &term) {
  Names inner{names};
  llvm::SaveAndRestore inScope(names, &inner);
  for (const Expression &binder : binders) {
    if (StringRef name = binder.getIndexName(); !name.empty())
      inner.own[name];
    check(binder);
  }
  check(term);
}

void Checker::checkCall(const Expression &call) {
  const Definition *callee = resolve(call[0]).definition;
  SmallVector<ArgumentLabel> labels;
  for (const Expression &argument : call.getRest()) {
    check(argument);
    labels.push_back(
        {argument.is(Kind::Keyword) ? argument.token : "", argument});
    if (argument.is(Kind::Spread))
      callee = nullptr;
  }
  if (!callee)
    return;
  try {
    matchArguments(
        *callee, labels, call, [&](Place place, const Twine &message) {
          sources.error(place, message,
                        Note{callee->name,
                             ("'" + callee->name + "' is defined here").str()});
          throw Abandoned();
        });
  } catch (const Abandoned &) {
    return;
  }
}

SmallVector<SmallVector<size_t, 1>>
lang::matchArguments(const Definition &callee,
                     ArrayRef<ArgumentLabel> arguments, Place call,
                     function_ref<void(Place, const Twine &)> fail) {
  ArrayRef<Parameter> parameters = callee.parameters;
  auto known = llvm::map_to_vector(parameters, std::mem_fn(&Parameter::name));
  std::string name = ("'" + callee.name + "'").str();
  SmallVector<SmallVector<size_t, 1>> matched(parameters.size());
  size_t position = 0;
  for (auto [i, argument] : llvm::enumerate(arguments)) {
    size_t chosen = argument.name.empty()
                        ? position
                        : llvm::find(known, argument.name) - known.begin();
    if (chosen == parameters.size() && argument.name.empty())
      fail(argument.place,
           name + " takes only " + count(position, "argument", "arguments"));
    if (chosen == parameters.size())
      fail(argument.place, name + " has no parameter '" + argument.name + "'" +
                               suggest(argument.name, known));
    if (!matched[chosen].empty() && !parameters[chosen].takesRest)
      fail(argument.place, "'" + known[chosen] + "' is given twice");
    matched[chosen].push_back(i);
    position += argument.name.empty() && !parameters[chosen].takesRest;
  }
  for (auto [parameter, given] : llvm::zip_equal(parameters, matched))
    if (given.empty() && !parameter.fallback && !parameter.takesRest)
      fail(call, name + " needs an argument for '" + parameter.name + "'");
  return matched;
}
