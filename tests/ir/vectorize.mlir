// RUN: --vectorize=cpu=x86-64-v3

// CHECK-LABEL: @leftovers_run_under_a_mask
// CHECK:         affine.for %{{.*}} = 0 to 96 step 8
// CHECK:           affine.vector_load {{.*}} vector<8xf32>
// CHECK:         affine.for %{{.*}} = 96 to 101 step 8
// CHECK:           vector.maskedstore
func.func @leftovers_run_under_a_mask(%a: memref<101xf32>, %b: memref<101xf32>) {
  affine.for %i = 0 to 101 {
    %x = affine.load %a[%i] : memref<101xf32>
    affine.store %x, %b[%i] : memref<101xf32>
  }
  return
}

// CHECK-LABEL: @column_sums_use_the_outer_loop
// CHECK:         affine.for %{{.*}} = 0 to 64 step 8
// CHECK:           affine.for %{{.*}} = 0 to 50 iter_args({{.*}}) -> (vector<8xf32>)
func.func @column_sums_use_the_outer_loop(%a: memref<50x64xf32>, %b: memref<64xf32>, %zero: f32) {
  affine.for %j = 0 to 64 {
    %r = affine.for %i = 0 to 50 iter_args(%s = %zero) -> (f32) {
      %x = affine.load %a[%i, %j] : memref<50x64xf32>
      %t = arith.addf %s, %x : f32
      affine.yield %t : f32
    }
    affine.store %r, %b[%j] : memref<64xf32>
  }
  return
}

// CHECK-LABEL: @a_recurrence_stays_scalar
// CHECK-NOT:     vector
func.func @a_recurrence_stays_scalar(%a: memref<101xf32>) {
  affine.for %i = 0 to 100 {
    %x = affine.load %a[%i] : memref<101xf32>
    affine.store %x, %a[%i + 1] : memref<101xf32>
  }
  return
}
