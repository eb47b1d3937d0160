#include "onnx_lsp/runtime/plain_run.h"

#include <absl/strings/match.h>

#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

// In the file, each tensor follows its size in bytes.
void write_tensors(const fs::path& file, const Tensors& tensors) {
  ScratchFile written(file);
  for (const TensorProto& each : tensors) {
    const std::uint64_t size = each.ByteSizeLong();
    if (size > INT_MAX) throw Error("{} is over 2 GB", quote(each.name()));
    written.append({reinterpret_cast<const char*>(&size), sizeof size});
    written.append(each.SerializeAsString());
  }
}

Tensors read_tensors(const fs::path& file) {
  Bytes bytes = Bytes::of_file(file);
  Tensors tensors;
  for (std::uint64_t at = 0, size = 0; at < bytes.size(); at += sizeof size + size) {
    bytes.read(at, sizeof size).copy(reinterpret_cast<char*>(&size), sizeof size);
    if (!tensors.emplace_back().ParseFromArray(bytes.read(at + sizeof size, size).data(),
                                               static_cast<int>(size)))
      throw Error("cannot read {}", quote(file.string()));
  }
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
