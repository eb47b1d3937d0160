#include "onnx_lsp/runtime/plain_run.h"

#include <absl/strings/match.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/util/delimited_message_util.h>

#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

void write_tensors(const fs::path& file, const Tensors& tensors) {
  ScratchFile written(file);
  for (const TensorProto& each : tensors) {
    if (each.ByteSizeLong() > INT_MAX) throw Error("{} is over 2 GB", quote(each.name()));
    written.append(
        [&](std::ostream& stream) { google::protobuf::util::SerializeDelimitedToOstream(each, &stream); });
  }
}

Tensors read_tensors(const fs::path& file) {
  Tensors tensors;
  bool has_ended = false;
  read_in_order(file, [&](std::istream& stream) {
    google::protobuf::io::IstreamInputStream input(&stream);
    for (TensorProto each;
         google::protobuf::util::ParseDelimitedFromZeroCopyStream(&each, &input, &has_ended);)
      tensors.push_back(std::exchange(each, {}));
  });
  if (!has_ended) throw Error("cannot read {}", quote(file.string()));
  return tensors;
}

Tensors named_tensors(Feeds feeds) {
  Tensors tensors;
  for (auto& [input, tensor] : feeds)
    tensors.emplace_back(std::move(tensor)).set_name(std::string(input->name));
  return tensors;
}

StagedModel::StagedModel(const Model& model, Placing placing, const ShouldStop& should_stop) {
  Notes ignored;
  save_binary(model.copy(), path(), placing, ignored, {should_stop});
}

const Node* node_blamed_by(const Index& index, std::string_view message) {
  const Node* found = nullptr;
  for (const Node& node : index.nodes()) {
    const std::string& name = node.proto->name();
    // A failure in a subgraph names the nodes around it too, which come earlier in the index.
    for (const std::string_view form :
         {"Name:'{}'", "with name '{}'", "Node ({})", "Node:{} ", "node: {} "}) {
      if (!name.empty() && absl::StrContains(message, fmt::format(fmt::runtime(form), name))) found = &node;
    }
  }
  return found;
}

}  // namespace onnx_lsp
