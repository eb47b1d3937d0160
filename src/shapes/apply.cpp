#include "onnx_lsp/shapes/apply.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <ranges>

#include "onnx_lsp/model/attributes.h"
#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/shapes/classes.h"
#include "onnx_lsp/shapes/schema_checks.h"

namespace onnx_lsp {
namespace {

/// Versions of operators from before this opset infer next to nothing, and so would excuse any node.
constexpr int oldest_inferring_opset = 7;

/// In a function, the signature was checked with references in place of the call's own attributes.
void check_arguments(const NodeFacts& node) {
  for (const auto& reference : node.node.proto->attribute()) {
    const auto declared = reference.ref_attr_name().empty() ? node.schema.attributes().end()
                                                            : node.schema.attributes().find(reference.name());
    if (declared == node.schema.attributes().end()) continue;
    const auto* given = node.attribute(reference.name());
    const auto type = declared->second.type;
    if (given == nullptr ? !declared->second.required
                         : given->type() == type || type == AttributeProto::UNDEFINED)
      continue;
    throw Fault(given == nullptr ? codes::missing_attribute : codes::attribute_type,
                fmt::format("{} needs the attribute '{}', of type {}", node.op(), reference.name(),
                            attribute_type_name(type)));
  }
}

void apply_rules(NodeFacts& node) {
  check_arguments(node);
  try {
    const Operator* record = node.node.record;
    if (record != nullptr && record->check) record->check(node);
    if (record != nullptr && record->shape) record->shape(node);
  } catch (const Undecided&) {
    return;
  } catch (const PastMaxRank&) {
    node.evaluator.reach(node.node, Limit::Rank);
  } catch (const Unknowable&) {  // NOLINT(bugprone-empty-catch): what the rule has set so far stands
  }
  ask_libonnx(node);
  check_output_types(node);
}

/// Makes the node the cause of each formula in its outputs that grew too large.
void blame_oversized(NodeFacts& node) {
  const auto blamed = [&](const Dim&) {
    node.evaluator.reach(node.node, Limit::Formula);
    return Dim::unknown(&node.node);
  };
  for (Facts& output : node.outputs) replace_dims(output, std::mem_fn(&Dim::is_oversized), blamed);
}

/// Stands for the run of inference around a node that has none. It learns nothing from the node.
class NoRun final : public Evaluator {
 public:
  std::vector<Facts> run(const Scope& /*body*/, std::span<const Facts> /*inputs*/, Pass /*pass*/) override {
    throw Undecided();
  }
  Facts declared_input(const Scope& /*body*/, size_t /*position*/) override { return {}; }
  Facts constant(const TensorProto& tensor) override { return facts_of(tensor); }
  Dim new_symbol(const Node& /*node*/, std::string_view /*stem*/, std::int64_t /*least*/) override {
    return {};
  }
  [[nodiscard]] bool is_certain() const override { return true; }
  void assume(const Dim& /*dim*/, std::int64_t /*least*/) override {}
  void pin(const Node& /*node*/, const Dim& /*formula*/, std::int64_t /*size*/, bool /*or_one*/) override {}
  bool is_batch(const Dim& /*symbol*/) override { return false; }
  bool has_traced_outputs() override { return false; }
  void swallow(const Node& /*node*/, std::string /*message*/) override {}
  void dispute(const Node& /*node*/, int /*output*/, const Facts& /*theirs*/) override {}
  void reach(const Node& /*node*/, Limit /*limit*/) override {}
  bool has_time(const Node& /*loop*/) override { return false; }
  [[nodiscard]] bool gathers_conditions() const override { return false; }
  void require(const Node& /*node*/, const Condition& /*condition*/) override {}
  const Facts& facts_behind(const Value& /*value*/) override { return nothing_; }

 private:
  const Facts nothing_;
};

}  // namespace

std::vector<Facts> infer_alone(const Node& node, const NodeFacts::Inputs& inputs, const Registry& registry) {
  if (const auto faults = check_signature(node, *node.schema, registry); !faults.empty())
    throw Fault(faults.front().code, faults.front().message);
  NodeFacts::Attributes attributes;
  for (const AttributeProto& each : node.proto->attribute()) attributes.emplace_back(each.name(), &each);
  NoRun evaluator;
  return apply_operator(node, inputs, attributes, evaluator, registry);
}

std::vector<Facts> apply_operator(const Node& node, const NodeFacts::Inputs& inputs,
                                  const std::optional<NodeFacts::Attributes>& attributes,
                                  Evaluator& evaluator, const Registry& registry) {
  const auto apply = [&](const onnx::OpSchema& schema) {
    NodeFacts facts{node,
                    schema,
                    evaluator,
                    inputs,
                    attributes.value_or(NodeFacts::Attributes()),
                    std::vector<Facts>(node.outputs.size())};
    apply_type_constraints(facts);
    if (attributes) apply_rules(facts);
    blame_oversized(facts);
    for (Facts& output : facts.outputs) blame(node, inputs, output);
    return std::move(facts.outputs);
  };
  try {
    return apply(*node.schema);
  } catch (const Fault&) {
    if (!node.scope->opsets->empty() || !node.bodies.empty()) throw;
    // Text that names no opset is at fault only if it is so at every version.
    for (const auto* other :
         registry.history(node.schema->domain(), node.schema->Name()) | std::views::reverse) {
      if (other == node.schema || other->SinceVersion() < oldest_inferring_opset ||
          !check_signature(node, *other, registry).empty())
        continue;
      try {
        return apply(*other);
      } catch (const Fault&) {
        continue;
      }
    }
    throw;
  }
}

void blame(const Node& node, const NodeFacts::Inputs& inputs, Facts& output) {
  const auto is_blank = [](const Dim& dim) { return !dim.is_known() && dim.cause() == nullptr; };
  const bool lacks_rank = !output.innermost().shape && output.cause == nullptr;
  if (!lacks_rank && !(output.shape && std::ranges::any_of(*output.shape, is_blank))) return;
  const Node* cause = &node;
  for (const Facts* input : inputs | std::views::reverse) {
    if (input != nullptr && !input->shape && input->cause != nullptr) cause = input->cause;
    for (const Dim& dim : input != nullptr && input->shape && lacks_rank ? *input->shape : Dims()) {
      if (dim.cause() != nullptr) cause = dim.cause();
    }
  }
  if (lacks_rank) output.cause = cause;
  if (output.shape) std::ranges::replace_if(*output.shape, is_blank, Dim::unknown(cause));
}

}  // namespace onnx_lsp
