// All that the int8 engine computes between its matrix products, which are ONNX Runtime's.
//
// Each kernel runs on the calling thread, and a row's result depends on that row alone, or in `attend` on its segment.
// The sources are compiled once for each instruction set, under the rules at the top of cpu/kernels.h.
#pragma once

#include "cpu/kernels.h"

namespace charas::int8 {

// Row i starts `i * stride` elements after `data`, and its elements are adjacent.
template <class T>
struct View {
  T* data;
  int64_t rows, columns, stride;
};
using In = View<const float>;
using Out = View<float>;

// Group i is `members[offsets[i]]` up to `members[offsets[i + 1]]`. The bindings have checked every index.
struct Groups {
  const int64_t *members, *offsets;
  int64_t count;
};

// A dense layer's input. x is first evened out as `x * intake[0] + intake[1]`, which is `step * bytes + least`.
struct Quantised {
  In intake;            // [2, columns]
  View<uint8_t> bytes;  // [rows, columns]
  Out ranges;           // [rows, 2]: step, least
};

// A dense layer's output: `step * sums * terms[0] + least * terms[1] + terms[2]`.
struct Product {
  View<const int32_t> sums;  // [rows, columns]
  In ranges;                 // [rows, 2], of the input
  In terms;                  // [3, columns]: the weights' scale, their sum, and the bias
};

template <InstructionSet>
struct Kernels {
  static void quantise(In x, Quantised y);
  static void dequantise(Product x, Out y);
  static void gelu_quantise(Product x, Quantised y);

  // `affine` is [2, columns]: the weight and the bias.
  static void norm(In x, In affine, float eps, Out y);
  static void add_norm(Product x, In affine, float eps, Out residual);  // in place

  // x holds queries, keys and values side by side, and the queries are scaled so that softmax takes powers of 2.
  static void attend(Product x, Groups segments, int64_t heads, Out y);

  // Each group's weighted sum of rows of x; without weights, their mean.
  static void mix(In x, Groups groups, const float* weights, Out y);
  // Eq. 10, but for the prior's second layer: `characters[spellings] * attended`, the same for `recurrent`, and a GELU.
  static void fuse(In characters, const int64_t* spellings, In attended, In recurrent, In prior, Out y);
};

}  // namespace charas::int8
