// Each thread adds up its rows, and then runs three chains of multiply-adds. A row fills a quarter of the registers:
// fewer chains would leave units idle where a multiply-add takes five cycles.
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
      %after = arith.addf %before, %read : vector<${lanes}xf32>
      affine.yield %after : vector<${lanes}xf32>
    }
    %ends:3 = scf.for %turn = %c0 to %count step %c1 iter_args(%a = %total, %b = %zero, %c = %half)
        -> (vector<${lanes}xf32>, vector<${lanes}xf32>, vector<${lanes}xf32>) {
      %next_a = math.fma %a, %half, %half : vector<${lanes}xf32>
      %next_b = math.fma %b, %half, %half : vector<${lanes}xf32>
      %next_c = math.fma %c, %half, %half : vector<${lanes}xf32>
      scf.yield %next_a, %next_b, %next_c : vector<${lanes}xf32>, vector<${lanes}xf32>, vector<${lanes}xf32>
    }
    %sum = math.fma %ends#0, %ends#1, %ends#2 : vector<${lanes}xf32>
    affine.vector_store %sum, %sums[%thread, 0] : memref<?x${lanes}xf32>, vector<${lanes}xf32>
  }
  return %sums : memref<?x${lanes}xf32>
}
"krnl.entry_point"() {func = @probe, numInputs = 2 : i32, numOutputs = 1 : i32} : () -> ()
