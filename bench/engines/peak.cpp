// Prints the most 8-bit multiply-adds a second that one x86 core does, on registers alone. AMX is not counted.
#include <immintrin.h>

#include <chrono>
#include <cstdio>

#if defined(__AVX512VNNI__)
using Vector = __m512i;
inline Vector step(Vector sum, Vector a, Vector b, Vector) { return _mm512_dpbusd_epi32(sum, a, b); }
#elif defined(__AVX512BW__)
using Vector = __m512i;
inline Vector step(Vector sum, Vector a, Vector b, Vector ones) {
  return _mm512_add_epi32(sum, _mm512_madd_epi16(_mm512_maddubs_epi16(a, b), ones));
}
#elif defined(__AVXVNNI__)
using Vector = __m256i;
inline Vector step(Vector sum, Vector a, Vector b, Vector) { return _mm256_dpbusd_avx_epi32(sum, a, b); }
#else
using Vector = __m256i;
inline Vector step(Vector sum, Vector a, Vector b, Vector ones) {
  return _mm256_add_epi32(sum, _mm256_madd_epi16(_mm256_maddubs_epi16(a, b), ones));
}
#endif

int main() {
  constexpr int kSums = 10, kSteps = 2'000'000;
  double best = 0;
  for (int round = 0; round < 50; ++round) {
    Vector sums[kSums] = {}, a{}, b{}, ones{};
    const auto started = std::chrono::steady_clock::now();
    for (int at = 0; at < kSteps; ++at)
#pragma GCC unroll kSums
      for (Vector& sum : sums) {
        asm volatile("" : "+x"(a), "+x"(b), "+x"(ones), "+x"(sum));  // so that no step is shared or dropped
        sum = step(sum, a, b, ones);
      }
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - started;
    if (const double rate = double(sizeof(Vector)) * kSums * kSteps / seconds.count(); rate > best) best = rate;
  }
  std::printf("%.0f\n", best);
}
