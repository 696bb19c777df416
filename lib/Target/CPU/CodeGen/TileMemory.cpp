// Loads and stores for the instances of a tile.

#include "TileEmitter.h"
#include "dlc/Target/Common/Number.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <set>

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
namespace vector = mlir::vector;
using mlir::VectorType;

/// A boolean takes a byte.
static Type getMemoryType(Type type) {
  return type.isInteger(1) ? mlir::IntegerType::get(type.getContext(), 8)
                           : type;
}

/// LLVM promotes it, so a running total does not wait for a store and a load.
Value TileEmitter::allocateRegister(Type type) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(call.getParentBlock());
  return LLVM::AllocaOp::create(builder, scratch.getType(), getMemoryType(type),
                                arith::ConstantIntOp::create(builder, 1, 64));
}

TileEmitter::Place TileEmitter::locate(const Access &access, Value shift,
                                       const Tile &tile,
                                       const Instance &instance) {
  Place place{instance.values.at(access.buffer), getScalarType(access.buffer),
              resolve(access.offset, instance), 0,
              shift ? instance.values.at(shift) : nullptr};
  if (tile.lanes.width == 1)
    return place;

  Dim lane = formulas.getLanes(tile.lanes.width);
  std::optional<Dim> stride = place.offset.getStride(lane.asAtom()->id);
  // One address for all lanes may still be past the end if all are masked.
  bool mayNotExist = instance.mask && access.offset.usesIndex(tile.lanes.index);
  if (!stride || place.shiftVaries() || (stride == 0 && mayNotExist))
    place.stride.reset();
  else
    place.stride = stride;
  if (!place.stride)
    place.spread = getSpread(place.offset, lane.asAtom()->id);
  place.offset -= place.stride ? *stride * lane : place.spread;
  if (place.stride != 0)
    place.mask = instance.mask;
  return place;
}

Value TileEmitter::advance(Value address, const Place &place, Value elements) {
  auto vector = dyn_cast<VectorType>(elements.getType());
  return LLVM::GEPOp::create(
      builder, vector ? vector.clone(address.getType()) : address.getType(),
      getMemoryType(place.elementType), address, elements);
}

/// What all lanes share.
Value TileEmitter::emitAddress(const Place &place) {
  Value address = formulas.emitAddress(
      place.buffer, getMemoryType(place.elementType), place.offset);
  return place.shift && !place.shiftVaries()
             ? advance(address, place, place.shift)
             : address;
}

/// How far each lane lies beyond that.
Value TileEmitter::emitOffsets(const Place &place, Lanes lanes) {
  Dim spread = place.stride ? *place.stride * formulas.getLanes(lanes.width)
                            : place.spread;
  Value offsets = broadcastLike(builder, formulas.emit(spread),
                                getTileType(builder.getI64Type(), lanes));
  return place.shiftVaries()
             ? builder.createOrFold<arith::AddIOp>(place.shift, offsets)
             : offsets;
}

Value TileEmitter::getMask(const Place &place, Lanes lanes) {
  if (place.mask)
    return place.mask;
  return broadcastLike(builder, arith::ConstantIntOp::create(builder, 1, 1),
                       getTileType(builder.getI1Type(), lanes));
}

/// Null unless the lanes lie near each other, at known distances. Only their
/// own elements are read.
Value TileEmitter::loadAndShuffle(const Place &place, Lanes lanes) {
  if (!place.isScattered() || place.shift)
    return nullptr;
  Dim lane = formulas.getLanes(lanes.width),
      offset = place.offset + place.spread + place.stride.value_or(0) * lane;
  auto near =
      getNearOffsets(offset, lane.asAtom()->id, lanes.width, place.elementType);
  if (!near)
    return nullptr;
  // Starting at a whole vector, neighbouring loads cross no more cache lines
  // than they must.
  Dim first = substituteIndices(offset, {{lane.asAtom()->id, 0}});
  auto [least, most] = std::ranges::minmax(*near);
  int64_t slack = llvm::mod(first.getConstantTerm() + least, lanes.width);
  auto length =
      static_cast<int64_t>(llvm::alignTo(most - least + 1, lanes.width));
  if (most - least + slack < length)
    least -= slack;
  // The first lane that reads an element is the last to be masked.
  SmallVector<int64_t> readers(length, lanes.width);
  for (int64_t number : llvm::reverse(llvm::seq(lanes.width)))
    readers[(*near)[number] -= least] = number;
  Value mask = getMask(place, lanes);
  Value none =
      arith::ConstantOp::create(builder, builder.getZeroAttr(mask.getType()));
  Place span{place.buffer,
             place.elementType,
             first + least,
             1,
             nullptr,
             builder.createOrFold<vector::ShuffleOp>(mask, none, readers)};
  Value elements = load(span, {lanes.index, length});
  return vector::ShuffleOp::create(builder, elements, elements, *near);
}

