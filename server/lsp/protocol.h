#pragma once

// Between the engine's offsets and the protocol's positions.

#include <string>

#include "json.h"
#include "onnx_lsp/ide/snapshot.h"

namespace onnx_lsp {

/// What the client said that it can show.
struct Client {
  bool markdown = false;
  bool nested_symbols = false;
  bool snippets = false;
  bool refreshes_hints = false;
};

/// A request about one document, and the snapshot of the version that it was made on.
struct Request {
  const Snapshot& snapshot;
  const std::string& uri;
  const Json& params;
  const Client& client;
  ShouldStop should_stop;

  [[nodiscard]] TextOffset offset(const Json& position) const;
[[nodiscard]] TextOffset cursor() const { return offset(params.at("position")); }
  /// The `range` of its parameters.
  [[nodiscard]] TextRange selection() const;
  [[nodiscard]] Json position(TextOffset offset) const;
  [[nodiscard]] Json range(TextRange range) const;
  [[nodiscard]] Json location(TextRange where) const { return {{"uri", uri}, {"range", range(where)}}; }
  [[nodiscard]] Json markup(std::string markdown) const;
  [[nodiscard]] Json diagnostic(const Diagnostic& diagnostic) const;
};

TextRange read_range(const Text& text, const Json& range);

}  // namespace onnx_lsp
