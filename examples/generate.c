// Greedy generation with a saved decoder, whose cache is updated in place. It takes and prints tokens.
//
//   loopweave compile folder/model.onnx -o model.so
//   cc generate.c ./model.so -o generate
//   ./generate HEAD_SIZE NEW_TOKENS TOKEN...
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

static DLTensor tensor(void *data, const loopweave_port *port, int64_t *shape) {
  return (DLTensor){.data = data, .device = {kDLCPU, 0}, .ndim = port->ndim, .dtype = port->dtype, .shape = shape};
}

static int64_t likeliest_next(const DLTensor *logits) {
  int64_t words = logits->shape[2], best = 0;
  const float *last = (const float *)logits->data + (logits->shape[1] - 1) * words;
  for (int64_t word = 1; word < words; word++)
    if (last[word] > last[best]) best = word;
  return best;
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: %s HEAD_SIZE NEW_TOKENS TOKEN...\n", argv[0]);
    return 2;
  }
  int64_t length = argc - 3, capacity = length + atol(argv[2]);
  int64_t *tokens = calloc(capacity + 1, sizeof *tokens), *mask = calloc(capacity, sizeof *mask);
  for (int64_t n = 0; n < length; n++) tokens[n] = atol(argv[3 + n]);
  for (int64_t n = 0; n < capacity; n++) mask[n] = 1;

  // The inputs are the tokens, the mask and the pasts. The outputs are the logits and the presents.
  const loopweave_signature *signature = model_signature();
  DLTensor *inputs = calloc(signature->input_count, sizeof *inputs);
  DLTensor *buffers = calloc(signature->output_count, sizeof *buffers);
  DLManagedTensor **outputs = calloc(signature->output_count, sizeof *outputs);
  int64_t cache_shape[] = {1, signature->inputs[2].shape[1], capacity, atol(argv[1])};
  for (int64_t n = 2; n < signature->input_count; n++) {
    void *cache = calloc(cache_shape[1] * capacity * cache_shape[3], sizeof(float));
    buffers[n - 1] = inputs[n] = tensor(cache, &signature->inputs[n], cache_shape);
  }

  loopweave_model *model;
  loopweave_error error;
  loopweave_status status = model_create(0, &model, &error);
  for (int64_t held = 0; !status && length < capacity; held = length++) {
    int64_t new_shape[] = {1, length - held}, mask_shape[] = {1, length};
    inputs[0] = tensor(tokens + held, &signature->inputs[0], new_shape);
    inputs[1] = tensor(mask, &signature->inputs[1], mask_shape);
    if ((status = model_run_into(model, inputs, buffers, outputs, &error))) break;
    tokens[length] = likeliest_next(&outputs[0]->dl_tensor);
    outputs[0]->deleter(outputs[0]);
    printf("%ld ", (long)tokens[length]);
  }
  fprintf(status ? stderr : stdout, "%s\n", status ? error.message : "");
  model_destroy(model);
  return status != 0;
}
