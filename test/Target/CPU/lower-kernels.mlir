// RUN: dlc-opt %s --cpu-lower-kernels --cse | FileCheck %s
// RUN: dlc-opt %s --cpu-lower-kernels=share-all | FileCheck %s --check-prefix=SHARED

// SHARED: kernel.launch = #sym.dims<[(n + 31) / 32, {{.*}} + 1677721{{.}},

// Whole tiles have plain vectors, and the leftover has masks.
// CHECK-LABEL: func.func @dynamic
// CHECK: scf.for
// CHECK-COUNT-2: llvm.load {{.*}} -> vector<16xf32>
// CHECK: scf.if
// CHECK: llvm.intr.masked.load
// CHECK: llvm.intr.masked.store
kernel.func @dynamic(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to n] schedule #cpu.loops<tile = [32], width = 16, tasks = 1> {
    %0 = kernel.load %x[d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// A tile of 2 rows by 2 vectors takes 2 scalars, 2 vectors and 4 FMAs a step.
// CHECK-LABEL: func.func @register_tile
// CHECK: scf.for {{.*}} iter_args
// CHECK: llvm.load {{.*}} -> f32
// CHECK: llvm.load {{.*}} -> vector<8xf32>
// CHECK: math.fma
// CHECK: llvm.load {{.*}} -> vector<8xf32>
// CHECK: math.fma
// CHECK: llvm.load {{.*}} -> f32
// CHECK-NOT: llvm.load
// CHECK-COUNT-2: math.fma
// CHECK-NEXT: scf.yield
kernel.func @register_tile(%a: !kernel.buffer<f32>, %b: !kernel.buffer<f32>, %c: !kernel.buffer<f32>) {
  kernel.for contraction [d0 to 2, d1 to 16]
      schedule #cpu.matmul<mr = 2, nr = 16, width = 8, mc = 2> {
    %0 = kernel.dot %a[9 * d0 + d2], %b[16 * d2 + d1] over [d2 to 9] : f32
    kernel.store %0, %c[16 * d0 + d1] : f32
  }
}

// CHECK-LABEL: func.func @square
// CHECK-NOT: gather
// CHECK-COUNT-4: llvm.load {{.*}} -> vector<4xf32>
// CHECK-COUNT-8: vector.shuffle
kernel.func @square(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 4, d1 to 4] schedule #cpu.loops<tile = [4, 4], width = 4, vector = 1> {
    %0 = kernel.load %x[d0 + 40 * d1] : f32
    kernel.store %0, %y[4 * d0 + d1] : f32
  }
}

// CHECK-LABEL: func.func @interleaved
// CHECK-NOT: gather
// CHECK: llvm.load {{.*}} -> vector<12xi8>
// CHECK-NOT: scatter
// CHECK: llvm.store {{.*}} : vector<12xi8>
kernel.func @interleaved(%x: !kernel.buffer<i8>, %y: !kernel.buffer<i8>) {
  kernel.for [d0 to 4, d1 to 3] schedule #cpu.loops<tile = [4, 3], width = 4> {
    %0 = kernel.load %x[3 * d0 + d1] : i8
    kernel.store %0, %y[3 * d0 + d1 + 2] : i8
  }
}

// CHECK-LABEL: func.func @maybe_contiguous
// CHECK: scf.if
// CHECK: llvm.intr.masked.gather
// CHECK: else
// CHECK: llvm.intr.masked.load
kernel.func @maybe_contiguous(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 4] schedule #cpu.loops<tile = [4], width = 4> {
    %0 = kernel.load %x[n * d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// The two ends of a clamped run tell whether its lanes are neighbours.
// CHECK-LABEL: func.func @clamped
// CHECK: arith.cmpi eq, {{.*}} : i64
// CHECK-NOT: vector.reduction
// CHECK: scf.if
// CHECK: llvm.intr.masked.gather
// CHECK: else
// CHECK: llvm.intr.masked.load
kernel.func @clamped(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 4] schedule #cpu.loops<tile = [4], width = 4> {
    %0 = kernel.load %x[min(max(d0 + ?start, 0), n)] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// CHECK-LABEL: func.func @running_total
// CHECK: %[[TOTAL:.*]] = llvm.alloca {{.*}} x f32
// CHECK: scf.for
// CHECK: llvm.load %[[TOTAL]]
kernel.func @running_total(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [] {
    %total = kernel.scratch 1 : <f32>
    %zero = arith.constant 0.0 : f32
    kernel.store %zero, %total[0] : f32
    kernel.for ordered [d0 to 9] {
      %0 = kernel.load %total[0] : f32
      %1 = kernel.load %x[d0] : f32
      %2 = arith.addf %0, %1 : f32
      kernel.store %2, %total[0] : f32
      kernel.store %2, %y[d0] : f32
    }
  }
}

// CHECK-LABEL: func.func @strided
// CHECK: llvm.intr.masked.gather
kernel.func @strided(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 4] schedule #cpu.loops<tile = [4], width = 4> {
    %0 = kernel.load %x[30 * d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// Lanes that lie near each other need no gather.
// CHECK-LABEL: func.func @near
// CHECK: arith.constant dense<[true, false, true, false, true, false, true, false]>
// CHECK: llvm.intr.masked.load
// CHECK-NEXT: vector.shuffle {{.*}} [0, 2, 4, 6]
kernel.func @near(%x: !kernel.buffer<f32>, %y: !kernel.buffer<f32>) {
  kernel.for [d0 to 4] schedule #cpu.loops<tile = [4], width = 4> {
    %0 = kernel.load %x[2 * d0] : f32
    kernel.store %0, %y[d0] : f32
  }
}

// Operands are extended as their buffers' types say.
// CHECK-LABEL: func.func @mixed
// CHECK-DAG: arith.extui {{.*}} to i32
// CHECK-DAG: arith.extsi {{.*}} to i32
kernel.func @mixed(%u: !kernel.buffer<ui8>, %s: !kernel.buffer<i8>, %y: !kernel.buffer<i32>) {
  kernel.for [] {
    %0 = kernel.dot %u[d0], %s[d0] over [d0 to 9] : ui8, i8 -> i32
    kernel.store %0, %y[0] : i32
  }
}

// CHECK-LABEL: llvm.func @dynamic
// CHECK-SAME: kernel.launch = #sym.dims<[(n + 31) / 32,
// CHECK-SAME: kernel.symbols = #sym.dims<[n]>
