#pragma once

#include "lsp/features/handlers.h"
#include "lsp/workspace/documents.h"
#include "lsp/workspace/last_runs.h"
#include "lsp/workspace/late_checks.h"
#include "lsp/workspace/settings.h"

namespace onnx_lsp {

/// The documents that the client has open. It applies their edits, publishes their diagnostics, and answers
/// requests from their snapshots. Only the reader thread calls its methods.
class Workspace {
 public:
  Workspace(Connection& connection, const Settings& settings, Workers& workers)
      : connection_(connection), settings_(settings), workers_(workers) {}

  // These three methods take the parameters of the notifications about a text document.
  void open(const Json& params);
  void change(const Json& params);
  void close(const Json& params);
  /// Analyses every open document again, with the settings as they are now.
  void refresh();
  /// Takes the client's news of changed files, and analyses the documents again if a project has changed.
  void on_files_changed(const Json& params);
  /// Runs the command that adds a declaration to the operators of a document's project.
  void declare_operator(const Json& arguments);

  /// Finds an open document by its URI. Returns null if there is none.
  [[nodiscard]] Document* find(std::string_view uri);
  /// Gives the document that a request names. Throws `ProtocolError` if that is not open.
  Document& document(const Json& params);

  /// Answers a request from the snapshot of the document that it names.
  void ask(const Replies::Ticket& ticket, const Handler& handler, const Json& params);
  /// Answers a request by joining the lists that all open documents give.
  void ask_each(const Replies::Ticket& ticket, const Handler& handler, const Json& params);
  /// Answers the request for the lenses of a text of rules, from the snapshots of all open models.
  void ask_for_matches(const Replies::Ticket& ticket, const Json& params);
  /// Runs the command that searches a document's model, and says what it finds in a message.
  void find_pattern(const Replies::Ticket& ticket, const Json& arguments);
  /// Answers `onnx/view`, and keeps the view for when the client opens it.
  void view(const Replies::Ticket& ticket, const Json& params);

  /// Gives the open documents that share their last run with this one, itself included.
  [[nodiscard]] std::vector<std::shared_ptr<Document>> sharing_runs_with(std::string_view uri) const;

  LastRuns last_runs;

 private:
  /// Sends the diagnostics of one version. A worker calls this.
  void publish(Document& document, const Analysed& analysed);
  void follow_projects();
  /// Has the client ask for the lenses of any open rules again, since a model has changed.
  void follow_models();
  /// Answers a request on a worker, once each open document has a snapshot of its present text.
  void ask_all(const Replies::Ticket& ticket, const Json& params,
               std::function<Json(const std::vector<Request>&)> answer);

  Connection& connection_;
  const Settings& settings_;
  Workers& workers_;
  Views views_;
  LateChecks late_checks_{workers_};
  std::map<Uri, std::shared_ptr<Document>> documents_;
};

}  // namespace onnx_lsp
