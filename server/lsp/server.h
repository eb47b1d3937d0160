#pragma once

#include <cstdint>
#include <string>

namespace onnx_lsp {

struct ServerOptions {
  std::string pipe;
  std::uint16_t port = 0;
  int client_process = 0;
};

/// Serves one client until it says `exit` or goes away, and returns the process's exit code.
int serve(const ServerOptions& options);

}  // namespace onnx_lsp
