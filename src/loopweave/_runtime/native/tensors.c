// Checks and makes DLPack tensors.
#include "library.h"

enum { TENSOR_ALIGNMENT = 256 };

static uint64_t tensor_bytes(const DLTensor *tensor) {
  uint64_t bytes = tensor->dtype.bits / 8;
  for (int axis = 0; axis < tensor->ndim; axis++) bytes *= tensor->shape[axis];
  return bytes;
}

static char *tensor_data(const DLTensor *tensor) { return (char *)((uintptr_t)tensor->data + tensor->byte_offset); }

static bool is_contiguous(const DLTensor *tensor) {
  int64_t stride = 1;
  for (int axis = tensor->ndim - 1; tensor->strides && axis >= 0; axis--) {
    if (tensor->shape[axis] != 1 && tensor->strides[axis] != stride) return false;
    stride *= tensor->shape[axis];
  }
  return true;
}

// Null, or what is wrong with the tensor.
static const char *objection_to(const DLTensor *tensor, const loopweave_port *port) {
  if (tensor->device_type != kDLCPU && tensor->device_type != kDLCUDAHost) return "it is not in the host's memory";
  if (tensor->ndim != port->ndim) return "its rank differs";
  if (memcmp(&tensor->dtype, &port->dtype, sizeof port->dtype) != 0) return "its type differs";
  if (tensor->ndim && !tensor->shape) return "its shape is null";
  for (int axis = 0; axis < tensor->ndim; axis++) {
    int64_t size = tensor->shape[axis];
    if (port->shape[axis] >= 0 && size != port->shape[axis]) return "a size differs";
    if (port->shape[axis] < 0 && (size < 0 || size > lw_library.max_dimension))
      return "a size is negative, or too large";
  }
  if (!tensor_bytes(tensor)) return NULL;
  if (!tensor->data) return "its data is null";
  if ((uintptr_t)tensor_data(tensor) % (tensor->dtype.bits / 8)) return "its data is not aligned to its type";
  return is_contiguous(tensor) ? NULL : "it is not contiguous";
}

// It takes its dynamic sizes from the list, and moves past them. Null if memory is short.
//
// The tensor is one block whose deleter is `free`, so it may outlive the library.
static DLManagedTensor *new_tensor(const loopweave_port *port, const int64_t **dynamic_sizes) {
  int rank = port->ndim;
  int64_t shape[rank + 1];
  for (int axis = 0; axis < rank; axis++)
    shape[axis] = port->shape[axis] >= 0 ? port->shape[axis] : *(*dynamic_sizes)++;
  DLTensor tensor = {.device_type = kDLCPU, .ndim = rank, .dtype = port->dtype, .shape = shape};
  size_t head = (sizeof(DLManagedTensor) + 2 * rank * sizeof *shape + TENSOR_ALIGNMENT - 1) & -TENSOR_ALIGNMENT;
  DLManagedTensor *managed = lw_aligned(TENSOR_ALIGNMENT, head + lw_min(tensor_bytes(&tensor), INT64_MAX / 2));
  if (!managed) return NULL;
  tensor.data = (char *)managed + head;
  tensor.shape = (int64_t *)(managed + 1);
  tensor.strides = tensor.shape + rank;
  int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; axis--) {
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = stride;
    stride *= shape[axis];
  }
  *managed = (DLManagedTensor){tensor, NULL, free};
  return managed;
}
