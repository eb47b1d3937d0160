#include "onnx_lsp/storage/placement.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/index.h"
#include "onnx_lsp/model/references.h"

namespace onnx_lsp {
namespace {

/// Floats are read only as scalars, bounds and scales, of which there is one for each axis.
constexpr std::int64_t most_floats_read = 16;

bool holds_sizes(const TensorProto& tensor) {
  return tensor.data_type() == TensorProto::INT64 || tensor.data_type() == TensorProto::INT32;
}

const TensorProto* tensor_of(const Value& value) {
  if (value.producer == nullptr) return value.initializer;
  const auto* attribute = find_attribute(value.producer->proto->attribute(), "value");
  return value.producer->proto->op_type() == "Constant" && attribute != nullptr && attribute->has_t()
             ? &attribute->t()
             : nullptr;
}

/// Adds the values that an optimiser may put in the place of one, by removing a node that does nothing, or by
/// inlining a call or a branch.
void add_sources(const Value& value, std::vector<const Value*>& found) {
  if (value.origin == Origin::Input) {
    for (const Node* call : value.scope->callers) {
      if (std::cmp_less(value.position, call->inputs.size())) found.push_back(call->inputs[value.position]);
    }
  }
  const Node* node = value.producer;
  if (node == nullptr || node->proto->op_type() == "Shape" || node->proto->op_type() == "Size") return;
  std::ranges::copy(node->inputs, std::back_inserter(found));
  for (const Scope* body : node->bodies) std::ranges::copy(body->outputs, std::back_inserter(found));
  if (node->callee != nullptr) std::ranges::copy(node->callee->outputs, std::back_inserter(found));
}

}  // namespace

int first_list_input(std::string_view op) {
  static const absl::flat_hash_map<std::string_view, int> firsts{{"AffineGrid", 1},
                                                                 {"CenterCropPad", 1},
                                                                 {"Col2Im", 1},
                                                                 {"ConstantOfShape", 0},
                                                                 {"ConvTransposeWithDynamicPads", 2},
                                                                 {"Expand", 1},
                                                                 {"MaxUnpool", 2},
                                                                 {"Pad", 1},
                                                                 {"Reshape", 1},
                                                                 {"Resize", 1},
                                                                 {"Slice", 1},
                                                                 {"Split", 1},
                                                                 {"SplitToSequence", 1},
                                                                 {"Squeeze", 1},
                                                                 {"Tile", 1},
                                                                 {"Unsqueeze", 1}};
  const auto found = firsts.find(op);
  return found != firsts.end() ? found->second : op.starts_with("Reduce") ? 1 : INT_MAX;
}

Placement::Placement(const Model& model) {
  const Index index(model);
  for (const Value& value : index.values()) {
    if (value.producer != nullptr || value.scope->root().function == nullptr)
      loaded_everywhere_.insert(tensor_of(value));
  }
  std::vector<const Value*> pending;
  for (const Node& node : index.nodes())
    std::ranges::copy(node.inputs | std::views::drop(first_list_input(node.proto->op_type())),
                      std::back_inserter(pending));
  for (std::vector<bool> seen(index.values().size()); !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || seen[value->id]) continue;
    seen[value->id] = true;
    if (const TensorProto* tensor = tensor_of(*value);
        tensor != nullptr && holds_sizes(*tensor) && tensor->dims_size() <= 1)
      read_by_inference_.insert(tensor);
    add_sources(*value, pending);
  }
}

bool Placement::must_be_inside(const TensorProto& tensor) const {
  const auto size = byte_size(tensor);
  return read_by_inference_.contains(&tensor) ||
         (size && *size <= largest_inline_tensor &&
          (holds_sizes(tensor) || element_count(tensor) <= most_floats_read));
}

}  // namespace onnx_lsp
