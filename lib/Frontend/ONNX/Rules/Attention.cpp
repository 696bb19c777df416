// Import rules for attention, and for ONNX Runtime's rotary embeddings. Heads
// are laid out as [batch, heads, tokens, width].

#include "Quantization.h"
#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static int64_t getHeads(Node &node, StringRef name = "num_heads") {
  if (node.getInt(name) < 1)
    refuse("'" + name + "' must be positive");
  return node.getInt(name);
}

/// Takes [batch, tokens, heads * width].
static Expr splitHeads(GraphBuilder &b, Value x, const Dim &heads) {
  ArrayRef<Dim> shape = getShape(expectRank(b, x, 3, "an operand"));
  return {b, b.moveAxis(b.reshape(x, {shape[0], shape[1], heads,
                                      floorDiv(shape[2], heads)}),
                        1, 2)};
}

static Value joinHeads(GraphBuilder &b, Value x) {
  return mergeFrom(b, b.moveAxis(x, 1, 2), 2);
}

/// Gives each of `heads` its group's keys or values.
static Value repeatKV(GraphBuilder &b, Value x, const Dim &heads) {
  Value groups = insertAxis(b, x, 2);
  Shape shared = withSize(getShape(groups), 2, floorDiv(heads, getShape(x)[1]));
  return b.reshape(b.broadcastTo(groups, shared),
                   withSize(getShape(x), 1, heads));
}

namespace {
struct Attended {
  /// The scores as they are multiplied, capped, masked and normalised.
  std::array<Value, 4> scoreSteps;
  Value heads;
};
} // namespace

/// A head's sink is one more score, whose weight goes to no value.
static Value normalizeScores(GraphBuilder &b, Node &node, Value scores) {
  Value sinks = node.getValue("head_sink");
  if (!sinks && node.getInt("smooth_softmax", 0) != 1)
    return b.softmax(scores, 3);
  ArrayRef<Dim> shape = getShape(scores);
  sinks = sinks ? b.reshape(sinks, {shape[1], 1, 1}) : scalarLike(b, scores, 0);
  Value all =
      b.concat({scores, b.broadcastTo(sinks, withSize(shape, 3, 1))}, 3);
  return b.sliceAxis(b.softmax(all, 3), 3, 0, shape[3]);
}

/// `mask` changes the scores, which are [batch, heads, queries, keys].
static Attended attend(GraphBuilder &b, Node &node, Expr queries, Value keys,
                       Value values, function_ref<Expr(Expr)> mask) {
  Dim heads = getShape(queries)[1];
  double scale = node.getFloat("scale", 0);
  auto applyScale = [&](const Expr &x) {
    return scale != 0 ? x * scale
                      : x * (1 / x.lift(getShape(queries)[3]).apply(Fn::Sqrt));
  };
  // A product in 16 bits would round the scaled queries.
  Expr scores(b, b.matmul(b.precision ? queries : applyScale(queries),
                          b.moveAxis(repeatKV(b, keys, heads), 2, 3)));
  scores = b.precision ? applyScale(scores) : scores;
  double cap = node.getFloat("softcap", 0);
  Expr capped = cap > 0 ? (scores / cap).apply(Fn::Tanh) * cap : scores;
  Value bias = node.getValue("attention_bias");
  Value masked =
      mask(bias ? capped + b.broadcastTo(bias, getShape(scores)) : capped);
  Value weights = normalizeScores(b, node, masked);
  return {{scores, capped, masked, weights},
          b.matmul(weights, repeatKV(b, values, heads))};
}

/// The causal mask. `past` keys precede the first query.
static Expr getCausalMask(GraphBuilder &b, ArrayRef<Dim> scores,
                          const auto &past) {
  return iotaAlong(b, scores, 3) <= iotaAlong(b, scores, 2) + past;
}

