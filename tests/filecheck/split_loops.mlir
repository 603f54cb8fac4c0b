// RUN: --split-loops

// CHECK-LABEL: @the_middle_has_no_clamp
// CHECK:         } {krnl.scalar}
// CHECK-NEXT:    affine.for %[[I:.*]] = 1 to
// CHECK-NEXT:      affine.load %a[%[[I]] - 1]
func.func @the_middle_has_no_clamp(%a: memref<?xf32>, %b: memref<?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  // expected-remark@below {{split, so that its middle needs no test for the edges}}
  affine.for %i = 0 to %n {
    %left = affine.apply affine_map<(d0) -> (d0 - 1)>(%i)
    %clamped = arith.maxsi %left, %c0 : index
    %x = memref.load %a[%clamped] : memref<?xf32>
    affine.store %x, %b[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @around_the_element_that_all_read
// CHECK-COUNT-3: affine.for
func.func @around_the_element_that_all_read(%a: memref<?xf32>, %k: index, %n: index) {
  // expected-remark@below {{split around the one iteration that the others depend on}}
  affine.for %i = 0 to %n {
    %x = affine.load %a[symbol(%k)] : memref<?xf32>
    %y = arith.negf %x : f32
    affine.store %y, %a[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @a_recurrence_stays_whole
// CHECK:         affine.for
// CHECK-NOT:     affine.for
func.func @a_recurrence_stays_whole(%a: memref<?xf32>, %k: index, %n: index) {
  affine.for %i = 1 to %n {
    %x = affine.load %a[symbol(%k)] : memref<?xf32>
    %y = affine.load %a[%i - 1] : memref<?xf32>
    %z = arith.addf %x, %y : f32
    affine.store %z, %a[%i] : memref<?xf32>
  }
  return
}
