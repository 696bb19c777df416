// Import rules of `ai.onnx.ml` that prepare features and label results.

#include "Classifiers.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

/// A list with one number for all features, or one for each.
static Expr getPerFeature(GraphBuilder &b, Node &node, StringRef name,
                          Value x) {
  Value numbers = node.getValue(name);
  if (!numbers)
    refuse("'" + name + "' is missing");
  if (getShape(numbers).front() == 1)
    numbers = b.reshape(numbers, {});
  return {b, b.broadcastTo(b.convert(numbers, getElementType(x)), getShape(x))};
}

static Value importScaler(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInput());
  if (!getElementType(x).isF64())
    x = x.to(b.getF32Type());
  if (node.has("offset"))
    x = x - getPerFeature(b, node, "offset", x);
  if (node.has("scale"))
    x = x * getPerFeature(b, node, "scale", x);
  return x.to(b.getF32Type());
}

static Value importNormalizer(GraphBuilder &b, Node &node) {
  Expr x = getSamples(b, node);
  StringRef kind = node.getChoice("norm", {"MAX", "L1", "L2"});
  Expr norm = kind == "MAX"  ? x.reduce(Combiner::Max, 1)
              : kind == "L1" ? x.apply(Fn::Abs).sum(1)
                             : (x * x).sum(1).apply(Fn::Sqrt);
  return norm.equals(0)
      .select(x, x / norm)
      .to(b.getF32Type())
      .reshape(getShape(node.getInput()));
}

static Value importBinarizer(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInput());
  return (x.to(b.getF64Type()) > node.getFloat("threshold"))
      .to(getElementType(x));
}

/// Here NaN equals NaN.
static Expr matches(const Expr &x, const Expr &y) {
  return x.equals(y) | ~(x.equals(x) | y.equals(y));
}

static Value importImputer(GraphBuilder &b, Node &node) {
  Expr x(b, node.getInput());
  std::string kind = getElementType(x).isFloat() ? "float" : "int64";
  Expr missing =
      Expr(b, node.getValue("replaced_value_" + kind)).to(getElementType(x));
  return matches(x, missing)
      .select(getPerFeature(b, node, "imputed_value_" + kind + "s", x), x);
}

static Value importArrayFeatureExtractor(GraphBuilder &b, Node &node) {
  Value x = node.getInputOfRank(1);
  if (getRank(x) == 1)
    x = insertAxis(b, x, 0);
  return b.gather(x, flatten(b, node.getInput(1)), getRank(x) - 1);
}

static Value importFeatureVectorizer(GraphBuilder &b, Node &node) {
  Shape widths = node.getSizes("inputdimensions");
  checkLength("inputdimensions", widths.size(), node.getInputs().size());
  SmallVector<Value> parts;
  for (auto [input, width] : llvm::zip(node.getInputs(), widths)) {
    Expr x = getRank(input) < 2 ? insertAxis(b, flatten(b, input), 0)
                                : Expr(b, mergeFrom(b, input, 1));
    Dim used = min(getShape(x)[1], width);
    x = x.slice(1, 0, used).to(b.getF32Type());
    parts.push_back(b.pad(x, x.lift(0), {0, 0}, {0, width - used}));
  }
  return b.concat(parts, 1);
}

static Value importOneHotEncoder(GraphBuilder &b, Node &node) {
  Value categories = node.getValue(
      node.getData().front().isText ? "cats_strings" : "cats_int64s");
  if (!categories)
    refuse("there are no categories of the input's type");
  Value x = node.getInput();
  Expr isHot = insertAxis(b, x, getRank(x)).toIndex().equals(categories);
  if (!node.getFlag("zeros")) {
    Value areKnown = flatten(b, isHot.reduce(Combiner::Max, getRank(x)))
                         .reduce(Combiner::Min, 0);
    b.require(Relation::Eq, b.bind(areKnown).front(), 1,
              "a category is unknown");
  }
  return isHot.to(b.getF32Type());
}

