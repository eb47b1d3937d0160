#include "onnx_lsp/transform/convert.h"

#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>
#include <onnx/defs/schema.h>

#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/snapshot/view.h"
#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/storage/recast_weights.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/restore.h"

namespace onnx_lsp {
namespace {

/// A fragment that becomes a model gets at least this IR version, the first that has functions.
constexpr int least_assumed_ir_version = 8;

bool is_beside_model(const Model& model, const fs::path& output) {
  return is_same_file(output.parent_path() / ".", model.folder / ".");
}

/// A text finds external data beside itself or beside its base, and other formats only beside themselves.
void note_external_data(const Model& model, const Conversion& conversion, Notes& notes) {
  if (conversion.output.empty() || (conversion.to == Format::Text && model.made_from) ||
      is_beside_model(model, conversion.output))
    return;
  for (const std::string& location : external_files(model))
    notes.push_back(
        fmt::format("the external data file {} is not beside the output; copy it there", quote(location)));
}

void stand_for_weight(TensorProto& tensor, std::string_view key, std::string_view value) {
  tensor.clear_external_data();
  tensor.set_data_location(TensorProto::EXTERNAL);
  set_entry(tensor, key, value);
}

/// No file holds the bytes of a recast weight, so a text has its numbers, and a brief one their checksum.
void settle_recast_weights(Model& model, const Conversion& conversion) {
  if (!conversion.is_brief) return load_recast_weights(model);
  WeightReader weights(model);
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    if (is_recast(tensor))
      stand_for_weight(const_cast<TensorProto&>(tensor), checksum_key,
                       weights.checksum(tensor, conversion.progress.should_stop));
  });
}

/// A weight becomes its checksum alone, or for external data that is not read, the name of its file.
void make_brief(Model& model, const Conversion& conversion) {
  WeightReader weights(model);
  const auto shorten = [&](TensorProto& tensor, const Reference& reference) {
    std::pair<std::string, std::string> entry{checksum_key, reference.checksum};
    try {
      if (reference.storage == Storage::External && conversion.external_data == BriefExternalData::ByWeight)
        entry.second = weights.checksum(tensor, conversion.progress.should_stop);
    } catch (const Error&) {
      // The data is not at hand, and then its file is all there is to show.
      entry.second.clear();
    }
    if (entry.second.empty()) entry = {std::string(omitted_key), reference.location};
    stand_for_weight(tensor, entry.first, entry.second);
  };
  change_tensors(model, Storage::External, shorten);
  change_tensors(model, Storage::Embedded, shorten);
  replace_long_lists(model.proto());
  model.made_from.reset();
}

/// Writes a comment with the checksum of each file of external data that is at hand.
std::string external_data_comments(const Model& model) {
  std::string comments;
  WeightReader weights(model);
  for (const std::string& location : external_files(model)) {
    try {
      Bytes bytes = Bytes::of_file(weights.external_path(location));
      Checksum checksum;
      bytes.stream(0, bytes.size(), [&](std::string_view piece) { checksum.add(piece); });
      comments +=
          fmt::format("# The external data in {} has the checksum {}.\n", quote(location), checksum.text());
    } catch (const Error&) {
      continue;
    }
  }
  return comments;
}

/// A text without a base finds external data only beside itself. So each such weight gets the kind of
/// reference that may name a file anywhere, by its checksum. `source` says where the data is now.
void pin_external_data(Model& model, const Model& source, const Conversion& conversion) {
  WeightReader weights(source);
  change_tensors(model, Storage::External, [&](TensorProto& tensor, Reference reference) {
    const std::string checksum = weights.checksum(tensor, conversion.progress.should_stop);
    weights.open(reference, tensor);
    const fs::path file = weights.external_path(reference.location)
                              .lexically_proximate(resolved_folder(conversion.output.parent_path()));
    tensor.clear_external_data();
    tensor.clear_data_location();
    refer_to_embedded(tensor, file.generic_string(), reference.offset, reference.length.value(),
                      TensorProto::kRawDataFieldNumber);
    set_entry(tensor, checksum_key, checksum);
  });
}

std::string model_text(Model& model, const Conversion& conversion) {
  const bool is_for_editor = !conversion.window.empty();
  const bool leaves_data =
      conversion.is_part && model.made_from && !is_beside_model(model, conversion.output);
  const Model before_sealing = leaves_data ? model.copy() : Model();
  seal_references(model, is_for_editor ? std::nullopt : std::optional(conversion.output.parent_path()),
                  conversion.progress.should_stop);
  if (leaves_data) pin_external_data(model, before_sealing, conversion);
  if (conversion.is_brief) {
    const std::string comments =
        conversion.external_data == BriefExternalData::ByFile ? external_data_comments(model) : "";
    make_brief(model, conversion);
    return print_text(model) + comments;
  }
  // A save would bring back from the base all that a part has dropped.
  if (conversion.is_part) model.made_from.reset();
  if (!model.made_from) return print_text(model);
  model.made_from->is_optional |= conversion.inline_weights;
  if (model.is_binary && !conversion.inline_weights && !conversion.is_part)
    model.made_from->version = version_of(model);
  if (is_for_editor)
    model.made_from->editor = Checksum::of(conversion.window + '\0' + model.made_from->location);
  std::string text = print_text(model);
  if (is_for_editor) remember_text(*model.made_from, TextAs::Read, text);
  return text;
}

