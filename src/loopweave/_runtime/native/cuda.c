// Drives a model on the first GPU, through the driver's library alone, which is loaded at run time.
//
// A program has the modules and the weights. Each context has a stream in the device's primary context, which is
// current only during a call, and its own buffers and graphs. A context's first run at some sizes launches kernels one
// by one, which also grows the buffers. The second records a graph, and later ones replay it.
//
// A run on the host's arrays takes the context's stream, and waits for it. A `gpu_call` takes the caller's, and leaves
// only an event behind, by which the context's next run follows it.
#include "watch.h"

#include <cuda.h>
#include <stdarg.h>

enum { GRAPH_COUNT = 16, ALIGNMENT = 16 };

// The compiler writes this for each model.
extern const struct {
  int64_t capability;
  // Host code touches the buffers too.
  int64_t is_managed;
  // The host takes steps between the launches of such code, so they cannot be replayed.
  int64_t returns_outputs;
  int64_t waits_for_each_launch;
  // Those that the code numbers. The inputs and outputs get the next.
  int64_t slot_count;
  int64_t input_count, handed_output_count, symbol_count;
  int64_t result_count;
  const struct {
    // A scalar has -1 dynamic axes.
    int64_t static_bytes, dynamic_axes;
  } *results;
  // For each input of a kernel written in Python, whether it is changed in place. Null for a model.
  const int64_t *written;
  int64_t image_count;
  const char *const *images;
  int64_t kernel_count;
  const struct {
    int64_t image;
    const char *name;
  } *kernels;
  const char *const *assert_messages;
  // Of the grid's three sizes, the block's three, and the threads in a block.
  const uint64_t *launch_limits;
  const char *launch_limits_text;
} lw_cuda_model;

// cuda.h gives each its type, and by a macro the name of its current version.
#define DRIVER_FUNCTIONS(X)                                                                                         \
  X(cuInit) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetAttribute)                          \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxPushCurrent) X(cuCtxPopCurrent)                   \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncSetAttribute) X(cuLaunchKernel)              \
  X(cuMemAlloc) X(cuMemAllocManaged) X(cuMemFree) X(cuMemGetInfo) X(cuMemHostAlloc) X(cuMemFreeHost)                \
  X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize)             \
  X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphDestroy)   \
  X(cuGraphExecDestroy) X(cuMemcpyDtoDAsync) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord)                    \
  X(cuEventSynchronize) X(cuStreamWaitEvent)
#define QUOTED(name) #name
#define AS_FIELD(name) __typeof__(name) *name;
#define AS_TEXT(name) QUOTED(name),

static const char *const DRIVER_NAMES[] = {DRIVER_FUNCTIONS(AS_TEXT)};
enum { DRIVER_FUNCTION_COUNT = sizeof DRIVER_NAMES / sizeof *DRIVER_NAMES };

typedef struct {
  union {
    struct {
      DRIVER_FUNCTIONS(AS_FIELD)
    };
    void *addresses[DRIVER_FUNCTION_COUNT];
  };
  CUdevice device;
  CUcontext primary;
  CUmodule *modules;
  CUfunction *functions;
  // How many of the program's segments it has on the device.
  int64_t segments_held;
} gpu_program;

typedef struct {
  CUdeviceptr address;
  uint64_t capacity;
} gpu_slot;

typedef struct {
  bool is_used;
  // Null until the second run with these addresses and sizes.
  CUgraphExec executable;
  int64_t *arguments;
} gpu_graph;

// `Place` in device/calls.py has the same numbers.
enum { ON_HOST, ON_DEVICE, ON_DEVICE_THROUGH_COPY };

typedef struct {
  CUstream stream;
  // Of each input, and each output that the code is handed. Only an input may lie on the host.
  const int64_t *places;
  // Device memory for an output that the code returns, or 0 if there is none to be had.
  CUdeviceptr (*allocate)(uint64_t bytes);
} gpu_call;

typedef struct {
  // The second is that of the run in hand.
  CUstream own_stream, stream;
  const gpu_call *call;
  // It follows the last run that did not wait.
  CUevent last_use;
  bool may_be_in_use;
  // Page-locked host memory, where a kernel that fails stores the number of its assert message, from 1.
  volatile uint32_t *failure;
  gpu_slot *slots;
  int64_t slot_count, next_fresh_slot;
  gpu_graph graphs[GRAPH_COUNT];
  int64_t oldest_graph;
  int64_t graph_arguments[];
} gpu_context;

