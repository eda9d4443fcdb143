// charas_fast._int8_kernels: a submodule for each instruction set that was built and that this CPU runs.
// Each function checks its NumPy arrays, makes its output, and releases the GIL.
#include "networks.h"

namespace {

using charas::InstructionSet;

template <InstructionSet set>
void bind_if_supported(py::module_& parent, const char* name) {
  if (!charas::is_supported(set)) return;
  using K = Kernels<set>;
  py::module_ module = parent.def_submodule(name);

  module.def("dense_layers", [](const std::vector<DenseParts>& parts) {
    return make_dense_layers(parts, set == InstructionSet::baseline ? 0 : K::panel(), K::dense);
  });
  module.def("encoder", make_encoder<K>);
  module.def("head", make_head<K>);
  module.def("means", [](Array given, Indices members, Indices offsets) {
    const In x = view<float>("x", given);
    const Groups groups = groups_of(members, offsets, x.rows);
    return floats(groups.count, x.columns, K::mix, x, groups, nullptr);
  });
}

}  // namespace

PYBIND11_MODULE(_int8_kernels, module) {
  py::class_<OwnedHead>(module, "Head").def("__call__", &OwnedHead::operator());
  py::class_<OwnedEncoder>(module, "Encoder").def("__call__", &OwnedEncoder::operator());
  py::class_<OwnedDense>(module, "Dense").def("__call__", [](const OwnedDense& own, Array given) {
    const In x = view<float>("x", given, kAny, own.dense.inputs);
    return floats(x.rows, own.dense.outputs, own.apply, own.dense, x);
  });
#ifdef CHARAS_HAS_AMX
  bind_if_supported<InstructionSet::amx>(module, "amx");
#endif
#ifdef CHARAS_HAS_AVX512_VNNI
  bind_if_supported<InstructionSet::avx512_vnni>(module, "avx512_vnni");
#endif
#ifdef CHARAS_HAS_AVX512
  bind_if_supported<InstructionSet::avx512>(module, "avx512");
#endif
#ifdef CHARAS_HAS_AVX2_VNNI
  bind_if_supported<InstructionSet::avx2_vnni>(module, "avx2_vnni");
#endif
#ifdef CHARAS_HAS_AVX2
  bind_if_supported<InstructionSet::avx2>(module, "avx2");
#endif
  bind_if_supported<InstructionSet::baseline>(module, "baseline");
}
