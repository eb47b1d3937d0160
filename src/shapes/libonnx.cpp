// libonnx's inference function for one node, fed from our facts.

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <deque>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/shapes/endless_shapes.h"
#include "onnx_lsp/shapes/schema_checks.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Makes a tensor of a value's contents. Returns nothing unless every element is a number.
std::optional<TensorProto> as_tensor(const Facts& facts) {
  if (!facts.shape || (!facts.contents && !facts.reals)) return std::nullopt;
  TensorProto tensor;
  tensor.set_data_type(facts.dtype);
  for (const Dim& dim : *facts.shape) tensor.add_dims(dim.integer().value_or(0));
  std::vector<std::string> numbers;
  for (const Dim& each : facts.contents ? *facts.contents : Dims()) {
    if (!each.integer()) return std::nullopt;
    numbers.push_back(each.text());
  }
  for (const Real& each : facts.reals ? *facts.reals : Reals()) {
    if (!each.number()) return std::nullopt;
    numbers.push_back(each.text());
  }
  return set_elements(tensor, {numbers.begin(), numbers.end()}) ? std::optional(std::move(tensor))
                                                                : std::nullopt;
}

bool is_optional(const NodeFacts& node, int position) {
  const auto& parameters = node.schema.inputs();
  return std::cmp_less(position, parameters.size()) &&
         parameters[position].GetOption() == onnx::OpSchema::Optional;
}

class Context : public onnx::InferenceContext {
 public:
  explicit Context(const NodeFacts& node)
      : node_(node), inputs_(node.input_count()), outputs_(node.output_count()) {
    for (int position = 0; position < node.input_count(); ++position) {
      write_type(node.input(position), inputs_[position], [this](const Dim& dim) { return name_of(dim); });
      if (is_endless_shape(node.node, position, node.input(position)))
        inputs_[position].mutable_tensor_type()->mutable_shape()->mutable_dim(0)->Clear();
    }
  }

  [[nodiscard]] const AttributeProto* getAttribute(const std::string& name) const override {
    const auto* found = std::ranges::find(node_.attributes, name, &NodeFacts::Attributes::value_type::first);
    return found != node_.attributes.end() ? found->second : nullptr;
  }
  [[nodiscard]] size_t getNumInputs() const override { return inputs_.size(); }
  [[nodiscard]] const onnx::TypeProto* getInputType(size_t index) const override {
    const auto& type = inputs_.at(index);
    const int position = static_cast<int>(index);
    // libonnx sees that Resize's empty input stands for none by its data, which `getInputData` holds back.
    const bool is_omitted =
        node_.op() == "Resize" && is_optional(node_, position) && node_.is_empty(position);
    return node_.has(position) && !is_omitted ? &type : nullptr;
  }
  [[nodiscard]] const TensorProto* getInputData(size_t index) const override {
    // Given more than upstream would give it, libonnx rejects nodes that the checker and runtimes accept.
    const Value* value = index < node_.node.inputs.size() ? node_.node.inputs[index] : nullptr;
    auto tensor = value != nullptr && value->is_constant() ? as_tensor(node_.input(static_cast<int>(index)))
                                                           : std::nullopt;
    // libonnx's functions read the first element without asking whether there is one.
    return tensor && element_count(*tensor) != 0 ? &data_.emplace_back(std::move(*tensor)) : nullptr;
  }
  [[nodiscard]] size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t index) override { return &outputs_.at(index); }
  bool hasOutput(size_t index) override {
    return index < outputs_.size() && !node_.node.proto->output(static_cast<int>(index)).empty();
  }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& /*name*/) override {
    throw Unknowable();
  }
  [[nodiscard]] const onnx::SparseTensorProto* getInputSparseData(size_t /*index*/) const override {
    return nullptr;
  }
  [[nodiscard]] const onnx::TensorShapeProto* getSymbolicInput(size_t /*index*/) const override {
    return nullptr;
  }

  [[nodiscard]] Facts output(int position) const {
    return facts_of(outputs_[position], [this](const std::string& name) {
      size_t at = 0;
      return absl::SimpleAtoi(name, &at) && at < formulas_.size() ? formulas_[at] : Dim();
    });
  }

 private:
  /// libonnx only copies and compares names, so a formula's number does for one.
  std::string name_of(const Dim& dim) {
    const auto [known, is_new] = numbers_.try_emplace(dim, formulas_.size());
    if (is_new) formulas_.push_back(dim);
    return std::to_string(known->second);
  }

  const NodeFacts& node_;
  std::vector<onnx::TypeProto> inputs_;
  std::vector<onnx::TypeProto> outputs_;
  Dims formulas_;
  absl::flat_hash_map<Dim, size_t> numbers_;
  mutable std::deque<TensorProto> data_;
};

/// libonnx's functions take it that each input has a type, and that a variadic one has no gaps.
bool can_ask(const NodeFacts& node) {
  for (int position = 0; position < node.input_count(); ++position) {
    if (node.has(position) ? !node.input(position).has_type() : !is_optional(node, position)) return false;
  }
  return node.schema.has_type_and_shape_inference_function() && node.node.bodies.empty();
}

}  // namespace

void ask_libonnx(NodeFacts& node) {
  if (!can_ask(node)) return;
  Context context(node);
  try {
    node.schema.GetTypeAndShapeInferenceFunction()(context);
  } catch (const onnx::InferenceError& error) {
    std::string_view message = error.what();
    for (const auto* prefix : {"[ShapeInferenceError]", "[TypeInferenceError]"})
      absl::ConsumePrefix(&message, prefix);
    throw Fault(codes::inference,
                fmt::format("{}: {}", node.op(), printable(absl::StripAsciiWhitespace(message))));
  } catch (const std::exception&) {
    // This is no verdict on the node: libonnx asked for an input or an output that the node does not have.
    return;
  }
  for (int position = 0; position < node.output_count(); ++position) {
    const Facts theirs = context.output(position);
    if (shapes_conflict(node.outputs[position].innermost(), theirs.innermost()))
      node.evaluator.dispute(node.node, position, theirs);
    fill_unknowns(node.outputs[position], theirs);
  }
}

}  // namespace onnx_lsp
