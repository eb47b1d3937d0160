#include "onnx_lsp/syntax/parser_memory.h"

#include <tree_sitter/api.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace onnx_lsp {
namespace {

/// Each block has its capacity in the word before it. Tree-sitter needs no stricter alignment than a word's.
constexpr size_t word = sizeof(size_t);
constexpr size_t largest_small = 256;

thread_local ParserMemory* current = nullptr;
thread_local size_t asked = 0;

size_t capacity_for(size_t size) {
  return size > largest_small ? std::bit_ceil(size) : std::max(word, (size + word - 1) / word * word);
}

size_t class_of(size_t capacity) {
  return capacity > largest_small ? (largest_small / word) + std::bit_width(capacity) : capacity / word;
}

size_t capacity_of(const void* block) { return static_cast<const size_t*>(block)[-1]; }

void* reallocate(void* block, size_t size) {
  asked += size;
  void* const moved = current != nullptr ? current->reallocate(block, size) : std::realloc(block, size);
  // Tree-sitter never checks for a failure, and its own allocator ends the process too.
  if (moved == nullptr && size > 0) std::abort();
  return moved;
}

void install_allocator() {
  ts_set_allocator([](size_t size) { return reallocate(nullptr, size); },
                   [](size_t count, size_t size) {
                     return std::memset(reallocate(nullptr, count * size), 0, count * size);
                   },
                   reallocate,
                   [](void* block) { current != nullptr ? current->release(block) : std::free(block); });
}

}  // namespace

ParserMemory::Use::Use(ParserMemory& memory) : outer_(std::exchange(current, &memory)) {
  [[maybe_unused]] static const bool is_installed = (install_allocator(), true);
}

ParserMemory::Use::~Use() { current = outer_; }

size_t ParserMemory::bytes_asked() { return asked; }

void* ParserMemory::allocate(size_t size) {
  const size_t capacity = capacity_for(size);
  if (void*& first = free_[class_of(capacity)]; first != nullptr)
    return std::exchange(first, *static_cast<void**>(first));
  auto* const start = static_cast<size_t*>(chunks_.allocate(word + capacity, word));
  *start = capacity;
  return start + 1;
}

void* ParserMemory::reallocate(void* block, size_t size) {
  if (block == nullptr) return allocate(size);
  if (size <= capacity_of(block)) return block;
  void* const moved = std::memcpy(allocate(size), block, capacity_of(block));
  release(block);
  return moved;
}

void ParserMemory::release(void* block) {
  if (block != nullptr)
    *static_cast<void**>(block) = std::exchange(free_[class_of(capacity_of(block))], block);
}

}  // namespace onnx_lsp
