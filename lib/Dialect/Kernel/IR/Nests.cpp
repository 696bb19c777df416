// Reads and rewrites the loops of a kernel and the formulas inside them.

#include "dlc/Dialect/Kernel/IR/Nests.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace dlc;
using namespace dlc::kernel;

SmallVector<Loop> kernel::getLoops(Nest nest) {
  SmallVector<Loop> loops;
  for (auto [id, extent] : llvm::zip(nest.getIndices(), nest.getExtents()))
    loops.push_back({static_cast<unsigned>(id), extent});
  return loops;
}

void kernel::setLoops(Nest nest, ArrayRef<Loop> loops) {
  nest.setIndices(llvm::map_to_vector(
      loops, [](const Loop &loop) { return static_cast<int32_t>(loop.id); }));
  nest.setExtents(getExtents(loops));
}

Shape kernel::getIndices(ArrayRef<Loop> loops) {
  return llvm::map_to_vector<4>(loops, [](const Loop &loop) {
    return loop.extent == 1 ? Dim(0) : loop.index();
  });
}

Shape kernel::getExtents(ArrayRef<Loop> loops) {
  return llvm::map_to_vector<4>(loops, std::mem_fn(&Loop::extent));
}

SmallVector<Loop> kernel::getLoopsInScope(Operation *op) {
  SmallVector<Loop> loops;
  if (auto parent = op->getParentOfType<Nest>())
    loops = getLoopsInScope(parent);
  if (auto nest = dyn_cast<Nest>(op))
    loops.append(getLoops(nest));
  return loops;
}

IndexRanges kernel::getRanges(ArrayRef<Loop> loops) {
  IndexRanges ranges;
  for (const Loop &loop : loops)
    ranges[loop.id] = loop.extent;
  return ranges;
}

Dim kernel::getTripCount(ArrayRef<Loop> loops) {
  return product(getExtents(loops));
}

Dim kernel::atFirstIteration(const Dim &formula) {
  return substitute(formula, [](const Atom &atom) {
    return atom.kind == Atom::Kind::Index ? std::optional<Dim>(0)
                                          : std::nullopt;
  });
}

unsigned kernel::getFreshIndex(Operation *op) {
  unsigned fresh = 0;
  op->getParentOfType<FuncOp>().walk([&](Nest nest) {
    for (unsigned id : nest.getIndices())
      fresh = std::max(fresh, id + 1);
  });
  return fresh;
}

void kernel::forEachFormula(Operation *root,
                            function_ref<void(const Dim &)> visit) {
  root->walk([&](Operation *op) {
    for (mlir::NamedAttribute attribute : op->getAttrDictionary()) {
      if (auto dim = dyn_cast<DimAttr>(attribute.getValue()))
        visit(dim.getValue());
      if (auto dims = dyn_cast<DimsAttr>(attribute.getValue()))
        llvm::for_each(dims.getValue(), visit);
    }
  });
}

void kernel::substituteIndices(Operation *root, const IndexMap &values) {
  MLIRContext *context = root->getContext();
  root->walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    // Extents go first, since they are the ranges for all that follows.
    if (auto nest = dyn_cast<Nest>(op))
      nest.setExtents(
          llvm::map_to_vector(nest.getExtents(), [&](const Dim &extent) {
            return dlc::substituteIndices(extent, values);
          }));
    for (mlir::NamedAttribute attribute : op->getAttrDictionary())
      if (auto dim = dyn_cast<DimAttr>(attribute.getValue()))
        op->setAttr(
            attribute.getName(),
            DimAttr::get(context, dlc::substituteIndices(
                                             dim.getValue(), values,
                                             getRanges(getLoopsInScope(op)))));
  });
}

SmallVector<Access, 2> kernel::getAccesses(Operation *op) {
  using Accesses = SmallVector<Access, 2>;
  return llvm::TypeSwitch<Operation *, Accesses>(op)
      .Case<LoadOp, StoreOp>([](auto access) -> Accesses {
        return {{access.getBuffer(), access.getOffset()}};
      })
      .Case([](DotOp dot) -> Accesses {
        return {{dot.getLhs(), dot.getLhsOffset()},
                {dot.getRhs(), dot.getRhsOffset()}};
      })
      .Case([](AttendOp attend) -> Accesses {
        return {{attend.getValues(), attend.getOffset()}};
      })
      .Default(Accesses());
}

Dim kernel::linearize(ArrayRef<Dim> index, ArrayRef<Dim> shape) {
  Dim offset;
  for (auto [position, size] : llvm::zip_equal(index, shape))
    offset = offset * size + position;
  return offset;
}

Shape kernel::delinearize(const Dim &offset, ArrayRef<Dim> shape,
                          const IndexRanges &ranges) {
  Shape index;
  Dim outer;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    bool isLeadingUnit = size == 1 && outer == 0;
    Dim quotient =
        isLeadingUnit
            ? 0
            : floorDiv(offset, product(shape.drop_front(axis + 1)), ranges);
    index.push_back(quotient - std::exchange(outer, quotient) * size);
  }
  return index;
}

IndexMap kernel::expressInOneLoop(ArrayRef<Loop> loops, const Loop &merged) {
  Shape extents = getExtents(loops);
  IndexMap values;
  for (auto [loop, value] : llvm::zip(
           loops, delinearize(merged.index(), extents, getRanges(merged))))
    values[loop.id] = value;
  return values;
}

bool kernel::isWritten(Value buffer) {
  return llvm::any_of(buffer.getUsers(), llvm::IsaPred<StoreOp, SortOp>);
}

bool kernel::orientFactors(ForOp nest, DotOp dot) {
  if (nest.getIndices().empty())
    return false;
  Access lhs = getAccesses(dot).front();
  Access rhs = getAccesses(dot).back();
  bool lhsChanges = lhs.offset.usesIndex(nest.getIndices().back());
  if (lhsChanges == rhs.offset.usesIndex(nest.getIndices().back()))
    return false;
  if (lhsChanges) {
    dot->setOperands({rhs.buffer, lhs.buffer});
    dot.setLhsOffset(rhs.offset);
    dot.setRhsOffset(lhs.offset);
    if (mlir::Region &term = dot.getTerm(); !term.empty()) {
      Value first = term.getArgument(0);
      first.replaceAllUsesWith(
          term.addArgument(first.getType(), first.getLoc()));
      term.eraseArgument(0);
    }
  }
  return true;
}

void kernel::mergeRows(ForOp nest, ArrayRef<Dim> right) {
  SmallVector<Loop> all = getLoops(nest), loops, rows;
  for (const Loop &loop : ArrayRef(all).drop_back()) {
    auto changes = [&](const Dim &offset) { return offset.usesIndex(loop.id); };
    (llvm::any_of(right, changes) ? loops : rows).push_back(loop);
  }
  Loop row{getFreshIndex(nest), getTripCount(rows)};
  loops.append({row, all.back()});
  setLoops(nest, loops);
  substituteIndices(nest, expressInOneLoop(rows, row));
}
