// charas_fast._int8_kernels: a submodule for each instruction set that was built and that this CPU runs.
// Each function checks its NumPy arrays, makes its output, and releases the GIL.
#include <pybind11/stl.h>

#include <optional>

#include "dense_layers.h"

namespace {

using charas::InstructionSet;

template <class Kernel, class... Arguments>
py::array floats(int64_t rows, int64_t columns, Kernel kernel, const Arguments&... arguments) {
  py::array_t<float> y({rows, columns});
  const Out out{y.mutable_data(), rows, columns, columns};
  {
    const py::gil_scoped_release released;
    kernel(arguments..., out);
  }
  return y;
}

Norm norm_of(const py::handle& affine, int64_t columns, float eps) {
  const In rows = view<float>("a norm", affine, 2, columns);
  return {rows.data, rows.data + rows.stride, eps};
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

// An encoder, and all that its pointers lead into.
struct OwnedEncoder {
  std::vector<py::object> kept;
  std::vector<Layer> layers;
  Encoder encoder;
  std::optional<int64_t> skipped;  // RoBERTa counts positions from its padding piece's id, and passes over that piece.
  void (*encode)(const Encoder&, Pieces, Groups, int, Out);

  py::array operator()(Indices ids, Indices offsets, const std::optional<IndexArray>& types, Indices members,
                       Indices word_offsets, int threads) const {
    const int64_t count = ids.size();
    require(count > 0 && threads > 0 && (!types || types->size() == count), "a batch", "needs pieces, their types, and a thread");
    const Groups segments = segments_of(offsets, count);
    std::vector<int64_t> positions(count), zeros(types ? 0 : count);
    for (int64_t at = 0; at < segments.count; ++at)
      for (int64_t piece = segments.offsets[at], last = skipped.value_or(-1); piece < segments.offsets[at + 1]; ++piece)
        positions[piece] = ids.data()[piece] == skipped ? *skipped : ++last;
    const Pieces pieces{rows_below("ids", ids.data(), count, encoder.pieces.rows),
                        rows_below("a position", positions.data(), count, encoder.positions.rows),
                        rows_below("types", types ? types->data() : zeros.data(), count, encoder.types.rows), segments};
    const Groups words = groups_of(members, word_offsets, count);
    return floats(words.count, encoder.pieces.columns, encode, encoder, pieces, words, threads);
  }
};

template <class K>
OwnedEncoder make_encoder(Array pieces, Array positions, Array types, const std::vector<py::object>& norms,
                          const std::vector<py::object>& dense, int64_t heads, float eps, std::optional<int64_t> skipped) {
  const auto table = view<uint16_t>("pieces", pieces);
  const int64_t width = table.columns, depth = dense.size() / 4;
  require(heads > 0 && width > 0 && width % heads == 0, "heads", "must divide the width");
  require(depth > 0 && dense.size() % 4 == 0 && int64_t(norms.size()) == 2 * depth + 1, "a layer", "has four products and two norms");
  OwnedEncoder owned{{pieces, positions, types}, {}, {}, skipped, K::encode};
  for (const auto& objects : {norms, dense}) owned.kept.insert(owned.kept.end(), objects.begin(), objects.end());

  const Dense& first = dense[2].cast<const OwnedDense&>().dense;
  const auto layer = [&](int64_t at, int64_t inputs, int64_t outputs) {
    const OwnedDense& own = dense[at].cast<const OwnedDense&>();
    require(own.apply == K::dense && !own.dense.panels == !first.panels, "the layers", "must be packed alike");
    require(own.dense.inputs == inputs && own.dense.outputs == outputs, "a layer", "has the wrong shape");
    return own.dense;
  };
  for (int64_t at = 0, wide = first.outputs; at < depth; ++at)
    owned.layers.push_back({layer(4 * at, width, 3 * width), layer(4 * at + 1, width, width), layer(4 * at + 2, width, wide),
                            layer(4 * at + 3, wide, width), norm_of(norms[2 * at + 1], width, eps), norm_of(norms[2 * at + 2], width, eps)});
  owned.encoder = {table, view<float>("positions", positions, kAny, width), view<float>("types", types, kAny, width),
                   norm_of(norms[0], width, eps), owned.layers.data(), depth, heads};
  return owned;
}

template <InstructionSet set>
void bind_if_supported(py::module_& parent, const char* name) {
  if (!charas::is_supported(set)) return;
  using K = Kernels<set>;
  py::module_ module = parent.def_submodule(name);

  module.def("dense_layers", [](const std::vector<DenseParts>& parts) {
    return make_dense_layers(parts, set == InstructionSet::baseline ? 0 : K::panel(), K::dense);
  });
  module.def("encoder", make_encoder<K>);
  module.def("norm", [](Array given, Array affine, float eps) {
    const In x = view<float>("x", given);
    return floats(x.rows, x.columns, K::norm, x, norm_of(affine, x.columns, eps));
  });
  module.def("mix", [](Array given, Indices members, Indices offsets, const py::object& weights) {
    const In x = view<float>("x", given);
    const Groups groups = groups_of(members, offsets, x.rows);
    const float* const shares = weights.is_none() ? nullptr : view<float>("weights", weights, 1, members.size()).data;
    return floats(groups.count, x.columns, K::mix, x, groups, shares);
  });
  module.def("fuse", [](Array characters, Indices spellings, Array attended, Array recurrent, Array hidden) {
    const In prior = view<float>("prior", hidden, spellings.size());
    const In table = view<float>("characters", characters, kAny, prior.columns);
    return floats(prior.rows, 3 * prior.columns, K::fuse, table, rows_below("spellings", spellings.data(), prior.rows, table.rows),
                  view<float>("attended", attended, prior.rows, prior.columns),
                  view<float>("recurrent", recurrent, prior.rows, prior.columns), prior);
  });
}

}  // namespace

PYBIND11_MODULE(_int8_kernels, module) {
  module.def("as_matrix", as_matrix);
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
