// mma.sync and ldmatrix, by the PTX manual's tables of which lane holds which element.

#include <math.h>
#include <string.h>

#include "fibers.h"

typedef float Sums __attribute__((vector_size(16)));
typedef float Row __attribute__((vector_size(32)));
typedef uint32_t Registers __attribute__((vector_size(16)));
enum { TF32, F16, BF16 };

typedef struct { int type, depth; uint32_t a[4], b[2]; Sums c; } Product;
typedef struct { const uint16_t *row; int count, is_transposed; Registers result; } Load;

static float halves[1 << 16];

__attribute__((constructor)) static void list_halves(void) {
  for (int bits = 0; bits < 1 << 16; bits++) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    halves[bits] = bits >> 15 ? -size : size;
  }
}

static float from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

uint32_t sim_round_to_tf32(uint32_t bits) { return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFFE000 : (bits + 0x1000) & ~0x1FFF; }

// The elements of a fragment are numbered from the low bits of its first register.
static float element(int type, const uint32_t *registers, int i) {
  if (type == TF32) return from_bits(registers[i] & ~0x1FFF);
  uint32_t bits = registers[i / 2] >> 16 * (i % 2) & 0xFFFF;
  return type == F16 ? halves[bits] : from_bits(bits << 16);
}

__attribute__((always_inline)) static inline void multiply_as(void *const *operands, int type, int depth) {
  float a[16][16];
  Row b[16], c[16] = {0};
  for (int lane = 0; lane < WARP; lane++) {
    const Product *own = operands[lane];
    int group = lane >> 2, in_group = lane % 4;
    for (int i = 0; i < depth / 2; i++)
      if (type == TF32) a[group + 8 * (i % 2)][in_group + 4 * (i / 2)] = element(type, own->a, i);
      else a[group + 8 * (i / 2 % 2)][in_group * 2 + i % 2 + 8 * (i / 4)] = element(type, own->a, i);
    for (int i = 0; i < depth / 4; i++)
      b[type == TF32 ? in_group + 4 * i : in_group * 2 + i % 2 + 8 * (i / 2)][group] = element(type, own->b, i);
  }
  for (int k = 0; k < depth; k++)
    for (int row = 0; row < 16; row++) c[row] += a[row][k] * b[k];
  for (int lane = 0; lane < WARP; lane++)
    for (int i = 0; i < 4; i++) ((Product *)operands[lane])->c[i] += c[(lane >> 2) + 8 * (i / 2)][lane % 4 * 2 + i % 2];
}

// The commonest kind gets code of its own.
static void multiply(void *const *operands, int first_thread) {
  const Product *first = operands[0];
  if (first->type == F16 && first->depth == 16) multiply_as(operands, F16, 16);
  else multiply_as(operands, first->type, first->depth);
}

// m16n8, of rows by columns, summed in float32.
Sums sim_mma(int type, int depth, Registers a, Registers b, Sums c) {
  Product product = {type, depth, {a[0], a[1], a[2], a[3]}, {b[0], b[1]}, c};
  together(multiply, &product);
  return product.c;
}

// Eight lanes in a row give the addresses of one matrix's rows. Four lanes in a row get one of its rows, or columns.
static void load(void *const *operands, int first_thread) {
  const Load *first = operands[0];
  for (int matrix = 0; matrix < first->count; matrix++) {
    const uint16_t *rows[8];
    for (int n = 0; n < 8; n++) {
      rows[n] = ((Load *)operands[8 * matrix + n])->row;
      touch_shared(first_thread + 8 * matrix + n, rows[n], 16, 0);
    }
    for (int lane = 0; lane < WARP; lane++) {
      int line = lane / 4, place = lane % 4 * 2;
      uint32_t low = first->is_transposed ? rows[place][line] : rows[line][place];
      uint32_t high = first->is_transposed ? rows[place + 1][line] : rows[line][place + 1];
      ((Load *)operands[lane])->result[matrix] = high << 16 | low;
    }
  }
}

Registers sim_load_matrices(const uint16_t *row, int count, int is_transposed) {
  Load own = {row, count, is_transposed};
  together(load, &own);
  return own.result;
}
