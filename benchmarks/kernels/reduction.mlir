!shared = memref<256xf32, #gpu.address_space<workgroup>>

func.func @reduction(%x: memref<?xf32>, %repeats: memref<index>) -> memref<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant 0.0 : f32
  %n = memref.dim %x, %c0 : memref<?xf32>
  %blocks = arith.ceildivsi %n, %c256 : index
  %sums = memref.alloc(%blocks) : memref<?xf32>
  %times = memref.load %repeats[] : memref<index>
  scf.for %turn = %c0 to %times step %c1 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c256, %sy = %c1, %sz = %c1) workgroup(%part : !shared) {
      %i = gpu.global_id x
      %inside = arith.cmpi slt, %i, %n : index
      %own = scf.if %inside -> f32 {
        %v = memref.load %x[%i] : memref<?xf32>
        scf.yield %v : f32
      } else {
        scf.yield %zero : f32
      }
      memref.store %own, %part[%tx] : !shared
      gpu.barrier
      scf.for %level = %c0 to %c8 step %c1 {
        %half = arith.shrui %c128, %level : index
        %adds = arith.cmpi slt, %tx, %half : index
        scf.if %adds {
          %far = arith.addi %tx, %half : index
          %u = memref.load %part[%tx] : !shared
          %v = memref.load %part[%far] : !shared
          %w = arith.addf %u, %v : f32
          memref.store %w, %part[%tx] : !shared
        }
        gpu.barrier
      }
      %first = arith.cmpi eq, %tx, %c0 : index
      scf.if %first {
        %total = memref.load %part[%c0] : !shared
        memref.store %total, %sums[%bx] : memref<?xf32>
      }
      gpu.terminator
    }
  }
  return %sums : memref<?xf32>
}
"krnl.entry_point"() {func = @reduction, numInputs = 2 : i32, numOutputs = 1 : i32} : () -> ()
