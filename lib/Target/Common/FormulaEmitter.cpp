// Emits formulas, and the loops and branches that they bound.

#include "dlc/Target/Common/FormulaEmitter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace dlc;
using namespace dlc::kernel;
namespace arith = mlir::arith;
namespace scf = mlir::scf;
using mlir::VectorType;

Value kernel::broadcastLike(mlir::ImplicitLocOpBuilder &builder, Value value,
                            Type like) {
  auto vector = dyn_cast<VectorType>(like);
  if (!vector || isa<VectorType>(value.getType()))
    return value;
  return builder.createOrFold<mlir::vector::BroadcastOp>(
      vector.clone(value.getType()), value);
}

FormulaEmitter::FormulaEmitter(mlir::ImplicitLocOpBuilder &builder,
                               std::function<Value(StringRef)> getSymbol)
    : builder(builder), getSymbol(std::move(getSymbol)), scopes(1) {}

Dim FormulaEmitter::bindIndex(Value value, std::optional<Dim> range) {
  unsigned id = depths.size();
  depths.push_back(scopes.size() - 1);
  if (range)
    ranges[id] = *range;
  scopes.back().values[Dim::index(id)] = value;
  return Dim::index(id);
}

Dim FormulaEmitter::bindExclusiveOr(const Dim &lhs, const Dim &rhs) {
  Value left = emit(lhs), right = emit(rhs);
  size_t depth = std::max(getDepth(lhs), getDepth(rhs));
  auto [entry, isNew] = scopes[depth].exclusiveOrs.try_emplace(
      {left, right}, Dim::index(depths.size()));
  if (isNew) {
    depths.push_back(depth);
    scopes[depth].values[entry->second] = emitAt(
        depth, [&] { return arith::XOrIOp::create(builder, left, right); });
  }
  return entry->second;
}

Dim FormulaEmitter::getLanes(int64_t width) {
  auto [entry, isNew] = lanes.try_emplace(width, Dim::index(depths.size()));
  if (isNew) {
    ranges[depths.size()] = width;
    depths.push_back(0);
    scopes.front().values[entry->second] = emitAt(0, [&] {
      return arith::ConstantOp::create(
          builder, mlir::DenseIntElementsAttr::get(
                       VectorType::get(width, builder.getI64Type()),
                       llvm::to_vector(llvm::seq(width))));
    });
  }
  return entry->second;
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

Values FormulaEmitter::fill(mlir::Region &region, function_ref<Values()> body) {
  Operation *op = region.getParentOp();
  mlir::OpBuilder::InsertionGuard guard(builder);
  mlir::Block &block = region.front();
  block.clear();
  builder.setInsertionPointToStart(&block);
  scopes.back().child = op;
  scopes.emplace_back();
  scf::YieldOp::create(builder, body());
  scopes.pop_back();
  scopes.back().child = nullptr;
  return op->getResults();
}

Values
FormulaEmitter::forEach(const Dim &begin, const Dim &end, ValueRange carried,
                        function_ref<Values(const Dim &, ValueRange)> body) {
  if (provablyLessEqual(end, begin + 1, ranges))
    return when(end - begin, carried, [&] { return body(begin, carried); });
  Value first = emit(begin);
  Value last = emit(end);
  auto loop = scf::ForOp::create(builder, first, last, emit(1), carried);
  return fill(loop.getRegion(), [&] {
    return body(bindIndex(loop.getInductionVar(), end),
                loop.getRegionIterArgs());
  });
}

void FormulaEmitter::forEach(const Dim &begin, const Dim &end,
                             function_ref<void(const Dim &)> body) {
  forEach(begin, end, {}, [&](const Dim &index, ValueRange) {
    body(index);
    return Values();
  });
}

void FormulaEmitter::forEachWhile(const Dim &end,
                                  function_ref<Dim(const Dim &)> body) {
  Value limit = emit(end);
  auto loop = scf::WhileOp::create(
      builder, limit.getType(), emit(0),
      [&](mlir::OpBuilder &before, Location loc, ValueRange index) {
        scf::ConditionOp::create(
            before, loc,
            arith::CmpIOp::create(before, loc, arith::CmpIPredicate::slt,
                                  index.front(), limit),
            index);
      },
      /*afterBuilder=*/nullptr);
  fill(loop.getAfter(), [&] {
    Dim index = bindIndex(loop.getAfterArguments().front());
    Dim stops = 1 - min(max(body(index), 0), 1);
    return Values{emit(index + 1 + stops * end)};
  });
}

Values FormulaEmitter::repeat(
    ValueRange first,
    function_ref<std::pair<Values, Values>(ValueRange)> step) {
  auto loop = scf::WhileOp::create(
      builder, first.getTypes(), first, /*beforeBuilder=*/nullptr,
      [](mlir::OpBuilder &after, Location loc, ValueRange values) {
        scf::YieldOp::create(after, loc, values);
      });
  Values results = fill(loop.getBefore(), [&] {
    auto [next, conditions] = step(loop.getBeforeArguments());
    Value any = conditions.pop_back_val();
    for (Value condition : conditions)
      any = arith::OrIOp::create(builder, any, condition);
    scf::ConditionOp::create(builder, any, next);
    return Values();
  });
  loop.getBeforeBody()->back().erase();
  return results;
}

Values FormulaEmitter::when(const Dim &count, ValueRange fallback,
                            function_ref<Values()> body) {
  if (provablyLessEqual(count, 0, ranges))
    return fallback;
  if (provablyLessEqual(1, count, ranges))
    return body();
  Value value = emit(count);
  Value isPositive =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::sgt, value, emit(0));
  auto branch = scf::IfOp::create(builder, fallback.getTypes(), isPositive,
                                  /*withElseRegion=*/!fallback.empty());
  if (!fallback.empty()) {
    mlir::OpBuilder otherwise = branch.getElseBodyBuilder();
    scf::YieldOp::create(otherwise, builder.getLoc(), fallback);
  }
  return fill(branch.getThenRegion(), body);
}

