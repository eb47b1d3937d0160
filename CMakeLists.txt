cmake_minimum_required(VERSION 3.25)
project(onnx-lsp VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(CTest)
include(GNUInstallDirs)
include(cmake/Grammar.cmake)

find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX 1.22 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(tree_sitter REQUIRED IMPORTED_TARGET tree-sitter)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_grammar(onnxir)
add_grammar(onnxtxt)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(engine STATIC ${engine_sources})
target_include_directories(engine PUBLIC include)
target_include_directories(engine SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_compile_options(engine PUBLIC -Wall -Wextra -Wno-missing-field-initializers
  $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>) # GCC sees one in every move of an absl::InlinedVector
target_link_libraries(engine PUBLIC
  ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf utf8_range::utf8_validity
  absl::flat_hash_map absl::flat_hash_set absl::strings
  fmt::fmt PkgConfig::tree_sitter onnxir onnxtxt Threads::Threads)
target_precompile_headers(engine PRIVATE cmake/precompiled.h)

file(GLOB_RECURSE server_sources CONFIGURE_DEPENDS server/*.cpp)
add_executable(onnx-lsp ${server_sources})
target_include_directories(onnx-lsp PRIVATE server)
target_include_directories(onnx-lsp SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
target_link_libraries(onnx-lsp PRIVATE engine CLI11::CLI11 nlohmann_json::nlohmann_json)
target_precompile_headers(onnx-lsp PRIVATE cmake/precompiled.h <nlohmann/json.hpp>)
set_source_files_properties(server/main.cpp server/lsp/server.cpp PROPERTIES
  COMPILE_DEFINITIONS ONNX_LSP_VERSION="${PROJECT_VERSION}")
install(TARGETS onnx-lsp)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
