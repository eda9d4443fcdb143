// The head, from the word vectors to each word's fused vector (Eq. 2-10). engines/int8/conversion.py has folded its
// constant work: one product serves the three layers that read the word vectors, and words are mixed after it.
#include "row.h"

namespace charas {
namespace {

using int8::Head, int8::In, int8::Out, int8::Passages;
using K = int8::Kernels<kCompiling>;

constexpr double kSlope = 0.01, kEps = 1e-5;  // the defaults of char_graph and slice_attention

class Table {
 public:
  Table(int64_t rows, int64_t columns) : room_(1, rows * columns), view_{room_[0], rows, columns, columns} {}

  float* operator[](int64_t row) const { return row_of(view_, row); }
  operator Out() const { return view_; }
  operator In() const { return {view_.data, view_.rows, view_.columns, view_.stride}; }

 private:
  const Scratch<float> room_;
  const Out view_;
};

Matrix matrix(In x) { return {const_cast<float*>(x.data), Dtype::float32, x.rows, x.columns, x.stride}; }

Matrix offsets_of(int8::Groups groups) {
  return {const_cast<int64_t*>(groups.offsets), Dtype::int64, 1, groups.count + 1, groups.count + 1};
}

In columns_of(In x, int64_t first, int64_t count) { return {x.data + first, x.rows, count, x.stride}; }

void norm(In x, int8::Norm own, Out y) {
  for (int64_t row = 0; row < x.rows; ++row)
    for_each_block<float, 4>({0, x.columns}, normed(row_of(x, row), x.columns, own, row_of(y, row)));
}

// Eq. 5-7, from the first layer's projected input.
void recur(const Head& head, In projected, const Passages& passages, const Table& state) {
  const int64_t words = projected.rows, size = head.size;
  const Table x(words, size), y(words, size);
  const auto scan = [&](int64_t layer, const Table& to) {
    const In u{row_of(head.recurrences, layer), 1, size, size};
    head.ops.bi_indrnn(1, matrix(x), matrix(u), offsets_of(passages.words), matrix(to), 2);
  };
  K::mix(projected, passages.sources, passages.source_weights, x);
  scan(0, state);
  for (int64_t layer = 1; layer < head.recurrences.rows; ++layer) {
    norm(state, head.norms[layer - 1], y);
    K::dense(head.projections[layer - 1], y, x);
    scan(layer, y);
    for_each_block<float, 4>({0, words * size}, [to = state[0], from = y[0]](int64_t c, auto lanes) {
      add_to(to + c, load(from + c, lanes), lanes);
    });
  }
  norm(state, head.norms[head.recurrences.rows - 1], state);
}

// Its row among the common spellings, which are sorted and hold no zero; or -1.
int64_t find_common(int8::View<const uint8_t> common, const uint8_t* symbols, int64_t length) {
  if (length && !symbols[length - 1]) return -1;
  for (int64_t low = 0, high = common.rows; low < high;) {
    const int64_t middle = (low + high) / 2;
    const int order = std::memcmp(row_of(common, middle), symbols, common.columns);
    if (!order) return middle;
    order < 0 ? low = middle + 1 : high = middle;
  }
  return -1;
}

// Eq. 8-9. The first layer's input and the edges depend on symbols and positions alone, so they are tables.
void spell(const Head& head, const uint8_t* symbols, const int64_t* offsets, int64_t count, const int64_t* which,
           int64_t stride, const Table& vectors) {
  const int64_t characters = offsets[count], size = head.size, places = head.common.columns;
  const int64_t alphabet = head.edges.columns, window = head.edges.rows / (places * alphabet);
  const Table x(characters, size), y(characters, size), edges(characters, window);
  for (int64_t at = 0; at < count; ++at) {
    const uint8_t* const own = symbols + which[at] * stride;
    for (int64_t row = offsets[at], place = 0; row < offsets[at + 1]; ++row, ++place) {
      std::memcpy(x[row], row_of(head.nodes, own[place] * places + place), sizeof(float) * size);
      for (int64_t k = 0; k < window; ++k) {
        const float* const to_later = row_of(head.edges, (k * places + place) * alphabet + own[place]);
        edges[row][k] = row + k + 1 < offsets[at + 1] ? to_later[own[place + k + 1]] : 0;
      }
    }
  }
  for (int64_t layer = 0; characters && layer < head.graph_layers; ++layer) {
    if (layer) K::dense(head.graph[layer - 1], y, x);
    head.ops.char_graph(1, matrix(x), matrix(edges), offsets_of({nullptr, offsets, count}), matrix(y), kSlope);
  }
  for (int64_t at = 0; at < count; ++at) {
    float* const vector = vectors[which[at]];
    K::mix(y, {nullptr, offsets + at, 1}, nullptr, {vector, 1, size, size});
    for (int64_t c = 0; head.is_gated && c < size; ++c) vector[c] += 1;
  }
}

// Each distinct spelling's vector.
void look_up(const Head& head, const Passages& passages, const Table& vectors) {
  const auto& spellings = passages.spellings;
  const Scratch<int64_t> room(2, spellings.rows + 1);
  int64_t *const rare = room[0], *const offsets = room[1], count = offsets[0] = 0;
  for (int64_t at = 0; at < spellings.rows; ++at) {
    const int64_t row = find_common(head.common, row_of(spellings, at), passages.lengths[at]);
    if (row < 0) {
      rare[count] = at, offsets[count + 1] = offsets[count] + passages.lengths[at], ++count;
      continue;
    }
    const auto* const from = reinterpret_cast<const Float16*>(row_of(head.common_vectors, row));
    for_each_block<float, 4>(
        {0, head.size}, [=, to = vectors[at]](int64_t c, auto lanes) { store(to + c, load(from + c, lanes), lanes); });
  }
  if (count) spell(head, spellings.data, offsets, count, rare, spellings.stride, vectors);
}

}  // namespace

template <InstructionSet set>
void int8::Kernels<set>::fuse(const Head& head, In words, const Passages& passages, Out y) {
  if (!words.rows) return;
  const int64_t size = head.size;
  const bool attends = head.gates.rows, recurs = head.recurrences.rows, spells = head.graph_layers;
  const Table projected(words.rows, head.first.outputs);  // the prior's columns, then SAM's and BIRM's if it has them
  const Table attended(words.rows * attends, size), recurrent(words.rows * recurs, size);
  const Table characters(passages.spellings.rows * spells, size);
  dense(head.first, words, projected);
  if (attends)
    head.ops.slice_attention(1, matrix(columns_of(projected, size, size / 2)), matrix(head.gates),
                             offsets_of(passages.words), matrix(attended), head.slices, kEps);
  if (recurs) recur(head, columns_of(projected, head.first.outputs - size, size), passages, recurrent);
  if (spells) look_up(head, passages, characters);

  // A module that is switched off counts as 1 in its product. If both factors are off, the product is 0.
  const Table absent(2, size);
  float *const no_gate = absent[0], *const no_module = absent[1];
  fill(no_gate, {0, size}, 1.f), fill(no_module, {0, size}, float(spells));
  for (int64_t word = 0; word < words.rows; ++word) {
    const float* const gate = spells ? characters[passages.word_spellings[word]] : no_gate;
    const float* const first = attends ? attended[word] : no_module;
    const float* const second = recurs ? recurrent[word] : no_module;
    const float* const hidden = projected[word];
    float* const to = row_of(y, word);
    for_each_block<float, 2>({0, size}, [=](int64_t c, auto lanes) {
      const auto gates = load(gate + c, lanes);
      store(to + c, gates * load(first + c, lanes), lanes);
      store(to + size + c, gates * load(second + c, lanes), lanes);
      store(to + 2 * size + c, gelu(load(hidden + c, lanes)), lanes);
    });
  }
}

template void int8::Kernels<kCompiling>::fuse(const Head&, In, const Passages&, Out);

}  // namespace charas
