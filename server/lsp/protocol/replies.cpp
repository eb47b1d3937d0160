#include "lsp/protocol/replies.h"

#include "lsp/protocol/uri.h"
#include "onnx_lsp/storage/base.h"

namespace onnx_lsp {

Replies::Ticket Replies::expect(const Json& id) {
  const std::scoped_lock lock(mutex_);
  Ticket& ticket = pending_[id] = {};
  ticket.id = id;
  return ticket;
}

void Replies::send(const Ticket& ticket, const char* key, Json value) {
  if (ticket.is_answered->exchange(true)) return;
  {
    const std::scoped_lock lock(mutex_);
    pending_.erase(ticket.id);
  }
  Json message;
  message["id"] = ticket.id;
  message[key] = std::move(value);
  transport_.write(std::move(message));
}

void Replies::fail(const Ticket& ticket, ErrorCode code, const std::string& message) {
  send(ticket, "error", {{"code", code}, {"message", message}});
}

void Replies::answer(const Ticket& ticket, const std::function<Json()>& work) {
  if (*ticket.is_answered) return;
  try {
    send(ticket, "result", work());
  } catch (const Cancelled&) {
    fail(ticket, ErrorCode::Cancelled, "cancelled");
  } catch (const ProtocolError& error) {
    Json failure{{"code", error.code}, {"message", error.what()}};
    if (!error.data->is_null()) failure["data"] = *error.data;
    send(ticket, "error", std::move(failure));
  } catch (const Json::exception& error) {
    fail(ticket, ErrorCode::InvalidParams, error.what());
  } catch (const BaseError& error) {
    const Json data{{"cause", error.cause == BaseError::Cause::Changed ? "baseChanged" : "baseMissing"},
                    {"uri", file_uri(fs::absolute(error.file).lexically_normal())}};
    send(ticket, "error", {{"code", ErrorCode::RequestFailed}, {"message", error.what()}, {"data", data}});
  } catch (const Error& error) {
    fail(ticket, ErrorCode::RequestFailed, error.what());
  } catch (const std::exception& error) {
    fail(ticket, ErrorCode::Internal, error.what());
  }
}

std::shared_ptr<const std::atomic<bool>> Replies::leave_to_work(const Ticket& ticket) {
  const std::scoped_lock lock(mutex_);
  return pending_[ticket.id].is_cancelled = std::make_shared<std::atomic<bool>>(false);
}

void Replies::cancel(const Json& id) {
  std::unique_lock lock(mutex_);
  const auto found = pending_.find(id);
  if (found == pending_.end()) return;
  const Ticket ticket = found->second;
  lock.unlock();
  if (ticket.is_cancelled) return ticket.is_cancelled->store(true);
  fail(ticket, ErrorCode::Cancelled, "cancelled");
}

void Replies::cancel_all() {
  std::unique_lock lock(mutex_);
  const auto all = pending_;
  lock.unlock();
  for (const auto& [id, ticket] : all) fail(ticket, ErrorCode::Cancelled, "the server is shutting down");
}

}  // namespace onnx_lsp
