#include "onnx_lsp/analysis/modules.h"
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include "onnx_lsp/analysis/flow.h"

namespace onnx_lsp {
namespace {

using Halves = std::pair<std::string_view, std::string_view>;

std::string_view metadata(const NodeProto& node, std::string_view key) {
  const auto found = std::ranges::find(node.metadata_props(), key, &onnx::StringStringEntryProto::key);
  return found != node.metadata_props().end() ? std::string_view(found->value()) : "";
}

class ModuleNamer {
 public:
  explicit ModuleNamer(std::deque<Module>& all) : all_(all) {}

  /// Gives the module that a node names, or null if it names none.
  const Module* module_of(const Node& node) {
    // A namespace is `: Net/encoder: Encoder/encoder.conv: Conv2d/conv2d: aten.conv2d`, with the node last.
    const std::string_view recorded = metadata(*node.proto, "namespace");
    const std::string_view path = recorded.empty() ? node.proto->name() : recorded;
    const size_t end = path.rfind('/');
    // `_empty_nn_module_stack` is what the exporter writes for a node that is in no module.
    if (end == std::string_view::npos || path.starts_with("_empty_nn_module_stack")) return nullptr;
    const auto [known, is_new] =
        by_path_.try_emplace({node.scope, path.substr(0, end)}, &all_[node.scope->id]);
    if (!is_new) return known->second;
    std::string_view outer;
    for (const std::string_view step : absl::StrSplit(path.substr(0, end), '/')) {
      const Halves parts =
          recorded.empty() ? Halves(step, "") : Halves(absl::StrSplit(step, absl::MaxSplits(": ", 1)));
      if (parts.first.empty() || known->second->depth == max_nesting) continue;
      std::string_view name = parts.first;
      const bool is_qualified =
          !recorded.empty() && absl::ConsumePrefix(&name, outer) && absl::ConsumePrefix(&name, ".");
      known->second = child(*known->second, is_qualified ? name : parts.first, parts.second);
      outer = parts.first;
    }
    return known->second;
  }

 private:
  const Module* child(const Module& parent, std::string_view name, std::string_view class_name) {
    const Module*& found = children_[{&parent, name}];
    if (found != nullptr) return found;
    return found = &all_.emplace_back(
               Module{all_.size(), std::string(name), std::string(class_name), &parent, parent.depth + 1});
  }

