find_program(TREE_SITTER tree-sitter REQUIRED)

# The scanners share this header. It is copied once, here, since the parsers are generated at the same time.
configure_file(${PROJECT_SOURCE_DIR}/grammar/lexing.h ${PROJECT_BINARY_DIR}/grammar/lexing.h COPYONLY)

# Generates the parser for grammar/<name> in a copy of that folder, and makes a library of it.
function(add_grammar name)
  set(source ${PROJECT_SOURCE_DIR}/grammar/${name})
  set(copy ${PROJECT_BINARY_DIR}/grammar/${name})
  file(MAKE_DIRECTORY ${copy})
  file(GLOB_RECURSE inputs CONFIGURE_DEPENDS ${source}/*.js ${source}/*.scm ${source}/*.txt ${source}/*.c)
  set(generated ${copy}/src/parser.c)
  if(EXISTS ${source}/src/scanner.c)
    list(APPEND generated ${copy}/src/scanner.c)
  endif()
  add_custom_command(
    OUTPUT ${generated}
    COMMAND ${CMAKE_COMMAND} -E copy_directory ${source} ${copy}
    COMMAND ${TREE_SITTER} generate --js-runtime native
    WORKING_DIRECTORY ${copy}
    DEPENDS ${inputs}
    COMMENT "Generating the ${name} parser")
  add_library(${name} STATIC ${generated})
  target_include_directories(${name} PRIVATE ${copy}/src)
  # On Windows, the module below has an import library, which would have the same name.
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${name}-parser)

  if(EMSCRIPTEN)
    return()
  endif()
  # The same for editors to load.
  add_library(${name}-module MODULE ${generated})
  target_include_directories(${name}-module PRIVATE ${copy}/src)
  set_target_properties(${name}-module PROPERTIES PREFIX "" OUTPUT_NAME ${name} WINDOWS_EXPORT_ALL_SYMBOLS ON)
  add_dependencies(${name}-module ${name})
endfunction()
