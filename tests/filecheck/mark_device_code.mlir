// RUN: --mark-device-code --convert-ifs

// Another thread may be storing there, so the store must stay conditional.
// CHECK-LABEL: @called_by_a_launch
// CHECK-SAME:    krnl.scheduled
// CHECK:         scf.if
func.func private @called_by_a_launch(%a: memref<8xf32>, %limit: f32) {
  affine.for %i = 0 to 8 {
    %x = affine.load %a[%i] : memref<8xf32>
    %over = arith.cmpf ogt, %x, %limit : f32
    scf.if %over {
      affine.store %limit, %a[%i] : memref<8xf32>
    }
  }
  return
}

// CHECK-LABEL: @on_the_host
// CHECK-NOT:     krnl.scheduled
func.func @on_the_host(%a: memref<8xf32>, %limit: f32, %n: index) {
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %n, %gy = %n, %gz = %n) threads(%x, %y, %z) in (%sx = %n, %sy = %n, %sz = %n) {
    func.call @called_by_a_launch(%a, %limit) : (memref<8xf32>, f32) -> ()
    gpu.terminator
  }
  return
}
