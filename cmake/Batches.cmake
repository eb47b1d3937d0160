option(LARGE_BATCHES "Compile many folders as one unit, for a build that is seldom repeated" OFF)

# Compiles the sources of each folder of a target as one translation unit. Most of the time for a source goes to
# the templates of the standard library, Abseil and protobuf, which a unit's sources then share.
# Large batches take about half the time, but a change to one source then costs that of its whole batch.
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
    cmake_path(GET relative PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} batch)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()
