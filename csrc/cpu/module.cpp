// charas_fast._cpu_kernels: a submodule of kernels for each instruction set that was built and that this CPU runs.
#include "bindings.h"
#include "kernels.h"

namespace {

using charas::InstructionSet;

template <InstructionSet set>
void bind_if_supported(pybind11::module_& module, const char* name) {
  if (!charas::is_supported(set)) return;
  pybind11::module_ submodule = module.def_submodule(name);
  using K = charas::Kernels<set>;
  charas::bind_kernels<K, /*is_on_host=*/true>(submodule);
  static const charas::Forwards forwards{K::bi_indrnn_forward, K::char_graph_forward, K::slice_attention_forward};
  submodule.attr("forwards") = pybind11::capsule(&forwards, forwards.kName);
}

}  // namespace

PYBIND11_MODULE(_cpu_kernels, module) {
#ifdef CHARAS_HAS_AVX512
  bind_if_supported<InstructionSet::avx512>(module, "avx512");
#endif
#ifdef CHARAS_HAS_AVX2
  bind_if_supported<InstructionSet::avx2>(module, "avx2");
#endif
  bind_if_supported<InstructionSet::baseline>(module, "baseline");
#ifdef _OPENMP
  module.attr("openmp") = true;
#else
  module.attr("openmp") = false;
#endif
}
