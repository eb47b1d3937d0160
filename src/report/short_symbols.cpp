#include "onnx_lsp/report/short_symbols.h"

#include <absl/strings/ascii.h>

#include "onnx_lsp/compact/words.h"
#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

std::vector<Dim> symbols_in(const Facts& facts) {
  std::vector<Dim> found;
  std::ignore = facts.mapped([&](const Dim& size) {
    std::ranges::copy(size.symbols(), std::back_inserter(found));
    return size;
  });
  return found;
}

/// Spells the inputs' types as the compact view does, and gives each symbol that it renames with its new
/// name.
std::vector<std::pair<Dim, Dim>> find_pairs(const Snapshot& snapshot,
                                            const std::vector<std::string>& value_names) {
  CompactWords words(snapshot.inference(), value_names);
  std::vector<std::pair<Dim, Dim>> pairs;
  absl::flat_hash_set<Dim> seen;
  for (const Value* input : snapshot.index().main().inputs) {
    if (input == nullptr || input->initializer != nullptr) continue;
    words.type(*input);
    for (const Dim& symbol : symbols_in(snapshot.facts(*input))) {
      if (!seen.insert(symbol).second) continue;
      const std::string shape = words.shape({symbol});
      if (std::string name = shape.substr(1, shape.size() - 2); name != symbol.text())
        pairs.emplace_back(symbol, Dim::symbol(std::move(name), as_atom(symbol)->least));
    }
  }
  return pairs;
}

/// Whether the compact view may call a value by a name such as `d1`, which no symbol then gets.
bool may_take_short_name(const Snapshot& snapshot) {
  const auto is_short_name = [](std::string_view name) {
    return name.size() > 1 && name.front() == 'd' && std::ranges::all_of(name.substr(1), absl::ascii_isdigit);
  };
  return std::ranges::any_of(snapshot.index().values(), is_short_name, &Value::name) ||
         std::ranges::any_of(snapshot.modules().all(), is_short_name, &Module::name);
}

}  // namespace

ShortSymbols::ShortSymbols(const Snapshot& snapshot) : pairs_(find_pairs(snapshot, {})) {
  // Planning the view takes a time that grows with the model, so it is done only where it can matter.
  if (pairs_.empty() || !may_take_short_name(snapshot)) return;
  pairs_ = find_pairs(snapshot, choose_names(CompactPlan(snapshot.index(), snapshot.inference(),
                                                         snapshot.blocks(), snapshot.diagnostics())));
}

Facts ShortSymbols::renamed(const Facts& facts) const {
  if (pairs_.empty()) return facts;
  const auto rename = [&](const Dim& symbol) {
    const auto found = std::ranges::find(pairs_, symbol, &std::pair<Dim, Dim>::first);
    return found != pairs_.end() ? found->second : symbol;
  };
  Facts result =
      facts.mapped([&](const Dim& size) { return size.is_formula() ? size.substitute(rename) : size; });
  if (facts.reals) {
    Reals reals = *facts.reals;
    for (Real& each : reals) each = each.number() ? each : each.substitute(rename);
    result.reals = std::make_shared<const Reals>(std::move(reals));
  }
  return result;
}

std::vector<std::string> ShortSymbols::definitions(const Facts& facts) const {
  std::vector<std::string> lines;
  const std::vector<Dim> used = pairs_.empty() ? std::vector<Dim>() : symbols_in(facts);
  for (const auto& [symbol, name] : pairs_) {
    if (std::ranges::count(used, symbol) > 0)
      lines.push_back(name.text() + " = " + printable(as_atom(symbol)->name));
  }
  return lines;
}

}  // namespace onnx_lsp
