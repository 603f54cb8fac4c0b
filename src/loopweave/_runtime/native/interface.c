// The functions that a library's header declares. The compiler exports them under the library's own names.
#include "library.h"

#include <stdarg.h>

typedef struct {
  lw_program *program;
  int process;
} loopweave_model;

// `error` may be null.
__attribute__((format(printf, 3, 4))) static lw_status report(char *error, lw_status status, const char *format, ...) {
  va_list values;
  va_start(values, format);
  if (error) vsnprintf(error, LW_MESSAGE_BYTES, format, values);
  va_end(values);
  return status;
}

const loopweave_signature *lw_interface_signature(void) { return &lw_library.signature; }

lw_status lw_interface_create(int threads, loopweave_model **created, char *error) {
  if (!created) return report(error, LW_BAD_ARGUMENT, "the place for the model is null");
  *created = NULL;
  if (threads < 0 || threads > LW_MAX_THREADS)
    return report(error, LW_BAD_ARGUMENT, "threads must be from 0 to %d", LW_MAX_THREADS);
  const char *lacking = lw_check_processor();
  if (lacking) return report(error, LW_UNSUPPORTED_PROCESSOR, "%s", lacking);
  if (weights_problem()) return report(error, LW_DAMAGED, "%s", weights_problem());

  loopweave_model *model = malloc(sizeof *model);
  lw_pool *pool = model ? add_model() : NULL;
  if (!pool) {
    free(model);
    return report(error, LW_OUT_OF_MEMORY, LW_NO_MEMORY);
  }
  int64_t cores = lw_available_cores();
  lw_status status =
      lw_create_program(&model->program, pool, threads ? threads : cores, cores, weight_segments(), 1, error);
  if (status != LW_OK) {
    remove_model();
    free(model);
    return status;
  }
  model->process = lw_process();
  *created = model;
  return LW_OK;
}

// After a fork the model's locks may be held by threads that are gone, so it is abandoned.
void lw_interface_destroy(loopweave_model *model) {
  if (!model || model->process != lw_process()) return;
  lw_destroy_program(model->program);
  free(model);
  remove_model();
}

// Checks the inputs, and finds the value of each symbol.
static lw_status accept_inputs(const DLTensor *inputs, int64_t *symbols, char *error) {
  for (int64_t n = 0; n < lw_library.symbol_count; n++) symbols[n] = -1;
  for (int64_t n = 0; n < lw_library.signature.input_count; n++) {
    const loopweave_port *port = &lw_library.signature.inputs[n];
    const lw_input *input = &lw_library.inputs[n];
    const char *objection = objection_to(&inputs[n], port);
    if (objection) return report(error, LW_BAD_ARGUMENT, "%s, but %s", input->requirement, objection);
    const int64_t *number = input->symbols;
    for (int axis = 0; axis < port->ndim; axis++) {
      if (port->shape[axis] >= 0) continue;
      int64_t *known = &symbols[*number++], size = inputs[n].shape[axis];
      if (*known >= 0 && *known != size)
        return report(error, LW_BAD_ARGUMENT, "%s, but %s is both %ld and %ld", input->requirement,
                      port->shape_text[axis], *known, size);
      *known = size;
    }
  }
  return LW_OK;
}

static lw_status check_guards(const int64_t *formulas, char *error) {
  for (int64_t n = 0; n < lw_library.guard_count; n++) {
    const lw_guard *guard = &lw_library.guards[n];
    if (guard->is_exact ? formulas[n] != 0 : formulas[n] < 0)
      return report(error, LW_BAD_ARGUMENT, "%s", guard->message);
  }
  return LW_OK;
}

static bool is_given(const DLTensor *buffers, int64_t n) { return buffers && buffers[n].data; }

static const DLTensor *destination(const DLTensor *buffers, DLManagedTensor **outputs, int64_t n) {
  return is_given(buffers, n) ? &buffers[n] : &outputs[n]->dl_tensor;
}

static bool overlap(const DLTensor *one, const DLTensor *other) {
  uintptr_t first = (uintptr_t)tensor_data(one), second = (uintptr_t)tensor_data(other);
  return lw_max(first, second) < lw_min(first + tensor_bytes(one), second + tensor_bytes(other));
}

static bool may_replace(int64_t input, int64_t output) {
  const int64_t *successor = lw_library.inputs[input].successors;
  while (*successor >= 0 && *successor != output) successor++;
  return *successor == output;
}

static lw_status accept_buffers(const DLTensor *inputs, const DLTensor *buffers, char *error) {
  const loopweave_signature *signature = &lw_library.signature;
  for (int64_t n = 0; n < signature->output_count; n++) {
    if (!is_given(buffers, n)) continue;
    const char *name = signature->outputs[n].name, *objection = objection_to(&buffers[n], &signature->outputs[n]);
    for (int64_t other = 0; other < n && !objection; other++)
      if (is_given(buffers, other) && overlap(&buffers[n], &buffers[other])) objection = "it overlaps another";
    // Outputs that the code returns are copied only when it is done with the inputs.
    for (int64_t input = 0; input < signature->input_count && !objection && !lw_library.returns_outputs; input++) {
      bool is_same = tensor_data(&inputs[input]) == tensor_data(&buffers[n]) &&
                     tensor_bytes(&inputs[input]) == tensor_bytes(&buffers[n]);
      if (overlap(&inputs[input], &buffers[n]) && !(is_same && may_replace(input, n)))
        objection = "it overlaps an input that it cannot replace";
    }
    if (objection) return report(error, LW_BAD_ARGUMENT, "the buffer for output '%s' is wrong: %s", name, objection);
  }
  return LW_OK;
}

