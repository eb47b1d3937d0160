#include "onnx_lsp/analysis/sizes/size_gaps.h"

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The items of a sequence are looked at where a node takes one out.
bool lacks_sizes(const Facts& facts) {
  return (facts.kind == Kind::Unknown || facts.kind == Kind::Tensor) &&
         (!facts.shape || !std::ranges::all_of(*facts.shape, &Dim::is_known));
}

/// Says why a node's conditions may be missing, or gives an empty text.
std::string_view blindness_at(const Application& met) {
  const Node& node = met.node;
  if (node.schema == nullptr) return "is of an unknown operator";
  if (!node.bodies.empty()) return "has a subgraph, which may not run at every size";
  const auto is_unsized = [&](const Value* value) {
    return value != nullptr && (!value->uses.empty() || value->is_output) &&
           lacks_sizes(met.facts[value->row]);
  };
  return std::ranges::any_of(node.outputs, is_unsized) ? "gives a shape that is not known" : "";
}

}  // namespace

std::string gap_in_valid_sizes(const Index& index, AnalysisOptions options) {
  const std::vector<bool> is_live = find_live_nodes(index);
  const Node* first = nullptr;
  std::string_view reason;
  options.gathers_from = &is_live;
  options.memo = nullptr;
  options.observe = [&](const Application& met) {
    if (first != nullptr || met.node.scope->owner != nullptr) return;
    reason = blindness_at(met);
    if (!reason.empty()) first = &met.node;
  };
  const Inference inference = infer(index, options);
  for (const Value* input : index.main().inputs) {
    if (input != nullptr && !input->uses.empty() && lacks_sizes(inference.of(*input)))
      return fmt::format("the input {} has no shape", quote(input->name));
  }
  const auto is_free = [&](const std::string& symbol) { return !options.bindings.contains(symbol); };
  if (std::ranges::none_of(inference.symbols, is_free)) return "";
  for (const Node& node : index.nodes()) {
    if (first != nullptr || !inference.limits.contains(&node)) continue;
    first = &node;
    reason = "is past a limit of the analysis";
  }
  if (first == nullptr) return "";
  const auto is_at_first = [&](const Diagnostic& fault) {
    return fault.severity == Severity::Error && index.node_at(fault.part) == first;
  };
  const std::string scope = first->scope->path();
  return fmt::format("{} ({}){} {}", first->label(), operator_name(*first->proto),
                     scope.empty() ? "" : " in " + scope,
                     std::ranges::any_of(inference.faults, is_at_first) ? "has an error" : reason);
}

}  // namespace onnx_lsp
