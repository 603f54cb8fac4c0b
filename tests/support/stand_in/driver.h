// What the parts of the stand-in driver share.

#define _GNU_SOURCE
#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fibers.h"

// The tests set the first part, and read the rest.
typedef struct {
  int (*load)(const char *ptx);
  CUfunction (*find)(int module, const char *name);
  long devices, capability, memory, reversed, checks_races;
  long calls_until_failure;
  long handles, used_bytes, launches, graph_launches, uploaded_bytes, copied_bytes, waits, misuses, fault;
} Settings;

extern Settings stand_in;

typedef struct Work {
  struct Work *next;
  enum { LAUNCH, UPLOAD, COPY, FILL, FREE, WAIT } kind;
  Grid grid;
  void *to, *from;
  size_t bytes;
  // What it waits for: so much of another stream's work.
  CUstream other;
  long count;
} Work;

struct CUstream_st { Work *queued, *captured; int is_capturing, is_destroyed; long queued_count, done_count; };
struct CUctx_st { int users; };

#pragma GCC visibility push(hidden)

extern struct CUctx_st primary;
extern pid_t owner;
extern pthread_mutex_t lock;
extern __thread int pushed, capturing;

// memory.c
int is_allocated(CUdeviceptr address, size_t bytes);
void set_access(int access);
int unmap(void *address);

// streams.c
void enqueue(CUstream stream, Work work);
CUresult wait_for(CUstream stream);

#pragma GCC visibility pop

static inline void unlock(int *unused) { pthread_mutex_unlock(&lock); }
static inline CUresult misuse(CUresult result) { return stand_in.misuses++, result; }
static inline void *copy_of(const void *data, size_t bytes) { return memcpy(aligned_alloc(64, bytes + 64 - bytes % 64), data, bytes); }

#define LOCKED __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&lock)
#define INITIALISED LOCKED; if (owner != getpid()) return CUDA_ERROR_NOT_INITIALIZED
#define IN_CONTEXT INITIALISED; if (!pushed || !primary.users) return misuse(CUDA_ERROR_INVALID_CONTEXT)
#define MAY_FAIL if (stand_in.fault) return stand_in.fault; if (!--stand_in.calls_until_failure) return CUDA_ERROR_UNKNOWN
#define NOT_CAPTURING if (capturing) return misuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
#define GIVE(place, value) return *(place) = (value), CUDA_SUCCESS
#define OPEN(place, value) return stand_in.handles++, *(place) = (value), CUDA_SUCCESS
#define CLOSED return stand_in.handles--, CUDA_SUCCESS
