// RUN: --shrink-buffers

// CHECK-LABEL: @one_element_for_each_iteration
// CHECK-NEXT:    affine.for
// CHECK-NEXT:      memref.alloc() : memref<f32>
func.func @one_element_for_each_iteration(%m: memref<8xf32>, %x: f32) {
  // expected-remark@+1 {{shrunk to memref<f32>}}
  %t = memref.alloc() : memref<9xf32>
  affine.for %i = 0 to 8 {
    affine.store %x, %t[%i + 1] : memref<9xf32>
    %v = affine.load %t[%i + 1] : memref<9xf32>
    affine.store %v, %m[%i] : memref<8xf32>
  }
  return
}

// CHECK-LABEL: @a_value_crosses_iterations
// CHECK-NEXT:    memref.alloc() : memref<9xf32>
func.func @a_value_crosses_iterations(%m: memref<8xf32>, %x: f32) {
  %t = memref.alloc() : memref<9xf32>
  affine.for %i = 0 to 8 {
    affine.store %x, %t[%i + 1] : memref<9xf32>
    %v = affine.load %t[%i] : memref<9xf32>
    affine.store %v, %m[%i] : memref<8xf32>
  }
  return
}
