// Watches workgroup memory. Between two barriers, a byte that one thread writes may be touched by no other. A byte that
// an asynchronous copy is writing may be touched by none, until its thread has waited for that copy.

#include <stdlib.h>
#include <string.h>

#include "fibers.h"

enum { MAX_REGIONS = 64, MAX_BYTES = 1 << 20, MAX_COPIES = 255, SEVERAL = MAX_THREADS };

typedef struct {
  uint32_t written_in, read_in;
  uint16_t writer, reader;
} History;

typedef struct {
  char *to;
  char data[16];
  int bytes, group;
} Copy;

static struct { const char *start; size_t bytes; History *histories; } regions[MAX_REGIONS];
static struct { Copy copies[MAX_COPIES]; int count, committed; } queues[MAX_THREADS];
static History histories[MAX_BYTES];
static char is_arriving[MAX_BYTES];
static int region_count, is_checked, has_copied;
static size_t used;
// It counts the stretches between barriers, of all blocks.
static uint32_t epoch;

void begin_block(int checks_races) {
  // A grid that was stopped leaves copies behind.
  for (int thread = 0; has_copied && thread < MAX_THREADS; thread++) queues[thread].count = 0;
  if (has_copied) memset(is_arriving, 0, used);
  is_checked = checks_races, has_copied = region_count = used = 0, epoch++;
}

void pass_barrier(void) { epoch++; }
void end_thread(void) { if (queues[current].count) stop_grid(NOT_WAITED); }

void sim_declare_shared(char *start, size_t bytes) {
  memset(start, 0xFF, bytes);
  if (region_count == MAX_REGIONS || used + bytes > MAX_BYTES) abort();
  regions[region_count].start = start, regions[region_count].bytes = bytes;
  regions[region_count++].histories = histories + used;
  used += bytes;
}

static History *history_of(const char *address, size_t bytes) {
  for (int n = 0; n < region_count; n++) {
    size_t offset = address - regions[n].start;
    if (offset >= regions[n].bytes) continue;
    if (offset + bytes > regions[n].bytes) stop_grid(FAULTED);
    return regions[n].histories + offset;
  }
  return NULL;
}

static void record(History *history, int thread, size_t bytes, int writes) {
  if (memchr(is_arriving + (history - histories), 1, bytes)) stop_grid(NOT_WAITED);
  for (History *byte = history; is_checked && byte < history + bytes; byte++) {
    int follows_write = byte->written_in == epoch && byte->writer != thread;
    int follows_read = byte->read_in == epoch && byte->reader != thread;
    if (follows_write || (writes && follows_read)) stop_grid(RACED);
    if (writes) byte->written_in = epoch, byte->writer = thread;
    else byte->read_in = epoch, byte->reader = follows_read ? SEVERAL : thread;
  }
}

// For an access that must lie in workgroup memory.
void touch_shared(int thread, const void *address, size_t bytes, int writes) {
  History *history = history_of(address, bytes);
  if (!history) stop_grid(FAULTED);
  if ((uintptr_t)address & (bytes - 1)) stop_grid(MISALIGNED);
  record(history, thread, bytes, writes);
}

// An atomic or a masked access is given as having no bytes.
void sim_access(const char *address, uintptr_t alignment, size_t bytes, int writes) {
  if ((uintptr_t)address & (alignment - 1)) stop_grid(MISALIGNED);
  History *history = history_of(address, bytes);
  if (history && (is_checked || has_copied)) record(history, current, bytes, writes);
}

// cp.async. The bytes beyond `read` are zeros.
void sim_start_copy(char *to, const char *from, int bytes, int read) {
  touch_shared(current, to, bytes, 1);
  if ((uintptr_t)from & (bytes - 1)) stop_grid(MISALIGNED);
  if (read > bytes || queues[current].count == MAX_COPIES) stop_grid(FAULTED);
  Copy *copy = &queues[current].copies[queues[current].count++];
  *copy = (Copy){.to = to, .bytes = bytes, .group = queues[current].committed};
  has_copied = 1;
  memcpy(copy->data, from, read);
  memset(is_arriving + (history_of(to, bytes) - histories), 1, bytes);
}

void sim_commit_copies(void) { queues[current].committed++; }

// Until at most `pending` of the latest groups are on their way. To other threads, the copies are this one's writes.
void sim_wait_for_copies(int pending) {
  Copy *copies = queues[current].copies;
  int done = 0;
  for (; done < queues[current].count && copies[done].group < queues[current].committed - pending; done++) {
    History *history = history_of(copies[done].to, copies[done].bytes);
    memset(is_arriving + (history - histories), 0, copies[done].bytes);
    record(history, current, copies[done].bytes, 1);
    memcpy(copies[done].to, copies[done].data, copies[done].bytes);
  }
  memmove(copies, copies + done, (queues[current].count -= done) * sizeof *copies);
}
