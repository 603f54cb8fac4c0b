// A stand-in for NVIDIA's driver library, for tests. cuda.h gives each function its signature and versioned name.
//
// It holds callers to the driver's rules. A stream's work waits until something synchronises. Device memory starts
// poisoned, ends at a guard page, and cannot be touched by the host. A fault or a misaligned access spoils
// the context.

#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fibers.h"

enum { MAX_PARAMETERS = 512, ALIGNMENT = 256, STATIC_SHARED = 48 << 10, OPT_IN_SHARED = 163 << 10 };

struct CUfunc_st {
  void (*kernel)(void **);
  void (*poison_shared_memory)(void);
  int max_threads, static_shared_bytes, max_dynamic_shared_bytes, parameter_count, parameter_bytes[MAX_PARAMETERS];
};

// The tests set the first part, and read the rest.
struct {
  int (*load)(const char *ptx);
  CUfunction (*find)(int module, const char *name);
  long devices, capability, memory, reversed;
  long calls_until_failure;
  long handles, launches, graph_launches, uploaded_bytes, misuses, fault;
} stand_in;

// A process that the tests start finds this library through its search path, and has only its environment to go by.
__attribute__((constructor)) static void configure(void) {
  const char *capability = getenv("STAND_IN_CAPABILITY");
  if (capability) stand_in.capability = atol(capability), stand_in.devices = stand_in.capability > 0;
}

typedef struct Work {
  struct Work *next;
  Grid grid;
  void *to, *from;
  size_t bytes;
} Work;

typedef struct Memory {
  struct Memory *next;
  char *pages, *start;
  size_t mapped, bytes;
  int is_hidden;
} Memory;

struct CUstream_st { Work *queued, *captured; int is_capturing; };
struct CUgraph_st { Work *work; int users; };
struct CUctx_st { int users; };

static struct CUctx_st primary;
static Memory *memories;
static pid_t owner;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static __thread int pushed, capturing;

static void unlock(int *unused) { pthread_mutex_unlock(&lock); }
static CUresult misuse(CUresult result) { return stand_in.misuses++, result; }

#define LOCKED __attribute__((cleanup(unlock))) int held = pthread_mutex_lock(&lock)
#define INITIALISED LOCKED; if (owner != getpid()) return CUDA_ERROR_NOT_INITIALIZED
#define IN_CONTEXT INITIALISED; if (!pushed || !primary.users) return misuse(CUDA_ERROR_INVALID_CONTEXT)
#define MAY_FAIL if (stand_in.fault) return stand_in.fault; if (!--stand_in.calls_until_failure) return CUDA_ERROR_UNKNOWN
#define NOT_CAPTURING if (capturing) return misuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
#define GIVE(place, value) return *(place) = (value), CUDA_SUCCESS
#define OPEN(place, value) return stand_in.handles++, *(place) = (value), CUDA_SUCCESS
#define CLOSED return stand_in.handles--, CUDA_SUCCESS

CUresult cuGetErrorString(CUresult error, const char **text) {
  if (error == CUDA_ERROR_MISALIGNED_ADDRESS) GIVE(text, "misaligned address");
  GIVE(text, error == CUDA_ERROR_ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : "a failure");
}

CUresult cuInit(unsigned flags) {
  LOCKED;
  if (owner && owner != getpid()) return CUDA_ERROR_NOT_INITIALIZED;
  MAY_FAIL;
  if (flags || !stand_in.devices) return flags ? misuse(CUDA_ERROR_INVALID_VALUE) : CUDA_ERROR_NO_DEVICE;
  GIVE(&owner, getpid());
}

CUresult cuDeviceGetCount(int *count) { INITIALISED; MAY_FAIL; GIVE(count, stand_in.devices); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  INITIALISED; MAY_FAIL;
  if (ordinal >= stand_in.devices) return CUDA_ERROR_INVALID_DEVICE;
  GIVE(device, 7 + ordinal);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  INITIALISED; MAY_FAIL;
  if (device != 7) return misuse(CUDA_ERROR_INVALID_DEVICE);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) GIVE(value, stand_in.capability / 10);
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) GIVE(value, stand_in.capability % 10);
  return misuse(CUDA_ERROR_INVALID_VALUE);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  INITIALISED; MAY_FAIL;
  primary.users++;
  OPEN(context, &primary);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  INITIALISED;
  if (device != 7 || !primary.users--) return misuse(CUDA_ERROR_INVALID_CONTEXT);
  CLOSED;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  INITIALISED;
  if (context != &primary) return misuse(CUDA_ERROR_INVALID_CONTEXT);
  OPEN(&pushed, pushed + 1);
}

