#pragma once

#include "lsp/workspace/workspace.h"
#include "onnx_lsp/storage/save.h"

namespace onnx_lsp {

/// Answers the requests that read and write whole files. They may take long, so they show progress and can be
/// cancelled. Only the reader thread calls these methods.
class FileRequests {
 public:
  FileRequests(Connection& connection, const Settings& settings, Workspace& workspace, Workers& workers)
      : connection_(connection),
        settings_(settings),
        workspace_(workspace),
        workers_(workers),
        writes_(workers.make_strand()),
        rewrites_(workers.make_strand()) {}

  /// Starts to answer a request, and returns true, if its method is one of those about files.
  bool take(const Replies::Ticket& ticket, const std::string& method, const Json& params);
  /// Starts to answer `onnx/rewrite`. With `applies`, the client is also asked to make the edits.
  void rewrite(const Replies::Ticket& ticket, const Json& params, bool applies);

 private:
  /// The work of a request that writes a file. It is given the snapshot of the request's document, or null if
  /// that is not open.
  using Write = std::function<Json(const Json& params, const Snapshot* snapshot, const Progress& progress)>;

  void answer_with_progress(const Replies::Ticket& ticket, const Json& params, const std::string& title,
                            const std::function<Json(const Progress&)>& work);
  void write_in_turn(const Replies::Ticket& ticket, const Json& params, Write write);

  Connection& connection_;
  const Settings& settings_;
  Workspace& workspace_;
  Workers& workers_;
  const Workers::Strand writes_;
  /// Rewrites run one at a time, so that they never take all the workers.
  const Workers::Strand rewrites_;
};

}  // namespace onnx_lsp