  std::deque<Module>& all_;
  absl::flat_hash_map<std::pair<const Scope*, std::string_view>, const Module*> by_path_;
  absl::flat_hash_map<std::pair<const Module*, std::string_view>, const Module*> children_;
};

}  // namespace

const Module* common_ancestor(const Module* a, const Module* b) {
  if (a == nullptr || b == nullptr) return a != nullptr ? a : b;
  while (a != b) {
    const Module*& deeper = a->depth > b->depth ? a : b;
    deeper = deeper->parent;
  }
  return a;
}

std::string Module::path() const {
  const Module* outer = parent;
  while (outer != nullptr && outer->is_block) outer = outer->parent;
  return outer == nullptr || outer->parent == nullptr ? name : outer->path() + "/" + name;
}

/// A layer that lies across blocks goes into the one that it ends in. A quantiser names its own nodes after
/// the values that they convert, so those do not count.
void Modules::add_layers() {
  absl::flat_hash_map<std::string_view, int> counts;
  for (const KnownLayer& layer : layers_) {
    const Module* shared = nullptr;
    const auto& working = layer.is_quantized() ? layer.calls : layer.nodes;
    for (const Node* node : working) shared = common_ancestor(shared, of_node_[node->id]);
    const Module* home = of_node_[working.back()->id];
    const std::string_view kind = layer.is_quantized() ? "quantized" : layer.name;
    for (const Module* in = home; in != shared; in = in->parent) home = in->is_block ? home : in->parent;
    const Module& added = all_.emplace_back(Module{.id = all_.size(),
                                                   .name = fmt::format("{}_{}", kind, ++counts[kind]),
                                                   .parent = home,
                                                   .depth = home->depth + 1,
                                                   .is_block = true,
                                                   .layer = &layer});
    for (const Node* node : layer.nodes) of_node_[node->id] = &added;
  }
}

Modules::Modules(const Index& index, const Inference* inference, std::vector<KnownLayer> layers)
    : layers_(std::move(layers)) {
  for (const Scope& scope : index.scopes()) all_.push_back({.id = scope.id});
  ModuleNamer namer(all_);
  for (const Node& node : index.nodes()) of_node_.push_back(namer.module_of(node));

  for (const Node& node : index.nodes() | std::views::reverse) {
    const Module*& own = of_node_[node.id];
    if (own != nullptr) continue;
    const auto join = [&](const Node* other) {
      own = other != nullptr && other->scope == node.scope ? common_ancestor(own, of_node_[other->id]) : own;
    };
    for (const Value* output : node.outputs) {
      for (const Use& use : output != nullptr ? std::span(output->uses) : std::span<const Use>())
        join(use.node);
    }
    if (own != nullptr && !node.inputs.empty() && node.inputs.front() != nullptr)
      join(node.inputs.front()->producer);
  }
  for (const Node& node : index.nodes()) {
    if (of_node_[node.id] == nullptr) of_node_[node.id] = &root(*node.scope);
  }

  const std::vector<bool> is_data = find_data_nodes(index);
  if (inference != nullptr) add_blocks(index, *inference, is_data);
  add_layers();
  // Exporters put constants and shape arithmetic first, so a module's place is that of its first node with
  // data.
  std::vector<size_t> places(all_.size());
  std::vector<bool> has_data(all_.size());
  for (const Node& node : index.nodes()) {
    all_[of(node).id].nodes.push_back(&node);
    for (const Module* in = &of(node); in != nullptr; in = in->parent) {
      if (all_[in->id].node_count++ == 0 && in->parent != nullptr)
        all_[in->parent->id].children.push_back(in);
      if (has_data[in->id]) continue;
      places[in->id] = node.id;
      has_data[in->id] = is_data[node.id];
    }
  }
  for (Module& each : all_)
    std::ranges::sort(each.children, {}, [&](const Module* child) { return places[child->id]; });
}

std::vector<bool> Modules::matching(std::string_view query) const {
  const auto dotted = [](std::string_view path) { return absl::StrReplaceAll(path, {{"/", "."}}); };
  const std::string wanted = dotted(query);
  std::vector<bool> found(all_.size());
  for (const Module& each : all_)
    found[each.id] = each.parent != nullptr && absl::StrContainsIgnoreCase(dotted(each.path()), wanted);
  return found;
}

std::vector<StackFrame> stack_trace(const NodeProto& node) {
  std::vector<StackFrame> frames;
  for (std::string_view line : absl::StrSplit(metadata(node, "pkg.torch.onnx.stack_trace"), '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (absl::ConsumePrefix(&line, "File \"")) {
      const Halves place = absl::StrSplit(line, absl::MaxSplits("\", line ", 1));
      const Halves rest = absl::StrSplit(place.second, absl::MaxSplits(", in ", 1));
      if (int number = 0; absl::SimpleAtoi(rest.first, &number))
        frames.push_back({place.first, number, rest.second});
    } else if (!frames.empty() && frames.back().code.empty()) {
      frames.back().code = line;
    }
  }
  std::ranges::reverse(frames);
  if (!frames.empty()) return frames;
  // The TorchScript exporter has `file.py(12): forward` in the doc string, innermost first.
  for (const std::string_view line : absl::StrSplit(node.doc_string(), '\n')) {
    const Halves parts = absl::StrSplit(line, absl::MaxSplits("): ", 1));
    const size_t bracket = parts.first.rfind(".py(");
    if (int number = 0;
        bracket != std::string_view::npos && absl::SimpleAtoi(parts.first.substr(bracket + 4), &number))
      frames.push_back({parts.first.substr(0, bracket + 3), number, parts.second});
  }
  return frames;
}

}  // namespace onnx_lsp
