/* Links two models, calls them from several threads and with bad arguments, and prints each failure's message. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "filter.h"
#include "lookup.h"

#define REQUIRE(test) do if (!(test)) { printf("failed at line %d\n", __LINE__); exit(1); } while (0)

static loopweave_model *lookup, *filter;
static loopweave_error error;

static DLTensor tensor_of(void *data, const loopweave_port *port, int64_t *shape) {
  DLTensor tensor = {data, {kDLCPU, 0}, port->ndim, port->dtype, shape, NULL, 0};
  return tensor;
}

/* `lookup` gives table[ids] + shift, where row n of the table holds n. `filter` gives the positions of what is not 0. */
static void *work(void *number) {
  for (int64_t turn = 0; turn < 30; turn++) {
    int64_t ids[300] = {0}, length = 1 + 10 * turn, one = 1, id = (intptr_t)number;
    float shift[300] = {0};
    ids[length - 1] = id;
    const loopweave_port *ports = lookup_signature()->inputs;
    int64_t shape[] = {length, one};
    DLTensor inputs[] = {tensor_of(ids, ports, shape), tensor_of(shift, ports + 1, shape)};
    DLManagedTensor *output;
    REQUIRE(lookup_run(lookup, inputs, &output, NULL) == LOOPWEAVE_OK);
    DLTensor *found = &output->dl_tensor;
    REQUIRE(found->shape[0] == length && found->strides[0] == 256 && found->strides[1] == 1);
    REQUIRE(((float *)found->data)[256 * length - 1] == id);
    output->deleter(output);
    REQUIRE(filter_run(filter, inputs, &output, NULL) == LOOPWEAVE_OK);
    found = &output->dl_tensor;
    REQUIRE(found->shape[1] == (id != 0) && (!id || *(int64_t *)found->data == length - 1));
    output->deleter(output);
  }
  return NULL;
}

static void refused(DLTensor first, DLTensor second) {
  DLTensor inputs[] = {first, second};
  DLManagedTensor *output = (DLManagedTensor *)inputs;
  REQUIRE(lookup_run(lookup, inputs, &output, &error) == LOOPWEAVE_BAD_ARGUMENT && !output);
  puts(error.message);
}

int main(int argc, char **argv) {
  REQUIRE(chdir("/") == 0);
  REQUIRE(lookup_create(-1, &lookup, NULL) == LOOPWEAVE_BAD_ARGUMENT && !lookup);
  REQUIRE(!lookup_create(3, &lookup, &error) && !filter_create(0, &filter, &error));
  const loopweave_signature *signature = lookup_signature();
  const loopweave_port *ports = signature->inputs, *result = signature->outputs;
  printf("%s %s %d %d\n", ports->name, result->shape_text[0], (int)result->shape[0], (int)result->shape[1]);

  int64_t ids[] = {0, 1, 99}, two[] = {2, 1}, three[] = {3, 1}, wide[] = {2, 2}, negative[] = {-2};
  float shift[4] = {0};
  DLTensor good = tensor_of(ids, ports, two), other = tensor_of(shift, ports + 1, two), bad;
  bad = good, bad.dtype = other.dtype, refused(bad, other);
  bad = good, bad.ndim = 2, refused(bad, other);
  bad = good, bad.data = NULL, refused(bad, other);
  bad = good, bad.byte_offset = 1, refused(bad, other);
  bad = good, bad.strides = two, refused(bad, other);
  bad = good, bad.shape = negative, refused(bad, other);
  bad = good, bad.device.device_type = (DLDeviceType)2, refused(bad, other);
  bad = other, bad.shape = wide, refused(good, bad);
  bad = other, bad.shape = three, refused(good, bad);
  bad = good, bad.byte_offset = 8, refused(bad, other);
  REQUIRE(lookup_run(NULL, NULL, NULL, NULL) == LOOPWEAVE_BAD_ARGUMENT);

  pthread_t threads[4];
  for (intptr_t n = 0; n < 4; n++) REQUIRE(!pthread_create(threads + n, NULL, work, (void *)n));
  for (int n = 0; n < 4; n++) pthread_join(threads[n], NULL);

  if (argc > 1 && argv[1][0] == 'f') {
    fflush(stdout);
    int status;
    if (!fork()) {
      refused(good, other);
      lookup_destroy(lookup);
      exit(0);
    }
    REQUIRE(wait(&status) > 0 && !status);
  }
  lookup_destroy(lookup);
  filter_destroy(filter);
  filter_destroy(NULL);
  return 0;
}
