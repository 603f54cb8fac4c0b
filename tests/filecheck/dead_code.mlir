// RUN: --remove-dead-code

// CHECK-LABEL: @only_what_the_caller_sees_stays
// CHECK-NEXT:    affine.store %x, %m[0]
// CHECK-NEXT:    return
func.func @only_what_the_caller_sees_stays(%m: memref<8xf32>, %x: f32) {
  %t = memref.alloc() : memref<8xf32>
  affine.for %i = 0 to 8 {
    %y = arith.negf %x : f32
    affine.store %y, %t[%i] : memref<8xf32>
  }
  affine.store %x, %m[0] : memref<8xf32>
  return
}
