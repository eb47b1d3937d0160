#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>

namespace onnx_lsp {

/// Holds all that tree-sitter allocates on one thread while a `Use` of it lives, and frees that in one step.
/// Threads that parse at once then share no lock, and a large tree need not be taken apart node by node.
class ParserMemory {
 public:
  class Use {
   public:
    explicit Use(ParserMemory& memory);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    /// The memory that was in use before. On one thread, a message may start a parse in the middle of
    /// another.
    ParserMemory* const outer_;
  };

  /// Gives the number of bytes that tree-sitter has asked for on this thread, in any memory.
  static size_t bytes_asked();

  void* allocate(size_t size);
  void* reallocate(void* block, size_t size);
  void release(void* block);

 private:
  /// There is a class of blocks for each of the small sizes, and for each power of two above them.
  static constexpr size_t classes = 128;

  std::pmr::monotonic_buffer_resource chunks_;
  /// The first free block of each class. Each free block points to the next.
  std::array<void*, classes> free_{};
};

}  // namespace onnx_lsp
