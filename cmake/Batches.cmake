option(LARGE_BATCHES "Compile many folders as one unit, for a build that is seldom repeated" OFF)

# Compiles a target's sources in each folder of `src` or `server`, with its subfolders, as one translation unit.
# Most of a source's time goes to the templates of the standard library, Abseil and protobuf, which a unit shares.
# Large batches are quicker still, but a change to one source then costs that of its whole batch.
# So a name in an anonymous namespace must be unique, which tests/project/test_names.py checks.
function(compile_in_batches target)
  if(LARGE_BATCHES)
    # A batch of this many sources needs about 3 GB under the sanitizers.
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 130)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
    string(REGEX MATCH "^[^/]+/[^/]+" folder ${relative})
    string(MAKE_C_IDENTIFIER ${folder} batch)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()
