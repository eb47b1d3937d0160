// Divides the modules that have too many parts into the blocks that analysis/blocks.h finds.

#include "onnx_lsp/analysis/blocks.h"
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/modules.h"
#include "onnx_lsp/operators/operator.h"

namespace onnx_lsp {
namespace {

/// A module with no more parts than this is left as it is.
constexpr size_t most_undivided = 64;
/// A block names up to this many of its operators.
constexpr size_t most_operators_named = 4;

bool counts_as_layer(const Node& node) {
  return node.record == nullptr || node.record->family == Family::Layer ||
         node.record->family == Family::Attention;
}

size_t resolution_of(const Node& node, const Inference& inference) {
  constexpr size_t image_rank = 4;
  if (node.outputs.empty() || node.outputs.front() == nullptr) return 0;
  const auto& shape = inference.of(*node.outputs.front()).shape;
  if (!shape || shape->size() < image_rank) return 0;
  // The third axis is a spatial one, whether the channels come first or last.
  return (*shape)[2].is_known() ? (*shape)[2].hash() : 0;
}

}  // namespace

class Modules::Divider {
 public:
  Divider(Modules& modules, const Index& index)
      : modules_(modules),
        parts_(modules.all_.size()),
        place_of_module_(modules.all_.size(), -1),
        place_of_node_(index.nodes().size(), -1) {
    for (const KnownLayer& layer : modules.layers_) {
      for (const Node* node : layer.nodes) {
        if (layer.is_converter(node)) converters_[node] = &layer;
      }
    }
  }

  /// A quantised layer's conversions are no parts, so that a model is divided as it was in float.
  [[nodiscard]] bool is_converter(const Node& node) const { return converters_.contains(&node); }

  /// Makes a node with data a part of its module, and each module around it a part of the next.
  void add_part(const Node& node) {
    const Module* module = &modules_.of(node);
    place_of_node_[node.id] = add(*module, {&node, nullptr});
    for (; module->parent != nullptr && place_of_module_[module->id] < 0; module = module->parent)
      place_of_module_[module->id] = add(*module->parent, {nullptr, module});
  }

  [[nodiscard]] bool has_crowded_module() const {
    return std::ranges::any_of(parts_, [](const auto& parts) { return parts.size() > most_undivided; });
  }

  /// Adds a node's work and inputs to the step that holds it, in each crowded module around it.
  void describe(const Node& node, const Inference& inference) {
    for (const Module* in = &modules_.of(node); in != nullptr; in = in->parent) {
      if (parts_[in->id].size() <= most_undivided) continue;
      std::vector<Step>& steps = steps_[in->id];
      steps.resize(parts_[in->id].size());
      const int place = place_in(*in, node);
      Step& step = steps[place];
      if (in == &modules_.of(node)) step.op = node.proto->op_type();
      step.is_layer = step.op.empty() || counts_as_layer(node);
      step.work = absl::HashOf(step.work, node.proto->op_type());
      step.resolution = resolution_of(node, inference);
      for (const Value* input : reads(node)) {
        const Node* producer = working_producer(input);
        const int source = producer != nullptr ? place_in(*in, *producer) : -1;
        if (source >= 0 && source < place) steps[source].readers.push_back(place);
      }
    }
  }

  void divide() {
    for (auto& [id, steps] : steps_) {
      for (Step& step : steps) {
        std::ranges::sort(step.readers);
        step.readers.erase(std::ranges::unique(step.readers).begin(), step.readers.end());
      }
      for (const Block& block : find_blocks(steps)) place(block, modules_.all_[id], parts_[id]);
    }
    for (Module& module : modules_.all_) {
      module.depth = 0;
      for (const Module* in = module.parent; in != nullptr; in = in->parent) ++module.depth;
    }
  }

