// Takes a model to another opset. An operator that the target lacks is first expanded by its definition.

#include <onnx/defs/schema.h>

#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/rewrite/misjudged.h"
#include "onnx_lsp/rewrite/opset/opset_steps.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/sizes/declared_sizes.h"

namespace onnx_lsp {
namespace {

/// Definitions use other operators that have definitions, but not more deeply than this.
constexpr int most_expansions = 12;

constexpr std::array steps{expand_normalization, expand_attention, expand_affine_grid, expand_retired,
                           substitute_older,     adapt_pool,       reform_resize};

/// From opset 13 on, these are the operators whose nodes are written in another way at a later opset.
constexpr std::string_view reformed_operators =
    "DFT GridSample GroupNormalization ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
    "ReduceMin ReduceProd ReduceSumSquare RoiAlign Split";

const onnx::OpSchema* schema_at(const Node& node, int opset) {
  const onnx::OpSchema* schema = Registry::built_in()->find("", node.proto->op_type(), opset).schema;
  // ONNX Runtime had some operators of its own before the standard took them in, and other runtimes lack
  // those. But a ThresholdedRelu was an experiment of the standard's, and needs a Where to be spelt out.
  const bool is_nonstandard = schema != nullptr && is_runtime_schema(*schema) &&
                              !is_runtime_schema(*node.schema) &&
                              (opset >= 9 || !is_op(&node, "ThresholdedRelu"));
  return is_nonstandard ? nullptr : schema;
}

std::optional<FunctionProto> function_defining(const Draft& draft, const Node& node, const NodeProto& call) {
  const int opset = static_cast<int>(draft.opset());
  try {
    if (const auto* plain = node.schema->HasFunction() ? node.schema->GetFunction(opset) : nullptr)
      return *plain;
    std::vector<onnx::TypeProto> types(node.inputs.size());
    for (size_t at = 0; at < types.size(); ++at) write_type(draft.facts(node.inputs[at]), types[at]);
    FunctionProto built;
    if (node.schema->HasContextDependentFunction() &&
        node.schema->BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(call, types), built,
                                                   opset))
      return built;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): libonnx throws where it has no
                                     // definition for an opset
  }
  return std::nullopt;
}

/// The definition of Range divides in float32 to count the elements, which a runtime's kernel does more
/// finely. The two agree if the step is a small whole number.
bool is_counted_exactly(const Draft& draft, const Node& range) {
  constexpr double largest_step = 16;
  const auto step = draft.uniform(input_of(range, 2));
  return step && *step == std::trunc(*step) && std::abs(*step) <= largest_step &&
         draft.facts(result_of(range)).dtype != TensorProto::DOUBLE;
}

void expand_definition(Draft& draft, const Node& node, int opset) {
  if (is_op(&node, "Range") && !is_counted_exactly(draft, node))
    throw Refusal(
        node,
        fmt::format("opset {} has no such operator, and its definition may miscount these steps", opset));
  draft.count("operators expanded by their definitions");
  NodeProto call = *node.proto;
  for (const auto& [name, declared] : node.schema->attributes()) {
    if (declared.default_value.has_type() && find_attribute(call.attribute(), name) == nullptr)
      *call.add_attribute() = declared.default_value;
  }
  const auto definition = function_defining(draft, node, call);
  const auto imports = [&](const auto& each) {
    const auto own = Registry::built_in()->find(
        "", each.op_type(), imported_version(definition->opset_import(), "").value_or(draft.opset()));
    return own.schema == Registry::built_in()->find("", each.op_type(), draft.opset()).schema ||
           !is_among(each.op_type(), reformed_operators);
  };
  if (!definition || !std::ranges::all_of(definition->node(), imports))
    throw Refusal(node,
                  fmt::format("opset {} has no such operator, and it has no definition in others", opset));
  draft.replace(node, expand_call(call, *definition, draft.names()));
}

/// A definition may cast float16 to float16, and ONNX Runtime then fails to load the model on a CPU.
void drop_idle_half_casts(Draft& draft) {
  drop_no_ops(draft, [&](const Node& node) {
    return is_op(&node, "Cast") && draft.facts(result_of(node)).dtype == TensorProto::FLOAT16;
  });
}

