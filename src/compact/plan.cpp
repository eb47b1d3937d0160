#include "onnx_lsp/compact/plan.h"

#include <absl/strings/numbers.h>
#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/scaled_integers.h"
#include "onnx_lsp/analysis/stored.h"

namespace onnx_lsp {
namespace {

bool is_literal(const Value& value, const Facts& facts) {
  if (!facts.shape) return false;
  // Several quantised numbers are a small weight, and their zero points are parameters too.
  const auto is_conversion = [](const Use& use) { return is_dequantize_node(use.node); };
  if (facts.contents && facts.contents->size() > 1 && value.is_constant() &&
      std::ranges::any_of(value.uses, is_conversion))
    return false;
  if (facts.contents)
    return facts.contents->size() <= most_elements_written &&
           std::ranges::all_of(*facts.contents, &Dim::is_known);
  if (!facts.reals || facts.reals->size() > most_elements_written ||
      !std::ranges::all_of(*facts.reals, &Real::is_known))
    return false;
  // Several floats are a small weight, unless they are about sizes.
  return facts.reals->size() <= 1 || is_resizing(value) ||
         !std::ranges::all_of(*facts.reals, [](const Real& each) { return each.number().has_value(); });
}

/// Gives the child of `outer` that holds `inner`, or null if the two are one.
const Module* child_towards(const Module& outer, const Module* inner) {
  while (inner != nullptr && inner->parent != &outer) inner = inner->parent;
  return inner;
}

std::string_view stem_of(const Module& module) {
  return std::string_view(module.name).substr(0, module.name.find_last_not_of("0123456789") + 1);
}

/// Whether two of the author's modules differ only in a number, as `layers.0` and `layers.1` do.
bool are_numbered_alike(const Module* a, const Module* b) {
  return a != nullptr && b != nullptr && !a->is_block && !b->is_block && stem_of(*a) == stem_of(*b);
}

/// Whether a value that goes from one layer to another is shared by the layers, and not just passed to the
/// next.
bool spans_layers(const Module& first, const Module& last) {
  const auto number_of = [](const Module& module) {
    int number = 0;
    return absl::SimpleAtoi(module.name.substr(stem_of(module).size()), &number) ? number : 0;
  };
  const auto is_third = [&](const Module* each) {
    return each != &first && each != &last && are_numbered_alike(each, &first);
  };
  return number_of(last) - number_of(first) > 1 ||
         (first.parent == last.parent && std::ranges::none_of(first.parent->children, is_third));
}

}  // namespace

size_t shown_input_count(const Node& node) {
  return is_op(&node, "MatMulInteger ConvInteger") ? std::min<size_t>(2, node.inputs.size())
                                                   : node.inputs.size();
}

std::string heading_of(const Module& module) {
  const bool is_number = module.name.find_first_not_of("0123456789") == std::string::npos;
  const Module* outer = module.parent;
  while (outer != nullptr && outer->is_block) outer = outer->parent;
  if (!is_number) return module.name;
  return (outer != nullptr && outer->parent != nullptr ? heading_of(*outer) : "module") + "." + module.name;
}

CompactPlan::CompactPlan(const Index& index, const Inference& inference, const Modules& modules,
                         std::span<const Diagnostic> diagnostics)
    : index(index),
      inference(inference),
      modules(modules),
      spellings_(index.values().size(), Spelling::Name),
      line_of_(index.nodes().size()),
      layers_(index.nodes().size()),
      givers_(index.values().size()),
      scopes_(index.scopes().size()) {
  choose_spellings();
  for (const Node& node : index.nodes()) homes_.push_back(own_home(node));
  lift_shared_lines();
  const std::vector<bool> faulty = find_faulty_lines(diagnostics);
  choose_layers(faulty);
  for (const Scope& scope : index.scopes()) {
    std::vector<const Node*>& lines = scopes_[scope.id].lines = order_lines(*this, scope);
    for (int line = 0; line < std::ssize(lines); ++line) line_of_[lines[line]->id] = line;
  }
  for (const Scope& scope : index.scopes()) {
    find_sections(scope);
    find_repeats(*this, faulty, scopes_[scope.id]);
  }
}

const Module* CompactPlan::own_home(const Node& node) const {
  const Module& own = modules.of(node);
  return own.layer != nullptr ? own.parent : &own;
}

const Value& CompactPlan::shown_for(const Value& value) const {
  const auto is_alias = [&](const Value* each) {
    const Module* module = each->producer != nullptr ? layer_of(*each->producer) : nullptr;
    return module != nullptr && module->layer->has_alias(each);
  };
  const Value* shown = &value;
  while (is_alias(shown) && shown->producer->inputs.front()->id < shown->id)
    shown = shown->producer->inputs.front();
  return *shown;
}

/// One line stands for a layer unless that would hide a fault, or a value that another line reads. The later
/// layers are settled first, since they may share a conversion that is in an earlier one.
void CompactPlan::choose_layers(const std::vector<bool>& faulty) {
  for (const Module& module : modules.all() | std::views::reverse) {
    if (module.layer == nullptr) continue;
    const KnownLayer& layer = *module.layer;
    const Node& last = *layer.nodes.back();
    const auto can_be_hidden = [&](const Value* value) {
      const auto does_without = [&](const Use& use) {
        if (!has_line(*use.node) || &modules.of(*use.node) == &module) return true;
        const bool is_alias = layer.has_alias(value);
        if (is_alias && layer.is_quantized() && !has_trait(use.node, Trait::Measuring))
          return layer_of(*use.node) != nullptr;
        const Node* reader = ancestor_in(*last.scope, use.node);
        if (const Module* other = layer_of(*reader)) reader = other->layer->nodes.back();
        return (is_alias || std::ranges::count(layer.results, value) > 0) && reader->position > last.position;
      };
      return value == nullptr || std::ranges::all_of(value->uses, does_without);
    };
    const auto is_plain = [&](const Node* node) {
      return has_line(*node) && !faulty[node->id] && homes_[node->id] == homes_[last.id] &&
             std::ranges::all_of(node->outputs, can_be_hidden);
    };
    if (!std::ranges::all_of(layer.nodes, is_plain)) continue;
    for (const Node* node : layer.nodes) layers_[node->id] = &module;
  }
}

/// A node does without a line only if a use can stand for it, so that every node has a place in the view.
void CompactPlan::choose_spellings() {
  for (const Value& value : index.values()) {
    if (value.origin == Origin::Result ||
        (value.initializer == nullptr && value.sparse_initializer == nullptr))
      continue;
    if (!value.uses.empty() && value.returns.empty())
      spellings_[value.id] = is_literal(value, inference.of(value)) ? Spelling::Literal : Spelling::Weight;
  }
  for (const Node& node : index.nodes()) {
    const std::string& op = node.proto->op_type();
    const Value* first = node.inputs.empty() ? nullptr : node.inputs.front();
    const bool gives_weight =
        op == "Constant" || (op == "Identity" && first != nullptr && spelling(*first) == Spelling::Weight);
    const auto needs_no_line = [&](const Value* value) {
      const auto is_in_order = [&](const Use& use) { return is_ready(*value, *use.node); };
      return value != nullptr && value->returns.empty() &&
             (gives_weight || is_literal(*value, inference.of(*value))) &&
             std::ranges::all_of(value->uses, is_in_order);
    };
    if (node.schema == nullptr || !node.bodies.empty() || !std::ranges::all_of(node.outputs, needs_no_line) ||
        std::ranges::all_of(node.outputs, [](const Value* value) { return value->uses.empty(); }))
      continue;
    line_of_[node.id] = -1;
    for (const Value* value : node.outputs)
      spellings_[value->id] = is_literal(*value, inference.of(*value)) ? Spelling::Literal : Spelling::Weight;
  }
}

/// An exporter computes what all layers share, such as a mask, only in the first. Such lines stand before the
/// layers, so that the first reads like the rest.
void CompactPlan::lift_shared_lines() {
  const auto named = [](const Module* module) {
    while (module->is_block) module = module->parent;
    return module;
  };
  for (const Node& node : index.nodes()) {
    const Value* result = has_line(node) && !node.outputs.empty() ? node.outputs.front() : nullptr;
    if (result == nullptr || result->uses.size() < 2) continue;
    const Module* first = homes_[ancestor_in(*node.scope, result->uses.front().node)->id];
    const Module* last = homes_[ancestor_in(*node.scope, result->uses.back().node)->id];
    const Module* around = named(common_ancestor(first, last));
    const auto layer_of = [&](const Module* inner) {
      const Module* layer = child_towards(*around, inner);
      while (layer != nullptr && layer->is_block) layer = child_towards(*layer, inner);
      return layer;
    };
    const Module* layer = layer_of(homes_[node.id]);
    if (layer == layer_of(first) && are_numbered_alike(layer, layer_of(last)) &&
        spans_layers(*layer, *layer_of(last)))
      lift(node, *layer);
  }
}

/// Moves a node out of a layer, with those of the layer that it needs, if they are few and have no weights.
void CompactPlan::lift(const Node& node, const Module& layer) {
  constexpr size_t most_lifted = 8;
  std::vector<const Node*> nodes{&node};
  for (size_t at = 0; at < nodes.size(); ++at) {
    if (nodes.size() > most_lifted || !nodes[at]->bodies.empty()) return;
    for (const Value* input : nodes[at]->inputs) {
      if (input != nullptr && spelling(*input) == Spelling::Weight) return;
      const Node* source = input != nullptr && input->scope == node.scope ? input->producer : nullptr;
      if (source != nullptr && has_line(*source) && common_ancestor(homes_[source->id], &layer) == &layer &&
          std::ranges::count(nodes, source) == 0)
        nodes.push_back(source);
    }
  }
  for (const Node* each : nodes) homes_[each->id] = layer.parent;
}

/// A fault in a literal or a weight shows on the lines that use it.
std::vector<bool> CompactPlan::find_faulty_lines(std::span<const Diagnostic> diagnostics) const {
  std::vector<bool> is_faulty(index.nodes().size());
  const auto flag = [&](const Node* node) {
    if (node != nullptr) is_faulty[node->id] = true;
  };
  for (const Diagnostic& each : diagnostics) {
    if (each.severity > Severity::Warning) continue;
    flag(index.node_at(each.part));
    const Value* declared = index.value_of({each.part.owner, Role::Name});
    if (declared == nullptr) continue;
    flag(declared->producer);
    if (declared->producer == nullptr && !declared->uses.empty()) flag(declared->uses.front().node);
  }
  for (const Node& node : index.nodes()) {
    if (!is_faulty[node.id] || has_line(node)) continue;
    for (const Value* output : node.outputs) {
      for (const Use& use : output->uses) flag(use.node);
    }
  }
  return is_faulty;
}

int CompactPlan::last_line_using(const Value& value) const {
  if (!value.returns.empty()) return INT_MAX;
  int last = -1;
  for (const Use& use : value.uses) last = std::max(last, line_of(*ancestor_in(*value.scope, use.node)));
  return last;
}

void CompactPlan::find_sections(const Scope& scope) {
  auto& [lines, sections] = scopes_[scope.id];
  std::vector<Section> runs = runs_of(*this, lines);
  absl::flat_hash_map<const Module*, int> run_counts;
  for (const Section& run : runs) ++run_counts[run.module];
  for (Section& run : runs) {
    for (const Node* node : std::span(lines).subspan(run.begin, run.end - run.begin)) {
      for (const Value* output : node->outputs) {
        if (output == nullptr || std::cmp_less(last_line_using(*output), run.end)) continue;
        const Value* shown = &shown_for(*output);
        const bool is_made_here = shown->producer != nullptr && shown->scope == &scope &&
                                  std::cmp_greater_equal(line_of(*shown->producer), run.begin);
        if (shown == output || (is_made_here && std::ranges::count(run.results, shown) == 0))
          run.results.push_back(shown);
      }
    }
    if (run.module->layer != nullptr) {
      sections.push_back(std::move(run));
      continue;
    }
    // A module may also pass on a value that it works with itself, such as a Cast of its input.
    auto finals = run.results | std::views::filter([&](const Value* result) {
                    return run.results.size() == 1 || std::ranges::none_of(result->uses, [&](const Use& use) {
                             const int line = line_of(*ancestor_in(scope, use.node));
                             return line >= 0 && std::cmp_less(line, run.end);
                           });
                  });
    if (std::ranges::distance(finals) == 1 && run_counts[run.module] == 1)
      givers_[finals.front()->id] = run.module;
    const size_t length = run.end - run.begin;
    const Module* layer = layer_of(*lines[run.begin]);
    if (length == (layer != nullptr ? layer->node_count : 1) || length == lines.size()) continue;
    if (!sections.empty() && sections.back().begin == run.begin && sections.back().end == run.end) {
      sections.back().title += "." + run.module->name;
      continue;
    }
    run.title = heading_of(*run.module);
    sections.push_back(std::move(run));
  }
}

}  // namespace onnx_lsp
