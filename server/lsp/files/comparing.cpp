#include "lsp/files/comparing.h"

#include "lsp/protocol/uri.h"
#include "onnx_lsp/report/diff.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/align.h"
#include "onnx_lsp/transform/convert.h"

namespace onnx_lsp {
namespace {

/// A comment fits in one half of a window.
constexpr size_t comment_width = 44;

/// Reads a model from the text that an editor has for it, or else from its file.
Source read_model(const Json& model, const Progress& progress) {
  const Uri uri(model.at("uri").get<std::string>());
  const bool is_edited = model.contains("text");
  Source source = is_edited ? parse_source(std::make_shared<Text>(model["text"].get<std::string>()),
                                           Format::Text, {progress.should_stop})
                            : read_source(file_of(model["uri"]));
  if (is_edited) uri.place(source.model);
  if (!source.errors.empty())
    throw Error("{} has a syntax error", quote(fs::path(uri.path).filename().string()));
  return source;
}

/// Says so if the two texts will show no change to what the models compute.
std::string likeness(const Snapshot& before, const Snapshot& after, const DiffSettings& settings) {
  try {
    if (!differ_at_most_in_metadata(before, after, settings)) return "";
  } catch (const Error&) {
    // A weight cannot be read, so nothing is claimed.
    return "";
  }
  const std::string note = metadata_note(before, after, settings);
  return note.empty() ? "The models compute the same." + unread_note(before, after, settings) : note;
}

}  // namespace

Json on_compare(const Json& params, const Progress& progress) {
  const DiffSettings settings{.reads_external_data = params.value("externalData", true)};
  const auto print = [&](Model model) {
    using enum BriefExternalData;
    return brief_text(std::move(model), settings.reads_external_data ? ByWeight : Unread, progress);
  };
  Source source = read_model(params.at("model"), progress);
  if (!params.contains("like")) return {{"text", print(without_right_declarations(std::move(source.model)))}};
  const AnalysisOptions options{.should_stop = progress.should_stop};
  const Snapshot after(std::move(source), options);
  const Snapshot before(read_model(params["like"], progress), options);
  const std::string note = likeness(before, after, settings);
  return {{"text", (note.empty() ? "" : "# " + wrapped(note, comment_width, "# ") + "\n") +
                       print(aligned(without_right_declarations(after.model().copy()), before.model()))}};
}

}  // namespace onnx_lsp
