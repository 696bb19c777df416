// The pass that quantises a float model.

#ifndef DLC_DIALECT_GRAPH_QUANTIZATION_PASSES_TD
#define DLC_DIALECT_GRAPH_QUANTIZATION_PASSES_TD

include "mlir/Pass/PassBase.td"

def QuantizePass : Pass<"graph-quantize", "::mlir::ModuleOp"> {
  let summary = "Quantise the layers of a float model";
  let description = [{
    A layer is an `f32` matmul or convolution with finite, constant weights. The
    pass spells its quantised form out in primitives, as a front end would.

    With `int8`, weights are symmetric, with a scale for each feature. A matmul
    finds a range for each row of its input in each call. A convolution takes
    one of `ranges`, and all readers of its input share the codes; without one it
    finds a range for the whole input. With `int4`, a matmul's weights get a scale
    for each 32 along K, and it gets the precision `i8`. Either way, large tables
    that are gathered from get 8 bits, with a scale for each row, also where a
    matmul shares them. The last layer of a model with state gets 8 bits too.

    Two more forms serve calibration, and concern the first function. `measure`
    quantises nothing, and adds a result with the least and greatest value of each
    input that needs a range. `probe` adds an argument that picks the one layer to
    quantise, and a result whose labels name the layers.

    Expects an optimised graph, so that batch norms are folded.
  }];
  let options = [
    Option<"type", "type", "QuantizedType", "QuantizedType::Int8", "The codes",
           "getQuantizedTypeValues()">,
    ListOption<"excluded", "exclude", "std::string",
               "Glob patterns of the nodes to leave alone">,
    ListOption<"ranges", "ranges", "double", "What `measure` gave">,
    Option<"measures", "measure", "bool", "false", "Give the ranges">,
    Option<"probes", "probe", "bool", "false", "Quantise one layer at a time">
  ];
}

#endif // DLC_DIALECT_GRAPH_QUANTIZATION_PASSES_TD
