// Says what the operands of every `f32` product may be rounded to.

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "dlc/Dialect/Graph/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace dlc::graph {
#define GEN_PASS_DEF_SETPRECISIONPASS
#include "dlc/Dialect/Graph/Transforms/Passes.h.inc"
} // namespace dlc::graph

using namespace dlc;
using namespace dlc::graph;

static Type getRoundedType(Precision precision, mlir::Builder builder) {
  switch (precision) {
  case Precision::FP32:
    return nullptr;
  case Precision::TF32:
    return builder.getTF32Type();
  case Precision::FP16:
    return builder.getF16Type();
  case Precision::BF16:
    return builder.getBF16Type();
  }
}

namespace {
struct SetPrecisionPass : graph::impl::SetPrecisionPassBase<SetPrecisionPass> {
  using Base::Base;

  void runOnOperation() override {
    Type type = getRoundedType(precision, mlir::Builder(&getContext()));
    getOperation().walk([&](Operation *op) {
      llvm::TypeSwitch<Operation *>(op).Case<MatMulOp, ConvOp>(
          [&](auto product) {
            std::optional<Type> own = product.getPrecision();
            if (getElementType(product).isF32() &&
                !(keepsBytes && own && own->isInteger()))
              product.setPrecisionAttr(type ? mlir::TypeAttr::get(type)
                                            : nullptr);
          });
    });
  }
};
} // namespace
