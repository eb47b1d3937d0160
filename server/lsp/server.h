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

struct Channel;
/// The same, but it leaves no work running and nothing behind.
void serve_to_the_end(Channel channel);

}  // namespace onnx_lsp
