// C = A x B for matrices of any size, tiled for the cache and spread over threads.
func.func @matmul(%a: memref<?x?xf32>, %b: memref<?x?xf32>) -> memref<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %rows = memref.dim %a, %c0 : memref<?x?xf32>
  %depth = memref.dim %a, %c1 : memref<?x?xf32>
  %columns = memref.dim %b, %c1 : memref<?x?xf32>
  %c = memref.alloc(%rows, %columns) : memref<?x?xf32>

  %r, %s = krnl.define_loops 2
  krnl.parallel(%r) : !krnl.loop
  krnl.iterate(%r, %s) with (%r -> %i = 0 to %rows, %s -> %j = 0 to %columns) {
    krnl.store %zero, %c[%i, %j] : memref<?x?xf32>
  }

  // The schedule. Each thread takes whole tiles of C, and the columns run innermost, as vectors.
  %li, %lj, %lk = krnl.define_loops 3
  %it, %ip = krnl.block %li 16 : (!krnl.loop) -> (!krnl.loop, !krnl.loop)
  %jt, %jp = krnl.block %lj 128 : (!krnl.loop) -> (!krnl.loop, !krnl.loop)
  %kt, %kp = krnl.block %lk 32 : (!krnl.loop) -> (!krnl.loop, !krnl.loop)
  krnl.permute(%it, %ip, %jt, %jp, %kt, %kp) [0, 3, 1, 5, 2, 4]
      : !krnl.loop, !krnl.loop, !krnl.loop, !krnl.loop, !krnl.loop, !krnl.loop
  krnl.parallel(%it, %jt) : !krnl.loop, !krnl.loop

  // The computation, which does not change with the schedule.
  krnl.iterate(%it, %ip, %jt, %jp, %kt, %kp)
      with (%li -> %i = 0 to %rows, %lj -> %j = 0 to %columns, %lk -> %k = 0 to %depth) {
    %x = krnl.load %a[%i, %k] : memref<?x?xf32>
    %y = krnl.load %b[%k, %j] : memref<?x?xf32>
    %sum = krnl.load %c[%i, %j] : memref<?x?xf32>
    %next = math.fma %x, %y, %sum : f32
    krnl.store %next, %c[%i, %j] : memref<?x?xf32>
  }
  return %c : memref<?x?xf32>
}

"krnl.entry_point"() {func = @matmul, numInputs = 2 : i32, numOutputs = 1 : i32} : () -> ()
