// charas_fast._int8_kernels: a submodule for each instruction set that was built and that this CPU runs.
// Each function checks its NumPy arrays, makes its output, and releases the GIL.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>

#include "kernels.h"

namespace {

namespace py = pybind11;
using namespace charas::int8;
using charas::InstructionSet;
using Array = const py::array&;
using Indices = const py::array_t<int64_t, py::array::c_style>&;

constexpr int64_t kAny = -1;

void require(bool holds, const char* name, const char* fault) {
  if (!holds) throw py::value_error(std::string(name) + " " + fault);
}

template <class T>
View<const T> view(const char* name, const py::handle& given, int64_t rows = kAny, int64_t columns = kAny) {
  require(py::isinstance<py::array_t<T, 0>>(given), name, "is not an array of the right dtype");
  const auto array = py::reinterpret_borrow<py::array>(given);
  require(array.ndim() == 2 && (rows == kAny || array.shape(0) == rows) &&
              (columns == kAny || array.shape(1) == columns),
          name, "has the wrong shape");
  constexpr py::ssize_t size = sizeof(T);
  require(!array.size() || ((array.shape(1) == 1 || array.strides(1) == size) && array.strides(0) % size == 0), name,
          "must have adjacent elements in a row");
  return {static_cast<const T*>(array.data()), array.shape(0), array.shape(1), array.strides(0) / size};
}

template <class T>
struct Made {
  py::array_t<T> array;
  View<T> view;

  Made(int64_t rows, int64_t columns) : array({rows, columns}), view{array.mutable_data(), rows, columns, columns} {}
};

Product product_of(const py::tuple& parts) {
  require(parts.size() == 3, "a product", "is its sums, ranges and terms");
  const auto sums = view<int32_t>("sums", parts[0]);
  return {sums, view<float>("ranges", parts[1], sums.rows, 2), view<float>("terms", parts[2], 3, sums.columns)};
}

Groups segments_of(Indices offsets, int64_t total) {
  const int64_t *const at = offsets.data(), count = offsets.size() - 1;
  require(count >= 0 && at[0] == 0 && at[count] == total && std::is_sorted(at, at + count + 1), "offsets",
          "must rise from 0 to the number of rows or members");
  return {nullptr, at, count};
}

const int64_t* rows_below(const char* name, Indices indices, int64_t rows) {
  const auto is_row = [=](int64_t row) { return 0 <= row && row < rows; };
  require(std::all_of(indices.data(), indices.data() + indices.size(), is_row), name, "names a row that is not there");
  return indices.data();
}

template <class Kernel, class... Arguments>
void run(Kernel kernel, Arguments... arguments) {
  const py::gil_scoped_release released;
  kernel(arguments...);
}

// Runs a kernel whose last argument is a new array of floats, and returns that.
template <class Kernel, class... Arguments>
py::array floats(int64_t rows, int64_t columns, Kernel kernel, Arguments... arguments) {
  const Made<float> y(rows, columns);
  run(kernel, arguments..., y.view);
  return y.array;
}

template <class Kernel, class Input>
py::tuple quantised(int64_t rows, int64_t columns, Kernel kernel, Input x, Array intake) {
  const Made<uint8_t> bytes(rows, columns);
  const Made<float> ranges(rows, 2);
  run(kernel, x, Quantised{view<float>("intake", intake, 2, columns), bytes.view, ranges.view});
  return py::make_tuple(bytes.array, ranges.array);
}

// An array as _cpu_kernels takes it: see Matrix in arguments.h.
py::tuple as_matrix(Array array) {
  const auto fields = [&](charas::Dtype dtype, int64_t rows, int64_t columns, int64_t stride) {
    return py::make_tuple(reinterpret_cast<uintptr_t>(array.data()), int(dtype), rows, columns, stride);
  };
  if (array.ndim() != 1) {
    const In x = view<float>("a matrix", array);
    return fields(charas::Dtype::float32, x.rows, x.columns, x.stride);
  }
  const bool is_real = py::isinstance<py::array_t<float, py::array::c_style>>(array);
  require(is_real || py::isinstance<py::array_t<int64_t, py::array::c_style>>(array), "a vector",
          "must have adjacent float32 or int64 elements");
  return fields(is_real ? charas::Dtype::float32 : charas::Dtype::int64, 1, array.size(), array.size());
}

template <InstructionSet set>
void bind_if_supported(py::module_& parent, const char* name) {
  if (!charas::is_supported(set)) return;
  using K = Kernels<set>;
  py::module_ module = parent.def_submodule(name);

  module.def("quantise", [](Array given, Array intake) {
    const In x = view<float>("x", given);
    return quantised(x.rows, x.columns, K::quantise, x, intake);
  });
  module.def("dequantise", [](const py::tuple& parts) {
    const Product x = product_of(parts);
    return floats(x.sums.rows, x.sums.columns, K::dequantise, x);
  });
  module.def("gelu_quantise", [](const py::tuple& parts, Array intake) {
    const Product x = product_of(parts);
    return quantised(x.sums.rows, x.sums.columns, K::gelu_quantise, x, intake);
  });
  module.def("norm", [](Array given, Array affine, float eps) {
    const In x = view<float>("x", given);
    return floats(x.rows, x.columns, K::norm, x, view<float>("affine", affine, 2, x.columns), eps);
  });
  module.def("add_norm", [](const py::tuple& parts, Array affine, float eps, py::array residual) {
    const Product x = product_of(parts);
    const In state = view<float>("residual", residual, x.sums.rows, x.sums.columns);
    run(K::add_norm, x, view<float>("affine", affine, 2, state.columns), eps,
        Out{static_cast<float*>(residual.mutable_data()), state.rows, state.columns, state.stride});
  });
  module.def("attend", [](const py::tuple& parts, Indices offsets, int64_t heads) {
    const Product x = product_of(parts);
    require(heads > 0 && x.sums.columns % (3 * heads) == 0, "heads", "must divide the width");
    return floats(x.sums.rows, x.sums.columns / 3, K::attend, x, segments_of(offsets, x.sums.rows), heads);
  });
  module.def("mix", [](Array given, Indices members, Indices offsets, const py::object& weights) {
    const In x = view<float>("x", given);
    Groups groups = segments_of(offsets, members.size());
    groups.members = rows_below("members", members, x.rows);
    const float* const shares = weights.is_none() ? nullptr : view<float>("weights", weights, 1, members.size()).data;
    return floats(groups.count, x.columns, K::mix, x, groups, shares);
  });
  module.def("fuse", [](Array characters, Indices spellings, Array attended, Array recurrent, Array hidden) {
    const In prior = view<float>("prior", hidden, spellings.size());
    const In table = view<float>("characters", characters, kAny, prior.columns);
    return floats(prior.rows, 3 * prior.columns, K::fuse, table, rows_below("spellings", spellings, table.rows),
                  view<float>("attended", attended, prior.rows, prior.columns),
                  view<float>("recurrent", recurrent, prior.rows, prior.columns), prior);
  });
}

}  // namespace

PYBIND11_MODULE(_int8_kernels, module) {
  module.def("as_matrix", as_matrix);
#ifdef CHARAS_HAS_AVX512
  bind_if_supported<InstructionSet::avx512>(module, "avx512");
#endif
#ifdef CHARAS_HAS_AVX2
  bind_if_supported<InstructionSet::avx2>(module, "avx2");
#endif
  bind_if_supported<InstructionSet::baseline>(module, "baseline");
}
