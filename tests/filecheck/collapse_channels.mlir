// RUN: --collapse-channels

// CHECK-LABEL: @one_loop_runs_over_many_pixels
// CHECK:           affine.for %{{.*}} = 0 to min {{.*}}4095
// CHECK:         } {krnl.collapsed}
func.func @one_loop_runs_over_many_pixels(%a: memref<?x3xf32>, %b: memref<?x3xf32>, %n: index) {
  affine.for %x = 0 to %n {
    // expected-remark@below {{joined with the loop}}
    affine.for %c = 0 to 3 {
      %v = affine.load %a[%x + 1, %c] : memref<?x3xf32>
      affine.store %v, %b[%x, %c] : memref<?x3xf32>
    }
  }
  return
}

// CHECK-LABEL: @not_if_a_pixel_needs_the_one_before
// CHECK-NOT:     krnl.collapsed
func.func @not_if_a_pixel_needs_the_one_before(%a: memref<?x3xf32>, %n: index) {
  affine.for %x = 0 to %n {
    affine.for %c = 0 to 3 {
      %v = affine.load %a[%x, %c] : memref<?x3xf32>
      affine.store %v, %a[%x + 1, %c] : memref<?x3xf32>
    }
  }
  return
}
