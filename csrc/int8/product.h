// A dense layer's product. Each tile goes to the next step as floats while it is in the first-level cache.
#pragma once

#include "row.h"

namespace charas {
namespace {

constexpr Whole<float, 2> kPanelLanes;
using PanelRow = Block<float, 2>;

// In place of std::unique_ptr, which these sources may not use.
template <class T>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  ~Owned() { delete own_; }

  template <class... Arguments>
  const T& make(const Arguments&... arguments) {  // at most once
    return *(own_ = new T(arguments...));
  }
  const T& operator*() const { return *own_; }

 private:
  const T* own_ = nullptr;
};

// If the layer has panels, making one neither reads x nor allocates, so every thread of a team may.
class Product {
 public:
  Product(const int8::Dense& layer, Quantised x, int64_t rows) : layer_(layer), x_(x), rows_(rows) {
    if (layer.panels) return;
    const Rows<int32_t> sums = library_sums_.make(rows, int8::padded(layer.outputs)).from(0);
    layer.multiply(layer.library, {reinterpret_cast<uint8_t*>(x.lanes[0]), rows, layer.inputs, 4 * x.lanes.stride},
                   {sums.data, rows, layer.outputs, sums.stride});
  }

  int64_t panels() const { return ceil_div(layer_.outputs, kPanel); }

  // Calls `finish(row, column, values)` for each row of these panels. Outputs past the layer's last are 0.
  template <class Finish>
  void for_each(Span panels, Finish finish) const {
    const auto hand_on = [=, ranges = x_.ranges, scale = layer_.scale, total = layer_.total, bias = layer_.bias](
                             const int32_t* sums, int64_t row, int64_t column) {
      const PanelRow values{integers_as_floats(load_lanes(sums)), integers_as_floats(load_lanes(sums + V::size))};
      const auto base =
          multiply_add(ranges[row][1], load(total + column, kPanelLanes), load(bias + column, kPanelLanes));
      finish(row, column, multiply_add(values * ranges[row][0], load(scale + column, kPanelLanes), base));
    };
#ifdef CHARAS_X86
    if (layer_.panels) return multiply(panels, hand_on);
#endif
    for (int64_t row = 0; row < rows_; ++row)
      for (int64_t column = panels.begin * kPanel; column < panels.end * kPanel; column += kPanel)
        hand_on((*library_sums_)[row] + column, row, column);
  }

 private:
  const int8::Dense& layer_;
  const Quantised x_;
  const int64_t rows_;
  Owned<Scratch<int32_t>> library_sums_;

#ifdef CHARAS_X86
  // Each tile is handed on while the next is multiplied.
  template <class HandOn>
  CHARAS_INLINE void multiply(Span panels, HandOn hand_on) const {
    alignas(64) int32_t room[2][kTileRows * kPanel];
    const int64_t depth = int8::padded(layer_.inputs) / 4, rows = rows_;
    const int64_t rows_a_step = ceil_div(min(rows, kTileRows) * 16, depth);
    const Rows<const int32_t> lanes{x_.lanes.data, x_.lanes.stride};
    const auto* const weights = reinterpret_cast<const int32_t*>(layer_.panels);

    const int32_t* waiting = nullptr;
    int64_t row = 0, end = 0, column = 0, turn = 0;
    const auto hand_on_until = [&](int64_t last) CHARAS_INLINED {
      for (; row < last; ++row, waiting += kPanel) hand_on(waiting, row, column);
    };
    for (int64_t panel = panels.begin; panel < panels.end; ++panel)
      for (int64_t first = 0; first < rows; first += kTileRows, turn ^= 1) {
        const int64_t count = min(rows - first, kTileRows);
        multiply_tile<Bytes>(lanes.from(first), count, weights + panel * depth * kPanel, depth, {room[turn], kPanel},
                             [&]() CHARAS_INLINED { hand_on_until(min(row + rows_a_step, end)); });
        hand_on_until(end);
        waiting = room[turn], row = first, end = first + count, column = panel * kPanel;
      }
    hand_on_until(end);
  }
#endif
};

}  // namespace
}  // namespace charas
