// What the models of one library share: its weights, and a pool, which other libraries in the process share too.
#include "library.h"

// The pool

// Other libraries reach this through `lw_pool_note`, so its layout is part of the saved format.
typedef struct {
  // The process of the thread that holds the lock. In a forked child it is therefore free, whoever held it.
  _Atomic int locked_by;
  // The process that the rest is about. A child has none of its parent's threads, so it starts afresh.
  int process;
  int64_t models;
  lw_pool *pool;
} membership;

__attribute__((visibility("hidden"))) membership lw_membership;
extern const lw_note lw_pool_note;

static void lock_membership(membership *member) {
  int process = lw_process();
  while (atomic_exchange(&member->locked_by, process) == process) lw_yield();
  if (member->process == process) return;
  member->process = process;
  member->models = 0;
  member->pool = NULL;
}

static void unlock_membership(membership *member) { atomic_store(&member->locked_by, 0); }

static void *hold_pool_of(void *other) {
  membership *member = other;
  lock_membership(member);
  lw_pool *pool = member->pool;
  if (pool) atomic_fetch_add(&pool->users, 1);
  unlock_membership(member);
  return pool;
}

static void drop_pool(lw_pool *pool) {
  if (atomic_fetch_sub(&pool->users, 1) == 1) lw_unmap(pool, sizeof *pool);
}

// Counts one more model, and gives the pool for it. Null if memory is short.
static lw_pool *add_model(void) {
  // The search takes each library's lock, so it comes before this takes its own.
  lw_pool *found = lw_search_libraries(&lw_pool_note, hold_pool_of);
  if (!found) {
    if (!(found = lw_create_pool())) return NULL;
    found->users = 1;
  }
  lock_membership(&lw_membership);
  bool is_first = lw_membership.models++ == 0;
  if (is_first) lw_membership.pool = found;
  lw_pool *pool = lw_membership.pool;
  unlock_membership(&lw_membership);
  if (!is_first) drop_pool(found);
  return pool;
}

// After the last model, no thread runs this library's code.
static void remove_model(void) {
  lock_membership(&lw_membership);
  lw_pool *pool = lw_membership.pool;
  bool is_last = --lw_membership.models == 0;
  if (is_last) lw_membership.pool = NULL;
  unlock_membership(&lw_membership);
  if (!is_last) return;
  lw_leave_pool(pool);
  drop_pool(pool);
}

// The weights

// docs/deploying.md describes the file.
typedef struct {
  uint64_t identity[2], checksum[2];
  uint64_t weights_start, manifest_start;
  int64_t version;
  char magic[8];
} file_footer;

static const char *file, *problem;
static size_t file_bytes;
static lw_segment weights;

static const char *find_weights(void) {
  if (!(file = lw_map_library_file(&weights, &file_bytes))) return "the library cannot map its own file";
  file_footer footer;
  // `strip` may have moved the segment, so of the footer's offsets only their difference counts.
  uint64_t start, end;
  lw_find_last_segment(&weights, &start, &end);
  if (end > file_bytes || end - start < sizeof footer) return lw_library.lost_weights_message;
  memcpy(&footer, file + end - sizeof footer, sizeof footer);
  if (memcmp(footer.magic, "loopweav", sizeof footer.magic) != 0) return lw_library.lost_weights_message;
  bool is_ours = memcmp(footer.identity, lw_library.identity, sizeof footer.identity) == 0 &&
                 footer.version == lw_library.signature.format_version && lw_library.weight_bytes <= end - start &&
                 footer.manifest_start - footer.weights_start == lw_library.weight_bytes;
  if (!is_ours) return "the weights do not belong to this library's code";
  weights.data = file + start;
  weights.bytes = lw_library.weight_bytes;
  return NULL;
}

// By a later call the working folder may have changed, or the file may have been replaced.
static void map_weights(void) { problem = find_weights(); }
LW_ON_LOAD(map_weights);

// At exit a thread may still be in a run, so the weights stay while any model does.
static void unmap_weights(void) {
  if (file && !lw_membership.models) lw_unmap(file, file_bytes);
}
LW_ON_UNLOAD(unmap_weights);

static const char *weights_problem(void) { return problem; }

static lw_segment *const *weight_segments(void) {
  static lw_segment *const segments[] = {&weights};
  return segments;
}
