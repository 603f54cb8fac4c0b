func.func @collatz(%x: memref<?xi32>, %repeats: memref<index>) -> memref<?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %n = memref.dim %x, %c0 : memref<?xi32>
  %blocks = arith.ceildivsi %n, %c256 : index
  %steps = memref.alloc(%n) : memref<?xi32>
  %times = memref.load %repeats[] : memref<index>
  scf.for %turn = %c0 to %times step %c1 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c256, %sy = %c1, %sz = %c1) {
      %i = gpu.global_id x
      %inside = arith.cmpi slt, %i, %n : index
      scf.if %inside {
        %first = memref.load %x[%i] : memref<?xi32>
        %end:2 = scf.while (%v = %first, %count = %zero) : (i32, i32) -> (i32, i32) {
          %more = arith.cmpi ugt, %v, %one : i32
          scf.condition(%more) %v, %count : i32, i32
        } do {
        ^turn(%v: i32, %count: i32):
          %bit = arith.andi %v, %one : i32
          %odd = arith.cmpi ne, %bit, %zero : i32
          %next = scf.if %odd -> i32 {
            %triple = arith.muli %v, %three : i32
            %up = arith.addi %triple, %one : i32
            scf.yield %up : i32
          } else {
            %down = arith.shrui %v, %one : i32
            scf.yield %down : i32
          }
          %counted = arith.addi %count, %one : i32
          scf.yield %next, %counted : i32, i32
        }
        memref.store %end#1, %steps[%i] : memref<?xi32>
      }
      gpu.terminator
    }
  }
  return %steps : memref<?xi32>
}
"krnl.entry_point"() {func = @collatz, numInputs = 2 : i32, numOutputs = 1 : i32} : () -> ()
