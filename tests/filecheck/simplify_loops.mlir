// RUN: --simplify-loops

// CHECK-LABEL: @taps_are_written_out
// CHECK:         affine.for
// CHECK-NOT:       affine.for
// CHECK-COUNT-3:   arith.addf
// CHECK-NEXT:      affine.store
func.func @taps_are_written_out(%a: memref<?xf32>, %b: memref<?xf32>, %n: index, %zero: f32) {
  affine.for %i = 0 to %n {
    // expected-remark@below {{unrolled}}
    %r = affine.for %k = 0 to 3 iter_args(%s = %zero) -> (f32) {
      %x = affine.load %a[%i + %k] : memref<?xf32>
      %t = arith.addf %s, %x : f32
      affine.yield %t : f32
    }
    affine.store %r, %b[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @a_long_loop_stays
// CHECK:         affine.for
// CHECK-NEXT:      affine.for %{{.*}} = 0 to 64
func.func @a_long_loop_stays(%a: memref<?x64xf32>, %n: index, %zero: f32) {
  affine.for %i = 0 to %n {
    affine.for %k = 0 to 64 {
      affine.store %zero, %a[%i, %k] : memref<?x64xf32>
    }
  }
  return
}

// CHECK-LABEL: @the_two_zeros_stay_apart
// CHECK:         return %a, %b, %a :
func.func @the_two_zeros_stay_apart() -> (f32, f32, f32) {
  %a = arith.constant 0.0 : f32
  %b = arith.constant -0.0 : f32
  %c = arith.constant 0.0 : f32
  return %a, %b, %c : f32, f32, f32
}
