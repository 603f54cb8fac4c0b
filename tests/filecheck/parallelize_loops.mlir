// RUN: --parallelize-loops

// CHECK-LABEL: @flat_subscripts_are_seen_through
// CHECK:           }
// CHECK-NEXT:    } {krnl.parallel
func.func @flat_subscripts_are_seen_through(%a: memref<?xf32>, %n: index, %x: f32) {
  // expected-remark@below {{runs on threads}}
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      affine.store %x, %a[%i * symbol(%n) + %j] : memref<?xf32>
    }
  }
  return
}

// CHECK-LABEL: @not_if_those_rows_may_overlap
// CHECK:           } {krnl.parallel
// CHECK-NEXT:    }{{$}}
func.func @not_if_those_rows_may_overlap(%a: memref<?xf32>, %n: index, %m: index, %x: f32) {
  // expected-remark@below {{not on threads: the store}}
  affine.for %i = 0 to %n {
    // expected-remark@below {{runs on threads}}
    affine.for %j = 0 to %m {
      affine.store %x, %a[%i * symbol(%n) + %j] : memref<?xf32>
    }
  }
  return
}

// CHECK-LABEL: @a_histogram_gets_private_counts
// CHECK:         %[[OWN:.*]] = memref.alloc() : memref<64xi32>
// CHECK:         memref.store %{{.*}}, %[[OWN]]
// CHECK:         } {krnl.parallel
func.func @a_histogram_gets_private_counts(%bins: memref<?xindex>, %counts: memref<64xi32>, %n: index, %one: i32) {
  // expected-remark@below {{runs on threads in chunks, whose partial results are then joined}}
  affine.for %i = 0 to %n {
    %bin = affine.load %bins[%i] : memref<?xindex>
    %old = memref.load %counts[%bin] : memref<64xi32>
    %new = arith.addi %old, %one : i32
    memref.store %new, %counts[%bin] : memref<64xi32>
  }
  return
}

// CHECK-LABEL: @a_scratch_row_becomes_private
// CHECK-NEXT:    affine.for %i
// CHECK-NEXT:      memref.alloc
// CHECK:           }
// CHECK:           affine.store
// CHECK-NEXT:    } {krnl.parallel
func.func @a_scratch_row_becomes_private(%a: memref<?x?xf32>, %b: memref<?xf32>) {
  // expected-remark@below {{made private to each iteration of the loop that uses it}}
  %row = memref.alloc() : memref<9xf32>
  // expected-remark@below {{runs on threads}}
  affine.for %i = 0 to 1000 {
    affine.for %j = 0 to 9 {
      %x = affine.load %a[%i, %j] : memref<?x?xf32>
      affine.store %x, %row[%j] : memref<9xf32>
    }
    %y = affine.load %row[4] : memref<9xf32>
    affine.store %y, %b[%i] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: @an_exact_sum_keeps_its_order
// CHECK-NOT:     krnl.parallel
func.func @an_exact_sum_keeps_its_order(%a: memref<?xf32>, %n: index, %zero: f32) -> f32 attributes {krnl.exact} {
  // expected-remark@below {{not on threads: it carries a value from one iteration to the next, and sums keep their order}}
  %r = affine.for %i = 0 to %n iter_args(%s = %zero) -> (f32) {
    %x = affine.load %a[%i] : memref<?xf32>
    %t = arith.addf %s, %x : f32
    affine.yield %t : f32
  }
  return %r : f32
}
