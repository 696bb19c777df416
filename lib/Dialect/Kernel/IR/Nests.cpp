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
        op->setAttr(attribute.getName(),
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

void kernel::mergeLoops(Nest nest, ArrayRef<Loop> loops, size_t position) {
  Loop merged{getFreshIndex(nest), getTripCount(loops)};
  IndexMap values = expressInOneLoop(loops, merged);
  SmallVector<Loop> remaining = getLoops(nest);
  llvm::erase_if(remaining,
                 [&](const Loop &loop) { return values.contains(loop.id); });
  remaining.insert(remaining.begin() + position, merged);
  setLoops(nest, remaining);
  substituteIndices(nest, values);
}

LogicalResult kernel::verifyTile(Nest nest, ArrayRef<int64_t> tile) {
  if (tile.size() != nest.getIndices().size() ||
      llvm::any_of(tile, [](int64_t size) { return size < 1; }))
    return nest.emitOpError("needs a positive tile for each of its loops");
  if (isOrdered(nest) && llvm::product_of(tile) != 1)
    return nest.emitOpError("is ordered, but has tiles");
  return success();
}

SmallVector<CheckOp> kernel::getChecks(FuncOp function) {
  SmallVector<CheckOp> checks;
  function.walk([&](CheckOp op) { checks.push_back(op); });
  return checks;
}

void kernel::widenLoadedHalf(LoadOp load) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(load->getUses()));
  mlir::ImplicitLocOpBuilder builder(load.getLoc(), load->getNextNode());
  load.getResult().setType(builder.getI16Type());
  Value wide = widenHalf(builder, load, getElementType(load.getBuffer()),
                         builder.getF32Type());
  for (mlir::OpOperand *use : uses)
    use->set(wide);
}
