// Asks the processor whether it has the features that a model's code uses.
#include "library.h"

#ifdef __x86_64__

// The compiler supplies these as bytes, because llvmlite cannot assemble for another architecture than its own.
void lw_cpuid(uint64_t leaf, uint64_t subleaf, uint64_t registers[4]);
uint64_t lw_xgetbv(void);

static bool has_feature(const lw_feature *feature) {
  enum { EAX, EBX, ECX, EDX, OSXSAVE_BIT = 27 };
  uint64_t registers[4];
  // The first leaf of the basic range, and of the extended one, gives that range's last.
  lw_cpuid(feature->leaf & 0x80000000, 0, registers);
  if (registers[EAX] < feature->leaf) return false;
  lw_cpuid(feature->leaf, feature->subleaf, registers);
  if (!((registers[feature->answer] >> feature->bit) & 1)) return false;
  if (!feature->state) return true;
  lw_cpuid(1, 0, registers);
  return ((registers[ECX] >> OSXSAVE_BIT) & 1) && (lw_xgetbv() & feature->state) == feature->state;
}

#else

static bool has_feature(const lw_feature *feature) {
  return (lw_hardware_capabilities(feature->leaf) >> feature->bit) & 1;
}

#endif

// Null, or a message that names the first feature that is missing.
const char *lw_missing_feature(int64_t count, const lw_feature *features) {
  for (int64_t n = 0; n < count; n++)
    if (!has_feature(&features[n])) return features[n].message;
  return NULL;
}

const char *lw_check_processor(void) { return lw_missing_feature(lw_library.feature_count, lw_library.features); }
