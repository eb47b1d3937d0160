#include "onnx_lsp/operators/formulas/size_set.h"

#include <numeric>

#include "onnx_lsp/operators/formulas/polynomial.h"

namespace onnx_lsp {
namespace {

using Span = SizeSet::Span;
using Spans = std::vector<Span>;

constexpr std::int64_t longest_period = 1024;
/// A condition that bends more often than this, along the sizes of one remainder, is taken for a curve.
constexpr int most_pieces = 64;

/// Ends the tracing of a formula that is no straight line.
struct Curved : std::exception {};
/// Ends the tracing of a formula that is a straight line only with a period `factor` times as long.
struct PeriodTooShort : std::exception {
  explicit PeriodTooShort(std::int64_t factor) : factor(factor) {}
  std::int64_t factor;
};

/// A formula's value at one size, and what each further period adds to it.
struct LinearForm {
  std::int64_t value;
  std::int64_t slope;
};

std::int64_t checked(const Dim& number) {
  // Leaving room below the largest integer makes the difference of two results safe.
  constexpr std::int64_t largest = INT64_MAX / 4;
  const auto value = number.integer();
  if (!value || *value > largest || *value < -largest) throw Curved();
  return *value;
}

/// Follows formulas along the sizes `start`, `start + period` and so on, as far as all stay straight.
class Tracer {
 public:
  Tracer(std::int64_t start, std::int64_t period)
      : steps((largest_size - start) / period), size_{start, period} {}

  LinearForm trace(const Dim& formula) {
    if (!formula.is_formula()) return {checked(formula), 0};
    LinearForm total{0, 0};
    for (const Term& term : formula.sum()->terms) {
      LinearForm line{term.coefficient, 0};
      for (const AtomPtr& atom : term.factors) line = times(line, trace(*atom));
      total = {checked(Dim(total.value) + line.value), checked(Dim(total.slope) + line.slope)};
    }
    return total;
  }

  /// The lines that have been traced hold for this many periods past the start.
  std::int64_t steps;

 private:
  LinearForm times(LinearForm a, LinearForm b) {
    if (a.slope != 0 && b.slope != 0) steps = 0;
    return {checked(Dim(a.value) * b.value), checked(Dim(a.value) * b.slope + Dim(a.slope) * b.value)};
  }

  LinearForm quotient(LinearForm top, LinearForm bottom) {
    if (bottom.value <= 0) throw Curved();
    if (bottom.slope != 0) steps = 0;
    if (steps > 0 && top.slope % bottom.value != 0)
      throw PeriodTooShort(bottom.value / std::gcd(top.slope, bottom.value));
    return {checked(floor_div(top.value, bottom.value)), top.slope / bottom.value};
  }

  LinearForm lower(LinearForm a, LinearForm b) {
    if (std::tie(b.value, b.slope) < std::tie(a.value, a.slope)) std::swap(a, b);
    if (b.slope < a.slope) steps = std::min(steps, (b.value - a.value) / (a.slope - b.slope));
    return a;
  }

  LinearForm trace(const Atom& atom) {
    if (atom.kind == Atom::Kind::Symbol) return size_;
    const auto negated = [](LinearForm line) { return LinearForm{-line.value, -line.slope}; };
    LinearForm line = trace(atom.arguments.front());
    for (const Dim& argument : atom.arguments | std::views::drop(1)) {
      const LinearForm next = trace(argument);
      line = atom.kind == Atom::Kind::Quotient ? quotient(line, next)
             : atom.kind == Atom::Kind::Min    ? lower(line, next)
                                               : negated(lower(negated(line), negated(next)));
    }
    return line;
  }

