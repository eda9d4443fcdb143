// charas_fast._text_kernels: prepares a batch of texts for an engine, and decodes what the engine gives.
// Each function checks its NumPy arrays, has the tables learn what is new in them, and then releases the GIL.
#include <pybind11/functional.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "decode.h"
#include "gil.h"
#include "prepare.h"
#include "sentences.h"
#include "spaced_runs.h"

namespace {

namespace py = pybind11;
using namespace pybind11::literals;
using namespace charas::text;

template <class T>
using Array = const py::array_t<T, py::array::c_style>&;
using Numbers = Array<Index>;

void require(bool holds, const char* fault) {
  if (!holds) throw py::value_error(fault);
}

// A vector; or a matrix, each of whose rows is a `Row`.
template <class Row, class T>
View<Row> view(Array<T> array, Index size = kNowhere) {
  constexpr py::ssize_t width = sizeof(Row) / sizeof(T);
  require(width == 1 ? array.ndim() == 1 : array.ndim() == 2 && array.shape(1) == width,
          "an array has the wrong shape");
  require(size == kNowhere || array.shape(0) == size, "an array has the wrong length");
  return {reinterpret_cast<const Row*>(array.data()), array.shape(0)};
}

void require_within(Range range, Range bounds) {
  require(bounds.start <= range.start && range.start <= range.end && range.end <= bounds.end,
          "a range is out of bounds");
}

View<Range> ranges_below(Numbers array, Index bound, Index size = kNowhere) {
  const auto ranges = view<Range>(array, size);
  for (const Range range : ranges) require_within(range, {0, bound});
  return ranges;
}

View<Index> offsets_to(Numbers array, Index total) {
  const auto offsets = view<Index>(array);
  require(offsets.size && !offsets[0] && offsets[offsets.size - 1] == total &&
              std::is_sorted(offsets.begin(), offsets.end()),
          "offsets must rise from 0 to the total");
  return offsets;
}

Rows rows_of(Array<float> array, Index rows = kNowhere) {
  require(array.ndim() == 2 && array.shape(1) > 0 && (rows == kNowhere || array.shape(0) == rows),
          "numbers have the wrong shape");
  return {array.data(), array.shape(1)};
}

// The array takes over the vector's memory. `width` is that of a matrix, in elements.
template <class T, class Row>
py::array array_of(std::vector<Row>&& values, py::ssize_t width = sizeof(Row) / sizeof(T), bool is_matrix = false) {
  auto kept = std::make_unique<std::vector<Row>>(std::move(values));
  const py::capsule owner(kept.get(), [](void* own) { delete static_cast<std::vector<Row>*>(own); });
  const std::vector<Row>& rows = *kept.release();
  std::vector<py::ssize_t> shape{py::ssize_t(rows.size() * sizeof(Row) / sizeof(T)) / width};
  if (is_matrix || width > 1) shape.push_back(width);
  return py::array_t<T>(shape, reinterpret_cast<const T*>(rows.data()), owner);
}

template <class Member>
py::tuple arrays_of(Groups<Member>&& groups) {
  return py::make_tuple(array_of<Index>(std::move(groups.members)), array_of<Index>(std::move(groups.offsets)));
}

template <class Work>
auto without_gil(Work work) {
  const charas::WithoutGil released;
  return work();
}

struct LearningTable {
  py::function describe;
  CharacterTable table;

