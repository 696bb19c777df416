// The kernel dialect and its type.

#ifndef DLC_DIALECT_KERNEL_IR_KERNELBASE_TD
#define DLC_DIALECT_KERNEL_IR_KERNELBASE_TD

include "dlc/Dialect/Sym/IR/SymOps.td"

def KernelDialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::dlc::kernel";
  let summary = "Loop nests of scalar code over flat buffers";
  let description = [{
    A kernel says what each element of its result is, for any target. Loops
    bind the indices `d0`, `d1` and so on, and every offset is a formula of
    those and of the model's named sizes. Reshapes, transposes, slices and
    broadcasts have thereby become arithmetic, and a pass learns all that it
    needs about an access by asking the formula for its strides.

    Scalar code is in the `arith` and `math` dialects.
  }];
  let dependentDialects = [
    "::dlc::sym::SymDialect", "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect"
  ];
  let useDefaultTypePrinterParser = 1;
}

def Kernel_BufferType : TypeDef<KernelDialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "flat array";
  let description = [{
    The element type is the tensor's own, such as `f16` or `ui8`. Scalar code
    sees an element without its signedness, and a float of under 32 bits as its
    bits, so that moving one is exact on any target.
  }];
  let parameters = (ins "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $elementType `>`";
  let builders = [
    TypeBuilderWithInferredContext<(ins "::mlir::Type":$elementType), [{
      return $_get(elementType.getContext(), elementType);
    }]>
  ];
}

#endif // DLC_DIALECT_KERNEL_IR_KERNELBASE_TD
