#include <stddef.h>
#include <stdint.h>

enum { WARP = 32, MAX_THREADS = 1024 };

typedef struct {
  void (*kernel)(void **parameters);
  void (*declare_shared_memory)(void);
  void **parameters;
  unsigned size[3], block[3], dynamic_shared_bytes;
  int reversed, checks_races;
} Grid;

typedef enum { FINISHED, DEADLOCKED, FAULTED, MISALIGNED, RACED, NOT_WAITED } Outcome;

#pragma GCC visibility push(hidden)

// fibers.c
extern int current;
Outcome run_grid(const Grid *grid);
_Noreturn void stop_grid(Outcome outcome);
// All the lanes of the warp call it, and `work` then runs once, with the operands of each.
void together(void (*work)(void *const *operands, int first_thread), void *operands);

// shared_memory.c
void begin_block(int checks_races);
void pass_barrier(void);
void end_thread(void);
void touch_shared(int thread, const void *address, size_t bytes, int writes);

#pragma GCC visibility pop