/// Puts the past keys and values, from input `first` on, before the new ones,
/// and makes the results outputs 1 and 2. Returns how many keys are past.
static Dim joinPast(GraphBuilder &b, Node &node, size_t first,
                    llvm::MutableArrayRef<Expr> parts) {
  Dim fresh = getShape(parts[1])[2];
  for (size_t i : {1, 2}) {
    if (Value past = node.getInput(first + i - 1))
      parts[i] = {b, b.concat({expectRank(b, past, 4,
                                          i == 1 ? "past_key" : "past_value"),
                               parts[i]},
                              2)};
    node.setOutput(i, parts[i]);
  }
  return getShape(parts[1])[2] - fresh;
}

/// Keys past the end of a mask are hidden.
static Expr padMask(GraphBuilder &b, Value mask, ArrayRef<Dim> scores) {
  Shape none(getRank(mask), 0), missing = none;
  if (!missing.empty())
    missing.back() = scores[3] - getShape(mask).back();
  Value padded = b.pad(
      mask, scalarLike(b, mask, getElementType(mask).isFloat() ? -HUGE_VAL : 0),
      none, missing);
  // Only for its checks, since a mask is cheaper in its own shape.
  b.broadcastTo(padded, scores);
  return {b, padded};
}

/// The standard's function takes split heads for joined ones if their number is
/// given, and cannot mask fp16.
static Value importStandardAttention(GraphBuilder &b, Node &node) {
  bool isSplit = getRank(node.getInput()) == 4;
  Type type = getElementType(node.getInput());
  SmallVector<Expr, 3> parts;
  for (size_t i : {0, 1, 2})
    parts.push_back(isSplit ? expectRank(b, node.getInput(i), 4, "an operand")
                            : splitHeads(b, node.getInput(i),
                                         getHeads(node, i ? "kv_num_heads"
                                                          : "q_num_heads")));
  Dim past = joinPast(b, node, 4, parts);
  Shape shape = withSize(getShape(parts[0]), 3, getShape(parts[1])[2]);

  Expr isVisible(b, nullptr), bias(b, nullptr);
  auto intersect = [&](const Expr &mask) {
    isVisible = isVisible ? isVisible & mask : mask;
  };
  if (Expr mask(b, node.getValue("attn_mask")); mask) {
    if (getElementType(mask).isInteger(1))
      intersect(padMask(b, mask, shape));
    else
      intersect(~(bias = padMask(b, mask.to(type), shape)).equals(-HUGE_VAL));
  }
  Expr offset(b, b.sizes(past, {}));
  if (Expr lengths(b, node.getValue("nonpad_kv_seqlen")); lengths) {
    lengths = lengths.reshape({shape[0], 1, 1, 1});
    intersect(iotaAlong(b, shape, 3) < lengths);
    // In a cache that is kept outside, the queries are the last valid tokens.
    if (!node.getInput(4))
      offset = lengths - shape[2];
  }
  Expr age = iotaAlong(b, shape, 2) + offset - iotaAlong(b, shape, 3);
  for (auto [name, sign] :
       {std::pair("left_window_size", 1), {"right_window_size", -1}})
    if (int64_t size = node.getInt(name, -1); size >= 0)
      intersect(age * sign <= size);
    else if (size != -1)
      refuse("'" + Twine(name) + "' must be -1 or more");

  // The causal mask alone leaves each query the first key.
  bool mayHideAll = isVisible != nullptr;
  if (node.getFlag("is_causal"))
    intersect(getCausalMask(b, shape, offset));

  // A query that sees no key gives zeros. Its scores are made finite too, or
  // else its gradients would be NaN.
  Expr seesAny(b, b.scalar(b.getI1Type(), 1));
  if (mayHideAll)
    seesAny = getRank(isVisible) == 0
                  ? isVisible
                  : isVisible.reduce(Combiner::Max, getRank(isVisible) - 1);
  Value masked;
  auto applyMask = [&](Expr scores) {
    masked = scores = bias ? scores + bias : scores;
    if (!isVisible)
      return scores;
    masked = isVisible.select(scores, -HUGE_VAL);
    return isVisible.select(scores, seesAny.select(scores.lift(-HUGE_VAL), 0));
  };
  auto [scoreSteps, heads] =
      attend(b, node, parts[0], parts[1], parts[2].to(type), applyMask);
  scoreSteps[2] = masked;
  scoreSteps[3] = seesAny.select(scoreSteps[3], 0);
  heads = seesAny.select(heads, 0);
  uint64_t mode = node.getInt("qk_matmul_output_mode");
  if (mode >= scoreSteps.size())
    refuse("'qk_matmul_output_mode' must be from 0 to 3");
  if (node.hasOutput(3))
    node.setOutput(3, scoreSteps[mode]);
  return isSplit ? heads : joinHeads(b, heads);
}

