// RUN:

func.func @use_before_definition() {
  // expected-error@+1 {{uses a value before its definition}}
  %a = arith.addi %b, %b : index
  %b = arith.constant 1 : index
  return
}

// -----

func.func @undefined() {
  // expected-error@+1 {{use of undefined value '%b'}}
  %a = arith.addi %b, %b : index
  return
}

// -----

func.func @wrong_type(%x: f32) {
  // expected-error@+1 {{used with type i32}}
  %a = arith.addi %x, %x : i32
  return
}

// -----

func.func @wrong_rank(%m: memref<4x4xf32>) {
  // expected-error@+1 {{has 1 subscripts for memref<4x4xf32>}}
  %a = affine.load %m[0] : memref<4x4xf32>
  return
}

// -----

func.func @loaded_subscript(%m: memref<4xindex>) {
  affine.for %i = 0 to 4 {
    %k = affine.load %m[%i] : memref<4xindex>
    // expected-error@+1 {{not a valid affine dim}}
    %a = affine.load %m[%k] : memref<4xindex>
  }
  return
}

// -----

// expected-error@+1 {{not affine}}
#square = affine_map<(d0) -> (d0 * d0)>

// -----

// expected-error@+1 {{must be positive}}
#by_zero = affine_map<(d0) -> (d0 floordiv 0)>

// -----

func.func @wrong_yield(%x: f32, %n: i32) {
  %r = affine.for %i = 0 to 4 iter_args(%s = %x) -> (f32) {
    // expected-error@+1 {{must yield values of the types}}
    affine.yield %n : i32
  }
  return
}

// -----

func.func @unknown_dialect() {
  // expected-error@+1 {{--allow-unregistered-dialect}}
  "acme.op"() : () -> ()
  return
}

// -----

// expected-error@+1 {{may nest at most 40 deep}}
#deep = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]

// -----

// expected-error@+1 {{this string has no end}}
func.func "a string that is never closed, and is long enough to keep a backtracking matcher busy for ever

// -----

// expected-note@+1 {{first here}}
func.func private @twice()
// expected-error@+1 {{defined twice}}
func.func private @twice()

// -----

func.func @view_of_the_wrong_rank(%m: memref<4x4xf32>) {
  // expected-error@+1 {{wrong number of offsets}}
  %v = memref.subview %m[1] [2] [1] : memref<4x4xf32> to memref<2xf32, strided<[1], offset: 1>>
  return
}