static gpu_program *gpu_of(lw_context *context) { return context->program->device_state; }
static gpu_context *state_of(lw_context *context) { return context->device_state; }
static bool failed(lw_context *context) { return lw_failed(context->seats); }

static int64_t buffer_count(void) { return lw_cuda_model.input_count + lw_cuda_model.handed_output_count; }

static size_t argument_bytes(lw_context *context) {
  return (2 * (buffer_count() + context->program->segment_count) + lw_cuda_model.symbol_count) * sizeof(int64_t);
}

// Errors

__attribute__((format(printf, 2, 3))) static void fail(lw_context *context, const char *format, ...) {
  if (failed(context)) return;
  static const char heading[] = "CUDA: ";
  size_t used = sizeof heading - 1;
  memcpy(context->text, heading, used);
  va_list values;
  va_start(values, format);
  vsnprintf(context->text + used, sizeof context->text - used, format, values);
  va_end(values);
  lw_fail(context->seats, LW_GPU_FAILURE, context->text);
}

static bool check(lw_context *context, const char *name, CUresult result) {
  const char *text = NULL;
  switch (result) {
    case CUDA_SUCCESS:
      return true;
    case CUDA_ERROR_NO_DEVICE:
      fail(context, "no GPU was found (by %s)", name);
      break;
    case CUDA_ERROR_OUT_OF_MEMORY:
      fail(context, "the GPU is out of memory (in %s)", name);
      break;
    case CUDA_ERROR_NOT_INITIALIZED:
      fail(context, "the driver cannot be used (in %s), as happens after a fork: start workers by spawning", name);
      break;
    default:
      gpu_of(context)->cuGetErrorString(result, &text);
      fail(context, "%s failed: %s (error %d)", name, text ? text : "unknown error", (int)result);
  }
  return false;
}

// Both give whether the call succeeded, and fail the run if it did not. TRY does nothing once the run has failed.
#define ALWAYS(context, name, ...) check(context, QUOTED(name), gpu_of(context)->name(__VA_ARGS__))
#define TRY(context, name, ...) (!failed(context) && ALWAYS(context, name, __VA_ARGS__))

static void *zeroed(lw_context *context, size_t bytes) {
  void *memory = calloc(1, lw_max(bytes, 1));
  if (!memory) lw_fail(context->seats, LW_OUT_OF_MEMORY, LW_NO_MEMORY);
  return memory;
}

// The stream

// Until the stream is idle. A kernel's assert message then fails the run.
static void wait_for_stream(lw_context *context) {
  gpu_context *state = state_of(context);
  if (state->stream) ALWAYS(context, cuStreamSynchronize, state->stream);
  if (state->failure && *state->failure) {
    lw_fail(context->seats, LW_BAD_ARGUMENT, lw_cuda_model.assert_messages[*state->failure - 1]);
    *state->failure = 0;
  }
}

// Makes what the context still lacks. If it returns true, `leave` must follow, even if the run has failed.
static bool enter(lw_context *context, const gpu_call *call) {
  if (!context->device_state) {
    size_t bytes = sizeof(gpu_context) + (lw_cuda_model.returns_outputs ? 0 : GRAPH_COUNT * argument_bytes(context));
    if (!(context->device_state = zeroed(context, bytes))) return false;
  }
  if (!TRY(context, cuCtxPushCurrent, gpu_of(context)->primary)) return false;
  gpu_context *state = state_of(context);
  CUstream stream;
  if (!state->own_stream && TRY(context, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING)) state->own_stream = stream;
  state->call = call;
  state->stream = call ? call->stream : state->own_stream;
  CUevent event;
  if (call && !state->last_use && TRY(context, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING)) state->last_use = event;
  if (state->may_be_in_use) (void)TRY(context, cuStreamWaitEvent, state->stream, state->last_use, 0);
  // The host may be about to touch memory that the last run's copies still read.
  if (state->may_be_in_use && lw_cuda_model.is_managed) wait_for_stream(context);
  // With unified addressing, a kernel reaches this memory at the host's address.
  void *failure;
  if (!state->failure && TRY(context, cuMemHostAlloc, &failure, sizeof(uint64_t), CU_MEMHOSTALLOC_DEVICEMAP)) {
    state->failure = failure;
    *state->failure = 0;
  }
  return true;
}

