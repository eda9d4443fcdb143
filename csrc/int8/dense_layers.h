// Lays a model's dense layers out for the kernels, in one block of memory. Only module.cpp includes this.
#pragma once

#ifdef __linux__
#include <sys/mman.h>
#endif

#include <cstring>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "views.h"

namespace {

// The weights `[inputs, outputs]`, or a function that multiplies bytes by them; `[factor, shift]`; `[scale, total,
// bias]`.
using DenseParts = std::tuple<py::object, py::array, py::array>;

struct OwnedDense {
  Dense dense;
  void (*apply)(const Dense&, In, Out);
  std::shared_ptr<char> memory;
  py::object library;
};

// On huge pages, a layer's weights spread evenly over the cache's sets, and take few entries of the TLB.
std::shared_ptr<char> zeroed_memory(size_t bytes) {
  constexpr std::align_val_t huge_page{1 << 21};
  char* const memory = static_cast<char*>(operator new(bytes, huge_page));
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  std::memset(memory, 0, bytes);
  return {memory, [=](char* own) { operator delete(own, huge_page); }};
}

void multiply_in_python(void* library, View<const uint8_t> bytes, View<int32_t> sums) {
  const py::gil_scoped_acquire held;
  const py::handle multiply(static_cast<PyObject*>(library));
  // A copy, since a traceback can keep the array for longer than the bytes last.
  const py::array_t<uint8_t> rows({bytes.rows, bytes.columns}, {bytes.stride, int64_t(1)}, bytes.data);
  const py::object made = multiply(rows);
  const auto found = view<int32_t>("the library's product", made, sums.rows, sums.columns);
  const charas::WithoutGil released;
  for (int64_t row = 0; row < sums.rows; ++row) {
    int32_t* const to = sums.data + row * sums.stride;
    std::fill(std::copy_n(found.data + row * found.stride, sums.columns, to), to + sums.stride, 0);
  }
}

void lay_out_panels(View<const int8_t> weights, int64_t panel, int8_t* panels) {
  const int64_t depth = padded(weights.rows);
  for (int64_t input = 0; input < weights.rows; ++input)
    for (int64_t first = 0; first < weights.columns; first += panel) {
      const int8_t* const from = weights.data + input * weights.stride + first;
      int8_t* const to = panels + first * depth + input / 4 * 4 * panel + input % 4;
      for (int64_t c = 0, count = std::min(panel, weights.columns - first); c < count; ++c) to[4 * c] = from[c];
    }
}

// `panel` is 0 where the kernels have no products of their own.
std::vector<OwnedDense> make_dense_layers(const std::vector<DenseParts>& parts, int64_t panel,
                                          void (*apply)(const Dense&, In, Out)) {
  size_t bytes = 0;
  for (const auto& [weights, intake, terms] : parts) {
    const int64_t inputs = padded(view<float>("intake", intake, 2).columns),
                  outputs = padded(view<float>("terms", terms, 3).columns);
    require(inputs && outputs, "a layer", "has the wrong shape");
    bytes += sizeof(float) * (2 * inputs + 3 * outputs) + (py::isinstance<py::array>(weights) ? inputs * outputs : 0);
  }
  const std::shared_ptr<char> memory = zeroed_memory(bytes);
  char* next = memory.get();
  const auto padded_row = [&](In from, int64_t row) {
    float* const to = reinterpret_cast<float*>(std::exchange(next, next + sizeof(float) * padded(from.columns)));
    std::copy_n(from.data + row * from.stride, from.columns, to);
    return to;
  };

  std::vector<OwnedDense> layers;
  for (const auto& [weights, given_intake, given_terms] : parts) {
    const In intake = view<float>("intake", given_intake), terms = view<float>("terms", given_terms);
    Dense dense{intake.columns,       terms.columns,        padded_row(intake, 0), padded_row(intake, 1),
                padded_row(terms, 0), padded_row(terms, 1), padded_row(terms, 2),  nullptr,
                multiply_in_python,   weights.ptr()};
    if (py::isinstance<py::array>(weights)) {
      require(panel > 0, "the baseline", "needs a library for its products");
      auto* const panels =
          reinterpret_cast<int8_t*>(std::exchange(next, next + padded(dense.inputs) * padded(dense.outputs)));
      lay_out_panels(view<int8_t>("weights", weights, dense.inputs, dense.outputs), panel, panels);
      dense.panels = panels;
    }
    layers.push_back({dense, apply, memory, dense.panels ? py::object() : weights});
  }
  return layers;
}

}  // namespace