// `list` has each output's dynamic sizes. Where the code returns its outputs, the address of each precedes those.
static lw_status make_outputs(const DLTensor *buffers, DLManagedTensor **outputs, const int64_t *list, char *error) {
  for (int64_t n = 0; n < lw_library.signature.output_count; n++) {
    const loopweave_port *port = &lw_library.signature.outputs[n];
    const void *returned = lw_library.returns_outputs ? (const void *)*list++ : NULL;
    for (int axis = 0; is_given(buffers, n) && axis < port->ndim; axis++)
      if (port->shape[axis] < 0 && buffers[n].shape[axis] != *list++)
        return report(error, LW_BAD_ARGUMENT, "the buffer for output '%s' must have %ld along axis %d", port->name,
                      list[-1], axis);
    if (!is_given(buffers, n) && !(outputs[n] = new_tensor(port, &list)))
      return report(error, LW_OUT_OF_MEMORY, LW_NO_MEMORY " for the outputs");
    const DLTensor *output = destination(buffers, outputs, n);
    if (returned) memcpy(tensor_data(output), returned, tensor_bytes(output));
  }
  return LW_OK;
}

static int64_t *pass_buffer(int64_t *next, const void *data, uint64_t bytes) {
  next[0] = (int64_t)data;
  next[1] = bytes;
  return next + 2;
}

// Returns where the results will be.
static int64_t *fill_arguments(int64_t *next, const DLTensor *inputs, const DLTensor *buffers,
                               DLManagedTensor **outputs, const int64_t *symbols) {
  for (int64_t n = 0; n < lw_library.signature.input_count; n++)
    next = pass_buffer(next, tensor_data(&inputs[n]), tensor_bytes(&inputs[n]));
  for (int64_t n = 0; n < lw_library.signature.output_count && !lw_library.returns_outputs; n++) {
    const DLTensor *output = destination(buffers, outputs, n);
    next = pass_buffer(next, tensor_data(output), tensor_bytes(output));
  }
  next = pass_buffer(next, weight_segments()[0]->data, weight_segments()[0]->bytes);
  memcpy(next, symbols, lw_library.symbol_count * sizeof *symbols);
  return next + lw_library.symbol_count;
}

static lw_status run_checked(lw_program *program, const DLTensor *inputs, const DLTensor *buffers,
                             DLManagedTensor **outputs, char *error) {
  int64_t symbols[lw_library.symbol_count + 1], formulas[lw_library.formula_count + 1];
  lw_status status = accept_inputs(inputs, symbols, error);
  if (status == LW_OK) status = accept_buffers(inputs, buffers, error);
  if (status != LW_OK) return status;
  lw_library.evaluate(symbols, formulas);
  status = check_guards(formulas, error);
  if (status == LW_OK && !lw_library.returns_outputs)
    status = make_outputs(buffers, outputs, formulas + lw_library.guard_count, error);
  if (status != LW_OK) return status;

  int64_t arguments[lw_library.argument_count];
  const int64_t *results = fill_arguments(arguments, inputs, buffers, outputs, symbols);
  lw_context *context = lw_acquire_context(program);
  if (!context) return report(error, LW_OUT_OF_MEMORY, LW_NO_MEMORY);
  status = lw_run(context, arguments);
  // A library cannot compile a variant, so sizes that need one are just wrong.
  if (status == LW_BROKEN_ASSUMPTION) status = LW_BAD_ARGUMENT;
  if (status != LW_OK)
    report(error, status, "%s", context->message);
  else if (lw_library.returns_outputs)
    status = make_outputs(buffers, outputs, results, error);
  lw_release_context(context);
  return status;
}

lw_status lw_interface_run_into(loopweave_model *model, const DLTensor *inputs, const DLTensor *buffers,
                                DLManagedTensor **outputs, char *error) {
  int64_t count = lw_library.signature.output_count;
  for (int64_t n = 0; outputs && n < count; n++) outputs[n] = NULL;
  if (!model) return report(error, LW_BAD_ARGUMENT, "the argument 'model' is null");
  if (!inputs && lw_library.signature.input_count)
    return report(error, LW_BAD_ARGUMENT, "the argument 'inputs' is null");
  if (!outputs) return report(error, LW_BAD_ARGUMENT, "the argument 'outputs' is null");
  if (model->process != lw_process())
    return report(error, LW_BAD_ARGUMENT, "this model was created before a fork; create another in this process");
  lw_status status = run_checked(model->program, inputs, buffers, outputs, error);
  for (int64_t n = 0; status != LW_OK && n < count; n++) {
    free(outputs[n]);
    outputs[n] = NULL;
  }
  return status;
}

lw_status lw_interface_run(loopweave_model *model, const DLTensor *inputs, DLManagedTensor **outputs, char *error) {
  return lw_interface_run_into(model, inputs, NULL, outputs, error);
}