/// Whether a node must be expanded: the target lacks its operator, or has it with another meaning.
bool is_lacking(const Node& node, int opset) {
  if (!is_standard(node)) return false;
  const onnx::OpSchema* target = schema_at(node, opset);
  return target == nullptr
             ? !is_op(&node, "Resize ScatterElements")
             : target->Deprecated() && target != node.schema && is_op(&node, "GroupNormalization");
}

/// Gives the lowest IR version that has the model's opsets.
std::int64_t least_version(const onnx::ModelProto& model, const Index& index, int opset) {
  std::int64_t version = std::max<std::int64_t>(
      least_ir_version(opset), std::min<std::int64_t>(model.ir_version(), first_ir_with_defaults));
  for (const Node& node : index.nodes()) {
    // Opsets 3, 4 and 5 of the classical operators came with IR versions 8, 9 and 10.
    constexpr int classical_offset = 5;
    if (node.proto->domain() == "ai.onnx.ml" && node.opset >= 3)
      version = std::max(version, node.opset.value_or(0) + classical_offset);
  }
  return version;
}

}  // namespace

bool spell_out(Draft& draft, const Node& node) {
  if (!is_standard(node)) return false;
  // These steps spell out a node that this opset lacks.
  constexpr int before = oldest_rewritten_opset;
  if (expand_normalization(draft, node, before) || expand_attention(draft, node, before) ||
      expand_affine_grid(draft, node, before))
    return draft.count("operators expanded by their definitions");
  if (!node.schema->HasFunction() && !node.schema->HasContextDependentFunction()) return false;
  expand_definition(draft, node, before);
  return true;
}

void change_opset(Draft& draft, int opset) {
  const int newest = newest_opset("").value_or(0);
  if (opset < oldest_rewritten_opset || opset > newest)
    throw Error("a model can be taken to the opsets {} to {}, and not to {}", oldest_rewritten_opset, newest,
                opset);
  const std::int64_t old = draft.opset();
  if (old == opset) return;
  inline_calls(draft);
  if (!draft.model().proto().functions().empty())
    throw Refusal("a function imports another opset than the model, and cannot be inlined");
  // A branch that is never taken need not be valid, nor have a form at the other opset.
  resolve_known_ifs(draft);
  for (const Node& node : draft.index().nodes()) {
    if (is_op(&node, "Range")) settle_misjudged(draft, node);
  }
  draft.commit();
  for (int round = 0; round < most_expansions; ++round) {
    bool has_expanded = false;
    for (const Node& node : draft.index().nodes()) {
      const auto takes = [&](const auto& step) { return step(draft, node, opset); };
      if (is_standard(node) && std::ranges::any_of(steps, takes)) {
        draft.count("nodes adapted");
      } else if (is_lacking(node, opset)) {
        expand_definition(draft, node, opset);
        has_expanded = true;
      }
    }
    if (!draft.commit()) break;
    if (has_expanded) drop_idle_half_casts(draft);
  }
  for (const Node& node : draft.index().nodes()) {
    if (is_lacking(node, opset)) throw Refusal(node, fmt::format("opset {} has no such operator", opset));
    if (is_standard(node) &&
        (schema_at(node, opset) != node.schema || (opset >= 10 && is_op(&node, "DynamicSlice"))))
      adapt_node(draft, node, schema_at(node, opset), opset);
    if (draft.is_edited(node)) draft.count("nodes adapted");
  }
  draft.import_opset(draft.index().main(), "", opset);
  const onnx::ModelProto& model = draft.model().proto();
  const std::int64_t least = least_version(model, draft.index(), opset);
  const std::int64_t version =
      opset < old ? std::min(least, model.ir_version()) : std::max(least, model.ir_version());
  draft.commit();
  draft.edit([&](Model& edited) { set_ir_version(edited.proto(), version); });
  correct_declarations(draft);
  draft.count(fmt::format("opset changed from {} to {}, with IR version {}", old, opset, version));
  tell_sizes_apart(draft);
}

}  // namespace onnx_lsp
