/* Runs saved models side by side in one process, with no Python.
 *
 *   loopweave compile minilm.onnx -o minilm.so
 *   loopweave compile resnet50.onnx -o resnet50.so
 *   cc -I. run_saved.c -o run_saved
 *   ./run_saved 3 ./minilm.so ./resnet50.so
 *
 * That loads both, runs them on made-up inputs, and unloads them, three times over.
 * Each model's outputs are written, one after the other, to NAME.out.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "minilm.h" /* Every model's header has the same types. */

enum { MAX_MODELS = 8, LENGTH = 12 };

typedef struct {
  char name[64];
  void *library;
  loopweave_model *model;
  const loopweave_signature *(*signature)(void);
  loopweave_status (*create)(int, loopweave_model **, loopweave_error *);
  loopweave_status (*run)(loopweave_model *, const DLTensor *, DLManagedTensor **, loopweave_error *);
  void (*destroy)(loopweave_model *);
} Saved;

static void fail(const char *name, const char *message) {
  fprintf(stderr, "%s: %s\n", name, message);
  exit(1);
}

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (!memory) fail("run_saved", "out of memory");
  return memory;
}

static void find(const Saved *saved, const char *function, void *pointer) {
  char symbol[sizeof saved->name + 16];
  snprintf(symbol, sizeof symbol, "%s_%s", saved->name, function);
  void *address = dlsym(saved->library, symbol);
  if (!address) fail(saved->name, dlerror());
  memcpy(pointer, &address, sizeof address);
}

static void load(Saved *saved, const char *path) {
  const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
  snprintf(saved->name, sizeof saved->name, "%.*s", (int)strcspn(file, "."), file);
  if (!(saved->library = dlopen(path, RTLD_NOW))) fail(saved->name, dlerror());
  find(saved, "signature", &saved->signature);
  find(saved, "create", &saved->create);
  find(saved, "run", &saved->run);
  find(saved, "destroy", &saved->destroy);
  loopweave_error error;
  if (saved->create(0, &saved->model, &error) != LOOPWEAVE_OK) fail(saved->name, error.message);
}

static size_t count_of(const DLTensor *tensor) {
  size_t count = 1;
  for (int axis = 0; axis < tensor->ndim; axis++) count *= (size_t)tensor->shape[axis];
  return count;
}

/* A batch of one. Floats get a pattern, and 64-bit integers alternate between 1 and 0. */
static void make_up(DLTensor *tensor, const loopweave_port *port) {
  tensor->device.device_type = kDLCPU;
  tensor->ndim = port->ndim;
  tensor->dtype = port->dtype;
  tensor->shape = (int64_t *)allocate((size_t)port->ndim, sizeof(int64_t));
  for (int axis = 0; axis < port->ndim; axis++)
    tensor->shape[axis] = port->shape[axis] >= 0 ? port->shape[axis] : axis ? LENGTH : 1;
  size_t count = count_of(tensor);
  tensor->data = allocate(count, port->dtype.bits / 8);
  for (size_t n = 0; n < count; n++) {
    if (port->dtype.code == kDLFloat && port->dtype.bits == 32) ((float *)tensor->data)[n] = (float)(n % 61) / 32 - 1;
    if (port->dtype.code == kDLInt && port->dtype.bits == 64) ((int64_t *)tensor->data)[n] = (n + 1) % 2;
  }
}

static void run(const Saved *saved) {
  const loopweave_signature *signature = saved->signature();
  DLTensor *inputs = (DLTensor *)allocate((size_t)signature->input_count, sizeof *inputs);
  DLManagedTensor **outputs = (DLManagedTensor **)allocate((size_t)signature->output_count, sizeof *outputs);
  for (int64_t n = 0; n < signature->input_count; n++) make_up(&inputs[n], &signature->inputs[n]);

  loopweave_error error;
  if (saved->run(saved->model, inputs, outputs, &error) != LOOPWEAVE_OK) fail(saved->name, error.message);

  char path[sizeof saved->name + 8];
  snprintf(path, sizeof path, "%s.out", saved->name);
  FILE *file = fopen(path, "wb");
  if (!file) fail(path, "cannot be written");
  for (int64_t n = 0; n < signature->output_count; n++) {
    const DLTensor *output = &outputs[n]->dl_tensor;
    printf("%s: %s has %zu elements\n", saved->name, signature->outputs[n].name, count_of(output));
    fwrite(output->data, output->dtype.bits / 8, count_of(output), file);
    outputs[n]->deleter(outputs[n]);
  }
  if (ferror(file) | fclose(file)) fail(path, "cannot be written");
  for (int64_t n = 0; n < signature->input_count; n++) {
    free(inputs[n].data);
    free(inputs[n].shape);
  }
  free(inputs);
  free(outputs);
}

int main(int argc, char **argv) {
  Saved models[MAX_MODELS];
  int count = argc - 2;
  if (count < 1 || count > MAX_MODELS) fail("usage", "run_saved ROUNDS ./MODEL.so...");
  for (int round = 0; round < atoi(argv[1]); round++) {
    for (int n = 0; n < count; n++) load(&models[n], argv[n + 2]);
    for (int n = 0; n < count; n++) run(&models[n]);
    for (int n = 0; n < count; n++) {
      models[n].destroy(models[n].model);
      dlclose(models[n].library);
    }
  }
  return 0;
}
