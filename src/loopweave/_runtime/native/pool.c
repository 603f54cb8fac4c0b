// The threads that all programs share.
//
// A call leases workers as its parallel loops need them, and keeps them until it ends, so posting a job takes no lock.
// A job is cut into units, and each thread is dealt a range of them, the same one each time, which keeps cache lines
// with their threads. A thread takes from the front of its own range, and then from the back of others', so a late or
// descheduled thread delays nobody. Units are claimed by compare-and-swap. Only a thread that holds a claim may read
// the job or its context: the job cannot finish until that claim is paid back.
#include "runtime.h"

enum {
  // About a millisecond.
  SPINS_BEFORE_SLEEP = 32768,
  SPINS_BEFORE_YIELD = 256,
  // A worker steals from this many of its next neighbours, and beyond them at doubling distances.
  NEIGHBOURS = 4,
  // In instructions: the least work that is worth a poll, and the most between two polls.
  POLLED_WORK = 1 << 14,
  SLICE_WORK = 1 << 24,
};

// Its address tells this copy of the runtime from the others in the process.
static char this_copy;

// One step of a wait. Now and then it gives the core away, in case the awaited thread needs it.
static void relax(uint64_t spins) {
  if (spins % SPINS_BEFORE_YIELD == SPINS_BEFORE_YIELD - 1) {
    lw_yield();
    return;
  }
#ifdef __x86_64__
  __builtin_ia32_pause();
#elif __has_builtin(__builtin_arm_isb)
  __builtin_arm_isb(15);
#endif
}

// Running a job

typedef struct {
  uint64_t first, count;
} claim;

static uint64_t units_in(uint64_t range) { return (range >> 32) - (uint32_t)range; }

// A quarter of what is left, which may be nothing.
static claim claim_from(lw_range *range, bool is_own) {
  uint64_t seen = atomic_load_explicit(range, memory_order_relaxed);
  while (units_in(seen)) {
    uint64_t count = (units_in(seen) + 3) / 4;
    uint64_t rest = is_own ? seen + count : seen - (count << 32);
    if (atomic_compare_exchange_weak_explicit(range, &seen, rest, memory_order_acquire, memory_order_relaxed))
      return (claim){is_own ? (uint32_t)seen : rest >> 32, count};
  }
  return (claim){0, 0};
}

static uint64_t run_claim(lw_seat *seat, claim units) {
  lw_context *context = seat->context;
  uint64_t begin = units.first * context->job.grain;
  uint64_t end = lw_min(begin + units.count * context->job.grain, context->job.iterations);
  context->job.task(seat, context->job.closure, begin, end);
  return units.count;
}

// Returns how many units it ran.
static uint64_t drain(lw_seat *seat, lw_seat *owner) {
  uint64_t ran = 0;
  for (claim units; (units = claim_from(owner->range, seat == owner)).count;) ran += run_claim(seat, units);
  return ran;
}

// A worker visits only a few others, or a job would cost the square of its threads. The caller visits all.
static void help(lw_seat *seat, claim first) {
  lw_context *context = seat->context;
  int64_t own = seat - context->seats, seats = context->job.seats;
  uint64_t ran = run_claim(seat, first);
  for (int64_t distance = 0; distance < seats; distance += distance < NEIGHBOURS ? 1 : distance) {
    int64_t other = own + distance;
    ran += drain(seat, &context->seats[other < seats ? other : other - seats]);
  }
  atomic_fetch_sub_explicit(&context->unfinished_units, ran, memory_order_release);
}

// A worker's life

static void doze(lw_worker *worker) {
  atomic_store(&worker->is_asleep, true);
  while (atomic_load(&worker->is_asleep) && !units_in(atomic_load(&worker->range)) && !atomic_load(&worker->must_stop))
    lw_sleep_while(&worker->is_asleep, true);
  atomic_store(&worker->is_asleep, false);
}

static void wake(lw_worker *worker) {
  if (atomic_load(&worker->is_asleep) && atomic_exchange(&worker->is_asleep, false)) lw_wake_one(&worker->is_asleep);
}

static void *serve(void *argument) {
  lw_worker *worker = argument;
  uint64_t spins = 0;
  while (!atomic_load_explicit(&worker->must_stop, memory_order_relaxed)) {
    claim first = claim_from(&worker->range, true);
    if (first.count) {
      help(worker->seat, first);
      spins = 0;
    } else if (spins < SPINS_BEFORE_SLEEP) {
      relax(spins++);
    } else {
      doze(worker);
      spins = 0;
    }
  }
  return NULL;
}

