// RUN: --map-loops-to-gpu

// CHECK-LABEL: @a_thread_for_each_point
// CHECK:       gpu.launch blocks({{.*}}) in (%{{.*}} = %[[BLOCKS:.*]], {{.*}} threads
// CHECK:         affine.if
// CHECK-NOT:     affine.for
// CHECK:         affine.store {{.*}} floordiv 30, {{.*}} mod 30]
func.func @a_thread_for_each_point(%a: memref<20x30xf32>, %x: f32) {
  // expected-remark@+1 {{mapped to a thread for each point}}
  affine.for %i = 0 to 20 {
    affine.for %j = 0 to 30 {
      affine.store %x, %a[%i, %j] : memref<20x30xf32>
    }
  }
  return
}

// CHECK-LABEL: @a_subgroup_for_each_row
// CHECK:       affine.for %{{.*}} = 0 to 2 iter_args
// CHECK:       gpu.subgroup_reduce add
// CHECK:       affine.if
// CHECK-NEXT:    affine.store
func.func @a_subgroup_for_each_row(%a: memref<1000x64xf32>, %sums: memref<1000xf32>, %start: f32) {
  // expected-remark@+1 {{mapped to 32 threads for each point}}
  affine.for %i = 0 to 1000 {
    %total = affine.for %j = 0 to 64 iter_args(%sum = %start) -> f32 {
      %x = affine.load %a[%i, %j] : memref<1000x64xf32>
      %next = arith.addf %sum, %x : f32
      affine.yield %next : f32
    }
    affine.store %total, %sums[%i] : memref<1000xf32>
  }
  return
}

// CHECK-LABEL: @a_scan_stays_in_one_thread
// CHECK:       affine.for %{{.*}} = 0 to 63
// CHECK-NOT:   gpu.subgroup_reduce
func.func @a_scan_stays_in_one_thread(%a: memref<1000x64xf32>) {
  // expected-remark@+1 {{mapped to a thread for each point}}
  affine.for %i = 0 to 1000 {
    affine.for %j = 0 to 63 {
      %x = affine.load %a[%i, %j] : memref<1000x64xf32>
      affine.store %x, %a[%i, %j + 1] : memref<1000x64xf32>
    }
  }
  return
}

// CHECK-LABEL: @dependent_iterations_stay_on_the_host
// CHECK-NOT:   gpu.launch
func.func @dependent_iterations_stay_on_the_host(%a: memref<64xf32>) -> memref<64xf32> {
  affine.for %i = 0 to 63 {
    %x = affine.load %a[%i] : memref<64xf32>
    affine.store %x, %a[%i + 1] : memref<64xf32>
  }
  return %a : memref<64xf32>
}
