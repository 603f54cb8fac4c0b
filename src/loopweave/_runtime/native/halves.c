// LLVM calls these where the processor cannot convert float16 itself. The C library does not have them.
#include <stdint.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define BIT_CAST(to, from, value) ((union { from in; to out; }){value}.out)

enum { HALF_SIGN = 0x8000, HALF_INFINITY = 0x7C00, HALF_NAN = 0x7E00, HALF_LEAST_NORMAL = 0x0400 };

HIDDEN float __extendhfsf2(_Float16 x) {
  uint32_t bits = BIT_CAST(uint16_t, _Float16, x), magnitude = bits & ~HALF_SIGN, result;
  if (magnitude < HALF_LEAST_NORMAL)
    result = BIT_CAST(uint32_t, float, (float)magnitude * 0x1p-24f);
  else if (magnitude >= HALF_INFINITY)
    result = (magnitude << 13) | 0x7F800000;
  else
    result = (magnitude << 13) + ((127 - 15) << 23);
  return BIT_CAST(float, uint32_t, result | ((bits & HALF_SIGN) << 16));
}

HIDDEN _Float16 __truncdfhf2(double x) {
  uint64_t bits = BIT_CAST(uint64_t, double, x), magnitude = bits & INT64_MAX, result;
  double size = BIT_CAST(double, uint64_t, magnitude);
  if (x != x) {
    result = HALF_NAN;
  } else if (size < 0x1p-14) {
    // Beside 2^28 the last bit of a double is that of a subnormal half.
    result = BIT_CAST(uint64_t, double, size + 0x1p28) & 0x7FF;
  } else {
    // To the nearest, and from a tie to the even one.
    uint64_t is_odd = (magnitude >> 42) & 1, nearly_half = (UINT64_C(1) << 41) - 1;
    result = ((magnitude + nearly_half + is_odd) >> 42) - ((1023 - 15) << 10);
    if (result > HALF_INFINITY) result = HALF_INFINITY;
  }
  return BIT_CAST(_Float16, uint16_t, (uint16_t)(result | ((bits >> 48) & HALF_SIGN)));
}

HIDDEN _Float16 __truncsfhf2(float x) { return __truncdfhf2(x); }
