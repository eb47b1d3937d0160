// Loads a model's file in the runner as its users would, runs it, and writes out all of its outputs.

#include <absl/strings/strip.h>

#include <chrono>

#include "native/runner/runtime_api.h"
#include "onnx_lsp/model/elements.h"
#include "runner/plain.h"
#include "runner/wire.h"

namespace onnx_lsp {
namespace {

/// Takes the name of a pass from the line that the runtime logs after it, if the line is one of those.
void ORT_API_CALL note_pass(void* passes, OrtLoggingLevel /*severity*/, const char* /*category*/,
                            const char* /*session*/, const char* /*place*/, const char* message) {
  std::string_view line = message;
  if (absl::ConsumePrefix(&line, "GraphTransformer "))
    static_cast<std::vector<std::string>*>(passes)->emplace_back(line.substr(0, line.find(' ')));
}

void copy_tensor(Ort::Value& value, TensorProto& tensor) {
  const auto type = value.GetTensorTypeAndShapeInfo();
  tensor.set_data_type(type.GetElementType());
  for (const std::int64_t size : type.GetShape()) tensor.add_dims(size);
  if (tensor.data_type() == TensorProto::STRING) {
    for (size_t at = 0; at < type.GetElementCount(); ++at)
      tensor.add_string_data(value.GetStringTensorElement(at));
  } else if (const std::uint64_t size = byte_size(tensor).value_or(0); size > 0) {
    tensor.set_raw_data(value.GetTensorMutableRawData(), size);
  }
}

/// Adds the tensors of an output, or of the `part` of one. A sequence, a map and an empty optional each start
/// with an empty tensor.
void add_output(Ort::Value value, const std::string& name, const std::string& part, Tensors& tensors) {
  TensorProto& tensor = tensors.emplace_back();
  tensor.set_name(name);
  tensor.set_doc_string(part);
  ONNXType kind = ONNX_TYPE_OPTIONAL;
  if (value != nullptr && value.HasValue()) Ort::ThrowOnError(Ort::GetApi().GetValueType(value, &kind));
  if (kind == ONNX_TYPE_TENSOR) return copy_tensor(value, tensor);
  if (kind != ONNX_TYPE_SEQUENCE && kind != ONNX_TYPE_MAP && kind != ONNX_TYPE_OPTIONAL) return;
  tensor.set_doc_string(fmt::format("{} of kind {}", part, static_cast<int>(kind)));
  tensor.set_data_type(TensorProto::BOOL);
  tensor.add_dims(0);
  for (size_t at = 0, count = kind == ONNX_TYPE_OPTIONAL ? 0 : value.GetCount(); at < count; ++at)
    add_output(value.GetValue(static_cast<int>(at), Ort::AllocatorWithDefaultOptions()), name,
               fmt::format("{}[{}]", part, at), tensors);
}

Tensors outputs_of(Ort::Session& session, const Tensors& inputs, double& seconds) {
  std::vector<const char*> input_names;
  std::vector<Ort::Value> values;
  for (const TensorProto& each : inputs) {
    input_names.push_back(each.name().c_str());
    values.push_back(value_of(each));
  }
  const std::vector<std::string> names = session.GetOutputNames();
  std::vector<const char*> output_names;
  std::ranges::transform(names, std::back_inserter(output_names), &std::string::c_str);
  const auto start = std::chrono::steady_clock::now();
  std::vector<Ort::Value> results = session.Run(Ort::RunOptions(), input_names.data(), values.data(),
                                                values.size(), output_names.data(), output_names.size());
  seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  Tensors outputs;
  for (size_t at = 0; at < names.size(); ++at) add_output(std::move(results[at]), names[at], "", outputs);
  return outputs;
}

}  // namespace

void serve_plain_run(const Json& message, const std::function<void(const Json&)>& send) {
  const RunRequest settings = request_from(message.at("plain"));
  send({{"runtime", load_runtime(settings)}});
  std::vector<std::string> passes;
  Ort::SessionOptions options = session_options(settings);
  options.SetGraphOptimizationLevel(optimization_level(message.at("optimization").get<Optimization>()));
  if (const auto disabled = message.at("disabled_passes").get<std::vector<std::string>>(); !disabled.empty())
    options.AddConfigEntry("optimization.disable_specified_optimizers",
                           fmt::to_string(fmt::join(disabled, ";")).c_str());
  if (message.at("is_timed").get<bool>()) options.SetIntraOpNumThreads(1);
  if (message.at("lists_passes").get<bool>()) {
    options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_INFO);
    Ort::ThrowOnError(Ort::GetApi().SetUserLoggingFunction(options, note_pass, &passes));
  }
  std::optional<Ort::Session> session;
  try {
    session.emplace(runtime_environment(), fs::path(message.at("model").get<std::string>()).c_str(), options);
  } catch (const Ort::Exception& error) {
    return send({{"failure", error.what()}});
  }
  send({{"passes", passes}});
  int count = 0;
  for (const Json& inputs : message.at("inputs")) {
    const fs::path file = fs::path(message.at("folder").get<std::string>()) /
                          fmt::format("{}.{}", message.at("outputs").get<std::string>(), ++count);
    try {
      double seconds = 0;
      write_tensors(file, outputs_of(*session, read_tensors(inputs.get<std::string>()), seconds));
      send({{"outputs", file.string()}, {"seconds", seconds}});
    } catch (const Ort::Exception& error) {
      send({{"failure", error.what()}});
    }
  }
}

}  // namespace onnx_lsp
