// Loads and stores for the instances of a tile.

#include "TileEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <set>

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;
namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;
using mlir::VectorType;

/// A boolean takes a byte.
static Type getMemoryType(Type type) {
  return type.isInteger(1) ? mlir::IntegerType::get(type.getContext(), 8)
                           : type;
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
  bool shiftVaries = place.shift && isa<VectorType>(place.shift.getType());
  // One address for all lanes may still be past the end if all are masked.
  bool mayNotExist = instance.mask && access.offset.usesIndex(tile.lanes.index);
  if (!stride || shiftVaries || (stride == 0 && mayNotExist))
    place.stride.reset();
  else
    place.stride = stride;
  if (place.stride)
    place.offset -= *stride * lane;
  if (place.stride != 0)
    place.mask = instance.mask;
  return place;
}

/// One address if the lanes are equal or contiguous, else one for each lane.
Value TileEmitter::emitAddresses(const Place &place, Lanes lanes) {
  Type type = getMemoryType(place.elementType);
  auto advance = [&](Value base, Value step) -> Value {
    auto vector = dyn_cast<VectorType>(step.getType());
    Type pointer = mlir::getElementTypeOrSelf(base);
    return LLVM::GEPOp::create(builder,
                               vector ? vector.clone(pointer) : base.getType(),
                               type, base, step);
  };

  Value address = place.buffer;
  Dim spread = place.offset;
  if (place.stride) {
    address = formulas.emitAddress(place.buffer, type, place.offset);
    if (place.stride == 0 || place.stride == 1)
      return place.shift ? advance(address, place.shift) : address;
    spread = *place.stride * formulas.getLanes(lanes.width);
  }
  address =
      advance(address, broadcastLike(builder, formulas.emit(spread),
                                     getTileType(builder.getI64Type(), lanes)));
  return place.shift ? advance(address, place.shift) : address;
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
  mlir::DenseIntElementsAttr mask;
  if (place.stride == 0 || place.stride == 1 || place.shift ||
      (place.mask && !mlir::matchPattern(place.mask, mlir::m_Constant(&mask))))
    return nullptr;
  Dim lane = formulas.getLanes(lanes.width),
      offset = place.offset + place.stride.value_or(0) * lane;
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
  SmallVector<bool> isRead(length);
  for (auto [number, position] : llvm::enumerate(*near))
    isRead[position -= least] |= !mask || mask.getValues<bool>()[number];

  auto type = VectorType::get(length, builder.getI1Type());
  Place span{place.buffer,
             place.elementType,
             first + least,
             1,
             nullptr,
             arith::ConstantOp::create(
                 builder, mlir::DenseElementsAttr::get(type, isRead))};
  Value elements = load(span, {lanes.index, length});
  return mlir::vector::ShuffleOp::create(builder, elements, elements, *near);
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
  Value address = emitAddresses(place, lanes);
  Value value;
  if (isa<VectorType>(address.getType())) {
    Value mask = getMask(place, lanes);
    value = LLVM::masked_gather::create(builder, type, address, mask, getZero(),
                                        alignment);
  } else if (place.mask) {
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
                         LLVM::LoadOp::create(builder, word,
                                              emitAddresses(place, lanes),
                                              /*alignment=*/1),
                         getTileType(word, lanes));
  // Packing has aligned the groups.
  int64_t size =
      bits / 8 / getByteWidth(std::exchange(place.elementType, word));
  place.offset = floorDiv(place.offset, size);
  if (place.stride)
    place.stride = floorDiv(*place.stride, size);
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
  Value address = emitAddresses(place, lanes);
  if (isa<VectorType>(address.getType()))
    LLVM::masked_scatter::create(builder, value, address, getMask(place, lanes),
                                 alignment);
  // LLVM 22 forgets a truncation before a masked store of one lane.
  else if (isFirstLaneOnly(place.mask))
    LLVM::StoreOp::create(builder,
                          mlir::vector::ExtractOp::create(builder, value, 0),
                          address, alignment);
  else if (place.mask)
    LLVM::MaskedStoreOp::create(builder, value, address, place.mask, alignment);
  else
    LLVM::StoreOp::create(builder, value, address, alignment);
}

/// What `count` strided loads would give, each starting one element after the
/// last: contiguous loads, transposed by repeated perfect shuffles.
Values TileEmitter::loadTransposed(Place corner, int64_t count, Lanes lanes) {
  Dim stride = *std::exchange(corner.stride, 1);
  Value rowsThatExist = corner.mask;
  Value columns = makeSlots(0, count, lanes.width, count).front().mask;
  Values rows;
  for (int64_t row : llvm::seq(lanes.width)) {
    corner.mask = columns;
    if (rowsThatExist) {
      Value exists =
          builder.createOrFold<mlir::vector::ExtractOp>(rowsThatExist, row);
      corner.mask = builder.createOrFold<arith::AndIOp>(
          broadcastLike(builder, exists, rowsThatExist.getType()),
          getMask(corner, lanes));
      // A load from an unmapped page is very slow, even with all lanes masked.
      corner.shift = builder.createOrFold<arith::SelectOp>(
          exists, formulas.emit(stride * row), formulas.emit(0));
    }
    rows.push_back(load(corner, lanes));
    if (!rowsThatExist)
      corner.offset += stride;
  }

  int64_t half = lanes.width / 2;
  std::array<SmallVector<int64_t>, 2> shuffles;
  for (int64_t lane : llvm::seq(lanes.width))
    shuffles[lane / half].append({lane, lane + lanes.width});
  for (int64_t round = 1; round < lanes.width; round *= 2) {
    Values previous = std::exchange(rows, {});
    for (int64_t row : llvm::seq(half))
      for (ArrayRef<int64_t> shuffle : shuffles)
        rows.push_back(mlir::vector::ShuffleOp::create(
            builder, previous[row], previous[row + half], shuffle));
  }
  return rows;
}

Values TileEmitter::loadAll(const Access &access, Value shift,
                            const Tile &tile) {
  SmallVector<Place> places;
  // The instances whose loads could be transposed, by their offsets.
  std::map<Dim, size_t, DimLess> strided;
  for (const Instance &instance : tile.instances) {
    const Place &place =
        places.emplace_back(locate(access, shift, tile, instance));
    if (place.stride && place.stride != 0 && place.stride != 1 && !place.shift)
      strided[place.offset] = places.size() - 1;
  }

  Values values(places.size());
  for (auto [value, place] : llvm::zip(values, places)) {
    if (value)
      continue;
    SmallVector<size_t> neighbours;
    while (std::ssize(neighbours) < tile.lanes.width) {
      auto next = strided.find(place.offset + std::ssize(neighbours));
      if (next == strided.end() || places[next->second].mask != place.mask ||
          places[next->second].stride != place.stride ||
          places[next->second].buffer != place.buffer)
        break;
      neighbours.push_back(next->second);
    }
    if (neighbours.size() < 2) {
      value = load(place, tile.lanes);
      continue;
    }
    Values columns = loadTransposed(place, std::ssize(neighbours), tile.lanes);
    for (auto [neighbour, column] : llvm::zip(neighbours, columns))
      values[neighbour] = column;
    value = columns.front();
  }
  return values;
}
