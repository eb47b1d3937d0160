#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/report/picture.h"

namespace onnx_lsp {
namespace {

/// A box spells out an input's contents up to this many integers, or this many floats.
constexpr size_t most_integers_shown = 8;
constexpr size_t most_reals_shown = 4;

constexpr size_t most_lines = 5;

/// Guesses the family of an operator that is not known: it is the first that has a word of the operator's
/// name.
std::string_view guess_family(std::string_view name) {
  constexpr auto families = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"layer", "Conv MatMul Gemm Einsum LSTM GRU RNN MoE"},
      {"attention", "Attention Rotary"},
      {"normalization", "Norm LRN"},
      {"reduction", "Pool Reduce ArgM TopK CumSum"},
      {"activation", "Relu elu Elu Sigmoid Tanh Soft Swish Mish Erf Clip Hardmax"},
      {"quantization", "uantize Cast"},
      {"movement",
       "Reshape Transpose queeze Flatten Concat Split Slice Gather Scatter Tile Expand Pad Resize Upsample "
       "Identity Space Shape Constant"},
  });
  for (const auto& [family, words] : families) {
    for (const std::string_view word : absl::StrSplit(words, ' ')) {
      if (absl::StrContains(name, word)) return family;
    }
  }
  return "other";
}

std::string_view family_of(const Node& node) {
  if (node.callee != nullptr || !node.bodies.empty()) return "control";
  if (node.record == nullptr) return guess_family(node.proto->op_type());
  return family_names[static_cast<size_t>(node.record->family)];
}

bool is_telling(const Node& node, const AttributeProto& attribute) {
  const auto element = element_of(attribute.type());
  const bool is_plain =
      element == AttributeProto::INT || element == AttributeProto::FLOAT || element == AttributeProto::STRING;
  return is_plain && !is_long_list(attribute) && !is_at_default(node, attribute);
}

}  // namespace

std::vector<Showing> choose_shown(const Snapshot& snapshot) {
  const Index& index = snapshot.index();
  std::vector<Showing> showing(index.nodes().size(), Showing::Shown);
  const PictureErrors errors(snapshot);
  // A node is folded if it is hidden for being computed from constants alone, and not from shapes.
  std::vector<bool> is_folded(showing.size());
  const auto is_constant = [&](const Value* value) {
    return value == nullptr || value->initializer != nullptr ||
           (value->producer != nullptr && is_folded[value->producer->id]);
  };
  const auto is_hidden = [&](const Value* value) {
    return is_constant(value) ||
           (value->producer != nullptr && showing[value->producer->id] == Showing::Hidden);
  };
  for (const Node& node : index.nodes()) {
    const Value* result = value_at(node.outputs, 0);
    if (result == nullptr || !result->returns.empty() || errors.of_nodes.contains(&node) ||
        node.schema == nullptr || !node.bodies.empty())
      continue;
    const Facts& facts = snapshot.facts(*result);
    const std::string& op = node.proto->op_type();
    is_folded[node.id] = std::ranges::all_of(node.inputs, is_constant) && !op.starts_with("Random");
    // Positions and masks that are made of sizes are shape arithmetic too.
    const bool is_arithmetic = (is_integer(facts.dtype) || facts.dtype == TensorProto::BOOL) &&
                               std::ranges::all_of(node.inputs, is_hidden);
    if (is_folded[node.id] || is_arithmetic || snapshot.is_shape(*result)) {
      showing[node.id] = Showing::Hidden;
    } else if (op == "Expand" && !node.inputs.empty() && node.inputs[0] != nullptr && facts.shape &&
               facts.shape == snapshot.facts(*node.inputs[0]).shape) {
      showing[node.id] = Showing::PassedThrough;
    }
  }
  return showing;
}

const Node* caller_of(const Scope& scope) {
  return scope.owner != nullptr || scope.callers.empty() ? scope.owner : scope.callers.front();
}

PictureErrors::PictureErrors(const Snapshot& snapshot) {
  const auto is_of_interface = [](const Value& value, const void* declaration) {
    const auto is_it = [&](const onnx::ValueInfoProto& each) { return &each == declaration; };
    const GraphProto* graph = value.scope->graph;
    return graph != nullptr && ((value.is_output && std::ranges::any_of(graph->output(), is_it)) ||
                                (value.origin == Origin::Input && is_it(graph->input(value.position))));
  };
  for (const Diagnostic& each : snapshot.diagnostics()) {
    const Value* declared =
        each.part.role == Role::Type ? snapshot.index().value_of({each.part.owner, Role::Name}) : nullptr;
    const bool has_box = declared != nullptr && is_of_interface(*declared, each.part.owner);
    // An output that is declared wrongly misleads every caller, even where a runtime lets it pass.
    if (each.severity > (has_box ? Severity::Warning : Severity::Error)) continue;
    if (has_box) of_declarations.try_emplace(each.part.owner, each.message);
    if (has_box && declared->scope->owner == nullptr) continue;
    const Node* node = declared != nullptr ? (has_box ? declared->scope->owner : declared->producer)
                       : each.range        ? snapshot.node_at(each.range->begin)
                                           : snapshot.index().node_at(each.part);
    if (node == nullptr && other.empty() && each.code != codes::missing_output) other = each.message;
    walk_outward(node, [&](const Node* outer) { return of_nodes.try_emplace(outer, each.message).second; });
  }
}

