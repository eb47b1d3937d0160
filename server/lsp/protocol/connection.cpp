#include "lsp/protocol/connection.h"

namespace onnx_lsp {

void Connection::notify(const char* method, Json params) {
  Json message{{"method", method}};
  message["params"] = std::move(params);
  transport.write(std::move(message));
}

int Connection::ask(const char* method, Json params) {
  const int id = ++last_id_;
  Json message{{"id", id}, {"method", method}};
  if (!params.is_null()) message["params"] = std::move(params);
  transport.write(std::move(message));
  return id;
}

std::unique_ptr<WorkProgress> Connection::start_progress(const std::string& title) {
  const int token = ++last_id_;
  ask("window/workDoneProgress/create", {{"token", token}});
  return std::make_unique<WorkProgress>(transport, token, title);
}

}  // namespace onnx_lsp
