// A dense layer by itself, and sums over groups of rows.
#include "product.h"

namespace charas::int8 {

template <InstructionSet set>
int64_t Kernels<set>::panel() {
  return kPanel;
}

template <InstructionSet set>
void Kernels<set>::dense(const Dense& layer, In x, Out y) {
  [[maybe_unused]] const TileRegisters registers;
  const int64_t block = min(x.rows, kTileRows * (layer.panels ? 2 : 16));
  const QuantisedRoom input(block, x.columns);
  const Scratch<float> scratch(1, padded(x.columns));
  for (int64_t first = 0; first < x.rows; first += block) {
    const int64_t count = min(block, x.rows - first);
    for (int64_t row = 0; row < count; ++row)
      quantise_input(layer, reader_of(row_of(x, first + row)), scratch[0], input.from(row));
    const Product product(layer, input.from(0), count);
    product.for_each({0, product.panels()}, [=](int64_t row, int64_t c, const PanelRow& values) {
      float* const to = row_of(y, first + row) + c;
      values[0].store(to, int(min(y.columns - c, V::size)));
      if (c + V::size < y.columns) values[1].store(to + V::size, int(min(y.columns - c - V::size, V::size)));
    });
  }
}

template <InstructionSet set>
void Kernels<set>::mix(In x, Groups groups, const float* weights, Out y) {
  for (int64_t group = 0; group < groups.count; ++group) {
    const int64_t begin = groups.offsets[group], end = groups.offsets[group + 1];
    const float share = 1 / float(max(end - begin, 1));
    float* const to = row_of(y, group);
    for_each_block<float, 8>({0, x.columns}, [=](int64_t c, auto lanes) {
      auto sum = zeros(lanes);
      for (int64_t at = begin; at < end; ++at)
        sum = multiply_add(weights ? weights[at] : share,
                           load(row_of(x, groups.members ? groups.members[at] : at) + c, lanes), sum);
      store(to + c, sum, lanes);
    });
  }
}

template int64_t Kernels<kCompiling>::panel();
template void Kernels<kCompiling>::dense(const Dense&, In, Out);
template void Kernels<kCompiling>::mix(In, Groups, const float*, Out);

}  // namespace charas::int8
