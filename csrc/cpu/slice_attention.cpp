// y = cat(x * σ(g0 * mean + g1), x * σ(g2 * GN(x) + g3)) on each segment (Eq. 3-4).
//
// Layout: x and grad_x are [rows, C], y and grad_y [rows, 2C], gates [4, C]; a slice is C / slices adjacent channels.
// Owners: a thread owns all rows of some slices of a segment (a tile); grad_gates is summed from a copy each.
// Each slice's statistics are spread over its channels, so the loops over rows run across the slices' borders in whole
// vectors. A tile is read from memory once, and its later passes find it in the cache.
#include "pages.h"
#include "parallel.h"
#include "simd/sigmoid.h"

namespace charas {
namespace {

constexpr int kVectors = 4;
constexpr int kVectorsBackward = 2;  // more would not fit in registers
constexpr int64_t kChunk = 48;       // rows whose moments are taken together
constexpr int64_t kAhead = 2;        // rows to prefetch by
constexpr int64_t kBand = 4;         // rows that the backward pass takes together, and prefetches by
constexpr int64_t kCost = 2;         // an element's work, against the other ops'

// A tile's rows of scratch, with one value a channel.
enum PerChannel {
  kMean,
  kSquares,  // Σ (x - mean)²
  kGate,     // σ(g0 * mean + g1)
  kCentre,   // GN(x) = (x - centre) * rstd
  kRstd,
  kGain,   // g2 * rstd
  kSumAx,  // tile_backward explains the rest
  kSumZ,
  kSumZd,
  kShift,
  kTilt,
  kScratchRows
};

template <class T>
struct Tile {
  using Real = RealOf<T>;

  Span rows, channels;
  int64_t width, columns;  // of a slice, and of x
  Rows<const T> x;
  Rows<const Real> gates;
  Rows<Real> scratch;

  CHARAS_INLINE Real* operator[](PerChannel name) const { return scratch[name]; }

  // Fills each slice of `name` with `finish` of the sum of `term(channel, lanes)` over the slice.
  template <class Term, class Finish>
  void reduce_slices(PerChannel name, Term term, Finish finish) const {
    for (Span slice{channels.begin, 0}; slice.begin < channels.end; slice.begin = slice.end) {
      slice.end = slice.begin + width;
      Block<Real, 1> sum = 0;
      for_each_block<Real>(slice, [&](int64_t c, auto lanes) { sum = sum + term(c, lanes); });
      fill(scratch[name], slice, Real(finish(sum[0].sum())));
    }
  }

  template <class Lanes>
  CHARAS_INLINE auto at(PerChannel name, int64_t c, Lanes lanes) const {
    return load(scratch[name] + c, lanes);
  }

  // Fetches the rows that follow the tile while the sigmoids keep the core busy.
  template <class Lanes>
  CHARAS_INLINE void prefetch_next(int64_t row, int64_t c, Lanes lanes) const {
    x.prefetch(row + min(length(rows), kChunk), c, lanes);
  }
};

// Leaves each channel's sum in kMean, and fills kSquares. Each chunk takes two passes about its own mean and is merged
// by Chan's formula, which stays accurate when the mean dwarfs the spread.
template <class T, class Real = RealOf<T>>
void channel_moments(const Tile<T> tile) {
  fill(tile[kMean], tile.channels, Real(0));
  fill(tile[kSquares], tile.channels, Real(0));
  for (int64_t before = 0; before < length(tile.rows); before += kChunk) {
    const Rows<const T> x = tile.x.from(tile.rows.begin + before);
    const int64_t count = min(kChunk, length(tile.rows) - before);
    const bool more = before + count < length(tile.rows);
    const Real per_row = 1 / Real(count), per_earlier_row = 1 / Real(max(1, before));
    const Real gap_weight = Real(before * count) / Real(before + count);
    for_each_block<Real, kVectors>(tile.channels, [=](int64_t c, auto lanes) {
      auto sum = zeros(lanes), squares = zeros(lanes);
      for (int64_t row = 0; row < count; ++row) sum = sum + load(x[row] + c, lanes);
      const auto mean = sum * per_row;
      for (int64_t row = 0; row < count; ++row) {
        if (more) x.prefetch(row + kChunk, c, lanes);
        const auto deviation = load(x[row] + c, lanes) - mean;
        squares = multiply_add(deviation, deviation, squares);
      }
      const auto gap = mean - tile.at(kMean, c, lanes) * per_earlier_row;
      add_to(tile[kMean] + c, sum, lanes);
      add_to(tile[kSquares] + c, multiply_add(gap * gap_weight, gap, squares), lanes);
    });
  }
}

// Fills kMean to kGain.
template <class T, class Real = RealOf<T>>
void statistics(const Tile<T> tile, double eps) {
  const Real rows = Real(length(tile.rows)), width = Real(tile.width);
  channel_moments(tile);
  for_each_block<Real, kVectors>(tile.channels, [=](int64_t c, auto lanes) {
    const auto mean = tile.at(kMean, c, lanes) / rows;
    store(tile[kMean] + c, mean, lanes);
    const auto logit = multiply_add(load(tile.gates[0] + c, lanes), mean, load(tile.gates[1] + c, lanes));
    store(tile[kGate] + c, sigmoid(logit), lanes);
  });
  const auto means = [&](int64_t c, auto lanes) { return tile.at(kMean, c, lanes); };
  const auto squares = [&](int64_t c, auto lanes) {  // about the slice's centre
    const auto gap = means(c, lanes) - tile.at(kCentre, c, lanes);
    return multiply_add(gap * rows, gap, tile.at(kSquares, c, lanes));
  };
  tile.reduce_slices(kCentre, means, [&](Real sum) { return sum / width; });
  tile.reduce_slices(kRstd, squares, [&](Real sum) { return 1 / sqrt(sum / (rows * width) + eps); });
  for_each_block<Real>(tile.channels, [=](int64_t c, auto lanes) {
    store(tile[kGain] + c, load(tile.gates[2] + c, lanes) * tile.at(kRstd, c, lanes), lanes);
  });
}

// Calls `step(rows, channel, lanes)` over the tile, a band of rows at a time, so that a step keeps its channels' values
// and sums in registers for several rows.
template <class T, class Step>
CHARAS_INLINE void for_each_patch(const Tile<T>& tile, Step step) {
  for (int64_t first = tile.rows.begin; first < tile.rows.end; first += kBand) {
    const Span rows{first, min(first + kBand, tile.rows.end)};
    for_each_block<RealOf<T>, kVectorsBackward>(tile.channels, [=](int64_t c, auto lanes) { step(rows, c, lanes); });
  }
}

// What some channels' outputs depend on, beside x.
template <class Values>
struct Gating {
  Values gate, centre, gain, bias;