void FormulaEmitter::when(const Dim &count, function_ref<void()> body) {
  when(count, {}, [&] {
    body();
    return Values();
  });
}

//===----------------------------------------------------------------------===//
// Formulas
//===----------------------------------------------------------------------===//

size_t FormulaEmitter::getDepth(const Dim &formula) const {
  size_t depth = 0;
  formula.forEachVariable([&](const Atom &atom) {
    if (atom.kind == Atom::Kind::Index)
      depth = std::max(depth, depths[atom.id]);
  });
  return depth;
}

/// Splits a sum so that the second part is the constant term, or else the
/// terms that change most often.
std::pair<Dim, Dim> FormulaEmitter::splitInnermost(const Dim &formula) const {
  std::vector<Term> terms;
  if (formula.getConstantTerm() == 0)
    llvm::copy_if(formula.getTerms(), std::back_inserter(terms),
                  [&, depth = getDepth(formula)](const Term &term) {
                    return getDepth(Dim(term)) == depth;
                  });
  Dim inner(formula.getConstantTerm(), terms);
  return {formula - inner, inner};
}

Value FormulaEmitter::emitAt(size_t depth, function_ref<Value()> build) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  if (Operation *child = scopes[depth].child)
    builder.setInsertionPoint(child);
  return build();
}

Value FormulaEmitter::emit(const Dim &formula) {
  size_t depth = getDepth(formula);
  Value &value = scopes[depth].values[formula];
  if (!value)
    value = emitAt(depth, [&] { return emitUncached(formula); });
  return value;
}

template <typename Op, typename... Flags>
Value FormulaEmitter::combine(Value lhs, Value rhs, Flags... flags) {
  lhs = broadcastLike(builder, lhs, rhs.getType());
  rhs = broadcastLike(builder, rhs, lhs.getType());
  return Op::create(builder, flags..., lhs, rhs);
}

