// RUN: --schedule-products=cpu=x86-64-v3

!m = memref<?x?xf32>

// A tiny one runs as it was written.
// CHECK-LABEL: @a_naive_product
// CHECK:         func.call @contract
// CHECK-NOT:     arith.mulf
// CHECK:         } else {
// CHECK:           arith.mulf
// CHECK:           krnl.scalar
func.func @a_naive_product(%a: !m, %b: !m, %c: !m, %n: index) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      // expected-remark@below {{a matrix product}}
      affine.for %k = 0 to %n {
        %s = affine.load %c[%i, %j] : !m
        %x = affine.load %a[%i, %k] : !m
        %y = affine.load %b[%k, %j] : !m
        %p = arith.mulf %x, %y : f32
        %t = arith.addf %s, %p : f32
        affine.store %t, %c[%i, %j] : !m
      }
    }
  }
  return
}

// CHECK-LABEL: @not_one_that_reads_its_own_result
// CHECK-NOT:     func.call
// CHECK:         return
func.func @not_one_that_reads_its_own_result(%a: !m, %c: !m, %n: index) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      affine.for %k = 0 to %n {
        %s = affine.load %c[%i, %j] : !m
        %x = affine.load %a[%i, %k] : !m
        %y = affine.load %c[%k, %j] : !m
        %p = arith.mulf %x, %y : f32
        %t = arith.addf %s, %p : f32
        affine.store %t, %c[%i, %j] : !m
      }
    }
  }
  return
}

// CHECK: func.func private @contract
