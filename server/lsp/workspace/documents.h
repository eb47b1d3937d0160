#pragma once

// Keeps each open document's text, and builds a snapshot of each version that is wanted.

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "lsp/protocol/progress.h"
#include "lsp/protocol/uri.h"
#include "lsp/workspace/workers.h"
#include "onnx_lsp/shapes/memo.h"
#include "onnx_lsp/snapshot/embedded.h"
#include "onnx_lsp/snapshot/revision.h"
#include "onnx_lsp/snapshot/snapshot.h"
#include "project/project.h"

namespace onnx_lsp {

using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// One version of a document, once it has been analysed.
struct Analysed {
  std::int64_t version;
  SnapshotPtr snapshot;
  std::shared_ptr<const Project> project;
  /// Says whether a newer version has come since, or the document has been closed.
  ShouldStop is_stale;
};

/// The views of binaries by their URIs, kept from when a client asks for one until it closes it.
class Views {
 public:
  /// Reads a view's file again, and keeps the view. If the file holds no model, the view says why.
  SnapshotPtr load(const Uri& uri, const AnalysisOptions& options);
  /// Gives the view if it has this text now, or last had it. Otherwise it returns null.
  SnapshotPtr find(const Uri& uri, const Text& text, const AnalysisOptions& options);
  void forget(const Uri& uri);

 private:
  std::mutex mutex_;
  std::map<Uri, SnapshotPtr> views_;
};

/// An open document. The reader thread alone calls its methods, and its snapshots are built one at a time.
class Document : public std::enable_shared_from_this<Document> {
 public:
  /// A function that is called with the snapshot of a version that is still the newest.
  using Publish = std::function<void(Document&, const Analysed&)>;

  /// A function that is called before long work. The work has ended when its result is let go of.
  using Announce = std::function<std::unique_ptr<WorkProgress>()>;

  Document(std::string uri, const std::string& language, Workers& workers, Views& views, Publish publish,
           Announce announce);

  /// Gives the document's URI as the client spells it.
  [[nodiscard]] const std::string& uri() const { return uri_; }
  [[nodiscard]] bool has_rules() const { return has_rules_; }
  [[nodiscard]] const Text& text() const { return *text_; }
  /// Gives the client's number for the newest version. Unlike most methods, any thread may call it.
  [[nodiscard]] std::int64_t version() const { return version_; }

  /// Makes edits that do not overlap, the last in the text first. Nothing is built until `commit`.
  void edit(const std::vector<TextEdit>& edits);
  /// Gives the edited text a version number, and starts to build and publish its snapshot.
  void commit(std::int64_t version, const Bindings& bindings);
  /// Analyses the same text again, with these bindings.
  void refresh(const Bindings& bindings) { commit(newest_->number, bindings); }
  /// Publishes the newest version again, as when a run has ended. Unlike the other methods, any thread may
  /// call it.
  void publish_again();
  /// Stops publishing the document's diagnostics. `then` runs after any that are on their way, and none
  /// follow it. The document's memory then goes back to the system.
  void close(std::function<void()> then);

  /// Calls `use` on a worker, with the snapshot of the text as it is now, unless `is_answered` comes to be
  /// set.
  void with_snapshot(std::shared_ptr<const std::atomic<bool>> is_answered,
                     std::function<void(SnapshotPtr)> use);

 private:
  struct Version {
    std::int64_t number = 0;
    std::shared_ptr<const Text> text;
    Bindings bindings;
    std::atomic<bool> is_stale = false;
    SnapshotPtr snapshot;
    std::shared_ptr<const Project> project;
    std::mutex mutex;
    /// The flag of each request about this version, which says whether it has been answered or cancelled.
    std::vector<std::shared_ptr<const std::atomic<bool>>> requests;

    /// Whether the version is the newest, or a request still waits for it.
    bool is_wanted();
  };

  /// Publishes a version, if it has a snapshot and is still the newest. Only the strand calls this.
  void publish(const std::shared_ptr<Version>& version);
  /// Gives a version's snapshot, and builds it if need be. Returns null if the version is no longer wanted.
  /// Only the strand calls this.
  SnapshotPtr snapshot_of(Version& version);
  void forget_earlier_versions();
  SnapshotPtr build(const Version& version, const ShouldStop& should_stop);

  const std::string uri_;
  const Format dialect_;
  const std::optional<Host> host_;
  const bool has_rules_;
  Workers& workers_;
  Views& views_;
  const Publish publish_;
  const Announce announce_;
  const Workers::Strand strand_;

  std::shared_ptr<const Text> text_ = std::make_shared<Text>();
  std::vector<std::pair<TextRange, size_t>> edits_;
  std::shared_ptr<Version> newest_;
  std::atomic<std::int64_t> version_ = 0;
  /// Only the strand uses this field and those after it.
  KeptLines kept_;
  /// The snapshot that was built last, and what has changed in the text since.
  SnapshotPtr last_built_;
  TextChange change_;
  /// The snapshot before the last. Taking it apart takes time, so that is left until the last is published.
  SnapshotPtr outdated_;
  Memo memo_;
  /// The operators that the memo has its results from.
  std::shared_ptr<const Registry> registry_;
  bool is_new_ = true;
  std::weak_ptr<Version> published_;
};

}  // namespace onnx_lsp
