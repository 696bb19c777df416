// RUN: dlc-opt %s --cuda-expand-math | FileCheck %s

// CHECK-LABEL: func.func @singles
// CHECK: "llvm.nvvm.ex2.approx"
// CHECK: "llvm.nvvm.rcp.approx.ftz.f"
func.func @singles(%x: f32) -> f32 {
  %0 = math.exp %x : f32
  %1 = math.erf %0 : f32
  return %1 : f32
}

// CHECK-LABEL: func.func @doubles
// CHECK-NOT: {{approx|math.exp}}
func.func @doubles(%x: f64) -> f64 {
  %0 = math.exp %x : f64
  return %0 : f64
}
