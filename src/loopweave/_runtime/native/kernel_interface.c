// The function that runs a saved kernel. It follows interface.c, whose functions create and destroy one.
#include "kernel.h"
#include "library.h"

typedef struct {
  // Such as "'image' must be a 2-dimensional float32 tensor in C order". Null for a scalar.
  const char *requirement;
  DLDataType dtype;
  lw_parameter parameter;
} lw_kernel_argument;

typedef struct {
  // Of its first word, among the code's results.
  int64_t position;
  // Null for a scalar.
  const loopweave_port *port;
  int64_t itemsize, parts;
} lw_kernel_result;

// The compiler writes this for each saved kernel.
extern const struct {
  int64_t array_count, word_count;
  int64_t argument_count;
  const lw_kernel_argument *arguments;
  int64_t result_count;
  const lw_kernel_result *results;
} lw_kernel;

// Null, or what is wrong with the tensor. It finds the strides in bytes.
static const char *objection_to_array(const DLTensor *tensor, const lw_kernel_argument *wanted, int64_t *strides) {
  const lw_parameter *parameter = &wanted->parameter;
  if (!tensor) return "it is null";
  if (tensor->device_type != kDLCPU && tensor->device_type != kDLCUDAHost) return "it is not in the host's memory";
  if (tensor->ndim != parameter->rank) return "its rank differs";
  if (memcmp(&tensor->dtype, &wanted->dtype, sizeof wanted->dtype) != 0) return "its type differs";
  if (tensor->ndim && !tensor->shape) return "its shape is null";
  int64_t dense = parameter->itemsize;
  for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
    bool overflows = tensor->strides && __builtin_mul_overflow(tensor->strides[axis], parameter->itemsize, &strides[axis]);
    if (!tensor->strides) strides[axis] = dense;
    if (overflows || tensor->shape[axis] < 0 || __builtin_mul_overflow(dense, tensor->shape[axis], &dense))
      return "a size is negative, or a size or a stride is too large";
  }
  if (!dense) return NULL;
  if (!tensor->data) return "its data is null";
  if ((uintptr_t)tensor_data(tensor) % (parameter->itemsize / parameter->parts))
    return "its data is not aligned to its type";

  int64_t fixed_axes = parameter->layout == LW_STRIDED ? 0 : parameter->layout == LW_ROWS ? 1 : parameter->rank;
  dense = parameter->itemsize;
  for (int64_t n = 0; n < fixed_axes; n++) {
    int64_t axis = parameter->layout == LW_FORTRAN_ORDER ? n : parameter->rank - 1 - n;
    if (tensor->shape[axis] != 1 && strides[axis] != dense) return "its strides differ";
    dense *= tensor->shape[axis];
  }
  return NULL;
}

static lw_status pack_arguments(lw_packing *packing, void *const *values, char *error) {
  for (int64_t n = 0; n < lw_kernel.argument_count; n++) {
    const lw_kernel_argument *wanted = &lw_kernel.arguments[n];
    if (!wanted->requirement) {
      lw_pack_scalar(packing, &wanted->parameter, values[n]);
      continue;
    }
    const DLTensor *tensor = values[n];
    int64_t strides[wanted->parameter.rank + 1];
    const char *objection = objection_to_array(tensor, wanted, strides);
    if (objection) return report(error, LW_BAD_ARGUMENT, "%s, but %s", wanted->requirement, objection);
    lw_pack_array(packing, &wanted->parameter, tensor_data(tensor), tensor->shape, strides);
  }
  return LW_OK;
}

static lw_status give_results(void *const *places, const int64_t *words, char *error) {
  for (int64_t n = 0; n < lw_kernel.result_count; n++) {
    const lw_kernel_result *result = &lw_kernel.results[n];
    const int64_t *first = words + result->position, *sizes = first + 1;
    if (!places[n]) continue;
    if (!result->port) {
      int64_t bytes = result->itemsize / result->parts;
      for (int64_t part = 0; part < result->parts; part++) memcpy((char *)places[n] + part * bytes, first + part, bytes);
      continue;
    }
    DLManagedTensor *made = *(DLManagedTensor **)places[n] = new_tensor(result->port, &sizes);
    if (!made) return report(error, LW_OUT_OF_MEMORY, LW_NO_MEMORY " for the results");
    memcpy(made->dl_tensor.data, (const void *)*first, tensor_bytes(&made->dl_tensor));
  }
  return LW_OK;
}

static lw_status run_in_mode(lw_program *program, void *const *values, int64_t mode, char *error) {
  int64_t arguments[lw_kernel.word_count];
  bool is_written[lw_kernel.array_count + 1];
  lw_packing packing = lw_start_packing(arguments, is_written, lw_kernel.array_count, mode);
  lw_status status = pack_arguments(&packing, values, error);
  if (status != LW_OK) return status;
  if (mode != LW_OVERLAPPING && (packing.repeats_written_elements || lw_spans_meet(&packing)))
    return run_in_mode(program, values, LW_OVERLAPPING, error);

  lw_context *context = lw_acquire_context(program);
  if (!context) return report(error, LW_OUT_OF_MEMORY, LW_NO_MEMORY);
  status = lw_run(context, arguments);
  if (status == LW_OK)
    status = give_results(values + lw_kernel.argument_count, packing.words, error);
  else if (status != LW_BROKEN_ASSUMPTION)
    report(error, status, "%s", context->message);
  lw_release_context(context);
  return status == LW_BROKEN_ASSUMPTION && mode == LW_FAST ? run_in_mode(program, values, LW_GENERAL, error) : status;
}

static void clear_tensor_results(void *const *places, bool frees) {
  for (int64_t n = 0; n < lw_kernel.result_count; n++) {
    DLManagedTensor **place = places[n];
    if (!place || !lw_kernel.results[n].port) continue;
    if (frees) free(*place);
    *place = NULL;
  }
}

// `values` has the address of each argument, and then the place for each result, which may be null.
lw_status lw_interface_call(loopweave_model *model, void *const *values, char *error) {
  clear_tensor_results(values + lw_kernel.argument_count, false);
  if (!model) return report(error, LW_BAD_ARGUMENT, "the argument 'model' is null");
  if (model->process != lw_process())
    return report(error, LW_BAD_ARGUMENT, "this model was created before a fork; create another in this process");
  lw_status status = run_in_mode(model->program, values, LW_FAST, error);
  if (status != LW_OK) clear_tensor_results(values + lw_kernel.argument_count, true);
  return status;
}
