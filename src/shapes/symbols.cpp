#include "onnx_lsp/shapes/symbols.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// A name such as `1` or `-1` is no number: a runtime takes any size for it.
bool is_unnamed(std::string_view name) {
  return name == "None" || name.find_first_not_of("0123456789 ?*+-/%().") == std::string_view::npos;
}

/// ONNX's inference makes `unk__7`, PyTorch's exporter `Gatherout_dim_0`, and ONNX Runtime's
/// `Range_3_o0__d0`.
bool is_placeholder(std::string_view name) {
  const auto stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  return stem.size() < name.size() && (stem == "unk__" || stem.ends_with("_dim_") || stem.ends_with("__d"));
}

std::string identifier_from(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return is_identifier(name) ? name : "input_" + name;
}

}  // namespace

Symbols::Symbols(const Index& index, const AnalysisOptions& options, Inference& result)
    : bindings_(options.bindings), may_be_zero_(options.may_be_zero), result_(result) {
  const auto for_each_name = [](const onnx::ValueInfoProto& declaration, const auto& visit) {
    facts_of(declaration.type(), [&](const std::string& name) {
      visit(name);
      return Dim();
    });
  };
  for (const Value* input : index.main().inputs) {
    if (input == nullptr) continue;
    for_each_name(*input->declarations.front(), [&](const std::string& name) {
      if (is_identifier(name) && !is_unnamed(name)) add_input_symbol(name);
    });
  }
  for (const std::string& name : may_be_zero_) add_input_symbol(name);
  const auto take_names = [&](const Repeated<onnx::ValueInfoProto>& declarations) {
    for (const auto& each : declarations)
      for_each_name(each, [&](const std::string& name) { taken_.try_emplace(name, 2); });
  };
  for (const Scope& scope : index.scopes()) {
    take_names(scope.value_info());
    if (scope.graph == nullptr) continue;
    take_names(scope.graph->input());
    take_names(scope.graph->output());
  }
}

Dim Symbols::add_input_symbol(const std::string& name) {
  const auto [entry, is_new] = inputs_.try_emplace(name);
  if (!is_new) return entry->second;
  const auto bound = bindings_.find(name);
  result_.symbols.push_back(name);
  return entry->second = bound != bindings_.end()
                             ? bound->second
                             : Dim::symbol(name, std::ranges::count(may_be_zero_, name) > 0 ? 0 : 1);
}

Dim Symbols::parse(const std::string& name) {
  const auto find = [&](std::string_view word) {
    const auto found = inputs_.find(word);
    return found != inputs_.end() ? found->second : Dim();
  };
  const Dim dim = inputs_.contains(name) ? find(name) : parse_dim(name, find);
  return below(dim, 0) ? Dim() : dim;
}

std::string Symbols::unused(const std::string& stem) {
  std::string name = stem;
  while (!taken_.try_emplace(name, 2).second) name = fmt::format("{}_{}", stem, taken_[stem]++);
  return name;
}

Facts Symbols::input(const Value& value) {
  if (value.declarations.empty()) return {};
  Facts facts = facts_of(value.declarations.front()->type(), [&](const std::string& name) {
    if (is_unnamed(name)) return Dim();
    // `batch-size` is one name, even beside inputs that have `batch` and `size`: a formula has its spaces.
    const bool is_hyphenated =
        name.find('-') != std::string::npos && name.find_first_of(" (*") == std::string::npos;
    const Dim formula = is_hyphenated ? Dim() : parse(name);
    return formula.is_known() ? formula : add_input_symbol(name);
  });
  // The items of a sequence may differ in size, so an unnamed dimension there is no one symbol.
  for (size_t axis = 0; facts.shape && axis < facts.shape->size(); ++axis) {
    if ((*facts.shape)[axis].is_known()) continue;
    const std::string name = unused(fmt::format("{}_dim{}", identifier_from(value.name), axis));
    unnamed_.insert(name);
    (*facts.shape)[axis] = add_input_symbol(name);
  }
  if (facts.shape && facts.shape->size() > 1) leading_.insert(facts.shape->front().text());
  return facts;
}

Dim Symbols::declared(const std::string& name, bool may_be_new) {
  if (is_unnamed(name)) return {};
  const auto [entry, is_new] = formulas_.try_emplace(name);
  if (is_new) entry->second = parse(name);
  if (entry->second.is_known()) return entry->second;
  if (!may_be_new || is_placeholder(name)) return {};
  Dim& symbol = only_declared_[name];
  return symbol.is_known() ? symbol : symbol = Dim::symbol(name, 0);
}

Dim Symbols::make(std::string_view stem, const Node& node, std::int64_t least) {
  const std::string name = unused(std::string(stem));
  result_.data_symbols[name] = &node;
  return Dim::symbol(name, least);
}

Dim Symbols::assume(const Dim& dim, std::int64_t least) {
  auto raise = assume_at_least(dim, least);
  if (!raise) return {};
  formulas_.clear();
  return raises_.emplace_back(std::move(*raise)).symbol;
}

void Symbols::forget_assumptions() {
  for (const auto& [symbol, from] : raises_ | std::views::reverse) as_atom(symbol)->least = from;
  raises_.clear();
  formulas_.clear();
}

bool Symbols::is_batch(const Dim& symbol) const {
  const std::string name = symbol.text();
  // An image may come alone, with its height first.
  const bool is_first = leading_.contains(name) && !absl::StrContainsIgnoreCase(name, "height");
  return inputs_.contains(name) && (is_first || absl::StrContainsIgnoreCase(name, "batch"));
}

bool Symbols::is_of_inputs(const Dim& dim, bool named) const {
  return dim.is_formula() && std::ranges::all_of(dim.symbols(), [&](const Dim& symbol) {
           const std::string name = symbol.text();
           return inputs_.contains(name) && !(named && unnamed_.contains(name));
         });
}

}  // namespace onnx_lsp
