#include "lsp/protocol/uri.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include "onnx_lsp/support/percent.h"
#include "onnx_lsp/support/platform.h"

namespace onnx_lsp {
namespace {

constexpr std::string_view view_suffix = ".onnxir";
constexpr std::string_view compact_suffix = ".onnxcompact";
constexpr std::string_view text_suffix = ".onnxtxt";

/// In a browser the client supplies the files, so a URI of any scheme can name one. The path for
/// `vfs://host/model.onnx` is `/@vfs:host/model.onnx`.
#ifdef __EMSCRIPTEN__
constexpr bool has_virtual_files = true;
#else
constexpr bool has_virtual_files = false;
#endif
constexpr std::string_view virtual_mark = "/@";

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

std::string encoded(const fs::path& file) {
  const std::string path = file.generic_string();
  // The generic form of a UNC path keeps its two slashes only on Windows.
  const bool lost_slash = file.string().starts_with("//") && !path.starts_with("//");
  return (path.starts_with('/') && !lost_slash ? "" : "/") + percent_encoded(path);
}

}  // namespace

Uri::Uri(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon != std::string_view::npos) scheme = absl::AsciiStrToLower(text.substr(0, colon));
  text.remove_prefix(colon + 1);
  // Some clients spell a UNC path with an empty authority, as in `file:////server/share`.
  if (scheme == "file" && text.starts_with("////")) text.remove_prefix(2);
  if (absl::ConsumePrefix(&text, "//")) {
    const size_t slash = std::min(text.find('/'), text.size());
    authority = absl::AsciiStrToLower(decoded(text.substr(0, slash)));
    text.remove_prefix(slash);
  }
  if (scheme == "file" && authority == "localhost") authority.clear();
  path = decoded(text);
  if (path.size() > 2 && path[0] == '/' && path[2] == ':') path[1] = absl::ascii_tolower(path[1]);
}

bool Uri::is_view() const { return is_compact() || (scheme == "onnx" && path.ends_with(view_suffix)); }
bool Uri::is_compact() const { return scheme == "onnx" && path.ends_with(compact_suffix); }

fs::path Uri::file() const {
  if (!path.starts_with('/') || scheme == "untitled") return "";
  if (scheme != "onnx" && scheme != "file")
    return has_virtual_files ? fmt::format("{}{}:{}{}", virtual_mark, scheme, authority, path) : "";
  const std::string_view own = scheme == "onnx" ? absl::StripSuffix(path, is_compact() ? compact_suffix
                                                                          : is_view()  ? view_suffix
                                                                                       : text_suffix)
                                                : path;
  // An authority is the server of a UNC path, as in `file://server/share/model.onnx`.
  return authority.empty() ? path_of_uri(own) : fs::path(fmt::format("//{}{}", authority, own));
}

void Uri::place(Provenance& text) const {
  text.folder = file().parent_path();
  text.path = scheme != "onnx" ? file().lexically_normal() : "";
}

std::string file_uri(const fs::path& file) {
  const std::string own = file.generic_string();
  if (const size_t colon = own.find(':'), slash = own.find('/', 1);
      has_virtual_files && own.starts_with(virtual_mark) && colon < slash && slash != std::string::npos) {
    return fmt::format("{}://{}{}", own.substr(virtual_mark.size(), colon - virtual_mark.size()),
                       percent_encoded(own.substr(colon + 1, slash - colon - 1)), encoded(own.substr(slash)));
  }
  const std::string path = encoded(file);
  return (path.starts_with("//") ? "file:" : "file://") + path;
}
std::string text_uri(const fs::path& file) { return fmt::format("onnx:{}{}", encoded(file), text_suffix); }

std::string view_uri(const fs::path& file, bool is_compact) {
  return fmt::format("onnx:{}{}", encoded(file), is_compact ? compact_suffix : view_suffix);
}

}  // namespace onnx_lsp
