// The head's sums over groups of rows, and its fusion of the modules. Each output row is written once.
#include "row.h"

namespace charas::int8 {

template <InstructionSet set>
void Kernels<set>::mix(In x, Groups groups, const float* weights, Out y) {
  for (int64_t group = 0; group < groups.count; ++group) {
    const int64_t begin = groups.offsets[group], end = groups.offsets[group + 1];
    const float share = 1 / float(max(end - begin, 1));
    float* const to = row_of(y, group);
    for_each_block<float, 8>({0, x.columns}, [=](int64_t c, auto lanes) {
      auto sum = zeros(lanes);
      for (int64_t at = begin; at < end; ++at)
        sum = multiply_add(weights ? weights[at] : share, load(row_of(x, groups.members[at]) + c, lanes), sum);
      store(to + c, sum, lanes);
    });
  }
}

template <InstructionSet set>
void Kernels<set>::fuse(In characters, const int64_t* spellings, In attended, In recurrent, In prior, Out y) {
  const int64_t size = prior.columns;
  for (int64_t word = 0; word < y.rows; ++word) {
    const float *const gate = row_of(characters, spellings[word]), *const hidden = row_of(prior, word);
    const float *const first = row_of(attended, word), *const second = row_of(recurrent, word);
    float* const to = row_of(y, word);
    for_each_block<float, 2>({0, size}, [=](int64_t c, auto lanes) {
      const auto gates = load(gate + c, lanes);
      store(to + c, gates * load(first + c, lanes), lanes);
      store(to + size + c, gates * load(second + c, lanes), lanes);
      store(to + 2 * size + c, gelu(load(hidden + c, lanes)), lanes);
    });
  }
}

template void Kernels<kCompiling>::mix(In, Groups, const float*, Out);
template void Kernels<kCompiling>::fuse(In, const int64_t*, In, In, In, Out);

}  // namespace charas::int8
