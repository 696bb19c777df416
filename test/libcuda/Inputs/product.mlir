// One warp's product, for upstream MLIR to lower with its own indexing of the
// fragments. The test fills in the capitals.

gpu.module @kernels {
  memref.global "private" @left : memref<16xDEPTHxTYPE, 3> {alignment = 16}
  memref.global "private" @right : memref<RIGHTxTYPE, 3> {alignment = 16}

  gpu.func @product(%a: memref<16xDEPTHxTYPE>, %b: memref<RIGHTxTYPE>,
                    %c: memref<16x8xf32>) kernel {
    %c0 = arith.constant 0 : index
    %none = arith.constant 0.0 : TYPE
    %left = memref.get_global @left : memref<16xDEPTHxTYPE, 3>
    %right = memref.get_global @right : memref<RIGHTxTYPE, 3>
    %lane = gpu.thread_id x
    %first = arith.cmpi eq, %lane, %c0 : index
    scf.if %first {
      linalg.copy ins(%a : memref<16xDEPTHxTYPE>) outs(%left : memref<16xDEPTHxTYPE, 3>)
      linalg.copy ins(%b : memref<RIGHTxTYPE>) outs(%right : memref<RIGHTxTYPE, 3>)
    }
    gpu.barrier
    %x = vector.transfer_read %left[%c0, %c0], %none {in_bounds = [true, true]}
        : memref<16xDEPTHxTYPE, 3>, vector<16xDEPTHxTYPE>
    %y = vector.transfer_read %right[%c0, %c0], %none
        {in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (ORDER)>}
        : memref<RIGHTxTYPE, 3>, vector<8xDEPTHxTYPE>
    %zeros = arith.constant dense<0.0> : vector<16x8xf32>
    %z = vector.contract {
           indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                            affine_map<(m, n, k) -> (m, n)>],
           iterator_types = ["parallel", "parallel", "reduction"]}
         %x, %y, %zeros : vector<16xDEPTHxTYPE>, vector<8xDEPTHxTYPE> into vector<16x8xf32>
    vector.transfer_write %z, %c[%c0, %c0] {in_bounds = [true, true]}
        : vector<16x8xf32>, memref<16x8xf32>
    gpu.return
  }
}
