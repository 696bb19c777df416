// Passes on the graph dialect.

#ifndef DLC_DIALECT_GRAPH_TRANSFORMS_PASSES_TD
#define DLC_DIALECT_GRAPH_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def ElideRoundingsPass
    : Pass<"graph-elide-roundings", "::mlir::func::FuncOp"> {
  let summary = "Keep fp16 and bf16 intermediates in fp32";
  let description = [{
    A front end computes each operation on fp16 or bf16 in fp32, and casts the
    result back. Where the next operation widens such an `implicit` cast, even
    through data movement, it gets the fp32 value instead. So the square in a
    spelled-out norm does not overflow.

    Outputs, values that a loop carries and explicit casts still round. So does
    a concatenation that is an output: a KV cache is then used as it is stored.
  }];
}

def SimplifyPass : Pass<"graph-simplify", "::mlir::func::FuncOp"> {
  let summary = "Rewrite operations into cheaper equivalents";
  let description = [{
    Moves broadcasts past elementwise operations, so that less is computed;
    turns constant powers into products, and constant indices into slices;
    drops arithmetic that changes nothing; merges pads; and gathers the scales
    of a product on one side. Every rewrite also holds for infinities and NaN.
  }];
}

def FoldConstantsPass : Pass<"graph-fold-constants", "::mlir::func::FuncOp"> {
  let summary = "Evaluate what does not depend on the inputs";
  let description = [{
    Runs the evaluator on each operation whose operands are known, and frees a
    constant as soon as its last use is folded. Broadcasts stay symbolic,
    except as filters, and an operation is left to run time if folding it would
    make the library much larger or the compiler slow. Weights of one byte or
    less are never widened.
  }];
}

def RaisePass : Pass<"graph-raise", "::mlir::func::FuncOp"> {
  let summary = "Recognise layer norm, softmax and GELU in spelled-out form";
  let description = [{
    Exporters write these as several operations. Each becomes one primitive
    again if the axes, constants and broadcasts all are what its definition
    says. A log-softmax gets a form that keeps logarithms near 0 accurate.
    Expects a simplified graph with its constants folded.
  }];
}

def PropagateLayoutPass
    : Pass<"graph-propagate-layout", "::mlir::func::FuncOp"> {
  let summary = "Push transposes towards the outputs until they cancel";
  let description = [{
    Convolutions and pools are channels-last, so a front end wraps each in two
    transposes. One sweep in program order moves the second past the
    operations that work in any layout, until it meets its inverse. What
    remains is at the edges of the graph.

    A group or instance norm flattens each group, which would fix the layout. So it is
    spelled out, with sums for each channel that are then added up by group.
  }];
}

def SeparatePoolsPass : Pass<"graph-separate-pools", "::mlir::func::FuncOp"> {
  let summary = "Pool a large window one axis at a time";
  let description = [{
    A window of 13 by 13 then takes 26 taps and not 169. Windows that overlap
    too little to repay the pass over memory stay whole.
  }];
}

def FoldScalesPass : Pass<"graph-fold-scales", "::mlir::func::FuncOp"> {
  let summary = "Fold per-feature scales and shifts into weights and biases";
  let description = [{
    Turns `(contract(x, w) + b) * s + t` into
    `contract(x, w * s) + (b * s + t)`, which removes batch normalisation. The
    constants must be finite, and the intermediate values used nowhere else.
    The new weights are left for `graph-fold-constants` to compute.
  }];
}

def FoldGatesPass : Pass<"graph-fold-gates", "::mlir::func::FuncOp"> {
  let summary = "Multiply weights, not pixels, by the gates of squeeze-and-excite";
  let description = [{
    Turns `conv(x * g, w)` into `matmul(x, g * w)`, where the convolution is
    pointwise, `g` is a sigmoid or a hard one with a value for each image and channel,
    and there are far more pixels than features. That saves a pass over the image.
  }];
}

def SkipPaddingPass : Pass<"graph-skip-padding", "::mlir::func::FuncOp"> {
  let summary = "Split convolutions that mostly meet padding, so that they multiply none";
  let description = [{
    Where two thirds of its products would be with zeros, or with a dilation a third, a convolution becomes
    one matmul for each tap, over just the pixels for which that tap lies in the
    image. The results are padded and added. It must have unit strides, one group,
    and a filter that is a finite constant.
  }];
}