  void learn(View<uint32_t> points) {
    for (const uint32_t point : points) {
      require(point < CharacterTable::kSize, "a character is beyond Unicode");
      if (table.is(kKnown, point)) continue;
      uint16_t traits = 0, bit = 0;
      for (const py::handle has : describe(py::reinterpret_steal<py::object>(PyUnicode_FromOrdinal(int(point)))))
        traits |= has.cast<bool>() << bit++;
      table.learn(point, traits);
    }
  }
};

using Table = std::shared_ptr<LearningTable>;

void bind_sentences(py::module_& module) {
  py::class_<LearningTable, Table>(module, "CharacterTable", py::module_local())
      .def(py::init([](py::function describe) { return new LearningTable{std::move(describe), {}}; }));

  struct Bound {
    Table characters;
    SentenceSplitter splitter;
  };
  py::class_<Bound>(module, "SentenceSplitter", py::module_local())
      .def(py::init(
          [](Table table, WordList abbreviations, WordList weak, WordList titles, WordList other_weak, Index block) {
            require(table && block > 0, "a splitter needs a table, and a block of 1 or more");
            return new Bound{table, {abbreviations, weak, titles, other_weak, block}};
          }))
      .def("split", [](const Bound& self, Array<uint32_t> characters, Numbers character_offsets, bool any_language) {
        const Text all{view<uint32_t>(characters), self.characters->table};
        const auto offsets = offsets_to(character_offsets, all.size());
        self.characters->learn(all.points);
        return arrays_of(without_gil([&] {
          Groups<Range> sentences;
          for (Index at = 0; at + 1 < offsets.size; ++at, sentences.close())
            self.splitter.split(all[group_at(offsets, at)], any_language, sentences.members);
          return sentences;
        }));
      });
}

void bind_spaced_runs(py::module_& module) {
  py::class_<SpacedRuns>(module, "SpacedRuns", py::module_local())
      .def(py::init([](Array<uint32_t> characters, Numbers character_offsets) {
        const auto points = view<uint32_t>(characters);
        const auto offsets = offsets_to(character_offsets, points.size);
        return without_gil([&] { return new SpacedRuns(points, offsets); });
      }))
      .def("distinct", [](const SpacedRuns& self) { return array_of<uint32_t>(std::vector(self.distinct)); })
      .def("expand", [](const SpacedRuns& self, Numbers pieces, Numbers piece_spans) {
        const auto ids = view<Index>(pieces);
        const auto spans = ranges_below(piece_spans, Index(self.distinct.size()), ids.size);
        Tokens made = without_gil([&] { return self.expand(ids, spans); });
        return py::make_tuple(array_of<Index>(std::move(made.ids.members)),
                              array_of<Index>(std::move(made.ids.offsets)), array_of<Index>(std::move(made.spans)));
      });
}

using Described = std::tuple<std::string, bool, bool, bool, bool>;  // the start of a `Surface`

Surface surface_of(const Described& described) {
  return std::apply([](auto... parts) { return Surface{parts..., std::nullopt}; }, described);
}

struct LearningPreparer : Preparer {
  const py::function describe_pieces;

  void learn(View<Index> ids, const std::vector<Range>& ranges) {
    std::set<Index> unknown;
    for (size_t at = 0; at < ranges.size(); ++at)
      if (!at || ranges[at] != ranges[at - 1]) vocabulary.add_unknown(ids[ranges[at]], unknown);
    if (unknown.empty()) return;
    const Indices pieces(unknown.begin(), unknown.end());
    const auto described = describe_pieces(pieces).cast<std::vector<Described>>();
    Strings spellings;
    for (const Described& own : described) spellings.push_back(std::get<0>(own));
    const std::vector<Description> as_words = without_gil([&] { return describe(spellings); });
    for (size_t at = 0; at < pieces.size(); ++at) {
      Surface surface = surface_of(described.at(at));
      surface.as_word = as_words[at];
      vocabulary.learn(pieces[at], std::move(surface));
    }
  }

