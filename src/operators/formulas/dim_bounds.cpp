// Shows that a formula is never negative, by replacing its atoms one at a time with their bounds.

#include <algorithm>
#include <cmath>

#include "onnx_lsp/operators/formulas/polynomial.h"

namespace onnx_lsp {
namespace {

/// A proof gives up after it has tried this many formulas.
constexpr int most_proof_steps = 48;

/// Bounds that hold at every size.
struct FixedBounds {
  double low = -INFINITY;
  double high = INFINITY;
};

/// A double holds integers exactly up to here. A bound beyond it is loosened.
constexpr double exact_limit = 1e15;

FixedBounds loosened(double low, double high) {
  return {low < -exact_limit ? -INFINITY : std::min(low, exact_limit),
          high > exact_limit ? INFINITY : std::max(high, -exact_limit)};
}

FixedBounds multiplied(const FixedBounds& a, const FixedBounds& b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] =
      std::minmax({times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return loosened(low, high);
}

FixedBounds interval_of(const Dim& dim);

FixedBounds interval_of(const Atom& atom) {
  if (atom.kind == Atom::Kind::Symbol) return {static_cast<double>(atom.least), INFINITY};
  FixedBounds result = interval_of(atom.arguments.front());
  for (size_t at = 1; at < atom.arguments.size(); ++at) {
    const FixedBounds next = interval_of(atom.arguments[at]);
    if (atom.kind == Atom::Kind::Min)
      result = {std::min(result.low, next.low), std::min(result.high, next.high)};
    if (atom.kind == Atom::Kind::Max)
      result = {std::max(result.low, next.low), std::max(result.high, next.high)};
    if (atom.kind != Atom::Kind::Quotient) continue;
    if (next.low < 0) return {};
    const double least_divisor = std::max(next.low, 1.0);
    result = {std::floor(result.low / (result.low < 0 ? least_divisor : next.high)),
              result.high < 0 ? -1 : std::floor(result.high / least_divisor)};
  }
  return result;
}

FixedBounds interval_of(std::int64_t value) {
  return loosened(static_cast<double>(value), static_cast<double>(value));
}

FixedBounds interval_of(const Dim& dim) {
  if (const auto value = dim.integer()) return interval_of(*value);
  if (!dim.is_formula()) return {};
  FixedBounds total{0, 0};
  for (const Term& term : dim.sum()->terms) {
    FixedBounds value = interval_of(term.coefficient);
    for (const AtomPtr& atom : term.factors) value = multiplied(value, interval_of(*atom));
    total = loosened(total.low + value.low, total.high + value.high);
  }
  return total;
}

class Prover {
 public:
  bool never_negative(const Dim& dim) {
    if (!dim.is_formula()) return dim.integer().value_or(-1) >= 0;
    const FixedBounds interval = interval_of(dim);
    if (interval.low >= 0) return true;
    if (interval.high < 0 || --steps_ < 0) return false;
    const AtomPtr atom = atoms_of(dim).front();
    if (atom->kind == Atom::Kind::Symbol) return by_symbols(dim);
    const auto [coefficient, rest] = factor_out(dim, *atom);
    const bool rises = never_negative(coefficient);
    const bool falls = !rises && never_negative(-coefficient);
    if (atom->kind == Atom::Kind::Quotient)
      return (rises || falls) && by_quotient(*atom, coefficient, rest, rises);

    const auto holds_with = [&](const Dim& choice) { return never_negative(coefficient * choice + rest); };
    // A max is at least each choice, and a min at most each; in any case it is one of them.
    const bool any_will_do = atom->kind == Atom::Kind::Max ? rises : falls;
    return any_will_do ? std::ranges::any_of(atom->arguments, holds_with)
                       : std::ranges::all_of(atom->arguments, holds_with);
  }

 private:
  /// With each symbol as its least value plus something not negative, no coefficient may be negative.
  static bool by_symbols(const Dim& dim) {
    const Dim shifted = dim.substitute([](const Dim& symbol) { return symbol + as_atom(symbol)->least; });
    return shifted.is_known() &&
           std::ranges::all_of(terms_of(shifted), [](const Term& term) { return term.coefficient > 0; });
  }

  /// For `b > 0`, `b*(a // b)` is between `a - b + 1` and `a`.
  bool by_quotient(const Atom& atom, const Dim& coefficient, const Dim& rest, bool rises) {
    const Dim& a = atom.arguments[0];
    const Dim& b = atom.arguments[1];
    if (!never_negative(b)) return false;
    if (const double low = interval_of(atom).low;
        rises && std::isfinite(low) && never_negative(coefficient * std::llround(low) + rest)) {
      return true;
    }
    // The formula is an integer, so it is enough that b times it is above -b.
    return never_negative(coefficient * (rises ? a - b + 1 : a) + b * rest + b - 1);
  }

  int steps_ = most_proof_steps;
};

}  // namespace

bool at_most(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return false;
  if (!a.is_formula() && !b.is_formula()) return a.integer() <= b.integer();
  if (a == b) return true;
  const FixedBounds left = interval_of(a);
  const FixedBounds right = interval_of(b);
  if (left.high <= right.low) return true;
  // A lone symbol takes every value from its least up, so its interval is the whole truth.
  const auto is_plain = [](const Dim& dim) {
    return !dim.is_formula() || (as_atom(dim) != nullptr && as_atom(dim)->kind == Atom::Kind::Symbol);
  };
  return !(is_plain(a) && is_plain(b)) && Prover().never_negative(b - a);
}

std::optional<Raise> assume_at_least(const Dim& dim, std::int64_t least) {
  if (!dim.is_formula() || at_most(least, dim)) return std::nullopt;
  const auto symbols = dim.symbols();
  if (symbols.size() != 1) return std::nullopt;
  constexpr std::int64_t furthest = 1024;
  const Atom& symbol = *as_atom(symbols.front());
  for (std::int64_t size = symbol.least; size < furthest; ++size) {
    if (below(dim.substitute([&](const Dim&) { return size; }), least)) continue;
    if (size == symbol.least) break;
    return Raise{symbols.front(), std::exchange(symbol.least, size)};
  }
  return std::nullopt;
}

}  // namespace onnx_lsp
