// What the parts of the native runtime, and a model's generated code, know of each other.
//
// A program is a model's code and weights. A context is the memory of one call in flight. A pool is the threads, which
// all programs share. Each model carries its own copy of this code, so a pool and a segment of weights are plain data
// that any copy may work on. Their layouts are part of the saved format.
#pragma once

#include "linux.h"

enum {
  LW_MAX_THREADS = 1024,
  LW_MESSAGE_BYTES = 1024,
  // Fields that different threads write lie this far apart, since processors fetch cache lines in pairs.
  LW_APART = 128,
  // Borrowed memory starts with the link to the next, padded to keep the rest aligned.
  LW_LINK_BYTES = 64,
};

// `Status` in status.py has the same numbers.
typedef enum {
  LW_OK,
  LW_BAD_ARGUMENT,
  LW_OUT_OF_MEMORY,
  LW_UNSUPPORTED_PROCESSOR,
  LW_DAMAGED,
  LW_GPU_FAILURE,
  LW_BROKEN_ASSUMPTION,
  LW_STOPPED,
} lw_status;

typedef struct lw_context lw_context;
typedef struct lw_program lw_program;
typedef struct lw_seat lw_seat;

// How the caller of a run can end it early.
typedef struct lw_watch {
  bool (*must_stop)(struct lw_watch *watch);
  // When to ask next, in nanoseconds. 0 until the run first polls, so that a short one never reads the clock.
  int64_t due;
} lw_watch;

// The units of a job that one thread has left, as `end << 32 | next`.
typedef _Atomic uint64_t lw_range;
typedef void lw_task(lw_seat *seat, void *closure, uint64_t begin, uint64_t end);

typedef struct {
  _Alignas(LW_APART) lw_range range;
  lw_seat *seat;

  _Alignas(LW_APART) _Atomic bool is_leased;

  _Alignas(LW_APART) _Atomic uint32_t is_asleep;
  _Atomic bool must_stop;
  // Marks the copy of the runtime whose code the thread runs. Null if there is no thread.
  _Atomic(const void *) starter;
  lw_thread thread;
} lw_worker;

typedef struct {
  // The threads that the calls in flight ask for between them.
  _Atomic int64_t demand;
  // The libraries that hold it. Python keeps its pool for good.
  _Atomic int64_t users;
  lw_worker workers[LW_MAX_THREADS - 1];
} lw_pool;

// Weights that several programs may read.
typedef struct {
  const void *data;
  uint64_t bytes;
  lw_lock lock;
  // On a GPU: the copy in plain device memory, and the one in managed memory.
  struct {
    uint64_t address, users;
  } copies[2];
} lw_segment;

// Memory that is kept from run to run.
typedef struct {
  void *memory;
  uint64_t capacity;
} lw_slot;

// A thread's place in a call. Generated code is handed one, and passes it back to each runtime function.
struct lw_seat {
  lw_context *context;
  lw_slot *slots;
  lw_range *range;
  // Null for the first seat, which is the caller's.
  lw_worker *worker;
};

struct lw_context {
  lw_program *program;
  lw_context *next_idle;
  // Of the run's first error.
  _Atomic lw_status status;
  const char *message;
  // A list of what `lw_borrow` gave during this run.
  _Atomic(void *) borrowed;
  void *device_state;

  _Alignas(LW_APART) struct {
    lw_task *task;
    void *closure;
    uint64_t iterations, grain;
    int64_t seats;
  } job;

  _Alignas(LW_APART) _Atomic uint64_t unfinished_units;

  _Alignas(LW_APART) lw_range callers_range;

  // Only the caller touches these. No seat is taken until the run's first parallel loop.
  _Alignas(LW_APART) int64_t seats_taken;
  bool is_in_job, is_refused_threads;
  char text[LW_MESSAGE_BYTES];
  // It may be null.
  lw_watch *watch;

  _Alignas(LW_APART) lw_seat seats[];
};

// A worker that runs an earlier release's code finds the seats of any context there.
_Static_assert(offsetof(lw_context, seats) == 13 * LW_APART, "the layout of a context is part of the saved format");

struct lw_program {
  lw_pool *pool;
  int64_t threads, cores;
  lw_segment *const *segments;
  int64_t segment_count;
  void *device_state;
  _Atomic int64_t draws;
  lw_lock turn, idle_lock;
  lw_context *idle;
  // Null unless its pool borrows the threads of an OpenMP runtime.
  void (*run_in_parallel)(void (*member)(void *), void *data, unsigned threads, unsigned flags);
  int (*thread_number)(void);
};

typedef struct {
  void (*open)(lw_context *first);
  void (*run)(lw_context *context, int64_t *arguments);
  void (*close_context)(lw_context *context);
  void (*close)(lw_program *program);
} lw_device;

// The compiler writes this for each model.
//
// The argument buffer has an address and a size in bytes for each input, each output and each segment of weights, then
// the value of each symbol. Code that finds its outputs' sizes itself is handed no outputs. After the symbols it leaves
// the address and the dynamic sizes of each, which last until the context's next run.
extern const struct lw_code {
  void (*enter)(lw_seat *seat, int64_t *arguments);
  int64_t slot_count;
  // Calls cannot overlap, because the code has state outside its context.
  int64_t takes_turns;
  // Null on a CPU.
  const lw_device *device;
} lw_code;

// pool.c
lw_pool *lw_create_pool(void);
void lw_leave_pool(lw_pool *pool);
bool lw_parallel(lw_seat *seat, lw_task *task, void *closure, uint64_t iterations, uint64_t least, uint64_t work);
void lw_dismiss_workers(lw_context *context);
void lw_use_team(lw_program *program, void *run_in_parallel, void *thread_number);
void lw_enter_with_team(lw_context *context, int64_t *arguments);

// program.c
lw_status lw_create_program(lw_program **created, lw_pool *pool, int64_t threads, int64_t cores,
                            lw_segment *const *segments, int64_t segment_count, char *message);
void lw_destroy_program(lw_program *program);
lw_context *lw_acquire_context(lw_program *program);
lw_status lw_run(lw_context *context, int64_t *arguments);
void lw_release_context(lw_context *context);

// context.c
#define LW_NO_MEMORY "out of memory"
lw_context *lw_create_context(lw_program *program);
void lw_destroy_context(lw_context *context);
void lw_reset_context(lw_context *context);
void lw_fail(lw_seat *seat, lw_status status, const char *message);
bool lw_failed(lw_seat *seat);
bool lw_poll(lw_seat *seat);
void *lw_scratch(lw_seat *seat, int64_t number, uint64_t bytes);
void *lw_borrow(lw_seat *seat, uint64_t bytes);
int64_t lw_count(lw_seat *seat);
int64_t lw_clock(void);

static inline uint64_t lw_min(uint64_t a, uint64_t b) { return a < b ? a : b; }
static inline uint64_t lw_max(uint64_t a, uint64_t b) { return a > b ? a : b; }
