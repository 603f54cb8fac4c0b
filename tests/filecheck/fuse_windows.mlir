// RUN: --fuse-windows

!m = memref<?x?xf32>

// CHECK-LABEL: @a_temporary_keeps_two_rows
// CHECK:         affine.for {{.*}} step 32
// CHECK-NEXT:      memref.alloc(%n) : memref<2x?xf32>
// CHECK:           mod 2
// CHECK:         } {krnl.parallel
// CHECK-NEXT:    return
func.func @a_temporary_keeps_two_rows(%a: !m, %b: !m, %n: index) {
  // expected-remark@below {{shrunk to a sliding window of 2 rows for each thread}}
  %t = memref.alloc(%n, %n) : !m
  // expected-remark@below {{fused into the loop}}
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %x = affine.load %a[%i + 1, %j] : !m
      %y = affine.load %a[%i, %j] : !m
      %z = arith.addf %x, %y : f32
      affine.store %z, %t[%i, %j] : !m
    }
  }
  // expected-remark@below {{runs on threads in strips of 32 rows, of which its producers repeat up to 1}}
  affine.for %i = 1 to %n {
    affine.for %j = 0 to %n {
      %x = affine.load %t[%i - 1, %j] : !m
      %y = affine.load %t[%i, %j] : !m
      %z = arith.addf %x, %y : f32
      affine.store %z, %b[%i, %j] : !m
    }
  }
  return
}

// CHECK-LABEL: @not_if_a_repeated_row_would_read_new_values
// CHECK:         memref.alloc(%n, %n)
// CHECK-NOT:     mod
// CHECK:         return
func.func @not_if_a_repeated_row_would_read_new_values(%a: !m, %n: index) {
  %t = memref.alloc(%n, %n) : !m
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %x = affine.load %a[%i + 1, %j] : !m
      %y = affine.load %a[%i, %j] : !m
      %z = arith.addf %x, %y : f32
      affine.store %z, %t[%i, %j] : !m
    }
  }
  affine.for %i = 1 to %n {
    affine.for %j = 0 to %n {
      %x = affine.load %t[%i - 1, %j] : !m
      %y = affine.load %t[%i, %j] : !m
      %z = arith.addf %x, %y : f32
      affine.store %z, %a[%i, %j] : !m
    }
  }
  return
}
