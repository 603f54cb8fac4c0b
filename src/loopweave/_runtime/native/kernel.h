// How the arrays of a kernel written in Python reach its code, whether Python or C calls it.
//
// The argument buffer has, for each array, the lowest address and the length of the bytes that it spans, and then an
// empty segment of weights. Next come the mode, the words of each parameter in order, and room for the results. A
// scalar is a word, or two if it is complex. An array's words are its sizes. If it is strided, those are followed by
// its strides, and then by the distance in bytes from its lowest address to its first element.
#pragma once

#include "runtime.h"

// In the order of `Mode` and `Layout` in the front end.
enum { LW_FAST, LW_GENERAL, LW_OVERLAPPING };
enum { LW_C_ORDER, LW_FORTRAN_ORDER, LW_ROWS, LW_STRIDED };

typedef struct {
  int64_t itemsize;
  // A complex number has two, and the code counts strides in parts.
  int64_t parts;
  int64_t rank, layout, is_written;
} lw_parameter;

// An argument buffer that is being filled.
typedef struct {
  int64_t *spans, *words;
  bool *is_written;
  int64_t arrays;
  bool repeats_written_elements;
} lw_packing;

static inline lw_packing lw_start_packing(int64_t *arguments, bool *is_written, int64_t array_count, int64_t mode) {
  int64_t *words = arguments + 2 * array_count;
  words[0] = words[1] = 0;
  words[2] = mode;
  return (lw_packing){.spans = arguments, .words = words + 3, .is_written = is_written};
}

static inline void lw_pack_scalar(lw_packing *packing, const lw_parameter *parameter, const char *value) {
  int64_t bytes = parameter->itemsize / parameter->parts;
  for (int64_t part = 0; part < parameter->parts; part++) {
    *packing->words = 0;
    memcpy(packing->words++, value + part * bytes, bytes);
  }
}

// It cannot if each stride steps over all that the shorter ones reach.
static inline bool lw_may_repeat_elements(const lw_parameter *parameter, const int64_t *shape, const int64_t *strides) {
  for (int64_t axis = 0; axis < parameter->rank; axis++) {
    int64_t reach = parameter->itemsize;
    for (int64_t other = 0; other < parameter->rank; other++)
      if (other != axis && llabs(strides[other]) <= llabs(strides[axis]))
        reach += llabs(strides[other]) * (shape[other] - 1);
    if (shape[axis] > 1 && llabs(strides[axis]) < reach) return true;
  }
  return false;
}

// The strides are in bytes, and must suit the parameter's layout.
static inline void lw_pack_array(lw_packing *packing, const lw_parameter *parameter, const char *data,
                                 const int64_t *shape, const int64_t *strides) {
  int64_t rank = parameter->rank, below = 0, bytes = parameter->itemsize;
  bool is_empty = false;
  for (int64_t axis = 0; axis < rank; axis++) {
    *packing->words++ = shape[parameter->layout == LW_FORTRAN_ORDER ? rank - 1 - axis : axis];
    int64_t reach = strides[axis] * (shape[axis] - 1);
    if (reach < 0) below -= reach;
    bytes += llabs(reach);
    is_empty |= shape[axis] == 0;
  }
  if (is_empty) below = bytes = 0;
  if (parameter->layout >= LW_ROWS) {
    for (int64_t axis = 0; axis < rank; axis++)
      *packing->words++ = strides[axis] / (parameter->itemsize / parameter->parts);
    *packing->words++ = below;
    if (parameter->is_written && !is_empty && lw_may_repeat_elements(parameter, shape, strides))
      packing->repeats_written_elements = true;
  }
  packing->spans[2 * packing->arrays] = (int64_t)data - below;
  packing->spans[2 * packing->arrays + 1] = bytes;
  packing->is_written[packing->arrays++] = parameter->is_written;
}

// Whether an array that is written has bytes within the span of another.
static inline bool lw_spans_meet(const lw_packing *packing) {
  for (int64_t n = 0; n < packing->arrays; n++) {
    const int64_t *written = packing->spans + 2 * n;
    if (!packing->is_written[n] || !written[1]) continue;
    for (const int64_t *other = packing->spans; other < packing->spans + 2 * packing->arrays; other += 2)
      if (other != written && other[1] && other[0] < written[0] + written[1] && written[0] < other[0] + other[1])
        return true;
  }
  return false;
}
