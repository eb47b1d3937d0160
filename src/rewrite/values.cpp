// Gives new values to the inputs and weights that the user names.

#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/rewrite/arguments.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/runtime/inputs/arrays.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

/// One element fills an input that has no more elements than this.
constexpr std::int64_t most_filled = 1 << 24;

/// Finds a value by its name among some. `kind` says what they are.
const Value& find_named(const std::string& name, const std::vector<const Value*>& values,
                        std::string_view kind) {
  if (const auto found = std::ranges::find(values, name, &Value::name); found != values.end()) return **found;
  Suggestion suggestion(name);
  for (const Value* value : values) suggestion.consider(value->name);
  throw Error("the model has no {} {}{}", kind, quote(name), suggestion.question());
}

/// Reads the value for an input from a file or a literal, and checks it against the input's declaration.
TensorProto read_setting(const Value& input, const GivenValue& given) {
  const Facts declared =
      facts_of(input.declarations.front()->type(), [](const std::string& name) { return Dim::symbol(name); });
  if (declared.kind != Kind::Tensor)
    throw Error("the input {} is {}, and only a tensor can be set", quote(input.name), describe(declared));
  TensorProto tensor;
  try {
    tensor = given.is_file ? converted_safely(read_array(given.source), declared.dtype)
                           : parse_literal(given.source, declared.dtype);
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
    throw Error("the input {} must be {}, not {}", quote(input.name), describe(declared), array_type(tensor));
  tensor.set_name(std::string(input.name));
  return tensor;
}

/// Finds the weight that is to be replaced, and reads the tensor to take its place.
std::pair<const Value*, TensorProto> read_weight(const Index& index, const GivenValue& given) {
  std::vector<const Value*> stored;
  for (const Value& value : index.values()) {
    if (stored_tensor(value) != nullptr) stored.push_back(&value);
  }
  const Value* value = &find_named(given.name, stored, "weight");
  const TensorProto& old = *stored_tensor(*value);
  TensorProto tensor = read_array(given.source);
  const std::string misfit = fmt::format("the weight {} must be {}, not {}", quote(value->name),
                                         array_type(old), array_type(tensor));
  if (!std::ranges::equal(tensor.dims(), old.dims())) throw Error("{}", misfit);
  try {
    // NumPy's default is float64, and it has no dtype for most of the narrow floats.
    tensor = converted_safely(tensor, old.data_type());
  } catch (const Error& error) {
    throw Error("{}: {}", misfit, error.what());
  }
  tensor.set_name(old.name());
  *tensor.mutable_metadata_props() = old.metadata_props();
  return {value, std::move(tensor)};
}

}  // namespace

const Value& input_named(const Index& index, const std::string& name) {
  std::vector<const Value*> inputs;
  std::ranges::copy_if(index.main().inputs, std::back_inserter(inputs),
                       [](const Value* each) { return each != nullptr && !each->declarations.empty(); });
  return find_named(name, inputs, "input");
}

void set_defaults(Model& model, const std::vector<GivenValue>& settings) {
  for (const GivenValue& each : settings) {
    const Index index(model);
    const Value& input = input_named(index, each.name);
    TensorProto tensor = read_setting(input, each);
    ChangeSet changes;
    changes.retype(input).clear_tensor_type();
    write_type(facts_of(tensor), changes.retype(input));
    (input.initializer != nullptr ? changes.change_weight(input)
                                  : *model.proto().mutable_graph()->add_initializer()) = std::move(tensor);
    std::move(changes).apply(model, index);
  }
}

void set_inputs(Draft& draft, const std::vector<GivenValue>& settings) {
  draft.edit([&](Model& model) {
    set_defaults(model, settings);
    if (lists_weights_as_inputs(model.proto())) return;
    drop_if(*model.proto().mutable_graph()->mutable_input(), [&](const auto& each) {
      return std::ranges::count(settings, each.name(), &GivenValue::name) > 0;
    });
  });
  draft.count("inputs made constant", static_cast<int>(settings.size()));
  settle_known_sizes(draft);
}

void freeze_defaults(Draft& draft) {
  draft.edit([&](Model& model) {
    onnx::ModelProto& proto = model.proto();
    const int before = proto.graph().input_size();
    if (lists_weights_as_inputs(proto)) set_ir_version(proto, first_ir_with_defaults);
    absl::flat_hash_set<std::string_view> stored;
    for (const auto& each : proto.graph().initializer()) stored.insert(each.name());
    drop_if(*proto.mutable_graph()->mutable_input(),
            [&](const auto& each) { return stored.contains(each.name()); });
    draft.count("inputs with a default made constant", before - proto.graph().input_size());
  });
  settle_known_sizes(draft);
}

void replace_weights(Draft& draft, const std::vector<GivenValue>& weights) {
  // The default of an input may be replaced too, and only the model as a whole shows those.
  draft.edit([&](Model& model) {
    const Index index(model, Registry::built_in().get());
    ChangeSet changes;
    for (const GivenValue& each : weights) {
      auto [value, tensor] = read_weight(index, each);
      store_new_weight(model, tensor);
      changes.change_weight(*value) = std::move(tensor);
    }
    std::move(changes).apply(model, index);
  });
  draft.count("weights replaced", static_cast<int>(weights.size()));
}

void check_values(const Index& index, const RewriteRequest& request) {
  for (const GivenValue& each : request.weights) read_weight(index, each);
  for (const GivenValue& each : request.settings) read_setting(input_named(index, each.name), each);
}

}  // namespace onnx_lsp
