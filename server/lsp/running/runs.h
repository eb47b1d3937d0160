#pragma once

#include "lsp/workspace/workspace.h"

namespace onnx_lsp {

/// Reads the argument of `onnx.run` for a model, with the client's settings for what it leaves out.
RunRequest run_request_of(const Json& options, const Client& client, const Snapshot& snapshot);
/// Spells a run's report, with links to its nodes in the version of the document that `request` is about.
std::string run_report_for(const Request& request, const LastRun& run);

/// Answers the commands that run a document's model and that drop its results. Only the reader thread calls
/// these methods.
class RunCommands {
 public:
  RunCommands(Connection& connection, const Settings& settings, Workspace& workspace, Workers& workers)
      : connection_(connection), settings_(settings), workspace_(workspace), workers_(workers) {}

  /// Starts a run, which stops any other that is going on. `params` are those of `workspace/executeCommand`.
  void run(const Replies::Ticket& ticket, const Json& params);
  void forget(const Replies::Ticket& ticket, const Json& params);

 private:
  using Documents = LastRuns::Documents;

  [[nodiscard]] Documents showing_runs_of(const std::string& uri) const;
  /// Has the client show the documents anew, after their last run has changed. Any thread may call it.
  void refresh(const Documents& documents);
  /// Starts to look at the files of the last runs from time to time, unless that has been started.
  void watch_files();

  Connection& connection_;
  const Settings& settings_;
  Workspace& workspace_;
  Workers& workers_;
  bool is_watching_ = false;
  /// The flag that stops the newest run.
  std::shared_ptr<std::atomic<bool>> is_replaced_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace onnx_lsp