lw_pool *lw_create_pool(void) { return lw_map_zeros(sizeof(lw_pool)); }

// Ends the threads that run this copy of the code, so that it can be unloaded. To a call that has leased one of them it
// is merely late, and the next call to lease it starts another.
void lw_leave_pool(lw_pool *pool) {
  for (lw_worker *worker = pool->workers; worker < pool->workers + LW_MAX_THREADS - 1; worker++) {
    if (atomic_load(&worker->starter) != &this_copy) continue;
    // Any other mark will do, to keep a second caller from joining the thread too.
    const void *expected = &this_copy;
    if (!atomic_compare_exchange_strong(&worker->starter, &expected, worker)) continue;
    atomic_store(&worker->must_stop, true);
    wake(worker);
    lw_join_thread(worker->thread);
    atomic_store(&worker->must_stop, false);
    atomic_store(&worker->starter, NULL);
  }
}

// Leasing

// Counting the callers. It is more than the cores only if a model asks for that.
static int64_t capacity_for(const lw_program *program) {
  return lw_min(lw_max(program->cores, program->threads), LW_MAX_THREADS);
}

// Calls that ask for more than there is between them share it in proportion.
static int64_t fair_share(const lw_program *program) {
  int64_t demand = atomic_load_explicit(&program->pool->demand, memory_order_relaxed);
  int64_t capacity = capacity_for(program);
  if (demand <= capacity) return program->threads;
  return lw_max((program->threads * capacity + demand / 2) / demand, 1);
}

static bool has_thread(lw_worker *worker) {
  if (atomic_load(&worker->starter)) return true;
  if (!lw_start_thread(&worker->thread, serve, worker)) return false;
  atomic_store(&worker->starter, &this_copy);
  return true;
}

// The first workers that are free, so a lone caller gets the same ones in the same seats each time.
static void lease_up_to(lw_context *context, int64_t seats) {
  lw_worker *worker = context->program->pool->workers, *end = worker + capacity_for(context->program) - 1;
  for (; worker < end && context->seats_taken < seats && !context->is_refused_threads; worker++) {
    if (atomic_load_explicit(&worker->is_leased, memory_order_relaxed)) continue;
    if (atomic_exchange(&worker->is_leased, true)) continue;
    if (!has_thread(worker)) {
      atomic_store(&worker->is_leased, false);
      context->is_refused_threads = true;
      return;
    }
    lw_seat *seat = &context->seats[context->seats_taken++];
    if (seat->worker != worker) {
      seat->worker = worker;
      seat->range = &worker->range;
    }
    worker->seat = seat;
  }
}

static void release_down_to(lw_context *context, int64_t seats) {
  while (context->seats_taken > seats)
    atomic_store_explicit(&context->seats[--context->seats_taken].worker->is_leased, false, memory_order_release);
}

// How many threads a job of so many units gets, the caller included.
static int64_t staff(lw_context *context, uint64_t units) {
  lw_program *program = context->program;
  if (!context->seats_taken) {
    atomic_fetch_add_explicit(&program->pool->demand, program->threads, memory_order_relaxed);
    context->seats_taken = 1;
    context->is_refused_threads = false;
  }
  int64_t share = fair_share(program);
  release_down_to(context, share);
  lease_up_to(context, lw_min(share, units));
  return lw_min(context->seats_taken, units);
}

void lw_dismiss_workers(lw_context *context) {
  if (!context->seats_taken) return;
  release_down_to(context, 1);
  context->seats_taken = 0;
  atomic_fetch_sub_explicit(&context->program->pool->demand, context->program->threads, memory_order_relaxed);
}

// Borrowed threads
//
// A pool may have no threads of its own. For the length of a call, those of an OpenMP team then serve its workers. A
// worker that nobody serves is merely late.

#define UNSERVED ((const void *)1)
#define SERVED ((const void *)2)

typedef struct {
  lw_context *context;
  int64_t *arguments;
  _Atomic bool is_over;
} team_call;

// The program must have a pool that only such programs use.
void lw_use_team(lw_program *program, void *run_in_parallel, void *thread_number) {
  program->run_in_parallel = run_in_parallel;
  program->thread_number = thread_number;
  for (int64_t n = 0; n < capacity_for(program) - 1; n++)
    atomic_compare_exchange_strong(&program->pool->workers[n].starter, &(const void *){NULL}, UNSERVED);
}