Value TileEmitter::loadEachLane(Value address, const Place &place,
                                Value offsets) {
  Type type = getMemoryType(place.elementType);
  auto lanes = cast<VectorType>(offsets.getType());
  Value result = LLVM::PoisonOp::create(builder, lanes.clone(type));
  for (int64_t lane : llvm::seq(lanes.getNumElements())) {
    Value offset = builder.createOrFold<vector::ExtractOp>(offsets, lane);
    Value element = LLVM::LoadOp::create(
        builder, type, advance(address, place, offset), getByteWidth(type));
    result = vector::InsertOp::create(builder, element, result, lane);
  }
  return result;
}

/// Lanes whose places are worked out as the kernel runs often turn out to be
/// neighbours: within a padded row, or where a size does not broadcast.
Value TileEmitter::gather(const Place &place, Lanes lanes) {
  Type type = getTileType(getMemoryType(place.elementType), lanes);
  unsigned alignment = getByteWidth(place.elementType);
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  Value mask = getMask(place, lanes), address = emitAddress(place);
  Number offsets(builder, emitOffsets(place, lanes));
  Dim lane = formulas.getLanes(lanes.width);
  unsigned id = lane.asAtom()->id;
  bool isRun = isClampedRun(place.spread, id) && !place.shiftVaries();
  auto loadEach = [&]() -> Value {
    // A run is seldom cut, and a mask would need a branch for each lane.
    if (target.getSlowGathers() && !isRun && !place.mask)
      return loadEachLane(address, place, offsets);
    return LLVM::masked_gather::create(
        builder, type, advance(address, place, offsets), mask, zero, alignment);
  };
  if (place.stride && place.stride->isConstant())
    return loadEach();

  auto getOffset = [&](int64_t number) {
    return offsets.lift(formulas.emit(substituteIndices(
        place.spread + place.stride.value_or(0) * lane, {{id, number}})));
  };
  // The two ends tell, unless the lanes between them could be anywhere.
  bool endsTell = place.stride || isRun;
  Value first = endsTell ? Value(getOffset(0))
                         : vector::ExtractOp::create(builder, offsets, 0);
  Number isApart =
      endsTell
          ? !(getOffset(lanes.width - 1) - first).equals(lanes.width - 1)
          : (!(offsets - formulas.emit(lane))
                  .equals(broadcastLike(builder, first, offsets.getType()))) &
                mask;
  auto branch = mlir::scf::IfOp::create(builder, type, isApart.any(),
                                        /*withElseRegion=*/true);
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  mlir::scf::YieldOp::create(builder, loadEach());
  builder.setInsertionPointToStart(branch.elseBlock());
  Value row = LLVM::MaskedLoadOp::create(
      builder, type, advance(address, place, first), mask, zero, alignment);
  mlir::scf::YieldOp::create(builder, row);
  return branch.getResult(0);
}

