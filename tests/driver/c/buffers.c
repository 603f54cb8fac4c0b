/* Gives `pair_run_into` good and bad buffers, and prints each failure's message. `pair` gives -x and x reversed. */
#include <stdio.h>
#include <stdlib.h>

#include "pair.h"

#define REQUIRE(test) do if (!(test)) { printf("failed at line %d\n", __LINE__); exit(1); } while (0)

static loopweave_model *model;
static DLManagedTensor *outputs[2];

static DLTensor floats(float *data, int64_t *length) {
  DLTensor tensor = {data, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, length, NULL, 0};
  return tensor;
}

static void refused(DLTensor input, DLTensor first, DLTensor second) {
  DLTensor buffers[] = {first, second};
  loopweave_error error;
  REQUIRE(pair_run_into(model, &input, buffers, outputs, &error) == LOOPWEAVE_BAD_ARGUMENT);
  REQUIRE(!outputs[0] && !outputs[1]);
  puts(error.message);
}

int main(void) {
  REQUIRE(!pair_create(1, &model, NULL));
  float x[4] = {1, 2, 3, 4}, room[6] = {0};
  int64_t three = 3, two = 2;
  DLTensor input = floats(x, &three), none = floats(NULL, NULL), integers = floats(room, &three);
  integers.dtype.code = kDLInt;
  refused(input, integers, none);
  refused(input, none, floats(room, &two));
  refused(input, floats(room, &three), floats(room + 2, &three));
  refused(input, floats(x + 1, &three), none);
  refused(input, none, input);
  REQUIRE(x[0] == 1 && x[3] == 4 && room[0] == 0);

  DLTensor buffers[] = {floats(room, &three), none};
  REQUIRE(!pair_run_into(model, &input, buffers, outputs, NULL) && !outputs[0]);
  REQUIRE(room[2] == -3 && room[3] == 0 && *(float *)outputs[1]->dl_tensor.data == 3);
  outputs[1]->deleter(outputs[1]);
  pair_destroy(model);
  return 0;
}