void describe_node(const Node& node, const std::vector<Showing>& showing,
                   absl::FunctionRef<Facts(const Value&)> facts_of, Picture::Box& box) {
  box.title = is_broken(*node.proto) ? "?" : node.proto->op_type();
  box.family = family_of(node);
  if (std::string held = holdings_of(node); !held.empty()) box.lines.push_back(std::move(held));
  for (size_t at = 0; at < node.inputs.size(); ++at) {
    const Value* input = node.inputs[at];
    if (input == nullptr ||
        (input->producer != nullptr
             ? showing[input->producer->id] != Showing::Hidden && !is_weight_in_node(*input)
             : input->origin != Origin::Initializer && input->initializer == nullptr))
      continue;
    const Facts facts = facts_of(*input);
    const auto contents = contents_text(facts);
    const bool is_named = node.schema != nullptr && at < node.schema->inputs().size();
    const std::string name = is_named ? node.schema->inputs()[at].GetName() : fmt::format("input {}", at);
    const bool is_short = contents && (facts.contents ? facts.contents->size() <= most_integers_shown
                                                      : facts.reals->size() <= most_reals_shown);
    box.lines.push_back(is_short ? name + " = " + *contents
                                 : name + " " + (facts.shape ? dims_text(*facts.shape) : "?"));
  }
  for (const auto& attribute : node.proto->attribute()) {
    if (!is_telling(node, attribute)) continue;
    const bool is_dtype =
        node.schema != nullptr && attribute.has_i() && is_dtype_attribute(*node.schema, attribute.name());
    box.lines.push_back(attribute.name() + " = " +
                        (is_dtype ? dtype_name(static_cast<int>(attribute.i())) : attribute_repr(attribute)));
  }
  if (const Value* result = node.inputs.empty() && !node.outputs.empty() ? node.outputs.front() : nullptr) {
    if (const auto contents = contents_text(facts_of(*result))) box.lines = {"= " + *contents};
    if (box.lines.empty() && is_weight_in_node(*result))
      box.lines = {"weight " + describe(facts_of(*result))};
  }
  if (box.lines.size() <= most_lines) return;
  box.lines.resize(most_lines);
  box.lines.back() = "…";
}

std::vector<Match> find_boxes(const Snapshot& snapshot, std::string_view query) {
  const auto matches = [&](std::string_view text) { return absl::StrContainsIgnoreCase(text, query); };
  const std::vector<Showing> showing = choose_shown(snapshot);
  const std::vector<bool> modules = snapshot.blocks().matching(query);
  std::vector<Match> found;
  for (const Value* input : snapshot.index().main().inputs) {
    if (input != nullptr && input->initializer == nullptr && matches(input->name))
      found.push_back({.input = input});
  }
  // A weight has no box of its own: it is written in the box of each node that uses it.
  const auto is_hidden_weight = [&](const Value* value) {
    return value != nullptr && value->producer != nullptr &&
           showing[value->producer->id] == Showing::Hidden &&
           (is_weight_in_node(*value) ||
            (value->producer->proto->op_type() == "Identity" && !value->uses.empty()));
  };
  const auto is_wanted_weight = [&](const Value* value) {
    return value != nullptr &&
           (value->initializer != nullptr || value->origin == Origin::Initializer ||
            is_hidden_weight(value)) &&
           matches(value->name);
  };
  const auto is_wanted_result = [&](const Value* value) {
    return value != nullptr && matches(value->name) && !is_hidden_weight(value);
  };
  for (const Node& node : snapshot.index().nodes()) {
    const bool is_shown = showing[node.id] == Showing::Shown;
    if (matches(node.proto->name()) || matches(node.proto->op_type()) ||
        std::ranges::any_of(node.outputs, is_wanted_result) ||
        (std::ranges::any_of(node.inputs, is_wanted_weight) &&
         std::ranges::none_of(node.outputs, is_hidden_weight)) ||
        (is_shown && modules[snapshot.blocks().of(node).id]))
      found.push_back({.node = &node});
  }
  // A quantiser names its new values after the old one, and puts them ahead of it.
  std::ranges::stable_partition(found, [&](const Match& each) {
    return each.node == nullptr || each.node->proto->name() == query ||
           std::ranges::count(each.node->proto->output(), query) > 0;
  });
  return found;
}

}  // namespace onnx_lsp
