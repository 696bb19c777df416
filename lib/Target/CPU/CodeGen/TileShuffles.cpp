// Accesses that would be gathers or scatters alone, but that together cover
// whole vectors of memory.

#include "TileEmitter.h"

using namespace dlc;
using namespace dlc::cpu;
using namespace dlc::kernel;
namespace arith = mlir::arith;
namespace vector = mlir::vector;

class TileEmitter::Runs {
public:
  Runs(TileEmitter &emitter, const Access &access, Value shift,
       const Tile &tile) {
    for (const Instance &instance : tile.instances) {
      const Place &place =
          places.emplace_back(emitter.locate(access, shift, tile, instance));
      if (place.stride && place.isScattered() && !place.shift)
        strided[place.offset] = places.size() - 1;
    }
  }

  /// The instances of at most `limit` such places, from `first` on.
  SmallVector<size_t> find(const Place &first, int64_t limit) const {
    SmallVector<size_t> run;
    while (std::ssize(run) < limit) {
      auto next = strided.find(first.offset + std::ssize(run));
      if (next == strided.end() || places[next->second].mask != first.mask ||
          places[next->second].stride != first.stride ||
          places[next->second].buffer != first.buffer)
        break;
      run.push_back(next->second);
    }
    return run;
  }

  /// A run that fills the gaps between the lanes of `first`, or else none.
  SmallVector<size_t> findInterleaved(const Place &first) const {
    int64_t stride = first.stride.value_or(0).asConstant().value_or(0);
    SmallVector<size_t> run =
        find(first, stride <= maxInterleaved ? stride : 0);
    return std::ssize(run) == stride ? run : SmallVector<size_t>();
  }

  SmallVector<Place> places;

private:
  std::map<Dim, size_t, DimLess> strided;
};

/// The one long vector that an interleaved run covers.
TileEmitter::Place TileEmitter::widen(Place first, Lanes lanes) {
  int64_t count = std::exchange(first.stride, 1)->getConstantTerm();
  if (first.mask)
    first.mask = builder.createOrFold<vector::ShuffleOp>(
        first.mask, first.mask,
        llvm::map_to_vector(
            llvm::seq(count * lanes.width),
            [&](int64_t position) { return position / count; }));
  return first;
}

Values TileEmitter::loadInterleaved(const Place &first, Lanes lanes) {
  int64_t count = first.stride->getConstantTerm();
  Value all = load(widen(first, lanes), {lanes.index, count * lanes.width});
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t member) -> Value {
    return vector::ShuffleOp::create(
        builder, all, all,
        llvm::map_to_vector(llvm::seq(lanes.width), [&](int64_t lane) {
          return lane * count + member;
        }));
  });
}

void TileEmitter::storeInterleaved(ValueRange values, const Place &first,
                                   Lanes lanes) {
  auto count = static_cast<int64_t>(values.size());
  Type type = getTileType(first.elementType, lanes);
  Value all = broadcastLike(builder, values.front(), type);
  for (int64_t joined : llvm::seq<int64_t>(1, count))
    all = vector::ShuffleOp::create(
        builder, all, broadcastLike(builder, values[joined], type),
        llvm::to_vector(llvm::seq((joined + 1) * lanes.width)));
  all = vector::ShuffleOp::create(
      builder, all, all,
      llvm::map_to_vector(
          llvm::seq(count * lanes.width), [&](int64_t position) {
            return position % count * lanes.width + position / count;
          }));
  store(all, widen(first, lanes), {lanes.index, count * lanes.width});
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
          builder.createOrFold<vector::ExtractOp>(rowsThatExist, row);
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
        rows.push_back(vector::ShuffleOp::create(
            builder, previous[row], previous[row + half], shuffle));
  }
  return rows;
}

Values TileEmitter::loadAll(const Access &access, Value shift,
                            const Tile &tile) {
  Runs runs(*this, access, shift, tile);
  Values values(runs.places.size());
  for (auto [value, place] : llvm::zip(values, runs.places)) {
    if (value)
      continue;
    Values columns;
    SmallVector<size_t> run = runs.findInterleaved(place);
    if (!run.empty())
      columns = loadInterleaved(place, tile.lanes);
    else if (Value near = loadAndShuffle(place, tile.lanes))
      columns = {near};
    else if ((run = runs.find(place, tile.lanes.width)).size() > 1)
      columns = loadTransposed(place, std::ssize(run), tile.lanes);
    else
      columns = {load(place, tile.lanes)};
    for (auto [member, column] : llvm::zip(run, columns))
      values[member] = column;
    value = columns.front();
  }
  return values;
}

void TileEmitter::storeAll(StoreOp op, const Tile &tile) {
  Runs runs(*this, getAccesses(op).front(), op.getShift(), tile);
  auto getValue = [&](size_t number) {
    return tile.instances[number].values.at(op.getValue());
  };
  DenseSet<size_t> stored;
  for (auto [number, place] : llvm::enumerate(runs.places)) {
    if (stored.contains(number))
      continue;
    SmallVector<size_t> run = runs.findInterleaved(place);
    stored.insert_range(run);
    if (run.empty())
      store(getValue(number), place, tile.lanes);
    else
      storeInterleaved(llvm::map_to_vector(run, getValue), place, tile.lanes);
  }
}
