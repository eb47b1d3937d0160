#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace onnx_lsp {

using Json = nlohmann::json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// Spells JSON on one line. A model's names may be any bytes, and those that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace onnx_lsp
