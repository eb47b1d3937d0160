#pragma once

#include "lsp/features/handlers.h"

namespace onnx_lsp {

/// A code action that runs a command on the request's document.
struct CommandOffer {
  std::string title;
  const char* command;
  Json arguments;
};

/// Offers the edits of a model's interface that concern what is under the cursor. Those that must ask for a
/// name or a dtype are the client's own commands.
std::vector<CommandOffer> interface_offers(const Request& request);

}  // namespace onnx_lsp
