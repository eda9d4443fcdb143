// Stands in for the compiler's header, so that the AVX-512 and AMX kernels run on a CPU with only AVX2.
// SIMDe supplies the intrinsics. Those that its version 0.7 lacks are written here, lane by lane.
#ifndef CHARAS_EMULATING
#define CHARAS_EMULATING
#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <cstdint>
#include <cstring>

namespace {
namespace emulated {

template <class T>
struct Lanes {
  T at[16];
};

template <class To, class From>
To cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

template <class Vector, class T>
Vector masked_load(unsigned mask, const void* from) {
  Lanes<T> lanes{};
  for (int i = 0; i < 16; ++i)
    if (mask >> i & 1) lanes.at[i] = static_cast<const T*>(from)[i];
  return cast<Vector>(lanes);
}

template <class T, class Vector>
void masked_store(void* to, unsigned mask, Vector vector) {
  for (int i = 0; i < 16; ++i)
    if (mask >> i & 1) static_cast<T*>(to)[i] = cast<Lanes<T>>(vector).at[i];
}

template <class Result, class From, class To, class Vector, class Convert>
Result convert(Vector vector, Convert convert_lane) {
  Lanes<To> lanes;
  for (int i = 0; i < 16; ++i) lanes.at[i] = To(convert_lane(cast<Lanes<From>>(vector).at[i]));
  return cast<Result>(lanes);
}

constexpr auto same = [](auto lane) { return lane; };

inline float sum(__m512 vector) {
  float total = 0;
  for (float lane : cast<Lanes<float>>(vector).at) total += lane;
  return total;
}

// Each lane gains the products of its parts: four bytes, or two halves.
template <class A, class B>
__m512i dot(__m512i sums, __m512i a, __m512i b) {
  constexpr int parts = 4 / sizeof(A);
  auto lanes = cast<Lanes<int32_t>>(sums);
  const auto left = cast<Lanes<A[parts]>>(a);
  const auto right = cast<Lanes<B[parts]>>(b);
  for (int i = 0; i < 16; ++i)
    for (int k = 0; k < parts; ++k) lanes.at[i] += left.at[i][k] * right.at[i][k];
  return cast<__m512i>(lanes);
}

inline thread_local Lanes<Lanes<uint32_t>> tiles[8];
inline thread_local bool has_tiles = false;

inline Lanes<uint32_t>& tile_row(int tile, int row) {
  if (!has_tiles) __builtin_trap();
  return tiles[tile].at[row];
}

template <class Step>
void each_row(Step step) {
  for (int row = 0; row < 16; ++row) step(row);
}

template <class Add>
__attribute__((no_sanitize("address", "undefined"))) void tile_dot(int sums, int a, int b, Add add) {
  for (int row = 0; row < 16; ++row)
    for (int k = 0; k < 16; ++k)
      for (int c = 0; c < 16; ++c)
        tiles[sums].at[row].at[c] = add(tiles[sums].at[row].at[c], tiles[a].at[row].at[k], tiles[b].at[k].at[c]);
}

constexpr auto add_bytes = [](uint32_t sum, uint32_t a, uint32_t b) {
  for (int shift = 0; shift < 32; shift += 8) sum += uint8_t(a >> shift) * int8_t(b >> shift);
  return sum;
};
constexpr auto add_halves = [](uint32_t sum, uint32_t a, uint32_t b) {
  const auto real = [](uint32_t bits) { return __builtin_bit_cast(float, bits); };
  return __builtin_bit_cast(uint32_t,
                            real(sum) + real(a << 16) * real(b << 16) + real(a >> 16 << 16) * real(b >> 16 << 16));
};

}  // namespace emulated
}  // namespace

#undef _mm512_maskz_loadu_ps
#undef _mm256_maskz_loadu_epi16
#undef _mm512_mask_storeu_ps
#undef _mm256_mask_storeu_epi16
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepi32_epi16
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_reduce_add_ps
#define _mm512_maskz_loadu_ps emulated::masked_load<__m512, float>
#define _mm256_maskz_loadu_epi16 emulated::masked_load<__m256i, uint16_t>
#define _mm512_mask_storeu_ps emulated::masked_store<float>
#define _mm256_mask_storeu_epi16 emulated::masked_store<uint16_t>
#define _mm512_cvtepu16_epi32(a) emulated::convert<__m512i, uint16_t, uint32_t>(a, emulated::same)
#define _mm512_cvtepi32_epi16(a) emulated::convert<__m256i, uint32_t, uint16_t>(a, emulated::same)
#define _mm512_cvtph_ps(a) emulated::convert<__m512, uint16_t, float>(a, [](uint16_t lane) { return _cvtsh_ss(lane); })
#define _mm512_cvtps_ph(a, rounding) \
  emulated::convert<__m256i, float, uint16_t>(a, [](float lane) { return _cvtss_sh(lane, rounding); })
#define _mm512_reduce_add_ps emulated::sum

#undef _mm512_cvtepi32_ps
#undef _mm512_cvtps_epi32
#undef _mm512_madd_epi16
#undef _mm512_dpbusd_epi32
#undef _mm512_dpwssd_epi32
#undef _tile_zero
#undef _tile_loadd
#undef _tile_stored
#undef _tile_dpbusd
#undef _tile_dpbf16ps
#define _mm512_cvtepi32_ps(a) emulated::convert<__m512, int32_t, float>(a, emulated::same)
#define _mm512_cvtps_epi32(a) \
  emulated::convert<__m512i, float, int32_t>(a, [](float lane) { return _mm_cvtss_si32(_mm_set_ss(lane)); })
#define _mm512_madd_epi16 simde_mm512_madd_epi16  // Its own alias takes the wrong arguments.
#define _mm512_dpbusd_epi32 emulated::dot<uint8_t, int8_t>
#define _mm512_dpwssd_epi32 emulated::dot<int16_t, int16_t>
#define _tile_loadconfig(shapes) void(emulated::has_tiles = shapes[0])
#define _tile_release() void(emulated::has_tiles = false)
#define _tile_zero(tile) emulated::each_row([](int row) { emulated::tile_row(tile, row) = {}; })
#define _tile_loadd(tile, from, stride) \
  emulated::each_row(                   \
      [&](int row) { std::memcpy(&emulated::tile_row(tile, row), (const char*)(from) + row * (stride), 64); })
#define _tile_stored(tile, to, stride) \
  emulated::each_row([&](int row) { std::memcpy((char*)(to) + row * (stride), &emulated::tile_row(tile, row), 64); })
#define _tile_dpbusd(sums, a, b) emulated::tile_dot(sums, a, b, emulated::add_bytes)
#define _tile_dpbf16ps(sums, a, b) emulated::tile_dot(sums, a, b, emulated::add_halves)
#endif