  template <class T, class Lanes>
  CHARAS_INLINE Gating(const Tile<T>& tile, int64_t c, Lanes lanes)
      : gate(tile.at(kGate, c, lanes)),
        centre(tile.at(kCentre, c, lanes)),
        gain(tile.at(kGain, c, lanes)),
        bias(load(tile.gates[3] + c, lanes)) {}

  // σ(g2 * GN(x) + g3), given x - centre
  CHARAS_INLINE Values spatial(const Values& centred) const { return sigmoid(multiply_add(centred, gain, bias)); }
};

template <class T, class Real = RealOf<T>>
void tile_forward(const Tile<T> tile, Rows<T> y) {
  for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row)
    for_each_block<Real, kVectors>(tile.channels, [=](int64_t c, auto lanes) {
      tile.prefetch_next(row, c, lanes);
      y.prefetch(row + kAhead, c, lanes);
      y.prefetch(row + kAhead, tile.columns + c, lanes);
      const auto x = load(tile.x[row] + c, lanes);
      store(y[row] + c, x * tile.at(kGate, c, lanes), lanes);
      const Gating<typename decltype(lanes)::Values> gating(tile, c, lanes);
      store(y[row] + tile.columns + c, x * gating.spatial(x - gating.centre), lanes);
    });
}

// With a and b the halves of grad_y, d = x - centre, s its gate, and z = b * x * s * (1 - s) the gradient of s's logit:
//   grad_x = a * gate + b * s + gain * z     the direct part
//          + shift + tilt * d                through the statistics, from the sums of a * x, z and z * d
template <class Values>
struct Direct {
  Values a, x, d, z, grad_x;
};

template <class T, class Values, class Lanes>
CHARAS_INLINE auto direct_part(const Tile<T>& tile, const Gating<Values>& gating, Rows<const T> grad_y, int64_t row,
                               int64_t c, Lanes lanes) {
  const auto x = load(tile.x[row] + c, lanes), d = x - gating.centre, s = gating.spatial(d);
  const auto a = load(grad_y[row] + c, lanes), bs = load(grad_y[row] + tile.columns + c, lanes) * s;
  const auto z = bs * (x * (1 - s));
  return Direct<Values>{a, x, d, z, multiply_add(gating.gain, z, multiply_add(a, gating.gate, bs))};
}

// From the sums, fills kShift and kTilt and adds to grad_gates.
template <class T, class Real>
void statistics_backward(const Tile<T> tile, Rows<Real> grad_gates) {
  const Real rows = Real(length(tile.rows)), size = rows * Real(tile.width);
  const auto sum_zn = [=](int64_t c, auto lanes) { return tile.at(kSumZd, c, lanes) * tile.at(kRstd, c, lanes); };
  const auto shift = [=](int64_t c, auto lanes) { return tile.at(kGain, c, lanes) * tile.at(kSumZ, c, lanes); };
  const auto tilt = [=](int64_t c, auto lanes) {
    return tile.at(kGain, c, lanes) * sum_zn(c, lanes) * tile.at(kRstd, c, lanes);
  };
  tile.reduce_slices(kShift, shift, [&](Real sum) { return -sum / size; });
  tile.reduce_slices(kTilt, tilt, [&](Real sum) { return -sum / size; });
  for_each_block<Real>(tile.channels, [=](int64_t c, auto lanes) {
    const auto gate = tile.at(kGate, c, lanes), grad_logit = tile.at(kSumAx, c, lanes) * gate * (1 - gate);
    add_to(grad_gates[0] + c, grad_logit * tile.at(kMean, c, lanes), lanes);
    add_to(grad_gates[1] + c, grad_logit, lanes);
    add_to(grad_gates[2] + c, sum_zn(c, lanes), lanes);
    add_to(grad_gates[3] + c, tile.at(kSumZ, c, lanes), lanes);
    add_to(tile[kShift] + c, grad_logit * load(tile.gates[0] + c, lanes) / rows, lanes);
  });
}

template <class T, class Real>
void tile_backward(const Tile<T> tile, Rows<const T> grad_y, Rows<T> grad_x, Rows<Real> grad_gates) {
  // The direct part waits in grad_x for the second pass, unless that would round it: then it is computed twice.
  constexpr bool kept = std::is_same_v<T, Real>;
  for (int sums = kSumAx; sums <= kSumZd; ++sums) fill(tile.scratch[sums], tile.channels, Real(0));
  for_each_patch(tile, [=](Span rows, int64_t c, auto lanes) {
    const Gating<typename decltype(lanes)::Values> gating(tile, c, lanes);
    auto ax = zeros(lanes), z = zeros(lanes), zd = zeros(lanes);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      tile.prefetch_next(row, c, lanes);
      grad_y.prefetch(row + kBand, c, lanes);
      grad_y.prefetch(row + kBand, tile.columns + c, lanes);
      grad_x.prefetch(row + kBand, c, lanes);
      const auto direct = direct_part(tile, gating, grad_y, row, c, lanes);
      ax = multiply_add(direct.a, direct.x, ax);
      z = z + direct.z;
      zd = multiply_add(direct.z, direct.d, zd);
      if constexpr (kept) store(grad_x[row] + c, direct.grad_x, lanes);
    }
    add_to(tile[kSumAx] + c, ax, lanes);
    add_to(tile[kSumZ] + c, z, lanes);
    add_to(tile[kSumZd] + c, zd, lanes);
  });
  statistics_backward(tile, grad_gates);
  for_each_patch(tile, [=](Span rows, int64_t c, auto lanes) {
    const Gating<typename decltype(lanes)::Values> gating(tile, c, lanes);
    const auto tilt = tile.at(kTilt, c, lanes), shift = tile.at(kShift, c, lanes);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const auto d = load(tile.x[row] + c, lanes) - gating.centre;
      const auto direct =
          kept ? load(grad_x[row] + c, lanes) : direct_part(tile, gating, grad_y, row, c, lanes).grad_x;
      store(grad_x[row] + c, direct + multiply_add(tilt, d, shift), lanes);
    }
  });
}

