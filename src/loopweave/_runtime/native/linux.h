// All that the native runtime needs of the system beyond standard C. Include it before any other header.
#pragma once

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// Threads

typedef pthread_t lw_thread;

static inline bool lw_start_thread(lw_thread *thread, void *(*function)(void *), void *argument) {
  return pthread_create(thread, NULL, function, argument) == 0;
}

static inline void lw_join_thread(lw_thread thread) { pthread_join(thread, NULL); }
static inline void lw_yield(void) { sched_yield(); }
static inline int lw_process(void) { return getpid(); }

static inline int64_t lw_available_cores(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

// It may return for no reason.
static inline void lw_sleep_while(_Atomic uint32_t *flag, uint32_t value) {
  syscall(SYS_futex, flag, FUTEX_WAIT_PRIVATE, value, NULL);
}

static inline void lw_wake_one(_Atomic uint32_t *flag) { syscall(SYS_futex, flag, FUTEX_WAKE_PRIVATE, 1); }

// Unlike pthread's, it has one size everywhere and starts as zeros, so Python can allocate it.
typedef _Atomic uint32_t lw_lock;
enum { LW_UNLOCKED, LW_LOCKED, LW_CONTENDED };

static inline void lw_take_lock(lw_lock *lock) {
  uint32_t expected = LW_UNLOCKED;
  if (atomic_compare_exchange_strong(lock, &expected, LW_LOCKED)) return;
  while (atomic_exchange(lock, LW_CONTENDED) != LW_UNLOCKED) lw_sleep_while(lock, LW_CONTENDED);
}

static inline void lw_drop_lock(lw_lock *lock) {
  if (atomic_exchange(lock, LW_UNLOCKED) == LW_CONTENDED) lw_wake_one(lock);
}

static inline int64_t lw_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

// It moves in steps of some milliseconds, and is several times cheaper to read.
static inline int64_t lw_coarse_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

// Memory

enum { LW_HUGE_PAGE = 2 << 20 };

// `free` releases it.
static inline void *lw_aligned(size_t alignment, size_t bytes) {
  void *memory;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : NULL;
}

// A system that has none refuses, which does no harm.
static inline void lw_prefer_huge_pages(void *memory, size_t bytes) { madvise(memory, bytes, MADV_HUGEPAGE); }

// Zeros, which take no memory until they are written.
static inline void *lw_map_zeros(size_t bytes) {
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? NULL : memory;
}

static inline void lw_unmap(const void *memory, size_t bytes) { munmap((void *)memory, bytes); }

// Libraries

// llvmlite would put functions that are marked as constructors in .ctors, which nothing runs.
#define LW_ON_LOAD(function) __attribute__((used, section(".init_array"))) static void (*on_load)(void) = function
#define LW_ON_UNLOAD(function) __attribute__((used, section(".fini_array"))) static void (*on_unload)(void) = function

#define LW_CUDA_LIBRARY "libcuda.so.1"

static inline void *lw_open_library(const char *name) { return dlopen(name, RTLD_NOW); }
static inline void *lw_find_function(void *library, const char *name) { return dlsym(library, name); }
static inline uint64_t lw_hardware_capabilities(uint64_t entry) { return getauxval(entry); }

// The whole file of the library that holds `address`, or null.
static inline const char *lw_map_library_file(const void *address, size_t *bytes) {
  Dl_info place;
  if (!dladdr(address, &place)) return NULL;
  int descriptor = open(place.dli_fname, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return NULL;
  *bytes = lseek(descriptor, 0, SEEK_END);
  void *file = mmap(NULL, *bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  return file == MAP_FAILED ? NULL : file;
}

// Where the last segment of the library that holds `address` lies in its file.
static inline void lw_find_last_segment(const void *address, uint64_t *start, uint64_t *end) {
  Dl_info place;
  *start = *end = 0;
  if (!dladdr(address, &place)) return;
  const ElfW(Ehdr) *header = place.dli_fbase;
  const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
  for (int n = 0; n < header->e_phnum; n++) {
    if (segments[n].p_type != PT_LOAD) continue;
    *start = segments[n].p_offset;
    *end = *start + segments[n].p_filesz;
  }
}

// An ELF note that points to a variable of its library. By these, libraries find each other without exporting a
// symbol, and without a `dlopen` that would keep the other one loaded.
typedef struct {
  struct {
    uint32_t name_bytes, content_bytes, type;
    char name[12];
  } kind;
  // From the start of the note.
  int32_t offset;
} lw_note;

typedef struct {
  const lw_note *own;
  void *(*visit)(void *variable);
  void *found;
} lw_note_search;

static inline int lw_search_library(struct dl_phdr_info *library, size_t size, void *argument) {
  (void)size;
  lw_note_search *search = argument;
  for (int n = 0; n < library->dlpi_phnum && !search->found; n++) {
    const ElfW(Phdr) *segment = &library->dlpi_phdr[n];
    if (segment->p_type != PT_NOTE || segment->p_memsz != sizeof(lw_note)) continue;
    const lw_note *note = (const lw_note *)(library->dlpi_addr + segment->p_vaddr);
    if (memcmp(&note->kind, &search->own->kind, sizeof note->kind) != 0) continue;
    search->found = search->visit((char *)note + note->offset);
  }
  return search->found != NULL;
}

// The first answer of `visit` that is not null, over the loaded libraries whose only note is of the same kind as `own`.
// No library is unloaded meanwhile.
static inline void *lw_search_libraries(const lw_note *own, void *(*visit)(void *variable)) {
  lw_note_search search = {own, visit, NULL};
  dl_iterate_phdr(lw_search_library, &search);
  return search.found;
}