static void leave(lw_context *context) {
  gpu_context *state = state_of(context);
  if (state->call && TRY(context, cuEventRecord, state->last_use, state->stream)) {
    state->may_be_in_use = true;
  } else {
    wait_for_stream(context);
    state->may_be_in_use &= failed(context);
  }
  CUcontext popped;
  ALWAYS(context, cuCtxPopCurrent, &popped);
}

static void upload(lw_context *context, CUdeviceptr to, const void *from, uint64_t bytes) {
  if (bytes) (void)TRY(context, cuMemcpyHtoDAsync, to, from, bytes, state_of(context)->stream);
  if (lw_cuda_model.is_managed) wait_for_stream(context);
}

static void download(lw_context *context, void *to, CUdeviceptr from, uint64_t bytes) {
  if (bytes) (void)TRY(context, cuMemcpyDtoHAsync, to, from, bytes, state_of(context)->stream);
}

static void copy_on_device(lw_context *context, CUdeviceptr to, CUdeviceptr from, uint64_t bytes) {
  if (bytes) (void)TRY(context, cuMemcpyDtoDAsync, to, from, bytes, state_of(context)->stream);
}

// Graphs

static void forget_graph(lw_context *context, gpu_graph *graph) {
  if (graph->executable) ALWAYS(context, cuGraphExecDestroy, graph->executable);
  graph->executable = NULL;
  graph->is_used = false;
}

static void forget_graphs(lw_context *context) {
  for (int n = 0; n < GRAPH_COUNT; n++) forget_graph(context, &state_of(context)->graphs[n]);
}

static gpu_graph *find_graph(lw_context *context, const int64_t *arguments) {
  gpu_context *state = state_of(context);
  for (gpu_graph *graph = state->graphs; graph < state->graphs + GRAPH_COUNT; graph++)
    if (graph->is_used && memcmp(graph->arguments, arguments, argument_bytes(context)) == 0) return graph;
  return NULL;
}

static void remember(lw_context *context, const int64_t *arguments) {
  gpu_context *state = state_of(context);
  gpu_graph *graph = &state->graphs[state->oldest_graph];
  forget_graph(context, graph);
  graph->is_used = true;
  graph->arguments = state->graph_arguments + state->oldest_graph * argument_bytes(context) / sizeof *arguments;
  memcpy(graph->arguments, arguments, argument_bytes(context));
  state->oldest_graph = (state->oldest_graph + 1) % GRAPH_COUNT;
}

// On the context's own stream, since the default one cannot be captured.
static void record_graph(lw_context *context, gpu_graph *graph, int64_t *arguments) {
  gpu_context *state = state_of(context);
  CUstream stream = state->own_stream, callers = state->stream;
  if (!TRY(context, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)) return;
  state->stream = stream;
  lw_code.enter(context->seats, arguments);
  state->stream = callers;
  CUgraph recorded = NULL;
  if (!ALWAYS(context, cuStreamEndCapture, stream, &recorded) || !recorded) return;
  CUgraphExec executable;
  if (TRY(context, cuGraphInstantiateWithFlags, &executable, recorded, 0)) graph->executable = executable;
  ALWAYS(context, cuGraphDestroy, recorded);
}

static void launch_or_replay(lw_context *context, int64_t *arguments) {
  gpu_graph *graph = find_graph(context, arguments);
  if (!graph) {
    lw_code.enter(context->seats, arguments);
    // Only a run that got all its memory shows that the next at these sizes will need none.
    if (!failed(context)) remember(context, arguments);
    return;
  }
  if (!graph->executable) record_graph(context, graph, arguments);
  (void)TRY(context, cuGraphLaunch, graph->executable, state_of(context)->stream);
}

// Memory