  LinearForm size_;
};

/// Gives the steps from 0 to `last` at which a line is not negative. The span is backwards if there are none.
Span not_negative(LinearForm line, std::int64_t last) {
  if (line.slope == 0) return {0, line.value >= 0 ? last : -1};
  if (line.slope > 0) return {std::max<std::int64_t>(0, -checked(floor_div(line.value, line.slope))), last};
  return {0, std::min(last, checked(floor_div(line.value, -line.slope)))};
}

Span overlap(Span a, Span b) { return {std::max(a.first, b.first), std::min(a.last, b.last)}; }

Spans solve_along(const Condition& condition, std::int64_t start, std::int64_t period) {
  Spans found;
  for (int pieces = 0; start <= largest_size; ++pieces) {
    if (pieces == most_pieces) throw Curved();
    Tracer tracer(start, period);
    const LinearForm slack = tracer.trace(condition.slack);
    std::vector<LinearForm> zeros;
    for (const Dim& each : condition.zeros) zeros.push_back(tracer.trace(each));
    Spans steps{not_negative(slack, tracer.steps)};
    for (const LinearForm& line : zeros)
      steps.push_back(
          overlap(not_negative(line, tracer.steps), not_negative({-line.value, -line.slope}, tracer.steps)));
    std::erase_if(steps, [](Span each) { return each.first > each.last; });
    std::ranges::sort(steps);
    for (const Span& each : steps) {
      const Span sizes{start + (each.first * period), start + (each.last * period)};
      if (found.empty() || sizes.first > found.back().last + period) found.push_back(sizes);
      found.back().last = std::max(found.back().last, sizes.last);
    }
    start += (tracer.steps + 1) * period;
  }
  return found;
}

}  // namespace

std::optional<SizeSet> SizeSet::solving(const Condition& condition) {
  for (std::int64_t period = 1;;) {
    try {
      SizeSet set;
      set.spans_.resize(period);
      for (std::int64_t start = 1; start <= period; ++start)
        set.spans_[start % period] = solve_along(condition, start, period);
      return set;
    } catch (const PeriodTooShort& need) {
      if (need.factor > longest_period / period) return std::nullopt;
      period *= need.factor;
    } catch (const Curved&) {
      return std::nullopt;
    }
  }
}

std::int64_t SizeSet::aligned(std::int64_t size, std::int64_t remainder) const {
  return size + ((((remainder - size) % period()) + period()) % period());
}

std::optional<SizeSet> SizeSet::intersection(const SizeSet& other) const {
  const std::int64_t common = std::lcm(period(), other.period());
  if (common > longest_period) return std::nullopt;
  SizeSet both;
  both.spans_.assign(common, {});
  for (std::int64_t remainder = 0; remainder < common; ++remainder) {
    for (const Span& ours : spans_[remainder % period()]) {
      for (const Span& theirs : other.spans_[remainder % other.period()]) {
        const auto [first, last] = overlap(ours, theirs);
        const Span span{both.aligned(first, remainder), both.aligned(last - common + 1, remainder)};
        if (span.first <= span.last) both.spans_[remainder].push_back(span);
      }
    }
  }
  return both;
}

bool SizeSet::contains(std::int64_t size) const {
  return size > 0 && std::ranges::any_of(spans_[size % period()],
                                         [&](Span each) { return each.first <= size && size <= each.last; });
}

std::optional<std::int64_t> SizeSet::first_from(std::int64_t size) const {
  std::optional<std::int64_t> first;
  for (const Spans& spans : spans_) {
    const auto span = std::ranges::lower_bound(spans, size, {}, &Span::last);
    if (span != spans.end())
      first = std::min(first.value_or(largest_size), aligned(std::max(size, span->first), span->first));
  }
  return first;
}

std::optional<std::int64_t> SizeSet::last_up_to(std::int64_t size) const {
  std::optional<std::int64_t> last;
  for (const Spans& spans : spans_) {
    const auto after = std::ranges::upper_bound(spans, size, {}, &Span::first);
    if (after == spans.begin()) continue;
    const Span span = *std::prev(after);
    last = std::max(last.value_or(0), aligned(std::min(size, span.last) - period() + 1, span.first));
  }
  return last;
}

std::optional<std::int64_t> SizeSet::last_with(std::int64_t remainder) const {
  const Spans& spans = spans_[remainder];
  return spans.empty() ? std::nullopt : std::optional(spans.back().last);
}

std::vector<Span> SizeSet::runs(size_t count) const {
  Spans found;
  for (auto first = first_from(1); first && found.size() < count; first = first_from(found.back().last + 1)) {
    std::int64_t gap = largest_size + 1;
    for (std::int64_t remainder = 0; remainder < period(); ++remainder) {
      std::int64_t next = aligned(*first, remainder);
      for (const Span& span : spans_[remainder]) {
        if (span.first <= next && next <= span.last) next = span.last + period();
      }
      gap = std::min(gap, next);
    }
    found.push_back({*first, gap - 1});
  }
  return found;
}

}  // namespace onnx_lsp
