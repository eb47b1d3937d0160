#pragma once

// Finds the files that hold samples, whatever the model.

#include <mutex>

#include "onnx_lsp/runtime/inputs/array_rows.h"

namespace onnx_lsp {

/// What a folder of samples holds. Each list is in natural order, in which `2.npz` comes before `10.npz`.
struct SampleFolder {
  /// The folders such as `test_data_set_0`.
  std::vector<fs::path> sets;
  std::vector<fs::path> archives;
  std::vector<fs::path> arrays;
  /// If the folder has no samples of its own, these are the images of the folders in it, such as one a class.
  std::vector<fs::path> images;
  /// The names of the files that hold no samples, but for hidden ones.
  std::vector<std::string> others;
};

/// Whether a file's extension is that of an image that can be decoded.
bool is_image_file(const fs::path& file);

/// Remembers what has been listed and opened. Whoever calls a method, or uses what it gives, holds `mutex`.
class SampleFiles {
 public:
  const SampleFolder& folder(const fs::path& path);
  /// Gives the array of a `.npy` file, or that at `position` in a `.npz` file.
  ArrayRows& rows(const fs::path& file, std::optional<size_t> position = {});

  std::mutex mutex;

 private:
  std::map<fs::path, SampleFolder> folders_;
  std::map<std::pair<fs::path, std::optional<size_t>>, ArrayRows> arrays_;
};

}  // namespace onnx_lsp
