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

// CHECK-LABEL: @long_columns_take_whole_cache_lines
// CHECK:         affine.for %{{.*}} = 0 to 64 step 16
// CHECK-NOT:     vector.extract
func.func @long_columns_take_whole_cache_lines(%a: memref<900x64xf32>, %b: memref<900x64xf32>) {
  affine.for %j = 0 to 64 {
    affine.for %i = 0 to 900 {
      %x = affine.load %a[%i, %j] : memref<900x64xf32>
      affine.store %x, %b[%i, %j] : memref<900x64xf32>
    }
  }
  return
}

// CHECK-LABEL: @a_transpose_goes_in_tiles
// CHECK:         affine.for %{{.*}} = 0 to 16 step 8
// CHECK-NEXT:      affine.for %{{.*}} = 0 to 32 step 8
// CHECK-COUNT-24:    vector.shuffle
// CHECK:         affine.for %{{.*}} = 32 to 35
// CHECK:         affine.for %{{.*}} = 16 to 19
func.func @a_transpose_goes_in_tiles(%a: memref<35x19xf32>, %b: memref<19x35xf32>) {
  affine.for %i = 0 to 19 {
    affine.for %j = 0 to 35 {
      %x = affine.load %a[%j, %i] : memref<35x19xf32>
      affine.store %x, %b[%i, %j] : memref<19x35xf32>
    }
  }
  return
}

// CHECK-LABEL: @a_transpose_in_place_has_no_tiles
// CHECK-NOT:     vector.shuffle
func.func @a_transpose_in_place_has_no_tiles(%a: memref<16x16xf32>) {
  affine.for %i = 0 to 16 {
    affine.for %j = 0 to 16 {
      %x = affine.load %a[%j, %i] : memref<16x16xf32>
      affine.store %x, %a[%i, %j] : memref<16x16xf32>
    }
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
