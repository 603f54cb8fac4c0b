// Lets Python end a run that it started. stopping.py has the other side.
#pragma once

#include "runtime.h"

typedef struct python_object python_object;

typedef struct {
  int (*Py_IsInitialized)(void);
  void *(*PyEval_SaveThread)(void);
  void (*PyEval_RestoreThread)(void *thread);
  int (*PyErr_CheckSignals)(void);
  python_object *(*PyObject_CallNoArgs)(python_object *function);
  void (*Py_DecRef)(python_object *object);
  python_object *keep_watching, *true_object;
} lw_watch_api;

typedef struct {
  lw_watch base;
  const lw_watch_api *api;
  void *thread;
  // Python has an exception pending, which counts for more than the run's status.
  bool has_raised;
} lw_python_watch;

static bool lw_ask_python(lw_watch *base) {
  lw_python_watch *watch = (lw_python_watch *)base;
  const lw_watch_api *api = watch->api;
  // Once Python is shutting down, asking for the GIL ends a thread, and workers may be reading this one's stack.
  if (!api->Py_IsInitialized()) return false;
  api->PyEval_RestoreThread(watch->thread);
  python_object *answer = api->PyErr_CheckSignals() ? NULL : api->PyObject_CallNoArgs(api->keep_watching);
  watch->has_raised = !answer;
  if (answer != api->true_object) base->due = INT64_MAX;
  api->Py_DecRef(answer);
  watch->thread = api->PyEval_SaveThread();
  return watch->has_raised;
}

// Releases the GIL.
static inline lw_python_watch lw_leave_python(const lw_watch_api *api) {
  return (lw_python_watch){.base.must_stop = lw_ask_python, .api = api, .thread = api->PyEval_SaveThread()};
}

static inline lw_status lw_run_watched(lw_context *context, int64_t *arguments, lw_python_watch *watch) {
  if (!context) return LW_OUT_OF_MEMORY;
  context->watch = &watch->base;
  lw_status status = lw_run(context, arguments);
  context->watch = NULL;
  return status;
}
