// Sequences, and how they and optionals pass through control flow.

#include "Datum.h"
#include "Refusal.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

Dim Sequence::getLength() const {
  return table && packedRank
             ? floorDiv(getShape(table).front(), *packedRank + 1)
             : std::ssize(list);
}

std::optional<int64_t> Sequence::getRank() const {
  return list.empty() ? packedRank : graph::getRank(list.front());
}

static void checkRanks(std::optional<int64_t> lhs, std::optional<int64_t> rhs) {
  if (lhs && rhs && lhs != rhs)
    refuse("the tensors of a sequence must have one rank if data decides which "
           "is where");
}

Sequence Sequence::pack(GraphBuilder &b) const {
  if (table)
    return *this;
  SmallVector<Value> parts = {b.broadcastTo(b.scalar(elementType, 0), Dim(0))};
  Shape rows;
  for (Value tensor : list) {
    checkRanks(getRank(), graph::getRank(tensor));
    rows.push_back(product(getShape(tensor)));
    parts.push_back(b.reshape(tensor, rows.back()));
    llvm::append_range(rows, getShape(tensor));
  }
  return {elementType,
          {},
          b.concat(parts, 0),
          b.sizes(rows, Dim(std::ssize(rows))),
          getRank()};
}

Value Sequence::getRows(GraphBuilder &b) const {
  return b.reshape(table, {getLength(), packedRank.value_or(0) + 1});
}

/// The elements of a packed sequence's first `count` tensors.
static Dim countElements(GraphBuilder &b, const Sequence &sequence,
                         const Dim &count) {
  if (count == 0 || count == sequence.getLength())
    return count == 0 ? 0 : getShape(sequence.elements).front();
  Value counts = b.slice(sequence.getRows(b), {0, 0}, {1, 1}, {count, 1});
  return b.bind(b.reduce(Combiner::Sum, counts, 0)).front();
}

Value Sequence::at(GraphBuilder &b, const Dim &position) const {
  if (!table && position.isConstant())
    return list[position.getConstantTerm()];
  if (commonShape) {
    Dim count = product(*commonShape);
    return b.reshape(b.sliceAxis(elements, 0, position * count, count),
                     *commonShape);
  }
  // Tensors of one type keep it.
  if (!list.empty() && llvm::all_equal(ValueRange(list).getTypes())) {
    auto rows = llvm::map_to_vector(list, [&](Value tensor) {
      return b.reshape(tensor,
                       getStackedType(1, getTensorType(tensor)).getShape());
    });
    return b.reshape(b.sliceAxis(b.concat(rows, 0), 0, position, 1),
                     getShape(list.front()));
  }
  if (!getRank())
    refuse("the sequence is empty");
  Sequence packed = pack(b);
  Shape shape = b.bind(
      b.slice(packed.getRows(b), {position, 1}, {1, 1}, {1, *getRank()}));
  return b.reshape(b.sliceAxis(packed.elements, 0,
                               countElements(b, packed, position),
                               product(shape)),
                   shape);
}

Sequence Sequence::splice(GraphBuilder &b, const Dim &position, int64_t count,
                          ArrayRef<Value> inserted) const {
  if (!table && position.isConstant()) {
    Sequence result = *this;
    auto *start = result.list.begin() + position.getConstantTerm();
    result.list.insert(result.list.erase(start, start + count),
                       inserted.begin(), inserted.end());
    return result;
  }

  Sequence old = pack(b);
  Sequence result = Sequence{elementType, SmallVector<Value>(inserted)}.pack(b);
  checkRanks(old.packedRank, result.packedRank);
  if (old.packedRank)
    result.packedRank = old.packedRank;
  auto surround = [&](Value middle, Value whole, const Dim &begin,
                      const Dim &end) {
    Value before = b.sliceAxis(whole, 0, 0, begin);
    Value after = b.sliceAxis(whole, 0, end, getShape(whole).front() - end);
    return b.concat({before, middle, after}, 0);
  };
  Dim begin = countElements(b, old, position);
  result.elements =
      surround(result.elements, old.elements, begin,
               count ? countElements(b, old, position + count) : begin);
  int64_t width = result.packedRank.value_or(0) + 1;
  Value whole = b.reshape(old.table, old.getLength() * width);
  result.table = surround(result.table, whole, position * width,
                          (position + count) * width);
  return result;
}

SmallVector<Value> onnx_import::toTensors(GraphBuilder &b,
                                          ArrayRef<Datum> data) {
  SmallVector<Value> tensors;
  for (const Datum &datum : data) {
    if (!datum || datum.isText)
      refuse("a value that a subgraph takes or gives is missing, or a string");
    if (datum.tensor) {
      tensors.push_back(datum.tensor);
      continue;
    }
    Sequence packed = datum.sequence->pack(b);
    tensors.append({packed.elements, packed.table});
  }
  return tensors;
}

Data onnx_import::fromTensors(ArrayRef<Datum> patterns, ValueRange &tensors) {
  Data data;
  for (const Datum &pattern : patterns) {
    if (pattern.tensor)
      data.emplace_back(tensors[0]);
    else
      data.emplace_back(Sequence{pattern.sequence->elementType,
                                 {},
                                 tensors[0],
                                 tensors[1],
                                 pattern.sequence->getRank()},
                        pattern.isOptional);
    tensors = tensors.drop_front(pattern.tensor ? 1 : 2);
  }
  return data;
}

void onnx_import::unify(llvm::MutableArrayRef<Datum> patterns,
                        ArrayRef<Datum> others) {
  for (auto [pattern, other] : llvm::zip(patterns, others)) {
    if (pattern.sequence.has_value() != other.sequence.has_value() ||
        pattern.isOptional != other.isOptional)
      refuse("whether a value is a tensor, a sequence or an optional must be "
             "known when compiling");
    if (!pattern.sequence)
      continue;
    checkRanks(pattern.sequence->getRank(), other.sequence->getRank());
    if (!pattern.sequence->getRank())
      pattern.sequence->packedRank = other.sequence->getRank();
  }
}
