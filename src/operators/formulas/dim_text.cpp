// Writes a formula as a person would: factored, with `%` put back, and with Python's precedence.

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>

#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// How tightly a text binds. `//` and `%` bind as `*` does, but are bracketed next to one for clarity.
enum class Binding : std::uint8_t { Sum, Quotient, Product, Atom };

struct Phrase {
  std::string text;
  Binding binding = Binding::Atom;

  [[nodiscard]] std::string at(Binding needed) const { return binding < needed ? "(" + text + ")" : text; }
};

Phrase phrase(const Dim& dim);

Phrase division(const Dim& a, std::string_view sign, const Dim& b) {
  return {fmt::format("{} {} {}", phrase(a).at(Binding::Product), sign, phrase(b).at(Binding::Atom)),
          Binding::Quotient};
}

Phrase atom_phrase(const Atom& atom) {
  if (atom.kind == Atom::Kind::Symbol)
    return {atom.name, is_identifier(atom.name) ? Binding::Atom : Binding::Sum};
  if (atom.kind == Atom::Kind::Quotient) return division(atom.arguments[0], "//", atom.arguments[1]);
  const auto choices =
      absl::StrJoin(atom.arguments, ", ", [](std::string* out, const Dim& each) { *out += each.text(); });
  return {fmt::format("{}({})", atom.kind == Atom::Kind::Min ? "min" : "max", choices)};
}

Phrase times(std::int64_t coefficient, const std::vector<Phrase>& factors) {
  if (coefficient == 1 && factors.size() == 1) return factors.front();
  if (factors.empty()) return {std::to_string(coefficient), coefficient < 0 ? Binding::Sum : Binding::Atom};
  const auto text = absl::StrJoin(
      factors, "*", [](std::string* out, const Phrase& each) { *out += each.at(Binding::Product); });
  return {(coefficient == 1    ? ""
           : coefficient == -1 ? "-"
                               : fmt::format("{}*", coefficient)) +
              text,
          coefficient < 0 ? Binding::Sum : Binding::Product};
}

struct Summand {
  std::int64_t coefficient;
  std::vector<Phrase> factors;
};

std::vector<Summand> summands(const Dim& dim) {
  // k*(a - b*(a // b)) is k*(a % b), where that is shorter.
  for (const AtomPtr& atom : atoms_of(dim)) {
    if (atom->kind != Atom::Kind::Quotient) continue;
    const auto [coefficient, rest] = factor_out(dim, *atom);
    const auto scale = exact_div(-coefficient, atom->arguments[1]).value_or(Dim()).integer();
    const Dim left = scale ? rest - atom->arguments[0] * *scale : Dim();
    if (!scale || complexity(left) >= complexity(rest)) continue;
    auto all = summands(left);
    all.insert(all.begin(), {*scale, {division(atom->arguments[0], "%", atom->arguments[1])}});
    return all;
  }
  std::vector<Summand> all;
  for (const Term& term : terms_of(dim)) {
    auto& factors = all.emplace_back(term.coefficient).factors;
    for (const AtomPtr& atom : term.factors) factors.push_back(atom_phrase(*atom));
  }
  return all;
}

/// Adds the factors that are easy to see, and returns the integer that is left.
std::int64_t factorize(const Dim& dim, std::vector<Dim>& factors) {
  const Terms terms = terms_of(dim);
  if (!dim.is_formula()) return dim.integer().value_or(0);
  const std::int64_t scale = coefficient_gcd(terms);
  const Dim primitive = exact_div(dim, scale).value_or(dim);
  for (const AtomPtr& atom : atoms_of(primitive)) {
    const Dim coefficient = factor_out(primitive, *atom).coefficient;
    if (!coefficient.is_formula()) continue;
    for (const Dim& factor :
         {from_atom(atom),
          exact_div(coefficient, coefficient_gcd(terms_of(coefficient))).value_or(coefficient)}) {
      if (const auto other = exact_div(primitive, factor))
        return scale * factorize(factor, factors) * factorize(*other, factors);
    }
  }
  factors.push_back(primitive);
  return scale;
}

Phrase phrase(const Dim& dim) {
  if (!dim.is_known()) return {"?"};
  if (const auto value = dim.integer()) return times(*value, {});
  const Terms& terms = dim.sum()->terms;
  if (terms.size() > 1) {
    // (h + 1) // 2 - 1 reads better as (h - 1) // 2.
    const Dim first = make_sum({terms.front()});
    const Atom* atom = as_atom(first);
    if (terms.size() == 2 && terms.back().factors.empty() && atom != nullptr &&
        atom->kind == Atom::Kind::Quotient) {
      const Dim dividend = atom->arguments[0] + atom->arguments[1] * terms.back().coefficient;
      if (terms_of(dividend).size() == terms_of(atom->arguments[0]).size())
        return division(dividend, "//", atom->arguments[1]);
    }
    std::vector<Dim> factors;
    const std::int64_t scale = factorize(dim, factors);
    std::ranges::stable_sort(factors, [](const Dim& a, const Dim& b) { return compare(a, b) < 0; });
    std::ranges::stable_partition(factors, [](const Dim& each) {
      return as_atom(each) != nullptr && as_atom(each)->kind == Atom::Kind::Symbol;
    });
    std::vector<Phrase> phrases;
    if (factors.size() > 1) std::ranges::transform(factors, std::back_inserter(phrases), phrase);
    if (!phrases.empty()) return times(scale, phrases);
  }
  auto all = summands(dim);
  std::ranges::stable_partition(all, [](const Summand& each) { return each.coefficient > 0; });
  Phrase result = times(all.front().coefficient, all.front().factors);
  if (all.size() > 1 && all.front().coefficient > 0) result.text = result.at(Binding::Quotient);
  for (size_t at = 1; at < all.size(); ++at) {
    result.text += (all[at].coefficient < 0 ? " - " : " + ") +
                   times(std::abs(all[at].coefficient), all[at].factors).at(Binding::Quotient);
    result.binding = Binding::Sum;
  }
  return result;
}

}  // namespace

std::string Dim::text() const { return phrase(*this).text; }

std::string dims_text(const Dims& dims, std::string_view separator) {
  return "[" +
         absl::StrJoin(dims, separator,
                       [](std::string* out, const Dim& dim) { *out += printable(dim.text()); }) +
         "]";
}

}  // namespace onnx_lsp
