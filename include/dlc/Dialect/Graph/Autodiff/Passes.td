// The passes for a model that takes gradients.

#ifndef DLC_DIALECT_GRAPH_AUTODIFF_PASSES_TD
#define DLC_DIALECT_GRAPH_AUTODIFF_PASSES_TD

include "mlir/Pass/PassBase.td"

def DifferentiatePass : Pass<"graph-differentiate", "::mlir::func::FuncOp"> {
  let summary = "Replace each `graph.gradient` by what computes it";
  let description = [{
    Reverse-mode differentiation, with one rule for each primitive. Only values
    that lie between a source and the loss get a gradient. A loop's gradient is
    a loop that runs the other way, over values that the first now collects.

    Where a function has a kink, a reduction shares the gradient among equal
    extremes, a pool gives it to the first, and a bound that needs none of its
    own stops it. A gradient of zero stays zero even where the slope is
    infinite, so the side that a `select` drops cannot make it NaN.

    Within a loop, a source from outside must reach the loss only by way of the
    same step.
  }];
  let options = [
    Option<"keepsDetached", "keep-detached", "bool", "false",
           "Leave each `graph.detach`, for a later gradient">
  ];
}

def LayOutVariablesPass : Pass<"graph-lay-out-variables", "::mlir::ModuleOp"> {
  let summary = "Store each variable in the order in which a product reads it";
  let description = [{
    The transposes that a front end put before a weight then cancel, and its
    gradient is computed in the order in which it is updated.
  }];
}

#endif // DLC_DIALECT_GRAPH_AUTODIFF_PASSES_TD
