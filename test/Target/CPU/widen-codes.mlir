// DEFINE: %{cpu} = x86-64-v3
// DEFINE: %{widen} = dlc-opt %s --pass-pipeline='builtin.module(cpu-attach-target{cpu=%{cpu}},convert-graph-to-kernel,kernel.func(kernel-normalize-contractions),cpu-widen-codes)'
// RUN: %{widen} | FileCheck %s
// REDEFINE: %{cpu} = cascadelake
// RUN: %{widen} | FileCheck %s --check-prefix=VNNI
// RUN: dlc-check %s --cpu=x86-64-v3

// Another reader still gets the bytes.
// CHECK: program.alloc 8 * n : <i16>
// CHECK: arith.extui %{{.*}} : i8 to i16
// CHECK: kernel.dot {{.*}} : i16, i8 -> i32
// CHECK: arith.trunci %{{.*}} : i16 to i8
// VNNI: kernel.dot {{.*}} : ui8, i8 -> i32
func.func @main(%x: !graph.tensor<ui8[n, 8]>, %w: !graph.tensor<i8[8, 8]>)
    -> (!graph.tensor<i32[n, 8]>, !graph.tensor<ui8[n, 8]>)
    attributes {test.sizes = [{n = 13}]} {
  %codes = graph.elementwise add %x, %x : <ui8[n, 8]>
  %lhs = graph.elementwise cast %codes : <ui8[n, 8]> -> <i32[n, 8]>
  %rhs = graph.elementwise cast %w : <i8[8, 8]> -> <i32[8, 8]>
  %y = graph.matmul %lhs, %rhs : <i32[n, 8]>, <i32[8, 8]> -> <i32[n, 8]>
  %z = graph.elementwise max %codes, %x : <ui8[n, 8]>
  return %y, %z : !graph.tensor<i32[n, 8]>, !graph.tensor<ui8[n, 8]>
}
