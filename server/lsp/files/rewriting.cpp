#include "lsp/files/rewriting.h"
#include "lsp/protocol/transport.h"
#include "lsp/protocol/uri.h"
#include "lsp/running/sample_params.h"
#include "onnx_lsp/analysis/stored.h"
#include "onnx_lsp/ide/edit/model_edits.h"
#include "onnx_lsp/ide/review.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/rewrite/arguments.h"
#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/rewrite/interface_edits.h"
#include "onnx_lsp/rewrite/joining/steps.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/storage/recast_weights.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/convert.h"
#include "onnx_lsp/transform/renaming.h"
#include "requests/arguments.h"
#include "requests/rewriting.h"
#include "requests/trade_off.h"

namespace onnx_lsp {
namespace {

/// A text gets no more bytes of new weights than this, since it must spell each of their numbers.
constexpr size_t most_spelt_bytes = size_t{1} << 20;

int float_dtype_of(const Json& params) {
  int found = TensorProto::UNDEFINED;
  for (const auto& [field, dtype] :
       {std::pair("float16", TensorProto::FLOAT16), std::pair("bfloat16", TensorProto::BFLOAT16),
        std::pair("float32", TensorProto::FLOAT)}) {
    if (params.value(field, false) && std::exchange(found, dtype) != TensorProto::UNDEFINED)
      throw Error("a model can be converted to only one of float16, bfloat16 and float32");
  }
  return found;
}

std::optional<double> max_error_of(const Json& params) {
  if (!params.contains("maxError")) return std::nullopt;
  if (!params["maxError"].is_number() || params["maxError"] < 0)
    throw Error("the error allowed is a number of 0 or more, such as 0.05");
  return params["maxError"].get<double>();
}

RewriteArguments arguments_of(const Request& request) {
  const Json& params = request.params;
  const Json target = params.value("target", Json::array());
  Strings rule_files;
  for (const Json& each : params.value("rules", Json::array())) rule_files.push_back(file_of(each).string());
  return RewriteArguments{.weights = params.value("weights", Strings()),
                          .settings = params.value("set", Strings()),
                          .shapes = params.value("shapes", Strings()),
                          .replacements = params.value("replace", Strings()),
                          .rule_files = rule_files,
                          .skipped = params.value("skip", Strings()),
                          .targets = target.is_string() ? Strings{target} : target.get<Strings>(),
                          .names = params.value("rename", Strings()),
                          .dtypes = params.value("dtypes", Strings()),
                          .layouts = params.value("layouts", Strings()),
                          .metadata = params.value("metadata", Strings()),
                          .outputs = params.value("outputs", Strings()),
                          .exposed = params.value("expose", Strings()),
                          .quantization = params.value("quantize", ""),
                          .external_data = params.value("externalData", false),
                          .embed_data = params.value("embedData", false),
                          .run = with_samples({.request = request.client.run_settings}, params),
                          .request = {.interface = {.strips_metadata = params.value("stripMetadata", false)},
                                      .anonymizes = params.value("anonymize", false),
                                      .inlines_functions = params.value("inlineFunctions", false),
                                      .dims = params.value("dimensions", Bindings()),
                                      .freezes_defaults = params.value("freezeDefaults", false),
                                      .simplifies = params.value("simplify", false),
                                      .fuses = params.value("fuse", false),
                                      .repaired_operators = params.value("operators", Strings()),
                                      .opset = params.value("opset", 0),
                                      .float_dtype = float_dtype_of(params),
                                      .converts_interface = params.value("convertInterface", false),
                                      .kept_float = params.value("keepFloat", Strings()),
                                      .writes_shapes = params.value("writeShapes", false),
                                      .verifying = !params.contains("verify")     ? Verifying::IfPossible
                                                   : params.value("verify", true) ? Verifying::Required
                                                                                  : Verifying::Off,
                                      .max_error = max_error_of(params)}};
}

/// Lists the parts if the request adds a ready-made step to its model, and else gives none.
std::vector<JoinPart> parts_of(const Request& request, const fs::path& output) {
  std::vector<JoinPart> parts;
  if (!request.params.contains("step")) return parts;
  const ReadyStep& step = step_named(request.params["step"].get<std::string>());
  const fs::path file = Uri(request.uri).file();
  parts.push_back(part_of(request.snapshot.model(), file.empty() ? "model" : file,
                          {.to = Format::Binary, .output = output}));
  parts.insert(step.goes_before() ? parts.begin() : parts.end(), step.part());
  return parts;
}

size_t spelt_bytes(const Model& model) {
  size_t bytes = 0;
  for_each_tensor(model,
                  [&](const TensorProto& tensor, const std::string&) { bytes += tensor.ByteSizeLong(); });
  return bytes;
}

/// Spells a model to be compared, with a checksum for each weight.
std::string compared_text(Model model, const Progress& progress) {
  for_each_tensor(model, [](const TensorProto& each, const std::string&) {
    if (each.raw_data().size() <= largest_inline_tensor) return;
    auto& tensor = const_cast<TensorProto&>(each);
    set_entry(tensor, checksum_key, Checksum::of(tensor.raw_data()));
    tensor.clear_raw_data();
    tensor.set_data_location(TensorProto::EXTERNAL);
  });
  return brief_text(std::move(model), BriefExternalData::Unread, progress);
}

Json sections_json(const std::vector<DifferenceSection>& sections) {
  constexpr std::array kinds{"same", "removed", "added"};
  Json all = Json::array();
  for (const DifferenceSection& section : sections) {
    Json runs = Json::array();
    for (const DifferenceRun& run : section.runs) {
      Json lines = Json::array();
      for (const DifferenceLine& line : run.lines)
        lines.push_back({{"kind", kinds.at(static_cast<size_t>(line.kind))}, {"pieces", line.pieces}});
      runs.push_back({{"isFolded", run.is_folded}, {"lines", std::move(lines)}});
    }
    all.push_back({{"title", section.title},
                   {"isDetail", section.is_detail},
                   {"added", section.added},
                   {"removed", section.removed},
                   {"changed", section.changed},
                   {"runs", std::move(runs)}});
  }
  return all;
}

Json review_json(const Model& original, const Rewritten& rewritten, const ShouldStop& should_stop) {
  // The document's own snapshot has the user's bindings, which the result does not.
  const auto before = analysed(original.copy(), should_stop);
  const auto after = analysed(rewritten.model.copy(), should_stop);
  const Measures measures = measure_both(*before, *after);
  Json review{{"changes", Json::array()},
              {"measures", Json::array()},
              {"sizes", measures.sizes},
              {"sections", sections_json(rewrite_difference(*before, *after))}};
  for (const auto& [change, count] : rewritten.changes)
    review["changes"].push_back({{"change", change}, {"count", count}});
  for (const auto& [name, was, now, change] : measures.rows)
    review["measures"].push_back({{"name", name}, {"before", was}, {"after", now}, {"change", change}});
  review["tradeOff"] =
      rewritten.trade_off ? trade_off_json(*rewritten.trade_off, KeyStyle::Capitals) : Json();
  return review;
}

/// Finds the document's node that a refusal names. Passes may have changed its operator or its results.
const Node* refused_node(const Snapshot& snapshot, const Refusal& refusal) {
  const Node* best = nullptr;
  int most = 0;
  for (const Node& node : snapshot.index().nodes()) {
    const NodeProto& proto = *node.proto;
    const int named =
        static_cast<int>(!refusal.name.empty() && proto.name() == refusal.name) +
        static_cast<int>(!refusal.result.empty() && std::ranges::count(proto.output(), refusal.result) > 0);
    const int score = named * (proto.op_type() == refusal.op ? 3 : 1);
    if (score > most) best = &node;
    most = std::max(most, score);
  }
  return best;
}

Rewritten run_or_refuse(const Request& request, const RewriteRequest& asked, const fs::path& output,
                        const Progress& progress) {
  try {
    const bool is_trusted = request.params.value("isTrusted", true);
    if (auto parts = parts_of(request, output); !parts.empty())
      return join_with_runner(std::move(parts), {}, request.params.value("settings", Strings()),
                              arguments_of(request), is_trusted, progress);
    return rewrite_with_runner(request.snapshot.model(), asked, output, is_trusted, progress);
  } catch (const Refusal& refusal) {
    const Node* node = refused_node(request.snapshot, refusal);
    const Json range =
        node != nullptr ? request.range(request.snapshot.locate(Part{node->proto, Role::Operator})) : Json();
    throw ProtocolError(ErrorCode::RequestFailed, refusal.what(), {{"cause", "refused"}, {"range", range}});
  }
}

}  // namespace

Json on_rewrite_choices(const Request& request) {
  const Snapshot& snapshot = request.snapshot;
  Json inputs = Json::array();
  Json weights = Json::array();
  const auto own_name = [](const std::string& name) { return Dim::symbol(name); };
  for (const Value* input : snapshot.index().main().inputs) {
    if (input == nullptr || input->declarations.empty() || input->initializer != nullptr) continue;
    const onnx::TypeProto& type = input->declarations.front()->type();
    if (!type.has_tensor_type()) continue;
    std::vector<std::string> sizes;
    for (const auto& size : type.tensor_type().shape().dim())
      sizes.push_back(size.has_dim_value()              ? std::to_string(size.dim_value())
                      : is_identifier(size.dim_param()) ? size.dim_param()
                                                        : "?");
    inputs.push_back({{"name", input->name},
                      {"type", describe(facts_of(type, own_name))},
                      {"shape", fmt::to_string(fmt::join(sizes, ", "))}});
  }
  for (const Value& value : snapshot.index().values()) {
    if (const auto* stored = stored_tensor(value);
        stored != nullptr && (value.producer == nullptr || is_weight_in_node(value)))
      weights.push_back({{"name", value.name}, {"type", describe(facts_of(*stored))}});
  }
  const auto opset = imported_version(snapshot.model().proto().opset_import(), "");
  Json targets = Json::array();
  for (const std::string_view name : built_in_target_names)
    targets.push_back({{"name", name}, {"title", built_in_target(name)->title}});
  Json steps = Json::array();
  for (const ReadyStep& each : ready_steps())
    steps.push_back(
        {{"name", each.name}, {"summary", each.summary()}, {"settings", settings_of(each.part().model)}});
  Json outputs = Json::array();
  GraphProto interface;
  *interface.mutable_input() = snapshot.model().proto().graph().input();
  for (const auto& each : *interface.mutable_output() = snapshot.model().proto().graph().output())
    outputs.push_back({{"name", each.name()}, {"type", describe(facts_of(each.type(), own_name))}});
  return {{"inputs", inputs},
          {"outputs", outputs},
          {"dimensions", dimension_names(interface)},
          {"steps", steps},
          {"targets", targets},
          {"weights", weights},
          {"opset", opset ? Json(*opset) : Json()},
          {"oldestOpset", oldest_rewritten_opset},
          {"newestOpset", newest_opset("").value_or(0)}};
}

Json on_check_rewrite(const Request& request) {
  try {
    const RewriteRequest asked = arguments_of(request).read(request.snapshot.model());
    require_syntax(request.snapshot.source());
    check_values(request.snapshot.index(), asked);
    if (RunResults ignored; !asked.run.samples_path.empty() && asked.shapes.empty())
      outline_feeds(request.snapshot, asked.run, ignored);
    if (auto parts = parts_of(request, {}); !parts.empty())
      apply_settings(parts, read_pairs(request.params.value("settings", Strings()), "NAME=VALUE"));
    if (asked.interface != InterfaceEdits()) {
      Draft draft({request.snapshot.model().copy()}, request.should_stop);
      edit_interface(draft, asked.interface);
    } else if (!asked.dims.empty() || !asked.shapes.empty()) {
      Draft draft({request.snapshot.model().copy()}, request.should_stop);
      check_sizes(draft, asked.dims, asked.shapes);
    }
  } catch (const Error& error) {
    return error.what();
  }
  return nullptr;
}

RewriteAnswer on_rewrite(const Request& request, const fs::path& output, const Progress& progress) {
  const Snapshot& snapshot = request.snapshot;
  require_syntax(snapshot.source());
  const RewriteRequest asked = arguments_of(request).read(request.snapshot.model());
  refuse_losing_weights(snapshot.model(),
                        {.to = Format::Binary, .output = output, .is_part = asked.anonymizes});
  Rewritten rewritten = run_or_refuse(request, asked, output, progress);
  if (rewritten.weights_as_inputs > 0)
    rewritten.notes.push_back(weights_as_inputs_note(rewritten) +
                              "; freeze the defaults to make them constants");
  Json result{{"message", rewrite_text(rewritten)},
              {"isChanged", !rewritten.changes.empty()},
              {"verified", rewritten.verdict.is_verified},
              {"verdict", rewritten.verdict.text},
              {"warnings", rewritten.notes}};
  if (!output.empty()) {
    const auto model = std::make_shared<Model>(std::move(rewritten.model));
    return {std::move(result), [model, output, placing = asked.placing](const Progress& saving) {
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
  load_new_weights(rewritten.model);
  // Such a result is a model of its own, and no version of the text.
  const bool is_other = asked.anonymizes || request.params.contains("step") ||
                        (asked.interface.strips_metadata && snapshot.model().made_from);
  const bool fits_text = !is_other && spelt_bytes(rewritten.model) + recast_bytes(rewritten.model) <=
                                          spelt_bytes(snapshot.model()) + most_spelt_bytes;
  const bool is_review = request.params.value("review", false);
  if (is_review) {
    result["review"] = review_json(snapshot.model(), rewritten, progress.should_stop);
    result["review"]["fitsText"] = fits_text;
  }
  if (snapshot.source().format == Format::Text && fits_text) {
    load_recast_weights(rewritten.model);
    const std::string& before = snapshot.text().str();
    const Edits edits = edits_towards(snapshot, rewritten.model);
    if (!is_review) result.update({{"before", before}, {"after", with_edits(before, edits)}});
    result["edits"] = Json::array();
    for (const auto& [range, text] : edits)
      result["edits"].push_back({{"range", request.range(range)}, {"newText", text}});
  } else if (!is_review) {
    result.update({{"before", compared_text(snapshot.model().copy(), progress)},
                   {"after", compared_text(std::move(rewritten.model), progress)}});
  }
  return {std::move(result)};
}

}  // namespace onnx_lsp
