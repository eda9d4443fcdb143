// The encoder's self-attention on packed rows, in fp32. A segment attends within itself: no padding, and no mask.
//
// A segment's queries, keys and values are dequantised once, and the keys are laid out by channel. Then each head takes
// four queries at a time from their scores to their output, so that scores are never stored for more than those.
#include "row.h"

namespace charas {
namespace {

constexpr int kQueries = 4;

// For each of four rows of weights, `sums[q] = sum over i < count of weights[q][i] * vectors[i]`, across `columns`.
CHARAS_INLINE void weigh(Rows<float> weights, Rows<float> vectors, int64_t count, int64_t columns, Rows<float> sums) {
  for_each_block<float, 2>({0, columns}, [=](int64_t c, auto lanes) {
    auto first = zeros(lanes), second = first, third = first, fourth = first;
    for (int64_t i = 0; i < count; ++i) {
      const auto vector = load(vectors[i] + c, lanes);
      first = multiply_add(weights[0][i], vector, first);
      second = multiply_add(weights[1][i], vector, second);
      third = multiply_add(weights[2][i], vector, third);
      fourth = multiply_add(weights[3][i], vector, fourth);
    }
    store(sums[0] + c, first, lanes), store(sums[1] + c, second, lanes);
    store(sums[2] + c, third, lanes), store(sums[3] + c, fourth, lanes);
  });
}

// Replaces scores by 2^(score - their largest), and returns the sum. `beyond` is 0 for a key and -inf past the last.
CHARAS_INLINE float exponentiate(float* scores, const float* beyond, int64_t places) {
  constexpr Whole<float, 1> lanes;
  V largest = -INFINITY, sum = 0.f;
  for (int64_t c = 0; c < places; c += V::size)
    largest = at_least(largest, (load(scores + c, lanes) + load(beyond + c, lanes))[0]);
  const float shift = largest_lane(largest);
  for (int64_t c = 0; c < places; c += V::size) {
    const auto powers = power_of_two(at_least(load(scores + c, lanes) + load(beyond + c, lanes) - shift, -64.f), 0.f);
    store(scores + c, powers, lanes);
    sum = sum + powers[0];
  }
  return sum.sum();
}

}  // namespace

template <InstructionSet set>
void int8::Kernels<set>::attend(Product x, Groups segments, int64_t heads, Out y) {
  const int64_t width = y.columns, size = width / heads;
  int64_t longest = 0;
  for (int64_t at = 0; at < segments.count; ++at)
    longest = max(longest, segments.offsets[at + 1] - segments.offsets[at]);
  // The odd cache line keeps the rows that are read together out of each other's cache sets.
  const Scratch<float> rows(longest + kQueries, 3 * width + 16), keys(size, longest + 3 * V::size);
  const Scratch<float> values(longest, size), scores(kQueries + 1, longest + V::size), outputs(kQueries, size);
  float* const beyond = scores[kQueries];

  for (int64_t at = 0; at < segments.count; ++at) {
    const int64_t begin = segments.offsets[at], count = segments.offsets[at + 1] - begin;
    const int64_t places = ceil_div(count, V::size) * V::size;
    for (int64_t i = 0; i < count; ++i) dequantise_row(x, begin + i, rows[i]);
    for (int64_t i = count; i % kQueries; ++i) fill(rows[i], {0, width}, 0.f);
    for (int64_t i = 0; i < places; ++i) beyond[i] = i < count ? 0.f : -INFINITY;
    for (int64_t c = 0; c < size; ++c) fill(keys[c], {count, places}, 0.f);

    for (int64_t head = 0; head < width; head += size) {
      for (int64_t i = 0; i < count; ++i) {
        const float *const key = rows[i] + width + head, *const value = key + width;
        for (int64_t c = 0; c < size; ++c) keys[c][i] = key[c];
        std::memcpy(values[i], value, size * sizeof(float));
      }
      for (int64_t first = 0; first < count; first += kQueries) {
        float sums[kQueries];
        weigh({rows[first] + head, rows.from(0).stride}, keys.from(0), size, places, scores.from(0));
        for (int q = 0; q < kQueries; ++q) sums[q] = exponentiate(scores[q], beyond, places);
        weigh(scores.from(0), values.from(0), count, size, outputs.from(0));
        for (int64_t q = 0; q < min(kQueries, count - first); ++q) {
          const float *const from = outputs[q], share = 1 / sums[q];
          float* const to = row_of(y, begin + first + q) + head;
          for_each_block<float>({0, size},
                                [=](int64_t c, auto lanes) { store(to + c, load(from + c, lanes) * share, lanes); });
        }
      }
    }
  }
}

template void int8::Kernels<kCompiling>::attend(Product, Groups, int64_t, Out);

}  // namespace charas
