#include "onnx_lsp/editing/input_symbols.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <onnx/defs/schema.h>

#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// One tie may be needed to prove another, but no chain of them is longer than this.
constexpr int most_symbol_rounds = 4;

/// Whether an axis of an input holds a cache, which is empty at the first step: it is joined to something
/// along that axis, or its name says so.
bool is_cache_axis(const Value& input, std::int64_t axis, const onnx::TensorShapeProto& shape) {
  const std::string& name = shape.dim(static_cast<int>(axis)).dim_param();
  if ((absl::StrContainsIgnoreCase(name, "past") || absl::StrContainsIgnoreCase(name, "cache")) &&
      !absl::StrContains(name, '+'))
    return true;
  return std::ranges::any_of(input.uses, [&](const Use& use) {
    if (is_op(use.node, "Concat")) return from_start(integer_of(*use.node, "axis"), shape.dim_size()) == axis;
    const auto* schema = use.node->schema;
    return schema != nullptr && std::cmp_less(use.input, schema->inputs().size()) &&
           schema->inputs()[use.input].GetName().starts_with("past") && axis == shape.dim_size() - 2;
  });
}

const onnx::TypeProto& innermost(const onnx::TypeProto& type) {
  return type.has_sequence_type()   ? innermost(type.sequence_type().elem_type())
         : type.has_optional_type() ? innermost(type.optional_type().elem_type())
                                    : type;
}

/// Names the amount by which a symbol is below the one that it is tied to.
std::string shortfall_of(const std::string& symbol) { return symbol + "__less"; }

std::vector<Condition> substituted(std::vector<Condition> conditions, const Dim& symbol, const Dim& size) {
  for (Condition& each : conditions)
    each = each.substitute([&](const Dim& other) { return other == symbol ? size : other; });
  return conditions;
}

/// Whether the conditions fail wherever `larger` is above `smaller`.
bool rules_out_excess(std::vector<Condition> conditions, const Dim& larger, const Dim& smaller) {
  conditions = substituted(std::move(conditions), larger, smaller + Dim::symbol("the excess"));
  if (std::ranges::any_of(conditions, never_holds)) return true;
  // Two sizes that are broadcast differ only if the smaller is 1.
  const auto needs_one = [&](Condition each) {
    const auto is_one = [&](const Dim& zero) { return zero == smaller - 1 || zero == 1 - smaller; };
    each.zeros.erase(std::ranges::remove_if(each.zeros, is_one).begin(), each.zeros.end());
    return never_holds(each);
  };
  return std::ranges::any_of(conditions, needs_one) &&
         std::ranges::any_of(substituted(conditions, smaller, 1), never_holds);
}

}  // namespace

bool never_holds(const Condition& condition) {
  return below(condition.slack, 0) &&
         std::ranges::all_of(condition.zeros, [](const Dim& each) { return differ(each, 0); });
}

void InputSymbols::forget() {
  may_be_zero_.clear();
  ties_.clear();
  has_learnt_ = false;
}

std::vector<InputSymbols::Axis> InputSymbols::list_axes(const Index& index) {
  std::vector<Axis> axes;
  absl::flat_hash_set<std::string> names;
  absl::flat_hash_set<std::string> caches;
  absl::flat_hash_set<std::string> beside_other_axes;
  for (const Value* input : index.main().inputs) {
    if (input == nullptr || input->declarations.empty()) continue;
    const onnx::TypeProto& type = input->declarations.front()->type();
    const auto& shape = innermost(type).tensor_type().shape();
    for (int at = 0; at < shape.dim_size(); ++at) {
      if (shape.dim(at).has_dim_value() && shape.dim(at).dim_value() >= 0) continue;
      const std::string& name = shape.dim(at).dim_param();
      Axis& axis = axes.emplace_back(const_cast<onnx::TensorShapeProto::Dimension*>(&shape.dim(at)), name);
      if (!type.has_tensor_type()) continue;
      const bool keeps_name = is_identifier(name) && name != "None" && !absl::StrContains(name, "__") &&
                              (names.insert(name).second || trusted_.contains(name));
      axis.symbol = keeps_name || trusted_.contains(name) ? name : fmt::format("size__{}", axes.size());
      if (name.empty()) axis.name = axis.symbol;
      if (is_cache_axis(*input, at, shape)) caches.insert(axis.name);
      if (shape.dim_size() > 1) beside_other_axes.insert(axis.name);
    }
  }
  // A plain list may be empty too.
  for (const Axis& each : axes) {
    if (!each.symbol.empty() && (caches.contains(each.name) ||
                                 (!trusted_.contains(each.name) && !beside_other_axes.contains(each.name))))
      may_be_zero_.insert(each.symbol);
  }
  return axes;
}

