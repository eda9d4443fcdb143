// One head of self-attention, in 16 bits. A segment attends within itself: no row is padding.
//
// The head's queries, keys and values come straight from their product, so only one head's are ever stored. A segment's
// keys and values are laid out as panels. Then a tile of queries goes from its scores to its output.
#pragma once

#include "product.h"

namespace charas {
namespace {

class Attention {
 public:
  Attention(int64_t rows, int64_t longest, int64_t size)
      : rows_(rows),
        size_(size),
        channels_(whole_panels(size)),
        places_(whole_panels(longest)),
        projected_(3 * rows, size % kPanel ? channels_ + kPanel : size),
        queries_(kTileRows, channels_ / 2),
        keys_(places_ / kPanel, channels_ / 2 * kPanel),
        values_(channels_ / kPanel, places_ / 2 * kPanel),
        scores_(kTileRows, max(places_, kPanel) + 16),  // The odd cache line keeps the rows out of each other's sets.
        shares_(kTileRows, places_ / 2 + 16),
        powers_(1, places_),
        is_key_(1, places_) {
    for (int64_t row = 0; row < kTileRows; ++row)
      std::memset(queries_[row], 0, 2 * channels_), std::memset(shares_[row], 0, 2 * places_);
  }

  // Writes this head's columns of y.
  void attend(const Product& product, int64_t width, int64_t head, int8::Groups segments, Rows<float> y) const {
    const auto project = [&](int part) {
      const int64_t begin = part * width + head * size_, first = begin / kPanel;
      const Rows<float> to = projected_.from(part * rows_);
      product.for_each({first, ceil_div(begin + size_, kPanel)}, [=](int64_t row, int64_t column, const PanelRow& own) {
        store(to[row] + (column - first * kPanel), own, kPanelLanes);
      });
      return Rows<float>{to.data + begin % kPanel, to.stride};
    };
    const Rows<float> queries = project(0), keys = project(1), values = project(2);
    for (int64_t at = 0; at < segments.count; ++at) {
      const int64_t begin = segments.offsets[at], count = segments.offsets[at + 1] - begin;
      attend_within(queries.from(begin), keys.from(begin), values.from(begin), count,
                    {y[begin] + head * size_, y.stride});
    }
  }

 private:
  // A row's shares add up to kLevels, and rounding at most doubles each, so a sum of values fits in 31 bits.
  static constexpr float kLevels = Halves::are_integers ? 32000 : 1;
  const int64_t rows_, size_, channels_, places_;
  const Scratch<float> projected_;
  const Scratch<int32_t> queries_, keys_, values_, scores_, shares_;
  const Scratch<float> powers_, is_key_;  // The second is 1 or 0, and is set for a segment's last panel alone.

  static int64_t whole_panels(int64_t count) { return ceil_div(count, kPanel) * kPanel; }

  static CHARAS_INLINE V channels(const float* row, int64_t c, int64_t size) {
    return c + V::size <= size ? V::load(row + c, V::size) : c < size ? V::load(row + c, int(size - c)) : V(0.f);
  }

  static CHARAS_INLINE Lanes pair(V low, V high, float scale) {
    return Halves::are_integers ? Halves::pair(low * scale, high * scale) : Halves::pair(low, high);
  }

  // What takes the largest of the values to `levels`.
  float scale_of(Rows<float> x, int64_t count, float levels) const {
    if (!Halves::are_integers) return 1;
    V high = 1e-10f, low = 0.f;
    for (int64_t i = 0; i < count; ++i)
      for (int64_t c = 0; c < size_; c += kPanel) {
        const V left = channels(x[i], c, size_), right = channels(x[i], c + V::size, size_);
        high = at_least(high, at_least(left, right)), low = at_most(low, at_most(left, right));
      }
    return levels / largest_lane(at_least(high, 0.f - low));
  }

