// From a batch's numbers for each word to spans and links, and from their logits to rows of answers in characters.
// inference/decode.py is the reference, and text/links.py lays out the numbers. Each passage is decoded by itself.
#pragma once

#include <array>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <tuple>

#include "characters.h"

namespace charas::text {

struct Rows {
  const float* data;
  Index width;

  const float* operator[](Index row) const { return data + row * width; }
};

struct Pair {
  Index aspect, opinion;  // Their places in `Links`. An opinion about nothing named has kNowhere.
};

struct Links {
  std::vector<Range> aspects, opinions;
  std::vector<Pair> pairs;
};

// By Viterbi's algorithm, the tags with the highest sum in which "inside" only follows an aspect's word.
inline void find_tagged(Rows logits, Range words, Links& links) {
  enum { kOutside, kBegin, kInside };
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  std::array<double, 3> totals{0, kNever, kNever};
  std::vector<std::array<int, 3>> before;
  for (Index word = words.start; word < words.end; ++word) {
    const int in_aspect = totals[kBegin] >= totals[kInside] ? kBegin : kInside;
    const int best = totals[kOutside] >= totals[in_aspect] ? kOutside : in_aspect;
    before.push_back({best, best, in_aspect});
    const float* const own = logits[word];
    totals = {totals[best] + own[kOutside], totals[best] + own[kBegin], totals[in_aspect] + own[kInside]};
  }
  const size_t earlier = links.aspects.size();
  int tag = int(std::max_element(totals.begin(), totals.end()) - totals.begin());
  for (Index word = words.end - 1, end = words.end; word >= words.start; --word) {
    if (tag == kBegin) links.aspects.push_back({word, end});
    if (tag != kInside) end = word;
    tag = before[word - words.start][tag];
  }
  std::reverse(links.aspects.begin() + earlier, links.aspects.end());
}

struct OpinionFinder {
  static constexpr Index kUnnamed = 8, kPlaces = 9;

  Index most_words, most_stops, key_size;
  Indices distances;
  float opinion_floor, aspect_floor, linked_aspect_floor;  // logits
  double second_link_floor;                                // a probability

  Index query_at() const { return kPlaces + Index(distances.size()) + 2 * most_stops + 2; }
  Index width() const { return query_at() + 2 * key_size; }

  void find(Rows numbers, View<bool> is_stop, Range words, Links& links) const {
    const std::vector<Scored> aspects = apart(numbers, words, 0, linked_aspect_floor);
    Indices stops{0};  // before each word
    for (const bool own : is_stop[words]) stops.push_back(stops.back() + own);

    const size_t first_pair = links.pairs.size();
    std::vector<bool> is_linked(aspects.size());
    for (const Scored& opinion : apart(numbers, words, 1, opinion_floor)) {
      const std::vector<double> totals = running_shares(numbers, words, stops, opinion.span);
      const auto share = [&](const Scored& aspect) {
        return totals[aspect.span.end - words.start] - totals[aspect.span.start - words.start];
      };
      const auto best = std::max_element(aspects.begin(), aspects.end(),
                                         [&](const Scored& a, const Scored& b) { return share(a) < share(b); });
      const Index number = Index(links.opinions.size());
      links.opinions.push_back(opinion.span);
      if (best == aspects.end() || !(share(*best) > totals[0])) {
        links.pairs.push_back({kNowhere, number});
        continue;
      }
      for (auto aspect = aspects.begin(); aspect != aspects.end(); ++aspect)
        if (aspect == best || (share(*aspect) > second_link_floor && aspect->logit > aspect_floor)) {
          links.pairs.push_back({aspect - aspects.begin(), number});
          is_linked[aspect - aspects.begin()] = true;
        }
    }

    Indices places;
    for (size_t at = 0; at < aspects.size(); ++at) {
      places.push_back(Index(links.aspects.size()));
      if (is_linked[at] || aspects[at].logit > aspect_floor) links.aspects.push_back(aspects[at].span);
    }
    for (size_t at = first_pair; at < links.pairs.size(); ++at)
      if (Index& aspect = links.pairs[at].aspect; aspect != kNowhere) aspect = places[aspect];
  }

 private:
  struct Scored {
    float logit;
    Range span;
  };

