// Runs a grid on one CPU thread, with a fiber for each thread of a block.
//
// A warp runs as far as it can before the next one starts, and so does each lane within it. That is the widest
// skew that a GPU allows, so code that lacks a barrier reads stale or poisoned memory in one order or the other.

#include "fibers.h"

#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>

enum { STACK_BYTES = 1 << 20 };
typedef enum { READY, AT_BARRIER, AT_EXCHANGE, AT_WARP_WORK, DONE } Wait;

typedef struct {
  jmp_buf resume, restart;
  int has_stack;
  Wait wait;
  uint32_t word;
  void (*work)(void *const *operands, int first_thread);
  void *operands;
} Fiber;

// What the lanes of a warp last showed each other.
typedef struct {
  uint32_t present;
  uint32_t words[WARP];
} Exchange;

static Fiber fibers[MAX_THREADS];
static Exchange exchanges[MAX_THREADS / WARP];
static jmp_buf scheduler;
static sigjmp_buf on_fault;
static const Grid *grid;
static unsigned block_id[3];
int current;

static void yield(Wait wait) {
  fibers[current].wait = wait;
  if (!_setjmp(fibers[current].resume)) _longjmp(scheduler, 1);
}

void sim_exit(void) {
  fibers[current].wait = DONE;
  _longjmp(scheduler, 1);
}

// Each block restarts the fibers here, which is far cheaper than making contexts.
static void fiber_main(void) {
  if (!_setjmp(fibers[current].restart)) _longjmp(scheduler, 1);
  grid->kernel(grid->parameters);
  end_thread();
  sim_exit();
}

static void prepare(int thread) {
  Fiber *fiber = &fibers[current = thread];
  if (!fiber->has_stack && !_setjmp(scheduler)) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = mmap(0, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    context.uc_stack.ss_size = STACK_BYTES - thread % 128 * 1088;  // Or the tops of all would share a few sets of the cache.
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
  }
  fibers[thread].has_stack = 1;
  fibers[thread].wait = READY;
  memcpy(fibers[thread].resume, fibers[thread].restart, sizeof(jmp_buf));
}

static void resume(int thread) {
  current = thread;
  if (!_setjmp(scheduler)) _longjmp(fibers[thread].resume, 1);
}

// Returns 0 if the lanes are at different instructions.
static int work_together(int first) {
  void *operands[WARP];
  for (int lane = 0; lane < WARP; lane++) {
    if (fibers[first + lane].work != fibers[first].work) return 0;
    operands[lane] = fibers[first + lane].operands;
    fibers[first + lane].wait = READY;
  }
  fibers[first].work(operands, first);
  return 1;
}

// Until every lane has ended or waits at the barrier. Returns 0 if some wait for each other instead.
static int run_warp(int first, int lanes) {
  for (;;) {
    int counts[DONE + 1] = {0};
    for (int n = 0; n < lanes; n++) {
      int thread = first + (grid->reversed ? lanes - 1 - n : n);
      if (fibers[thread].wait == READY) resume(thread);
      counts[fibers[thread].wait]++;
    }
    if (counts[AT_WARP_WORK]) {
      if (counts[AT_WARP_WORK] < WARP || !work_together(first)) return 0;
      continue;
    }
    if (!counts[AT_EXCHANGE]) return 1;
    if (counts[AT_BARRIER]) return 0;
    Exchange *exchange = &exchanges[first / WARP];
    memset(exchange, 0xFF, sizeof *exchange);
    exchange->present = 0;
    for (int lane = 0; lane < lanes; lane++) {
      if (fibers[first + lane].wait != AT_EXCHANGE) continue;
      exchange->present |= 1u << lane;
      exchange->words[lane] = fibers[first + lane].word;
      fibers[first + lane].wait = READY;
    }
  }
}

static int run_block(void) {
  int threads = grid->block[0] * grid->block[1] * grid->block[2], warps = (threads + WARP - 1) / WARP;
  begin_block(grid->checks_races);
  grid->declare_shared_memory();
  for (int thread = 0; thread < threads; thread++) prepare(thread);
  for (int waiting = 1; waiting;) {
    for (int n = 0; n < warps; n++) {
      int first = WARP * (grid->reversed ? warps - 1 - n : n);
      if (!run_warp(first, threads - first < WARP ? threads - first : WARP)) return 0;
    }
    waiting = 0;
    pass_barrier();
    for (int thread = 0; thread < threads; thread++)
      if (fibers[thread].wait == AT_BARRIER) fibers[thread].wait = READY, waiting = 1;
  }
  return 1;
}

static volatile Outcome reason;

void stop_grid(Outcome outcome) {
  reason = outcome;
  siglongjmp(on_fault, 1);
}

static void fault(int signal) { stop_grid(FAULTED); }

static Outcome run_blocks(void) {
  uint64_t blocks = (uint64_t)grid->size[0] * grid->size[1] * grid->size[2];
  for (uint64_t n = 0; n < blocks; n++) {
    uint64_t rest = grid->reversed ? blocks - 1 - n : n;
    for (int axis = 0; axis < 3; rest /= grid->size[axis++]) block_id[axis] = rest % grid->size[axis];
    if (!run_block()) return DEADLOCKED;
  }
  return FINISHED;
}

Outcome run_grid(const Grid *launched) {
  struct sigaction handler = {.sa_handler = fault}, previous;
  sigaction(SIGSEGV, &handler, &previous);
  grid = launched;
  if (!sigsetjmp(on_fault, 1)) reason = run_blocks();
  sigaction(SIGSEGV, &previous, 0);
  return reason;
}

// What follows stands for the intrinsics, as the PTX manual defines them.

unsigned sim_tid(int axis) {
  unsigned rest = current;
  for (int n = 0; n < axis; n++) rest /= grid->block[n];
  return rest % grid->block[axis];
}
unsigned sim_ntid(int axis) { return grid->block[axis]; }
unsigned sim_ctaid(int axis) { return block_id[axis]; }
unsigned sim_nctaid(int axis) { return grid->size[axis]; }
unsigned sim_laneid(void) { return current % WARP; }
unsigned sim_warpsize(void) { return WARP; }
unsigned sim_dynamic_smem_size(void) { return grid->dynamic_shared_bytes; }
void sim_barrier(void) { yield(AT_BARRIER); }

uint64_t sim_globaltimer(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

void together(void (*work)(void *const *operands, int first_thread), void *operands) {
  fibers[current].work = work, fibers[current].operands = operands;
  yield(AT_WARP_WORK);
}

static const Exchange *exchange(uint32_t word) {
  fibers[current].word = word;
  yield(AT_EXCHANGE);
  return &exchanges[current / WARP];
}

// The value, with bit 32 set if its source was in range. The modes are up, down, bfly and idx.
uint64_t sim_shuffle(int mode, uint32_t value, uint32_t b, uint32_t c) {
  int lane = current % WARP, offset = b & 31, segment = c >> 8 & 31;
  int limit = (lane & segment) | (c & 31 & ~segment);
  int sources[] = {lane - offset, lane + offset, lane ^ offset, (lane & segment) | (offset & ~segment)};
  int is_valid = mode == 0 ? sources[mode] >= limit : sources[mode] <= limit;
  return exchange(value)->words[is_valid ? sources[mode] : lane] | (uint64_t)is_valid << 32;
}

uint32_t sim_ballot(uint32_t members, uint32_t predicate) {
  const Exchange *shown = exchange(predicate);
  uint32_t votes = 0;
  for (int lane = 0; lane < WARP; lane++) votes |= (shown->words[lane] & 1) << lane;
  return votes & shown->present & members;
}
