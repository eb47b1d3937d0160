#include <asio/ip/tcp.hpp>
#include <asio/local/stream_protocol.hpp>
#include <asio/windows/stream_handle.hpp>
#include <asio/write.hpp>

#include "lsp/protocol/transport.h"
#include "onnx_lsp/support/platform.h"

namespace onnx_lsp {
namespace {

asio::io_context& context() {
  static asio::io_context only;
  return only;
}

/// One thread may read a stream while another writes it, as long as both calls are synchronous.
template <class Stream>
Channel channel_over(const std::shared_ptr<Stream>& stream) {
  return {[stream](std::span<char> buffer) {
            std::error_code ignored;
            return stream->read_some(asio::buffer(buffer.data(), buffer.size()), ignored);
          },
          [stream](std::string_view bytes) {
            std::error_code ignored;
            asio::write(*stream, asio::buffer(bytes), ignored);
          }};
}

template <class Protocol>
Channel connect_to(const typename Protocol::endpoint& endpoint) {
  const auto socket = std::make_shared<typename Protocol::socket>(context());
  socket->connect(endpoint);
  return channel_over(socket);
}

/// The protocol's pipe is a named pipe on Windows, and a socket file elsewhere.
Channel connect_to_pipe(const std::string& name) {
#ifdef _WIN32
  // Unless the handle is overlapped, a read that waits holds up every write.
  const HANDLE pipe = CreateFileW(fs::path(name).c_str(), GENERIC_READ | GENERIC_WRITE, 0, nullptr,
                                  OPEN_EXISTING, FILE_FLAG_OVERLAPPED, nullptr);
  if (pipe == INVALID_HANDLE_VALUE)
    throw std::system_error(static_cast<int>(GetLastError()), std::system_category(), "connect");
  return channel_over(std::make_shared<asio::windows::stream_handle>(context(), pipe));
#else
  return connect_to<asio::local::stream_protocol>(name);
#endif
}

}  // namespace

Channel Channel::open(const std::string& pipe, std::uint16_t port) {
  if (!pipe.empty()) return connect_to_pipe(pipe);
  if (port != 0) return connect_to<asio::ip::tcp>({asio::ip::address_v4::loopback(), port});
  return {read_standard_input, write_standard_output};
}

}  // namespace onnx_lsp
