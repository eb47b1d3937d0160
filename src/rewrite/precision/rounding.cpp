#include "onnx_lsp/rewrite/precision/rounding.h"

#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/precision/casts.h"

namespace onnx_lsp {
namespace {

bool is_emulated(const Draft& draft, const Node& node) {
  const auto is_tensor = [&](const Value* each) {
    return each == nullptr || draft.facts(each).kind == Kind::Tensor;
  };
  return is_understood(node) && node.bodies.empty() && node.scope->root().function == nullptr &&
         !is_op(&node, "BitCast Cast Identity Shape") && std::ranges::all_of(node.inputs, is_tensor) &&
         std::ranges::all_of(node.outputs, is_tensor) &&
         std::ranges::any_of(node.inputs, [&](const Value* each) {
           return draft.facts(each).dtype == TensorProto::BFLOAT16;
         });
}

}  // namespace

std::optional<Model> with_forced_rounding(const Snapshot& converted, const Snapshot* original) {
  absl::flat_hash_set<std::string_view> were_half;
  if (original != nullptr) {
    for (const Value& value : original->index().values()) {
      if (original->facts(value).dtype == TensorProto::FLOAT16) were_half.insert(value.name);
    }
  }
  Draft draft({converted.model().copy()}, {});
  for (const Value& value : draft.index().values()) {
    const Facts& facts = draft.facts(&value);
    if (value.producer == nullptr || value.is_constant() || !is_used(&value) || facts.kind != Kind::Tensor ||
        facts.dtype != TensorProto::FLOAT16 || were_half.contains(value.name) ||
        value.scope->root().function != nullptr)
      continue;
    // The provider has a float16 kernel for Identity, and would pass over one that stood alone.
    const Names names{draft.names().take("unrounded"), draft.names().take("rounded"),
                      std::string(value.name)};
    draft.change(*value.producer).set_output(value.position, names.front());
    for (size_t at = 0; at + 1 < names.size(); ++at) {
      NodeProto copy;
      copy.set_op_type("Identity");
      copy.add_input(names[at]);
      copy.add_output(names[at + 1]);
      draft.append(*value.producer, std::move(copy));
    }
  }
  return draft.commit() ? std::optional(draft.release().model) : std::nullopt;
}

std::optional<Model> with_emulated_bfloat16(const Model& model) {
  Draft draft({model.copy()}, {});
  inline_calls(draft);
  for (const Node& node : draft.index().nodes()) {
    if (!is_emulated(draft, node)) continue;
    for (size_t at = 0; at < node.inputs.size(); ++at) {
      if (draft.facts(node.inputs[at]).dtype == TensorProto::BFLOAT16)
        cast_input(draft, node, at, TensorProto::FLOAT);
    }
    for (const Value* result : node.outputs) {
      if (draft.facts(result).dtype == TensorProto::BFLOAT16)
        cast_result(draft, *result, TensorProto::BFLOAT16);
    }
  }
  return draft.commit() ? std::optional(draft.release().model) : std::nullopt;
}

std::string_view operator_without_kernel(std::string_view failure) {
  constexpr std::string_view lead = "Could not find an implementation for ";
  const size_t start = failure.find(lead);
  if (start == std::string_view::npos) return {};
  failure.remove_prefix(start + lead.size());
  return failure.substr(0, failure.find_first_of("( "));
}

}  // namespace onnx_lsp
