#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// A URI without the differences of spelling between clients, such as `c:` and `C%3A`.
struct Uri {
  explicit Uri(std::string_view text);

  /// The file that it names, or that it is the view of; empty if there is none.
  [[nodiscard]] std::filesystem::path file() const;
  /// `onnx:/path/model.onnx.onnxir` is the display view of `/path/model.onnx`.
  [[nodiscard]] bool is_view() const;
  /// Says where a text that has this URI is.
  void place(Provenance& text) const;
  auto operator<=>(const Uri&) const = default;

  std::string scheme;
  std::string authority;
  std::string path;
};

std::string file_uri(const std::filesystem::path& file);
std::string view_uri(const std::filesystem::path& file);

/// `onnx:/path/model.onnx.onnxtxt` is `/path/model.onnx` as text to edit.
std::string text_uri(const std::filesystem::path& file);

}  // namespace onnx_lsp
