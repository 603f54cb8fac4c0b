// Many callers run programs of mixed thread counts on one pool, while its threads are ended again and again.
#include "pool.c"

#include "context.c"
#include "program.c"

enum { CALLERS = 6, PROGRAMS = 4, RUNS = 300, CORES = 8, MOST_ITERATIONS = 500, JOBS = 4 };

#define REQUIRE(test) do if (!(test)) { printf("failed at line %d\n", __LINE__); exit(1); } while (0)

static lw_pool *pool;
static lw_program *programs[PROGRAMS];
static _Atomic int finished, helped;

typedef struct {
  int *visits;
  bool fails;
} closure;

static void count_serially(lw_seat *seat, void *total, uint64_t begin, uint64_t end) {
  (void)seat;
  *(uint64_t *)total += end - begin;
}

// Nothing here is atomic, so the sanitizer sees any iteration, or any seat's scratch, that two threads touch.
static void visit(lw_seat *seat, void *argument, uint64_t begin, uint64_t end) {
  closure *job = argument;
  REQUIRE(seat - seat->context->seats < seat->context->program->threads);
  uint64_t *nested = lw_scratch(seat, 1, sizeof *nested);
  *nested = 0;
  if (seat->worker || seat->context->is_in_job) {
    lw_parallel(seat, count_serially, nested, 64, 1, 1);
    REQUIRE(*nested == 64);
  }
  for (uint64_t n = begin; n < end; n++) job->visits[n]++;
  if (seat->worker) atomic_fetch_add_explicit(&helped, 1, memory_order_relaxed);
  if (job->fails) lw_fail(seat, LW_BAD_ARGUMENT, "as planned");
  if (begin % 8 == 0) lw_yield();
}

static void enter(lw_seat *seat, int64_t *arguments) {
  int64_t iterations = arguments[0];
  closure job = {lw_scratch(seat, 0, iterations * sizeof(int)), arguments[1]};
  memset(job.visits, 0, iterations * sizeof(int));
  // Every other job is heavy enough to be cut into slices, which a run that has failed leaves out.
  for (int least = 1; least <= JOBS; least++)
    lw_parallel(seat, visit, &job, iterations, least * least, least % 2 || job.fails ? 1 : 1 << 20);
  for (int64_t n = 0; n < iterations; n++) REQUIRE(job.visits[n] == JOBS);
}

const struct lw_code lw_code = {enter, 2, false, NULL};

static void *call(void *number) {
  unsigned seed = (uintptr_t)number;
  for (int run = 0; run < RUNS; run++) {
    int64_t arguments[] = {rand_r(&seed) % MOST_ITERATIONS, run % 7 == 0};
    lw_context *context = lw_acquire_context(programs[rand_r(&seed) % PROGRAMS]);
    bool fails = arguments[0] && arguments[1];
    REQUIRE(lw_run(context, arguments) == (fails ? LW_BAD_ARGUMENT : LW_OK));
    REQUIRE(!fails || strcmp(context->message, "as planned") == 0);
    lw_release_context(context);
  }
  finished++;
  return NULL;
}

int main(void) {
  pool = lw_create_pool();
  int threads[PROGRAMS] = {1, 2, 5, 12};
  for (int n = 0; n < PROGRAMS; n++) REQUIRE(!lw_create_program(&programs[n], pool, threads[n], CORES, NULL, 0, NULL));
  call(NULL);
  lw_thread callers[CALLERS];
  for (uintptr_t n = 0; n < CALLERS; n++) REQUIRE(lw_start_thread(&callers[n], call, (void *)(n + 1)));
  while (finished <= CALLERS) {
    usleep(20000);
    lw_leave_pool(pool);
  }
  for (int n = 0; n < CALLERS; n++) lw_join_thread(callers[n]);
  for (int n = 0; n < PROGRAMS; n++) lw_destroy_program(programs[n]);
  lw_leave_pool(pool);
  REQUIRE(helped && !pool->demand);
  for (int n = 0; n < LW_MAX_THREADS - 1; n++) REQUIRE(!pool->workers[n].is_leased && !pool->workers[n].starter);
  return 0;
}
