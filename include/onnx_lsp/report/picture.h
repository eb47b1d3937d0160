#pragma once

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Something that a run found at a node, which marks the boxes that hold the node.
struct NodeFinding {
  const Node* node;
  /// The code of the finding's diagnostic, such as `run-failed`.
  std::string_view kind;
  /// The few words that the box shows.
  std::string label;
  std::string message;
};

/// The boxes and edges to draw of a model's graph. They have no coordinates: a layout gives them those.
struct Picture {
  struct Box {
    /// What a box stands for. A frame is an open module or body, and holds other boxes. No edge ends at a
    /// frame.
    enum class Kind : std::uint8_t { Input, Output, Node, Module, Frame };

    /// The id of the box, which stays the same after an edit that leaves its names as they were.
    std::string id;
    Kind kind;
    /// The index of the frame that the box is in, which comes before it, or -1 if it is in none.
    int parent = -1;
    std::string title;
    std::vector<std::string> lines;
    /// The kind of work that the box does, which chooses its colour.
    std::string_view family;
    /// The id by which the box is opened or closed. It is empty if the box can be neither.
    std::string fold;
    /// The message of the first error in the box, or empty.
    std::string error;
    Part part;
    /// How many of the box's neighbours are left out of the picture.
    int beyond = 0;
    /// Whether the box is drawn only because details are shown.
    bool is_detail = false;
    /// The box's measure in the picture's tint, which is 0 if there is none, and negative if it is not known.
    double amount = 0;
    /// The findings in the box, the gravest first. They point into the viewpoint.
    std::vector<const NodeFinding*> findings;
  };

  /// A flow of data between two boxes, which are given by their indices.
  struct Edge {
    int from;
    int to;
    std::string label;
  };

  std::vector<Box> boxes;
  std::vector<Edge> edges;
  /// The index of the box that shows the focus, or -1 if none does.
  int selected = -1;
  /// The id of the box at the centre, where only a neighbourhood is drawn. Otherwise it is empty.
  std::string centre;
  /// The number of boxes that are left out, where only a neighbourhood is drawn.
  size_t left_out = 0;
  /// The folds that were opened to reveal the focus.
  std::vector<std::string> opened;
  /// The message of the first error that belongs to no node, input or output, or empty.
  std::string error;
};

/// A measure of each node by which a picture is coloured.
struct Tint {
  /// The measure of each node, by node id. It is negative for a node that could not be measured.
  std::vector<double> amounts;
  /// Whether a box of many nodes has the sum of their measures, and not the largest.
  bool adds_up = false;
  /// Spells a box's measure.
  std::string (*spell)(double amount) = nullptr;
  /// Says what is measured.
  std::string title;
};

/// What the user has asked to see in a picture.
struct Viewpoint {
  /// Whether each fold that the user has opened or closed is open, by its id. The other modules are open
  /// while the picture stays small.
  std::map<std::string, bool, std::less<>> is_open;
  bool opens_all = false;
  /// Whether constants and shape arithmetic are drawn too.
  bool shows_details = false;
  const Node* focus = nullptr;
  /// The graph input or output that is the focus, where no node is.
  const Value* focused_value = nullptr;
  /// Whether to open whatever hides the focus.
  bool reveals = false;
  /// The id of the box that the user chose last. A function's node has a box for each open call, and the one
  /// that is nearest to this is selected.
  std::string chosen;
  /// The last picture's centre, which stays while the focus is near it.
  std::string centre;
  /// The measure to give each box, or null.
  const Tint* tint = nullptr;
  /// The findings to mark, the gravest first.
  std::vector<NodeFinding> findings;
};

Picture draw(const Snapshot& snapshot, const Viewpoint& viewpoint);

/// A box that a search has found: a node, or else an input of the main graph.
struct Match {
  const Node* node = nullptr;
  const Value* input = nullptr;
};

/// Finds the inputs that have `query` in their name, and the nodes that have it in their name, their
/// operator, their module's path, or the name of a result or a weight.
std::vector<Match> find_boxes(const Snapshot& snapshot, std::string_view query);

/// Writes a picture in Graphviz's DOT language.
std::string picture_dot(const Picture& picture);

// The declarations below are the steps of `draw`.

/// What a picture does with a node when details are hidden.
enum class Showing : std::uint8_t { Shown, Hidden, PassedThrough };
/// Chooses what to do with each node when details are hidden. The result has an entry for each node id.
std::vector<Showing> choose_shown(const Snapshot& snapshot);
/// The first error of each node, and of each input and output, that has one.
struct PictureErrors {
  explicit PictureErrors(const Snapshot& snapshot);

  /// A node has its own errors, and those of the bodies and the function that it runs.
  absl::flat_hash_map<const Node*, std::string> of_nodes;
  /// The errors of inputs and outputs, by their declarations.
  absl::flat_hash_map<const void*, std::string> of_declarations;
  /// The first error that belongs to none of those.
  std::string other;
};
/// Gives a box its title, lines and family. `facts_of` gives the facts of the node's inputs and results.
void describe_node(const Node& node, const std::vector<Showing>& showing,
                   absl::FunctionRef<Facts(const Value&)> facts_of, Picture::Box& box);
/// Gives the node that runs a scope: the one that holds it, or a function's first call. It may be null.
const Node* caller_of(const Scope& scope);
/// Cuts a picture down to what is near one box, if it has too many boxes to lay out.
void keep_neighbourhood(Picture& picture, const std::string& last_centre);

}  // namespace onnx_lsp
