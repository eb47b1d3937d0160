#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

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

/// JSON-RPC messages, framed as LSP frames them. The server connects to its client, and never listens.
class Transport {
 public:
  /// Over a local socket, a port on loopback, or with neither, standard input and output.
  Transport(const std::string& pipe, std::uint16_t port);
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  ~Transport();

  /// Nothing once the input ends. Throws `ProtocolError` for a malformed message, after which it can go on.
  std::optional<Json> read();
  /// From any thread.
  void write(Json message);

 private:
  struct Streams;
  std::unique_ptr<Streams> streams_;
};

/// Throws `ProtocolError` if the text is not JSON, or nests deeper than any message needs.
Json parse_message(std::string_view text);

}  // namespace onnx_lsp
