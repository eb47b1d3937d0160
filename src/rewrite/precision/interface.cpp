#include "onnx_lsp/rewrite/precision/interface.h"

#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/model/cast_node.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/precision/casts.h"
#include "onnx_lsp/storage/recast_weights.h"

namespace onnx_lsp {
namespace {

/// The value keeps its name for the callers, and all that reads it within the model reads a new name.
void cast_at_interface(Draft& draft, const Value& value, int dtype) {
  const int inner_dtype = draft.facts(&value).dtype;
  const std::string name(value.name);
  const std::string inner = draft.names().take(fmt::format("{}_{}", name, float_name(inner_dtype)));
  bool is_read = !value.uses.empty();
  for (const Use& use : value.uses) draft.change(*use.node).set_input(use.input, inner);
  absl::flat_hash_set<const onnx::ValueInfoProto*> inner_declarations;
  for (const auto& [scope, position] : value.returns) {
    if (scope == value.scope) continue;
    is_read = true;
    draft.set_output(*scope, position, inner);
    inner_declarations.insert(&scope->graph->output(position));
  }
  for (size_t at = 0; at < value.declarations.size(); ++at) {
    if (value.declarations[at]->type().has_tensor_type() &&
        !inner_declarations.contains(value.declarations[at]))
      draft.retype(value, at).mutable_tensor_type()->set_elem_type(dtype);
  }
  if (value.producer != nullptr) {
    draft.change(*value.producer).set_output(value.position, inner);
    draft.append(*value.producer, cast_node(inner, name, dtype));
  } else if (is_read) {
    draft.prepend(*value.scope->nodes.front(), cast_node(name, inner, inner_dtype));
  }
}

void round_floats(TensorProto& tensor, int dtype) {
  const int from = tensor.data_type();
  const std::string old = std::exchange(*tensor.mutable_raw_data(), "");
  recast_floats(old, from, dtype, *tensor.mutable_raw_data(), Overflow::ToInfinity);
  tensor.set_data_type(dtype);
}

}  // namespace

std::vector<const Value*> interface_of(const Index& index) {
  std::vector<const Value*> found;
  std::ranges::copy_if(index.main().values, std::back_inserter(found), [&](const Value* each) {
    return each->is_output ||
           (each->origin == Origin::Input &&
            (each->initializer == nullptr || !lists_weights_as_inputs(index.model().proto())));
  });
  return found;
}

InterfaceDtypes interface_floats(const Snapshot& model) {
  InterfaceDtypes dtypes;
  for (const Value* each : interface_of(model.index())) {
    if (const int dtype = model.facts(*each).innermost().dtype; dtype == TensorProto::FLOAT || is_half(dtype))
      dtypes.emplace(each->name, dtype);
  }
  return dtypes;
}

void cast_interface(Draft& draft, const InterfaceDtypes& dtypes) {
  if (dtypes.empty()) return;
  if (draft.opset() == 0) draft.import_opset(draft.index().main(), "", first_opset_with_bfloat16);
  for (const auto& [name, dtype] : dtypes) cast_at_interface(draft, *draft.index().main().find(name), dtype);
  draft.commit();
  // These are the defaults of inputs, and the weights that are outputs.
  draft.edit([&](Model& model) {
    const auto store = [&](TensorProto& tensor) {
      if (const auto found = dtypes.find(tensor.name()); found != dtypes.end())
        store_as(found->second, model, tensor);
    };
    GraphProto& graph = *model.proto().mutable_graph();
    std::ranges::for_each(*graph.mutable_initializer(), store);
    for (auto& each : *graph.mutable_sparse_initializer()) store(*each.mutable_values());
  });
}

void cast_tensors(const fs::path& from, const fs::path& to, const InterfaceDtypes& dtypes) {
  Tensors tensors = read_tensors(from);
  for (TensorProto& each : tensors) {
    const auto found = dtypes.find(each.name());
    if (found != dtypes.end() && (each.data_type() == TensorProto::FLOAT || is_half(each.data_type())))
      round_floats(each, found->second);
  }
  write_tensors(to, tensors);
}

}  // namespace onnx_lsp
