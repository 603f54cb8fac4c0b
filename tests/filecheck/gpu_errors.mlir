// RUN: --gpu-kernel-outlining

func.func @async(%n: index) {
  // expected-error@+1 {{clusters and async tokens are not supported}}
  %t = gpu.launch async blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    gpu.terminator
  }
  return
}

// -----

func.func @two_axes(%n: index) {
  // expected-error@+1 {{expected three ids and three sizes}}
  gpu.launch blocks(%bx, %by) in (%gx = %n, %gy = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    gpu.terminator
  }
  return
}

// -----

func.func @nested(%n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    // expected-error@+1 {{a launch cannot stand inside another}}
    gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
      gpu.terminator
    }
    gpu.terminator
  }
  return
}

// -----

func.func @wrong_space(%n: index) {
  // expected-error@+1 {{its workgroup memory must lie in #gpu.address_space<workgroup>}}
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n)
      workgroup(%w : memref<4xf32, #gpu.address_space<private>>) {
    gpu.terminator
  }
  return
}

// -----

module attributes {gpu.container_module} {
  gpu.module @m {
    gpu.func @k(%x: f32) kernel { gpu.return }
  }
  func.func @wrong_arguments(%n: index) {
    // expected-error@+1 {{its arguments do not suit the kernel}}
    gpu.launch_func @m::@k blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%n : index)
    return
  }
}

// -----

func.func @wrong_kind(%x: f32) {
  // expected-error@+1 {{it needs a kind of reduction that suits f32}}
  %y = gpu.subgroup_reduce xor %x : (f32) -> f32
  return
}

// -----

llvm.func @not_dominated(%p: i1, %x: i32) -> i32 {
  llvm.cond_br %p, ^a, ^b
^a:
  %y = llvm.add %x, %x : i32
  llvm.br ^b
^b:
  // expected-error@+1 {{uses a value before its definition}}
  llvm.return %y : i32
}

// -----

llvm.func @narrowing(%x: i32) {
  // expected-error@+1 {{it cannot have the type (i32) -> i8}}
  %y = llvm.sext %x : i32 to i8
  llvm.return
}
