; LLVM calls these where the processor cannot convert float16 itself. The C library does not have them.

define hidden float @__extendhfsf2(half %x) #0 {
  %short = bitcast half %x to i16
  %bits = sext i16 %short to i32
  %sign = and i32 %bits, -2147483648
  %magnitude = and i32 %bits, 32767
  %moved = shl i32 %magnitude, 13
  %rebased = add i32 %moved, 939524096 ; the difference of the biases, 112, as an exponent
  %special = or i32 %moved, 2139095040
  %is_special = icmp uge i32 %magnitude, 31744
  %large = select i1 %is_special, i32 %special, i32 %rebased
  %count = sitofp i32 %magnitude to float
  %scaled = fmul float %count, 0x3E70000000000000 ; 2^-24
  %small = bitcast float %scaled to i32
  %is_small = icmp ult i32 %magnitude, 1024
  %unsigned = select i1 %is_small, i32 %small, i32 %large
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}

define hidden half @__truncdfhf2(double %x) #0 {
  %bits = bitcast double %x to i64
  %top = lshr i64 %bits, 48
  %sign = and i64 %top, 32768
  %magnitude = and i64 %bits, 9223372036854775807
  %kept = lshr i64 %magnitude, 42
  %odd = and i64 %kept, 1
  %nudge = add i64 %odd, 2199023255551 ; just under half of the last bit that stays
  %nudged = add i64 %magnitude, %nudge
  %rounded = lshr i64 %nudged, 42
  %rebased = sub i64 %rounded, 1032192 ; the difference of the biases, 1008, as an exponent
  %overflows = icmp sgt i64 %rebased, 31744
  %large = select i1 %overflows, i64 31744, i64 %rebased
  ; Beside 2^28 the last bit of a double is that of a subnormal half.
  %size = bitcast i64 %magnitude to double
  %sum = fadd double %size, 0x41B0000000000000
  %sum_bits = bitcast double %sum to i64
  %small = and i64 %sum_bits, 2047
  %is_small = fcmp olt double %size, 0x3F10000000000000 ; 2^-14
  %number = select i1 %is_small, i64 %small, i64 %large
  %is_nan = fcmp uno double %x, %x
  %unsigned = select i1 %is_nan, i64 32256, i64 %number
  %signed = or i64 %unsigned, %sign
  %short = trunc i64 %signed to i16
  %result = bitcast i16 %short to half
  ret half %result
}

define hidden half @__truncsfhf2(float %x) #0 {
  %wide = fpext float %x to double
  %result = call half @__truncdfhf2(double %wide)
  ret half %result
}
