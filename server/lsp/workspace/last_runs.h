#pragma once

#include <map>
#include <mutex>

#include "json.h"
#include "lsp/protocol/uri.h"
#include "onnx_lsp/runtime/record.h"

namespace onnx_lsp {

class Document;

/// The last run of each document. The two views of a binary share one. Any thread may use this.
class LastRuns {
 public:
  using Record = std::shared_ptr<const RunRecord>;
  using Documents = std::vector<std::weak_ptr<Document>>;

  /// Gives a document's last run, or null if it has had none.
  [[nodiscard]] Record find(std::string_view uri) const;
  /// Does as `find` does, and notes that the document shows the run.
  Record show_in(Document& document);
  /// Gives the argument of the command that made a document's last run, or else an empty object.
  [[nodiscard]] Json options_of(std::string_view uri) const;
  /// Keeps a run as a document's last, or with null forgets the last.
  void set(std::string_view uri, Record record, Json options = Json::object());
  /// Marks each run as stale whose files have changed, and gives the documents that show those runs.
  Documents check_files();

 private:
  struct Entry {
    Record record;
    Json options;
    Documents shown_in;
  };

  static Uri key_of(std::string_view uri);

  mutable std::mutex mutex_;
  std::map<Uri, Entry> entries_;
};

}  // namespace onnx_lsp
