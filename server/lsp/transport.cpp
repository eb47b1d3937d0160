#include "lsp/transport.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <unistd.h>

#include <asio/ip/tcp.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/read.hpp>
#include <asio/read_until.hpp>
#include <asio/write.hpp>
#include <mutex>

namespace onnx_lsp {
namespace {

constexpr size_t max_message_size = size_t{1} << 30;
constexpr size_t max_header_size = 64 << 10;
constexpr int max_message_depth = 200;
constexpr std::string_view length_header = "content-length:";

}  // namespace

struct Transport::Streams {
  asio::io_context context;
  asio::posix::stream_descriptor input{context};
  asio::posix::stream_descriptor output{context};
  std::string buffer;
  std::mutex writing;

  template <class Protocol>
  void connect(const Protocol::endpoint& endpoint) {
    typename Protocol::socket socket(context);
    socket.connect(endpoint);
    input.assign(socket.release());
    output.assign(dup(input.native_handle()));
  }

  /// Nothing once the input ends. Of a very long line, only the end is kept.
  std::optional<std::string> read_line() {
    while (true) {
      std::error_code error;
      const size_t size = asio::read_until(input, asio::dynamic_buffer(buffer, max_header_size), '\n', error);
      if (error == asio::error::not_found) {
        buffer.erase(0, buffer.size() / 2);
        continue;
      }
      if (error) return std::nullopt;
      std::string line =
          absl::AsciiStrToLower(absl::StripAsciiWhitespace(std::string_view(buffer).substr(0, size)));
      buffer.erase(0, size);
      return line;
    }
  }

  std::optional<std::string> read_body(size_t size) {
    std::string body = buffer.substr(0, size);
    buffer.erase(0, size);
    std::error_code error;
    if (body.size() < size)
      asio::read(input, asio::dynamic_buffer(body), asio::transfer_exactly(size - body.size()), error);
    return error ? std::nullopt : std::optional(std::move(body));
  }
};

Transport::Transport(const std::string& pipe, std::uint16_t port) : streams_(std::make_unique<Streams>()) {
  if (!pipe.empty()) {
    streams_->connect<asio::local::stream_protocol>(pipe);
  } else if (port != 0) {
    streams_->connect<asio::ip::tcp>({asio::ip::address_v4::loopback(), port});
  } else {
    streams_->input.assign(dup(STDIN_FILENO));
    streams_->output.assign(dup(STDOUT_FILENO));
  }
}

Transport::~Transport() = default;

std::optional<Json> Transport::read() {
  std::optional<std::string> length;
  for (bool has_header = false;;) {
    const auto line = streams_->read_line();
    if (!line) return std::nullopt;
    if (line->empty() && has_header) break;
    has_header |= !line->empty();
    // It is sought anywhere in the line, which may start with the rest of a message that was framed wrongly.
    if (const size_t at = line->rfind(length_header); at != std::string::npos)
      length = line->substr(at + length_header.size());
  }
  size_t size = 0;
  if (!length || !absl::SimpleAtoi(*length, &size))
    throw ProtocolError(ErrorCode::Parse, "the message has no valid Content-Length header");
  if (size > max_message_size)
    throw ProtocolError(ErrorCode::InvalidRequest, "the message's Content-Length is over the limit of 1 GB");
  const auto body = streams_->read_body(size);
  return body ? std::optional(parse_message(*body)) : std::nullopt;
}

void Transport::write(Json message) {
  message["jsonrpc"] = "2.0";
  const std::string body = json_text(message);
  const std::string header = fmt::format("Content-Length: {}\r\n\r\n", body.size());
  const std::scoped_lock lock(streams_->writing);
  // If the client has gone, the reader finds out, and ends the server.
  std::error_code ignored;
  asio::write(streams_->output, std::array{asio::buffer(header), asio::buffer(body)}, ignored);
}

Json parse_message(std::string_view text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t, const Json&) {
      if (depth > max_message_depth)
        throw ProtocolError(ErrorCode::InvalidRequest, "the message nests too deeply");
      return true;
    });
  } catch (const Json::exception& error) {
    throw ProtocolError(ErrorCode::Parse, fmt::format("the message is not JSON: {:.300}", error.what()));
  }
}

}  // namespace onnx_lsp