  /// Moves a constant or shape arithmetic into the innermost block that has all of its users.
  void join_users(const Node& node) {
    const Module*& own = modules_.of_node_[node.id];
    if (!steps_.contains(own->id)) return;
    const Module* shared = nullptr;
    for (const Value* output : node.outputs) {
      for (const Use& use : output != nullptr ? std::span(output->uses) : std::span<const Use>())
        shared = common_ancestor(shared, &modules_.of(*ancestor_in(*node.scope, use.node)));
    }
    const Module* block = nullptr;
    for (; shared != nullptr && shared != own; shared = shared->parent)
      block = !shared->is_block ? nullptr : block != nullptr ? block : shared;
    if (shared == own && block != nullptr) own = block;
  }

 private:
  /// A node with data, or a module with one, that is directly in a module.
  struct Member {
    const Node* node;
    const Module* module;
  };

  /// Gives the node that computes a value, apart from any conversions after it. It may be null.
  [[nodiscard]] const Node* working_producer(const Value* value) const {
    for (auto found = converters_.find(value->producer); found != converters_.end();
         found = converters_.find(value->producer)) {
      if (!found->second->has_alias(value)) return found->second->calls.back();
      value = value->producer->inputs.front();
    }
    return value->producer;
  }

  int add(const Module& module, Member member) {
    parts_[module.id].push_back(member);
    return static_cast<int>(parts_[module.id].size()) - 1;
  }

  /// Gives the place among a module's parts of the one that holds a node with data, or else -1.
  [[nodiscard]] int place_in(const Module& module, const Node& node) const {
    int place = place_of_node_[node.id];
    const Module* in = &modules_.of(node);
    for (; place >= 0 && in != nullptr && in != &module; in = in->parent) place = place_of_module_[in->id];
    return in != nullptr ? place : -1;
  }

  static std::string operators_text(std::span<const Member> members) {
    std::vector<std::string_view> names;
    for (const Member& each : members) {
      const std::string_view name =
          each.node != nullptr ? std::string_view(each.node->proto->op_type()) : each.module->name;
      if (std::ranges::count(names, name) > 0) continue;
      names.push_back(names.size() < most_operators_named ? name : "…");
      if (names.size() > most_operators_named) break;
    }
    return fmt::to_string(fmt::join(names, ", "));
  }

  void place(const Block& block, const Module& outer, std::span<const Member> parts) {
    const auto members = parts.subspan(block.begin, block.end - block.begin);
    const Module* home = &outer;
    if (members.size() > 1) {
      home =
          &modules_.all_.emplace_back(Module{.id = modules_.all_.size(),
                                             .name = fmt::format("{}_{}", block.kind, ++counts_[block.kind]),
                                             .class_name = operators_text(members),
                                             .parent = &outer,
                                             .is_block = true,
                                             .holds_named = std::ranges::any_of(members, &Member::module)});
    }
    for (const Block& child : block.children) place(child, *home, parts);
    for (const Member& each : block.children.empty() ? members : std::span<const Member>()) {
      if (each.node != nullptr) modules_.of_node_[each.node->id] = home;
      if (each.module != nullptr) modules_.all_[each.module->id].parent = home;
    }
  }

  Modules& modules_;
  absl::flat_hash_map<const Node*, const KnownLayer*> converters_;
  /// The parts of each module in the order of the data, by module id.
  std::vector<std::vector<Member>> parts_;
  /// The place of each module and node among the parts of the module around it, by id. It is -1 without data.
  std::vector<int> place_of_module_;
  std::vector<int> place_of_node_;
  /// The steps of each crowded module, by module id.
  std::map<size_t, std::vector<Step>> steps_;
  /// How many blocks there are of each kind.
  absl::flat_hash_map<std::string_view, int> counts_;
};

void Modules::add_blocks(const Index& index, const Inference& inference, const std::vector<bool>& is_data) {
  Divider divider(*this, index);
  auto with_data = index.nodes() | std::views::filter([&](const Node& node) {
                     return is_data[node.id] && !divider.is_converter(node);
                   });
  for (const Node& node : with_data) divider.add_part(node);
  if (!divider.has_crowded_module()) return;
  for (const Node& node : with_data) divider.describe(node, inference);
  divider.divide();
  for (const Node& node : index.nodes() | std::views::reverse) {
    if (!is_data[node.id]) divider.join_users(node);
  }
}

}  // namespace onnx_lsp
