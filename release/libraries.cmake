# Builds the libraries of sources.toml, unpacked in SOURCES, to be linked into one executable. PROTOC is the path of
# protobuf's compiler. cmake/InstalledLibraries.cmake is this file's counterpart.

if(APPLE)
  # Zig links no bundle, and an editor loads a grammar as well from a dynamic library.
  set(CMAKE_SHARED_MODULE_CREATE_C_FLAGS -dynamiclib)
endif()
if(WIN32)
  enable_language(RC)
  set(CMAKE_RC_COMPILE_OBJECT "<CMAKE_RC_COMPILER> rc /:output-format coff /:auto-includes none /fo <OBJECT> -- <SOURCE>")
endif()

# The messages of failed checks name their files, and should not name the folders of whoever built the package.
add_compile_options(-ffile-prefix-map=${SOURCES}/= -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
set(BUILD_SHARED_LIBS OFF)
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # so that a variable here sets a library's option

# Adds a library by its own CMake files, from which only what is linked gets built.
function(add_source name)
  set(CMAKE_C_FLAGS "${CMAKE_C_FLAGS} -w")
  set(CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS} -w")
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
  add_subdirectory(${SOURCES}/${name} libraries/${name} EXCLUDE_FROM_ALL SYSTEM)
endfunction()

function(add_plain_library name headers)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} SYSTEM PUBLIC ${headers})
  target_compile_options(${name} PRIVATE -w)
  set_target_properties(${name} PROPERTIES C_EXTENSIONS ON)
endfunction()

# Writes a copy of a library's file, in which one piece of text is replaced.
function(write_mended source copy old new)
  file(READ ${source} text)
  string(FIND "${text}" "${old}" place)
  if(place EQUAL -1)
    message(FATAL_ERROR "${source} no longer has '${old}'")
  endif()
  string(REPLACE "${old}" "${new}" text "${text}")
  file(CONFIGURE OUTPUT ${copy} CONTENT "@text@" @ONLY)
endfunction()

# By Abseil's own CMake files a hash table needs time zones, and those need headers that Zig lacks for Windows.
set(abseil_sources
  base/internal/raw_logging base/internal/throw_delegate container/internal/raw_hash_set hash/internal/city
  hash/internal/hash hash/internal/low_level_hash numeric/int128 strings/ascii strings/charconv strings/escaping
  strings/internal/charconv_bigint strings/internal/charconv_parse strings/internal/escaping strings/internal/memutil
  strings/internal/utf8 strings/match strings/numbers strings/str_cat strings/str_replace strings/str_split)
list(TRANSFORM abseil_sources REPLACE ".+" "${SOURCES}/abseil/absl/\\0.cc")
add_plain_library(abseil ${SOURCES}/abseil ${abseil_sources})

foreach(option INSTALL BUILD_TESTS BUILD_PROTOC_BINARIES WITH_ZLIB)
  set(protobuf_${option} OFF)
endforeach()
add_source(protobuf)

add_plain_library(tree-sitter ${SOURCES}/tree-sitter/vendor/tree-sitter/lib/include
  ${SOURCES}/tree-sitter/vendor/tree-sitter/lib/src/lib.c)
target_include_directories(tree-sitter PRIVATE ${SOURCES}/tree-sitter/vendor/tree-sitter/lib/src)

# zlib's own CMake files change its source folder.
set(zlib_sources adler32.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c zutil.c)
list(TRANSFORM zlib_sources PREPEND ${SOURCES}/zlib/)
add_plain_library(zlib ${SOURCES}/zlib ${zlib_sources})
add_library(ZLIB::ZLIB ALIAS zlib)
set(ZLIB_INCLUDE_DIR ${SOURCES}/zlib)
set(ZLIB_LIBRARY zlib)
foreach(option
    ENABLE_COMMONCRYPTO ENABLE_GNUTLS ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_WINDOWS_CRYPTO ENABLE_BZIP2 ENABLE_LZMA
    ENABLE_ZSTD BUILD_TOOLS BUILD_REGRESS BUILD_OSSFUZZ BUILD_EXAMPLES BUILD_DOC LIBZIP_DO_INSTALL)
  set(${option} OFF)
endforeach()
if(EMSCRIPTEN)
  # Emscripten's check of a type's size does not work with CMake 4, so libzip is told what it would find.
  set(types INT8_T_LIBZIP INT16_T_LIBZIP INT32_T_LIBZIP INT64_T_LIBZIP UINT8_T_LIBZIP UINT16_T_LIBZIP UINT32_T_LIBZIP
    UINT64_T_LIBZIP SIZEOF_OFF_T SIZEOF_SIZE_T)
  set(sizes 1 2 4 8 1 2 4 8 8 4)
  foreach(type size IN ZIP_LISTS types sizes)
    set(HAVE_${type} ON)
    set(${type} ${size})
  endforeach()
endif()
add_source(libzip)

include(${CMAKE_CURRENT_LIST_DIR}/images.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/onnx.cmake)

add_library(engine-libraries INTERFACE)
target_include_directories(engine-libraries SYSTEM INTERFACE
  ${SOURCES}/fmt/include ${SOURCES}/onnxruntime-headers/include/onnxruntime/core/session ${SOURCES}/utfcpp/source
  ${SOURCES}/xxhash/include)
target_compile_definitions(engine-libraries INTERFACE FMT_HEADER_ONLY)
target_link_libraries(engine-libraries INTERFACE
  onnx abseil tree-sitter libzip::zip png turbojpeg)

add_library(server-libraries INTERFACE)
target_include_directories(server-libraries SYSTEM INTERFACE ${SOURCES}/nlohmann_json/include)
# A browser has no command line, sockets or processes.
if(EMSCRIPTEN)
  return()
endif()

set(REPROC++ OFF)
add_source(reproc)
# The C++ interface of this version hands two options to the C library in the wrong order.
set(mended ${PROJECT_BINARY_DIR}/libraries/reproc++.cpp)
write_mended(${SOURCES}/reproc/reproc++/src/reproc.cpp ${mended} "options.nonblocking,\n    fork" "fork, options.nonblocking")
add_plain_library(reproc++ ${SOURCES}/reproc/reproc++/include ${mended})
target_link_libraries(reproc++ PRIVATE reproc)

target_include_directories(server-libraries SYSTEM INTERFACE ${SOURCES}/asio/include ${SOURCES}/cli11/include)
target_link_libraries(server-libraries INTERFACE reproc++ "$<$<PLATFORM_ID:Windows>:ws2_32;mswsock;bcrypt>")
