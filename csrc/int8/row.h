// The steps that the kernels take on one row.
#pragma once

#include "kernels.h"
#include "tile.h"

namespace charas {
namespace {

template <class T>
CHARAS_INLINE T* row_of(const int8::View<T>& view, int64_t row) {
  return view.data + row * view.stride;
}

// x * Phi(x), within 2e-4. Phi is a polynomial that reaches 0 and 1 at ±3.95.
template <class Values>
CHARAS_INLINE Values gelu(const Values& x) {
  const Values near = at_most(at_least(x, -3.95f), 3.95f), square = near * near;
  Values sum = multiply_add(2.44386220e-8f, square, -1.68129711e-6f);
  sum = multiply_add(sum, square, 4.95547887e-5f);
  sum = multiply_add(sum, square, -8.29066648e-4f);
  sum = multiply_add(sum, square, 8.84304824e-3f);
  sum = multiply_add(sum, square, -6.47230296e-2f);
  sum = multiply_add(sum, square, 3.97986890e-1f);
  return x * multiply_add(sum, near, 0.5f);
}

// Rows in 8 bits, each on a range of its own, so that no other row can affect it.
struct Quantised {
  Rows<int32_t> lanes;
  Rows<float> ranges;  // step, least

  Quantised from(int64_t row) const { return {lanes.from(row), ranges.from(row)}; }
};

class QuantisedRoom {
 public:
  QuantisedRoom(int64_t rows, int64_t columns)
      : lanes_(rows + kTileRows, int8::padded(columns) / 4), ranges_(1, 2 * rows) {}

  Quantised from(int64_t row) const { return {lanes_.from(row), {ranges_[0] + 2 * row, 2}}; }

 private:
  const Scratch<int32_t> lanes_;
  const Scratch<float> ranges_;
};

// `read(c, lanes)` gives the evened row, which is then left in `evened`. That has room for the padded columns.
template <class Read>
CHARAS_INLINE void quantise_row(int64_t columns, Read read, float* evened, Quantised y) {
  // The range holds 0, as do a tail's unused lanes. `poison` stays 0 unless a value is not finite.
  V low = 0.f, high = 0.f, poison = 0.f;
  for_each_block<float, 4>({0, columns}, [=, &low, &high, &poison](int64_t c, auto lanes) {
    const auto values = read(c, lanes);
    V least = values[0], most = least, sum = least;
    for (int k = 1; k < int(sizeof values / sizeof(V)); ++k)
      least = at_most(least, values[k]), most = at_least(most, values[k]), sum = sum + values[k];
    low = at_most(low, least), high = at_least(high, most), poison = multiply_add(sum, 0.f, poison);
  });
  const int64_t room = int8::padded(columns);
  fill(evened, {columns, room}, 0.f);

  const float least = -largest_lane(0.f - low), step = (largest_lane(high) - least) / 255 + poison.sum();
  y.ranges[0][0] = step < 1e30f ? step : NAN, y.ranges[0][1] = least;
  auto* const bytes = reinterpret_cast<uint8_t*>(y.lanes[0]);
  if (!(step > 1e-30f && step < 1e30f))  // A flat row needs no bytes, and a step of NaN spreads without them.
    return void(std::memset(bytes, 0, room));
  const float inverse = 1 / step, offset = -least * inverse;
  for (int64_t c = 0; c < room; c += 4 * V::size)
    store_bytes(bytes + c, multiply_add(load(evened + c, Whole<float, 4>{}), inverse, offset));
}

// Quantises the row that `read` gives as this layer's input.
template <class Read>
CHARAS_INLINE void quantise_input(const int8::Dense& layer, Read read, float* scratch, Quantised y) {
  const auto evened = [=, factor = layer.factor, shift = layer.shift](int64_t c, auto lanes) {
    const auto values = multiply_add(read(c, lanes), load(factor + c, lanes), load(shift + c, lanes));
    store(scratch + c, values, lanes);
    return values;
  };
  quantise_row(layer.inputs, evened, scratch, y);
}

CHARAS_INLINE auto reader_of(const float* x) {
  return [=](int64_t c, auto lanes) { return load(x + c, lanes); };
}

// A reader of x's layer norm, which also writes what it gives to y. They may be the same row.
CHARAS_INLINE auto normed(const float* x, int64_t columns, int8::Norm norm, float* y) {
  V sums = 0.f, squares = 0.f;
  for_each_block<float, 4>({0, columns}, [=, &sums, &squares](int64_t c, auto lanes) {
    const auto values = load(x + c, lanes);
    sums = sums + dot(values, 1.f), squares = squares + dot(values, values);
  });
  const float share = 1 / float(columns), mean = sums.sum() * share, variance = squares.sum() * share - mean * mean;
  const float scale = 1 / sqrtf((variance < 0 ? 0 : variance) + norm.eps), offset = -mean * scale;
  return [=](int64_t c, auto lanes) {
    const auto scaled = multiply_add(load(x + c, lanes), scale, offset);
    const auto values = multiply_add(scaled, load(norm.weight + c, lanes), load(norm.bias + c, lanes));
    store(y + c, values, lanes);
    return values;
  };
}

}  // namespace
}  // namespace charas
