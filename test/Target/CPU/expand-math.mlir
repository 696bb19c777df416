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

// Doubles keep their precision, and call nothing.
// CHECK-LABEL: func.func @doubles
// CHECK-NOT: {{call |f32|math.erf|math.sin}}
// CHECK: llvm.mlir.addressof @dlc_two_over_pi
func.func @doubles(%x: f64) -> f64 {
  %0 = math.erf %x : f64
  %1 = math.sin %0 : f64
  return %1 : f64
}

// CHECK-LABEL: func.func @divide
// CHECK: arith.divf {{.*}} : vector<8xf64>
// CHECK: scf.if
// CHECK-NEXT: arith.divsi
func.func @divide(%x: vector<8xi64>, %y: vector<8xi64>) -> vector<8xi64> {
  %0 = arith.divsi %x, %y : vector<8xi64>
  return %0 : vector<8xi64>
}
