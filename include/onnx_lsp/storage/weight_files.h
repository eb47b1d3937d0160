#pragma once

// Says whether the files that hold a model's weights are at hand, and which models need a file.

#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {

/// Whether a file is what Git leaves in the place of one that Git LFS keeps.
bool is_lfs_pointer(const fs::path& file);

/// Checks that the data of a tensor is at hand, without reading it. Throws `Error`, with the likely cure, if
/// its file is missing, too short or a Git LFS pointer.
void require_weight(WeightReader& weights, const TensorProto& tensor);
/// Does so for each tensor of a model, and also throws if a text has left out the data of any.
void require_weights(const Model& model);

/// Reads the binary at a path, without its weights. Returns nothing if there is no such binary.
std::optional<Model> binary_at(const fs::path& file);
/// Whether a file holds external data of a model, of the file that the model was read from, or of its base.
/// So the answer holds even if a pass or an extraction has since dropped the tensors.
bool is_external_data_of(const Model& model, const fs::path& file);
/// Whether a file is a binary that a text was made from, or takes embedded weights from.
bool is_binary_behind(const Model& text, const fs::path& file);
/// Whether a file is the model's own, or one of the last two kinds.
bool is_read_by(const Model& model, const fs::path& file);
/// Throws `Error` if a folder that arrays are to be saved in has a `.npy` file which the model reads.
void refuse_arrays_over(const Model& model, const fs::path& folder);
/// Finds a model in a file's folder, other than `except`, that keeps external data in that file.
std::optional<fs::path> find_user_beside(const fs::path& file, const fs::path& except);

}  // namespace onnx_lsp
