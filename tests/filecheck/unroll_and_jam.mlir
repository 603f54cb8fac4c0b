// RUN: --unroll-and-jam

!m = memref<?x?xf32>

// CHECK-LABEL: @four_rows_share_a_load_and_a_store
// CHECK:         affine.for {{.*}} step 4
// CHECK:             affine.load %y
// CHECK-NOT:         %y
// CHECK-COUNT-4:     arith.addf
// CHECK-NEXT:        affine.store
func.func @four_rows_share_a_load_and_a_store(%a: !m, %y: memref<?xf32>, %n: index) {
  // expected-remark@below {{runs 4 iterations at a time through its inner loop, which then loads less}}
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %s = affine.load %y[%j] : memref<?xf32>
      %x = affine.load %a[%i, %j] : !m
      %t = arith.addf %s, %x : f32
      affine.store %t, %y[%j] : memref<?xf32>
    }
  }
  return
}

// CHECK-LABEL: @not_against_a_dependence
// CHECK-NOT:     step 4
func.func @not_against_a_dependence(%a: !m, %y: memref<?xf32>, %n: index) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %s = affine.load %y[%j + 1] : memref<?xf32>
      %x = affine.load %a[%i, %j] : !m
      %t = arith.addf %s, %x : f32
      affine.store %t, %y[%j] : memref<?xf32>
    }
  }
  return
}
