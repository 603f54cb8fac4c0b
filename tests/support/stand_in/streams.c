// The stand-in's streams, events and graphs. A stream's work is put off until something waits for it, so work that
// lacks a dependence on another stream finds stale memory.

#include "driver.h"

#include <sys/mman.h>

struct CUgraph_st { Work *work; int users; };
struct CUevent_st { CUstream stream; long count; };

static struct CUstream_st default_stream;

static CUstream named(CUstream stream) {
  if ((uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD) return &default_stream;
  stand_in.misuses += stream->is_destroyed;
  return stream;
}

void enqueue(CUstream stream, Work work) {
  stream = named(stream);
  Work **link = stream->is_capturing ? &stream->captured : &stream->queued;
  while (*link) link = &(*link)->next;
  work.next = 0;
  *link = copy_of(&work, sizeof work);
  stream->queued_count += !stream->is_capturing;
}

// A GPU has no error for the last two, and would give wrong results now and then.
static const CUresult ERROR_OF[] = {
    [FINISHED] = CUDA_SUCCESS, [DEADLOCKED] = CUDA_ERROR_LAUNCH_TIMEOUT, [FAULTED] = CUDA_ERROR_ILLEGAL_ADDRESS,
    [MISALIGNED] = CUDA_ERROR_MISALIGNED_ADDRESS, [RACED] = CUDA_ERROR_LAUNCH_FAILED, [NOT_WAITED] = CUDA_ERROR_ILLEGAL_INSTRUCTION};

static void advance(CUstream stream, long count) {
  while (stream->done_count < count) {
    Work *work = stream->queued;
    stream->queued = work->next, stream->done_count++;
    if (work->kind == UPLOAD || work->kind == COPY) memcpy(work->to, work->from, work->bytes);
    if (work->kind == UPLOAD) free(work->from);
    if (work->kind == FILL) memset(work->to, work->count, work->bytes);
    if (work->kind == FREE) unmap(work->to);
    if (work->kind == WAIT) advance(work->other, work->count);
    if (work->kind == LAUNCH && !stand_in.fault) {
      work->grid.reversed = stand_in.reversed, work->grid.checks_races = stand_in.checks_races;
      stand_in.fault = ERROR_OF[run_grid(&work->grid)];
    }
    free(work);
  }
}

static CUresult wait_until(CUstream stream, long count) {
  stand_in.waits++;
  if (stream->done_count >= count) return stand_in.fault;
  set_access(PROT_READ | PROT_WRITE);
  advance(stream, count);
  set_access(PROT_NONE);
  return stand_in.fault;
}

CUresult wait_for(CUstream stream) { return stream = named(stream), wait_until(stream, stream->queued_count); }

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  IN_CONTEXT; MAY_FAIL;
  if (flags != CU_STREAM_NON_BLOCKING) return misuse(CUDA_ERROR_INVALID_VALUE);
  OPEN(stream, calloc(1, sizeof **stream));
}

CUresult cuStreamDestroy(CUstream stream) {
  IN_CONTEXT;
  stand_in.misuses += stream->queued || stream->is_capturing;
  // Events may still name it.
  stream->is_destroyed = 1;
  CLOSED;
}

CUresult cuStreamSynchronize(CUstream stream) { IN_CONTEXT; NOT_CAPTURING; wait_for(stream); MAY_FAIL; return CUDA_SUCCESS; }

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  IN_CONTEXT; MAY_FAIL;
  GIVE(status, named(stream)->is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  IN_CONTEXT; MAY_FAIL;
  if (flags != CU_EVENT_DISABLE_TIMING) return misuse(CUDA_ERROR_INVALID_VALUE);
  OPEN(event, copy_of(&(struct CUevent_st){&default_stream, 0}, sizeof **event));
}

CUresult cuEventDestroy(CUevent event) { IN_CONTEXT; free(event); CLOSED; }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  IN_CONTEXT; MAY_FAIL; NOT_CAPTURING;
  GIVE(event, ((struct CUevent_st){named(stream), named(stream)->queued_count}));
}

CUresult cuEventSynchronize(CUevent event) { IN_CONTEXT; NOT_CAPTURING; return wait_until(event->stream, event->count); }

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  IN_CONTEXT; MAY_FAIL; NOT_CAPTURING;
  enqueue(stream, (Work){.kind = WAIT, .other = event->stream, .count = event->count});
  return flags ? misuse(CUDA_ERROR_INVALID_VALUE) : CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  IN_CONTEXT; MAY_FAIL; NOT_CAPTURING;
  if (mode != CU_STREAM_CAPTURE_MODE_THREAD_LOCAL || named(stream) == &default_stream) return misuse(CUDA_ERROR_INVALID_VALUE);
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