// It gives 0 if the run has failed.
static CUdeviceptr allocate(lw_context *context, uint64_t bytes) {
  if (failed(context)) return 0;
  CUdeviceptr address;
  bytes = lw_max(bytes, 1);
  if (lw_cuda_model.is_managed) {
    // The driver would grant more than there is, and then page it in and out.
    size_t available, total;
    if (!TRY(context, cuMemGetInfo, &available, &total)) return 0;
    if (bytes <= available) return TRY(context, cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL) ? address : 0;
  } else {
    CUresult result = gpu_of(context)->cuMemAlloc(&address, bytes);
    if (result != CUDA_ERROR_OUT_OF_MEMORY) return check(context, "cuMemAlloc", result) ? address : 0;
  }
  fail(context, "the GPU is out of memory: it cannot hold another %lu bytes", bytes);
  return 0;
}

static gpu_slot *slot_at(lw_context *context, int64_t number) {
  gpu_context *state = state_of(context);
  if (number >= state->slot_count) {
    int64_t count = 2 * number + 1;
    gpu_slot *slots = zeroed(context, count * sizeof *slots);
    if (!slots) return NULL;
    if (state->slots) memcpy(slots, state->slots, state->slot_count * sizeof *slots);
    free(state->slots);
    state->slots = slots;
    state->slot_count = count;
  }
  return &state->slots[number];
}

// Device memory that is kept for the next run, or null if the run has failed.
void *lw_cuda_scratch(lw_seat *seat, int64_t number, uint64_t bytes) {
  lw_context *context = seat->context;
  gpu_slot *slot = failed(context) ? NULL : slot_at(context, number);
  if (!slot) return NULL;
  if (slot->address) {
    if (bytes <= slot->capacity) return (void *)slot->address;
    // Queued launches and recorded graphs still hold the old address.
    wait_for_stream(context);
    forget_graphs(context);
    ALWAYS(context, cuMemFree, slot->address);
  }
  *slot = (gpu_slot){allocate(context, bytes), bytes};
  return (void *)slot->address;
}

// Device memory that nothing else uses during this run.
void *lw_cuda_borrow(lw_seat *seat, uint64_t bytes) {
  return lw_cuda_scratch(seat, state_of(seat->context)->next_fresh_slot++, bytes);
}

// The first program that reads a segment uploads it. The upload is waited for, since other streams will read it.
static bool hold_segment(lw_context *context, lw_segment *segment) {
  __auto_type copy = &segment->copies[lw_cuda_model.is_managed];
  lw_take_lock(&segment->lock);
  if (!copy->users && (copy->address = allocate(context, segment->bytes))) {
    upload(context, copy->address, segment->data, segment->bytes);
    wait_for_stream(context);
    if (failed(context)) gpu_of(context)->cuMemFree(copy->address);
  }
  if (!failed(context)) copy->users++;
  lw_drop_lock(&segment->lock);
  return !failed(context);
}

static void drop_segment(gpu_program *gpu, lw_segment *segment) {
  __auto_type copy = &segment->copies[lw_cuda_model.is_managed];
  lw_take_lock(&segment->lock);
  if (--copy->users == 0) gpu->cuMemFree(copy->address);
  lw_drop_lock(&segment->lock);
}

// Launches

static bool is_within_limits(const uint64_t *sizes) {
  for (int n = 0; n < 6; n++)
    if (sizes[n] > lw_cuda_model.launch_limits[n]) return false;
  uint64_t threads = sizes[3] * sizes[4] * sizes[5];
  return threads >= 1 && threads <= lw_cuda_model.launch_limits[6];
}

// `sizes` holds the grid's and then the block's. The first of the `parameters` is left for this to fill in.
void lw_cuda_launch(lw_seat *seat, int64_t kernel, const uint64_t *sizes, int64_t shared_bytes, void **parameters) {
  lw_context *context = seat->context;
  gpu_program *gpu = gpu_of(context);
  gpu_context *state = state_of(context);
  const char *name = lw_cuda_model.kernels[kernel].name;
  CUfunction function = gpu->functions[kernel];
  if (!is_within_limits(sizes)) {
    fail(context,
         "the launch of %s, with %ld x %ld x %ld blocks of %ld x %ld x %ld threads, is past the GPU's limits: %s",
         name, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], lw_cuda_model.launch_limits_text);
    return;
  }
  if (!sizes[0] || !sizes[1] || !sizes[2]) return;
  if (shared_bytes && gpu->cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes))
    fail(context, "the launch of %s asks for %ld bytes of workgroup memory, which is past the GPU's limit", name,
         shared_bytes);
  parameters[0] = &state->failure;
  (void)TRY(context, cuLaunchKernel, function, sizes[0], sizes[1], sizes[2], sizes[3], sizes[4], sizes[5], shared_bytes,
            state->stream, parameters, NULL);
  if (lw_cuda_model.waits_for_each_launch) wait_for_stream(context);
}

