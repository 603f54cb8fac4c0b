// Calls the saved kernel `shifted` of test_saved_kernels.py in each of its modes, and wrongly.
#include <assert.h>
#include <string.h>

#include "shifted.h"

static DLTensor vector(double *data, int64_t *size, int64_t *stride) {
  return (DLTensor){
      .data = data, .device = {kDLCPU, 0}, .ndim = 1, .dtype = {kDLFloat, 64, 1}, .shape = size, .strides = stride};
}

int main(void) {
  double a[] = {1, 2, 3, 4, 5}, b[5] = {0}, total;
  int64_t three = 3, five = 5, backwards = -2;
  DLTensor x = vector(a + 4, &three, &backwards), y = vector(b, &five, NULL);
  DLManagedTensor *made;
  loopweave_model *model;
  loopweave_error error;
  assert(shifted_create(2, &model, &error) == LOOPWEAVE_OK);

  assert(shifted_run(model, &x, &y, 1, 2.0, &total, &made, &error) == LOOPWEAVE_OK);
  assert(total == 9 && b[0] == 0 && b[1] == 10 && b[2] == 6 && b[3] == 2);
  assert(made->dl_tensor.shape[0] == 3 && ((int32_t *)made->dl_tensor.data)[2] == 3);
  made->deleter(made);

  // A negative subscript wraps.
  assert(shifted_run(model, &x, &y, -1, 1.0, NULL, NULL, NULL) == LOOPWEAVE_OK);
  assert(b[4] == 5 && b[0] == 3 && b[1] == 1);

  // Each element is read after the step before has written it.
  DLTensor start = vector(b, &three, NULL);
  assert(shifted_run(model, &start, &y, 1, 2.0, &total, NULL, &error) == LOOPWEAVE_OK);
  assert(total == 21 && b[3] == 24);

  assert(shifted_run(model, &x, &y, 3, 1.0, &total, &made, &error) == LOOPWEAVE_BAD_ARGUMENT);
  assert(!made && strstr(error.message, "IndexError: ") && strstr(error.message, "test_saved_kernels.py:"));
  assert(shifted_run(model, &y, &x, 0, 1.0, &total, &made, &error) == LOOPWEAVE_BAD_ARGUMENT);
  assert(strstr(error.message, "'y' must be") && strstr(error.message, "its strides differ"));
  assert(shifted_run(model, NULL, &y, 0, 1.0, &total, &made, &error) == LOOPWEAVE_BAD_ARGUMENT);
  assert(shifted_run(NULL, &x, &y, 0, 1.0, &total, &made, &error) == LOOPWEAVE_BAD_ARGUMENT);
  x.dtype.bits = 32;
  assert(shifted_run(model, &x, &y, 0, 1.0, &total, &made, &error) == LOOPWEAVE_BAD_ARGUMENT);
  shifted_destroy(model);
}