/// Which keys count. `mask` is lengths, ends and then starts, or flags.
static Expr findVisible(GraphBuilder &b, Value mask, ArrayRef<Dim> scores) {
  if (getRank(mask) == 2 || getRank(mask) == 3)
    return insertAxis(b, getRank(mask) == 2 ? insertAxis(b, mask, 1) : mask,
                      1) > 0;
  Expr bounds(b,
              alignTo(b, expectRank(b, mask, 1, "the mask").toIndex(), 0, 4));
  Expr key = iotaAlong(b, scores, 3);
  Dim batch = scores[0];
  Dim length = getShape(bounds).front();
  if (length == batch)
    return key < bounds;
  b.require(
      Relation::Eq, (length - batch) * (length - batch * 2), 0,
      "a mask of one axis must have one or two elements for each sequence.");
  bounds = bounds.lift(b.pad(bounds, bounds.lift(0), {0, 0, 0, 0},
                             {max(batch * 2 - length, 0), 0, 0, 0}));
  return (key < bounds.slice(0, 0, batch)) &
         (key >= bounds.slice(0, batch, batch));
}

/// For Attention and MultiHeadAttention, whose masks lower a score.
static Value attendWithMask(GraphBuilder &b, Node &node, const Expr &queries,
                            Value keys, Value values, Value mask,
                            const Dim &past) {
  auto applyMask = [&](Expr scores) {
    ArrayRef<Dim> shape = getShape(scores);
    if (mask)
      scores =
          scores +
          b.broadcastTo(findVisible(b, mask, shape)
                            .select(scores.lift(0),
                                    node.getFloat("mask_filter_value", -10000)),
                        shape);
    if (!node.getFlag("unidirectional"))
      return scores;
    Expr isVisible = getCausalMask(b, shape, past);
    // ONNX Runtime lets the last query see all keys, however many there are.
    if (shape[3] != past + shape[2])
      isVisible = isVisible | (iotaAlong(b, shape, 2) >= shape[2] - 1);
    return isVisible.select(scores, -HUGE_VAL);
  };
  return joinHeads(b, attend(b, node, queries, keys, values, applyMask).heads);
}

/// The input times some columns of the weights, which QAttention has as codes.
static Expr project(GraphBuilder &b, Node &node, const Dim &start,
                    const Dim &width) {
  auto take = [&](Value x) -> Value {
    return x && product(getShape(x)) != 1
               ? b.sliceAxis(x, getRank(x) - 1, start, width)
               : x;
  };
  Value weights = take(node.getInput(1)), scale = node.getValue("input_scale");
  if (!scale)
    return {b, b.matmul(node.getInput(), weights)};
  return multiplyCodes(b, node.getInput(), node.getValue("input_zero_point"),
                       weights, take(node.getValue("weight_zero_point")))
             .to(getElementType(scale)) *
         (Expr(b, scale) * take(node.getValue("weight_scale")));
}

