#pragma once

#include <mutex>

#include "lsp/protocol/connection.h"
#include "lsp/protocol/protocol.h"

namespace onnx_lsp {

/// Keeps what the client can show and how it is set up, and asks the client for its settings when they
/// change. Any thread may call `client`. Only the reader thread calls the other methods.
class Settings {
 public:
  /// Starts with the default settings. `analyse_again` is called when a change of settings outdates the
  /// snapshots of the open documents.
  Settings(Connection& connection, std::function<void()> analyse_again)
      : connection_(connection), analyse_again_(std::move(analyse_again)) {}

  [[nodiscard]] std::shared_ptr<const Client> client() const;

  void on_initialize(const Json& params);
  void on_initialized();
  void on_change(const Json& params);
  /// Takes the client's answer to any request, and ignores all but the one to the newest request for
  /// settings.
  void on_response(const Json& id, const Json& result);

 private:
  void ask_for_settings();
  void configure(const Json& settings);
  void set_client(Client client);

  Connection& connection_;
  const std::function<void()> analyse_again_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Client> client_ = std::make_shared<Client>();
  /// The settings that came with `initialize`. They stand for whatever a later answer leaves out.
  Json first_settings_ = Json::object();
  Json newest_request_;
};

}  // namespace onnx_lsp
