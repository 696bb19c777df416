// RUN: dlc-opt %s --cpu-reduce-strength | FileCheck %s

// CHECK-LABEL: @main
// CHECK: %[[START:.*]] = arith.muli %arg0, %arg2
// CHECK-NEXT: scf.for {{.*}} iter_args(%[[SUM:.*]] = %[[START]])
// CHECK-NEXT: call @use(%[[SUM]])
// CHECK-NEXT: arith.addi %[[SUM]], %arg2
func.func private @use(i64)
func.func @main(%begin: i64, %end: i64, %stride: i64) {
  %one = arith.constant 1 : i64
  scf.for %i = %begin to %end step %one : i64 {
    %offset = arith.muli %i, %stride : i64
    func.call @use(%offset) : (i64) -> ()
  }
  return
}