// Calls `visit(tile)` for each tile of one share, with its statistics filled in.
template <class T, class Visit>
void for_each_tile(const Team& team, int share, const Matrix& x, const Matrix& gates, const Matrix& offsets,
                   int64_t slices, double eps, const Scratch<RealOf<T>>& scratch, Visit visit) {
  const int64_t width = x.columns / slices;
  Segments(offsets, x.rows).for_each_tile(team, share, slices, [&](Span rows, Span owned) {
    const Span channels{owned.begin * width, owned.end * width};
    const Tile<T> tile{rows, channels, width, x.columns, x, gates, scratch.from(share * kScratchRows)};
    statistics(tile, eps);
    visit(tile);
  });
}

}  // namespace

template <InstructionSet set>
void Kernels<set>::slice_attention_forward(int threads, Matrix x, Matrix gates, Matrix offsets, Matrix y,
                                           int64_t slices, double eps) {
  with_element_type(x, [&](auto element) {
    using T = decltype(element);
    const Team team(threads, x.rows * x.columns * kCost);
    map_if_fresh<T>(team, y);
    const Scratch<RealOf<T>> scratch(team.shares * kScratchRows, x.columns);
    team.run([&](int share) {
      for_each_tile<T>(team, share, x, gates, offsets, slices, eps, scratch,
                       [&](const Tile<T>& tile) { tile_forward<T>(tile, y); });
    });
  });
}

template <InstructionSet set>
void Kernels<set>::slice_attention_backward(int threads, Matrix grad_y, Matrix x, Matrix gates, Matrix offsets,
                                            Matrix grad_x, Matrix grad_gates, int64_t slices, double eps) {
  with_element_type(x, [&](auto element) {
    using T = decltype(element);
    const Team team(threads, x.rows * x.columns * kCost);
    map_if_fresh<T>(team, grad_x);
    const Scratch<RealOf<T>> scratch(team.shares * kScratchRows, x.columns);
    const PartialSums<RealOf<T>> sums(team, grad_gates);
    team.run([&](int share) {
      const auto own_grad_gates = sums.start(share);
      for_each_tile<T>(team, share, x, gates, offsets, slices, eps, scratch,
                       [&](const Tile<T>& tile) { tile_backward<T>(tile, grad_y, grad_x, own_grad_gates); });
    });
    sums.finish();
  });
}

template struct Kernels<kCompiling>;

}  // namespace charas