  void attend_within(Rows<float> queries, Rows<float> keys, Rows<float> values, int64_t count, Rows<float> y) const {
    const int64_t size = size_, places = whole_panels(count);
    const float levels = kLevels / sqrtf(float(size));  // A score then fits in 31 bits.
    const float query_scale = scale_of(queries, count, levels), key_scale = scale_of(keys, count, levels);
    const float value_scale = scale_of(values, count, kLevels);
    lay_out_keys(keys, count, key_scale);
    lay_out_values(values, count, value_scale);
    for (int64_t i = max(places - kPanel, 0); i < places; ++i) is_key_[0][i] = i < count;

    const Rows<int32_t> paired = queries_.from(0), scores = scores_.from(0), shares = shares_.from(0);
    for (int64_t first = 0; first < count; first += kTileRows) {
      const int64_t rows = min(count - first, kTileRows);
      for (int64_t i = 0; i < rows; ++i)
        for (int64_t c = 0; c < size; c += kPanel) {
          const float* const query = queries[first + i];
          store_lanes(paired[i] + c / 2,
                      pair(channels(query, c, size), channels(query, c + V::size, size), query_scale));
        }
      for (int64_t place = 0; place < places; place += kPanel)
        multiply_tile<Halves>({paired.data, paired.stride}, rows, keys_[place / kPanel], channels_ / 2,
                              {scores.data + place, scores.stride}, [] {});
      const float unit = 1 / (query_scale * key_scale), output_unit = 1 / (kLevels * value_scale);
      for (int64_t i = 0; i < rows; ++i) softmax(scores[i], unit, count, shares[i]);

      for (int64_t c = 0; c < size; c += kPanel) {
        multiply_tile<Halves>({shares.data, shares.stride}, rows, values_[c / kPanel], places / 2, scores, [] {});
        for (int64_t i = 0; i < rows; ++i)
          for (int64_t own = c; own < min(c + kPanel, size); own += V::size)
            (Halves::load_sums(scores[i] + (own - c)) * output_unit)
                .store(y[first + i] + own, int(min(size - own, V::size)));
      }
    }
  }

  // A lane holds two channels of one key.
  void lay_out_keys(Rows<float> keys, int64_t count, float scale) const {
    const int64_t size = size_;
    for (int64_t first = 0; first < whole_panels(count); first += V::size)
      for (int64_t c = 0; c < size; c += kPanel) {
        Lanes square[V::size];
        for (int64_t i = first; i < first + V::size; ++i)
          square[i - first] =
              i < count ? pair(channels(keys[i], c, size), channels(keys[i], c + V::size, size), scale) : spread(0);
        transpose(square);
        int32_t* const to = keys_[first / kPanel] + c / 2 * kPanel + first % kPanel;
        for (int lane = 0; lane < V::size; ++lane) store_lanes(to + lane * kPanel, square[lane]);
      }
  }

  // A lane holds one channel of two values.
  void lay_out_values(Rows<float> values, int64_t count, float scale) const {
    const int64_t size = size_;
    for (int64_t c = 0; c < channels_; c += V::size) {
      int32_t* to = values_[c / kPanel] + c % kPanel;
      const auto own = [=](int64_t i) { return i < count ? channels(values[i], c, size) : V(0.f); };
      for (int64_t first = 0; first < count; first += kPanel)
        for (int64_t i = first; i < first + V::size; ++i, to += kPanel)
          store_lanes(to, pair(own(i), own(i + V::size), scale));
    }
  }

  // fp32 has room for the powers of nearly all scores, so the largest is found and taken off only if it has not.
  CHARAS_INLINE void softmax(const int32_t* scores, float unit, int64_t count, int32_t* shares) const {
    const int64_t last = whole_panels(count) - kPanel;
    float* const powers = powers_[0];
    const float* const is_key = is_key_[0];
    const auto score = [=](int64_t c) {
      return Halves::are_integers ? Halves::load_sums(scores + c) * unit : Halves::load_sums(scores + c);
    };
    const auto exponentiate = [=](auto shifted) CHARAS_INLINED {
      V sum = 0.f;
      for (int64_t c = 0; c < count; c += V::size) {
        V power = rough_power_of_two(shifted(c));
        if (c >= last) power = power * V::load(is_key + c, V::size);
        power.store(powers + c, V::size), sum = sum + power;
      }
      return sum.sum();
    };
    float sum = exponentiate(score);
    if (!(sum > 0x1p-80f && sum < 0x1p100f)) {
      for (int64_t c = 0; c < count; c += V::size) score(c).store(powers + c, V::size);
      float largest = powers[0];
      for (int64_t c = 1; c < count; ++c) largest = powers[c] > largest ? powers[c] : largest;
      sum = exponentiate([=](int64_t c) { return score(c) - largest; });
    }
    const float share = kLevels / sum;
    const auto own = [=](int64_t c) { return c < count ? V::load(powers + c, V::size) * share : V(0.f); };
    for (int64_t c = 0; c < count; c += kPanel) store_lanes(shares + c / 2, Halves::pair(own(c), own(c + V::size)));
  }
};

}  // namespace
}  // namespace charas
