// Vectors whose 32-bit lanes each hold four bytes or two halves, and the instructions that multiply them.
//
// Halves are int16 where the vector units multiply those, and bfloat16 on AMX and in the baseline.
#pragma once

#include "cpu/rows.h"
#include "cpu/simd/sigmoid.h"

// For a lambda whose captures must stay in registers.
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define CHARAS_INLINED __attribute__((always_inline))
#else
#define CHARAS_INLINED
#endif

namespace charas {
namespace {

using V = Vec<float>;

#if defined(CHARAS_COMPILE_AVX512)
#define CHARAS_X86(name) _mm512_##name
using Lanes = __m512i;
#elif defined(CHARAS_COMPILE_AVX2)
#define CHARAS_X86(name) _mm256_##name
using Lanes = __m256i;
#else
using Lanes = Bits;
#endif

CHARAS_INLINE Lanes load_lanes(const void* from) {
  Lanes lanes;
  std::memcpy(&lanes, from, sizeof lanes);
  return lanes;
}

CHARAS_INLINE void store_lanes(void* to, Lanes lanes) { std::memcpy(to, &lanes, sizeof lanes); }

#ifdef CHARAS_X86

CHARAS_INLINE Lanes spread(int32_t lane) { return CHARAS_X86(set1_epi32)(lane); }
CHARAS_INLINE V integers_as_floats(Lanes lanes) { return CHARAS_X86(cvtepi32_ps)(lanes); }
CHARAS_INLINE Lanes rounded(V values) { return CHARAS_X86(cvtps_epi32)(values.raw); }

// The values lie in [0, 255].
CHARAS_INLINE void store_bytes(uint8_t* to, const Block<float, 4>& values) {
  const Lanes bytes = CHARAS_X86(packus_epi16)(CHARAS_X86(packs_epi32)(rounded(values[0]), rounded(values[1])),
                                               CHARAS_X86(packs_epi32)(rounded(values[2]), rounded(values[3])));
#ifdef CHARAS_COMPILE_AVX512  // Packing works within each 16 bytes.
  const Lanes order = _mm512_set_epi32(15, 11, 7, 3, 14, 10, 6, 2, 13, 9, 5, 1, 12, 8, 4, 0);
  store_lanes(to, _mm512_permutexvar_epi32(order, bytes));
#else
  store_lanes(to, _mm256_permutevar8x32_epi32(bytes, _mm256_set_epi32(7, 3, 6, 2, 5, 1, 4, 0)));
#endif
}

#else

CHARAS_INLINE Lanes spread(int32_t lane) { return Lanes{} + uint32_t(lane); }

CHARAS_INLINE V integers_as_floats(Lanes lanes) {
  int32_t integers[V::size];
  float values[V::size];
  store_lanes(integers, lanes);
  for (int lane = 0; lane < V::size; ++lane) values[lane] = float(integers[lane]);
  return V::load(values, V::size);
}

CHARAS_INLINE void store_bytes(uint8_t* to, const Block<float, 4>& values) {
  float lanes[4 * V::size];
  (values + 0.5f).store(lanes, V::size);
  for (int lane = 0; lane < 4 * V::size; ++lane) to[lane] = uint8_t(int32_t(lanes[lane]));
}

#endif

// Unsigned bytes by signed ones. Without VNNI two products are first added in 16 bits: see `_pair_bound` in
// engines/int8/quantising.py.
struct Bytes {
#ifdef CHARAS_X86
  static CHARAS_INLINE Lanes dot(Lanes sums, Lanes a, Lanes b) {
#if defined(CHARAS_COMPILE_VNNI) && defined(CHARAS_COMPILE_AVX512)
    return _mm512_dpbusd_epi32(sums, a, b);
#elif defined(CHARAS_COMPILE_VNNI)
    return _mm256_dpbusd_avx_epi32(sums, a, b);
#else
    const Lanes pairs = CHARAS_X86(maddubs_epi16)(a, b);
    return CHARAS_X86(add_epi32)(sums, CHARAS_X86(madd_epi16)(pairs, CHARAS_X86(set1_epi16)(1)));
#endif
  }
#endif
};

// `pair(low, high)` puts two values in each lane. A sum of products is the same in any order of its terms, so any two
// will do, if both factors agree.
#if defined(CHARAS_X86) && !defined(CHARAS_COMPILE_AMX)

struct Halves {
  static constexpr bool are_integers = true;

  static CHARAS_INLINE Lanes pair(V low, V high) {
    const Lanes shifted = CHARAS_X86(slli_epi32)(rounded(high), 16);
#ifdef CHARAS_COMPILE_AVX512
    return _mm512_mask_blend_epi16(0xaaaaaaaa, rounded(low), shifted);
#else
    return _mm256_blend_epi16(rounded(low), shifted, 0xaa);
#endif
  }

