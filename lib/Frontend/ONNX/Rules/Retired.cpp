// Import rules for the experimental operators that left the standard in opset
// 10, and that converters from Caffe and Core ML wrote.

#include "Rules.h"

using namespace dlc;
using namespace dlc::graph;
using namespace dlc::onnx_import;

static Value activate(GraphBuilder &b, Node &node, StringRef name) {
  return Activation{name, node.getFloat("alpha"), node.getFloat("beta")}.apply(
      b, node.getInput());
}

static Value importAffine(GraphBuilder &b, Node &node) {
  return activate(b, node, "Affine");
}

static Value importScaledTanh(GraphBuilder &b, Node &node) {
  return activate(b, node, "ScaledTanh");
}

static Value importParametricSoftplus(GraphBuilder &b, Node &node) {
  return activate(b, node, "ParametricSoftplus");
}

static Value importScale(GraphBuilder &b, Node &node) {
  return b.apply(Fn::Mul, node.getInput(), node.getFloat("scale"));
}

static Value importImageScaler(GraphBuilder &b, Node &node) {
  Expr x = expectRank(b, importScale(b, node), 4, "input");
  Expr bias(b, node.getValue("bias"));
  return bias ? x + bias.reshape({getShape(x)[1], 1, 1}).to(getElementType(x))
              : x;
}

static Value importCrop(GraphBuilder &b, Node &node) {
  Expr x = expectRank(b, node.getInput(), 4, "input");
  // Left, top, right and bottom; and a height and a width.
  Shape border = node.getSizes("border");
  checkLength("border", border.size(), 4);
  Shape sizes = {getShape(x)[2] - border[1] - border[3],
                 getShape(x)[3] - border[0] - border[2]};
  if (node.has("scale"))
    sizes = node.getSizes("scale");
  checkLength("scale", sizes.size(), 2);
  for (int64_t i : {0, 1}) {
    constexpr StringRef message = "the crop does not fit into the image";
    b.require(Relation::Le, 0, sizes[i], message);
    b.require(Relation::Le, border[1 - i] + sizes[i], getShape(x)[2 + i],
              message);
    x = x.slice(2 + i, border[1 - i], max(sizes[i], 0));
  }
  return x;
}

ArrayRef<Rule> onnx_import::getRetiredRules() {
  static constexpr Rule rules[] = {
      {"Affine", importAffine},
      {"Crop", importCrop, Rule::AsStored},
      {"ImageScaler", importImageScaler},
      {"ParametricSoftplus", importParametricSoftplus},
      {"Scale", importScale},
      {"ScaledTanh", importScaledTanh},
  };
  return rules;
}
