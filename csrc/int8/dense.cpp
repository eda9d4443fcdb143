// What comes before and after a matrix product. A row stays in the first-level cache through all of a kernel's steps.
#include "row.h"

namespace charas::int8 {

template <InstructionSet set>
void Kernels<set>::quantise(In x, Quantised y) {
  const Scratch<float> evened(1, x.columns);
  for (int64_t row = 0; row < x.rows; ++row)
    quantise_row(row_of(x, row), [](const auto& values) { return values; }, evened[0], y, row);
}

template <InstructionSet set>
void Kernels<set>::dequantise(Product x, Out y) {
  for (int64_t row = 0; row < y.rows; ++row) dequantise_row(x, row, row_of(y, row));
}

template <InstructionSet set>
void Kernels<set>::gelu_quantise(Product x, Quantised y) {
  const Scratch<float> values(1, x.sums.columns);
  for (int64_t row = 0; row < x.sums.rows; ++row) {
    dequantise_row(x, row, values[0]);
    quantise_row(values[0], [](const auto& block) { return gelu(block); }, values[0], y, row);
  }
}

template <InstructionSet set>
void Kernels<set>::norm(In x, In affine, float eps, Out y) {
  for (int64_t row = 0; row < x.rows; ++row) norm_row(row_of(x, row), affine, eps, row_of(y, row));
}

template <InstructionSet set>
void Kernels<set>::add_norm(Product x, In affine, float eps, Out residual) {
  const Scratch<float> scratch(1, residual.columns);
  float* const sum = scratch[0];
  for (int64_t row = 0; row < residual.rows; ++row) {
    float* const state = row_of(residual, row);
    dequantise_row(x, row, sum);
    for_each_block<float, 4>({0, residual.columns},
                             [=](int64_t c, auto lanes) { add_to(sum + c, load(state + c, lanes), lanes); });
    norm_row(sum, affine, eps, state);
  }
}

template void Kernels<kCompiling>::quantise(In, Quantised);
template void Kernels<kCompiling>::dequantise(Product, Out);
template void Kernels<kCompiling>::gelu_quantise(Product, Quantised);
template void Kernels<kCompiling>::norm(In, In, float, Out);
template void Kernels<kCompiling>::add_norm(Product, In, float, Out);

}  // namespace charas::int8
