// RUN: dlc-opt %s --split-input-file --program-plan-memory | FileCheck %s

// The first and the third buffer of a chain share memory. Weights are in the
// order of their use.
// CHECK-DAG: %[[A:.*]] = program.alloc 300 * n : <f32>
// CHECK-DAG: %[[C:.*]] = program.alloc 200 * n : <f32>
// CHECK: program.alloc 100 * n above(%{{.*}}, %{{.*}} : f32, f32)
// CHECK: program.constant <f32> array<f32: 2.0{{.*}}> at 64
// CHECK: program.constant <f32> array<f32: 1.0{{.*}}> at 0
program.entry "main" ["x"] -> [] : (!graph.tensor<f32[n]>) -> () (%x: !kernel.buffer<f32>) {
  %late = program.constant <f32> array<f32: 2.0>
  %early = program.constant <f32> array<f32: 1.0>
  %a = program.alloc 300 * n : <f32>
  %b = program.alloc 100 * n : <f32>
  %c = program.alloc 200 * n : <f32>
  program.launch @step(%early, %a) : f32, f32
  program.launch @step(%a, %b) : f32, f32
  program.launch @step(%b, %c) : f32, f32
  program.launch @step(%late, %c) : f32, f32
}
func.func private @step()

// -----

// In a stack, each buffer names only the next one down.
// CHECK: %[[A:.*]] = program.alloc 3000 : <f32>
// CHECK-NEXT: %[[B:.*]] = program.alloc 2000 above(%[[A]] : f32)
// CHECK-NEXT: program.alloc 1000 above(%[[B]] : f32)
program.entry "main" [] -> [] : () -> () () {
  %a = program.alloc 3000 : <f32>
  %b = program.alloc 2000 : <f32>
  %c = program.alloc 1000 : <f32>
  program.launch @step(%a, %b, %c) : f32, f32, f32
}
func.func private @step()

// -----

// What a loop uses is live all through it, and its body has an arena of its own.
// CHECK: %[[FIRST:.*]] = program.alloc 2000 : <f32>
// CHECK-NEXT: program.alloc 1000 above(%[[FIRST]] : f32)
// CHECK-NEXT: program.for
// CHECK-NEXT: program.alloc 500 : <f32>
program.entry "main" ["x"] -> [] : (!graph.tensor<f32[n]>) -> () (%x: !kernel.buffer<f32>) {
  %first = program.alloc 2000 : <f32>
  %last = program.alloc 1000 : <f32>
  program.for "t" to n {
    %inner = program.alloc 500 : <f32>
    program.launch @step(%first, %inner) : f32, f32
    program.launch @step(%inner, %last) : f32, f32
  }
}
func.func private @step()

// -----

// A buffer whose size depends on data is in a later arena, so above nothing.
// CHECK-DAG: program.alloc 2000 : <f32>
// CHECK-DAG: program.alloc count : <f32>
program.entry "main" ["x"] -> [] : (!graph.tensor<i64[]>) -> () (%x: !kernel.buffer<i64>) {
  %early = program.alloc 2000 : <f32>
  program.bind %x[0] as [count] : <i64>
  %late = program.alloc count : <f32>
  program.launch @step(%early, %late) : f32, f32
}
func.func private @step()
