#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "lsp/transport.h"

namespace onnx_lsp {

/// Sees that each request is answered exactly once, whichever of its work and its cancellation ends first.
class Replies {
 public:
  struct Ticket {
    Json id;
    std::shared_ptr<std::atomic<bool>> is_answered = std::make_shared<std::atomic<bool>>(false);
    /// If there is one, a cancellation sets it, and does not answer.
    std::shared_ptr<std::atomic<bool>> is_cancelled;
  };

  explicit Replies(Transport& transport) : transport_(transport) {}

  Ticket expect(const Json& id);
  /// Answers with what `work` returns or throws.
  void answer(const Ticket& ticket, const std::function<Json()>& work);
  void fail(const Ticket& ticket, ErrorCode code, const std::string& message);
  /// From now on a cancellation only sets the result, and the work gives the answer.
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
