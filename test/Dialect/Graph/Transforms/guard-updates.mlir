// RUN: dlc-opt %s --graph-guard-updates | FileCheck %s

// The bind follows the last operand that it checks, not the last use.
// CHECK-LABEL: @indices_and_divisors
// CHECK: %[[DIVISOR:.*]] = graph.elementwise neg
// CHECK: graph.reduce max
// CHECK: graph.reduce min
// CHECK: graph.elementwise eq %[[DIVISOR]]
// CHECK: graph.bind %{{.*}} as [?[[LARGEST:.*]], ?[[BACK:.*]], ?[[ZERO:.*]], ?{{.*}}]
// CHECK: graph.gather
// CHECK: graph.assert le ?[[LARGEST]], n - 1
// CHECK: graph.assert le ?[[BACK]], n
// CHECK: graph.assert le ?[[ZERO]], 0
func.func @indices_and_divisors(%x: !graph.tensor<i64[n]>, %i: !graph.tensor<i64[2]>) {
  %w = graph.variable "w" <i64[2]>
  %d = graph.elementwise neg %w : <i64[2]>
  %g = graph.gather %x[%i] axis 0 : <i64[n]>, <i64[2]> -> <i64[2]>
  %q = graph.elementwise div %g, %d : <i64[2]>
  graph.assign %q to %w : <i64[2]>
  return
}

// CHECK-LABEL: @in_a_loop
// CHECK: graph.yield
// CHECK: graph.bind
func.func @in_a_loop(%x: !graph.tensor<i64[2]>) {
  %w = graph.variable "w" <i64[2]>
  %y = graph.loop "t" to 3 carry(%w : <i64[2]>) -> <i64[2]> (%a: !graph.tensor<i64[2]>) {
    %q = graph.elementwise div %a, %x : <i64[2]>
    graph.yield %q : <i64[2]>
  }
  graph.assign %y to %w : <i64[2]>
  return
}

// CHECK-LABEL: @constant_divisor
// CHECK-NOT: graph.bind
func.func @constant_divisor() {
  %w = graph.variable "w" <i64[2]>
  %d = graph.constant <i64[2]> array<i64: 256, -1>
  %q = graph.elementwise rem %w, %d : <i64[2]>
  graph.assign %q to %w : <i64[2]>
  return
}

// CHECK-LABEL: @no_assignment
// CHECK-NOT: graph.bind
func.func @no_assignment(%i: !graph.tensor<i64[2]>) -> !graph.tensor<i64[2]> {
  %w = graph.variable "w" <i64[2]>
  %g = graph.gather %w[%i] axis 0 : <i64[2]>, <i64[2]> -> <i64[2]>
  return %g : !graph.tensor<i64[2]>
}
