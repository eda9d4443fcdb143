// The CPU kernels. Each op's source is compiled once for each instruction set, and instantiates its part of Kernels.
//
// The linker keeps one copy of an inline function, whichever flags compiled it, so an AVX copy could end up in the
// baseline. Those sources therefore put everything else in an unnamed namespace, and use no function from the C++
// library's headers (std::min, std::vector, ...). tests/ops/test_cpu_builds.py checks their symbols.
#pragma once

#include "arguments.h"

namespace charas {

// Only the int8 engine has kernels for the last three.
enum class InstructionSet { baseline, avx2, avx512, avx2_vnni, avx512_vnni, amx };

// Whether this CPU has the instructions, and the operating system saves their registers.
bool is_supported(InstructionSet set);

template <InstructionSet>
struct Kernels {
  using Launch = int;  // torch's thread count

  static void add_norm_forward(int threads, Matrix x, Matrix residual, Matrix weight, Matrix bias, Matrix y,
                               double eps);
  static void add_norm_backward(int threads, Matrix grad_y, Matrix x, Matrix residual, Matrix weight, Matrix grad_sum,
                                Matrix grad_affine, double eps);

  static void bi_indrnn_forward(int threads, Matrix x, Matrix u, Matrix offsets, Matrix y, int directions);
  static void bi_indrnn_backward(int threads, Matrix grad_y, Matrix y, Matrix u, Matrix offsets, Matrix grad_x,
                                 Matrix grad_u, int directions);

  static void char_graph_forward(int threads, Matrix x, Matrix edges, Matrix offsets, Matrix y, double slope);
  static void char_graph_backward(int threads, Matrix grad_y, Matrix y, Matrix x, Matrix edges, Matrix offsets,
                                  Matrix grad_x, Matrix grad_edges, double slope);

  static void slice_attention_forward(int threads, Matrix x, Matrix gates, Matrix offsets, Matrix y, int64_t slices,
                                      double eps);
  static void slice_attention_backward(int threads, Matrix grad_y, Matrix x, Matrix gates, Matrix offsets,
                                       Matrix grad_x, Matrix grad_gates, int64_t slices, double eps);
};

// What the int8 engine's extension borrows, in a capsule of this name.
struct Forwards {
  static constexpr const char* kName = "charas_fast.forwards";

  decltype(&Kernels<InstructionSet::baseline>::bi_indrnn_forward) bi_indrnn;
  decltype(&Kernels<InstructionSet::baseline>::char_graph_forward) char_graph;
  decltype(&Kernels<InstructionSet::baseline>::slice_attention_forward) slice_attention;
};

}  // namespace charas