static Value importAttention(GraphBuilder &b, Node &node) {
  for (StringRef name : {"do_rotary", "past_present_share_buffer"})
    if (node.getFlag(name))
      refuse("'" + name + "' is not supported");
  Expr weights = expectRank(b, node.getInput(1), 2, "weights");
  Shape widths = node.has("qkv_hidden_sizes")
                     ? node.getSizes("qkv_hidden_sizes")
                     : Shape(3, floorDiv(getShape(weights)[1], 3));
  checkLength("qkv_hidden_sizes", widths.size(), 3);
  b.require(Relation::Eq, llvm::sum_of(widths, Dim()), getShape(weights)[1],
            "the weights are not those of queries, keys and values");

  SmallVector<Expr, 3> parts;
  Dim start;
  for (const Dim &width : widths) {
    Expr x = project(b, node, start, width);
    if (Value bias = node.getValue("bias"))
      x = x +
          b.sliceAxis(b.reshape(bias, getShape(weights)[1]), 0, start, width);
    parts.push_back(splitHeads(b, x, getHeads(node)));
    start += width;
  }
  Value past = node.getValue("past");
  if (past)
    for (int64_t i : {0, 1})
      parts[i + 1] = {b,
                      b.concat({pick(b, expectRank(b, past, 5, "past"), 0, i),
                                parts[i + 1]},
                               2)};
  if (node.hasOutput(1))
    node.setOutput(
        1,
        b.concat({insertAxis(b, parts[1], 0), insertAxis(b, parts[2], 0)}, 0));
  return attendWithMask(b, node, parts[0], parts[1], parts[2],
                        node.getValue("mask_index"),
                        past ? getShape(past)[3] : 0);
}

static void refuseInputs(Node &node, ArrayRef<StringRef> names) {
  for (StringRef name : names)
    if (node.getValue(name))
      refuse("'" + name + "' is not supported");
}

static Value importMultiHeadAttention(GraphBuilder &b, Node &node) {
  refuseInputs(node, {"past_sequence_length", "cache_indirection"});
  SmallVector<Expr, 3> parts;
  Dim start;
  for (size_t i : {0, 1, 2}) {
    Expr x(b, node.getInput(i));
    if (!x || getRank(x) > 4)
      refuse("packed queries, keys and values are not supported");
    // Keys and values that are split already have their biases too.
    if (i > 0 && getRank(x) == 4) {
      parts.push_back(x);
      continue;
    }
    Dim width = getShape(expectRank(b, x, 3, "an operand"))[2];
    if (Value bias = node.getValue("bias")) {
      b.require(Relation::Le, start + width, product(getShape(bias)),
                "'bias' is too short");
      x = x + flatten(b, bias).slice(0, start, width);
    }
    parts.push_back(splitHeads(b, x, getHeads(node)));
    start += width;
  }
  Dim past = joinPast(b, node, 6, parts);
  return attendWithMask(b, node, parts[0], parts[1], parts[2],
                        node.getValue("key_padding_mask"), past);
}

/// Turns pairs of each head's first elements. `cos` and `sin` are
/// [batch, tokens, pairs].
static Expr rotate(GraphBuilder &b, Expr x, Expr cos, Expr sin,
                   bool isInterleaved) {
  Dim width = getShape(x)[3], pairs = getShape(cos)[2];
  b.require(Relation::Le, pairs * 2, width, "the caches are wider than a head");
  cos = insertAxis(b, cos, 1);
  sin = insertAxis(b, sin, 1);
  SmallVector<Value> turned;
  if (isInterleaved) {
    Value first = b.sliceAxis(x, 3, 0, pairs, 2),
          second = b.sliceAxis(x, 3, 1, pairs, 2);
    turned = {
        stack(b, {cos * first - sin * second, sin * first + cos * second})};
  } else {
    // With no concat, it fuses into the kernel that writes the cache.
    Shape split = withSize(getShape(x), 3, 2);
    split.push_back(pairs);
    Expr halves = x.slice(3, 0, pairs * 2).reshape(split);
    Expr signs = (iotaAlong(b, split, 3) * 2 - 1).to(getElementType(x));
    turned = {halves * insertAxis(b, cos, 3) +
              reverse(b, halves, 3) * (insertAxis(b, sin, 3) * signs)};
  }
  turned = {mergeFrom(b, turned.front(), 3)};
  turned.push_back(x.slice(3, pairs * 2, width - pairs * 2));
  return {b, b.concat(turned, 3)};
}

