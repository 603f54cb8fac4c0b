// RUN: --expand-remainder --gpu-sink-constants --gpu-kernel-outlining --convert-gpu-to-nvvm

// The host keeps its launch. Only the argument that nothing can write is marked.
// CHECK-LABEL: func.func @f(
// CHECK:         gpu.launch_func {{.*}} args(%from : memref<64xf64>, %to : memref<64xf64>, %view : memref<?xf64>)
// CHECK:       memref.global{{.*}}memref<64xf64, 3
// CHECK:       func.func @f_kernel(%{{[^ ]*}}: memref<64xf64> {llvm.noalias, llvm.readonly}, %{{[^ ]*}}: memref<64xf64>, %{{[^ ]*}}: memref<?xf64>) attributes {{.*}}gpu.kernel
// CHECK:         nvvm.read.ptx.sreg.tid.x range <i32, 0, 64>
// CHECK:         scf.while
// CHECK-COUNT-2: nvvm.shfl.sync bfly
// CHECK:         nvvm.barrier0
// CHECK-NOT:     gpu.
func.func @f(%from: memref<64xf64>, %to: memref<64xf64>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %width = arith.constant 32 : i32
  %view = memref.cast %to : memref<64xf64> to memref<?xf64>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
      workgroup(%w : memref<64xf64, 3>) {
    %x = memref.load %from[%tx] : memref<64xf64>
    memref.store %x, %to[%tx] : memref<64xf64>
    %y = memref.load %view[%tx] : memref<?xf64>
    %r = arith.remf %x, %y : f64
    %s, %valid = gpu.shuffle xor %r, %width, %width : f64
    memref.store %s, %w[%tx] : memref<64xf64, 3>
    gpu.barrier
    gpu.terminator
  }
  return
}
