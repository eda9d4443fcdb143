// The steps that the kernels take on one row.
#pragma once

#include "cpu/rows.h"
#include "cpu/simd/sigmoid.h"
#include "kernels.h"

namespace charas {
namespace {

using V = Vec<float>;

template <class T>
CHARAS_INLINE T* row_of(const int8::View<T>& view, int64_t row) {
  return view.data + row * view.stride;
}

CHARAS_INLINE float largest_lane(V values) {
  float lanes[V::size];
  values.store(lanes, V::size);
  float largest = lanes[0];
  for (float lane : lanes) largest = lane > largest ? lane : largest;
  return largest;
}

// x * Phi(x) as x * sigmoid(odd quintic), within 3e-5. The quintic turns over past |x| = 7, where Phi is 0 or 1.
template <class Values>
CHARAS_INLINE Values gelu(const Values& x) {
  const Values square = at_most(x * x, 49.f);
  return x * sigmoid(x * multiply_add(multiply_add(-7.0303358e-4f, square, 7.4011292e-2f), square, 1.5950158f));
}

// The two loops that convert between integers and floats are plain, and left for the compiler to vectorise.
CHARAS_INLINE void dequantise_row(const int8::Product& x, int64_t row, float* __restrict y) {
  const int32_t* const sums = row_of(x.sums, row);
  const float *const scale = row_of(x.terms, 0), *const total = row_of(x.terms, 1), *const bias = row_of(x.terms, 2);
  const float step = row_of(x.ranges, row)[0], least = row_of(x.ranges, row)[1];
  for (int64_t c = 0, columns = x.sums.columns; c < columns; ++c)
    y[c] = float(sums[c]) * step * scale[c] + (least * total[c] + bias[c]);
}

// Quantises `activate(x)` on a range of its own, so that no other row can affect it. `evened` is scratch, and may be x.
template <class Activate>
CHARAS_INLINE void quantise_row(const float* x, Activate activate, float* evened, const int8::Quantised& y,
                                int64_t row) {
  const int64_t columns = y.bytes.columns;
  const float *const factor = row_of(y.intake, 0), *const shift = row_of(y.intake, 1);
  // The range holds 0, as do a tail's unused lanes. `poison` stays 0 unless a value is not finite.
  V low = 0.f, high = 0.f, poison = 0.f;
  for_each_block<float, 4>({0, columns}, [=, &low, &high, &poison](int64_t c, auto lanes) {
    const auto values = multiply_add(activate(load(x + c, lanes)), load(factor + c, lanes), load(shift + c, lanes));
    store(evened + c, values, lanes);
    V least = values[0], most = least, sum = least;
    for (int k = 1; k < int(sizeof values / sizeof(V)); ++k)
      least = at_most(least, values[k]), most = at_least(most, values[k]), sum = sum + values[k];
    low = at_most(low, least), high = at_least(high, most), poison = poison + sum * 0.f;
  });

  const float least = -largest_lane(0.f - low), step = (largest_lane(high) - least) / 255 + poison.sum();
  row_of(y.ranges, row)[0] = step, row_of(y.ranges, row)[1] = least;
  uint8_t* __restrict const bytes = row_of(y.bytes, row);
  if (!(step > 1e-30f && step < 1e30f)) {  // A flat row needs no bytes, and a step of NaN spreads without them.
    std::memset(bytes, 0, columns);
    if (!(step < 1e30f)) row_of(y.ranges, row)[0] = NAN;
    return;
  }
  const float inverse = 1 / step, offset = 0.5f - least * inverse;
  for (int64_t c = 0; c < columns; ++c) bytes[c] = uint8_t(int32_t(evened[c] * inverse + offset));
}

CHARAS_INLINE void norm_row(const float* x, const int8::In& affine, float eps, float* y) {
  const Span all{0, affine.columns};
  V sum = 0.f, squares = 0.f;
  for_each_block<float, 4>(all, [=, &sum](int64_t c, auto lanes) { sum = sum + dot(load(x + c, lanes), 1.f); });
  const float mean = sum.sum() / float(affine.columns);
  for_each_block<float, 4>(all, [=, &squares](int64_t c, auto lanes) {
    store(y + c, load(x + c, lanes) - mean, lanes);
    const auto centred = load(y + c, lanes);  // Loaded again, so that a tail's unused lanes are 0.
    squares = squares + dot(centred, centred);
  });
  const float scale = 1 / sqrtf(squares.sum() / float(affine.columns) + eps);
  const float *const weight = row_of(affine, 0), *const bias = row_of(affine, 1);
  for_each_block<float, 4>(all, [=](int64_t c, auto lanes) {
    store(y + c, multiply_add(load(y + c, lanes) * scale, load(weight + c, lanes), load(bias + c, lanes)), lanes);
  });
}

}  // namespace
}  // namespace charas