std::string message_text(const onnx::ModelProto& proto, Format format) {
  require_shallow(proto);
  std::string text;
  if (format == Format::Textproto) {
    if (!google::protobuf::TextFormat::PrintToString(proto, &text))
      throw Error("the model cannot be written as textproto");
    return text;
  }
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = options.preserve_proto_field_names = true;
  const auto status = google::protobuf::util::MessageToJsonString(proto, &text, options);
  const std::string fault(status.message());
  if (!status.ok() && fault.find("too deep") == std::string::npos)
    throw Error("the model cannot be written as JSON: {}", printable(fault));
  // Lists count as levels in JSON, so protobuf reads fewer levels of subgraph there than in a binary.
  if (onnx::ModelProto read; !status.ok() || !google::protobuf::util::JsonStringToMessage(text, &read).ok())
    throw Error("its subgraphs or types nest too deeply for protobuf to read them back from JSON");
  return text;
}

}  // namespace

void add_versions(Model& model, Notes& notes) {
  if (model.is_open || !model.proto().has_graph())
    throw Error("the text has no graph, and a model needs one");
  std::map<std::string, std::int64_t> versions{{"", 1}};
  const Index index(model, Registry::built_in().get());
  for (const Node& node : index.nodes()) {
    std::int64_t& version = versions[std::string(canonical_domain(node.proto->domain()))];
    version = std::max<std::int64_t>(version, node.schema != nullptr ? node.schema->SinceVersion() : 1);
  }
  for (const auto& [domain, version] : versions) {
    auto* opset = model.proto().add_opset_import();
    opset->set_domain(domain);
    opset->set_version(version);
  }
  model.proto().set_ir_version(std::max(least_ir_version(versions[""]), least_assumed_ir_version));
  notes.push_back(fmt::format("the text names no opset, so opset {} was assumed", versions[""]));
}

void refuse_losing_weights(const Model& model, const Conversion& conversion) {
  const fs::path& output = conversion.output;
  if (!is_file(output)) return;
  const bool is_whole_binary = conversion.to == Format::Binary && !conversion.is_part;
  if (!is_whole_binary && (is_same_file(conversion.input, output) || is_same_file(model.path, output)))
    throw Error("the output is the input, {} would be lost; choose another name",
                conversion.is_part ? "the rest of which" : "whose weights");
  // A whole binary may replace the model itself. A text stands for its base, or if it names none, for the
  // binary that it takes its weights from.
  const auto is_output = [&](const fs::path& each) { return is_same_file(each, output); };
  const bool is_model_itself =
      is_output(model.path) ||
      (model.made_from ? std::ranges::any_of(base_candidates(model, model.made_from->location), is_output)
                       : is_binary_behind(model, output));
  if (is_whole_binary && is_model_itself) return;
  if (is_read_by(model, output))
    throw Error("{} holds the model's weights, which would be lost; choose another name",
                quote(output.string()));
  if (format_of_name(output.filename().string())) return;
  if (const auto user = find_user_beside(output, {}))
    throw Error("{} holds the weights of {}, which would be lost; choose another name",
                quote(output.string()), quote(user->filename().string()));
}

void convert(Model model, const Conversion& conversion, const Sink& sink, Notes& notes) {
  refuse_losing_weights(model, conversion);
  if (conversion.to != Format::Binary &&
      format_of_name(conversion.output.filename().string()) == Format::Binary)
    notes.push_back(fmt::format("{} has the name of a binary and holds text, which no runtime reads",
                                quote(conversion.output.filename().string())));
  const auto write = [&](const std::string& text) {
    conversion.output.empty() ? sink(text)
                              : replace_file(conversion.output, [&](const Sink& file) { file(text); });
  };
  if (conversion.to == Format::Display) {
    const Index index(model, Registry::built_in().get());
    return write(print_view(index, infer(index), {.has_whole_lists = conversion.inline_weights}).text);
  }
  const bool is_text = conversion.to == Format::Text;
  if (!is_text || conversion.inline_weights) require_data(model);
  if (!is_text && model.is_fragment) add_versions(model, notes);
  if (conversion.to == Format::Binary && !conversion.output.empty())
    return save_binary(std::move(model), conversion.output,
                       conversion.inline_weights      ? Placing::Inside
                       : conversion.moves_weights_out ? Placing::Outside
                                                      : Placing::AsTheyAre,
                       notes, conversion.progress);
  if (conversion.to != Format::Binary) load_new_weights(model);
  if (conversion.to != Format::Binary) settle_recast_weights(model, conversion);
  if (conversion.inline_weights) inline_weights(model, Storage::External, notes);
  if (conversion.to == Format::Binary) return write_binary(model, sink);
  if (conversion.inline_weights || !is_text) inline_weights(model, Storage::Embedded, notes);
  note_external_data(model, conversion, notes);
  write(is_text ? model_text(model, conversion) : message_text(model.proto(), conversion.to));
}

std::string brief_text(Model model, BriefExternalData external_data, const Progress& progress) {
  std::string text;
  Notes ignored;
  const Conversion conversion{
      .to = Format::Text, .is_brief = true, .external_data = external_data, .progress = progress};
  convert(std::move(model), conversion, [&](std::string_view piece) { text += piece; }, ignored);
  return text;
}

Notes convert(const Source& source, const Conversion& conversion, const Sink& sink) {
  Notes notes;
  const bool is_whole = conversion.to != Format::Display && conversion.to != Format::Text;
  convert(is_whole ? restore_fields_from_base(source.model, notes, conversion.output) : source.model.copy(),
          conversion, sink, notes);
  return notes;
}

}  // namespace onnx_lsp
