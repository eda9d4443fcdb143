// y = leaky_relu(D^-½ Ã D^-½ x) on each segment's banded graph (Eq. 8-9).
//
// Layout: x, y and their gradients are [rows, channels]; edges[i, k] joins rows i and i + k + 1.
// Owners: a thread owns a run of whole rows of y, grad_x and grad_edges, which may end inside a segment.
// Each row is summed from its neighbours in registers. They were read a moment ago, so memory is passed over once.
#include <math.h>

#include "pages.h"
#include "parallel.h"

namespace charas {
namespace {

constexpr int kSelfLoop = 2;
constexpr int kVectors = 4;        // vectors that share one broadcast weight
constexpr int64_t kAhead = 1;      // rows to prefetch by
constexpr int64_t kEdgeCost = 16;  // the scalar work on an edge, counted in elements

template <class Real>
class Graph {
 public:
  const Segments segments;
  const int64_t window, band;  // `band` bounds a row's neighbours, itself included

  Graph(int threads, const Matrix& edges, const Matrix& offsets)
      : segments(offsets, edges.rows),
        window(min(edges.columns, edges.rows)),
        band(2 * window + 1),
        threads_(threads),
        edges_(edges),
        scales_(1, edges.rows) {
    for_each_node([&](int64_t i, Span near) {
      Real degree = 0;
      for (int64_t j = near.begin; j < near.end; ++j) degree += Real(fabs(double(weight(i, j))));
      scales_[0][i] = Real(1 / sqrt(double(degree)));
    });
  }

  Span neighbours(int64_t i, Span segment) const {
    return {max(segment.begin, i - window), min(segment.end, i + window + 1)};
  }
  Real weight(int64_t i, int64_t j) const {  // Ã[i, j]
    return i == j ? kSelfLoop : i < j ? edges_[i][j - i - 1] : edges_[j][i - j - 1];
  }
  Real scale(int64_t i) const { return scales_[0][i]; }  // D^-½[i, i]
  Real normalised(int64_t i, int64_t j) const { return scale(i) * scale(j) * weight(i, j); }

  // A scalar pass: calls `visit(row, neighbours)` for every row.
  template <class Visit>
  void for_each_node(Visit visit) const {
    const Team team(threads_, segments.rows * band * kEdgeCost);
    team.run([&](int share) {
      segments.for_each_row(team, share, [&](int64_t i, Span segment) { visit(i, neighbours(i, segment)); });
    });
  }

