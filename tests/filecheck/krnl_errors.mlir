// RUN: --convert-krnl-to-affine

func.func @missing_max(%n: index) {
  %l = krnl.define_loops 1
  // expected-error@+1 {{requires 'max' prefix}}
  krnl.iterate(%l) with (%l -> %i = affine_map<()[s0] -> (0, s0)>()[%n] to 9) {
  }
  return
}

// -----

func.func @missing_min(%n: index) {
  %l = krnl.define_loops 1
  // expected-error@+1 {{requires 'min' prefix}}
  krnl.iterate(%l) with (%l -> %i = 0 to affine_map<()[s0] -> (9, s0)>()[%n]) {
  }
  return
}

// -----

func.func @too_few_dims(%n: index) {
  %l = krnl.define_loops 1
  // expected-error@+1 {{dim operand count and affine map dim count must match}}
  krnl.iterate(%l) with (%l -> %i = 0 to affine_map<(d0, d1) -> (d0 + d1)>(%n)) {
  }
  return
}

// -----

func.func @too_many_symbols(%n: index) {
  %l = krnl.define_loops 1
  // expected-error@+1 {{symbol operand count and affine map symbol count must match}}
  krnl.iterate(%l) with (%l -> %i = 0 to affine_map<(d0) -> (d0)>(%n)[%n]) {
  }
  return
}

// -----

func.func @one_bound() {
  %l = krnl.define_loops 1
  // expected-error@+1 {{expected two bounds for each of its 1 loops, but found 1}}
  "krnl.iterate"(%l, %l) ({
  ^bb0(%i: index):
    "krnl.terminate"() : () -> ()
  }) {bounds = [affine_map<() -> (0)>], num_optimized_loops = 1 : i64} : (!krnl.loop, !krnl.loop) -> ()
  return
}

// -----

func.func @negative_count() {
  // expected-error@+1 {{must not be negative}}
  krnl.define_loops -1
  return
}

// -----

func.func @no_permutation() {
  %a, %b = krnl.define_loops 2
  // expected-error@+1 {{[1, 1] is not a permutation}}
  krnl.permute(%a, %b) [1, 1] : !krnl.loop, !krnl.loop
  return
}

// -----

func.func @empty_tile() {
  %l = krnl.define_loops 1
  // expected-error@+1 {{tile size must be positive}}
  %t, %p = krnl.block %l 0 : (!krnl.loop) -> (!krnl.loop, !krnl.loop)
  return
}

// -----

func.func @f(%x: memref<f32>) -> memref<f32> {
  return %x : memref<f32>
}
// expected-error@+1 {{it states 2 inputs, but @f has 1}}
"krnl.entry_point"() {func = @f, numInputs = 2 : i32, numOutputs = 1 : i32} : () -> ()

// -----

func.func @points_outside_tiles() {
  %l = krnl.define_loops 1
  // expected-note@+1 {{it is split here}}
  %t, %p = krnl.block %l 4 : (!krnl.loop) -> (!krnl.loop, !krnl.loop)
  // expected-error@+1 {{must run inside the loop over those tiles}}
  krnl.iterate(%p, %t) with (%l -> %i = 0 to 8) {
  }
  return
}

// -----

func.func @no_bounds() {
  %l = krnl.define_loops 1
  // expected-error@+1 {{a loop has no bounds}}
  krnl.iterate(%l) with () {
  }
  return
}

// -----

func.func @index_of_an_idle_loop(%m: memref<4xf32>) {
  %a, %b = krnl.define_loops 2
  krnl.iterate(%a) with (%a -> %i = 0 to 4, %b -> %j = 0 to 4) {
    // expected-error@+1 {{no enclosing 'krnl.iterate' runs}}
    %x = krnl.load %m[%j] : memref<4xf32>
  }
  return
}

// -----

func.func @wavefront(%m: memref<9x9xf32>) {
  %a, %b = krnl.define_loops 2
  // expected-error-re@+1 {{order of loops breaks the dependence from the store at {{\d+}}:5 to the load at {{\d+}}:10}}
  krnl.permute(%a, %b) [1, 0] : !krnl.loop, !krnl.loop
  krnl.iterate(%a, %b) with (%a -> %i = 1 to 9, %b -> %j = 0 to 8) {
    // expected-note@+1 {{this load may touch the same element}}
    %x = affine.load %m[%i - 1, %j + 1] : memref<9x9xf32>
    // expected-note@+1 {{this store must come first}}
    krnl.store %x, %m[%i, %j] : memref<9x9xf32>
  }
  return
}

// -----

func.func @scatter(%m: memref<9xf32>, %where: memref<9xindex>, %x: f32) {
  %l = krnl.define_loops 1
  // expected-error@+1 {{running this loop in parallel breaks the dependence}}
  krnl.parallel(%l) : !krnl.loop
  krnl.iterate(%l) with (%l -> %i = 0 to 9) {
    %k = krnl.load %where[%i] : memref<9xindex>
    // expected-note@+1 {{this store}}
    krnl.store %x, %m[%k] : memref<9xf32>
  }
  return
}

// -----

func.func @parallel_sum(%x: f32) -> f32 {
  %l = krnl.define_loops 1
  // expected-error@+1 {{cannot be parallel}}
  krnl.parallel(%l) : !krnl.loop
  %r = krnl.iterate(%l) with (%l -> %i = 0 to 9) iter_args(%s = %x) -> (f32) {
    %t = arith.addf %s, %x : f32
    krnl.yield %t : f32
  }
  return %r : f32
}

// -----

func.func @reordered_recurrence(%m: memref<3x3xf32>, %x: f32) -> f32 {
  %a, %b = krnl.define_loops 2
  // expected-error@+1 {{not a plain reduction}}
  %r = krnl.iterate(%b, %a) with (%a -> %i = 0 to 3, %b -> %j = 0 to 3) iter_args(%s = %x) -> (f32) {
    %y = krnl.load %m[%i, %j] : memref<3x3xf32>
    %t = arith.subf %y, %s : f32
    krnl.yield %t : f32
  }
  return %r : f32
}

// -----

func.func @endless_unrolling() {
  %l = krnl.define_loops 1
  krnl.unroll %l : !krnl.loop
  // expected-error@+1 {{the limit is 20000}}
  krnl.iterate(%l) with (%l -> %i = 0 to 1000000000) {
  }
  return
}
