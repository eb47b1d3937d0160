#pragma once

// Runs the language server.

#include <cstdint>
#include <functional>
#include <string>

namespace onnx_lsp {

/// How the server reaches its client: by a local socket, by a port, or with neither, by standard input and
/// output.
struct ServerOptions {
  std::string pipe;
  std::uint16_t port = 0;
  /// The id of a process with which the server exits, or 0.
  int client_process = 0;
};

/// Serves one client until it says `exit` or goes away, and returns the process's exit code.
int serve(const ServerOptions& options);

struct Channel;
/// Makes a server for a host that has a loop of its own. Each call of the result reads one message.
std::function<void()> make_server(Channel channel);
/// Serves one client on a channel until it says `exit` or goes away. Unlike `serve`, it leaves no work
/// running and nothing behind.
void serve_to_the_end(Channel channel);

}  // namespace onnx_lsp
