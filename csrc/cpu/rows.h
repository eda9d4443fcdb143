// Typed views of the arguments, and scratch space.
#pragma once

#include <new>

#include "kernels.h"
#include "simd/block.h"

namespace charas {
namespace {

constexpr InstructionSet kCompiling = InstructionSet::CHARAS_INSTRUCTION_SET;

constexpr int64_t kCacheLine = 64;

constexpr int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t length(Span span) { return span.end - span.begin; }

// Calls `kernel` with a value of the element type.
template <class Kernel>
void with_element_type(const Matrix& matrix, Kernel kernel) {
  switch (matrix.dtype) {
    case Dtype::float32: return kernel(float{});
    case Dtype::float64: return kernel(double{});
    case Dtype::bfloat16: return kernel(BFloat16{});
    case Dtype::float16: return kernel(Float16{});
    default: throw std::invalid_argument("x must have a floating-point dtype");
  }
}

template <class T>
struct Rows {
  T* data;
  int64_t stride;

  Rows(T* first, int64_t distance) : data(first), stride(distance) {}
  Rows(const Matrix& matrix) : Rows(static_cast<T*>(matrix.data), matrix.stride) {}

  CHARAS_INLINE T* operator[](int64_t row) const { return data + row * stride; }
  CHARAS_INLINE Rows from(int64_t row) const { return {(*this)[row], stride}; }

  // Asks for the elements that `load((*this)[row] + column, lanes)` would read. It is a hint and never faults, so the
  // row need not exist; its address is an integer, since forming that pointer would be undefined.
  template <class Lanes>
  CHARAS_INLINE void prefetch([[maybe_unused]] int64_t row, [[maybe_unused]] int64_t column, Lanes) const {
#ifdef __GNUC__
    const uintptr_t address = uintptr_t(data) + uintptr_t(row * stride + column) * sizeof(T);
    constexpr int bytes = sizeof(typename Lanes::Values) / sizeof(RealOf<T>) * sizeof(T);
    for (int byte = 0; byte < bytes; byte += kCacheLine) __builtin_prefetch(reinterpret_cast<void*>(address + byte));
#endif
  }
};

// Uninitialised rows that share no cache line. Made before the threads start, since no exception may leave them.
template <class Real>
class Scratch {
 public:
  Scratch(int64_t rows, int64_t columns)
      : stride_(ceil_div(columns, kPerLine) * kPerLine),
        data_(static_cast<Real*>(operator new(sizeof(Real) * rows * stride_, kAlignment))) {}
  Scratch(const Scratch&) = delete;
  ~Scratch() { operator delete(data_, kAlignment); }

  Real* operator[](int64_t row) const { return data_ + row * stride_; }
  Rows<Real> from(int64_t row) const { return {(*this)[row], stride_}; }

 private:
  static constexpr int64_t kPerLine = kCacheLine / sizeof(Real);
  static constexpr std::align_val_t kAlignment{kCacheLine};
  int64_t stride_;
  Real* data_;
};

}  // namespace
}  // namespace charas
