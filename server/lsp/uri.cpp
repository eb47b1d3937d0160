#include "lsp/uri.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

namespace onnx_lsp {
namespace {

constexpr std::string_view view_suffix = ".onnxir";

std::string decoded(std::string_view text) {
  std::string result;
  for (std::string byte; !text.empty();) {
    const bool is_escape =
        text[0] == '%' && text.size() >= 3 && absl::HexStringToBytes(text.substr(1, 2), &byte);
    result += is_escape ? byte[0] : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return result;
}

std::string encoded(std::string_view path) {
  std::string result;
  for (const char c : path) {
    const bool is_plain =
        absl::ascii_isalnum(c) || std::string_view("/-._~").find(c) != std::string_view::npos;
    result += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return result;
}

}  // namespace

Uri::Uri(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon != std::string_view::npos) scheme = absl::AsciiStrToLower(text.substr(0, colon));
  text.remove_prefix(colon + 1);
  if (absl::ConsumePrefix(&text, "//")) {
    const size_t slash = std::min(text.find('/'), text.size());
    authority = absl::AsciiStrToLower(decoded(text.substr(0, slash)));
    text.remove_prefix(slash);
  }
  if (scheme == "file" && authority == "localhost") authority.clear();
  path = decoded(text);
  if (path.size() > 2 && path[0] == '/' && path[2] == ':') path[1] = absl::ascii_tolower(path[1]);
}

bool Uri::is_view() const { return scheme == "onnx" && path.ends_with(view_suffix); }

std::filesystem::path Uri::file() const {
  if (is_view()) return absl::StripSuffix(path, view_suffix);
  return scheme == "file" && authority.empty() && path.starts_with('/') ? path : "";
}

std::string file_uri(const std::filesystem::path& file) { return "file://" + encoded(file.generic_string()); }

std::string view_uri(const std::filesystem::path& file) {
  return fmt::format("onnx:{}{}", encoded(file.generic_string()), view_suffix);
}

}  // namespace onnx_lsp
