#pragma once

// Holds a model in memory, with what is known of where it came from.

#include <absl/container/flat_hash_set.h>
#include <google/protobuf/arena.h>

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "onnx_lsp/model/protos.h"
#include "onnx_lsp/support/paths.h"

namespace onnx_lsp {

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

/// Graphs nest no deeper than this, nor do types. Protobuf itself reads about 32 levels of subgraph.
constexpr int max_nesting = 64;

/// What a text's first comment says of the binary that it was made from, its base.
struct BaseLine {
  /// The path of the base, as the text gives it.
  std::string location;
  /// The checksum of the base's bytes that are not weights.
  std::string checksum;
  /// Whether the text has its own weights, so that it may do without the base.
  bool is_optional = false;
  /// The checksum of the whole base, weights included. A text that release 0.1 made has none.
  std::string version;
  /// A name for the editor's window and the path that it opened, which tells its text from all others. It is
  /// empty if no editor made the text.
  std::string editor;
};

class ScratchFolder;

/// All that is known of a model beside its `ModelProto`.
struct Provenance {
  /// The folder that the paths in the model's weight references start from.
  fs::path folder;
  /// The binary that the model was read from, or where the user says that its text's base is now.
  fs::path base;
  /// When the binary that the model was read from was last written.
  std::optional<fs::file_time_type> written;
  /// The base that the model's text names. A model that was read from a binary names that binary.
  std::optional<BaseLine> made_from;
  /// The absolute path of the file that the model was read from. It is empty for a text that has no file.
  fs::path path;
  /// The file of the weights that a rewrite has made, and its folder, which goes with the last model that has
  /// it.
  fs::path new_weights;
  std::shared_ptr<const ScratchFolder> new_weights_folder;
  /// Whether the model was read from a binary, so that its embedded references are ours and need no checksum.
  bool is_binary = false;
  /// Whether the model is a text without a model's header. Its opsets, and the functions that it calls, may
  /// then be missing.
  bool is_fragment = false;
  /// Whether the model is node lines without a graph around them, which may use values from outside.
  bool is_open = false;
  /// The words of the lines that do not parse. A name among them may be defined there.
  absl::flat_hash_set<std::string> unparsed_words;

  /// Whether this is a text that stands for its base in an editor, and is no file of its own.
  [[nodiscard]] bool is_in_editor() const {
    return made_from && !made_from->editor.empty() && (path.empty() || path.extension() == ".onnx");
  }
};

/// A model, whatever it was read from. Its large tensors hold references in place of data, which
/// model/references.h describes and storage/weights.h reads.
class Model : public Provenance {
 public:
  using Memory = std::shared_ptr<google::protobuf::Arena>;

  Model() = default;
  Model(Model&&) = default;
  Model& operator=(Model&&) = default;
  ~Model() = default;

  [[nodiscard]] const Memory& memory() const { return arena_; }
  /// Keeps another model's messages alive, so that this one may hold them. None changes while both do.
  void borrow(Memory memory) { borrowed_ = std::move(memory); }
  /// Keeps alive nodes that were read by themselves, so that they may take the place of some of this model's.
  void adopt(Memory memory) { adopted_.push_back(std::move(memory)); }
  [[nodiscard]] const std::vector<Memory>& adopted() const { return adopted_; }
  /// Gives the memory of one of the model's graphs or functions, which is its own or the borrowed one.
  [[nodiscard]] const Memory& memory_of(const google::protobuf::Arena* arena) const {
    return arena == arena_.get() ? arena_ : borrowed_;
  }

  [[nodiscard]] const onnx::ModelProto& proto() const { return *proto_; }
  onnx::ModelProto& proto() { return *proto_; }

  [[nodiscard]] Model copy() const {
    Model other;
    static_cast<Provenance&>(other) = *this;
    other.proto() = proto();
    return other;
  }

 private:
  static Memory make_memory() {
    google::protobuf::ArenaOptions options;
    options.max_block_size = size_t{256} << 10;
    return std::make_shared<google::protobuf::Arena>(options);
  }

  Memory borrowed_;
  std::vector<Memory> adopted_;
  Memory arena_ = make_memory();
  onnx::ModelProto* proto_ = onnx::ModelProto::default_instance().New(arena_.get());
};

/// Calls `visit` on each graph in a node's attributes, with the attribute.
template <class Visit>
void for_each_body(const onnx::NodeProto& node, const Visit& visit) {
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) visit(attribute.g(), attribute);
    for (const auto& graph : attribute.graphs()) visit(graph, attribute);
  }
}

inline const onnx::AttributeProto* find_attribute(const Repeated<onnx::AttributeProto>& attributes,
                                                  std::string_view name) {
  for (const auto& attribute : attributes) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

/// Whether a node is what is left of a line that does not parse. Its outputs exist, and nothing is known or
/// said of them.
inline bool is_broken(const onnx::NodeProto& node) { return !node.has_op_type(); }

}  // namespace onnx_lsp
