// Applies the rules of src/rules/builtin/fuse.onnxrules, in turn with simplifying.

#include "onnx_lsp/editing/replacing.h"
#include "onnx_lsp/rewrite/simplify/simplify.h"
#include "onnx_lsp/rules/builtin.h"

namespace onnx_lsp {
namespace {

/// An attention takes in its heads, its cache and its mask a sweep at a time, in far fewer than this many.
constexpr int most_sweeps = 20;

/// ONNX Runtime has kernels for the fused operators in two dtypes alone. Unless they are activations, those
/// fail on an empty tensor, which is what a size that depends on data may give.
bool can_be_fused(const Draft& draft, const RuleMatch& match) {
  const auto is_of_data = [&](const Dim& size) {
    return std::ranges::any_of(size.symbols(), [&](const Dim& each) {
      return draft.inference().data_symbols.contains(each.text());
    });
  };
  const auto may_be_empty = [&](const Value* value) {
    return std::ranges::any_of(draft.facts(value).shape.value_or(Dims()), is_of_data);
  };
  const int dtype = draft.facts(match.result).dtype;
  return match.last().scope->root().function == nullptr &&
         (dtype == TensorProto::FLOAT || dtype == TensorProto::FLOAT16) &&
         (std::ranges::all_of(match.nodes,
                              [](const Node* each) { return has_trait(each, Trait::Elementwise); }) ||
          std::ranges::none_of(match.inputs(), may_be_empty));
}

}  // namespace

void fuse(Draft& draft, const StepNames& skipped, const RewriteRequest& request, const RunModel& run) {
  RuleSweep sweep{.vocabularies = request.is_for_runtime ? Vocabularies::Runtime : Vocabularies::Standard,
                  .may_replace = [&](const RuleMatch& match) { return can_be_fused(draft, match); }};
  for (const auto& rule : built_in_rules(BuiltIn::Fuse).rules) {
    if (!skipped.contains(rule->name)) sweep.rules.push_back(rule.get());
  }
  for (int round = 0; round < most_sweeps && !sweep_rules(draft, sweep).empty(); ++round)
    simplify(draft, skipped, request.run, run);
  if (request.quantizes()) return;
  std::map<std::string_view, int> left;
  for (const KnownLayer& layer : find_layers(draft.index(), draft.infer_as_declared())) {
    if (!layer.is_quantized()) ++left[layer.name == "swiglu" ? "silu" : layer.name];
  }
  std::vector<std::string> counts;
  for (const auto& [name, count] : left) {
    if (!skipped.contains(name)) counts.push_back(fmt::format("{} {}", count, name));
  }
  if (!counts.empty())
    draft.note(fmt::format("some layers were not fused: {}. A later opset{} may have operators for them",
                           fmt::join(counts, ", "),
                           request.is_for_runtime ? "" : ", or ONNX Runtime as the target,"));
}

}  // namespace onnx_lsp
