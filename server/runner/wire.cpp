#include "runner/wire.h"

#include "onnx_lsp/runtime/inputs/samples.h"

namespace onnx_lsp {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GivenValue, name, source, is_file)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ImageSettings, size, fit, pixel_max, mean, deviation, is_bgr)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunRequest, inputs, inputs_path, samples_path, sample, images, dims,
                                   shapes, seed, spread, chosen, save_folder, against, atol, rtol, profiles,
                                   threads, optimization, library, providers, time_limit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Observed, times, dtype, shape, shape_varies, finite, nans, infinities,
                                   least, greatest, sum, first, histogram)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gap, is_compared, differs, largest, squared_error, squared_expected,
                                   partner, mismatch)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, value, node, message)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(GivenInput, value, is_file, source, dtype)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Profile, runs, optimization, seconds, node_seconds, operator_seconds,
                                   noise)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunResults, runtime, sizes, made_up, given, values, failure,
                                   first_non_finite, wrong_shapes, gaps, first_difference, outputs_differ,
                                   added_errors, profile, notes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(BaseLine, location, checksum, is_optional, version, editor)

// MessagePack holds what JSON's text cannot: NaN, infinity, and names that are not UTF-8.
std::string packed(const Json& message) {
  std::string bytes(sizeof(size_t), '\0');
  Json::to_msgpack(message, bytes);
  const size_t length = bytes.size() - sizeof length;
  std::memcpy(bytes.data(), &length, sizeof length);
  return bytes;
}

std::optional<Json> take_message(std::string& bytes) {
  size_t length = 0;
  if (bytes.copy(reinterpret_cast<char*>(&length), sizeof length) < sizeof length ||
      bytes.size() - sizeof length < length)
    return std::nullopt;
  const std::string all = std::exchange(bytes, bytes.substr(sizeof length + length));
  return Json::from_msgpack(std::string_view(all).substr(sizeof length, length));
}

Json to_wire(const RunRequest& request) { return request; }
Json to_wire(const RunResults& results) { return results; }
RunRequest request_from(const Json& json) {
  auto request = json.get<RunRequest>();
  share_sample_files(request);
  return request;
}
RunResults results_from(const Json& json) { return json.get<RunResults>(); }

Json to_wire(const Model& model) {
  Json json{{"proto", model.proto().SerializeAsString()},
            {"folder", model.folder.string()},
            {"base", model.base.string()},
            {"path", model.path.string()},
            {"new_weights", model.new_weights.string()},
            {"is_binary", model.is_binary},
            {"is_fragment", model.is_fragment},
            {"is_open", model.is_open}};
  if (model.made_from) json["made_from"] = *model.made_from;
  if (model.written) json["written"] = static_cast<std::int64_t>(model.written->time_since_epoch().count());
  return json;
}

Source source_from(const Json& json) {
  Source source;
  Model& model = source.model;
  if (!model.proto().ParseFromString(json.at("proto").get_ref<const std::string&>()))
    throw Error("the model nests too deeply for protobuf, or is over 2 GB without its weights");
  model.folder = json.at("folder").get<std::string>();
  model.base = json.at("base").get<std::string>();
  model.path = json.at("path").get<std::string>();
  model.new_weights = json.at("new_weights").get<std::string>();
  model.is_binary = json.at("is_binary");
  model.is_fragment = json.at("is_fragment");
  model.is_open = json.at("is_open");
  if (json.contains("made_from")) model.made_from = json["made_from"].get<BaseLine>();
  if (json.contains("written"))
    model.written.emplace(fs::file_time_type::duration(json["written"].get<std::int64_t>()));
  return source;
}

}  // namespace onnx_lsp
