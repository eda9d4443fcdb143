// The encoder's forward pass, on packed rows.
//
// A layer has two halves. Attention takes one head at a time, over all rows. The rest takes a block of rows at a time,
// from the heads' outputs to the next layer's quantised input, so that the wide rows never leave the cache.
#include "attention.h"
#include "team.h"

namespace charas {
namespace {

using int8::Dense, int8::Member, int8::padded;

constexpr int64_t kCachedWeights = 3 << 19;  // bytes that can stay in a core's own cache while blocks pass them

// Calls `work(part)` on parts of 0 to `total` that the team shares, and returns once all are done.
template <class Work>
void share(Member& member, int64_t total, int64_t parts, Work work) {
  parts = min(parts, total);
  for (int64_t part; member.take(parts, part); member.finish())
    work(Span{total * part / parts, total * (part + 1) / parts});
}

// One thread's buffers.
struct Room {
  const Attention attention;
  const Scratch<float> wide, row;
  const QuantisedRoom narrow_input;

  Room(int64_t rows, int64_t longest, int64_t head_size, int64_t block, const Dense& widen)
      : attention(rows, longest, head_size),
        wide(block, padded(widen.outputs) + 16),
        row(1, padded(widen.inputs)),
        narrow_input(block, widen.outputs) {}
};

class Pass {
 public:
  static constexpr int kMostThreads = 8;

  Pass(const int8::Encoder& encoder, int8::Pieces pieces, int threads)
      : encoder_(encoder),
        pieces_(pieces),
        rows_(pieces.segments.offsets[pieces.segments.count]),
        width_(encoder.pieces.columns),
        block_(block_rows(encoder.layers[0], rows_)),
        state_(rows_, padded(width_)),
        attended_(rows_, width_),
        input_(rows_, width_) {
    int64_t longest = 0;
    for (int64_t at = 0; at < pieces.segments.count; ++at)
      longest = max(longest, pieces.segments.offsets[at + 1] - pieces.segments.offsets[at]);
    for (int number = 0; number < threads; ++number)
      rooms_[number].make(rows_, longest, width_ / encoder.heads, block_, encoder.layers[0].widen);
  }

  int8::In states() const { return {state_[0], rows_, width_, state_.from(0).stride}; }

  void run(Member& member) const {
    [[maybe_unused]] const TileRegisters registers;
    const Room& room = *rooms_[member.number];
    const int64_t blocks = ceil_div(rows_, block_);
    share(member, rows_, member.team_size, [&](Span rows) { embed(rows, room); });
    for (int64_t at = 0; at < encoder_.depth; ++at) {
      const Product projections(encoder_.layers[at].attention, input_.from(0), rows_);
      share(member, encoder_.heads, encoder_.heads, [&](Span head) {
        room.attention.attend(projections, width_, head.begin, pieces_.segments, attended_.from(0));
      });
      const auto rows_of = [&](int64_t block) { return Span{block * block_, min((block + 1) * block_, rows_)}; };
      if (blocks < 2 * member.team_size)  // too few to go round, so the team shares each one's columns
        for (int64_t block = 0; block < blocks; ++block) feed_forward(at, rows_of(block), member, *rooms_[0]);
      else
        share(member, blocks, blocks, [&](Span block) {
          Member alone{member.number, 1, nullptr, 0, 0};
          feed_forward(at, rows_of(block.begin), alone, room);
        });
    }
  }

 private:
  const int8::Encoder& encoder_;
  const int8::Pieces pieces_;
  const int64_t rows_, width_, block_;
  const Scratch<float> state_, attended_;
  const QuantisedRoom input_;  // of whichever layer of the encoder's width comes next
  Owned<Room> rooms_[kMostThreads];

  // Weights that come from further away must serve more rows, and so must a call of the library.
  static int64_t block_rows(const int8::Layer& layer, int64_t rows) {
    const int64_t weights = layer.widen.inputs * (layer.widen.inputs + 2 * layer.widen.outputs);
    return min(rows, kTileRows * (!layer.widen.panels ? 16 : weights > kCachedWeights ? 4 : 1));
  }

