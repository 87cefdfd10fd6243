cmake_minimum_required(VERSION 3.25)
project(headroom VERSION 0.2.0 LANGUAGES CXX)

option(HEADROOM_WERROR "Treat warnings as errors" OFF)
option(HEADROOM_TESTS "Build the tests and benchmarks" ON)
option(HEADROOM_ALLOW_SKIPS "Pass although some tests cannot run on this host" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, every checkout on a machine shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()

# Aggregates are built with designated initializers that leave the other members at their defaults.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers)
# g++ 12 reports overlaps that cannot happen in std::string's operators (GCC bug 105329).
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${HEADROOM_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(CURL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(PkgConfig REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED) # Its pkg-config file would set the language to C++11.
pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)
pkg_check_modules(archive REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd)

# Parsing the same standard headers is half the time of a build, so they are precompiled once for the program and once
# for the tests. Each file still includes what it uses.
function(add_prelude name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PRIVATE fmt::fmt)
  target_precompile_headers(${name} PRIVATE ${ARGN}
    <fmt/format.h> <algorithm> <array> <atomic> <chrono> <condition_variable> <filesystem> <functional> <map>
    <memory> <mutex> <nlohmann/json_fwd.hpp> <optional> <set> <span> <stop_token> <string> <thread>
    <unordered_map> <variant> <vector>)
endfunction()
add_prelude(prelude)

# All but the command line is one library, which the tests link too. scripts/lint checks the order of its folders.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS agent/*.cpp base/*.cpp commands/*.cpp core/*.cpp model/*.cpp oci/*.cpp os/*.cpp
     render/*.cpp store/*.cpp)
add_library(headroom_library STATIC ${sources})
target_link_libraries(headroom_library PUBLIC fmt::fmt Threads::Threads
  PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json CURL::libcurl OpenSSL::Crypto SQLite::SQLite3 PkgConfig::toml
          PkgConfig::archive PkgConfig::isal PkgConfig::zstd PkgConfig::microhttpd ${RE2_LIBRARY})
target_include_directories(headroom_library SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_precompile_headers(headroom_library REUSE_FROM prelude)
file(GLOB source_headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} core/sources/*/source.h)
list(JOIN source_headers "\"\n#include \"" source_headers)
file(CONFIGURE OUTPUT generated/source_headers.h CONTENT "#include \"${source_headers}\"\n")
target_include_directories(headroom_library PRIVATE ${PROJECT_BINARY_DIR}/generated)
file(GLOB codec_sources base/fields.cpp oci/deflate.cpp store/cache/codec/*.cpp store/cache/segment_maker.cpp)
set_source_files_properties(${codec_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(headroom ${cli_sources})
target_link_libraries(headroom PRIVATE headroom_library CLI11::CLI11)
target_precompile_headers(headroom REUSE_FROM prelude)
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS HEADROOM_VERSION="${PROJECT_VERSION}")

include(packaging/install.cmake)
include(packaging/portable/objects.cmake)

if(HEADROOM_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