  // The likeliest spans of one kind that do not overlap, left to right.
  std::vector<Scored> apart(Rows numbers, Range words, Index kind, float floor) const {
    enum { kFirst, kLast, kAny, kOnly };
    std::vector<Scored> above, kept;
    for (Index start = words.start; start < words.end; ++start) {
      const float* const opening = numbers[start] + 4 * kind;
      float inside = 0;
      for (Index last = start; last < std::min(start + most_words, words.end); ++last) {
        const float* const closing = numbers[last] + 4 * kind;
        inside += closing[kAny];
        const float logit = opening[kFirst] + closing[kLast] + inside + (last == start ? opening[kOnly] : 0);
        if (logit > floor) above.push_back({logit, {start, last + 1}});
      }
    }
    std::sort(above.begin(), above.end(), [](const Scored& a, const Scored& b) {
      return std::tie(a.logit, a.span.start, a.span.end) > std::tie(b.logit, b.span.start, b.span.end);
    });
    std::vector<uint8_t> is_taken(words.size());
    for (const Scored& own : above) {
      const auto first = is_taken.begin() + (own.span.start - words.start), end = first + own.span.size();
      if (std::count(first, end, 1)) continue;
      std::fill(first, end, 1);
      kept.push_back(own);
    }
    std::sort(kept.begin(), kept.end(), [](const Scored& a, const Scored& b) { return a.span.start < b.span.start; });
    return kept;
  }

  // The running sum of the probabilities that an opinion points at no aspect, and then at each word.
  std::vector<double> running_shares(Rows numbers, Range words, const Indices& stops, Range opinion) const {
    const Index key_at = query_at() + key_size;
    std::vector<double> own(key_at);
    for (Index word = opinion.start; word < opinion.end; ++word)
      for (Index at = 0; at < key_at; ++at) own[at] += numbers[word][at];
    for (double& sum : own) sum /= double(opinion.size());

    const double *const query = own.data() + query_at(), scale = 1 / std::sqrt(double(key_size));
    std::vector<double> totals{own[kUnnamed]};
    totals.reserve(1 + words.size());
    size_t bucket = 0;
    for (Index word = words.start; word < words.end; ++word) {
      const float* const key = numbers[word] + key_at;
      std::array<double, 4> match{};  // Separate sums, so that the additions overlap.
      for (Index at = 0; at < key_size; at += 4)
        for (Index lane = 0; lane < 4; ++lane) match[lane] += query[at + lane] * key[at + lane];
      const Index distance = std::min<Index>(word - opinion.start, 0) + std::max<Index>(word - opinion.end + 1, 0);
      while (bucket < distances.size() && distances[bucket] <= distance) ++bucket;
      const Index crossed =
          std::clamp(stops[word - words.start] - stops[opinion.start - words.start], -most_stops, most_stops);
      totals.push_back((match[0] + match[1] + match[2] + match[3]) * scale + own[kPlaces + bucket] +
                       own[kPlaces + distances.size() + 1 + most_stops + crossed]);
    }
    const double highest = *std::max_element(totals.begin(), totals.end());
    double sum = 0;
    for (double& total : totals) total = sum += std::exp(total - highest);
    for (double& total : totals) total /= sum;
    return totals;
  }
};

// With an accent that a tokenizer dropped from its end, and without an emoji that it joined to the word.
inline Range tidied(Text text, Range span) {
  span = text.trimmed(span);
  while (!span.empty() && text.is(kCombining, span.end)) ++span.end;
  Range kept = span;
  while (!kept.empty() && text.is(kOrnament, kept.start)) ++kept.start;
  while (!kept.empty() && text.is(kOrnament, kept.end - 1)) --kept.end;
  return kept.empty() ? span : text.trimmed(kept);
}

// A passage as one example reads it.
struct Placement {
  Range words;  // the passage's, in the batch
  Index first_piece;
  Range characters;  // of its text
  Range given;       // the words of the aspect to judge; kNoRange to give all that was found
};

struct Verdicts {
  Indices owners;
  std::vector<Range> spans;
  std::vector<float> logits;
  Groups<Range> opinions;
  std::vector<Range> aspect_words, opinion_words;
};

struct Judge {
  View<Range> aspects, opinions;
  View<Pair> pairs;
  Rows logits;  // of the aspects, then of the opinions, then of each placement's given aspect
  View<Range> word_bounds, piece_spans;
  Text characters;
  float opinions_share, dissent_lead;
  bool keeps_apart;  // whether a span that overlaps the last is left out

  Verdicts operator()(View<Placement> placements) const {
    Verdicts made;
    for (Index at = 0; at < placements.size; ++at) {
      const Placement& place = placements[at];
      const bool is_given = place.given.start != kNowhere;
      Index last_end = 0;
      for (const Verdict& verdict : is_given ? std::vector{given(place, at)} : found(place)) {
        const Range span = in_characters(place, verdict.aspect);
        if (keeps_apart && span.start < last_end) continue;
        for (const Index opinion : verdict.opinions)
          if (const Range own = in_characters(place, opinions[opinion]); !own.empty())
            made.opinions.members.push_back(own), made.opinion_words.push_back(opinions[opinion]);
        if (!is_given && span.empty() && Index(made.opinions.members.size()) == made.opinions.offsets.back()) continue;
        last_end = span.end;
        made.owners.push_back(at), made.spans.push_back(span), made.opinions.close();
        made.aspect_words.push_back(is_given ? place.given : verdict.aspect);
        made.logits.insert(made.logits.end(), verdict.logits.begin(), verdict.logits.end());
      }
    }
    return made;
  }

