cmake_minimum_required(VERSION 3.25)
project(onnx-lsp VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(BUILD_TESTING "Build the tests" ON)
enable_testing()
include(GNUInstallDirs)
include(cmake/Grammar.cmake)

# Left in the cache, this would add -pthread from the second configuration on, and so rebuild everything.
unset(THREADS_HAVE_PTHREAD_ARG CACHE)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX 1.22 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(miniz REQUIRED)
find_package(reproc++ REQUIRED)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(tree_sitter REQUIRED IMPORTED_TARGET tree-sitter)
find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
include(cmake/Runtime.cmake)

add_grammar(onnxir)
add_grammar(onnxtxt)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(engine STATIC ${engine_sources})
target_include_directories(engine PUBLIC include)
target_include_directories(engine SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
set_source_files_properties(src/model/narrow_floats.cpp PROPERTIES INCLUDE_DIRECTORIES ${ONNXRUNTIME_INCLUDE_DIR})
if(MSVC)
  target_compile_options(engine PUBLIC /utf-8 /bigobj /EHsc)
else()
  target_compile_options(engine PUBLIC -Wall -Wextra -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>) # GCC sees one in every move of an absl::InlinedVector
endif()
if(WIN32)
  target_compile_definitions(engine PUBLIC NOMINMAX NOGDI WIN32_LEAN_AND_MEAN _WIN32_WINNT=0x0A00 NTDDI_VERSION=0x0A000002)
endif()
target_link_libraries(engine PUBLIC
  ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf utf8_range::utf8_validity
  absl::flat_hash_map absl::flat_hash_set absl::strings
  fmt::fmt PkgConfig::tree_sitter onnxir onnxtxt miniz::miniz Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(engine PRIVATE cmake/precompiled.h)

file(GLOB server_sources CONFIGURE_DEPENDS server/lsp/*.cpp server/cli/*.cpp server/runner/*.cpp server/project/*.cpp)
add_library(server STATIC ${server_sources})
target_include_directories(server PUBLIC server)
target_include_directories(server SYSTEM PUBLIC ${ASIO_INCLUDE_DIR} ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(server PUBLIC engine CLI11::CLI11 nlohmann_json::nlohmann_json reproc++)
target_compile_definitions(server PUBLIC ONNX_LSP_RUNTIME_PATH="${runtime_path}")
target_precompile_headers(server PRIVATE cmake/precompiled.h <nlohmann/json.hpp>)

add_executable(onnx-lsp server/main.cpp)
target_link_libraries(onnx-lsp PRIVATE server)
if(LINUX)
  # Protobuf's package names all of Abseil, and each library that is loaded adds to the time to start.
  target_link_options(onnx-lsp PRIVATE LINKER:--as-needed)
endif()
target_precompile_headers(onnx-lsp REUSE_FROM server)
set_source_files_properties(server/main.cpp server/lsp/server.cpp server/cli/check_formats.cpp PROPERTIES
  COMPILE_DEFINITIONS ONNX_LSP_VERSION="${PROJECT_VERSION}")
# The link path leaves out the compiler's own folders, and a conda environment's `lib` is one of those.
set_target_properties(onnx-lsp PROPERTIES INSTALL_RPATH $<TARGET_FILE_DIR:ONNX::onnx> INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS onnx-lsp)
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(editor_data ${CMAKE_INSTALL_DATADIR}/onnx-lsp)
install(DIRECTORY editors/nvim editors/helix editors/zed DESTINATION ${editor_data})
foreach(grammar onnxir onnxtxt)
  install(TARGETS ${grammar}-module DESTINATION ${editor_data}/nvim/parser)
  install(TARGETS ${grammar}-module DESTINATION ${editor_data}/helix/runtime/grammars)
  install(DIRECTORY grammar/${grammar}/queries/ DESTINATION ${editor_data}/nvim/queries/${grammar})
  install(DIRECTORY grammar/${grammar}/queries/ DESTINATION ${editor_data}/helix/runtime/queries/${grammar})
  add_dependencies(onnx-lsp ${grammar}-module)
endforeach()

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
