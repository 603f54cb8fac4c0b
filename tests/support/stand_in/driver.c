// A stand-in for NVIDIA's driver library, for tests. cuda.h gives each function its signature and versioned name.
//
// It holds callers to the driver's rules. A kernel's fault spoils the context. This file has devices, modules and
// launches.

#include "driver.h"

enum { MAX_PARAMETERS = 512, STATIC_SHARED = 48 << 10, OPT_IN_SHARED = 163 << 10 };

struct CUfunc_st {
  void (*kernel)(void **);
  void (*declare_shared_memory)(void);
  int max_threads, static_shared_bytes, max_dynamic_shared_bytes, parameter_count, parameter_bytes[MAX_PARAMETERS];
};

Settings stand_in;
struct CUctx_st primary;
pid_t owner;
// Loading a module calls Python, whose garbage collector may free device memory.
pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
__thread int pushed, capturing;

// A process that the tests start finds this library through its search path, and has only its environment to go by.
__attribute__((constructor)) static void configure(void) {
  const char *capability = getenv("STAND_IN_CAPABILITY");
  if (capability) stand_in.capability = atol(capability), stand_in.devices = stand_in.capability > 0;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  if (error == CUDA_ERROR_MISALIGNED_ADDRESS) GIVE(text, "misaligned address");
  if (error == CUDA_ERROR_LAUNCH_FAILED) GIVE(text, "a race in workgroup memory");
  if (error == CUDA_ERROR_ILLEGAL_INSTRUCTION) GIVE(text, "a copy was not waited for");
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
  // Those of an A100.
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) GIVE(value, 108);
  if (attribute == CU_DEVICE_ATTRIBUTE_CLOCK_RATE) GIVE(value, 1410000);
  if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) GIVE(value, 1215000);
  if (attribute == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) GIVE(value, 5120);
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
  enqueue(stream, (Work){.grid = {function->kernel, function->declare_shared_memory, copies, {gx, gy, gz}, {bx, by, bz}, shared}});
  GIVE(&stand_in.launches, stand_in.launches + 1);
}