Value FormulaEmitter::emitUncached(const Dim &formula) {
  if (std::optional<int64_t> constant = formula.asConstant())
    return arith::ConstantIntOp::create(builder, *constant, 64);
  if (const Atom *atom = formula.asAtom())
    return emitAtom(*atom);

  auto [outer, inner] = splitInnermost(formula);
  if (outer == 0) {
    ArrayRef<Term> terms = formula.getTerms();
    outer = Dim(0, terms.take_front((terms.size() + 1) / 2).vec());
    inner = formula - outer;
  }
  if (inner != 0) {
    Value first = emit(outer);
    return combine<arith::AddIOp>(first, emit(inner));
  }

  Term term = formula.getTerms().front();
  const auto *innermost =
      llvm::max_element(term.factors, [&](auto &a, auto &b) {
        return getDepth(Dim(*a)) < getDepth(Dim(*b));
      });
  Value factor = emit(Dim(**innermost));
  term.factors.erase(innermost);
  return combine<arith::MulIOp>(factor, emit(Dim(term)));
}

static bool usesIndices(const Dim &formula) {
  bool found = false;
  formula.forEachVariable(
      [&](const Atom &atom) { found |= atom.kind == Atom::Kind::Index; });
  return found;
}

static Value loadWords(mlir::ImplicitLocOpBuilder &b, Value addresses) {
  namespace LLVM = mlir::LLVM;
  Type words = addresses.getType(),
       pointer = b.getType<LLVM::LLVMPointerType>();
  auto vector = dyn_cast<VectorType>(words);
  if (!vector)
    return LLVM::LoadOp::create(b, words,
                                LLVM::IntToPtrOp::create(b, pointer, addresses),
                                /*alignment=*/sizeof(int64_t));
  Value pointers =
      LLVM::IntToPtrOp::create(b, vector.clone(pointer), addresses);
  return LLVM::masked_gather::create(
      b, words, pointers,
      broadcastLike(b, arith::ConstantIntOp::create(b, 1, 1), words), addresses,
      sizeof(int64_t));
}

Value FormulaEmitter::emitAtom(const Atom &atom) {
  if (atom.kind == Atom::Kind::Symbol)
    return getSymbol(atom.name);
  if (getPrecomputed && !usesIndices(Dim(atom)) && !Dim(atom).readsMemory())
    return getPrecomputed(Dim(atom));
  Value result = emit(atom.operands.front());
  if (atom.kind == Atom::Kind::Load)
    return loadWords(builder, result);
  if (atom.kind == Atom::Kind::FloorDiv) {
    Value divisor = emit(max(atom.operands[1], 1));
    Value quotient = provablyLessEqual(0, atom.operands[0], ranges)
                         ? combine<arith::DivUIOp>(result, divisor)
                         : combine<arith::FloorDivSIOp>(result, divisor);
    // LLVM's strength reduction would repeat the division in inner loops, and
    // then not hoist it for fear of a zero. It cannot see through a freeze.
    return atom.operands[1].isConstant()
               ? quotient
               : mlir::LLVM::FreezeOp::create(builder, quotient);
  }
  for (const Dim &operand : llvm::drop_begin(atom.operands)) {
    Value next = emit(operand);
    if (atom.kind == Atom::Kind::Min)
      result = combine<arith::MinSIOp>(result, next);
    else if (atom.kind == Atom::Kind::Max)
      result = combine<arith::MaxSIOp>(result, next);
    else
      result = arith::SelectOp::create(
          builder,
          combine<arith::CmpIOp>(result, emit(1), arith::CmpIPredicate::eq),
          next, result);
  }
  return result;
}

Value FormulaEmitter::emitAddress(Value base, Type elementType,
                                  const Dim &offset) {
  if (offset == 0)
    return base;
  size_t depth = getDepth(offset);
  if (Value known = scopes[depth].addresses[{base, elementType}][offset])
    return known;
  auto [outer, inner] = splitInnermost(offset);
  Value start = emitAddress(base, elementType, outer);
  Value step = emit(inner);
  return scopes[depth].addresses[{base, elementType}][offset] =
             emitAt(depth, [&] {
               return mlir::LLVM::GEPOp::create(builder, base.getType(),
                                                elementType, start, step);
             });
}
