#pragma once

#include <atomic>
#include <memory>

#include "lsp/protocol/progress.h"
#include "lsp/protocol/replies.h"

namespace onnx_lsp {

/// The server's side of its talk with one client. Any thread may send through it.
class Connection {
 public:
  explicit Connection(Channel channel) : transport(std::move(channel)) {}

  /// Sends a notification to the client.
  void notify(const char* method, Json params);
  /// Sends a request to the client, and returns its id.
  int ask(const char* method, Json params = nullptr);
  /// Asks the client to show the progress of work that no request started.
  std::unique_ptr<WorkProgress> start_progress(const std::string& title);

  Transport transport;
  Replies replies{transport};

 private:
  std::atomic<int> last_id_ = 0;
};

}  // namespace onnx_lsp
