// A call from Python. It is handed the functions of Python's stable ABI that it needs, so nothing links to Python.
#include "watch.h"

// Py_buffer.
typedef struct {
  void *data;
  python_object *owner;
  intptr_t bytes, itemsize;
  int is_read_only, rank;
  void *format, *shape, *strides, *suboffsets, *internal;
} python_buffer;

enum { SIMPLE_BUFFER = 0 };

typedef struct {
  python_object *(*PyList_GetItem)(python_object *list, intptr_t position);
  int (*PyObject_GetBuffer)(python_object *object, python_buffer *buffer, int flags);
  void (*PyBuffer_Release)(python_buffer *buffer);
  void *(*PyEval_SaveThread)(void);
  void (*PyEval_RestoreThread)(void *thread);
  python_object *(*PyObject_CallFunction)(python_object *function, const char *format, ...);
  void (*Py_DecRef)(python_object *object);
  lw_watch_api watching;
} python_api;

// What stays the same for all calls at some sizes. Threads share it.
typedef struct {
  const python_api *api;
  int64_t array_count, argument_count, result_count;
  // All but the arrays' addresses.
  int64_t arguments[];
} call_template;

// It is entered with the GIL. After a failure, or if the code returns its outputs, it calls `finish(status, message,
// address of the results)` while the context is still held. So no exception in Python can lose a context.
void lw_call_from_python(lw_program *program, const call_template *call, python_object *arrays, python_object *finish) {
  const python_api *api = call->api;
  int64_t arguments[call->argument_count + call->result_count];
  memcpy(arguments, call->arguments, call->argument_count * sizeof *arguments);
  for (int64_t n = 0; n < call->array_count; n++) {
    // The list keeps the array alive.
    python_buffer buffer;
    if (api->PyObject_GetBuffer(api->PyList_GetItem(arrays, n), &buffer, SIMPLE_BUFFER) != 0) return;
    arguments[2 * n] = (int64_t)buffer.data;
    api->PyBuffer_Release(&buffer);
  }

  lw_python_watch watch = lw_leave_python(&api->watching);
  lw_context *context = lw_acquire_context(program);
  lw_status status = lw_run_watched(context, arguments, &watch);
  bool is_finished = watch.has_raised || (status == LW_OK && !call->result_count);
  // Waiting for the GIL may take milliseconds, in which another call can use the context.
  if (is_finished) lw_release_context(context);
  api->PyEval_RestoreThread(watch.thread);
  if (is_finished) return;

  const char *message = "";
  if (status != LW_OK) message = context ? context->message : LW_NO_MEMORY;
  long long results = (long long)(arguments + call->argument_count);
  api->Py_DecRef(api->PyObject_CallFunction(finish, "iyL", (int)status, message, results));
  if (context) lw_release_context(context);
}
