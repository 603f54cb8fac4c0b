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
#include <ucontext.h>

enum { WARP = 32, MAX_THREADS = 1024, STACK_BYTES = 1 << 20, MAX_WORDS = 10 };
typedef enum { READY, AT_BARRIER, AT_EXCHANGE, DONE } Wait;

typedef struct {
  jmp_buf resume, restart;
  int has_stack;
  Wait wait;
  uint32_t words[MAX_WORDS];
} Fiber;

// What the lanes of a warp last showed each other.
typedef struct {
  uint32_t present;
  uint32_t words[WARP][MAX_WORDS];
} Exchange;

static Fiber fibers[MAX_THREADS];
static Exchange exchanges[MAX_THREADS / WARP];
static jmp_buf scheduler;
static sigjmp_buf on_fault;
static const Grid *grid;
static unsigned block_id[3];
static int current;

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
  sim_exit();
}

static void prepare(int thread) {
  Fiber *fiber = &fibers[current = thread];
  if (!fiber->has_stack && !_setjmp(scheduler)) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = mmap(0, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    context.uc_stack.ss_size = STACK_BYTES;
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

// Until every lane has ended or waits at the barrier. Returns 0 if some wait for each other instead.
static int run_warp(int first, int lanes) {
  for (;;) {
    int counts[DONE + 1] = {0};
    for (int n = 0; n < lanes; n++) {
      int thread = first + (grid->reversed ? lanes - 1 - n : n);
      if (fibers[thread].wait == READY) resume(thread);
      counts[fibers[thread].wait]++;
    }
    if (!counts[AT_EXCHANGE]) return 1;
    if (counts[AT_BARRIER]) return 0;
    Exchange *exchange = &exchanges[first / WARP];
    memset(exchange, 0xFF, sizeof *exchange);
    exchange->present = 0;
    for (int lane = 0; lane < lanes; lane++) {
      if (fibers[first + lane].wait != AT_EXCHANGE) continue;
      exchange->present |= 1u << lane;
      memcpy(exchange->words[lane], fibers[first + lane].words, sizeof fibers->words);
      fibers[first + lane].wait = READY;
    }
  }
}

static int run_block(void) {
  int threads = grid->block[0] * grid->block[1] * grid->block[2], warps = (threads + WARP - 1) / WARP;
  grid->poison_shared_memory();
  for (int thread = 0; thread < threads; thread++) prepare(thread);
  for (int waiting = 1; waiting;) {
    for (int n = 0; n < warps; n++) {
      int first = WARP * (grid->reversed ? warps - 1 - n : n);
      if (!run_warp(first, threads - first < WARP ? threads - first : WARP)) return 0;
    }
    waiting = 0;
    for (int thread = 0; thread < threads; thread++)
      if (fibers[thread].wait == AT_BARRIER) fibers[thread].wait = READY, waiting = 1;
  }
  return 1;
}

static void fault(int signal) { siglongjmp(on_fault, FAULTED); }

void sim_check_alignment(uintptr_t address, uintptr_t alignment) {
  if (address & (alignment - 1)) siglongjmp(on_fault, MISALIGNED);
}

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
  Outcome outcome;
  switch (sigsetjmp(on_fault, 1)) {
    case 0: outcome = run_blocks(); break;
    case MISALIGNED: outcome = MISALIGNED; break;
    default: outcome = FAULTED;
  }
  sigaction(SIGSEGV, &previous, 0);
  return outcome;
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

static const Exchange *exchange(const uint32_t *words, int count) {
  memcpy(fibers[current].words, words, count * sizeof *words);
  yield(AT_EXCHANGE);
  return &exchanges[current / WARP];
}

// The value, with bit 32 set if its source was in range. The modes are up, down, bfly and idx.
uint64_t sim_shuffle(int mode, uint32_t value, uint32_t b, uint32_t c) {
  int lane = current % WARP, offset = b & 31, segment = c >> 8 & 31;
  int limit = (lane & segment) | (c & 31 & ~segment);
  int sources[] = {lane - offset, lane + offset, lane ^ offset, (lane & segment) | (offset & ~segment)};
  int is_valid = mode == 0 ? sources[mode] >= limit : sources[mode] <= limit;
  return exchange(&value, 1)->words[is_valid ? sources[mode] : lane][0] | (uint64_t)is_valid << 32;
}

uint32_t sim_ballot(uint32_t members, uint32_t predicate) {
  const Exchange *shown = exchange(&predicate, 1);
  uint32_t votes = 0;
  for (int lane = 0; lane < WARP; lane++) votes |= (shown->words[lane][0] & 1) << lane;
  return votes & shown->present & members;
}

uint32_t sim_round_to_tf32(uint32_t bits) { return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFFE000 : (bits + 0x1000) & ~0x1FFF; }

static float tf32(uint32_t bits) {
  float value;
  bits &= ~0x1FFF;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// m16n8k8. `words` holds this lane's four of A, two of B and four of C; C is updated in place.
void sim_mma(uint32_t *words) {
  const Exchange *shown = exchange(words, MAX_WORDS);
  float *sums = (float *)words + 6;
  for (int i = 0, lane = current % WARP; i < 4; i++) {
    int row = lane / 4 + 8 * (i / 2), column = lane % 4 * 2 + i % 2;
    for (int k = 0; k < 8; k++)
      sums[i] += tf32(shown->words[row % 8 * 4 + k % 4][row / 8 + 2 * (k / 4)]) *
                 tf32(shown->words[column * 4 + k % 4][4 + k / 4]);
  }
}
