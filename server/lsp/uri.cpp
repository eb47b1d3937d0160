#include "lsp/uri.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include "onnx_lsp/model/platform.h"

namespace onnx_lsp {
namespace {

constexpr std::string_view view_suffix = ".onnxir";
constexpr std::string_view text_suffix = ".onnxtxt";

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

std::string encoded(const std::filesystem::path& file) {
  const std::string path = file.generic_string();
  std::string result = path.starts_with('/') ? "" : "/";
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
  if (scheme == "onnx") return path_of_uri(absl::StripSuffix(path, is_view() ? view_suffix : text_suffix));
  return scheme == "file" && authority.empty() && path.starts_with('/') ? path_of_uri(path) : "";
}

void Uri::place(Provenance& text) const {
  text.folder = file().parent_path();
  // A text that has no file may be saved under a new name, and must not become a stranger to its own saves.
  text.owner = scheme == "file" ? file().lexically_normal().string() : "editor";
}

std::string file_uri(const std::filesystem::path& file) { return "file://" + encoded(file); }
std::string text_uri(const std::filesystem::path& file) {
  return fmt::format("onnx:{}{}", encoded(file), text_suffix);
}

std::string view_uri(const std::filesystem::path& file) {
  return fmt::format("onnx:{}{}", encoded(file), view_suffix);
}

}  // namespace onnx_lsp
