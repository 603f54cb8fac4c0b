// The stand-in's memory. Device memory starts poisoned, ends at a guard page, and cannot be touched by the host.

#include "driver.h"

#include <sys/mman.h>

enum { ALIGNMENT = 256 };

typedef struct Memory {
  struct Memory *next;
  char *pages, *start;
  size_t mapped, bytes;
  int is_hidden;
} Memory;

static Memory *memories;

static size_t free_bytes(void) { return stand_in.used_bytes > stand_in.memory ? 0 : stand_in.memory - stand_in.used_bytes; }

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
  stand_in.used_bytes += bytes;
  OPEN(address, memory->start);
}

int unmap(void *address) {
  for (Memory **link = &memories, *memory; (memory = *link); link = &memory->next) {
    if (memory->start != address) continue;
    // The addresses stay reserved, so that a stale pointer faults.
    mmap(memory->pages, memory->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    *link = memory->next;
    stand_in.used_bytes -= memory->bytes;
    free(memory);
    return 1;
  }
  return 0;
}

static CUresult release(void *address) {
  IN_CONTEXT; NOT_CAPTURING;
  if (!unmap(address)) return misuse(CUDA_ERROR_INVALID_VALUE);
  CLOSED;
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

int is_allocated(CUdeviceptr address, size_t bytes) {
  for (Memory *memory = memories; memory; memory = memory->next)
    if ((char *)address >= memory->start && (char *)address + bytes <= memory->start + memory->bytes) return 1;
  return 0;
}

void set_access(int access) {
  for (Memory *memory = memories; memory; memory = memory->next)
    if (memory->is_hidden) mprotect(memory->pages, memory->mapped, access);
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  IN_CONTEXT;
  if (attribute != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return misuse(CUDA_ERROR_INVALID_VALUE);
  if (!is_allocated(address, 1)) return CUDA_ERROR_INVALID_VALUE;
  GIVE((int *)value, 0);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *given) {
  IN_CONTEXT; MAY_FAIL;
  static const CUmemPoolProps wanted = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
  if (memcmp(given, &wanted, sizeof wanted)) return misuse(CUDA_ERROR_INVALID_VALUE);
  GIVE(pool, (CUmemoryPool)&memories);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  IN_CONTEXT;
  return attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value ? CUDA_SUCCESS : misuse(CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) {
  return pool == (CUmemoryPool)&memories ? allocate((void **)address, bytes, 1) : misuse(CUDA_ERROR_INVALID_VALUE);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  IN_CONTEXT; NOT_CAPTURING;
  if (!is_allocated(address, 1)) return misuse(CUDA_ERROR_INVALID_VALUE);
  enqueue(stream, (Work){.kind = FREE, .to = (void *)address});
  CLOSED;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  IN_CONTEXT; MAY_FAIL; NOT_CAPTURING;
  if (!is_allocated(to, bytes)) return misuse(CUDA_ERROR_INVALID_VALUE);
  enqueue(stream, (Work){.kind = FILL, .to = (void *)to, .bytes = bytes, .count = value});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  IN_CONTEXT; MAY_FAIL; NOT_CAPTURING;
  if (!is_allocated(to, bytes) || !is_allocated(from, bytes) || (to < from + bytes && from < to + bytes))
    return misuse(CUDA_ERROR_INVALID_VALUE);
  enqueue(stream, (Work){.kind = COPY, .to = (void *)to, .from = (void *)from, .bytes = bytes});
  GIVE(&stand_in.copied_bytes, stand_in.copied_bytes + bytes);
}

// From pageable memory, the data is staged before the call returns.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  IN_CONTEXT; MAY_FAIL; NOT_CAPTURING;
  if (!is_allocated(to, bytes)) return misuse(CUDA_ERROR_INVALID_VALUE);
  if (bytes) enqueue(stream, (Work){.kind = UPLOAD, .to = (void *)to, .from = copy_of(from, bytes), .bytes = bytes});
  GIVE(&stand_in.uploaded_bytes, stand_in.uploaded_bytes + bytes);
}

// To pageable memory, the call returns only once the data is there.
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  IN_CONTEXT; NOT_CAPTURING; wait_for(stream); MAY_FAIL;
  if (!is_allocated(from, bytes)) return misuse(CUDA_ERROR_INVALID_VALUE);
  set_access(PROT_READ);
  memcpy(to, (void *)from, bytes);
  set_access(PROT_NONE);
  return CUDA_SUCCESS;
}