 private:
  using Logits = std::vector<float>;

  struct Verdict {
    Range aspect;
    Indices opinions;
    Logits logits;
  };

  // The places of the spans that lie in these words.
  static Range within(View<Range> spans, Range words) {
    const auto before = [&](Index word) {
      return std::partition_point(spans.begin(), spans.end(), [=](Range span) { return span.start < word; }) -
             spans.begin();
    };
    return {before(words.start), before(words.end)};
  }

  View<Pair> pairs_in(Range words) const {
    const Range own = within(opinions, words);
    const auto before = [&](Index opinion) {
      return std::partition_point(pairs.begin(), pairs.end(), [=](Pair pair) { return pair.opinion < opinion; }) -
             pairs.begin();
    };
    return pairs[Range{before(own.start), before(own.end)}];
  }

  const float* logits_of(Index opinion) const { return logits[aspects.size + opinion]; }
  Index label_of(const float* own) const { return std::max_element(own, own + logits.width) - own; }

  Logits mean_of(const Indices& some) const {
    Logits mean(logits.width);
    for (const Index opinion : some)
      for (Index label = 0; label < logits.width; ++label) mean[label] += logits_of(opinion)[label];
    for (float& sum : mean) sum /= float(some.size());
    return mean;
  }

  Verdict weighed(Range aspect, const float* own, const Indices& linked) const {
    Logits mixed(own, own + logits.width);
    if (!linked.empty()) {
      const Logits theirs = mean_of(linked);
      for (Index label = 0; label < logits.width; ++label)
        mixed[label] += opinions_share * (theirs[label] - own[label]);
    }
    return {aspect, linked, mixed};
  }

  // It takes the opinions of the found aspects that it overlaps.
  Verdict given(const Placement& place, Index number) const {
    Indices linked;
    for (const Pair pair : pairs_in(place.words))
      if (pair.aspect != kNowhere && aspects[pair.aspect].start < place.given.end &&
          place.given.start < aspects[pair.aspect].end && (linked.empty() || linked.back() != pair.opinion))
        linked.push_back(pair.opinion);
    return weighed(kNoRange, logits[aspects.size + opinions.size + number], linked);
  }

  // Left to right.
  std::vector<Verdict> found(const Placement& place) const {
    const View<Pair> own = pairs_in(place.words);
    std::vector<Verdict> verdicts;
    for (const Pair pair : own)
      if (pair.aspect == kNowhere) verdicts.push_back({kNoRange, {pair.opinion}, mean_of({pair.opinion})});
    const Range named = within(aspects, place.words);
    for (Index aspect = named.start; aspect < named.end; ++aspect) {
      Indices linked;
      for (const Pair pair : own)
        if (pair.aspect == aspect) linked.push_back(pair.opinion);
      add_sides(weighed(aspects[aspect], logits[aspect], linked), verdicts);
    }
    const auto start = [&](const Verdict& one) {
      return (one.aspect.start == kNowhere ? opinions[one.opinions[0]] : one.aspect).start;
    };
    std::stable_sort(verdicts.begin(), verdicts.end(),
                     [&](const Verdict& a, const Verdict& b) { return start(a) < start(b); });
    return verdicts;
  }

  // One verdict, or for "tasty but overpriced", one for each side.
  void add_sides(const Verdict& whole, std::vector<Verdict>& verdicts) const {
    const Index usual = label_of(whole.logits.data());
    std::vector<std::pair<Index, Indices>> sides;
    for (const Index opinion : whole.opinions) {
      const float* const own = logits_of(opinion);
      const Index label = own[label_of(own)] - own[usual] > dissent_lead ? label_of(own) : usual;
      const auto side =
          std::find_if(sides.begin(), sides.end(), [=](const auto& other) { return other.first == label; });
      (side == sides.end() ? sides.emplace_back(label, Indices()) : *side).second.push_back(opinion);
    }
    if (sides.size() < 2) return verdicts.push_back(whole);
    for (const auto& [label, side] : sides) verdicts.push_back({whole.aspect, side, mean_of(side)});
  }

  // kNoRange for words that have no characters, such as a tokenizer's word-start mark.
  Range in_characters(const Placement& place, Range words) const {
    if (words.empty()) return kNoRange;
    const Range pieces = Range{word_bounds[words.start].start, word_bounds[words.end - 1].end} + place.first_piece;
    if (pieces.start < 0 || pieces.empty() || pieces.end > piece_spans.size)
      throw std::invalid_argument("a word has no pieces");
    const Range span =
        tidied(characters[place.characters], {piece_spans[pieces.start].start, piece_spans[pieces.end - 1].end});
    return span.empty() ? kNoRange : span;
  }
};

}  // namespace charas::text
