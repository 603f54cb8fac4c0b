// The types of a saved library's header, and the tables that describe its model.
//
// All that includes this is compiled for the architecture's baseline. It calls the rest of the runtime only after
// checking the processor.
#pragma once

#include "runtime.h"

// DLPack's ABI.
enum { kDLCPU = 1, kDLCUDAHost = 3 };

typedef struct {
  uint8_t code, bits;
  uint16_t lanes;
} DLDataType;

typedef struct {
  void *data;
  int32_t device_type, device_id;
  int32_t ndim;
  DLDataType dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} DLTensor;

typedef struct {
  DLTensor dl_tensor;
  void *manager_ctx;
  void (*deleter)(void *self);
} DLManagedTensor;

typedef struct {
  const char *name;
  int32_t ndim;
  DLDataType dtype;
  // -1 where a size is dynamic.
  const int64_t *shape;
  const char *const *shape_text;
} loopweave_port;

typedef struct {
  int64_t format_version;
  const char *features;
  int64_t input_count;
  const loopweave_port *inputs;
  int64_t output_count;
  const loopweave_port *outputs;
} loopweave_signature;

typedef struct {
  const char *message;
  // On x86-64: the arguments of CPUID, the register that answers, and the bits of XCR0 that must be on too.
  // On AArch64, `leaf` is an entry of the auxiliary vector.
  uint64_t leaf, subleaf, answer, bit, state;
} lw_feature;

typedef struct {
  // Such as "input 'x' must be float32[n, 4]".
  const char *requirement;
  // For each dynamic axis, the number of its symbol.
  const int64_t *symbols;
  // The outputs that may be written over it, and then -1.
  const int64_t *successors;
} lw_input;

// The formula must be 0 if it is exact, and otherwise at least 0.
typedef struct {
  int64_t is_exact;
  const char *message;
} lw_guard;

// The compiler writes this for each library.
extern const struct lw_library {
  loopweave_signature signature;
  const lw_input *inputs;
  int64_t symbol_count, max_dimension;
  int64_t guard_count;
  const lw_guard *guards;
  int64_t returns_outputs;
  // Each guard's formula, and then each dynamic size of the outputs, unless the code returns those.
  int64_t formula_count;
  void (*evaluate)(const int64_t *symbols, int64_t *formulas);
  // With room for the results.
  int64_t argument_count;
  int64_t feature_count;
  const lw_feature *features;
  uint64_t identity[2];
  uint64_t weight_bytes;
  const char *lost_weights_message;
} lw_library;

// processor.c
const char *lw_missing_feature(int64_t count, const lw_feature *features);
const char *lw_check_processor(void);

// tensors.c
static uint64_t tensor_bytes(const DLTensor *tensor);
static char *tensor_data(const DLTensor *tensor);
static const char *objection_to(const DLTensor *tensor, const loopweave_port *port);
static DLManagedTensor *new_tensor(const loopweave_port *port, const int64_t **dynamic_sizes);

// sharing.c
static const char *weights_problem(void);
static lw_segment *const *weight_segments(void);
static lw_pool *add_model(void);
static void remove_model(void);