  static CHARAS_INLINE Lanes dot(Lanes sums, Lanes a, Lanes b) {
#if defined(CHARAS_COMPILE_VNNI) && defined(CHARAS_COMPILE_AVX512)
    return _mm512_dpwssd_epi32(sums, a, b);
#elif defined(CHARAS_COMPILE_VNNI)
    return _mm256_dpwssd_avx_epi32(sums, a, b);
#else
    return CHARAS_X86(add_epi32)(sums, CHARAS_X86(madd_epi16)(a, b));
#endif
  }

  static CHARAS_INLINE V load_sums(const int32_t* from) { return integers_as_floats(load_lanes(from)); }
};

#else

struct Halves {
  static constexpr bool are_integers = false;

#ifdef CHARAS_COMPILE_AMX
  static CHARAS_INLINE Lanes pair(V low, V high) {
    const auto bits = [](V values) { return _mm512_add_epi32(bit_cast<Lanes>(values), spread(0x8000)); };
    return _mm512_mask_blend_epi16(0xaaaaaaaa, _mm512_srli_epi32(bits(low), 16), bits(high));
  }
#else
  static CHARAS_INLINE Lanes pair(V low, V high) {
    return (bit_cast<Lanes>(low) + 0x8000) >> 16 | ((bit_cast<Lanes>(high) + 0x8000) & 0xffff0000);
  }

  static CHARAS_INLINE Lanes dot(Lanes sums, Lanes a, Lanes b) {
    const V lows = multiply_add(bit_cast<V>(a << 16), bit_cast<V>(b << 16), bit_cast<V>(sums));
    return bit_cast<Lanes>(multiply_add(bit_cast<V>(a & 0xffff0000), bit_cast<V>(b & 0xffff0000), lows));
  }
#endif

  static CHARAS_INLINE V load_sums(const int32_t* from) { return bit_cast<V>(load_lanes(from)); }
};

#endif

// The lanes of a and b by turns: their first halves, and then their second.
CHARAS_INLINE void zip(Lanes a, Lanes b, Lanes* zipped) {
#if defined(CHARAS_COMPILE_AVX512)
  const Lanes order = _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  zipped[0] = _mm512_permutex2var_epi32(a, order, b);
  zipped[1] = _mm512_permutex2var_epi32(a, _mm512_add_epi32(order, spread(8)), b);
#elif defined(CHARAS_COMPILE_AVX2)
  const Lanes low = _mm256_unpacklo_epi32(a, b), high = _mm256_unpackhi_epi32(a, b);
  zipped[0] = _mm256_permute2x128_si256(low, high, 0x20), zipped[1] = _mm256_permute2x128_si256(low, high, 0x31);
#else
  int32_t first[V::size], second[V::size], both[2 * V::size];
  store_lanes(first, a), store_lanes(second, b);
  for (int lane = 0; lane < V::size; ++lane) both[2 * lane] = first[lane], both[2 * lane + 1] = second[lane];
  std::memcpy(zipped, both, sizeof both);
#endif
}

CHARAS_INLINE void transpose(Lanes (&square)[V::size]) {
  for (int round = 1; round < V::size; round *= 2) {
    Lanes zipped[V::size];
    for (int row = 0; row < V::size / 2; ++row) zip(square[row], square[row + V::size / 2], zipped + 2 * row);
    for (int row = 0; row < V::size; ++row) square[row] = zipped[row];
  }
}

CHARAS_INLINE float largest_lane(V values) {
#ifdef CHARAS_X86
  __m256 eights[sizeof values / sizeof(__m256)];
  std::memcpy(eights, &values, sizeof values);
  const __m256 eight = _mm256_max_ps(eights[0], eights[V::size / 8 - 1]);
  const __m128 four = _mm_max_ps(_mm256_castps256_ps128(eight), _mm256_extractf128_ps(eight, 1));
  const __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
  return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
#else
  float lanes[V::size];
  values.store(lanes, V::size);
  float largest = lanes[0];
  for (float lane : lanes) largest = lane > largest ? lane : largest;
  return largest;
#endif
}

// 2^t, within a ten-thousandth of it. Past ±126 it is only very large or very small.
CHARAS_INLINE V rough_power_of_two(V t) {
  constexpr float rounder = 0x1.8p23f + 127;  // as in power_of_two
  t = at_most(at_least(t, -126.f), 126.f);
  const V biased = t + rounder, f = t - (biased - rounder);
  const V power =
      multiply_add(multiply_add(multiply_add(0.0551716446f, f, 0.242611197f), f, 0.693260996f), f, 0.999928061f);
  return power * biased.low_bits_as_exponent();
}

}  // namespace
}  // namespace charas