def ComputeOnCodesPass : Pass<"graph-compute-on-codes", "::mlir::func::FuncOp"> {
  let summary = "Do the work of a quantised model on its 8-bit codes";
  let description = [{
    Front ends spell quantisation out in primitives, whatever form the model has
    it in. This pass follows each operand of a matmul or convolution back to its
    codes. If neither's scale nor zero point varies along K, the contraction
    becomes one of `i32` casts of the codes, with the zero points and scales in
    its epilogue. The sums are exact. K is padded to a multiple of 4, the weights
    become signed, and the activations get the signedness of the target's dot
    instruction.

    Pads, max pools, gathers and concats move to the codes too. Quantising what
    was just dequantised with the same parameters cancels. Otherwise its division
    is folded into the scales before it, which can change how a tie rounds.

    Expects the final layout, and folded constants.
  }];
  let options = [
    Option<"hasSignedActivations", "signed-activations", "bool", "false",
           "Make the lhs signed, as Arm's instructions want">
  ];
}

def AssumeSizesPass : Pass<"graph-assume-sizes", "::mlir::ModuleOp"> {
  let summary = "Give typical values to the dynamic sizes of images and slices";
  let description = [{
    Adds to `sym.typical_sizes` the names that it lacks, and that a convolution
    over two axes has in its batch or its sides. A side is 256. Unless the model
    has variables, a batch is 1, where latency matters and large weights cost
    most. The start of a slice that data gives is 0, if the slice would otherwise
    seem empty. Cost models take any other name to be 32.
  }];
}

def SetPrecisionPass : Pass<"graph-set-precision", "::mlir::func::FuncOp"> {
  let summary = "Say what the operands of every `f32` product may be rounded to";
  let description = [{
    Replaces what the model said. With `fp32`, nothing is rounded.
  }];
  let options = [
    Option<"precision", "precision", "Precision", "Precision::FP32",
           "The narrowest type allowed", "getPrecisionValues()">,
    Option<"keepsBytes", "keep-bytes", "bool", "false",
           "Leave the matmuls that may round to `i8` as they are">
  ];
}

def GuardUpdatesPass : Pass<"graph-guard-updates", "::mlir::func::FuncOp"> {
  let summary = "Make a call fail before it assigns, if it fails at all";
  let description = [{
    A kernel finds a bad index or divisor only as it runs, by when a variable
    may have changed. So in a function that assigns, the extremes of the indices
    and any zero among the divisors are bound and checked first. No update moves
    above a bind. The bind also follows each loop that can fail, since a GPU
    reports a failure only when the host waits for it.

    It runs before differentiation, which uses the same indices again. The bind
    can then come early, and each gradient still fuses with its update.
  }];
}

def TieStatePass : Pass<"graph-tie-state", "::mlir::ModuleOp"> {
  let summary = "Find the outputs that are inputs of the next call";
  let description = [{
    Gives the first function, and the sides of a merged decoder, their
    `graph.states`. An output that extends an input, or scatters into it, is tied
    to it in place, if nothing else uses the input and its sizes are fixed but for
    the batch and the length. Any other pair is `replaced`: those of `pairs`, and
    `past...` with `present...`.

    A scatter can destroy what a failed call must leave. So it is in place only if
    all checks can come before it.

    Expects an optimised graph.
  }];
  let options = [
    ListOption<"pairs", "pairs", "std::string", "More states, as INPUT=OUTPUT">,
    Option<"storesHalves", "fp16-cache", "bool", "false",
           "Make each `f32` state that grows `f16`">
  ];
}

def SkipLogitsPass : Pass<"graph-skip-logits", "::mlir::func::FuncOp"> {
  let summary = "Compute only the logits that a decoder's caller wants";
  let description = [{
    Drops the first `dlc.skipped` tokens from the output `logits` of a function
    with states. The slice moves up through elementwise operations, to the lhs
    of the last matmul.
  }];
}

#endif // DLC_DIALECT_GRAPH_TRANSFORMS_PASSES_TD
