// RUN: --convert-krnl-to-affine=checked=false --convert-mapped-loops

// CHECK-LABEL: @tiles_become_blocks
// CHECK:         gpu.launch blocks(%[[BLOCK:[^,]+]], {{.*}} threads(%[[THREAD:[^,]+]], {{.*}} workgroup(%[[TILE:[^ ]+]] :
// CHECK-NEXT:      affine.store %x, %[[TILE]][symbol(%[[THREAD]])]
// CHECK-NEXT:      gpu.barrier
// CHECK:           affine.store %{{.*}}, %m[symbol(%[[BLOCK]]) * 32 + symbol(%[[THREAD]])]
// CHECK-NOT:     affine.for
func.func @tiles_become_blocks(%m: memref<128xf32>, %x: f32) {
  %all, %threads = krnl.define_loops 2
  %tiles, %points = krnl.block %all 32 : (!krnl.loop) -> (!krnl.loop, !krnl.loop)
  krnl.parallel(%tiles) {krnl.mapping = "blocks"} : !krnl.loop
  krnl.parallel(%threads) {krnl.mapping = "threads"} : !krnl.loop
  krnl.iterate(%tiles) with (%all -> %start = 0 to 128) {
    %tile = memref.alloc() : memref<32xf32, #gpu.address_space<workgroup>>
    krnl.iterate(%threads) with (%threads -> %t = 0 to 32) {
      affine.store %x, %tile[%t] : memref<32xf32, #gpu.address_space<workgroup>>
      gpu.barrier
      %y = affine.load %tile[31 - %t] : memref<32xf32, #gpu.address_space<workgroup>>
      affine.store %y, %m[%start + %t] : memref<128xf32>
    }
  }
  return
}

// -----

// CHECK-LABEL: @a_plain_parallel_loop_stays
// CHECK-NOT:     gpu.launch
// CHECK:         } {krnl.parallel}
func.func @a_plain_parallel_loop_stays(%m: memref<128xf32>, %x: f32) {
  affine.for %i = 0 to 128 {
    affine.store %x, %m[%i] : memref<128xf32>
  } {krnl.parallel}
  return
}

// -----

func.func @work_outside_the_threads(%m: memref<128xf32>, %x: f32) {
  // expected-error@+1 {{loops over blocks must hold only workgroup memory}}
  affine.for %i = 0 to 128 {
    affine.store %x, %m[%i] : memref<128xf32>
  } {krnl.parallel, krnl.mapping = "blocks"}
  return
}
