#include "onnx_lsp/rules/builtin.h"

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/quantized_layers.h"
#include "onnx_lsp/rules/match.h"

namespace onnx_lsp {
namespace {

const RuleSet* sound_rules(const char* text, const RuleSet* library, BuiltIn which) {
  const auto* set = new RuleSet(text, library, true);
  set->require_sound(built_in_names[static_cast<size_t>(which)]);
  return set;
}

/// A layer may also give a value that its graph returns, as an attention gives its cache.
bool is_closed_match(const RuleMatch& match, const std::vector<bool>& is_taken) {
  return std::ranges::all_of(match.nodes, [&](const Node* node) {
    return !is_taken[node->id] && std::ranges::all_of(node->outputs, [&](const Value* each) {
      return each == nullptr || each == match.result || match.keeps_inside(*each);
    });
  });
}

KnownLayer layer_of(Subject& subject, const RuleMatch& match, const std::vector<bool>& is_taken) {
  KnownLayer layer{.name = match.rule->name, .nodes = match.sorted_nodes(), .results = {match.result}};
  for (const Node* node : layer.nodes) {
    std::ranges::copy_if(node->outputs, std::back_inserter(layer.results), [&](const Value* each) {
      return each != nullptr && each != match.result && !each->returns.empty();
    });
  }
  const auto can_wait = [&](const Use& use) {
    return std::ranges::count(match.nodes, use.node) > 0 || has_trait(use.node, Trait::Measuring) ||
           ancestor_in(*match.last().scope, use.node)->position > match.last().position;
  };
  for (const int slot : match.rule->named) {
    const Datum datum = match.slots[slot].value_or(Datum());
    KnownLayer::Argument& argument =
        layer.arguments.emplace_back(KnownLayer::Argument{match.rule->variables[slot].name, datum.value});
    if (datum.has_numbers()) argument.literal = datum.text();
    // An exporter casts to float32 whatever the dtype is, and then goes on using what it has cast.
    const Node* cast = datum.value != nullptr ? datum.value->producer : nullptr;
    if (slot == match.rule->named.front() && is_transparent(subject.constants, cast) && !is_taken[cast->id] &&
        cast->scope == match.last().scope && datum.value->returns.empty() &&
        std::ranges::count(layer.nodes, cast) == 0 && std::ranges::all_of(datum.value->uses, can_wait)) {
      layer.nodes.insert(layer.nodes.begin(), cast);
      layer.aliases = {datum.value};
      argument.value = cast->inputs.front();
    }
  }
  return layer;
}

}  // namespace

const RuleSet& built_in_rules(BuiltIn which) {
  static const RuleSet* const layers = sound_rules(
#include <layers.inc>
      , nullptr, BuiltIn::Layers);
  if (which == BuiltIn::Simplify) {
    static const RuleSet* const simplify = sound_rules(
#include <simplify.inc>
        , layers, which);
    return *simplify;
  }
  if (which == BuiltIn::Fuse) {
    static const RuleSet* const fuse = sound_rules(
#include <fuse.inc>
        , layers, which);
    return *fuse;
  }
  if (which == BuiltIn::Repair) {
    static const RuleSet* const repair = sound_rules(
#include <repair.inc>
        , layers, which);
    return *repair;
  }
  return *layers;
}

std::vector<KnownLayer> find_layers(const Index& index, const Inference& inference) {
  RulesByOperator rules;
  for (const Definition& each : built_in_rules(BuiltIn::Layers).definitions) {
    if (each.as_pattern) rules.add(*each.as_pattern);
  }
  Subject subject(index, inference, false);
  Matcher matcher(subject);
  std::vector<KnownLayer> layers;
  std::vector<bool> is_taken(index.nodes().size());
  const auto take = [&](const RuleMatch& match) {
    if (!is_closed_match(match, is_taken)) return false;
    for (const Node* node : layers.emplace_back(layer_of(subject, match, is_taken)).nodes)
      is_taken[node->id] = true;
    return true;
  };
  // Going backwards finds a layer before any smaller one inside it.
  for (const Node& node : index.nodes() | std::views::reverse) {
    for (const RewriteRule* rule : rules.at(node)) {
      if (!is_taken[node.id]) matcher.match(*rule, node, take);
    }
  }
  std::ranges::move(find_quantized_layers(index, is_taken), std::back_inserter(layers));
  std::ranges::sort(layers, {}, [](const KnownLayer& each) { return each.nodes.back()->id; });
  return layers;
}

}  // namespace onnx_lsp