 private:
  const int threads_;
  const Rows<const Real> edges_;
  const Scratch<Real> scales_;
};

template <int64_t n>
struct Fixed {
  CHARAS_INLINE constexpr operator int64_t() const { return n; }
};

// Calls `visit(count)`. A window of 1 gives these counts, and as constants they unroll the loops over neighbours.
template <class Visit>
CHARAS_INLINE void with_count(int64_t count, Visit visit) {
  count == 3 ? visit(Fixed<3>{}) : count == 2 ? visit(Fixed<2>{}) : visit(count);
}

// y = leaky_relu(Σ weights[j] * x[j]) over `count` neighbours.
template <class T, class Real, class Count>
void row_forward(Rows<const T> x, const Real* weights, Count count, int64_t channels, Real slope, Rows<T> y) {
  for_each_block<Real, kVectors>({0, channels}, [=](int64_t c, auto lanes) {
    x.prefetch(count - 1 + kAhead, c, lanes);
    y.prefetch(kAhead, c, lanes);
    auto sum = zeros(lanes);
    for (int64_t j = 0; j < count; ++j) sum = multiply_add(weights[j], load(x[j] + c, lanes), sum);
    store(y[0] + c, select(sum > 0, sum, sum * slope), lanes);
  });
}

// With g[j] = grad_y[j] * (y[j] > 0 ? 1 : slope):  grad_x = Σ weights[j] * g[j],  dots[j] = g[j] · x.
// `partial` holds each dot product's lanes until the row ends.
template <class T, class Real, class Count>
void row_backward(Rows<const T> grad_y, Rows<const T> y, Rows<const T> x, const Real* weights, Count count,
                  int64_t channels, Real slope, Rows<T> grad_x, Vec<Real>* partial, Real* dots) {
  for (int64_t j = 0; j < count; ++j) partial[j] = Real(0);
  for_each_block<Real, kVectors>({0, channels}, [=](int64_t c, auto lanes) {
    grad_y.prefetch(count - 1 + kAhead, c, lanes);
    y.prefetch(count - 1 + kAhead, c, lanes);
    x.prefetch(kAhead, c, lanes);
    grad_x.prefetch(kAhead, c, lanes);
    const auto own = load(x[0] + c, lanes);
    auto sum = zeros(lanes);
    for (int64_t j = 0; j < count; ++j) {
      const auto upstream = load(grad_y[j] + c, lanes);
      const auto g = select(load(y[j] + c, lanes) > 0, upstream, upstream * slope);
      sum = multiply_add(weights[j], g, sum);
      partial[j] = partial[j] + dot(g, own);
    }
    store(grad_x[0] + c, sum, lanes);
  });
  for (int64_t j = 0; j < count; ++j) dots[j] = partial[j].sum();
}

// `dots[i][window + j - i]` is g[j] · x[i]. An edge enters Ã twice, and both its rows' degrees through its size.
template <class Real>
void edges_backward(const Graph<Real>& graph, Rows<Real> dots, const Matrix& grad_edges) {
  const auto both_ways = [&](int64_t i, int64_t j) {
    return dots[i][graph.window + j - i] + dots[j][graph.window + i - j];
  };
  const Scratch<Real> scratch(1, grad_edges.rows);
  Real* const grad_degrees = scratch[0];
  graph.for_each_node([&](int64_t i, Span near) {
    Real sum = 0;
    for (int64_t j = near.begin; j < near.end; ++j) sum += graph.normalised(i, j) * both_ways(i, j);
    grad_degrees[i] = -sum * graph.scale(i) * graph.scale(i) / 2;
  });
  graph.for_each_node([&](int64_t i, Span near) {
    Real* const out = Rows<Real>(grad_edges)[i];
    for (int64_t j = i + 1; j < near.end; ++j) {
      const Real weight = graph.weight(i, j), sign = Real((weight > 0) - (weight < 0));
      out[j - i - 1] = graph.scale(i) * graph.scale(j) * both_ways(i, j) + sign * (grad_degrees[i] + grad_degrees[j]);
    }
    for (int64_t k = near.end - i - 1; k < grad_edges.columns; ++k) out[k] = 0;
  });
}

// Calls `visit(share, row, neighbours, weights)` for every row, with that row of D^-½ Ã D^-½.
template <class Real, class Visit>
void for_each_weighted_row(const Graph<Real>& graph, const Team& team, Visit visit) {
  const Scratch<Real> weights(team.shares, graph.band);
  team.run([&](int share) {
    graph.segments.for_each_row(team, share, [&](int64_t i, Span segment) {
      const Span near = graph.neighbours(i, segment);
      for (int64_t j = near.begin; j < near.end; ++j) weights[share][j - near.begin] = graph.normalised(i, j);
      visit(share, i, near, weights[share]);
    });
  });
}

}  // namespace

template <InstructionSet set>
void Kernels<set>::char_graph_forward(int threads, Matrix x, Matrix edges, Matrix offsets, Matrix y, double slope) {
  with_element_type(x, [&](auto element) {
    using T = decltype(element);
    using Real = RealOf<T>;
    const Graph<Real> graph(threads, edges, offsets);
    const Team team(threads, x.rows * x.columns * (graph.window + 1));
    map_if_fresh<T>(team, y);
    for_each_weighted_row(graph, team, [&](int, int64_t i, Span near, const Real* weights) {
      with_count(length(near), [&](auto count) {
        row_forward(Rows<const T>(x).from(near.begin), weights, count, x.columns, Real(slope), Rows<T>(y).from(i));
      });
    });
  });
}

template <InstructionSet set>
void Kernels<set>::char_graph_backward(int threads, Matrix grad_y, Matrix y, Matrix x, Matrix edges, Matrix offsets,
                                       Matrix grad_x, Matrix grad_edges, double slope) {
  with_element_type(x, [&](auto element) {
    using T = decltype(element);
    using Real = RealOf<T>;
    const Graph<Real> graph(threads, edges, offsets);
    const Team team(threads, x.rows * x.columns * (graph.window + 1));
    map_if_fresh<T>(team, grad_x);
    const Scratch<Vec<Real>> partial(team.shares, graph.band);
    const Scratch<Real> scratch(1, x.rows * graph.band);
    const Rows<Real> dots(scratch[0], graph.band);
    for_each_weighted_row(graph, team, [&](int share, int64_t i, Span near, const Real* weights) {
      with_count(length(near), [&](auto count) {
        row_backward(Rows<const T>(grad_y).from(near.begin), Rows<const T>(y).from(near.begin),
                     Rows<const T>(x).from(i), weights, count, x.columns, Real(slope), Rows<T>(grad_x).from(i),
                     partial[share], dots[i] + graph.window + near.begin - i);
      });
    });
    edges_backward(graph, dots, grad_edges);
  });
}

template struct Kernels<kCompiling>;

}  // namespace charas