CUresult cuCtxPopCurrent(CUcontext *context) { IN_CONTEXT; pushed--, *context = &primary; CLOSED; }

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  IN_CONTEXT; MAY_FAIL;
  long number = stand_in.load(image);
  if (!number) return misuse(CUDA_ERROR_INVALID_PTX);
  OPEN(module, (CUmodule)number);
}

CUresult cuModuleUnload(CUmodule module) { IN_CONTEXT; CLOSED; }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  IN_CONTEXT; MAY_FAIL;
  return (*function = stand_in.find((long)module, name)) ? CUDA_SUCCESS : misuse(CUDA_ERROR_NOT_FOUND);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  IN_CONTEXT;
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return misuse(CUDA_ERROR_INVALID_VALUE);
  if (value < 0 || value > OPT_IN_SHARED - function->static_shared_bytes) return CUDA_ERROR_INVALID_VALUE;
  GIVE(&function->max_dynamic_shared_bytes, value);
}

static size_t free_bytes(void) {
  size_t used = 0;
  for (Memory *memory = memories; memory; memory = memory->next) used += memory->bytes;
  return used > (size_t)stand_in.memory ? 0 : stand_in.memory - used;
}

static CUresult allocate(void **address, size_t bytes, int is_hidden) {
  IN_CONTEXT; MAY_FAIL; NOT_CAPTURING;
  if (!bytes) return misuse(CUDA_ERROR_INVALID_VALUE);
  if (bytes > free_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  size_t page = getpagesize(), padded = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  size_t mapped = (padded + page - 1) / page * page;
  char *pages = (char *)mmap(0, mapped + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
  mprotect(pages, mapped, PROT_READ | PROT_WRITE);
  memset(pages, 0xFF, mapped);
  if (is_hidden) mprotect(pages, mapped, PROT_NONE);
  Memory *memory = malloc(sizeof *memory);
  *memory = (Memory){memories, pages, pages + mapped - padded, mapped, bytes, is_hidden};
  memories = memory;
  OPEN(address, memory->start);
}

static CUresult release(void *address) {
  IN_CONTEXT; NOT_CAPTURING;
  for (Memory **link = &memories, *memory; (memory = *link); link = &memory->next) {
    if (memory->start != address) continue;
    // The addresses stay reserved, so that a stale pointer faults.
    mmap(memory->pages, memory->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    *link = memory->next;
    free(memory);
    CLOSED;
  }
  return misuse(CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) { return allocate((void **)address, bytes, 1); }
CUresult cuMemFree(CUdeviceptr address) { return release((void *)address); }
CUresult cuMemFreeHost(void *address) { return release(address); }
CUresult cuMemGetInfo(size_t *left, size_t *total) { IN_CONTEXT; MAY_FAIL; *total = stand_in.memory; GIVE(left, free_bytes()); }

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
  return flags == CU_MEM_ATTACH_GLOBAL ? allocate((void **)address, bytes, 0) : misuse(CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemHostAlloc(void **address, size_t bytes, unsigned flags) {
  return flags == CU_MEMHOSTALLOC_DEVICEMAP ? allocate(address, bytes, 0) : misuse(CUDA_ERROR_INVALID_VALUE);
}

static int is_allocated(CUdeviceptr address, size_t bytes) {
  for (Memory *memory = memories; memory; memory = memory->next)
    if ((char *)address >= memory->start && (char *)address + bytes <= memory->start + memory->bytes) return 1;
  return 0;
}

static void set_access(int access) {
  for (Memory *memory = memories; memory; memory = memory->next)
    if (memory->is_hidden) mprotect(memory->pages, memory->mapped, access);
}

static void *copy_of(const void *data, size_t bytes) { return memcpy(aligned_alloc(64, bytes + 64 - bytes % 64), data, bytes); }

static void enqueue(CUstream stream, Work work) {
  Work **link = stream->is_capturing ? &stream->captured : &stream->queued;
  while (*link) link = &(*link)->next;
  work.next = 0;
  *link = copy_of(&work, sizeof work);
}

static const CUresult ERROR_OF[] = {
    [FINISHED] = CUDA_SUCCESS, [DEADLOCKED] = CUDA_ERROR_LAUNCH_TIMEOUT,
    [FAULTED] = CUDA_ERROR_ILLEGAL_ADDRESS, [MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS};

static CUresult drain(CUstream stream) {
  if (stream->queued) set_access(PROT_READ | PROT_WRITE);
  for (Work *work; (work = stream->queued); stream->queued = work->next, free(work)) {
    if (work->bytes) {
      memcpy(work->to, work->from, work->bytes);
      free(work->from);
    } else if (!stand_in.fault) {
      work->grid.reversed = stand_in.reversed;
      stand_in.fault = ERROR_OF[run_grid(&work->grid)];
    }
  }
  set_access(PROT_NONE);
  return stand_in.fault;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  IN_CONTEXT; MAY_FAIL;
  if (flags != CU_STREAM_NON_BLOCKING) return misuse(CUDA_ERROR_INVALID_VALUE);
  OPEN(stream, calloc(1, sizeof **stream));
}

CUresult cuStreamDestroy(CUstream stream) {
  IN_CONTEXT;
  stand_in.misuses += stream->queued || stream->is_capturing;
  free(stream);
  CLOSED;
}

CUresult cuStreamSynchronize(CUstream stream) { IN_CONTEXT; NOT_CAPTURING; drain(stream); MAY_FAIL; return CUDA_SUCCESS; }

// From pageable memory, the data is staged before the call returns.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  IN_CONTEXT; MAY_FAIL; NOT_CAPTURING;
  if (!is_allocated(to, bytes)) return misuse(CUDA_ERROR_INVALID_VALUE);
  if (bytes) enqueue(stream, (Work){.to = (void *)to, .from = copy_of(from, bytes), .bytes = bytes});
  GIVE(&stand_in.uploaded_bytes, stand_in.uploaded_bytes + bytes);
}

// To pageable memory, the call returns only once the data is there.
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  IN_CONTEXT; NOT_CAPTURING; drain(stream); MAY_FAIL;
  if (!is_allocated(from, bytes)) return misuse(CUDA_ERROR_INVALID_VALUE);
  set_access(PROT_READ);
  memcpy(to, (void *)from, bytes);
  set_access(PROT_NONE);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void **parameters, void **extra) {
  IN_CONTEXT; MAY_FAIL;
  unsigned long threads = (unsigned long)bx * by * bz;
  int allowed = function->max_dynamic_shared_bytes ? function->max_dynamic_shared_bytes : STATIC_SHARED - function->static_shared_bytes;
  if (!gx || !gy || !gz || gx >> 31 || gy >> 16 || gz >> 16 || !threads || bx > 1024 || by > 1024 || bz > 64 ||
      threads > (unsigned)function->max_threads || shared > (unsigned)allowed || extra)
    return misuse(CUDA_ERROR_INVALID_VALUE);
  // Graphs share these copies, so they are never freed.
  void **copies = calloc(function->parameter_count + 1, sizeof *copies);
  for (int n = 0; n < function->parameter_count; n++) copies[n] = copy_of(parameters[n], function->parameter_bytes[n]);
  enqueue(stream, (Work){.grid = {function->kernel, function->poison_shared_memory, copies, {gx, gy, gz}, {bx, by, bz}, shared}});
  GIVE(&stand_in.launches, stand_in.launches + 1);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  IN_CONTEXT; MAY_FAIL; NOT_CAPTURING;
  if (mode != CU_STREAM_CAPTURE_MODE_THREAD_LOCAL) return misuse(CUDA_ERROR_INVALID_VALUE);
  GIVE(&stream->is_capturing, capturing = 1);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  IN_CONTEXT;
  if (!capturing || !stream->is_capturing) return misuse(CUDA_ERROR_ILLEGAL_STATE);
  struct CUgraph_st made = {stream->captured, 1};
  stream->captured = 0;
  stream->is_capturing = capturing = 0;
  MAY_FAIL;
  OPEN(graph, copy_of(&made, sizeof made));
}

CUresult cuGraphInstantiate(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  IN_CONTEXT; MAY_FAIL;
  graph->users++;
  OPEN(executable, (CUgraphExec)graph);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  IN_CONTEXT; MAY_FAIL;
  if (!((CUgraph)executable)->users) return misuse(CUDA_ERROR_INVALID_HANDLE);
  for (Work *work = ((CUgraph)executable)->work; work; work = work->next) enqueue(stream, *work);
  GIVE(&stand_in.graph_launches, stand_in.graph_launches + 1);
}

CUresult cuGraphDestroy(CUgraph graph) {
  IN_CONTEXT;
  if (!graph->users--) return misuse(CUDA_ERROR_INVALID_HANDLE);
  CLOSED;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) { return cuGraphDestroy((CUgraph)executable); }
