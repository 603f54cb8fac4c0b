// RUN: --forward-stores

// CHECK-LABEL: @reuses_the_stored_value
// CHECK-NOT:     affine.load
// CHECK:         return %x
func.func @reuses_the_stored_value(%m: memref<8xf32>, %i: index, %x: f32) -> f32 {
  affine.store %x, %m[%i] : memref<8xf32>
  %v = affine.load %m[%i] : memref<8xf32>
  return %v : f32
}

// CHECK-LABEL: @keeps_the_load_when_a_later_iteration_may_collide
// CHECK:         affine.load
func.func @keeps_the_load_when_a_later_iteration_may_collide(%m: memref<8xf32>, %x: f32) {
  affine.store %x, %m[0] : memref<8xf32>
  affine.for %i = 0 to 8 {
    %v = affine.load %m[0] : memref<8xf32>
    %w = arith.negf %v : f32
    affine.store %w, %m[%i] : memref<8xf32>
  }
  return
}
