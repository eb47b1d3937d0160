#include "lsp/protocol/progress.h"

namespace onnx_lsp {

WorkProgress::WorkProgress(Transport& transport, Json token, const std::string& title)
    : transport_(transport), token_(std::move(token)) {
  send({{"kind", "begin"}, {"title", title}});
}

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory runs out
WorkProgress::~WorkProgress() { send({{"kind", "end"}}); }

void WorkProgress::report(double share) {
  if (const auto percentage = static_cast<int>(100 * share); percentage > percentage_)
    send({{"kind", "report"}, {"percentage", percentage_ = percentage}});
}

void WorkProgress::send(Json value) {
  if (!token_.is_null())
    transport_.write(
        {{"method", "$/progress"}, {"params", {{"token", token_}, {"value", std::move(value)}}}});
}

}  // namespace onnx_lsp
