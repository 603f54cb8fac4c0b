// RUN: --tile-time

!m = memref<?x?xf32>

// CHECK-LABEL: @two_sweeps_in_a_time_loop
// CHECK:         affine.for %{{.*}} = 0 to 2 {
// CHECK-COUNT-3:   affine.for
// CHECK:                 affine.if
// CHECK-NEXT:              affine.for %j
// CHECK:                 affine.if
// CHECK-NEXT:              affine.for %j
// CHECK:           } {krnl.parallel
func.func @two_sweeps_in_a_time_loop(%a: !m, %b: !m, %n: index, %steps: index) {
  // expected-remark@below {{tiled in time}}
  affine.for %t = 0 to %steps {
    affine.for %i = 1 to %n {
      affine.for %j = 0 to %n {
        %x = affine.load %a[%i + 1, %j] : !m
        %y = affine.load %a[%i, %j] : !m
        %z = arith.addf %x, %y : f32
        affine.store %z, %b[%i, %j] : !m
      }
    }
    affine.for %i = 1 to %n {
      affine.for %j = 0 to %n {
        %x = affine.load %b[%i - 1, %j] : !m
        %y = affine.load %b[%i, %j] : !m
        %z = arith.addf %x, %y : f32
        affine.store %z, %a[%i, %j] : !m
      }
    }
  }
  return
}

// CHECK-LABEL: @not_if_a_row_needs_a_distant_one
// CHECK-NEXT:    affine.for %t
// CHECK-NOT:     krnl.parallel
func.func @not_if_a_row_needs_a_distant_one(%a: !m, %b: !m, %n: index, %steps: index) {
  affine.for %t = 0 to %steps {
    affine.for %i = 1 to %n {
      affine.for %j = 0 to %n {
        %x = affine.load %a[symbol(%n) - %i, %j] : !m
        %y = affine.load %a[%i, %j] : !m
        %z = arith.addf %x, %y : f32
        affine.store %z, %b[%i, %j] : !m
      }
    }
    affine.for %i = 1 to %n {
      affine.for %j = 0 to %n {
        %x = affine.load %b[%i - 1, %j] : !m
        %y = affine.load %b[%i, %j] : !m
        %z = arith.addf %x, %y : f32
        affine.store %z, %a[%i, %j] : !m
      }
    }
  }
  return
}
