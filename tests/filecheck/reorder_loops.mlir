// RUN: --reorder-loops

!m = memref<?x?xf32>

// CHECK-LABEL: @column_sums_walk_along_rows
// CHECK:         affine.for
// CHECK:           %[[SUMS:.*]] = memref.alloc
// CHECK:           affine.for %i
// CHECK-NEXT:        affine.for %[[J:.*]] =
// CHECK:               affine.load %a[%i, %[[J]]]
// CHECK:               affine.store %{{.*}}, %[[SUMS]]
// CHECK:         } {krnl.parallel
func.func @column_sums_walk_along_rows(%a: !m, %b: memref<?xf32>, %n: index, %zero: f32) {
  // expected-remark@below {{cut into strips, which run on threads}}
  // expected-remark@below {{moved inside the loop}}
  affine.for %j = 0 to %n {
    %r = affine.for %i = 0 to %n iter_args(%s = %zero) -> (f32) {
      %x = affine.load %a[%i, %j] : !m
      %t = arith.addf %s, %x : f32
      affine.yield %t : f32
    }
    affine.store %r, %b[%j] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @not_against_a_dependence
// CHECK-NEXT:    affine.for %j
// CHECK-NEXT:      affine.for %i
func.func @not_against_a_dependence(%a: !m, %n: index) {
  // expected-remark@below {{not moved inside the loop}}
  affine.for %j = 1 to %n {
    affine.for %i = 0 to %n {
      %x = affine.load %a[%i + 1, %j - 1] : !m
      affine.store %x, %a[%i, %j] : !m
    }
  }
  return
}

// CHECK-LABEL: @a_transpose_is_tiled
// CHECK-COUNT-2: affine.for %tile
// CHECK-NEXT:        affine.for %j
// CHECK-NEXT:          affine.for %i
func.func @a_transpose_is_tiled(%a: !m, %b: !m, %n: index) {
  // expected-remark@below {{tiled 32 x 32 with the loop}}
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %x = affine.load %a[%i, %j] : !m
      affine.store %x, %b[%j, %i] : !m
    }
  }
  return
}

// CHECK-LABEL: @a_triangular_solve_is_turned
// CHECK-NEXT:    affine.for %k
// CHECK:           arith.negf
// CHECK:           affine.for %j
// CHECK:             arith.mulf
func.func @a_triangular_solve_is_turned(%a: !m, %x: memref<?xf32>, %n: index) {
  // expected-remark@below {{moved inside the loop}}
  affine.for %j = 0 to %n {
    affine.for %k = 0 to affine_map<(d0) -> (d0)>(%j) {
      %s = affine.load %x[%j] : memref<?xf32>
      %u = affine.load %x[%k] : memref<?xf32>
      %v = affine.load %a[%k, %j] : !m
      %p = arith.mulf %u, %v : f32
      %t = arith.subf %s, %p : f32
      affine.store %t, %x[%j] : memref<?xf32>
    }
    %w = affine.load %x[%j] : memref<?xf32>
    %y = arith.negf %w : f32
    affine.store %y, %x[%j] : memref<?xf32>
  }
  return
}
