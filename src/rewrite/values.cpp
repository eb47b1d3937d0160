// Gives new values to the inputs and weights that the user names.

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/runtime/arguments.h"
#include "onnx_lsp/runtime/arrays.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

using onnx::TensorProto;

/// One element fills an input that has no more elements than this.
constexpr std::int64_t most_filled = 1 << 24;

/// Splits `NAME=REST`, and finds the value of that name among some. `kind` says what they are.
std::pair<const Value*, std::string> split_named(const std::string& argument,
                                                 const std::vector<const Value*>& values,
                                                 std::string_view kind) {
  const auto find = [&](std::string_view name) { return std::ranges::find(values, name, &Value::name); };
  const auto parts =
      split_at_name(argument, [&](std::string_view name) { return find(name) != values.end(); });
  if (!parts) throw Error("{} names no {}; write it as NAME=VALUE", quote(argument), kind);
  if (const auto found = find(parts->first); found != values.end()) return {*found, parts->second};
  Suggestion suggestion(parts->first);
  for (const Value* value : values) suggestion.consider(value->name);
  throw Error("the model has no {} {}{}", kind, quote(parts->first), suggestion.question());
}

/// Reads the value for an input from a file or a literal, and checks it against the input's declaration.
TensorProto read_setting(const Value& input, const std::string& text) {
  const Facts declared =
      facts_of(input.declarations.front()->type(), [](const std::string& name) { return Dim::symbol(name); });
  if (declared.kind != Kind::Tensor)
    throw Error("the input {} is {}, and only a tensor can be set", quote(input.name), describe(declared));
  TensorProto tensor;
  try {
    tensor = text.ends_with(".npy") || text.ends_with(".pb")
                 ? converted_safely(read_array(text), declared.dtype)
                 : parse_literal(text, declared.dtype);
  } catch (const Error& error) {
    throw Error("cannot set {}, which is {}: {}", quote(input.name), describe(declared), error.what());
  }
  const auto sizes = declared.shape ? as_integers(*declared.shape) : std::nullopt;
  const auto count = sizes ? product(*declared.shape).integer() : std::nullopt;
  if (tensor.dims().empty() && tensor.has_raw_data() && count && *count <= most_filled) {
    const std::string element = std::exchange(*tensor.mutable_raw_data(), "");
    for (std::int64_t at = 0; at < *count; ++at) *tensor.mutable_raw_data() += element;
    tensor.mutable_dims()->Assign(sizes->begin(), sizes->end());
  }
  if (tensor.data_type() != declared.dtype || shapes_conflict(declared, facts_of(tensor)))
    throw Error("the input {} must be {}, not {}", quote(input.name), describe(declared),
                array_type(tensor.data_type(), tensor.dims()));
  tensor.set_name(input.name);
  return tensor;
}

}  // namespace

std::pair<const Value*, std::string> split_at_input(const Index& index, const std::string& argument) {
  std::vector<const Value*> inputs;
  std::ranges::copy_if(index.main().inputs, std::back_inserter(inputs),
                       [](const Value* each) { return each != nullptr && !each->declarations.empty(); });
  return split_named(argument, inputs, "input");
}

std::vector<std::string> set_defaults(Model& model, const std::vector<std::string>& settings) {
  Names names;
  for (const std::string& each : settings) {
    const Index index(model);
    const auto [input, text] = split_at_input(index, each);
    TensorProto tensor = read_setting(*input, text);
    names.emplace_back(input->name);
    onnx::GraphProto& graph = *model.proto().mutable_graph();
    onnx::TypeProto& type = *graph.mutable_input(input->position)->mutable_type();
    type.clear_tensor_type();
    write_type(facts_of(tensor), type);
    *(input->initializer != nullptr ? const_cast<TensorProto*>(input->initializer)
                                    : graph.add_initializer()) = std::move(tensor);
  }
  return names;
}

void set_inputs(Draft& draft, const std::vector<std::string>& settings) {
  draft.edit([&](Model& model) {
    const Names names = set_defaults(model, settings);
    if (lists_weights_as_inputs(model.proto())) return;
    drop_if(*model.proto().mutable_graph()->mutable_input(),
            [&](const auto& each) { return std::ranges::count(names, each.name()) > 0; });
  });
  draft.count("inputs made constant", static_cast<int>(settings.size()));
  settle_known_sizes(draft);
}

void replace_weights(Draft& draft, const std::vector<std::string>& weights) {
  draft.edit([&](Model& model) {
    for (const std::string& each : weights) {
      const Index index(model, Registry::built_in().get());
      std::vector<const Value*> stored;
      for (const Value& value : index.values()) {
        if (stored_tensor(value) != nullptr) stored.push_back(&value);
      }
      const auto [value, file] = split_named(each, stored, "weight");
      auto& old = const_cast<TensorProto&>(*stored_tensor(*value));
      TensorProto tensor = read_array(file);
      const std::string misfit =
          fmt::format("the weight {} must be {}, not {}", quote(value->name),
                      array_type(old.data_type(), old.dims()), array_type(tensor.data_type(), tensor.dims()));
      if (!std::ranges::equal(tensor.dims(), old.dims())) throw Error("{}", misfit);
      try {
        // NumPy's default is float64, and it has no dtype for most of the narrow floats.
        tensor = converted_safely(tensor, old.data_type());
      } catch (const Error& error) {
        throw Error("{}: {}", misfit, error.what());
      }
      tensor.set_name(old.name());
      *tensor.mutable_metadata_props() = old.metadata_props();
      old = std::move(tensor);
    }
  });
  draft.count("weights replaced", static_cast<int>(weights.size()));
}

}  // namespace onnx_lsp