  // Only the texts that are longer than their rooms are split into words.
  void learn_long_texts(View<Index> ids, View<Range> texts, View<Index> rooms) {
    std::vector<Range> long_texts;
    for (Index at = 0; at < texts.size; ++at) {
      if (texts[at].size() <= rooms[at]) continue;
      require(rooms[at] > 0, "a window needs room for a piece");
      long_texts.push_back(texts[at]);
    }
    std::sort(long_texts.begin(), long_texts.end(), [](Range a, Range b) { return a.start < b.start; });
    learn(ids, long_texts);  // It passes over a range that comes again at once.
  }
};

py::dict pack(LearningPreparer& self, Numbers pieces, Numbers planned, Numbers example_offsets) {
  const auto ids = view<Index>(pieces);
  const auto rows = view<EncoderRow>(planned);
  const auto offsets = offsets_to(example_offsets, rows.size);
  std::vector<Range> passages;
  for (const EncoderRow& row : rows) {
    for (const Range range : {row.first, row.second}) require_within(range, {0, ids.size});
    require(kAAlone <= row.form && row.form <= kBAfterA, "a row has no such form");
    passages.push_back(row.first);
    if (row.form == kBAfterA) passages.push_back(row.second);
  }
  self.learn(ids, passages);
  PackedTexts made = without_gil([&] { return self.pack(ids, rows, offsets); });
  using std::move;
  return py::dict(
      "rows"_a = arrays_of(move(made.rows)), "piece_types"_a = array_of<Index>(move(made.piece_types)),
      "word_pieces"_a = arrays_of(move(made.word_pieces)),
      "passage_offsets"_a = array_of<Index>(move(made.passage_offsets)), "sources"_a = arrays_of(move(made.sources)),
      "source_weights"_a = array_of<float>(move(made.source_weights)),
      "spellings"_a = py::make_tuple(array_of<uint8_t>(move(made.spelling_symbols), kMaxCharacters),
                                     array_of<Index>(move(made.spelling_lengths))),
      "word_spellings"_a = array_of<Index>(move(made.word_spellings)), "a"_a = arrays_of(move(made.a)),
      "b"_a = arrays_of(move(made.b)), "row_passages"_a = array_of<Index>(move(made.row_passages)),
      "word_bounds"_a = array_of<Index>(move(made.word_bounds)), "is_stop"_a = array_of<bool>(move(made.is_stop)));
}

void bind_prepare(py::module_& module) {
  py::class_<Lexicon, std::shared_ptr<Lexicon>>(module, "Lexicon", py::module_local())
      .def(py::init([](const py::dict& tags) {
        auto lexicon = std::make_shared<Lexicon>(tags.size());
        for (const auto& [word, tag] : tags) lexicon->add(word.cast<std::string>(), tag.cast<std::string>());
        return lexicon;
      }));

  module.def("number_alike", [](Numbers pieces, Numbers parts) {
    const auto ids = view<Index>(pieces);
    const auto ranges = ranges_below(parts, ids.size);
    return array_of<Index>(without_gil([&] { return number_alike(ids, ranges); }));
  });

  // pybind11 takes the GIL for each call of a Python function that it has wrapped.
  using Strings = Preparer::Strings;
  py::class_<LearningPreparer>(module, "Preparer", py::module_local())
      .def(py::init([](py::function describe_pieces, std::function<Described(const Indices&)> describe_character,
                       Index vocabulary_size, Strings clitics, Strings elided, Preparer::DescribeWords describe_words,
                       std::shared_ptr<Lexicon> lexicon, Preparer::TagPassage tag_passage,
                       const std::vector<Inventory::Triple>& constructions, Index max_gap,
                       std::array<Indices, 3> specials, Index second_type) {
             require(vocabulary_size >= 0 && 0 <= max_gap && max_gap < 60, "a size is out of range");
             const auto character = [=](const Indices& pieces) { return surface_of(describe_character(pieces)); };
             return new LearningPreparer{{{vocabulary_size, character, clitics, elided},
                                          describe_words,
                                          lexicon,
                                          tag_passage,
                                          {constructions, max_gap},
                                          specials,
                                          second_type},
                                         describe_pieces};
           }),
           "describe_pieces"_a, "describe_character"_a, "vocabulary_size"_a, "clitics"_a, "elided"_a,
           "describe_words"_a, "lexicon"_a, "tag_passage"_a, "constructions"_a, "max_gap"_a, "specials"_a,
           "second_type"_a)
      .def("cover",
           [](LearningPreparer& self, Numbers pieces, Numbers ranges, Numbers sizes, bool at_stops) {
             const auto ids = view<Index>(pieces);
             const auto texts = ranges_below(ranges, ids.size);
             const auto rooms = view<Index>(sizes, texts.size);
             self.learn_long_texts(ids, texts, rooms);
             return arrays_of(without_gil([&] { return self.cover(ids, texts, rooms, at_stops); }));
           })
      .def("focus",
           [](LearningPreparer& self, Numbers pieces, Numbers ranges, Numbers places, Numbers sizes, bool is_wide,
              Index narrow) {
             const auto ids = view<Index>(pieces);
             const auto texts = ranges_below(ranges, ids.size), aspects = view<Range>(places, texts.size);
             const auto rooms = view<Index>(sizes, texts.size);
             for (Index at = 0; at < texts.size; ++at) {
               require_within(aspects[at], texts[at]);
               require(aspects[at].size() <= rooms[at] && rooms[at] < texts[at].size(),
                       "a room must hold the aspect alone");
             }
             self.learn_long_texts(ids, texts, rooms);
             return array_of<Index>(
                 without_gil([&] { return self.focus(ids, texts, aspects, rooms, is_wide, narrow); }));
           })
      .def("pack", pack);
}

template <class Find>
py::tuple links_of(Array<float> numbers, Numbers passage_offsets, Index width, Index extra, Find find) {
  const Rows rows = rows_of(numbers);
  require(rows.width == width || rows.width == width + extra, "numbers have the wrong width");
  const auto offsets = offsets_to(passage_offsets, numbers.shape(0));
  Links links = without_gil([&] {
    Links found;
    for (Index at = 0; at + 1 < offsets.size; ++at) find(rows, group_at(offsets, at), found);
    return found;
  });
  return py::make_tuple(array_of<Index>(std::move(links.aspects)), array_of<Index>(std::move(links.opinions)),
                        array_of<Index>(std::move(links.pairs)));
}

py::tuple judge(Numbers aspect_words, Numbers opinion_words, Numbers linked, Array<float> logits, Numbers places,
                Numbers word_bounds, Numbers piece_spans, Array<uint32_t> characters, LearningTable& table,
                float opinions_share, float dissent_lead, bool keeps_apart) {
  const auto words = ranges_below(word_bounds, std::numeric_limits<int32_t>::max());
  const auto aspects = ranges_below(aspect_words, words.size), opinions = ranges_below(opinion_words, words.size);
  const auto pairs = view<Pair>(linked);
  const auto placements = view<Placement>(places);
  const auto spans = view<Range>(piece_spans);
  const Text text{view<uint32_t>(characters), table.table};
  for (const auto& some : {aspects, opinions})
    require(std::is_sorted(some.begin(), some.end(), [](Range a, Range b) { return a.start < b.start; }),
            "spans must rise");
  for (Index at = 0; at < pairs.size; ++at)
    require(kNowhere <= pairs[at].aspect && pairs[at].aspect < aspects.size && pairs[at].opinion < opinions.size &&
                (at ? pairs[at - 1].opinion : 0) <= pairs[at].opinion,
            "pairs must name spans, in the opinions' order");
  bool has_given = false;
  for (Index at = 0; at < placements.size; ++at) {
    const Placement& place = placements[at];
    require_within(place.words, {0, words.size});
    require_within({place.first_piece, place.first_piece}, {0, spans.size});
    require_within(place.characters, {0, text.size()});
    if (place.given.start != kNowhere) require_within(place.given, {0, words.size});
    has_given |= place.given.start != kNowhere;
    if (!at || place.characters != placements[at - 1].characters) table.learn(text[place.characters].points);
  }
  const Rows rows = rows_of(logits, aspects.size + opinions.size + has_given * placements.size);
  const Judge verdicts_for{aspects, opinions, pairs,          rows,         words,
                           spans,   text,     opinions_share, dissent_lead, keeps_apart};
  Verdicts made = without_gil([&] { return verdicts_for(placements); });
  return py::make_tuple(array_of<Index>(std::move(made.owners)), array_of<Index>(std::move(made.spans)),
                        array_of<float>(std::move(made.logits), rows.width, true), arrays_of(std::move(made.opinions)),
                        array_of<Index>(std::move(made.aspect_words)), array_of<Index>(std::move(made.opinion_words)));
}

void bind_decode(py::module_& module) {
  module.def("find_tagged",
             [](Array<float> logits, Numbers offsets) { return links_of(logits, offsets, 3, 0, find_tagged); });
  module.def(
      "find_opinions", [](Array<float> numbers, Numbers offsets, Array<bool> stops, Index most_words, Index most_stops,
                          Index key_size, Indices distances, std::array<float, 3> floors, double second_link_floor) {
        require(most_words > 0 && most_stops >= 0 && key_size > 0 && key_size % 4 == 0, "a size is out of range");
        const OpinionFinder finder{most_words, most_stops, key_size,  distances,
                                   floors[0],  floors[1],  floors[2], second_link_floor};
        const auto is_stop = view<bool>(stops, numbers.shape(0));
        return links_of(numbers, offsets, finder.width(), /*for requests*/ 1,
                        [&](Rows rows, Range words, Links& links) { finder.find(rows, is_stop, words, links); });
      });
  module.def("judge", judge);
}

}  // namespace

PYBIND11_MODULE(_text_kernels, module) {
  bind_sentences(module);
  bind_spaced_runs(module);
  bind_prepare(module);
  bind_decode(module);
}
