// RUN: --promote-scalars

// CHECK-LABEL: @a_sum_in_memory_is_carried
// CHECK:         affine.if
// CHECK-NEXT:      affine.load %a[%i]
// CHECK:         affine.for %k = 0 to {{.*}} iter_args
// CHECK-NOT:       affine.store
// CHECK:           affine.yield
// CHECK:         affine.if
// CHECK-NEXT:      affine.store
func.func @a_sum_in_memory_is_carried(%a: memref<?xf32>, %n: index) {
  affine.for %i = 0 to %n {
    affine.for %k = 0 to affine_map<(d0) -> (d0)>(%i) {
      %s = affine.load %a[%i] : memref<?xf32>
      %x = affine.load %a[%k] : memref<?xf32>
      %t = arith.addf %s, %x : f32
      affine.store %t, %a[%i] : memref<?xf32>
    }
  }
  return
}

// CHECK-LABEL: @not_if_another_load_may_see_it
// CHECK-NOT:     iter_args
// CHECK:         return
func.func @not_if_another_load_may_see_it(%a: memref<?xf32>, %i: index, %n: index) {
  affine.for %k = 0 to %n {
    %s = affine.load %a[symbol(%i)] : memref<?xf32>
    %x = affine.load %a[%k] : memref<?xf32>
    %t = arith.addf %s, %x : f32
    affine.store %t, %a[symbol(%i)] : memref<?xf32>
  }
  return
}
