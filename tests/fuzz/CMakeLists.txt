# A project of its own, which scripts/fuzz builds with clang: the targets, and only the sources that they need.
cmake_minimum_required(VERSION 3.25)
project(headroom_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../)

find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET libcrypto libisal libzstd sqlite3)

# Coverage steers the search, so only the parsers have it. What surrounds them runs faster without.
set(parsers
  base/bytes base/clock base/fields base/text core/sources/bolt core/sources/buildkit/build_history oci/deflate*
  oci/digest oci/dockerfile* oci/dockerignore oci/expansion oci/path_pattern oci/platform oci/reference oci/tar_sample
  store/cache/codec/* store/cache/pack store/cache/recipe store/cache/recipe_reader store/state/packing)
set(surroundings
  base/error base/files base/folder base/json base/log store/cache/blob_reader store/disk store/cache/pack_writer
  store/cache/piece_index store/cache/pieces store/cache/cache_folder store/cache/segment_maker store/database tests/fuzz/*
  tests/support/layer_generator tests/support/scratch)
foreach(group parsers surroundings)
  list(TRANSFORM ${group} REPLACE "(.+)" "${root}\\1.cpp")
  file(GLOB ${group} CONFIGURE_DEPENDS ${${group}})
endforeach()
list(FILTER surroundings EXCLUDE REGEX "_test\\.cpp$")

add_library(parsers OBJECT ${parsers})
add_executable(fuzzer ${surroundings})
foreach(target parsers fuzzer)
  target_include_directories(${target} PRIVATE ${root})
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
  target_compile_options(${target} PRIVATE -O1 -gdwarf-4 -gline-tables-only -fsanitize=address,undefined
                                           -fno-sanitize-recover=all)
  target_link_libraries(${target} PRIVATE fmt::fmt spdlog::spdlog PkgConfig::libraries re2)
  target_precompile_headers(${target} PRIVATE <fmt/format.h> <algorithm> <chrono> <filesystem> <functional> <map>
                            <memory> <mutex> <optional> <set> <span> <stop_token> <string> <vector>)
endforeach()
target_compile_options(parsers PRIVATE -fsanitize=fuzzer-no-link)
target_link_libraries(fuzzer PRIVATE parsers)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer,address,undefined)
