// What a target's schedules implement.

#ifndef DLC_DIALECT_KERNEL_IR_KERNELINTERFACES_TD
#define DLC_DIALECT_KERNEL_IR_KERNELINTERFACES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Kernel_ScheduleAttr : AttrInterface<"ScheduleAttr"> {
  let cppNamespace = "::dlc::kernel";
  let description = [{
    How a target is to run a loop nest. Each target defines its own. A schedule
    changes speed and the order of sums, never the meaning.
  }];
  let methods = [
    InterfaceMethod<"Checks that it fits the nest that has it.",
                    "::llvm::LogicalResult", "verifyOn",
                    (ins "::mlir::Operation *":$nest)>
  ];
}

class IntOr<string fallback> : DefaultValuedParameter<"int64_t", fallback>;
def Flag : DefaultValuedParameter<"bool", "false">;

#endif // DLC_DIALECT_KERNEL_IR_KERNELINTERFACES_TD
