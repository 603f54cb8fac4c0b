// RUN: --check-bounds

// CHECK-LABEL: @a_safe_access_gets_no_check
// CHECK-NOT:     cf.assert
func.func @a_safe_access_gets_no_check(%a: memref<8xf32>, %x: f32) {
  affine.for %i = 0 to 7 {
    affine.store %x, %a[%i + 1] : memref<8xf32>
  }
  return
}

// CHECK-LABEL: @an_affine_access_is_checked_ahead
// CHECK:         cf.assert
// CHECK:         affine.for
// CHECK-NOT:       cf.assert
func.func @an_affine_access_is_checked_ahead(%a: memref<?xf32>, %n: index, %x: f32) {
  affine.for %i = 0 to %n {
    affine.store %x, %a[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @a_loaded_subscript_is_checked_in_place
// CHECK:         affine.for
// CHECK:           cf.assert
// CHECK:           memref.store
func.func @a_loaded_subscript_is_checked_in_place(%a: memref<8xf32>, %where: memref<4xindex>, %x: f32) {
  affine.for %i = 0 to 4 {
    %k = affine.load %where[%i] : memref<4xindex>
    memref.store %x, %a[%k] : memref<8xf32>
  }
  return
}
