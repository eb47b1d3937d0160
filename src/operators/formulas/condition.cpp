#include "onnx_lsp/operators/formulas/condition.h"

#include "onnx_lsp/operators/formulas/polynomial.h"

namespace onnx_lsp {
namespace {

/// Spells how a formula compares with 0. Its negative terms go to the other side, unless a remainder reads
/// better.
std::string relation_text(const Dim& formula, bool is_equality) {
  Terms positive = terms_of(formula);
  positive.erase(
      std::ranges::remove_if(positive, [](const Term& term) { return term.coefficient < 0; }).begin(),
      positive.end());
  const Dim larger = make_sum(std::move(positive));
  const Dim smaller = larger - formula;
  std::string split = larger.is_formula()
                          ? fmt::format("{} {} {}", larger.text(), is_equality ? "==" : ">=", smaller.text())
                          : fmt::format("{} {} {}", smaller.text(), is_equality ? "==" : "<=", larger.text());
  if (!is_equality) return split;
  return std::min({split, formula.text() + " == 0", (-formula).text() + " == 0"},
                  [](const std::string& a, const std::string& b) { return a.size() < b.size(); });
}

/// Divides a formula by its factors that are never 0, which leaves it 0 at the same sizes.
Dim without_common_factors(Dim formula) {
  if (!formula.is_formula()) return formula;
  formula = exact_div(formula, coefficient_gcd(terms_of(formula))).value_or(formula);
  for (const AtomPtr& atom : atoms_of(formula)) {
    if (at_most(1, from_atom(atom))) formula = exact_div(formula, from_atom(atom)).value_or(formula);
  }
  return formula.is_formula() && terms_of(formula).front().coefficient < 0 ? -formula : formula;
}

}  // namespace

bool Condition::is_known() const { return slack.is_known() && std::ranges::all_of(zeros, &Dim::is_known); }

bool Condition::always_holds() const {
  return at_most(0, slack) || std::ranges::any_of(zeros, [](const Dim& each) { return equal(each, 0); });
}

std::vector<Dim> Condition::symbols() const {
  std::vector<Dim> found = slack.symbols();
  for (const Dim& each : zeros) {
    for (const Dim& symbol : each.symbols()) {
      if (std::ranges::find(found, symbol) == found.end()) found.push_back(symbol);
    }
  }
  return found;
}

Condition Condition::substitute(const Rename& replace) const {
  Condition result{.slack = slack.substitute(replace)};
  for (const Dim& each : zeros) result.zeros.push_back(each.substitute(replace));
  return result;
}

Condition Condition::simplified() const {
  Condition result{.slack = below(slack, 0) ? -1 : slack};
  for (const Dim& each : zeros) {
    const Dim plain = without_common_factors(each);
    if (!differ(plain, 0) && std::ranges::count(result.zeros, plain) == 0) result.zeros.push_back(plain);
  }
  return result;
}

std::string Condition::text() const {
  std::vector<std::string> alternatives;
  for (const Dim& each : zeros) alternatives.push_back(relation_text(each, true));
  if (slack != -1 || zeros.empty()) alternatives.push_back(relation_text(slack, false));
  return fmt::to_string(fmt::join(alternatives, " or "));
}

}  // namespace onnx_lsp