Value TileEmitter::load(const Place &place, Lanes lanes) {
  if (Value shuffled = loadAndShuffle(place, lanes))
    return shuffled;
  Type type = getTileType(getMemoryType(place.elementType),
                          place.stride == 0 ? Lanes() : lanes);
  auto getZero = [&]() -> Value {
    return arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  };
  unsigned alignment = getByteWidth(place.elementType);
  Value value;
  if (place.isScattered()) {
    value = gather(place, lanes);
  } else if (Value address = emitAddress(place); place.mask) {
    value = LLVM::MaskedLoadOp::create(builder, type, address, place.mask,
                                       getZero(), alignment);
  } else {
    value = LLVM::LoadOp::create(builder, type, address, alignment);
  }
  if (!place.elementType.isInteger(1))
    return value;
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, value,
                               getZero());
}

Value TileEmitter::loadGroups(Place place, int64_t bits, Lanes lanes) {
  Type word = builder.getIntegerType(bits);
  if (place.stride == 0)
    return broadcastLike(builder,
                         LLVM::LoadOp::create(builder, word, emitAddress(place),
                                              /*alignment=*/1),
                         getTileType(word, lanes));
  // Packing has aligned the groups.
  int64_t size =
      bits / 8 / getByteWidth(std::exchange(place.elementType, word));
  place.offset = floorDiv(place.offset + place.spread, size);
  if (place.stride)
    place.stride = floorDiv(*place.stride, size);
  else
    place.offset -= place.spread =
        getSpread(place.offset, formulas.getLanes(lanes.width).asAtom()->id);
  return load(place, lanes);
}

/// With few rows, the instructions between two loads fill the processor's
/// window, and too few cache misses overlap.
void TileEmitter::prefetchStream(DotOp dot, const Tile &tile) {
  constexpr size_t fewRows = 4;
  Access rhs = getAccesses(dot).back();
  Type element = getScalarType(rhs.buffer);
  int64_t line = cacheLineBytes / getByteWidth(element);
  std::set<Dim, DimLess> lines;
  std::map<Dim, size_t, DimLess> uses;
  for (const Instance &instance : tile.instances) {
    Place place = locate(rhs, nullptr, tile, instance);
    if (!place.stride ||
        ++uses[place.offset] > fewRows * 8 / dot.getFieldBits())
      return;
    lines.insert(place.offset - mod(place.offset.getConstantTerm(), line));
  }
  for (const Dim &offset : lines)
    prefetchAhead(
        {tile.instances.front().values.at(rhs.buffer), element, offset, 1}, 1);
}

void TileEmitter::prefetchAhead(const Place &place, int64_t elements) {
  constexpr int64_t distance = 4096;
  int64_t bytes = getByteWidth(place.elementType);
  for (int64_t done = 0; place.stride && done < elements * bytes;
       done += cacheLineBytes)
    LLVM::Prefetch::create(
        builder,
        formulas.emitAddress(place.buffer, place.elementType,
                             place.offset + (distance + done) / bytes),
        /*rw=*/0, /*hint=*/3, /*cache=*/1);
}

static bool isFirstLaneOnly(Value mask) {
  mlir::DenseIntElementsAttr lanes;
  return mask && mlir::matchPattern(mask, mlir::m_Constant(&lanes)) &&
         llvm::count(lanes.getValues<bool>(), true) == 1;
}

void TileEmitter::store(Value value, const Place &place, Lanes lanes) {
  Type type = getTileType(getMemoryType(place.elementType),
                          place.stride == 0 ? Lanes() : lanes);
  value = broadcastLike(builder, value, type);
  if (place.elementType.isInteger(1))
    value = arith::ExtUIOp::create(builder, type, value);
  unsigned alignment = getByteWidth(place.elementType);
  Value address = emitAddress(place);
  if (place.isScattered()) {
    address = advance(address, place, emitOffsets(place, lanes));
    LLVM::masked_scatter::create(builder, value, address, getMask(place, lanes),
                                 alignment);
  }
  // LLVM 22 forgets a truncation before a masked store of one lane.
  else if (isFirstLaneOnly(place.mask))
    LLVM::StoreOp::create(builder, vector::ExtractOp::create(builder, value, 0),
                          address, alignment);
  else if (place.mask)
    LLVM::MaskedStoreOp::create(builder, value, address, place.mask, alignment);
  else
    LLVM::StoreOp::create(builder, value, address, alignment);
}
