#include "onnx_lsp/analysis/sizes/valid_sizes.h"

#include <absl/strings/str_replace.h>
#include <cmath>
#include <numeric>

#include "onnx_lsp/analysis/decoder_mask.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/shapes/symbols.h"

namespace onnx_lsp {
namespace {

/// No more conditions than these are listed as they are, and kept for choosing sizes. Leaving one out rules
/// out fewer sizes, and no wrong one.
constexpr size_t most_other_conditions = 32;
constexpr size_t most_unsolved = 512;
/// The conditions of no more symbols than this are solved.
constexpr size_t most_subjects = 256;
/// Sizes are chosen so that an input has no more elements than this, if they can be.
constexpr double most_elements = 1 << 26;

/// Gives the first sum of symbols that is inside a formula, such as `past + seq`, or else an unknown.
Dim sum_of_symbols_in(const Dim& formula) {
  for (const AtomPtr& atom : atoms_of(formula)) {
    for (const Dim& argument : atom->arguments) {
      if (Dim inner = sum_of_symbols_in(argument); inner.is_known()) return inner;
    }
  }
  Dim sum = 0;
  for (const Term& term : terms_of(formula)) {
    if (term.factors.size() == 1 && term.factors.front()->kind == Atom::Kind::Symbol)
      sum = sum + from_atom(term.factors.front());
  }
  return terms_of(sum).size() > 1 ? sum : Dim();
}

/// Finds the one symbol, or the one sum of symbols, that a condition is about, and restates the condition
/// with a single symbol in its place.
std::optional<std::pair<Dim, Condition>> about_one_subject(const Condition& condition) {
  const std::vector<Dim> symbols = condition.symbols();
  if (symbols.size() == 1) return std::pair(symbols.front(), condition);
  Dim sum = sum_of_symbols_in(condition.slack);
  for (const Dim& each : condition.zeros) sum = sum.is_known() ? sum : sum_of_symbols_in(each);
  if (!sum.is_known()) return std::nullopt;
  const Dim whole = Dim::symbol(sum.text(), 0);
  const Dim part = sum.symbols().front();
  // With the least values forgotten, nothing is simplified that holds only for a part of the sum's values.
  const auto unbounded = [](const Dim& symbol) { return Dim::symbol(symbol.text(), INT32_MIN); };
  Condition restated = condition.substitute([&](const Dim& symbol) {
    return symbol == part ? whole - (sum - part).substitute(unbounded) : unbounded(symbol);
  });
  if (!restated.is_known() || restated.symbols() != std::vector{whole}) return std::nullopt;
  return std::pair(sum, std::move(restated));
}

/// Gives the least value of a sum of symbols, each of which is at least 1.
std::int64_t least_of(const Dim& sum) { return std::ssize(terms_of(sum)); }

}  // namespace

bool Requirement::mentions(std::string_view symbol) const {
  return std::ranges::any_of(symbols, [&](const Dim& each) { return each.text() == symbol; });
}

ValidSizes::ValidSizes(const Index& index, AnalysisOptions options) {
  Inference of_inputs;
  Symbols symbols(index, options, of_inputs);
  std::vector<Facts> inputs;
  for (const Value* input : index.main().inputs)
    inputs.push_back(input != nullptr ? symbols.input(*input) : Facts());
  mask_excess_ = mask_excess(index, inputs);
  for (const std::string& name : of_inputs.symbols) {
    if (!options.bindings.contains(name)) symbols_.push_back({name, symbols.is_batch(Dim::symbol(name))});
  }
  if (symbols_.empty()) return;

  // A runtime may drop a node that no output depends on.
  const std::vector<bool> is_live = find_live_nodes(index);
  options.gathers_from = &is_live;
  options.memo = nullptr;
  Inference inference = infer(index, options);
  measure_symbols(index, inference);
  auto& conditions = inference.conditions;
  std::erase_if(conditions, [&](const auto& each) {
    return subjects_.size() < most_subjects && solve(each.first, *each.second);
  });
  for (const Subject& subject : subjects_) describe(subject);
  for (const auto& [given, node] : conditions) {
    if (others_.size() == most_unsolved) break;
    const Condition condition = given.simplified();
    if (std::ranges::count(others_, condition) > 0 || is_implied(condition)) continue;
    others_.push_back(condition);
    if (others_.size() > most_other_conditions) continue;
    requirements_.push_back(
        {[condition](const Rename& rename) { return condition.substitute(rename).text(); },
         given.symbols(),
         {node}});
  }
}

/// Finds how many dynamic axes each symbol's size is multiplied with, and by how many fixed elements.
void ValidSizes::measure_symbols(const Index& index, const Inference& inference) {
  absl::flat_hash_map<Dim, Symbol*> open;
  for (Symbol& symbol : symbols_) {
    if (!symbol.is_batch) open[Dim::symbol(symbol.name)] = &symbol;
  }
  for (const Value& value : index.values()) {
    const auto& shape = inference.of(value).shape;
    const bool is_input = value.origin == Origin::Input && value.scope == &index.main();
    // Two axes make no tensor large, and most values have no more.
    if (!shape || (!is_input && std::ranges::count_if(*shape, &Dim::is_formula) <= 2)) continue;
    std::vector<Symbol*> found;
    int axes = 0;
    double fixed = 1;
    for (const Dim& size : *shape) {
      const size_t before = found.size();
      for (const Dim& symbol : size.symbols()) {
        if (const auto known = open.find(symbol); known != open.end()) found.push_back(known->second);
      }
      axes += found.size() > before ? 1 : 0;
      fixed *= std::max(1.0, static_cast<double>(size.integer().value_or(1)));
    }
    for (Symbol* symbol : found) {
      symbol->axes = std::max(symbol->axes, axes);
      if (is_input)
        symbol->largest = std::clamp<std::int64_t>(std::llround(std::pow(most_elements / fixed, 1.0 / axes)),
                                                   1, symbol->largest);
    }
  }
}

const ValidSizes::Subject* ValidSizes::find(const Dim& formula) const {
  const auto found = std::ranges::find(subjects_, formula, &Subject::formula);
  return found != subjects_.end() ? &*found : nullptr;
}

/// Narrows the sizes of the condition's subject. Returns false if the condition must be kept as it is.
bool ValidSizes::solve(const Condition& condition, const Node& node) {
  auto restated = about_one_subject(condition);
  if (!restated) restated = about_one_subject(condition.simplified());
  auto allowed = restated ? SizeSet::solving(restated->second) : std::nullopt;
  if (!allowed) return false;
  const Dim& formula = restated->first;
  const Subject* known = find(formula);
  auto left = allowed->intersection(known != nullptr ? known->sizes : SizeSet(least_of(formula)));
  if (!left || !left->first_from(1)) return false;
  Subject& subject =
      known != nullptr ? subjects_[known - subjects_.data()] : subjects_.emplace_back(formula, SizeSet());
  subject.sizes = std::move(*left);
  subject.causes.emplace_back(std::move(*allowed), &node);
  return true;
}

void ValidSizes::describe(const Subject& subject) {
  for (const Clause& clause : clauses_for(subject.sizes, least_of(subject.formula))) {
    std::vector<const Node*> nodes;
    for (const auto& [allowed, node] : subject.causes) {
      const auto is_first_to_refuse = [&, &own = allowed](std::int64_t size) {
        const auto first = std::ranges::find_if(
            subject.causes, [&](const auto& cause) { return !cause.first.contains(size); });
        return first != subject.causes.end() && &first->first == &own;
      };
      if (std::ranges::count(nodes, node) == 0 && std::ranges::any_of(clause.ruled_out, is_first_to_refuse))
        nodes.push_back(node);
    }
    if (nodes.empty()) nodes.push_back(subject.causes.front().second);
    const auto spell = [pattern = clause.pattern, formula = subject.formula](const Rename& rename) {
      const std::string text = formula.substitute(rename).text();
      return absl::StrReplaceAll(
          pattern,
          {{"{0} %", (as_atom(formula) != nullptr ? text : "(" + text + ")") + " %"}, {"{0}", text}});
    };
    requirements_.push_back({spell, subject.formula.symbols(), std::move(nodes)});
  }
}

/// Whether a condition holds at all the sizes that its symbols' own requirements leave.
bool ValidSizes::is_implied(const Condition& condition) const {
  const auto as_allowed = [&](const Dim& symbol) {
    const Subject* subject = find(symbol);
    if (subject == nullptr) return symbol;
    const SizeSet& sizes = subject->sizes;
    const std::int64_t first = sizes.first_from(1).value_or(1);
    // The step between any two of the sizes is a multiple of this.
    std::int64_t step = sizes.first_from(first + 1) ? sizes.period() : 0;
    for (std::int64_t remainder = 0; remainder < sizes.period(); ++remainder)
      step = std::gcd(step, sizes.last_with(remainder).value_or(first) - first);
    return Dim::symbol(symbol.text(), 0) * step + first;
  };
  return condition.substitute(as_allowed).always_holds();
}

}  // namespace onnx_lsp
