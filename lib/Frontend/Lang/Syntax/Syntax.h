// The syntax tree. All its text points into the sources.

#ifndef DLC_LIB_FRONTEND_LANG_SYNTAX_SYNTAX_H
#define DLC_LIB_FRONTEND_LANG_SYNTAX_SYNTAX_H

#include "Sources.h"

#include <variant>

namespace dlc::lang {

struct Expression {
  /// Each with its token, and then its operands.
  enum class Kind : uint8_t {
    Absent,
    Integer,
    Float,
    String,
    /// `true`, `false` or `none`.
    Constant,
    Name,
    Ellipsis,
    /// The items, also of a tuple.
    List,
    /// The item, the target and the source.
    Comprehension,
    /// The operator; its operands.
    Unary,
    Binary,
    /// `if`; the value, the condition and the other value.
    Conditional,
    /// The member's name; its owner.
    Member,
    /// The callee and the arguments.
    Call,
    /// The parameter's name; the value.
    Keyword,
    /// `*`; the list.
    Spread,
    /// The base and the subscripts.
    Subscript,
    /// The start, the stop and the step.
    Slice,
    /// The function's name; the indices and the term.
    Reduction
  };

  explicit operator bool() const { return kind != Kind::Absent; }
  operator Place() const { return {token, extent}; }
  bool is(Kind other) const { return kind == other; }
  const Expression &operator[](size_t i) const { return operands[i]; }
  /// The arguments of a call, or the subscripts of a base.
  ArrayRef<Expression> getRest() const {
    return ArrayRef(operands).drop_front();
  }

  /// The `i` of `i` or `i < n`, which declare an index. Empty for all else.
  StringRef getIndexName() const {
    if (is(Kind::Binary) && token == "<" && operands[0].is(Kind::Name))
      return operands[0].token;
    return is(Kind::Name) ? token : "";
  }

  Kind kind = Kind::Absent;
  StringRef token;
  StringRef extent;
  std::vector<Expression> operands;
};

struct Statement;
using Block = std::vector<Statement>;

/// Also a result, which may have no name.
struct Parameter {
  StringRef name;
  Expression type;
  Expression fallback;
  bool takesRest = false;
};

/// Of a function or a model.
struct Definition {
  StringRef name;
  std::vector<Parameter> parameters;
  std::vector<Parameter> results;
  Block body;
  bool isModel = false;
  bool isExported = false;
  /// The compiler has its body.
  bool isPrimitive = false;
};

struct Assignment {
  Expression target;
  /// `=`, `:=`, `+=` and so on.
  StringRef operation;
  Expression value;
};

struct Return {
  StringRef keyword;
  Expression value;
};

struct If {
  Expression condition;
  Block then, otherwise;
};

struct Loop {
  StringRef keyword;
  /// Absent in a `while`, whose source is its condition.
  Expression target;
  Expression source;
  Block body;
  /// The condition of a final `break if`.
  Expression exit;
};

struct Assert {
  Expression condition;
  std::vector<Expression> message;
};

struct File;

struct Import {
  StringRef name;
  /// A name, or a string with a path.
  Expression source;
  const File *file = nullptr;
};

struct Train {
  StringRef keyword;
  Expression model;
  /// Each is a keyword.
  std::vector<Expression> settings;
};

struct Statement : std::variant<Expression, Assignment, Return, If, Loop,
                                Assert, Definition, Import, Train> {
  using variant::variant;
};

struct File {
  Block statements;
};

/// The statements of one kind.
template <typename T, typename Statements>
auto select(Statements &block) {
  return llvm::make_pointee_range(llvm::make_filter_range(
      llvm::map_range(block, [](auto &each) { return std::get_if<T>(&each); }),
      [](auto *found) { return found != nullptr; }));
}

} // namespace dlc::lang

#endif // DLC_LIB_FRONTEND_LANG_SYNTAX_SYNTAX_H
