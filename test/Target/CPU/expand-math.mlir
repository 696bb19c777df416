// RUN: dlc-opt %s --cpu-attach-target=cpu=x86-64-v4 --cpu-expand-math | FileCheck %s --check-prefixes=CHECK,V4
// RUN: dlc-opt %s --cpu-attach-target=cpu=x86-64-v3 --cpu-expand-math | FileCheck %s --check-prefixes=CHECK,V3

// CHECK-LABEL: func.func @exp
// CHECK-NOT: math.exp
// V4: llvm.x86.avx512.mask.scalef
// V3: arith.shli
func.func @exp(%x: vector<16xf32>) -> vector<16xf32> {
  %0 = math.exp %x : vector<16xf32>
  return %0 : vector<16xf32>
}

// CHECK-LABEL: func.func @relu
// CHECK: arith.cmpf ogt, %cst, %arg0
// CHECK-NEXT: arith.select
// CHECK-NEXT: return
func.func @relu(%x: f32) -> f32 {
  %zero = arith.constant 0.0 : f32
  %0 = arith.maximumf %x, %zero : f32
  return %0 : f32
}

// Doubles keep their precision.
// CHECK-LABEL: func.func @doubles
// CHECK-NEXT: call @erf(
// CHECK-NEXT: math.exp
func.func @doubles(%x: f64) -> f64 {
  %0 = math.erf %x : f64
  %1 = math.exp %0 : f64
  return %1 : f64
}
