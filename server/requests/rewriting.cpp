#include "requests/rewriting.h"

#include "onnx_lsp/transform/restore.h"
#include "runner/plain.h"
#include "runner/runner.h"

namespace onnx_lsp {

Rewritten rewrite_with_runner(const Model& model, const RewriteRequest& request, const fs::path& binary,
                              bool is_trusted, const Progress& progress) {
  RunnerProcess runner;
  RewriteHost host{.progress = progress};
  if (is_trusted) {
    host.run = [&](const Snapshot& each, const RunRequest& asked, const Model* other) {
      return run_model(runner, each, asked, {progress.should_stop}, other);
    };
    host.run_plain = plain_runner(runner, request.run, progress.should_stop);
  }
  Notes notes;
  Rewritten rewritten =
      rewrite(binary.empty() ? model.copy() : restore_fields_from_base(model, notes, binary), request, host);
  rewritten.notes.insert(rewritten.notes.end(), notes.begin(), notes.end());
  return rewritten;
}

}  // namespace onnx_lsp
