#include "lsp/server.h"

#include <algorithm>

#include "lsp/files/files.h"
#include "lsp/running/runs.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using namespace std::chrono_literals;
using Ticket = Replies::Ticket;

/// VS Code allows two seconds for `shutdown`.
constexpr auto time_to_finish = 1500ms;
/// The type of a log message that is an error.
constexpr int error_message = 1;

/// Reads the client's messages on one thread, keeps to the protocol's life cycle, and hands each message on.
class Server {
 public:
  Server(Channel channel, int client_process) : connection_(std::move(channel)), handlers_(all_handlers()) {
    watch(client_process);
  }

  int run() {
    while (!has_exited_ && take_message()) {
    }
    finish();
    return state_ == State::ShutDown ? 0 : 1;
  }

  /// Waits for one message, and hands it on. Returns false at the end of the input.
  bool take_message() {
    try {
      const auto message = connection_.transport.read();
      if (!message) return false;
      dispatch(*message);
    } catch (const ProtocolError& error) {
      connection_.replies.fail({}, error.code, error.what());
    }
    return true;
  }

  void wait() { workers_.wait_until_idle(1h); }

 private:
  enum class State : std::uint8_t { New, Running, ShutDown };

  void watch(int process) {
    const auto is_alive = [=] { return is_process_alive(process); };
    // A client in another container names a process that cannot be seen from here.
    if (process <= 0 || !is_alive()) return;
    workers_.repeat(500ms, [=] {
      if (!is_alive()) exit_process(1);
    });
  }

  void finish() {
    workers_.wait_until_idle(state_ == State::ShutDown ? 0ms : time_to_finish);
    connection_.replies.cancel_all();
  }

  void dispatch(const Json& message) {
    if (!message.is_object())
      throw ProtocolError(ErrorCode::InvalidRequest, "a message must be a JSON object");
    const Json id = message.value("id", Json());
    if (id.is_structured() || id.is_boolean())
      throw ProtocolError(ErrorCode::InvalidRequest, "an id must be a number or a string");
    if (!message.contains("method") && (message.contains("result") || message.contains("error")))
      return settings_.on_response(id, message.value("result", Json()));
    if (!message.value("method", Json()).is_string())
      return connection_.replies.fail(connection_.replies.expect(id), ErrorCode::InvalidRequest,
                                      "the message has no method");
    static const Json none = Json::object();
    const Json& params = message.contains("params") ? message["params"] : none;
    const auto& method = message["method"].get_ref<const std::string&>();
    const auto ticket = message.contains("id") ? std::optional(connection_.replies.expect(id)) : std::nullopt;
    try {
      ticket ? on_request(*ticket, method, params) : on_notification(method, params);
    } catch (const std::exception& error) {
      if (ticket)
        return connection_.replies.answer(
            *ticket, [failure = std::current_exception()]() -> Json { std::rethrow_exception(failure); });
      connection_.notify("window/logMessage",
                         {{"type", error_message},
                          {"message", fmt::format("{} was ignored: {}", printable(method), error.what())}});
    }
  }

  void on_request(const Ticket& ticket, const std::string& method, const Json& params) {
    if (state_ == State::ShutDown) throw ProtocolError(ErrorCode::InvalidRequest, "the server has shut down");
    if (method == "initialize") return connection_.replies.answer(ticket, [&] { return initialize(params); });
    if (state_ == State::New)
      throw ProtocolError(ErrorCode::NotInitialized, "the first request must be 'initialize'");
    if (method == "shutdown") {
      workers_.wait_until_idle(time_to_finish);
      state_ = State::ShutDown;
      connection_.replies.answer(ticket, [] { return Json(); });
      return finish();
    }
    if (method == "onnx/view") return workspace_.view(ticket, params);
    if (method == "workspace/executeCommand") return execute(ticket, params);
    if (files_.take(ticket, method, params)) return;
    const auto handler = std::ranges::find(handlers_, method, &Handler::method);
    if (handler == handlers_.end())
      throw ProtocolError(ErrorCode::MethodNotFound, "there is no method " + quote(method));
    if (method == "workspace/symbol") return workspace_.ask_each(ticket, *handler, params);
    workspace_.ask(ticket, *handler, params);
  }

  void execute(const Ticket& ticket, const Json& params) {
    if (params.at("command") == run_command) return runs_.run(ticket, params);
    if (params.at("command") == forget_run_command) return runs_.forget(ticket, params);
    if (params.at("command") == rewrite_command)
      return files_.rewrite(ticket, params.at("arguments").at(0), true);
    if (params.at("command") == find_command)
      return workspace_.find_pattern(ticket, params.at("arguments").at(0));
    if (params.at("command") == declare_command) {
      workspace_.declare_operator(params.at("arguments").at(0));
      return connection_.replies.answer(ticket, [] { return Json(); });
    }
    // The one other command runs a code action for a client that takes commands only.
    if (params.at("command") != apply_edit_command)
      throw ProtocolError(ErrorCode::InvalidParams,
                          "there is no command " + quote(params["command"].get<std::string>()));
    connection_.ask("workspace/applyEdit", {{"edit", params.at("arguments").at(0)}});
    connection_.replies.answer(ticket, [] { return Json(); });
  }

  void on_notification(const std::string& method, const Json& params) {
    if (method == "exit") has_exited_ = true;
    if (state_ != State::Running) return;
    if (method == "$/cancelRequest") return connection_.replies.cancel(params.at("id"));
    if (method == "initialized") return settings_.on_initialized();
    if (method == "workspace/didChangeConfiguration") return settings_.on_change(params);
    if (method == "workspace/didChangeWatchedFiles") return workspace_.on_files_changed(params);
    if (method == "textDocument/didOpen") return workspace_.open(params);
    if (method == "textDocument/didChange") return workspace_.change(params);
    if (method == "textDocument/didClose") return workspace_.close(params);
  }

  Json initialize(const Json& params) {
    if (state_ != State::New)
      throw ProtocolError(ErrorCode::InvalidRequest, "the server is already initialized");
    settings_.on_initialize(params);
    if (params.is_object() && params.value("processId", Json()).is_number_integer())
      watch(params["processId"]);
    state_ = State::Running;
    return {{"capabilities", server_capabilities(handlers_, *settings_.client())},
            {"serverInfo", {{"name", "onnx-lsp"}, {"version", ONNX_LSP_VERSION}}}};
  }

  Connection connection_;
  const std::vector<Handler> handlers_;
  Workers workers_;
  Settings settings_{connection_, [this] { workspace_.refresh(); }};
  Workspace workspace_{connection_, settings_, workers_};
  FileRequests files_{connection_, settings_, workspace_, workers_};
  RunCommands runs_{connection_, settings_, workspace_, workers_};
  State state_ = State::New;
  bool has_exited_ = false;
};

}  // namespace

int serve(const ServerOptions& options) {
  // The server is never destroyed: that would wait for work that no one wants.
  static auto* const server = new Server(Channel::open(options.pipe, options.port), options.client_process);
  return server->run();
}

std::function<void()> make_server(Channel channel) {
  return [server = std::make_shared<Server>(std::move(channel), 0)] { server->take_message(); };
}

void serve_to_the_end(Channel channel) {
  Server server(std::move(channel), 0);
  server.run();
  server.wait();
}

}  // namespace onnx_lsp
