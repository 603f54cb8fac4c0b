// Each thread reads its rows, and runs some multiply-adds on each. A row fills half of the registers.
func.func @probe(%data: memref<?x?x${lanes}xf32>, %turns: memref<index>) -> memref<?x${lanes}xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant dense<0.0> : vector<${lanes}xf32>
  %half = arith.constant dense<0.5> : vector<${lanes}xf32>
  %threads = memref.dim %data, %c0 : memref<?x?x${lanes}xf32>
  %rows = memref.dim %data, %c1 : memref<?x?x${lanes}xf32>
  %count = memref.load %turns[] : memref<index>
  %sums = memref.alloc(%threads) : memref<?x${lanes}xf32>
  %loop = krnl.define_loops 1
  krnl.parallel(%loop) : !krnl.loop
  krnl.iterate(%loop) with (%loop -> %thread = 0 to %threads) {
    %total = affine.for %row = 0 to %rows iter_args(%before = %zero) -> vector<${lanes}xf32> {
      %read = affine.vector_load %data[%thread, %row, 0] : memref<?x?x${lanes}xf32>, vector<${lanes}xf32>
      %start = arith.addf %before, %read : vector<${lanes}xf32>
      %after = scf.for %turn = %c0 to %count step %c1 iter_args(%sum = %start) -> vector<${lanes}xf32> {
        %next = math.fma %sum, %half, %half : vector<${lanes}xf32>
        scf.yield %next : vector<${lanes}xf32>
      }
      affine.yield %after : vector<${lanes}xf32>
    }
    affine.vector_store %total, %sums[%thread, 0] : memref<?x${lanes}xf32>, vector<${lanes}xf32>
  }
  return %sums : memref<?x${lanes}xf32>
}
"krnl.entry_point"() {func = @probe, numInputs = 2 : i32, numOutputs = 1 : i32} : () -> ()
