// RUN: --affine-loop-fusion --allow-unregistered-dialect

// CHECK-LABEL: @chain_with_a_partial_reader
// CHECK-NOT:     memref.alloc
// CHECK:         affine.for %[[I:.+]] = 0 to 5 {
// CHECK-NEXT:      affine.load %in[%[[I]] * 2 + 3]
// CHECK-NEXT:      arith.negf
// CHECK-NEXT:      math.exp
// CHECK-NEXT:      affine.store %{{.*}}, %out[%[[I]]]
// CHECK-NOT:     affine.for
func.func @chain_with_a_partial_reader(%in: memref<20xf32>, %out: memref<5xf32>) {
  %t = memref.alloc() : memref<20xf32>
  %u = memref.alloc() : memref<20xf32>
  // expected-remark@+1 {{fused into the loop at}}
  affine.for %i = 0 to 20 {
    %x = affine.load %in[%i] : memref<20xf32>
    %y = arith.negf %x : f32
    affine.store %y, %t[%i] : memref<20xf32>
  }
  // expected-remark@+1 {{fused into the loop at}}
  affine.for %i = 0 to 20 {
    %x = affine.load %t[%i] : memref<20xf32>
    %y = math.exp %x : f32
    affine.store %y, %u[%i] : memref<20xf32>
  }
  affine.for %i = 0 to 5 {
    %x = affine.load %u[%i * 2 + 3] : memref<20xf32>
    affine.store %x, %out[%i] : memref<5xf32>
  }
  memref.dealloc %t : memref<20xf32>
  return
}

// -----

// CHECK-LABEL: @reversed_symbolic_range
// CHECK:         affine.for %[[I:.+]] = 0 to %n {
// CHECK-NEXT:      affine.load %in[{{.*}}symbol(%n){{.*}}]
// CHECK-NEXT:      affine.store %{{.*}}, %out[%[[I]]]
// CHECK-NOT:     affine.for
func.func @reversed_symbolic_range(%in: memref<?xf32>, %out: memref<?xf32>, %n: index) {
  %t = memref.alloc(%n) : memref<?xf32>
  // expected-remark@+1 {{fused into the loop at}}
  affine.for %i = 0 to %n {
    %x = affine.load %in[%i] : memref<?xf32>
    affine.store %x, %t[%i] : memref<?xf32>
  }
  affine.for %i = 0 to %n {
    %x = affine.load %t[symbol(%n) - %i - 1] : memref<?xf32>
    affine.store %x, %out[%i] : memref<?xf32>
  }
  return
}

// -----

// CHECK-LABEL: @a_buffer_shrinks_to_one_tile
// CHECK-NEXT:    affine.for %{{.*}} = 0 to 8 {
// CHECK-NEXT:      memref.alloc() : memref<4xf32>
func.func @a_buffer_shrinks_to_one_tile(%in: memref<32xf32>, %out: memref<8xf32>) {
  // expected-remark@+1 {{shrunk to memref<4xf32>}}
  %t = memref.alloc() : memref<32xf32>
  // expected-remark@+1 {{fused into the loop at}}
  affine.for %i = 0 to 32 {
    %x = affine.load %in[%i] : memref<32xf32>
    affine.store %x, %t[%i] : memref<32xf32>
  }
  affine.for %i = 0 to 8 {
    %x = affine.load %t[%i * 4] : memref<32xf32>
    %y = affine.load %t[%i * 4 + 3] : memref<32xf32>
    %z = arith.addf %x, %y : f32
    affine.store %z, %out[%i] : memref<8xf32>
  }
  return
}

// -----

func.func @too_much_recomputation(%in: memref<64xf32>, %out: memref<64xf32>) {
  %t = memref.alloc() : memref<64xf32>
  affine.for %i = 0 to 64 {
    %x = affine.load %in[%i] : memref<64xf32>
    %y = math.exp %x : f32
    affine.store %y, %t[%i] : memref<64xf32>
  }
  // expected-remark@+1 {{computing values again would add}}
  affine.for %i = 0 to 60 {
    %x = affine.load %t[%i] : memref<64xf32>
    %y = affine.load %t[%i + 4] : memref<64xf32>
    %z = arith.addf %x, %y : f32
    affine.store %z, %out[%i] : memref<64xf32>
  }
  return
}

// -----

func.func @the_caller_sees_every_store(%a: memref<10xf32>, %b: memref<10xf32>, %x: f32) {
  affine.for %i = 0 to 10 {
    affine.store %x, %a[%i] : memref<10xf32>
  }
  // expected-remark@+1 {{stores that the caller can see would be lost}}
  affine.for %i = 0 to 5 {
    %y = affine.load %a[%i] : memref<10xf32>
    affine.store %y, %b[%i] : memref<10xf32>
  }
  return
}

// -----

func.func @views_of_one_buffer_overlap(%a: memref<11xf32>, %b: memref<10xf32>, %x: f32) {
  %shifted = memref.subview %a[1] [10] [1] : memref<11xf32> to memref<10xf32, strided<[1], offset: 1>>
  affine.for %i = 0 to 10 {
    affine.store %x, %a[%i] : memref<11xf32>
  }
  // expected-remark@+1 {{not fused}}
  affine.for %i = 0 to 10 {
    %y = affine.load %shifted[%i] : memref<10xf32, strided<[1], offset: 1>>
    affine.store %y, %b[%i] : memref<10xf32>
  }
  return
}

// -----

func.func private @log(f32)

func.func @calls_keep_their_order(%a: memref<10xf32>) {
  affine.for %i = 0 to 10 {
    %x = affine.load %a[%i] : memref<10xf32>
    func.call @log(%x) : (f32) -> ()
  }
  // expected-remark@+1 {{it would reverse a dependence between them}}
  affine.for %i = 0 to 10 {
    %x = affine.load %a[%i] : memref<10xf32>
    func.call @log(%x) : (f32) -> ()
  }
  return
}

// -----

func.func @a_selected_memref_may_be_either(%a: memref<4xf32>, %b: memref<4xf32>, %c: i1) {
  // expected-remark@+1 {{no loops are fused in this function}}
  %m = arith.select %c, %a, %b : memref<4xf32>
  %x = affine.load %m[0] : memref<4xf32>
  affine.store %x, %a[1] : memref<4xf32>
  return
}
