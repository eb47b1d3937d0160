#include "runner/rewriting.h"

#include "onnx_lsp/ide/edit/safe_fixing.h"
#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/transform/restore.h"
#include "runner/plain.h"
#include "runner/runner.h"

namespace onnx_lsp {
namespace {

std::vector<Diagnostic> errors_of(const Snapshot& snapshot) {
  std::vector<Diagnostic> errors;
  std::ranges::copy_if(snapshot.diagnostics(), std::back_inserter(errors), blocks_rewriting);
  return errors;
}

}  // namespace

Rewritten RewriteJob::run() {
  Notes notes;
  const auto whole = [&](const Model& read) {
    notes.clear();
    return binary.empty() ? read.copy() : restore_fields_from_base(read, notes, binary);
  };
  RewriteHost host{.progress = progress};
  host.fix = [&](std::vector<std::string>& titles) -> std::optional<Model> {
    const Snapshot& faulty = snapshot();
    if (!has_safe_fixes(faulty, errors_of)) return std::nullopt;
    fixed = with_safe_fixes(faulty, errors_of, titles, notes);
    Model mended = whole(fixed->model());
    // A binary is fixed in a text, and is still that binary when it is saved.
    if (faulty.is_view()) static_cast<Provenance&>(mended) = faulty.model();
    return mended;
  };
  if (is_trusted) {
    host.run = [&](const Snapshot& each, const RunRequest& asked, const Model* other) {
      return run_model(each, asked, {progress.should_stop}, other);
    };
    host.run_plain = plain_runner(request.run, progress.should_stop);
  }
  Rewritten rewritten = rewrite(whole(model), request, host);
  rewritten.notes.insert(rewritten.notes.end(), notes.begin(), notes.end());
  return rewritten;
}

}  // namespace onnx_lsp
