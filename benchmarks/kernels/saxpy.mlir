func.func @saxpy(%x: memref<?xf32>, %start: memref<?xf32>, %repeats: memref<index>) -> memref<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  %a = arith.constant 0.5 : f32
  %n = memref.dim %x, %c0 : memref<?xf32>
  %blocks = arith.ceildivsi %n, %c256 : index
  %times = memref.load %repeats[] : memref<index>
  scf.for %turn = %c0 to %times step %c1 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c256, %sy = %c1, %sz = %c1) {
      %i = gpu.global_id x
      %inside = arith.cmpi slt, %i, %n : index
      scf.if %inside {
        %u = memref.load %x[%i] : memref<?xf32>
        %v = memref.load %start[%i] : memref<?xf32>
        %w = math.fma %a, %u, %v : f32
        memref.store %w, %start[%i] : memref<?xf32>
      }
      gpu.terminator
    }
  }
  return %start : memref<?xf32>
}
"krnl.entry_point"() {func = @saxpy, numInputs = 3 : i32, numOutputs = 1 : i32} : () -> ()
