// RUN: --convert-ifs

// CHECK-LABEL: @a_guarded_store_becomes_a_blend
// CHECK-NOT:     scf.if
// CHECK:         %[[V:.*]] = arith.select
// CHECK-NEXT:    affine.store %[[V]]
func.func @a_guarded_store_becomes_a_blend(%a: memref<?xf32>, %n: index, %limit: f32) {
  affine.for %i = 0 to %n {
    %x = affine.load %a[%i] : memref<?xf32>
    %over = arith.cmpf ogt, %x, %limit : f32
    scf.if %over {
      affine.store %limit, %a[%i] : memref<?xf32>
    }
  }
  return
}

// CHECK-LABEL: @a_load_that_the_branch_keeps_in_range_stays
// CHECK:         scf.if
// CHECK-NEXT:      affine.load
func.func @a_load_that_the_branch_keeps_in_range_stays(%a: memref<?xf32>, %b: memref<?xf32>, %n: index, %m: index) {
  affine.for %i = 0 to %n {
    %inside = arith.cmpi slt, %i, %m : index
    scf.if %inside {
      %x = affine.load %a[%i] : memref<?xf32>
      affine.store %x, %b[%i] : memref<?xf32>
    }
  }
  return
}

// CHECK-LABEL: @a_division_that_may_trap_stays
// CHECK:         scf.if
// CHECK-NEXT:      arith.divsi
func.func @a_division_that_may_trap_stays(%a: memref<8xi32>, %zero: i32) {
  affine.for %i = 0 to 8 {
    %x = affine.load %a[%i] : memref<8xi32>
    %usable = arith.cmpi sgt, %x, %zero : i32
    scf.if %usable {
      %y = arith.divsi %zero, %x : i32
      affine.store %y, %a[%i] : memref<8xi32>
    }
  }
  return
}
