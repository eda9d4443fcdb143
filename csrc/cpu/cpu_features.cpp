// Asks the CPU which instruction sets can run.
#include "kernels.h"

#if defined(CHARAS_HAS_AVX2) || defined(CHARAS_HAS_AVX512)

#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace {

struct Registers {
  unsigned eax, ebx, ecx, edx;
};

Registers cpuid(int leaf, int subleaf = 0) {
#ifdef _MSC_VER
  int values[4];
  __cpuidex(values, leaf, subleaf);
  return {unsigned(values[0]), unsigned(values[1]), unsigned(values[2]), unsigned(values[3])};
#else
  Registers values;
  __cpuid_count(leaf, subleaf, values.eax, values.ebx, values.ecx, values.edx);
  return values;
#endif
}

// XCR0: the registers that the operating system saves when it switches threads.
unsigned saved_state() {
#ifdef _MSC_VER
  return unsigned(_xgetbv(0));
#else
  unsigned low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

bool has(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// Linux saves the tile registers only for a process that has asked.
bool may_use_tiles() {
#if defined(__linux__) && defined(SYS_arch_prctl)
  constexpr int request_permission = 0x1023, tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
  return false;
#endif
}

}  // namespace

bool charas::is_supported(InstructionSet set) {
  constexpr unsigned fma = 1u << 12, xgetbv = 1u << 27, avx = 1u << 28, f16c = 1u << 29;             // leaf 1, ECX
  constexpr unsigned avx2 = 1u << 5, avx512_f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;  // leaf 7, EBX
  constexpr unsigned avx512_vnni = 1u << 11;                                                         // leaf 7, ECX
  constexpr unsigned amx_bf16_tile_int8 = 1u << 22 | 1u << 24 | 1u << 25;                            // leaf 7, EDX
  constexpr unsigned avx_vnni = 1u << 4;                                                             // leaf 7.1, EAX
  constexpr unsigned ymm_state = 0x06, zmm_state = 0xe6, tile_state = 3u << 17;

  if (set == InstructionSet::baseline) return true;
  if (cpuid(0).eax < 7 || !has(cpuid(1).ecx, fma | xgetbv | avx | f16c)) return false;
  const Registers more = cpuid(7);
  if (!has(more.ebx, avx2) || !has(saved_state(), ymm_state)) return false;
  if (set == InstructionSet::avx2) return true;
  if (set == InstructionSet::avx2_vnni) return more.eax >= 1 && has(cpuid(7, 1).eax, avx_vnni);
  if (!has(more.ebx, avx512_f_dq_bw_vl) || !has(saved_state(), zmm_state)) return false;
  if (set == InstructionSet::avx512) return true;
  if (set == InstructionSet::avx512_vnni) return has(more.ecx, avx512_vnni);
  return has(more.edx, amx_bf16_tile_int8) && has(saved_state(), tile_state) && may_use_tiles();
}

#else

bool charas::is_supported(InstructionSet set) { return set == InstructionSet::baseline; }

#endif
