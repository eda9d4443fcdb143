// The int8 engine's arithmetic. A row's result depends on that row alone, or in attention on its segment, and never on
// the number of threads.
//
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

// Group i is `members[offsets[i]]` up to `members[offsets[i + 1]]`, or with no members, that run of rows. The
// bindings have checked every index.
struct Groups {
  const int64_t *members, *offsets;
  int64_t count;
};

// A dense layer's inputs and outputs are padded with zeros to a multiple of this.
CHARAS_SHARED int64_t padded(int64_t size) { return (size + 63) / 64 * 64; }

// A Linear layer in 8 bits. A row x is first evened out as `x * factor + shift`, and then rounded on a range of its own
// to `step * bytes + least`. The output is `step * (bytes @ weights) * scale + least * total + bias`.
struct Dense {
  int64_t inputs, outputs;
  const float *factor, *shift, *scale, *total, *bias;
  const int8_t* panels;  // [outputs / panel, inputs / 4, panel, 4], for a `panel` of `Kernels::panel()` outputs

  // With no panels, `multiply(library, bytes, sums)` takes the product. It may throw.
  void (*multiply)(void* library, View<const uint8_t> bytes, View<int32_t> sums);
  void* library;
};

struct Norm {
  const float *weight, *bias;
  float eps;
};

struct Layer {
  Dense attention;  // Queries, keys and values, side by side. The queries are scaled so that softmax takes powers of 2.
  Dense merge, widen, narrow;
  Norm merged, narrowed;
};

struct Encoder {
  View<const uint16_t> pieces;  // in fp16
  In positions, types;
  Norm embedded;
  const Layer* layers;
  int64_t depth, heads;
};

// Each piece's rows in the encoder's three tables.
struct Pieces {
  const int64_t *ids, *positions, *types;
  Groups segments;
};

// A module that is switched off has no rows, or no layers.
struct Head {
  int64_t size;
  Dense first;
  Forwards ops;

  In gates;
  int64_t slices;

  In recurrences;  // each layer's u
  const Norm* norms;
  const Dense* projections;  // of the layers after the first, as is `graph`

  int64_t graph_layers;
  const Dense* graph;
  In nodes, edges;                      // [symbol * place, size]; [step * place * symbol, the later symbol]
  View<const uint8_t> common;           // the spellings whose vectors are known
  View<const uint16_t> common_vectors;  // in fp16
  bool is_gated;
};

// What the head reads besides the word vectors: see PackedTexts.
struct Passages {
  Groups words, sources;
  const float* source_weights;
  View<const uint8_t> spellings;  // with zeros after each
  const int64_t *lengths, *word_spellings;
};

template <InstructionSet>
struct Kernels {
  static int64_t panel();

  // Each word's vector, the mean of its pieces' (Eq. 1).
  static void encode(const Encoder& encoder, Pieces pieces, Groups words, int threads, Out y);
  // Each word's fused vector, with the prior's hidden layer in the prior's place.
  static void fuse(const Head& head, In words, const Passages& passages, Out y);

  static void dense(const Dense& layer, In x, Out y);
  // Each group's weighted sum of rows of x; without weights, their mean.
  static void mix(In x, Groups groups, const float* weights, Out y);
};

}  // namespace charas::int8
