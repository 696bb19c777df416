// The limits on a model from any front end. docs/limits.md lists them.

#ifndef DLC_FRONTEND_LIMITS_H
#define DLC_FRONTEND_LIMITS_H

#include "dlc/Dialect/Graph/IR/GraphOps.h"
#include "mlir/IR/Builders.h"

namespace dlc {

/// Within a model. The C API has its own for inputs and outputs.
inline constexpr int64_t maxRank = 64;
inline constexpr int64_t maxControlDepth = 64;
inline constexpr int64_t maxOperations = 1'000'000;

/// Watches a builder, so that no rule has to look out for the limits itself.
class Limiter : public mlir::OpBuilder::Listener {
public:
  /// `refuse` must throw.
  explicit Limiter(std::function<void(const Twine &)> refuse)
      : refuse(std::move(refuse)) {}

  void notifyOperationInserted(Operation *op,
                               mlir::OpBuilder::InsertPoint) override {
    if (++operations > maxOperations)
      refuse("the model unrolls to more than " + Twine(maxOperations) +
             " operations");
    for (Type type : op->getResultTypes())
      if (int64_t rank = cast<graph::TensorType>(type).getRank();
          rank > maxRank)
        refuse("a tensor has rank " + Twine(rank) + ", and the limit is " +
               Twine(maxRank));
    for (int64_t depth = 0; isa_and_present<graph::LoopOp>(op);
         op = op->getParentOp())
      if (++depth > maxControlDepth)
        refuse("loops and branches nest more than " + Twine(maxControlDepth) +
               " deep");
  }

private:
  std::function<void(const Twine &)> refuse;
  int64_t operations = 0;
};

} // namespace dlc

#endif // DLC_FRONTEND_LIMITS_H