  void embed(Span rows, const Room& room) const {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const auto* const piece = reinterpret_cast<const Float16*>(row_of(encoder_.pieces, pieces_.ids[row]));
      const float* const position = row_of(encoder_.positions, pieces_.positions[row]);
      const float* const type = row_of(encoder_.types, pieces_.types[row]);
      float* const x = state_[row];
      for_each_block<float, 4>({0, width_}, [=](int64_t c, auto lanes) {
        store(x + c, load(position + c, lanes) + load(piece + c, lanes) + load(type + c, lanes), lanes);
      });
      fill(x, {width_, padded(width_)}, 0.f);
    }
    norm(rows, encoder_.embedded, &encoder_.layers[0].attention, room.row[0]);
  }

  // In place; and if a layer comes next, the rows are quantised as its input.
  void norm(Span rows, int8::Norm norm, const Dense* next, float* scratch) const {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const auto read = normed(state_[row], width_, norm, state_[row]);
      next ? quantise_input(*next, read, scratch, input_.from(row)) : for_each_block<float, 4>({0, width_}, read);
    }
  }

  // All who share the block must be given the same room.
  void feed_forward(int64_t at, Span block, Member& member, const Room& room) const {
    const int8::Layer& layer = encoder_.layers[at];
    const int64_t count = length(block), parts = member.team_size;
    const Rows<float> state = state_.from(block.begin), wide = room.wide.from(0);
    float* const scratch = (*rooms_[member.number]).row[0];
    const auto multiply = [&](const Dense& dense, Quantised x, auto finish) {
      const Product product(dense, x, count);
      share(member, product.panels(), parts, [&](Span panels) { product.for_each(panels, finish); });
    };
    const auto add_norm = [&](const Dense& dense, Quantised x, int8::Norm own, const Dense* next) {
      multiply(dense, x,
               [=](int64_t row, int64_t c, const PanelRow& values) { add_to(state[row] + c, values, kPanelLanes); });
      share(member, count, parts,
            [&](Span rows) { norm({block.begin + rows.begin, block.begin + rows.end}, own, next, scratch); });
    };

    share(member, count, parts, [&](Span rows) {
      for (int64_t row = block.begin + rows.begin; row < block.begin + rows.end; ++row)
        quantise_input(layer.merge, reader_of(attended_[row]), scratch, input_.from(row));
    });
    add_norm(layer.merge, input_.from(block.begin), layer.merged, &layer.widen);
    multiply(
        layer.widen, input_.from(block.begin),
        [=, factor = layer.narrow.factor, shift = layer.narrow.shift](int64_t row, int64_t c, const PanelRow& values) {
          const auto evened = multiply_add(gelu(values), load(factor + c, kPanelLanes), load(shift + c, kPanelLanes));
          store(wide[row] + c, evened, kPanelLanes);
        });
    share(member, count, parts, [&](Span rows) {
      for (int64_t row = rows.begin; row < rows.end; ++row)
        quantise_row(layer.narrow.inputs, reader_of(wide[row]), wide[row], room.narrow_input.from(row));
    });
    const Dense* const next = at + 1 < encoder_.depth ? &encoder_.layers[at + 1].attention : nullptr;
    add_norm(layer.narrow, room.narrow_input.from(0), layer.narrowed, next);
  }
};

}  // namespace

template <InstructionSet set>
void int8::Kernels<set>::encode(const Encoder& encoder, Pieces pieces, Groups words, int threads, Out y) {
  threads = encoder.layers[0].widen.panels ? int(min(threads, Pass::kMostThreads)) : 1;
  const Pass pass(encoder, pieces, threads);
  run_team(threads, [](const void* own, Member& member) { static_cast<const Pass*>(own)->run(member); }, &pass);
  mix(pass.states(), words, nullptr, y);
}

template void int8::Kernels<kCompiling>::encode(const Encoder&, Pieces, Groups, int, Out);

}  // namespace charas
