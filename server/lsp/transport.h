#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <functional>
#include <mutex>
#include <span>
#include "json.h"

namespace onnx_lsp {

enum class ErrorCode : std::int32_t {
  Parse = -32700,
  InvalidRequest = -32600,
  MethodNotFound = -32601,
  InvalidParams = -32602,
  Internal = -32603,
  NotInitialized = -32002,
  Cancelled = -32800,
  RequestFailed = -32803,
};

struct ProtocolError : std::runtime_error {
  ProtocolError(ErrorCode code, const std::string& message) : std::runtime_error(message), code(code) {}
  ErrorCode code;
};

/// The bytes to and from a client.
struct Channel {
  /// A local socket, a port on loopback, or with neither, standard input and output. The server connects to
  /// its client, and never listens.
  static Channel open(const std::string& pipe, std::uint16_t port);

  /// Waits for some bytes. Gives 0 at the end.
  std::function<size_t(std::span<char>)> read;
  /// If the client has gone, the reader finds out, and ends the server.
  std::function<void(std::string_view)> write;
};

/// JSON-RPC messages, framed as LSP frames them.
class Transport {
 public:
  explicit Transport(Channel channel) : channel_(std::move(channel)) {}

  /// Nothing once the input ends. Throws `ProtocolError` for a malformed message, after which it can go on.
  std::optional<Json> read();
  /// From any thread.
  void write(Json message);

 private:
  /// Nothing once the input ends. Of a very long line, only the end is kept.
  std::optional<std::string> read_line();
  std::optional<std::string> read_body(size_t size);
  bool read_more(std::string& to, size_t most) const;

  Channel channel_;
  std::string buffer_;
  size_t taken_ = 0;
  std::mutex writing_;
};

/// Throws `ProtocolError` if the text is not JSON, or nests deeper than any message needs.
Json parse_message(std::string_view text);

}  // namespace onnx_lsp
