#include "onnx_lsp/ide/convert.h"

#include <google/protobuf/json/json.h>
#include <google/protobuf/text_format.h>
#include <onnx/defs/schema.h>

#include <set>

#include "onnx_lsp/ide/carry.h"
#include "onnx_lsp/ide/snapshot.h"
#include "onnx_lsp/model/binary.h"
#include "onnx_lsp/model/spelling.h"
#include "onnx_lsp/model/weights.h"
#include "onnx_lsp/print/text.h"

namespace onnx_lsp {
namespace fs = std::filesystem;
namespace {

/// A model needs versions, so a fragment gets the oldest opsets that have the operators it seems to use.
void add_versions(Model& model, Notes& notes) {
  if (model.is_open || !model.proto().has_graph())
    throw Error("the text has no graph, and a model needs one");
  std::map<std::string, std::int64_t> versions{{"", 1}};
  const Index index(model);
  for (const Node& node : index.nodes()) {
    std::int64_t& version = versions[std::string(canonical_domain(node.proto->domain()))];
    version = std::max<std::int64_t>(version, node.schema != nullptr ? node.schema->SinceVersion() : 1);
  }
  for (const auto& [domain, version] : versions) {
    auto* opset = model.proto().add_opset_import();
    opset->set_domain(domain);
    opset->set_version(version);
  }
  model.proto().set_ir_version(std::max(least_ir_version(versions[""]), 8));
  notes.push_back(fmt::format("the text names no opset, so opset {} was assumed", versions[""]));
}

/// A text finds external data beside itself or beside its base, and other formats only beside themselves.
void note_external_data(const Model& model, const Conversion& conversion, Notes& notes) {
  std::error_code ignored;
  const fs::path folder = conversion.output.parent_path();
  if (conversion.output.empty() || (conversion.to == Format::Text && model.made_from) ||
      fs::equivalent(fs::absolute(folder / "."), fs::absolute(model.folder / "."), ignored))
    return;
  for (const std::string& location : external_files(model))
    notes.push_back(
        fmt::format("the external data file {} is not beside the output; copy it there", quote(location)));
}

/// Only a whole binary may replace the input, or a file that the model's weights are in.
void refuse_losing_weights(const Model& model, const Conversion& conversion) {
  if (conversion.output.empty() || (conversion.to == Format::Binary && !conversion.is_part)) return;
  if (std::error_code ignored; fs::equivalent(conversion.input, conversion.output, ignored))
    throw Error("the output is the input, {} would be lost; choose another name",
                conversion.is_part ? "the rest of which" : "whose weights");
  std::set<std::string> locations;
  if (model.made_from) locations.insert(model.made_from->location);
  for_each_tensor(model, [&](const onnx::TensorProto& tensor, const std::string&) {
    if (const auto reference = find_reference(tensor)) locations.insert(reference->location);
  });
  const auto bases =
      model.made_from ? base_candidates(model, model.made_from->location) : std::vector<fs::path>();
  for (const std::string& location : locations) {
    std::vector<fs::path> files = base_candidates(model, location);
    files.push_back(model.folder / location);
    for (const fs::path& base : bases) files.push_back(base.parent_path() / location);
    for (const fs::path& file : files) {
      if (std::error_code ignored; fs::equivalent(file, conversion.output, ignored))
        throw Error("{} holds the model's weights, which would be lost; choose another name",
                    quote(conversion.output.string()));
    }
  }
}

/// A weight becomes its checksum alone.
void make_brief(Model& model, const ShouldStop& should_stop) {
  WeightReader weights(model);
  const auto shorten = [&](onnx::TensorProto& tensor, const Reference& reference) {
    try {
      const std::string checksum =
          reference.checksum.empty() ? weights.checksum(tensor, should_stop) : reference.checksum;
      tensor.clear_external_data();
      tensor.set_data_location(onnx::TensorProto::EXTERNAL);
      set_entry(tensor, checksum_key, checksum);
    } catch (const Error&) {
      // Git gives an old model without its external data, and then the reference is all there is to show.
      return;
    }
  };
  change_tensors(model, Storage::External, shorten);
  change_tensors(model, Storage::Embedded, shorten);
  model.made_from.reset();
}

std::string model_text(Model& model, const Conversion& conversion) {
  if (model.made_from) model.made_from->is_optional |= conversion.inline_weights;
  seal_references(
      model, conversion.names_base_absolutely ? std::nullopt : std::optional(conversion.output.parent_path()),
      conversion.progress.should_stop);
  if (conversion.is_brief) make_brief(model, conversion.progress.should_stop);
  return print_text(model);
}

std::string message_text(const onnx::ModelProto& proto, Format format) {
  std::string text;
  if (format == Format::Textproto) {
    if (!google::protobuf::TextFormat::PrintToString(proto, &text))
      throw Error("the model cannot be written as textproto");
    return text;
  }
  const auto status = google::protobuf::json::MessageToJsonString(
      proto, &text, {.add_whitespace = true, .preserve_proto_field_names = true});
  if (!status.ok()) throw Error("the model cannot be written as JSON: {}", printable(status.message()));
  return text;
}

}  // namespace

void convert(Model model, const Conversion& conversion, const Sink& sink, Notes& notes) {
  refuse_losing_weights(model, conversion);
  const auto write = [&](const std::string& text) {
    conversion.output.empty() ? sink(text)
                              : replace_file(conversion.output, [&](const Sink& file) { file(text); });
  };
  if (conversion.to == Format::Display) {
    Source source;
    source.model = std::move(model);
    return write(print_view(Snapshot(std::move(source))).text);
  }
  const bool is_text = conversion.to == Format::Text;
  if (!is_text || conversion.inline_weights) require_data(model);
  if (!is_text && model.is_fragment) add_versions(model, notes);
  if (conversion.to == Format::Binary && !conversion.output.empty())
    return save_binary(std::move(model), conversion.output, conversion.inline_weights, notes,
                       conversion.progress);
  if (conversion.inline_weights) inline_weights(model, Storage::External);
  if (conversion.to == Format::Binary) return write_binary(model, sink);
  if (conversion.inline_weights || !is_text) inline_weights(model, Storage::Embedded);
  note_external_data(model, conversion, notes);
  write(is_text ? model_text(model, conversion) : message_text(model.proto(), conversion.to));
}

Notes convert(const Source& source, const Conversion& conversion, const Sink& sink) {
  Notes notes;
  const bool is_whole = conversion.to != Format::Display && conversion.to != Format::Text;
  convert(is_whole ? with_unsaid(source.model, notes) : source.model.copy(), conversion, sink, notes);
  return notes;
}

}  // namespace onnx_lsp
