#pragma once

// Converts between files and the URIs by which a client names them, their views and their texts.

#include <string>
#include <string_view>
#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// A URI without the differences of spelling between clients, such as `c:` and `C%3A`.
struct Uri {
  explicit Uri(std::string_view text);

  /// Gives the file that the URI names, or that it is the view or the text of. It is empty if there is none.
  [[nodiscard]] fs::path file() const;
  /// Whether the URI names a view, as `onnx:/path/model.onnx.onnxir` does for `/path/model.onnx`.
  [[nodiscard]] bool is_view() const;
  /// Whether the URI names a compact view, as `onnx:/path/model.onnx.onnxcompact` does.
  [[nodiscard]] bool is_compact() const;
  /// Sets the folder and the path of a text that has this URI.
  void place(Provenance& text) const;
  auto operator<=>(const Uri&) const = default;

  std::string scheme;
  std::string authority;
  std::string path;
};

std::string file_uri(const fs::path& file);
/// Gives the URI of a file's display view, such as `onnx:/path/model.onnx.onnxir`, or of its compact view.
std::string view_uri(const fs::path& file, bool is_compact);

/// Gives the URI of a file as text to edit, such as `onnx:/path/model.onnx.onnxtxt`.
std::string text_uri(const fs::path& file);

}  // namespace onnx_lsp
