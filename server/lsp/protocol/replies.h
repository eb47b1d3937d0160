#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "lsp/protocol/transport.h"

namespace onnx_lsp {

/// Sees that each request is answered exactly once, whichever of its work and its cancellation ends first.
class Replies {
 public:
  /// A request that awaits its answer. The copies of a ticket share `is_answered`.
  struct Ticket {
    Json id;
    std::shared_ptr<std::atomic<bool>> is_answered = std::make_shared<std::atomic<bool>>(false);
    /// The flag that a cancellation sets in place of answering. It is null until `leave_to_work` is called.
    std::shared_ptr<std::atomic<bool>> is_cancelled;
  };

  explicit Replies(Transport& transport) : transport_(transport) {}

  /// Notes that a request has come, and gives the ticket to answer it with.
  Ticket expect(const Json& id);
  /// Answers a request with what `work` returns or throws.
  void answer(const Ticket& ticket, const std::function<Json()>& work);
  void fail(const Ticket& ticket, ErrorCode code, const std::string& message);
  /// Leaves it to a request's work to give the answer. From now on a cancellation only sets the flag that is
  /// returned.
  std::shared_ptr<const std::atomic<bool>> leave_to_work(const Ticket& ticket);
  void cancel(const Json& id);
  void cancel_all();

 private:
  void send(const Ticket& ticket, const char* key, Json value);

  Transport& transport_;
  std::mutex mutex_;
  std::map<Json, Ticket> pending_;
};

}  // namespace onnx_lsp