std::string InputSymbols::formula_of(const std::string& symbol) const {
  const auto tie = ties_.find(symbol);
  if (tie == ties_.end()) return symbol;
  const std::string other = formula_of(tie->second.other);
  return tie->second.is_equal ? other
                              : fmt::format("max({} - {}, {})", other, shortfall_of(symbol),
                                            may_be_zero_.contains(symbol) ? 0 : 1);
}

/// Only axes of one name are tried, since it is of those that an exporter's own arithmetic mixes the sizes.
bool InputSymbols::learn(const std::vector<Axis>& axes, const Inference& inference) {
  absl::flat_hash_map<std::string, std::string_view> names;
  for (const Axis& each : axes) names[each.symbol] = each.name;
  struct Pair {
    Dim first;
    Dim second;
    std::vector<Condition> conditions;
  };
  absl::flat_hash_map<std::string, size_t> order;
  for (const Axis& each : axes) order.try_emplace(each.symbol, order.size());
  std::map<std::pair<size_t, size_t>, Pair> pairs;
  for (const auto& [condition, node] : inference.conditions) {
    std::vector<Dim> symbols = condition.symbols();
    std::erase_if(symbols, [&](const Dim& each) { return !names.contains(each.text()); });
    for (const Dim& a : symbols) {
      for (const Dim& b : symbols) {
        const std::pair places(order[a.text()], order[b.text()]);
        if (places.first < places.second && names[a.text()] == names[b.text()])
          pairs.try_emplace(places, Pair{a, b}).first->second.conditions.push_back(condition);
      }
    }
  }
  const size_t before = ties_.size();
  for (const auto& [first, second, conditions] : pairs | std::views::values) {
    if (ties_.contains(first.text()) || ties_.contains(second.text())) continue;
    const bool is_no_smaller = rules_out_excess(conditions, first, second);
    if (rules_out_excess(conditions, second, first)) {
      ties_[second.text()] = {first.text(), is_no_smaller};
    } else if (is_no_smaller) {
      ties_[first.text()] = {second.text()};
    }
  }
  return ties_.size() > before;
}

Inference InputSymbols::infer(const Index& index, AnalysisOptions options) {
  const std::vector<Axis> axes = list_axes(index);
  std::vector<onnx::TensorShapeProto::Dimension> declared;
  declared.reserve(axes.size());
  for (const Axis& each : axes) declared.push_back(*each.dimension);
  // The inputs declare the symbols only while they are inferred.
  const absl::Cleanup restore = [&] {
    for (size_t at = 0; at < axes.size(); ++at) *axes[at].dimension = declared[at];
  };
  for (int round = 0;; ++round) {
    for (const Axis& each : axes) each.dimension->set_dim_param(formula_of(each.symbol));
    options.may_be_zero.assign(may_be_zero_.begin(), may_be_zero_.end());
    for (const std::string& each : ties_ | std::views::keys)
      options.may_be_zero.push_back(shortfall_of(each));
    Inference inference = onnx_lsp::infer(index, options);
    has_learnt_ = has_learnt_ || round == most_symbol_rounds || !learn(axes, inference);
    if (has_learnt_) return inference;
  }
}

}  // namespace onnx_lsp