/// For each of `wanted`, the position of the last key that equals it, or else
/// the number of keys.
static Expr findLast(GraphBuilder &b, Node &node, Value keys, Value wanted) {
  keys = b.getSortKeys(keys);
  Expr key(b, b.getSortKeys(wanted));
  int64_t count = getShape(keys).front().getConstantTerm();
  Value order = b.sort(keys, count);
  Value sorted = b.gather(keys, order, 0);
  auto search = [&](const Expr &target) {
    auto take = [&](Value list, const Expr &at) {
      return Expr(b, b.gather(list, at.clamp(0, count - 1), 0));
    };
    Expr at = target.lift(0);
    for (uint64_t step = llvm::bit_floor<uint64_t>(count); step > 0; step /= 2)
      at = (take(sorted, at + step) <= target).select(at + step, at);
    return take(sorted, at).equals(target).select(take(order, at), count);
  };

  // Keys that lie close together are searched for once, when compiling.
  constexpr int64_t maxTable = 1 << 15;
  Shape known = node.matchDims(sorted).value_or(Shape{0, maxTable});
  int64_t first = known.front().getConstantTerm(),
          last = known.back().getConstantTerm();
  if (!llvm::isInt<48>(first) || !llvm::isInt<48>(last) ||
      last - first >= maxTable)
    return search(key);
  int64_t size = last - first + 3;
  Value table = search(Expr(b, b.iota(size)) + (first - 1));
  return {b,
          b.gather(
              table,
              (key.clamp(first - 1, last + 1) - (first - 1)).clamp(0, size - 1),
              0)};
}

/// Takes the names of the attributes.
static Value lookUp(GraphBuilder &b, Node &node, StringRef keysName,
                    StringRef valuesName) {
  if (!node.has(keysName) || !node.has(valuesName))
    refuse("the keys or the values are missing");
  if (node.isText(keysName) != node.getData().front().isText)
    refuse("the keys do not have the input's type");
  bool isText = node.isText(valuesName);
  Expr keys = flatten(b, node.getValue(keysName)),
       values = flatten(b, node.getValue(valuesName));
  StringRef fallbackName = node.has("default_tensor")         ? "default_tensor"
                           : isText                           ? "default_string"
                           : getElementType(values).isFloat() ? "default_float"
                                                              : "default_int64";
  if (!node.has(fallbackName) || node.isText(fallbackName) != isText)
    refuse("the default does not have the values' type");
  Expr fallback =
      flatten(b, node.getValue(fallbackName)).to(getElementType(values));
  checkLength("values", getShape(values).front().getConstantTerm(),
              getShape(keys).front().getConstantTerm());
  if (getShape(keys).front() == 0)
    refuse("there are no keys");

  Value x = node.getInput();
  Datum found = b.gather(b.concat({values, fallback}, 0),
                         findLast(b, node, keys.to(getElementType(x)), x), 0);
  found.isText = isText;
  node.setOutput(0, found);
  return {};
}

static Value importLabelEncoder(GraphBuilder &b, Node &node) {
  auto findName = [&](StringRef list) {
    for (StringRef form : {"_tensor", "_int64s", "_floats"})
      if (node.has((list + form).str()))
        return (list + form).str();
    return (list + "_strings").str();
  };
  return lookUp(b, node, findName("keys"), findName("values"));
}

static Value importCategoryMapper(GraphBuilder &b, Node &node) {
  return node.getData().front().isText
             ? lookUp(b, node, "cats_strings", "cats_int64s")
             : lookUp(b, node, "cats_int64s", "cats_strings");
}

/// The maps are the rows of a tensor, and their keys its labels.
static Value importZipMap(GraphBuilder &b, Node &node) {
  Datum rows = getSamples(b, node);
  rows.labels = getLabels(b, node);
  rows.mapForm = node.getStrings("classlabels_strings").empty()
                     ? "maps_by_integer"
                     : "maps_by_text";
  b.require(Relation::Eq, getShape(rows.tensor)[1], std::ssize(rows.labels),
            "there must be a label for each column");
  node.setOutput(0, rows);
  return {};
}

ArrayRef<Rule> onnx_import::getFeatureRules() {
  static constexpr Rule rules[] = {
      {"ai.onnx.ml.ArrayFeatureExtractor", importArrayFeatureExtractor},
      {"ai.onnx.ml.Binarizer", importBinarizer},
      {"ai.onnx.ml.CategoryMapper", importCategoryMapper},
      {"ai.onnx.ml.FeatureVectorizer", importFeatureVectorizer},
      {"ai.onnx.ml.Imputer", importImputer},
      {"ai.onnx.ml.LabelEncoder", importLabelEncoder},
      {"ai.onnx.ml.Normalizer", importNormalizer},
      {"ai.onnx.ml.OneHotEncoder", importOneHotEncoder},
      {"ai.onnx.ml.Scaler", importScaler},
      {"ai.onnx.ml.ZipMap", importZipMap},
  };
  return rules;
}
