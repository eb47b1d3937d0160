#include "lsp/rewriting.h"
#include "onnx_lsp/ide/edit/model_edits.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/storage/half_weights.h"
#include "onnx_lsp/transform/convert.h"
#include "runner/rewriting.h"

namespace onnx_lsp {
namespace {

/// A text gets no more bytes of new weights than this, since it must spell each of their numbers.
constexpr size_t most_spelt_bytes = size_t{1} << 20;

RewriteRequest request_of(const Json& params, const Client& client) {
  const std::vector<std::string> none;
  return {.inlines_functions = params.value("inlineFunctions", false),
          .weights = params.value("weights", none),
          .settings = params.value("set", none),
          .dims = params.value("dimensions", Bindings()),
          .shapes = params.value("shapes", none),
          .simplifies = params.value("simplify", false),
          .opset = params.value("opset", 0),
          .to_float16 = params.value("float16", false),
          .writes_shapes = params.value("writeShapes", false),
          .placing = params.value("embedData", false)      ? Placing::Inside
                     : params.value("externalData", false) ? Placing::Outside
                                                           : Placing::AsTheyAre,
          .verifying = !params.contains("verify")     ? Verifying::IfPossible
                       : params.value("verify", true) ? Verifying::Required
                                                      : Verifying::Off,
          .max_error =
              params.contains("maxError") ? std::optional(params["maxError"].get<double>()) : std::nullopt,
          .run = client.run_settings};
}

size_t spelt_bytes(const Model& model) {
  size_t bytes = 0;
  for_each_tensor(
      model, [&](const onnx::TensorProto& tensor, const std::string&) { bytes += tensor.ByteSizeLong(); });
  return bytes;
}

/// Spells a model to be compared, with a checksum for each weight.
std::string brief_text(Model model, const Progress& progress) {
  for_each_tensor(model, [](const onnx::TensorProto& each, const std::string&) {
    if (each.raw_data().size() <= largest_inline_tensor) return;
    auto& tensor = const_cast<onnx::TensorProto&>(each);
    set_entry(tensor, checksum_key, Checksum::of(tensor.raw_data()));
    tensor.clear_raw_data();
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  });
  std::string text;
  Notes ignored;
  convert(
      std::move(model),
      {.to = Format::Text,
       .is_brief = true,
       .external_data = BriefExternalData::Unread,
       .progress = progress},
      [&](std::string_view piece) { text += piece; }, ignored);
  return text;
}

/// Gives one edit that makes a text another, and leaves their common lines at either end alone.
Edits edit_between(std::string_view before, std::string_view after) {
  const size_t same = std::ranges::mismatch(before, after).in1 - before.begin();
  const size_t start = before.substr(0, same).rfind('\n') + 1;
  before.remove_prefix(start);
  after.remove_prefix(start);
  const size_t tail =
      std::mismatch(before.rbegin(), before.rend(), after.rbegin(), after.rend()).first - before.rbegin();
  const size_t kept =
      before.size() - std::min(before.size() - 1, before.find('\n', before.size() - tail)) - 1;
  return {{{static_cast<TextOffset>(start), static_cast<TextOffset>(start + before.size() - kept)},
           std::string(after.substr(0, after.size() - kept))}};
}

}  // namespace

RewriteAnswer on_rewrite(const Request& request, const std::filesystem::path& output,
                         const Progress& progress) {
  const Snapshot& snapshot = request.snapshot;
  require_syntax(snapshot.source());
  refuse_losing_weights(snapshot.model(), {.to = Format::Binary, .output = output});
  RewriteJob job{.model = snapshot.model().copy(),
                 .request = request_of(request.params, request.client),
                 .binary = output,
                 .is_trusted = request.params.value("isTrusted", true),
                 .progress = progress,
                 .snapshot = [&]() -> const Snapshot& { return snapshot; }};
  Rewritten rewritten = job.run();
  Json result{{"message", changes_text(rewritten)},
              {"isChanged", !rewritten.changes.empty()},
              {"verified", rewritten.verdict.is_verified},
              {"verdict", rewritten.verdict.text},
              {"warnings", rewritten.notes}};
  if (!output.empty()) {
    const auto model = std::make_shared<Model>(std::move(rewritten.model));
    return {std::move(result), [model, output, placing = job.request.placing](const Progress& saving) {
              Notes notes;
              convert(std::move(*model),
                      {.to = Format::Binary,
                       .output = output,
                       .inline_weights = placing == Placing::Inside,
                       .moves_weights_out = placing == Placing::Outside,
                       .progress = saving},
                      {}, notes);
              return notes;
            }};
  }
  if (snapshot.source().format == Format::Text &&
      spelt_bytes(rewritten.model) + halved_bytes(rewritten.model) <=
          spelt_bytes(snapshot.model()) + most_spelt_bytes) {
    load_halved_weights(rewritten.model);
    const Snapshot& start = job.fixed ? *job.fixed : snapshot;
    const std::string before = snapshot.text().str();
    Edits edits = edits_towards(start, rewritten.model);
    const std::string after = with_edits(start.text().str(), edits);
    if (job.fixed) edits = edit_between(before, after);
    result.update({{"before", before}, {"after", after}, {"edits", Json::array()}});
    for (const auto& [range, text] : edits)
      result["edits"].push_back({{"range", request.range(range)}, {"newText", text}});
  } else {
    result.update({{"before", brief_text(snapshot.model().copy(), progress)},
                   {"after", brief_text(std::move(rewritten.model), progress)}});
  }
  return {std::move(result)};
}

}  // namespace onnx_lsp