// A run

// Replaces the address of each result with that of a copy: in the host's memory, or for a `gpu_call` on the device.
static void copy_results(lw_context *context, int64_t *results) {
  for (int64_t n = 0; n < lw_cuda_model.result_count && !failed(context); n++) {
    int64_t *address = results++;
    if (lw_cuda_model.results[n].dynamic_axes < 0) continue;
    uint64_t bytes = lw_cuda_model.results[n].static_bytes;
    for (int64_t axis = 0; axis < lw_cuda_model.results[n].dynamic_axes; axis++) bytes *= *results++;
    const gpu_call *call = state_of(context)->call;
    int64_t copy = call ? (int64_t)call->allocate(bytes) : (int64_t)lw_borrow(context->seats, bytes);
    if (!copy && bytes) fail(context, "the GPU is out of memory: it cannot hold another %lu bytes", bytes);
    if (call)
      copy_on_device(context, copy, *address, bytes);
    else
      download(context, (void *)copy, *address, bytes);
    *address = copy;
  }
}

// Inputs that overlap in the caller's memory share one buffer on the device, in which they overlap alike.
static void place_shared_inputs(lw_context *context, int64_t *arguments) {
  int64_t count = lw_cuda_model.input_count, starts[count + 1], ends[count + 1], addresses[count + 1];
  for (int64_t n = 0; n < count; n++) {
    starts[n] = arguments[2 * n] & -ALIGNMENT;
    ends[n] = arguments[2 * n] + arguments[2 * n + 1];
  }
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (int64_t n = 0; n < count; n++)
      for (int64_t other = 0; other < count; other++) {
        if (starts[other] >= ends[n] || starts[n] >= ends[other]) continue;
        has_grown |= starts[other] < starts[n] || ends[other] > ends[n];
        starts[n] = lw_min(starts[n], starts[other]);
        ends[n] = lw_max(ends[n], ends[other]);
      }
  }
  for (int64_t n = 0; n < count; n++) {
    int64_t first = 0;
    while (starts[first] != starts[n] || ends[first] != ends[n]) first++;
    if (first == n)
      addresses[n] = (int64_t)lw_cuda_scratch(context->seats, lw_cuda_model.slot_count + n, ends[n] - starts[n]);
    arguments[2 * n] += addresses[first] - starts[n];
  }
}

static int64_t place_of(lw_context *context, int64_t buffer) {
  const gpu_call *call = state_of(context)->call;
  return call ? call->places[buffer] : ON_HOST;
}

// Whether the code can work on the caller's own memory. A model's vectors assume alignment, and a hand-written module
// may change its inputs.
static bool is_direct(lw_context *context, int64_t buffer, int64_t address) {
  if (place_of(context, buffer) != ON_DEVICE || lw_cuda_model.is_managed) return false;
  return lw_cuda_model.written || (!lw_cuda_model.returns_outputs && address % ALIGNMENT == 0);
}

static void bring_in(lw_context *context, int64_t buffer, int64_t to, int64_t from, uint64_t bytes) {
  if (place_of(context, buffer) != ON_HOST) {
    if (to != from) copy_on_device(context, to, from, bytes);
    if (lw_cuda_model.is_managed) wait_for_stream(context);
    return;
  }
  // The driver has read pageable memory by the time it returns, but the caller's may be page-locked.
  void *pageable = state_of(context)->call ? lw_borrow(context->seats, bytes) : NULL;
  upload(context, to, pageable ? memcpy(pageable, (void *)from, bytes) : (void *)from, bytes);
}

// It does so even if the run has failed.
static void hand_back(lw_context *context, int64_t buffer, int64_t to, int64_t from, uint64_t bytes) {
  CUstream stream = state_of(context)->stream;
  if (!bytes) return;
  if (place_of(context, buffer) == ON_HOST)
    ALWAYS(context, cuMemcpyDtoHAsync, (void *)to, from, bytes, stream);
  else if (to != from)
    ALWAYS(context, cuMemcpyDtoDAsync, to, from, bytes, stream);
}

