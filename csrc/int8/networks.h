// The encoder and the head as Python holds them, checked against each other's parts and against each batch.
// Only module.cpp includes this.
#pragma once

#include <pybind11/stl.h>

#include <optional>

#include "dense_layers.h"

namespace {

template <class K>
const Dense& checked_dense(const py::handle& given, int64_t inputs, int64_t outputs) {
  const OwnedDense& own = given.cast<const OwnedDense&>();
  require(own.apply == K::dense, "a layer", "is for another instruction set");
  require((inputs == kAny || own.dense.inputs == inputs) && own.dense.outputs == outputs, "a layer",
          "has the wrong shape");
  return own.dense;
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
    require(count > 0 && threads > 0 && (!types || types->size() == count), "a batch",
            "needs pieces, their types, and a thread");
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
                          const std::vector<py::object>& dense, int64_t heads, float eps,
                          std::optional<int64_t> skipped) {
  const auto table = view<uint16_t>("pieces", pieces);
  const int64_t width = table.columns, depth = dense.size() / 4;
  require(heads > 0 && width > 0 && width % heads == 0, "heads", "must divide the width");
  require(depth > 0 && dense.size() % 4 == 0 && int64_t(norms.size()) == 2 * depth + 1, "a layer",
          "has four products and two norms");
  OwnedEncoder owned{{pieces, positions, types}, {}, {}, skipped, K::encode};
  for (const auto& objects : {norms, dense}) owned.kept.insert(owned.kept.end(), objects.begin(), objects.end());

  const Dense& first = dense[2].cast<const OwnedDense&>().dense;
  const auto layer = [&](int64_t at, int64_t inputs, int64_t outputs) {
    const Dense& own = checked_dense<K>(dense[at], inputs, outputs);
    require(!own.panels == !first.panels, "the layers", "must be packed alike");
    return own;
  };
  for (int64_t at = 0, wide = first.outputs; at < depth; ++at)
    owned.layers.push_back({layer(4 * at, width, 3 * width), layer(4 * at + 1, width, width),
                            layer(4 * at + 2, width, wide), layer(4 * at + 3, wide, width),
                            norm_of(norms[2 * at + 1], width, eps), norm_of(norms[2 * at + 2], width, eps)});
  owned.encoder = {table,
                   view<float>("positions", positions, kAny, width),
                   view<float>("types", types, kAny, width),
                   norm_of(norms[0], width, eps),
                   owned.layers.data(),
                   depth,
                   heads};
  return owned;
}

struct OwnedHead {
  py::dict kept;
  std::vector<Norm> norms;
  std::vector<Dense> projections, graph;
  Head head;
  void (*fuse)(const Head&, In, const Passages&, Out);

  py::array operator()(Array vectors, Indices passage_offsets, Indices sources, Indices source_offsets, Array weights,
                       Array symbols, Indices lengths, Indices word_spellings) const {
    const In words = view<float>("words", vectors, word_spellings.size(), head.first.inputs);
    const auto spellings =
        view<uint8_t>("spellings", symbols, lengths.size(), head.graph_layers ? head.common.columns : kAny);
    for (int64_t row = 0; head.graph_layers && row < spellings.rows; ++row) {
      const uint8_t* const own = spellings.data + row * spellings.stride;
      require(*std::max_element(own, own + spellings.columns) < head.edges.columns, "a spelling",
              "has an unknown symbol");
    }
    const Passages passages{segments_of(passage_offsets, words.rows),
                            groups_of(sources, source_offsets, words.rows),
                            view<float>("weights", weights, 1, sources.size()).data,
                            spellings,
                            rows_below("a length", lengths.data(), spellings.rows, spellings.columns + 1),
                            rows_below("word_spellings", word_spellings.data(), words.rows, spellings.rows)};
    require(!head.recurrences.rows || passages.sources.count == words.rows, "sources",
            "must have a group for each word");
    return floats(words.rows, 3 * head.size, fuse, head, words, passages);
  }
};

// `parts` has an entry for each field of Head that the model's modules need. It is kept, and must not change.
template <class K>
OwnedHead make_head(const py::capsule& ops, int64_t size, const py::dict& parts) {
  require(ops.name() && std::string(ops.name()) == charas::Forwards::kName, "ops",
          "must be the cpu back end's forwards");
  const bool attends = parts.contains("gates"), recurs = parts.contains("recurrences");
  OwnedHead owned{parts, {}, {}, {}, {}, K::fuse};
  Head& head = owned.head;
  head.size = size, head.ops = *ops.get_pointer<charas::Forwards>();
  head.first = checked_dense<K>(parts["first"], kAny, size + size / 2 * attends + size * recurs);
  const auto square_layers = [&](const char* name, std::vector<Dense>& layers) {
    for (const py::handle layer : parts[name]) layers.push_back(checked_dense<K>(layer, size, size));
    return layers.data();
  };
  require(size % 2 == 0, "size", "must be even");
  if (attends) {
    head.gates = view<float>("gates", parts["gates"], 4, size / 2), head.slices = parts["slices"].cast<int64_t>();
    require(head.slices > 0 && size / 2 % head.slices == 0, "slices", "must divide the channels");
    require(head.gates.stride == size / 2, "gates", "must be contiguous");
  }
  if (recurs) {
    head.projections = square_layers("projections", owned.projections);
    head.recurrences = view<float>("recurrences", parts["recurrences"], owned.projections.size() + 1, size);
    for (const py::handle affine : parts["norms"]) owned.norms.push_back(norm_of(affine, size, 1e-5f));
    require(int64_t(owned.norms.size()) == head.recurrences.rows, "norms", "must be one for each layer");
    head.norms = owned.norms.data();
  }
  if (parts.contains("graph")) {
    head.graph = square_layers("graph", owned.graph), head.graph_layers = owned.graph.size() + 1;
    head.common = view<uint8_t>("common", parts["common"]), head.edges = view<float>("edges", parts["edges"]);
    head.common_vectors = view<uint16_t>("common_vectors", parts["common_vectors"], head.common.rows, size);
    head.nodes = view<float>("nodes", parts["nodes"], head.common.columns * head.edges.columns, size);
    require(head.nodes.rows && head.edges.rows % head.nodes.rows == 0, "edges", "has the wrong shape");
    head.is_gated = parts["is_gated"].cast<bool>();
  }
  return owned;
}

}  // namespace
