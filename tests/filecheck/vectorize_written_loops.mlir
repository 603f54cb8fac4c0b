// RUN: --vectorize-written-loops=cpu=x86-64-v3

// CHECK-LABEL: @a_sum_has_three_loops
// CHECK:         step 32 iter_args({{.*}}) -> (vector<32xf32>)
// CHECK:         step 8 iter_args({{.*}}) -> (vector<8xf32>)
// CHECK:         vector.reduction
// CHECK:         iter_args({{.*}}) -> (f32)
func.func @a_sum_has_three_loops(%a: memref<?xf32>, %n: index, %zero: f32) -> f32 {
  // expected-remark@below {{vectorised, 32 iterations at a time}}
  %r = affine.for %i = 0 to %n iter_args(%s = %zero) -> (f32) {
    %x = affine.load %a[%i] : memref<?xf32>
    %t = arith.addf %s, %x : f32
    affine.yield %t : f32
  }
  return %r : f32
}

// CHECK-LABEL: @lanes_repeat_under_a_mask_and_the_limit_stays_scalar
// CHECK:         affine.for {{.*}} step 32
// CHECK:           scf.while {{.*}}vector<32xi32>
// CHECK:             arith.addi %limit, %limit : i32
func.func @lanes_repeat_under_a_mask_and_the_limit_stays_scalar(%a: memref<?xi32>, %n: index, %limit: i32) {
  // expected-remark@below {{vectorised, 32 iterations at a time, with masks where they take different ways}}
  affine.for %i = 0 to %n {
    %x = affine.load %a[%i] : memref<?xi32>
    %r = scf.while (%v = %x) : (i32) -> i32 {
      %twice = arith.addi %limit, %limit : i32
      %more = arith.cmpi slt, %v, %twice : i32
      scf.condition(%more) %v : i32
    } do {
    ^bb0(%v: i32):
      %w = arith.addi %v, %x : i32
      scf.yield %w : i32
    }
    affine.store %r, %a[%i] : memref<?xi32>
  }
  return
}

// CHECK-LABEL: @a_recurrence_stays_scalar
// CHECK-NOT:     vector
func.func @a_recurrence_stays_scalar(%a: memref<?xf32>, %n: index) {
  // expected-remark@below {{not vectorised: an iteration may depend on the one before it}}
  affine.for %i = 1 to %n {
    %x = affine.load %a[%i - 1] : memref<?xf32>
    affine.store %x, %a[%i] : memref<?xf32>
  }
  return
}