static void serve_for_call(lw_worker *worker, team_call *call) {
  for (uint64_t spins = 0; !atomic_load_explicit(&call->is_over, memory_order_relaxed); spins++) {
    claim first = claim_from(&worker->range, true);
    if (first.count)
      help(worker->seat, first);
    else
      relax(spins);
  }
  atomic_store(&worker->starter, UNSERVED);
}

static void take_part(void *argument) {
  team_call *call = argument;
  lw_program *program = call->context->program;
  if (program->thread_number() == 0) {
    lw_code.enter(call->context->seats, call->arguments);
    atomic_store(&call->is_over, true);
    return;
  }
  for (int64_t n = 0; n < capacity_for(program) - 1; n++) {
    lw_worker *worker = &program->pool->workers[n];
    if (atomic_compare_exchange_strong(&worker->starter, &(const void *){UNSERVED}, SERVED)) {
      serve_for_call(worker, call);
      return;
    }
  }
}

void lw_enter_with_team(lw_context *context, int64_t *arguments) {
  context->program->run_in_parallel(take_part, &(team_call){context, arguments, false}, context->program->threads, 0);
}

// Posting a job

static void share_out(lw_context *context, uint64_t units) {
  lw_seat *caller = context->seats;
  int64_t seats = context->job.seats;
  atomic_store_explicit(&context->unfinished_units, units, memory_order_relaxed);
  uint64_t next = 0;
  for (int64_t n = 0; n < seats; n++) {
    uint64_t end = (n + 1) * units / seats;
    atomic_store_explicit(caller[n].range, (end << 32) | next, memory_order_release);
    next = end;
  }
  // Either a worker that is dozing off sees its range, or this sees that it sleeps.
  atomic_thread_fence(memory_order_seq_cst);
  for (int64_t n = 1; n < seats; n++) wake(caller[n].worker);

  uint64_t ran = 0;
  for (int64_t n = 0; n < seats; n++) ran += drain(caller, &caller[n]);
  for (uint64_t spins = 0; atomic_load_explicit(&context->unfinished_units, memory_order_acquire) != ran; spins++) {
    if (spins % SPINS_BEFORE_YIELD == SPINS_BEFORE_YIELD - 1) lw_poll(caller);
    relax(spins);
  }
}

static void run_job(lw_seat *seat, lw_task *task, void *closure, uint64_t iterations, uint64_t least) {
  lw_context *context = seat->context;
  if (!iterations) return;
  if (seat->worker || context->is_in_job || context->program->threads == 1 || iterations / 2 < least) {
    task(seat, closure, 0, iterations);
    return;
  }
  // A range counts units in 32 bits.
  uint64_t grain = lw_max(least, (iterations >> 30) + 1);
  uint64_t units = (iterations - 1) / grain + 1;
  int64_t seats = staff(context, units);
  context->is_in_job = true;
  if (seats == 1) {
    task(seat, closure, 0, iterations);
  } else {
    context->job.task = task;
    context->job.closure = closure;
    context->job.iterations = iterations;
    context->job.grain = grain;
    context->job.seats = seats;
    share_out(context, units);
  }
  context->is_in_job = false;
}

typedef struct {
  lw_task *task;
  void *closure;
  uint64_t length;
} slices;

// A task of its own, since the worker that runs it may be of a release that does not poll.
static void run_slices(lw_seat *seat, void *closure, uint64_t begin, uint64_t end) {
  const slices *job = closure;
  for (; begin < end && !lw_poll(seat); begin += job->length)
    job->task(seat, job->closure, begin, lw_min(begin + job->length, end));
}

// Calls `task` on ranges that cover the iterations, which take about `work` instructions each. A thread gets at least
// `least` of them. Nested loops are serial. It tells whether the run must end, and iterations may then be left out.
bool lw_parallel(lw_seat *seat, lw_task *task, void *closure, uint64_t iterations, uint64_t least, uint64_t work) {
  uint64_t total = lw_min(iterations, SLICE_WORK + 1) * lw_min(work, SLICE_WORK + 1);
  if (total > SLICE_WORK)
    run_job(seat, run_slices, &(slices){task, closure, lw_max(SLICE_WORK / work, least)}, iterations, least);
  else if (total < POLLED_WORK || !lw_poll(seat))
    run_job(seat, task, closure, iterations, least);
  return lw_failed(seat);
}
