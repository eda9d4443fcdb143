// 1 / (1 + exp(-z)), for any z.
#pragma once

#include <math.h>

#include "block.h"

namespace charas {
namespace {

// 2^t + addend, for -126 <= t <= 128. The power splits into 2^round(t), built in the exponent field, and 2^f for
// |f| <= 1/2, a minimax polynomial with a relative error of 1e-7. At t = 128 the first is infinite.
template <int n, class Indices>
CHARAS_INLINE auto power_of_two(const Block<float, n, Indices>& t, float addend) {
  constexpr float rounder = 0x1.8p23f + 127;  // Adding it leaves round(t) plus the exponent's bias in the low bits.
  const auto biased = t + rounder, f = t - (biased - rounder);
  auto power = multiply_add(0.00132647271f, f, 0.00967151265f);
  power = multiply_add(power, f, 0.0555073374f);
  power = multiply_add(power, f, 0.240222421f);
  power = multiply_add(power, f, 0.693146978f);
  power = multiply_add(power, f, 1.f);
  return multiply_add(power, biased.low_bits_as_exponent(), addend);
}

// exp(-z) is 2^t for t = -z / ln 2. At the upper bound the result is exactly 0.
template <int n, class Indices>
CHARAS_INLINE auto sigmoid(const Block<float, n, Indices>& z) {
  return 1.f / power_of_two(at_most(at_least(z * -1.44269504f, -64.f), 128.f), 1.f);
}

template <int n, class Indices>
CHARAS_INLINE auto sigmoid(const Block<double, n, Indices>& z) {
  double lanes[n * Vec<double>::size];
  store(lanes, z, Whole<double, n>{});
  for (double& lane : lanes) lane = 1 / (1 + exp(-lane));
  return load(lanes, Whole<double, n>{});
}

}  // namespace
}  // namespace charas
