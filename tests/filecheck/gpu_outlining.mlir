// RUN: --gpu-kernel-outlining

// CHECK-LABEL: func.func @captures
// CHECK:   gpu.launch_func @captures_kernel::@captures_kernel blocks in (%n, %c1, %c1) threads in (%c8, %c1, %c1) args(%x : f32, %m : memref<?xf32>, %n : index)
// CHECK:   gpu.func @captures_kernel(%x{{.*}} : f32, %m{{.*}} : memref<?xf32>, %n{{.*}} : index) kernel attributes {known_block_size = array<i32: 8, 1, 1>}
// CHECK-NEXT: gpu.block_id x
func.func @captures(%n: index, %unused: i32, %m: memref<?xf32>, %x: f32) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    memref.store %x, %m[%tx] : memref<?xf32>
    affine.for %i = %bx to %n {
      affine.store %x, %m[%i + symbol(%sx)] : memref<?xf32>
    }
    gpu.terminator
  }
  return
}

// -----

// CHECK-LABEL: func.func @callees
// CHECK:   gpu.module @callees_kernel
// CHECK:     func.func private @near
// CHECK:     func.func private @recursive
// CHECK:     func.func private @external
// CHECK:     memref.global
// CHECK-NOT: @unrelated
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 2.0]>
func.func private @unrelated()
func.func private @external(f32) -> f32
func.func private @near(%x: f32) -> f32 {
  %y = func.call @external(%x) : (f32) -> f32
  %t = memref.get_global @table : memref<2xf32>
  return %y : f32
}
func.func private @recursive() {
  func.call @recursive() : () -> ()
  return
}
func.func @callees(%n: index, %x: f32) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    %y = func.call @near(%x) : (f32) -> f32
    %z = func.call @near(%y) : (f32) -> f32
    func.call @recursive() : () -> ()
    gpu.terminator
  }
  return
}

// -----

// CHECK-LABEL: func.func @several
// CHECK:   gpu.launch_func @several_kernel_0::@several_kernel
// CHECK:   scf.for
// CHECK:     gpu.launch_func @several_kernel_2::@several_kernel {{.*}} args(%i : index
// CHECK:     affine.for
// CHECK:       gpu.launch_func @several_kernel_3::@several_kernel
func.func private @several_kernel()
func.func @several(%n: index, %m: memref<?xindex>) {
  %c2 = arith.constant 2 : index
  %huge = arith.constant 5000000000 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c2, %gz = %c2) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c2, %sz = %c2) {
    gpu.terminator
  }
  scf.for %i = %c2 to %n step %c2 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %huge, %gy = %c2, %gz = %c2) threads(%tx, %ty, %tz) in (%sx = %i, %sy = %n, %sz = %n) {
      memref.store %i, %m[%gz] : memref<?xindex>
      gpu.terminator
    }
    affine.for %j = 0 to 4 {
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %j, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c2, %sz = %c2) {
        affine.store %c2, %m[%j] : memref<?xindex>
        gpu.terminator
      }
    }
  }
  return
}
func.func private @several_kernel_1()

// -----

// CHECK-LABEL: func.func @memory
// CHECK:   gpu.launch_func {{.*}} dynamic_shared_memory_size %bytes args(%x : f32)
// CHECK:   gpu.func @memory_kernel({{.*}}) workgroup(%w : memref<32xf32, #gpu.address_space<workgroup>>, %v : memref<2xf32, 3{{.*}}>) private(%p : memref<1xf32, 5{{.*}}>) kernel
func.func @memory(%n: index, %bytes: i32, %x: f32) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n)
      dynamic_shared_memory_size %bytes
      workgroup(%w : memref<32xf32, #gpu.address_space<workgroup>>, %v : memref<2xf32, 3>) private(%p : memref<1xf32, 5>) {
    memref.store %x, %w[%tx] : memref<32xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %y = memref.load %v[%ty] : memref<2xf32, 3>
    memref.store %y, %p[%tz] : memref<1xf32, 5>
    gpu.terminator
  }
  return
}

// -----

// CHECK-LABEL: func.func @named
// CHECK:   gpu.launch_func @chosen::@chosen
// CHECK:   gpu.launch_func @shared::@named_kernel
// CHECK:   gpu.launch_func @shared::@named_kernel_0
// CHECK:   gpu.launch_func @existing::@own
gpu.module @existing {}
func.func @named(%n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) function(@chosen) {
    gpu.terminator
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) module(@shared) {
    gpu.terminator
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) module(@shared) {
    gpu.terminator
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) module(@existing) function(@own) {
    gpu.terminator
  }
  return
}

// -----

// CHECK-LABEL: gpu.func @branches_kernel
// CHECK:   cf.cond_br
// CHECK:   gpu.return
// CHECK:   gpu.return
func.func @branches(%n: index, %p: i1, %m: memref<?xindex>) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%tx, %ty, %tz) in (%sx = %n, %sy = %n, %sz = %n) {
    cf.cond_br %p, ^store(%tx : index), ^leave
  ^store(%at: index):
    memref.store %bx, %m[%at] : memref<?xindex>
    gpu.terminator
  ^leave:
    gpu.terminator
  }
  return
}

// -----

// CHECK: gpu.func @body_before_bounds_kernel(%x : f32, %a : memref<?xf32>, %n : index, %c1 : index, %p : i1)
func.func @body_before_bounds(%a: memref<?xf32>, %x: f32, %n: index, %p: i1) {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    scf.if %p {
      scf.for %i = %tx to %n step %c1 {
        memref.store %x, %a[%i] : memref<?xf32>
      }
    }
    gpu.terminator
  }
  return
}

// -----

// CHECK:     builtin.module {
// CHECK-NOT: gpu.
func.func @no_launch() {
  return
}
