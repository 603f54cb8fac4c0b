// The memory and the error of one call, and the runtime functions by which generated code reaches them.
#include "runtime.h"

lw_context *lw_create_context(lw_program *program) {
  size_t seat_bytes = sizeof(lw_seat) + lw_code.slot_count * sizeof(lw_slot);
  size_t bytes = sizeof(lw_context) + program->threads * seat_bytes;
  lw_context *context = lw_aligned(LW_APART, bytes);
  if (!context) return NULL;
  memset(context, 0, bytes);
  context->program = program;
  lw_slot *slots = (lw_slot *)(context->seats + program->threads);
  for (int64_t n = 0; n < program->threads; n++) {
    context->seats[n].context = context;
    context->seats[n].slots = slots + n * lw_code.slot_count;
  }
  context->seats[0].range = &context->callers_range;
  return context;
}

// Forgets the last run. Workers read these fields, so they are written only if they must change.
void lw_reset_context(lw_context *context) {
  for (void **link; (link = atomic_load_explicit(&context->borrowed, memory_order_relaxed)); free(link))
    atomic_store_explicit(&context->borrowed, *link, memory_order_relaxed);
  if (lw_failed(context->seats)) atomic_store_explicit(&context->status, LW_OK, memory_order_relaxed);
}

void lw_destroy_context(lw_context *context) {
  if (lw_code.device) lw_code.device->close_context(context);
  lw_reset_context(context);
  lw_slot *slots = context->seats[0].slots;
  for (int64_t n = 0; n < context->program->threads * lw_code.slot_count; n++) free(slots[n].memory);
  free(context);
}

// Only a run's first error is kept.
void lw_fail(lw_seat *seat, lw_status status, const char *message) {
  lw_status expected = LW_OK;
  if (atomic_compare_exchange_strong(&seat->context->status, &expected, status)) seat->context->message = message;
}

bool lw_failed(lw_seat *seat) { return atomic_load_explicit(&seat->context->status, memory_order_relaxed) != LW_OK; }

// Whether the run must end. Only the caller's thread asks its watch, and the others learn of that from the status.
bool lw_poll(lw_seat *seat) {
  enum { NANOSECONDS_BETWEEN_QUESTIONS = 100000000 };
  if (lw_failed(seat)) return true;
  lw_watch *watch = seat->worker ? NULL : seat->context->watch;
  if (!watch) return false;
  int64_t now = lw_coarse_nanoseconds();
  if (now < watch->due) return false;
  bool is_first = !watch->due;
  watch->due = now + NANOSECONDS_BETWEEN_QUESTIONS;
  if (is_first || !watch->must_stop(watch)) return false;
  lw_fail(seat, LW_STOPPED, "the run was stopped");
  return true;
}

// Large buffers get whole huge pages. Others get whole cache lines, which no other thread shares.
static void grow(lw_slot *slot, uint64_t bytes) {
  bool is_huge = bytes >= LW_HUGE_PAGE / 2;
  uint64_t unit = is_huge ? LW_HUGE_PAGE : LW_APART;
  // Rounding up may wrap around, and the allocation must then fail.
  uint64_t size = lw_max((bytes + unit - 1) & -unit, bytes);
  free(slot->memory);
  slot->memory = lw_aligned(unit, size);
  slot->capacity = slot->memory ? size : 0;
  if (slot->memory && is_huge) lw_prefer_huge_pages(slot->memory, size);
}

// A buffer of this seat's, kept for the next run. If memory is short it fails the run, and gives null.
void *lw_scratch(lw_seat *seat, int64_t number, uint64_t bytes) {
  lw_slot *slot = &seat->slots[number];
  if (slot->memory && bytes <= slot->capacity) return slot->memory;
  grow(slot, lw_max(bytes, 1));
  if (!slot->memory) lw_fail(seat, LW_OUT_OF_MEMORY, LW_NO_MEMORY);
  return slot->memory;
}

// A buffer that lasts until the context's next run. If memory is short it fails the run, and gives null.
void *lw_borrow(lw_seat *seat, uint64_t bytes) {
  void **link = lw_aligned(LW_LINK_BYTES, lw_min(bytes, INT64_MAX / 2) + LW_LINK_BYTES);
  if (!link) {
    lw_fail(seat, LW_OUT_OF_MEMORY, LW_NO_MEMORY);
    return NULL;
  }
  *link = atomic_exchange_explicit(&seat->context->borrowed, link, memory_order_relaxed);
  return (char *)link + LW_LINK_BYTES;
}

// The next number of the program's series, which seeded random ops draw from.
int64_t lw_count(lw_seat *seat) {
  return atomic_fetch_add_explicit(&seat->context->program->draws, 1, memory_order_relaxed);
}

int64_t lw_clock(void) { return lw_nanoseconds(); }
