// A model that is ready to be called. It gives each call in flight a context, and keeps those for later calls.
#include "runtime.h"

static lw_status refuse(char *message, lw_status status, const char *text) {
  if (message) snprintf(message, LW_MESSAGE_BYTES, "%s", text);
  return status;
}

// The pool and the segments must outlast the program. `message` may be null.
lw_status lw_create_program(lw_program **created, lw_pool *pool, int64_t threads, int64_t cores,
                            lw_segment *const *segments, int64_t segment_count, char *message) {
  lw_program *program = malloc(sizeof *program);
  if (!program) return refuse(message, LW_OUT_OF_MEMORY, LW_NO_MEMORY);
  *program = (lw_program){
      .pool = pool, .threads = threads, .cores = cores, .segments = segments, .segment_count = segment_count};
  lw_context *first = program->idle = lw_create_context(program);
  if (!first) {
    free(program);
    return refuse(message, LW_OUT_OF_MEMORY, LW_NO_MEMORY);
  }
  if (lw_code.device) lw_code.device->open(first);
  if (lw_failed(first->seats)) {
    lw_status status = refuse(message, first->status, first->message);
    lw_destroy_program(program);
    return status;
  }
  *created = program;
  return LW_OK;
}

// No call may be in flight.
void lw_destroy_program(lw_program *program) {
  for (lw_context *context = program->idle, *next; context; context = next) {
    next = context->next_idle;
    lw_destroy_context(context);
  }
  if (lw_code.device) lw_code.device->close(program);
  free(program);
}

// The one that was used last, since its memory is the likeliest to be in cache. Null if memory is short.
lw_context *lw_acquire_context(lw_program *program) {
  if (lw_code.takes_turns) lw_take_lock(&program->turn);
  lw_take_lock(&program->idle_lock);
  lw_context *context = program->idle;
  if (context) program->idle = context->next_idle;
  lw_drop_lock(&program->idle_lock);
  if (!context) context = lw_create_context(program);
  if (!context && lw_code.takes_turns) lw_drop_lock(&program->turn);
  return context;
}

void lw_release_context(lw_context *context) {
  lw_program *program = context->program;
  lw_take_lock(&program->idle_lock);
  context->next_idle = program->idle;
  program->idle = context;
  lw_drop_lock(&program->idle_lock);
  if (lw_code.takes_turns) lw_drop_lock(&program->turn);
}

// One inference. After a failure, the context has the message.
lw_status lw_run(lw_context *context, int64_t *arguments) {
  lw_reset_context(context);
  if (lw_code.device)
    lw_code.device->run(context, arguments);
  else if (context->program->run_in_parallel && context->program->threads > 1)
    lw_enter_with_team(context, arguments);
  else
    lw_code.enter(context->seats, arguments);
  lw_dismiss_workers(context);
  return atomic_load_explicit(&context->status, memory_order_relaxed);
}
