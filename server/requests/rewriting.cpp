#include "requests/rewriting.h"

#include "onnx_lsp/storage/save.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/restore.h"
#include "runner/plain.h"
#include "runner/runner.h"

namespace onnx_lsp {

RewriteHost host_of(RunnerProcess& runner, const RunRequest& settings, bool is_trusted,
                    const Progress& progress) {
  RewriteHost host{.progress = progress};
  if (!is_trusted) return host;
  host.run = [&runner, should_stop = progress.should_stop](const Snapshot& each, const RunRequest& asked,
                                                           const Model* other) {
    return run_model(runner, each, asked, {should_stop}, other);
  };
  host.run_plain = plain_runner(runner, settings, progress.should_stop);
  return host;
}

Rewritten rewrite_with_runner(const Model& model, const RewriteRequest& request, const fs::path& binary,
                              bool is_trusted, const Progress& progress) {
  RunnerProcess runner;
  Notes notes;
  // These results no longer name their base, which would bring back what they drop.
  const bool leaves_base = request.anonymizes || request.interface.strips_metadata;
  Rewritten rewritten =
      rewrite(binary.empty() && !leaves_base ? model.copy() : restore_fields_from_base(model, notes, binary),
              request, host_of(runner, request.run, is_trusted, progress));
  rewritten.notes.insert(rewritten.notes.end(), notes.begin(), notes.end());
  return rewritten;
}

JoinPart part_of(const Model& model, const fs::path& file, Conversion result) {
  if (is_same_file(file, result.output))
    throw Error("the output is this part, which would be lost; choose another name");
  result.is_part = true;
  refuse_losing_weights(model, result);
  std::string name = file == "-" ? "input" : file.stem().string();
  std::ranges::replace_if(
      name, [](char each) { return !is_word_character(each) && each != '-' && each != '.'; }, '_');
  Notes ignored;
  return {name, restore_fields_from_base(model, ignored)};
}

Rewritten join_with_runner(std::vector<JoinPart> parts, const Strings& connections, const Strings& settings,
                           const RewriteArguments& result, bool is_trusted, const Progress& progress) {
  const JoinRequest request{read_pairs(connections, "OUTPUT=INPUT"), read_pairs(settings, "NAME=VALUE"),
                            result.read(parts.at(0).model)};
  RunnerProcess runner;
  return join(std::move(parts), request, host_of(runner, request.result.run, is_trusted, progress));
}

}  // namespace onnx_lsp
