// RUN: --convert-krnl-to-affine

// CHECK-LABEL: @ragged_tiles_in_the_permuted_order
// CHECK:         affine.for %[[T:.+]] = 0 to %n step 4 {
func.func @ragged_tiles_in_the_permuted_order(%m: memref<?x6xf32>, %n: index, %x: f32) {
  // CHECK-NEXT:      affine.for %[[J:.+]] = 0 to 6 {
  // CHECK-NEXT:        affine.for %[[I:.+]] = affine_map<(d0) -> (d0)>(%[[T]]) to min affine_map<(d0)[s0] -> (d0 + 4, s0)>(%[[T]])[%n] {
  // CHECK-NEXT:          affine.store %x, %m[%[[I]], %[[J]]]
  // CHECK:         } {krnl.parallel, krnl.scheduled}
  %a, %b = krnl.define_loops 2
  %t, %p, %c = krnl.optimize_loops {
    %tiles, %points = krnl.block %a 4 : (!krnl.loop) -> (!krnl.loop, !krnl.loop)
    krnl.permute(%tiles, %points, %b) [0, 2, 1] : !krnl.loop, !krnl.loop, !krnl.loop
    krnl.parallel(%tiles) : !krnl.loop
    krnl.return_loops %tiles, %points, %b
  } : () -> (!krnl.loop, !krnl.loop, !krnl.loop)
  krnl.iterate(%t, %p, %c) with (%a -> %i = 0 to %n, %b -> %j = 0 to 6) {
    krnl.store %x, %m[%i, %j] : memref<?x6xf32>
  }
  return
}

// -----

// CHECK-LABEL: @unrolls_a_constant_count_only
// CHECK-NEXT:    affine.store %x, %m[0]
// CHECK-NEXT:    affine.store %x, %m[1]
// CHECK-NEXT:    affine.for
func.func @unrolls_a_constant_count_only(%m: memref<?xf32>, %n: index, %x: f32) {
  %l = krnl.define_loops 1
  // expected-remark@+1 {{not unrolled}}
  krnl.unroll %l : !krnl.loop
  krnl.iterate(%l) with (%l -> %i = 0 to 2) {
    krnl.store %x, %m[%i] : memref<?xf32>
  }
  krnl.iterate(%l) with (%l -> %i = 0 to %n) {
    krnl.store %x, %m[%i] : memref<?xf32>
  }
  return
}

// -----

// CHECK-LABEL: @a_sum_may_be_reordered
// CHECK:         affine.for %{{.*}} = 0 to 5 iter_args
// CHECK-NEXT:      affine.for %{{.*}} = 0 to 3 iter_args
func.func @a_sum_may_be_reordered(%m: memref<3x5xf32>, %x: f32) -> f32 {
  %a, %b = krnl.define_loops 2
  %r = krnl.iterate(%b, %a) with (%a -> %i = 0 to 3, %b -> %j = 0 to 5) iter_args(%s = %x) -> (f32) {
    %y = krnl.load %m[%i, %j] : memref<3x5xf32>
    %t = arith.addf %s, %y : f32
    krnl.yield %t : f32
  }
  return %r : f32
}
