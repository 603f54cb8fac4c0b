// A call of a kernel from Python: it matches the arguments, tests them for overlap, runs, and wraps the results.
//
// It is handed the functions of Python and NumPy that it needs, and reads only fields that their ABIs fix.
#include "kernel.h"
#include "watch.h"

// What follows the head of a PyArrayObject, and of a PyArray_Descr.
typedef struct {
  char *data;
  int rank;
  int64_t *shape, *strides;
  python_object *base, *dtype;
  int flags;
} numpy_array;

typedef struct {
  python_object *type;
  char kind, character, byte_order, unused;
  int number;
  uint64_t flags;
  int64_t itemsize;
} numpy_dtype;

enum { C_CONTIGUOUS = 0x1, F_CONTIGUOUS = 0x2, OWNS_DATA = 0x4, ALIGNED = 0x100, WRITEABLE = 0x400 };
enum { BUILT_IN_DTYPES = 24 };

typedef struct {
  int64_t head_bytes;
  python_object *none, *not_implemented, *array_type, *tuple_type, *byte_dtype;
  intptr_t (*PyTuple_Size)(python_object *tuple);
  python_object *(*PyTuple_GetItem)(python_object *tuple, intptr_t position);
  long long (*PyLong_AsLongLongAndOverflow)(python_object *number, int *overflow);
  python_object *(*PyList_New)(intptr_t length);
  int (*PyList_SetItem)(python_object *list, intptr_t position, python_object *item);
  python_object *(*Py_BuildValue)(const char *format, ...);
  void (*Py_IncRef)(python_object *object);
  void (*Py_DecRef)(python_object *object);
  void *(*PyEval_SaveThread)(void);
  void (*PyEval_RestoreThread)(void *thread);
  python_object *(*PyArray_Scalar)(void *data, python_object *dtype, python_object *base);
  python_object *(*PyArray_NewFromDescr)(python_object *type, python_object *dtype, int rank, const int64_t *shape,
                                         const int64_t *strides, void *data, int flags, python_object *template);
  int (*PyArray_SetBaseObject)(python_object *array, python_object *base);
  lw_watch_api watching;
} python_api;

// What one argument must be. The patterns of a tuple's items follow its own.
typedef struct {
  enum : int64_t { ARRAY, NUMBER, INTEGER, CONSTANT, TUPLE } form;
  union {
    int64_t dtype_kind, length;
    python_object *type, *constant;
  };
  lw_parameter parameter;
} pattern;

typedef struct {
  python_object *dtype;
  // -1 for a scalar, and for a size that is dynamic.
  int64_t rank;
  const int64_t *shape;
} result_type;

typedef struct {
  const python_api *api;
  // Null after a fork, until the program is opened again.
  lw_program *const *program;
  int64_t mode, is_tested;
  int64_t array_count, word_count;
  const pattern *patterns;
  // -1 if the kernel always returns None.
  int64_t result_count;
  const result_type *results;
} call_plan;

// Beside the statuses of a run. entry.py has the same numbers.
enum { SPANS_MEET = -1, REPEATS_ELEMENTS = -2 };

static void *fields_of(const python_api *api, python_object *object) { return (char *)object + api->head_bytes; }
static python_object *type_of(const python_api *api, python_object *object) {
  return ((python_object **)fields_of(api, object))[-1];
}

static python_object *new_reference(const python_api *api, python_object *object) {
  api->Py_IncRef(object);
  return object;
}

// Arguments

static int64_t layout_of(const numpy_array *array, int64_t itemsize) {
  if (array->flags & C_CONTIGUOUS) return LW_C_ORDER;
  if (array->flags & F_CONTIGUOUS) return LW_FORTRAN_ORDER;
  return array->strides[array->rank - 1] == itemsize ? LW_ROWS : LW_STRIDED;
}

// A caller that has not asked for tests has also seen to the layout, which may then be a special case of the one wanted.
static bool suits(const call_plan *plan, const numpy_array *array, const pattern *wanted) {
  const python_api *api = plan->api;
  const lw_parameter *parameter = &wanted->parameter;
  const numpy_dtype *dtype = fields_of(api, array->dtype);
  int flags = parameter->is_written ? ALIGNED | WRITEABLE : ALIGNED;
  return dtype->number < BUILT_IN_DTYPES && dtype->kind == wanted->dtype_kind && dtype->byte_order != '>' &&
         dtype->itemsize == parameter->itemsize && array->rank == parameter->rank && (array->flags & flags) == flags &&
         (!plan->is_tested || layout_of(array, parameter->itemsize) == parameter->layout);
}

