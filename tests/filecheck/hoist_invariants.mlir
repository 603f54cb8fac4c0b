// RUN: --hoist-invariants

// CHECK-LABEL: @a_check_and_its_load_go_under_a_guard
// CHECK:         affine.if
// CHECK-NEXT:      cf.assert
// CHECK-NEXT:      memref.load
// CHECK-NEXT:      affine.for
func.func @a_check_and_its_load_go_under_a_guard(%a: memref<?xf32>, %b: memref<?xf32>, %k: index, %ok: i1, %n: index) {
  affine.for %i = 0 to %n {
    cf.assert %ok, "out of range"
    %x = memref.load %a[%k] : memref<?xf32>
    affine.store %x, %b[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @not_what_the_loop_may_change
// CHECK-NEXT:    affine.for
// CHECK-NEXT:      memref.load
func.func @not_what_the_loop_may_change(%a: memref<?xf32>, %k: index, %n: index) {
  affine.for %i = 0 to %n {
    %x = memref.load %a[%k] : memref<?xf32>
    %y = arith.negf %x : f32
    affine.store %y, %a[%i] : memref<?xf32>
  }
  return
}
