#pragma once

// Carries JSON-RPC messages between the server and its client.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include <functional>
#include <mutex>
#include <span>
#include "json.h"

namespace onnx_lsp {

/// The error codes of JSON-RPC and of the Language Server Protocol.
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

/// The exception for a message that is answered with one of the protocol's error codes.
struct ProtocolError : std::runtime_error {
  ProtocolError(ErrorCode code, const std::string& message, Json data = {})
      : std::runtime_error(message), code(code), data(std::make_shared<const Json>(std::move(data))) {}
  ErrorCode code;
  /// What a client needs to offer a way on, or JSON's null.
  std::shared_ptr<const Json> data;
};

/// The bytes to and from a client.
struct Channel {
  /// Opens a local socket, a port on loopback, or with neither, standard input and output. The server
  /// connects to its client, and never listens.
  static Channel open(const std::string& pipe, std::uint16_t port);

  /// Waits for some bytes, and returns how many it read. Returns 0 at the end of the input.
  std::function<size_t(std::span<char>)> read;
  /// Writes bytes, and reports no failure. If the client has gone, the reader finds out, and ends the server.
  /// A message comes in one call, or its header in one and its body in the next.
  std::function<void(std::string_view)> write;
};

/// Reads and writes JSON-RPC messages, framed as LSP frames them.
class Transport {
 public:
  explicit Transport(Channel channel) : channel_(std::move(channel)) {}

  /// Reads the next message, or returns nothing once the input ends. Throws `ProtocolError` for a malformed
  /// message, after which reading can go on.
  std::optional<Json> read();
  /// Sends a message. Any thread may call this.
  void write(Json message);

 private:
  /// Reads a header line, or returns nothing once the input ends. Of a very long line, only the end is kept.
  std::optional<std::string> read_line();
  std::optional<std::string> read_body(size_t size);
  bool read_more(std::string& to, size_t most) const;

  Channel channel_;
  std::string buffer_;
  size_t taken_ = 0;
  std::mutex writing_;
};

/// Parses the body of a message. Throws `ProtocolError` if it is not JSON, or nests deeper than any message
/// needs.
Json parse_message(std::string_view text);

/// Wraps a request's result that is already spelt as JSON, for `Transport::write` to send as it is. A large
/// result takes several times the time and the memory if it is built as values.
Json spelt_result(std::string_view json);

}  // namespace onnx_lsp
