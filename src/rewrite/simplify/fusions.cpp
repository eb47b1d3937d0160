// Replaces a few nodes with one that does their work, and an If with the branch that it takes.

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {
namespace {

/// Gives the one stretch that a Slice takes of an axis of a fixed size, with its ends counted from 0.
std::optional<Cutting> stretch_of(const Draft& draft, const Node& node) {
  const auto cuttings = is_op(&node, "Slice") ? cuttings_of(draft, node) : std::nullopt;
  if (!cuttings || cuttings->size() != 1 || cuttings->front().step != 1) return std::nullopt;
  Cutting cut = cuttings->front();
  const auto size = draft.facts(node.inputs.front()).shape.value()[cut.axis].integer();
  if (!size) return std::nullopt;
  for (std::int64_t* end : {&cut.start, &cut.end})
    *end = std::clamp<std::int64_t>(*end < 0 ? *end + *size : *end, 0, *size);
  return cut.start < cut.end ? std::optional(cut) : std::nullopt;
}

}  // namespace

bool resolve_if(Draft& draft, const Node& node) {
  const auto condition = is_op(&node, "If") ? draft.uniform(input_of(node, 0)) : std::nullopt;
  if (!condition) return false;
  const GraphProto& branch =
      find_attribute(node.proto->attribute(), *condition != 0 ? "then_branch" : "else_branch")->g();
  if (!branch.sparse_initializer().empty()) return false;
  // The branch is called as a function, whose inputs are its initializers and the values that it captures.
  FunctionProto function;
  function.set_name(branch.name());
  for (const auto& output : branch.output()) function.add_output(output.name());
  *function.mutable_node() = branch.node();
  NodeProto call;
  call.set_name(node.proto->name());
  *call.mutable_output() = node.proto->output();
  for (const Value* value : captures(node)) {
    function.add_input(std::string(value->name));
    call.add_input(std::string(value->name));
  }
  for (const TensorProto& each : branch.initializer()) {
    function.add_input(each.name());
    call.add_input(draft.add_constant(each.name(), each));
  }
  draft.replace(node, expand_call(call, function, draft.names()));
  return draft.count("If nodes resolved");
}

void resolve_known_ifs(Draft& draft) {
  const auto resolve_in = [&](const auto& self, const Scope& scope) -> void {
    for (const Node* node : scope.nodes) {
      if (resolve_if(draft, *node)) continue;
      for (const Scope* body : node->bodies) self(self, *body);
    }
  };
  do resolve_in(resolve_in, draft.index().main());
  while (draft.commit());
}

bool drop_zero_states(Draft& draft, const Node& node) {
  if (!is_op(&node, "GRU LSTM RNN")) return false;
  enum : std::uint8_t { InitialHidden = 5, InitialCell };
  int dropped = 0;
  for (const int position : {InitialHidden, InitialCell}) {
    if (draft.uniform(input_of(node, position)) != 0) continue;
    set_input(draft.change(node), position, "");
    ++dropped;
  }
  return dropped > 0 && draft.count("initial states of zeros dropped", dropped);
}

/// Makes one Split of the Slice nodes that divide an axis among them.
bool fuse_slices(Draft& draft, const Node& node) {
  const auto own = stretch_of(draft, node);
  if (!own) return false;
  const Value& source = *node.inputs.front();
  // ONNX Runtime splits tensors of fewer dtypes than it slices.
  const int dtype = draft.facts(&source).dtype;
  constexpr size_t most_uses = 64;
  if ((dtype != TensorProto::FLOAT && dtype != TensorProto::FLOAT16) || source.uses.size() > most_uses)
    return false;
  std::map<std::int64_t, std::pair<std::int64_t, const Node*>> by_start;
  for (const Use& use : source.uses) {
    const bool is_later = use.node->scope == node.scope && use.node->position >= node.position;
    const auto cut = is_later ? stretch_of(draft, *use.node) : std::nullopt;
    if (cut && cut->axis == own->axis) by_start.try_emplace(cut->start, cut->end, use.node);
  }
  Integers sizes;
  std::vector<const Node*> parts;
  std::int64_t end = 0;
  for (auto next = by_start.find(end); next != by_start.end(); next = by_start.find(end)) {
    sizes.push_back(next->second.first - std::exchange(end, next->second.first));
    parts.push_back(next->second.second);
  }
  // A result that moves up must not meet its own name in a subgraph on the way.
  const auto is_named_twice = [&](const Node* part) {
    return std::ranges::count_if(draft.index().scopes(), [&](const Scope& scope) {
             return scope.names.contains(part->proto->output(0));
           }) > 1;
  };
  if (parts.size() < 2 || draft.facts(&source).shape.value()[own->axis] != end ||
      std::ranges::count(parts, &node) == 0 || std::ranges::any_of(parts, is_named_twice))
    return false;
  NodeProto& split = draft.become(node, "Split", {std::string(source.name)});
  split.clear_output();
  set_attribute(split, onnx::MakeAttribute("axis", own->axis));
  set_list(draft, split, "split", sizes);
  for (const Node* part : parts) {
    split.add_output(part->proto->output(0));
    if (part != &node) draft.replace(*part, {});
  }
  return draft.count("sets of Slice nodes made a Split");
}

}  // namespace onnx_lsp
