!tile = memref<16x16xf32, #gpu.address_space<workgroup>>

func.func @product(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %repeats: memref<index>) -> memref<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %a, %c0 : memref<?x?xf32>
  %tiles = arith.divui %n, %c16 : index
  %c = memref.alloc(%n, %n) : memref<?x?xf32>
  %times = memref.load %repeats[] : memref<index>
  scf.for %turn = %c0 to %times step %c1 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %tiles, %gy = %tiles, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c16, %sy = %c16, %sz = %c1) workgroup(%left : !tile, %right : !tile) {
      %column = gpu.global_id x
      %row = gpu.global_id y
      %total = scf.for %start = %c0 to %n step %c16 iter_args(%before = %zero) -> f32 {
        %across = arith.addi %start, %tx : index
        %down = arith.addi %start, %ty : index
        %u = memref.load %a[%row, %across] : memref<?x?xf32>
        %v = memref.load %b[%down, %column] : memref<?x?xf32>
        memref.store %u, %left[%ty, %tx] : !tile
        memref.store %v, %right[%ty, %tx] : !tile
        gpu.barrier
        %after = scf.for %k = %c0 to %c16 step %c1 iter_args(%sum = %before) -> f32 {
          %p = memref.load %left[%ty, %k] : !tile
          %q = memref.load %right[%k, %tx] : !tile
          %next = math.fma %p, %q, %sum : f32
          scf.yield %next : f32
        }
        gpu.barrier
        scf.yield %after : f32
      }
      memref.store %total, %c[%row, %column] : memref<?x?xf32>
      gpu.terminator
    }
  }
  return %c : memref<?x?xf32>
}
"krnl.entry_point"() {func = @product, numInputs = 3 : i32, numOutputs = 1 : i32} : () -> ()
