// Division, min and max: the operations that make atoms, and the rules that keep those in normal form.

#include "onnx_lsp/operators/formulas/dim.h"

#include <algorithm>
#include <numeric>

#include "onnx_lsp/operators/formulas/polynomial.h"

namespace onnx_lsp {
namespace {

std::int64_t floored_quotient(std::int64_t a, std::int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// Makes the atom `a // b`, unless the dividend's range shows that the quotient is 0.
Dim quotient(const Dim& a, const Dim& b) {
  return at_most(0, a) && below(a, b) ? 0 : make_atom(Atom::Kind::Quotient, {a, b});
}

Dim divide_by_integer(const Dim& a, std::int64_t divisor) {
  Terms whole;
  Terms rest;
  std::int64_t constant = 0;
  for (Term& term : terms_of(a)) {
    if (term.factors.empty()) {
      constant = term.coefficient;
    } else if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, std::move(term.factors)});
    } else {
      rest.push_back(std::move(term));
    }
  }
  Dim outside = make_sum(std::move(whole)) + floored_quotient(constant, divisor);
  if (rest.empty()) return outside;
  constant = (constant % divisor) + (constant % divisor < 0 ? divisor : 0);
  const Dim inside = make_sum(rest);

  // (x // d + y) // c is (x + d*y) // (c*d).
  for (const Term& term : rest) {
    const Dim part = make_sum({term});
    const Atom* inner = as_atom(part);
    if (inner != nullptr && inner->kind == Atom::Kind::Quotient && inner->arguments[1].integer()) {
      const Dim& d = inner->arguments[1];
      return outside + floor_div(inner->arguments[0] + d * (inside - part + constant), d * divisor);
    }
  }
  if (std::ranges::all_of(rest, [](const Term& term) { return term.coefficient < 0; })) {
    return outside - floor_div(-inside - constant + (divisor - 1), divisor);
  }
  if (const std::int64_t common = std::gcd(coefficient_gcd(rest), divisor); common > 1) {
    return outside +
           floor_div(exact_div(inside, common).value_or(Dim()) + constant / common, divisor / common);
  }
  return outside + quotient(inside + constant, divisor);
}

Dim divide_by_formula(const Dim& a, const Dim& b) {
  // The divisor is not 0 where the model runs, so any factor of it cancels.
  const std::int64_t scale = coefficient_gcd(terms_of(b));
  if (const auto scaled = exact_div(a, exact_div(b, scale).value_or(Dim()))) return floor_div(*scaled, scale);
  std::vector<Dim> factors;
  if (scale > 1 && std::gcd(scale, coefficient_gcd(terms_of(a))) > 1)
    factors.emplace_back(std::gcd(scale, coefficient_gcd(terms_of(a))));
  for (const AtomPtr& atom : atoms_of(b)) factors.push_back(from_atom(atom));
  for (const Dim& factor : factors) {
    const auto top = exact_div(a, factor);
    const auto bottom = exact_div(b, factor);
    if (top && bottom) return floor_div(*top, *bottom);
  }
  for (const Term& term : terms_of(a)) {
    const Dim part = make_sum({term});
    if (const auto whole = exact_div(part, b)) return *whole + floor_div(a - part, b);
  }
  return quotient(a, b);
}

Dim min_or_max(Atom::Kind kind, const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return a + b;
  const auto beats = [&](const Dim& x, const Dim& y) {
    return kind == Atom::Kind::Min ? at_most(x, y) : at_most(y, x);
  };
  if (beats(a, b)) return a;
  if (beats(b, a)) return b;
  std::vector<Dim> choices;
  const auto add = [&](const Dim& choice) {
    if (std::ranges::any_of(choices, [&](const Dim& other) { return beats(other, choice); })) return;
    std::erase_if(choices, [&](const Dim& other) { return beats(choice, other); });
    choices.push_back(choice);
  };
  for (const Dim& side : {a, b}) {
    // min(x, y) + z is min(x + z, y + z), so a tower flattens.
    const auto atoms = atoms_of(side);
    const auto inner = std::ranges::find_if(atoms, [&](const AtomPtr& atom) {
      return atom->kind != Atom::Kind::Symbol && atom->kind != Atom::Kind::Quotient &&
             factor_out(side, *atom).coefficient == (atom->kind == kind ? 1 : -1);
    });
    if (inner == atoms.end()) {
      add(side);
      continue;
    }
    const auto [sign, rest] = factor_out(side, **inner);
    for (const Dim& choice : (*inner)->arguments) add(sign * choice + rest);
  }
  if (choices.size() == 1) return choices.front();
  std::ranges::sort(choices, [](const Dim& x, const Dim& y) { return compare(x, y) < 0; });
  return make_atom(kind, std::move(choices));
}

}  // namespace

Dim floor_div(const Dim& a, const Dim& b) {
  if (!a.is_known() || !b.is_known()) return a + b;
  if (b == 0 || a == INT64_MIN || b == INT64_MIN) return {};
  if (b == 1 || a == 0) return a;
  const auto divisor = b.integer();
  if (!divisor) return divide_by_formula(a, b);
  if (const auto dividend = a.integer()) return floored_quotient(*dividend, *divisor);
  return *divisor < 0 ? floor_div(-a, -b) : divide_by_integer(a, *divisor);
}

Dim floor_mod(const Dim& a, const Dim& b) { return b == 0 ? Dim() : a - b * floor_div(a, b); }
Dim ceil_div(const Dim& a, const Dim& b) {
  return at_most(0, b) ? floor_div(a + b - 1, b) : -floor_div(-a, b);
}
Dim min(const Dim& a, const Dim& b) { return min_or_max(Atom::Kind::Min, a, b); }
Dim max(const Dim& a, const Dim& b) { return min_or_max(Atom::Kind::Max, a, b); }

Dim Dim::substitute(const std::function<Dim(const Dim&)>& replace) const {
  if (!sum_) return *this;
  const auto value_of = [&](const AtomPtr& atom) {
    if (atom->kind == Atom::Kind::Symbol) return replace(from_atom(atom));
    Dim value = atom->arguments.front().substitute(replace);
    for (size_t next = 1; next < atom->arguments.size(); ++next) {
      const Dim argument = atom->arguments[next].substitute(replace);
      value = atom->kind == Atom::Kind::Quotient ? floor_div(value, argument)
                                                 : min_or_max(atom->kind, value, argument);
    }
    return value;
  };
  Dim total = 0;
  for (const Term& term : sum_->terms) {
    Dim value = term.coefficient;
    for (const AtomPtr& atom : term.factors) value = value * value_of(atom);
    total = total + value;
  }
  return total;
}

std::vector<Dim> Dim::symbols() const {
  std::vector<Dim> found;
  const auto add = [&](const Dim& symbol) {
    if (std::ranges::find(found, symbol) == found.end()) found.push_back(symbol);
  };
  for (const AtomPtr& atom : atoms_of(*this)) {
    if (atom->kind == Atom::Kind::Symbol) add(from_atom(atom));
    for (const Dim& argument : atom->arguments) std::ranges::for_each(argument.symbols(), add);
  }
  return found;
}

}  // namespace onnx_lsp