static Value importStandardRotaryEmbedding(GraphBuilder &b, Node &node) {
  Value input = node.getInput(), positions = node.getValue("position_ids");
  bool isSplit = getRank(input) == 4;
  Expr x = isSplit ? Expr(b, input) : splitHeads(b, input, getHeads(node));
  int64_t given = node.getInt("rotary_embedding_dim");
  Dim turned = given != 0 ? given : getShape(x)[3], pairs = floorDiv(turned, 2);
  if (given < 0)
    refuse("'rotary_embedding_dim' is negative");
  b.require(Relation::Eq, pairs * 2, turned,
            "an even number of each head's elements must be rotated");
  auto lookUp = [&](StringRef name) {
    Value cache = expectRank(b, node.getValue(name), positions ? 2 : 3, name);
    if (positions)
      cache = b.gather(cache, expectRank(b, positions, 2, "position_ids"), 0);
    return Expr(b, b.conform(cache, withSize(getShape(cache), 2, pairs),
                             "the caches must have an angle for each pair"));
  };
  Expr cos = lookUp("cos_cache");
  x = rotate(b, x, cos, lookUp("sin_cache"), node.getFlag("interleaved"));
  return isSplit ? x : joinHeads(b, x);
}

/// By the angles of `positions`, which are [batch, tokens]. ONNX Runtime's
/// caches may be wider than is needed.
static Expr rotateTo(GraphBuilder &b, Node &node, Expr x, Value positions,
                     bool isInterleaved) {
  auto lookUp = [&](StringRef name) {
    Expr angles(
        b, b.gather(expectRank(b, node.getValue(name), 2, name), positions, 0));
    int64_t given = node.getInt("rotary_embedding_dim", 0);
    if (given <= 0)
      return angles;
    b.require(Relation::Le, given / 2, getShape(angles)[2],
              "the caches are too small");
    return angles.slice(2, 0, given / 2);
  };
  Expr cos = lookUp("cos_cache");
  return rotate(b, x, cos, lookUp("sin_cache"), isInterleaved);
}

static Value importRotaryEmbedding(GraphBuilder &b, Node &node) {
  if (node.getFloat("scale", 1) != 1)
    refuse("'scale' is not supported");
  Expr x(b, node.getInputOfRank(3));
  bool isSplit = getRank(x) == 4;
  if (!isSplit) {
    Dim width =
        getShape(expectRank(b, node.getInput(2), 2, "cos_cache"))[1] * 2;
    x = splitHeads(b, x,
                   node.getFlag("num_heads") ? getHeads(node)
                                             : floorDiv(getShape(x)[2], width));
  }
  // A single position is that of the first token.
  Expr positions = Expr(b, node.getInput(1)).toIndex();
  if (getRank(positions) != 2)
    positions = positions.reshape({1, 1}) + b.iota(getShape(x)[2]);
  x = rotateTo(b, node, x, positions, node.getFlag("interleaved"));
  return isSplit ? x : joinHeads(b, x);
}