// The code gets the same argument buffer, with addresses that it can use in place of the caller's.
static void run_on_device(lw_context *context, int64_t *arguments) {
  lw_program *program = context->program;
  int64_t inputs = lw_cuda_model.input_count, buffers = buffer_count(), given[buffers + 1];
  state_of(context)->next_fresh_slot = lw_cuda_model.slot_count + buffers;
  for (int64_t n = 0; n < buffers; n++) given[n] = arguments[2 * n];
  // The arrays of a kernel written in Python all lie in one place.
  if (lw_cuda_model.written && inputs && !is_direct(context, 0, given[0])) place_shared_inputs(context, arguments);
  for (int64_t n = 0; n < buffers && !lw_cuda_model.written; n++)
    if (!is_direct(context, n, given[n]))
      arguments[2 * n] = (int64_t)lw_cuda_scratch(context->seats, lw_cuda_model.slot_count + n, arguments[2 * n + 1]);
  for (int64_t n = 0; n < program->segment_count; n++)
    arguments[2 * (buffers + n)] = program->segments[n]->copies[lw_cuda_model.is_managed].address;
  for (int64_t n = 0; n < inputs; n++) bring_in(context, n, arguments[2 * n], given[n], arguments[2 * n + 1]);
  if (failed(context)) return;

  if (!lw_cuda_model.returns_outputs) {
    launch_or_replay(context, arguments);
    for (int64_t n = inputs; n < buffers && !failed(context); n++)
      hand_back(context, n, given[n], arguments[2 * n], arguments[2 * n + 1]);
    return;
  }
  lw_code.enter(context->seats, arguments);
  copy_results(context, arguments + argument_bytes(context) / sizeof *arguments);
  // What a kernel wrote before it raised an error comes back too.
  if (!lw_cuda_model.written || (failed(context) && context->status != LW_BAD_ARGUMENT)) return;
  for (int64_t n = 0; n < inputs; n++)
    if (lw_cuda_model.written[n]) hand_back(context, n, given[n], arguments[2 * n], arguments[2 * n + 1]);
}

static void run_with(lw_context *context, int64_t *arguments, const gpu_call *call) {
  if (!enter(context, call)) return;
  run_on_device(context, arguments);
  leave(context);
}

static void run(lw_context *context, int64_t *arguments) { run_with(context, arguments, NULL); }

// It is entered with the GIL. If Python raised an exception meanwhile, that is left pending.
lw_status lw_cuda_call(lw_program *program, int64_t *arguments, const gpu_call *call, const lw_watch_api *api,
                       char *message) {
  lw_python_watch watch = lw_leave_python(api);
  lw_context *context = lw_acquire_context(program);
  lw_status status = LW_OUT_OF_MEMORY;
  if (context) {
    lw_reset_context(context);
    context->watch = &watch.base;
    run_with(context, arguments, call);
    context->watch = NULL;
    status = context->status;
  }
  if (status != LW_OK) snprintf(message, LW_MESSAGE_BYTES, "%s", context ? context->message : LW_NO_MEMORY);
  if (context) lw_release_context(context);
  api->PyEval_RestoreThread(watch.thread);
  return status;
}

// The assert message of a kernel that failed after its run had returned, or null. It is given only once.
const char *lw_cuda_take_failure(lw_program *program) {
  const char *message = NULL;
  lw_take_lock(&program->idle_lock);
  for (lw_context *context = program->idle; context && !message; context = context->next_idle) {
    gpu_context *state = state_of(context);
    if (!state || !state->failure || !*state->failure) continue;
    message = lw_cuda_model.assert_messages[*state->failure - 1];
    *state->failure = 0;
  }
  lw_drop_lock(&program->idle_lock);
  return message;
}

// Opening and closing

