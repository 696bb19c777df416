// Gathers rows from a table's packed copy.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "dlc/Dialect/Program/IR/Launches.h"
#include "dlc/Dialect/Program/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

namespace dlc::program {
#define GEN_PASS_DEF_SHARETABLESPASS
#include "dlc/Dialect/Program/Transforms/Passes.h.inc"
} // namespace dlc::program

using namespace dlc;
using namespace dlc::kernel;
using program::FoldOp;
using program::Launch;
namespace arith = mlir::arith;

namespace {
/// A fold that copies each element of a dense table to another place.
struct Reordering {
  static std::optional<Reordering> match(FoldOp fold);

  Loop row;
  /// Those within a row, the outermost first.
  SmallVector<Loop> columns;
  /// The new offset is the sum of these.
  Dim ofRow, ofColumns;
};
} // namespace

std::optional<Reordering> Reordering::match(FoldOp fold) {
  ForOp nest = fold.getKernel().getNest();
  auto store = dyn_cast<StoreOp>(nest.getBody()->back());
  auto load = store ? store.getValue().getDefiningOp<LoadOp>() : nullptr;
  if (!load || fold.getSources().size() != 1)
    return std::nullopt;
  SmallVector<Loop> loops = getLoops(nest);
  auto getStride = [&](const Loop &loop) {
    return load.getOffset().getStride(loop.id).value_or(0).getConstantTerm();
  };
  llvm::sort(loops, [&](const Loop &lhs, const Loop &rhs) {
    return std::pair(getStride(lhs), lhs.id) >
           std::pair(getStride(rhs), rhs.id);
  });
  if (load.getOffset() != linearize(getIndices(loops), getExtents(loops)))
    return std::nullopt;

  Reordering found{loops.front(), {loops.begin() + 1, loops.end()}};
  found.ofColumns = substituteIndices(store.getOffset(), {{found.row.id, 0}});
  found.ofRow = store.getOffset() - found.ofColumns;
  for (const Term &term : found.ofRow.getTerms()) {
    const Atom &atom = *term.factors.front();
    if (term.factors.size() != 1 || (Dim(atom) != found.row.index() &&
                                     (atom.kind != Atom::Kind::FloorDiv ||
                                      atom.operands[0] != found.row.index())))
      return std::nullopt;
  }
  return found;
}

/// The row that a load picks by data, or null.
static Value matchRow(Operation *op, const Reordering &table) {
  auto load = dyn_cast<LoadOp>(op);
  Dim length = getTripCount(table.columns);
  Value row;
  llvm::APInt stride;
  return load && load.getShift() &&
                 matchPattern(
                     load.getShift(),
                     mlir::m_Op<arith::MulIOp>(mlir::matchers::m_Any(&row),
                                               mlir::m_ConstantInt(&stride))) &&
                 length == stride.getSExtValue() &&
                 provablyLessEqual(load.getOffset() + 1, length,
                                   getRanges(getLoopsInScope(load)))
             ? row
             : nullptr;
}

static void redirect(LoadOp load, const Reordering &table, Value packed) {
  mlir::ImplicitLocOpBuilder b(load.getLoc(), load);
  auto constant = [&](int64_t number) -> Value {
    return arith::ConstantIntOp::create(b, number, 64);
  };
  Value row = matchRow(load, table), shift = constant(0);
  for (const Term &term : table.ofRow.getTerms()) {
    ArrayRef<Dim> operands = term.factors.front()->operands;
    Value factor = operands.empty()
                       ? row
                       : arith::DivUIOp::create(
                             b, row, constant(operands[1].getConstantTerm()));
    shift = b.createOrFold<arith::AddIOp>(
        arith::MulIOp::create(b, factor, constant(term.coefficient)), shift);
  }
  IndexRanges ranges = getRanges(getLoopsInScope(load));
  IndexMap columns;
  for (auto [loop, index] : llvm::zip_equal(
           table.columns,
           delinearize(load.getOffset(), getExtents(table.columns), ranges)))
    columns[loop.id] = index;
  load.setOffset(substituteIndices(table.ofColumns, columns, ranges));
  load.getShiftMutable().assign(shift);
  load.getBufferMutable().assign(packed);
}

namespace {
struct ShareTablesPass : program::impl::ShareTablesPassBase<ShareTablesPass> {
  void runOnOperation() override {
    auto visit = [](Launch launch, mlir::SymbolTable &) {
      for (Value table : llvm::to_vector(launch.op.getBuffers())) {
        auto folds =
            llvm::filter_to_vector(table.getUsers(), llvm::IsaPred<FoldOp>);
        std::optional<Reordering> order =
            folds.empty() ? std::nullopt
                          : Reordering::match(cast<FoldOp>(folds.front()));
        auto loads = llvm::to_vector(launch.getArgument(table).getUsers());
        if (!order || !llvm::all_of(loads, [&](Operation *op) {
              return matchRow(op, *order);
            }))
          continue;
        for (Operation *load : loads)
          redirect(cast<LoadOp>(load), *order,
                   launch.getArgument(folds.front()->getResult(0)));
        launch.dropUnusedArguments();
      }
    };
    if (failed(program::forEachLaunch(getOperation(), visit)))
      signalPassFailure();
  }
};
} // namespace