static Value importGroupQueryAttention(GraphBuilder &b, Node &node) {
  int64_t heads = getHeads(node);
  int64_t groups = getHeads(node, "kv_num_heads");
  refuseInputs(node, {"k_scale", "v_scale", "query_seqlens"});
  for (StringRef name : {"k_quant_type", "v_quant_type"})
    node.getChoice(name, {"NONE"});
  if (node.getFlag("sliding_window_cache"))
    refuse("'sliding_window_cache' is not supported");

  SmallVector<Expr, 3> parts;
  if (node.getInput(1) && node.getInput(2)) {
    for (size_t i : {0, 1, 2})
      parts.push_back(splitHeads(b, node.getInput(i), i == 0 ? heads : groups));
  } else {
    Expr all = splitHeads(b, node.getInput(), heads + 2 * groups);
    parts = {all.slice(1, 0, heads), all.slice(1, heads, groups),
             all.slice(1, heads + groups, groups)};
  }

  for (auto [part, name] :
       llvm::zip(parts, std::array<std::string, 2>{"q_norm", "k_norm"}))
    if (Value scale = node.getValue(name + "_weight"))
      part = {b, normalizeByRoot(
                     b, part, 3,
                     node.getFloat(name + "_epsilon",
                                   node.getFloat("qk_norm_epsilon", 1e-6)),
                     scale)};

  // In the first step a sequence may be padded at its end. In later ones the
  // new tokens are its last.
  Dim batch = getShape(parts[0])[0];
  Dim tokens = getShape(parts[0])[2];
  Dim total = requireSize(b, node.getDim("total_sequence_length"),
                          "'total_sequence_length' is negative");
  Expr lengths =
      Expr(b, node.getValue("seqlens_k")).toIndex().reshape({batch, 1}) + 1;
  Expr positions = (lengths.lift(total) > tokens).select(lengths - tokens, 0) +
                   b.iota(tokens);
  if (node.getFlag("do_rotary")) {
    Value given = node.getValue("position_ids");
    for (size_t i : {0, 1})
      parts[i] =
          rotateTo(b, node, parts[i],
                   given ? expectRank(b, given, 2, "position_ids") : positions,
                   node.getFlag("rotary_interleaved"));
  }

  // The cache may have room for more than the total.
  for (size_t i : {1, 2}) {
    Value cache = node.getInput(i + 2)
                      ? expectRank(b, node.getInput(i + 2), 4, "a cache")
                      : parts[i].slice(2, 0, 0);
    cache =
        b.conform(cache, withSize(getShape(parts[i]), 2, getShape(cache)[2]),
                  "a cache does not fit the new keys or values");
    Dim added = max(total - getShape(cache)[2], 0);
    cache =
        b.pad(cache, scalarLike(b, cache, 0), {0, 0, 0, 0}, {0, 0, added, 0});
    ArrayRef<Dim> shape = getShape(parts[i]).drop_back();
    cache = b.scatter(cache, parts[i],
                      {iotaAlong(b, shape, 0), iotaAlong(b, shape, 1),
                       insertAxis(b, positions, 1)},
                      0);
    node.setOutput(i, cache);
    parts[i] = Expr(b, cache).slice(2, 0, total);
  }

  auto applyMask = [&](const Expr &scores) {
    if (node.getInt("causal", 1) == 0)
      return (lengths.reshape({batch, 1, 1, 1}) > b.iota(total))
          .select(scores, -HUGE_VAL);
    Expr age = positions.reshape({batch, 1, tokens, 1}) - b.iota(total);
    int64_t window = node.getInt("local_window_size", -1);
    return (window > 0 ? (age >= 0) & (age < window) : age >= 0)
        .select(scores, -HUGE_VAL);
  };
  return joinHeads(
      b, attend(b, node, parts[0], parts[1], parts[2], applyMask).heads);
}

ArrayRef<Rule> onnx_import::getAttentionRules() {
  static constexpr Rule rules[] = {
      {"Attention", importStandardAttention},
      {"RotaryEmbedding", importStandardRotaryEmbedding},
      {"com.microsoft.Attention", importAttention},
      {"com.microsoft.QAttention", importAttention},
      {"com.microsoft.GroupQueryAttention", importGroupQueryAttention},
      {"com.microsoft.MultiHeadAttention", importMultiHeadAttention},
      {"com.microsoft.RotaryEmbedding", importRotaryEmbedding},
  };
  return rules;
}