// The library stays loaded for good, since it has threads of its own.
static void load_driver(lw_context *context) {
  void *library = lw_open_library(LW_CUDA_LIBRARY);
  if (!library) fail(context, "no NVIDIA driver was found (" LW_CUDA_LIBRARY " cannot be loaded)");
  for (int n = 0; n < DRIVER_FUNCTION_COUNT && !failed(context); n++)
    if (!(gpu_of(context)->addresses[n] = lw_find_function(library, DRIVER_NAMES[n])))
      fail(context, "the NVIDIA driver is too old: it lacks %s", DRIVER_NAMES[n]);
}

static void open_device(lw_context *context) {
  gpu_program *gpu = gpu_of(context);
  int count = 0, major = 0, minor = 0;
  (void)TRY(context, cuInit, 0);
  if (TRY(context, cuDeviceGetCount, &count) && !count) fail(context, "no GPU was found");
  (void)TRY(context, cuDeviceGet, &gpu->device, 0);
  (void)TRY(context, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu->device);
  (void)TRY(context, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu->device);
  if (10 * major + minor < lw_cuda_model.capability)
    fail(context, "the GPU is too old: it is sm_%d, and this code needs sm_%ld or later", 10 * major + minor,
         lw_cuda_model.capability);
  CUcontext primary;
  if (TRY(context, cuDevicePrimaryCtxRetain, &primary, gpu->device)) gpu->primary = primary;
}

static void load_kernels(lw_context *context) {
  gpu_program *gpu = gpu_of(context);
  gpu->modules = zeroed(context, lw_cuda_model.image_count * sizeof *gpu->modules);
  gpu->functions = zeroed(context, lw_cuda_model.kernel_count * sizeof *gpu->functions);
  for (int64_t n = 0; n < lw_cuda_model.image_count; n++) {
    CUmodule module;
    if (TRY(context, cuModuleLoadData, &module, lw_cuda_model.images[n])) gpu->modules[n] = module;
  }
  for (int64_t n = 0; n < lw_cuda_model.kernel_count; n++)
    (void)TRY(context, cuModuleGetFunction, &gpu->functions[n], gpu->modules[lw_cuda_model.kernels[n].image],
              lw_cuda_model.kernels[n].name);
}

static void open_program(lw_context *context) {
  lw_program *program = context->program;
  gpu_program *gpu = program->device_state = zeroed(context, sizeof *gpu);
  if (!gpu) return;
  load_driver(context);
  open_device(context);
  if (!enter(context, NULL)) return;
  load_kernels(context);
  while (gpu->segments_held < program->segment_count && hold_segment(context, program->segments[gpu->segments_held]))
    gpu->segments_held++;
  leave(context);
}

// Closing ignores the driver's answers, since nobody could be told, and the rest must still go.

static bool make_current(gpu_program *gpu) {
  return gpu->primary && gpu->cuCtxPushCurrent(gpu->primary) == CUDA_SUCCESS;
}

static void close_context(lw_context *context) {
  gpu_program *gpu = gpu_of(context);
  gpu_context *state = state_of(context);
  if (!state) return;
  if (make_current(gpu)) {
    if (state->may_be_in_use) gpu->cuEventSynchronize(state->last_use);
    if (state->last_use) gpu->cuEventDestroy(state->last_use);
    forget_graphs(context);
    for (int64_t n = 0; n < state->slot_count; n++)
      if (state->slots[n].address) gpu->cuMemFree(state->slots[n].address);
    if (state->failure) gpu->cuMemFreeHost((void *)state->failure);
    if (state->own_stream) gpu->cuStreamDestroy(state->own_stream);
    CUcontext popped;
    gpu->cuCtxPopCurrent(&popped);
  }
  free(state->slots);
  free(state);
}

static void close_program(lw_program *program) {
  gpu_program *gpu = program->device_state;
  if (!gpu) return;
  if (make_current(gpu)) {
    for (int64_t n = 0; gpu->modules && n < lw_cuda_model.image_count; n++)
      if (gpu->modules[n]) gpu->cuModuleUnload(gpu->modules[n]);
    for (int64_t n = 0; n < gpu->segments_held; n++) drop_segment(gpu, program->segments[n]);
    CUcontext popped;
    gpu->cuCtxPopCurrent(&popped);
  }
  if (gpu->primary) gpu->cuDevicePrimaryCtxRelease(gpu->device);
  free(gpu->modules);
  free(gpu->functions);
  free(gpu);
}

const lw_device lw_cuda = {open_program, run, close_context, close_program};