// Gives the next pattern, or null if the value does not match.
static const pattern *pack(const call_plan *plan, lw_packing *packing, const pattern *wanted, python_object *value) {
  const python_api *api = plan->api;
  python_object *type = type_of(api, value);
  const pattern *next = wanted + 1;
  switch (wanted->form) {
    case ARRAY: {
      const numpy_array *array = fields_of(api, value);
      if (type != api->array_type || !suits(plan, array, wanted)) return NULL;
      lw_pack_array(packing, &wanted->parameter, array->data, array->shape, array->strides);
      return next;
    }
    case NUMBER:
      // NumPy's scalars, and Python's float and complex, have their value right after the head.
      if (type != wanted->type) return NULL;
      lw_pack_scalar(packing, &wanted->parameter, fields_of(api, value));
      return next;
    case INTEGER: {
      int overflow = 0;
      if (type != wanted->type) return NULL;
      *packing->words++ = api->PyLong_AsLongLongAndOverflow(value, &overflow);
      return overflow ? NULL : next;
    }
    case CONSTANT:
      return value == wanted->constant ? next : NULL;
    case TUPLE:
      if (type != api->tuple_type || api->PyTuple_Size(value) != wanted->length) return NULL;
      for (int64_t n = 0; next && n < wanted->length; n++)
        next = pack(plan, packing, next, api->PyTuple_GetItem(value, n));
      return next;
  }
  return NULL;
}

// Results

// The block that holds a buffer, which the context then forgets. Null if the context does not have it.
static char *take_block(lw_context *context, char *buffer) {
  for (lw_slot *slot = context->seats->slots; slot < context->seats->slots + lw_code.slot_count; slot++) {
    if (slot->memory != buffer) continue;
    *slot = (lw_slot){0};
    return buffer;
  }
  for (void **link = (void **)&context->borrowed; *link; link = *link) {
    char *block = *link;
    if (block + LW_LINK_BYTES != buffer) continue;
    *link = *(void **)block;
    return block;
  }
  return NULL;
}

static python_object *new_array(const python_api *api, python_object *dtype, int rank, const int64_t *shape,
                                void *data) {
  int flags = data ? C_CONTIGUOUS | ALIGNED | WRITEABLE : 0;
  return api->PyArray_NewFromDescr(api->array_type, new_reference(api, dtype), rank, shape, NULL, data, flags, NULL);
}

// NumPy gives an array's own memory to `free`, so no code of ours has to outlive a result.
static python_object *array_result(const python_api *api, lw_context *context, const result_type *type,
                                   int64_t **words) {
  char *data = (char *)*(*words)++;
  int64_t shape[type->rank + 1], bytes = ((numpy_dtype *)fields_of(api, type->dtype))->itemsize;
  for (int64_t axis = 0; axis < type->rank; axis++)
    bytes *= shape[axis] = type->shape[axis] >= 0 ? type->shape[axis] : *(*words)++;
  char *block = bytes ? take_block(context, data) : NULL;
  if (!block) {
    python_object *copy = new_array(api, type->dtype, type->rank, shape, NULL);
    if (copy && bytes) memcpy(((numpy_array *)fields_of(api, copy))->data, data, bytes);
    return copy;
  }
  int64_t block_bytes = data - block + bytes;
  python_object *owner = new_array(api, api->byte_dtype, 1, &block_bytes, block);
  if (!owner) {
    free(block);
    return NULL;
  }
  ((numpy_array *)fields_of(api, owner))->flags |= OWNS_DATA;
  python_object *array = new_array(api, type->dtype, type->rank, shape, data);
  if (array)
    api->PyArray_SetBaseObject(array, owner);
  else
    api->Py_DecRef(owner);
  return array;
}

static python_object *list_results(const call_plan *plan, lw_context *context, int64_t *words) {
  const python_api *api = plan->api;
  python_object *list = api->PyList_New(plan->result_count);
  for (int64_t n = 0; list && n < plan->result_count; n++) {
    const result_type *type = &plan->results[n];
    python_object *item =
        type->rank < 0 ? api->PyArray_Scalar(words++, type->dtype, NULL) : array_result(api, context, type, &words);
    if (!item) {
      api->Py_DecRef(list);
      return NULL;
    }
    api->PyList_SetItem(list, n, item);
  }
  return list;
}

// It is entered with the GIL. It gives NotImplemented if the arguments do not match, a tuple of a status and a message
// if the code did not run to its end, and otherwise a list of the results, or None.
python_object *lw_call_kernel(const call_plan *plan, python_object *values) {
  const python_api *api = plan->api;
  lw_program *program = *plan->program;
  int64_t arguments[plan->word_count];
  bool is_written[plan->array_count + 1];
  lw_packing packing = lw_start_packing(arguments, is_written, plan->array_count, plan->mode);
  if (!program || !pack(plan, &packing, plan->patterns, values)) return new_reference(api, api->not_implemented);
  if (packing.repeats_written_elements && plan->mode != LW_OVERLAPPING)
    return api->Py_BuildValue("iy", REPEATS_ELEMENTS, "");
  if (plan->is_tested && lw_spans_meet(&packing)) return api->Py_BuildValue("iy", SPANS_MEET, "");

  lw_python_watch watch = lw_leave_python(&api->watching);
  lw_context *context = lw_acquire_context(program);
  lw_status status = lw_run_watched(context, arguments, &watch);
  bool is_finished = watch.has_raised || (status == LW_OK && plan->result_count < 0);
  // Waiting for the GIL may take milliseconds, in which another call can use the context.
  if (is_finished) lw_release_context(context);
  api->PyEval_RestoreThread(watch.thread);
  if (is_finished) return watch.has_raised ? NULL : new_reference(api, api->none);

  python_object *answer = status == LW_OK
                              ? list_results(plan, context, packing.words)
                              : api->Py_BuildValue("iy", (int)status, context ? context->message : LW_NO_MEMORY);
  if (context) lw_release_context(context);
  return answer;
}
