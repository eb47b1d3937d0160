// Runs the language server in a browser's worker, until the worker is ended.

#include <fmt/format.h>

#include "browser/host.h"
#include "browser/loop.h"
#include "lsp/protocol/transport.h"
#include "lsp/server.h"
#include "onnx_lsp/support/paths.h"

namespace onnx_lsp {
namespace {

/// A worker's messages are whole, so they get the protocol's header on their way in, and lose it on their way
/// out.
class Messages {
 public:
  /// Takes the client's next message to be read. Returns false if none is waiting.
  bool take_next() {
    const auto message = taken(host_take_message());
    if (message) unread_ = framed_ = fmt::format("Content-Length: {}\r\n\r\n{}", message->size(), *message);
    return message.has_value();
  }

  size_t read(std::span<char> buffer) {
    const size_t size = unread_.copy(buffer.data(), buffer.size());
    unread_.remove_prefix(size);
    return size;
  }

  static void write(std::string_view bytes) {
    if (const size_t body = bytes.find('{'); body != std::string_view::npos)
      host_send_message(&bytes[body], bytes.size() - body);
  }

 private:
  std::string framed_;
  std::string_view unread_;
};

void serve_in_worker() {
  // All else in the module's file system stands for the client's files.
  const fs::path own = "/@own";
  make_folder(own);
  fs::current_path(own);
  for (const char* variable : {"TMPDIR", "XDG_STATE_HOME"}) setenv(variable, own.c_str(), 1);

  Messages messages;
  set_reader([&, read_one = make_server({std::bind_front(&Messages::read, &messages), Messages::write})] {
    while (messages.take_next()) read_one();
  });
  work_until([] { return false; });
}

}  // namespace
}  // namespace onnx_lsp

// NOLINTNEXTLINE(bugprone-exception-escape): the worker reports it as a crash
int main() { onnx_lsp::serve_in_worker(); }
