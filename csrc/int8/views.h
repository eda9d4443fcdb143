// NumPy's arrays as the kernels take them, checked so that no kernel leaves one. Only module.cpp includes this.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>

#include "gil.h"
#include "kernels.h"

namespace {

namespace py = pybind11;
using namespace charas::int8;
using Array = const py::array&;
using IndexArray = py::array_t<int64_t, py::array::c_style>;
using Indices = const IndexArray&;

constexpr int64_t kAny = -1;

void require(bool holds, const char* name, const char* fault) {
  if (!holds) throw py::value_error(std::string(name) + " " + fault);
}

template <class T>
View<const T> view(const char* name, const py::handle& given, int64_t rows = kAny, int64_t columns = kAny) {
  require(py::isinstance<py::array_t<T, 0>>(given), name, "is not an array of the right dtype");
  const auto array = py::reinterpret_borrow<py::array>(given);
  require(
      array.ndim() == 2 && (rows == kAny || array.shape(0) == rows) && (columns == kAny || array.shape(1) == columns),
      name, "has the wrong shape");
  constexpr py::ssize_t size = sizeof(T);
  require(!array.size() || ((array.shape(1) == 1 || array.strides(1) == size) && array.strides(0) % size == 0), name,
          "must have adjacent elements in a row");
  return {static_cast<const T*>(array.data()), array.shape(0), array.shape(1), array.strides(0) / size};
}

Groups segments_of(Indices offsets, int64_t total) {
  const int64_t *const at = offsets.data(), count = offsets.size() - 1;
  require(count >= 0 && at[0] == 0 && at[count] == total && std::is_sorted(at, at + count + 1), "offsets",
          "must rise from 0 to the number of rows or members");
  return {nullptr, at, count};
}

const int64_t* rows_below(const char* name, const int64_t* indices, int64_t count, int64_t rows) {
  const auto is_row = [=](int64_t row) { return 0 <= row && row < rows; };
  require(std::all_of(indices, indices + count, is_row), name, "names a row that is not there");
  return indices;
}

Groups groups_of(Indices members, Indices offsets, int64_t rows) {
  Groups groups = segments_of(offsets, members.size());
  groups.members = rows_below("members", members.data(), members.size(), rows);
  return groups;
}

Norm norm_of(const py::handle& affine, int64_t columns, float eps) {
  const In rows = view<float>("a norm", affine, 2, columns);
  return {rows.data, rows.data + rows.stride, eps};
}

// Runs a kernel without the GIL. Its last argument is a new array, which is returned.
template <class Kernel, class... Arguments>
py::array floats(int64_t rows, int64_t columns, Kernel kernel, const Arguments&... arguments) {
  py::array_t<float> y({rows, columns});
  const Out out{y.mutable_data(), rows, columns, columns};
  {
    const charas::WithoutGil released;
    kernel(arguments..., out);
  }
  return y;
}

}  // namespace
