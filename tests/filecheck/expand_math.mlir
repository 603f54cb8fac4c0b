// RUN: --expand-math

// CHECK-LABEL: @a_square_root_is_an_instruction
// CHECK-NOT:     math.exp
// CHECK:         math.fma
// CHECK:         math.sqrt
func.func @a_square_root_is_an_instruction(%x: vector<4xf32>) -> vector<4xf32> {
  %y = math.exp %x : vector<4xf32>
  %z = math.sqrt %y : vector<4xf32>
  return %z : vector<4xf32>
}
