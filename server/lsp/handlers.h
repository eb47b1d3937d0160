#pragma once

#include <string_view>
#include <vector>

#include "lsp/protocol.h"

namespace onnx_lsp {

/// A request about one document.
struct Handler {
  std::string_view method;
  Json (*answer)(const Request& request);
  /// What tells a client that the server has it.
  const char* capability = nullptr;
  Json options = true;
};

std::vector<Handler> reading_handlers();
std::vector<Handler> editing_handlers();
std::vector<Handler> exploring_handlers();

}  // namespace onnx_lsp
