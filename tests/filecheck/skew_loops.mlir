// RUN: --skew-loops

!m = memref<?x?xf32>

// CHECK-LABEL: @diagonals_of_tiles_are_parallel
// CHECK-COUNT-4: affine.for
// CHECK:         } {krnl.parallel
func.func @diagonals_of_tiles_are_parallel(%a: !m, %n: index) {
  // expected-remark@below {{skewed and tiled with the loop}}
  affine.for %i = 1 to %n {
    affine.for %j = 1 to %n {
      %x = affine.load %a[%i - 1, %j + 1] : !m
      %y = affine.load %a[%i, %j - 1] : !m
      %z = arith.addf %x, %y : f32
      affine.store %z, %a[%i, %j] : !m
    }
  }
  return
}

// CHECK-LABEL: @not_if_a_point_needs_the_far_end_of_a_row
// CHECK-NOT:     krnl.parallel
func.func @not_if_a_point_needs_the_far_end_of_a_row(%a: !m, %n: index) {
  affine.for %i = 1 to %n {
    affine.for %j = 1 to %n {
      %x = affine.load %a[%i - 1, symbol(%n) - %j] : !m
      %y = affine.load %a[%i, %j - 1] : !m
      %z = arith.addf %x, %y : f32
      affine.store %z, %a[%i, %j] : !m
    }
  }
  return
}
