cmake_minimum_required(VERSION 3.18)
project(widefs VERSION 0.1.0 LANGUAGES C)

option(WIDEFS_TESTS "Build the tests" OFF)
option(WIDEFS_BENCH "Build the programs that the benchmarks use" OFF)
option(WIDEFS_STRICT "Treat warnings as errors" OFF)
set(WIDEFS_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
# Assertions guard stored data, so they stay on in every build.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -Wwrite-strings -Wvla -Wundef)
if(WIDEFS_STRICT)
  add_compile_options(-Werror)
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GLIB REQUIRED IMPORTED_TARGET glib-2.0>=2.70)
pkg_check_modules(LMDB REQUIRED IMPORTED_TARGET lmdb)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(GMP REQUIRED IMPORTED_TARGET gmp)
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
pkg_check_modules(ARCHIVE REQUIRED libarchive)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
pkg_check_modules(FUSE REQUIRED IMPORTED_TARGET fuse3)
pkg_search_module(MONGOC IMPORTED_TARGET mongoc2 libmongoc-1.0>=1.22)
if(MONGOC_FOUND)
  option(WIDEFS_MONGODB "Build the cluster engine" ON)
elseif(WIDEFS_MONGODB)
  message(FATAL_ERROR "The cluster engine needs libmongoc 1.22 or later; install libmongoc-dev")
else()
  message(STATUS "No libmongoc 1.22 or later was found, so the cluster engine is left out")
endif()

if(WIDEFS_SANITIZE OR WIDEFS_TESTS)
  include(tests/sanitizers/sanitize.cmake)
endif()

# The program is optimised across files. Objects hold plain code too, so that tests link quickly.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_BUILD_TYPE MATCHES "^Rel" AND NOT WIDEFS_SANITIZE)
  set(across_files -flto=auto -ffat-lto-objects)
endif()

# A wrong include fails the build before anything is compiled.
file(GLOB_RECURSE product CONFIGURE_DEPENDS store/*.[ch] index/*.[ch] fs/*.[ch] tools/*.[ch])
add_custom_command(OUTPUT includes.checked
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
          -P ${PROJECT_SOURCE_DIR}/tools/check-includes.cmake
  COMMAND ${CMAKE_COMMAND} -E touch includes.checked
  DEPENDS ${product} tools/check-includes.cmake
  COMMENT "Checking the direction of includes" VERBATIM)
add_custom_target(check_includes DEPENDS includes.checked)

# One library a layer. Each links only the layer below it.
function(widefs_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c ${name}/*.h)
  list(FILTER sources EXCLUDE REGEX "/engine/mongo/")
  add_library(widefs_${name} STATIC ${sources})
  set_target_properties(widefs_${name} PROPERTIES LINKER_LANGUAGE C)
  target_compile_options(widefs_${name} PRIVATE ${across_files})
  target_link_libraries(widefs_${name} PUBLIC ${ARGN})
  add_dependencies(widefs_${name} check_includes)
endfunction()

widefs_layer(store Threads::Threads PkgConfig::GLIB PkgConfig::XXHASH PkgConfig::LMDB
             PkgConfig::ZSTD ${CMAKE_DL_LIBS})
widefs_layer(index widefs_store PkgConfig::PCRE2 PkgConfig::GMP)
widefs_layer(fs widefs_index PkgConfig::FUSE PkgConfig::YAJL PkgConfig::ZLIB)
# libarchive is loaded only for a file that needs it. See fs/format/libarchive.h.
target_include_directories(widefs_fs SYSTEM PRIVATE ${ARCHIVE_INCLUDE_DIRS})
target_compile_definitions(widefs_fs PUBLIC FUSE_USE_VERSION=35)

file(GLOB_RECURSE tools CONFIGURE_DEPENDS tools/*.c tools/*.h)
list(FILTER tools EXCLUDE REGEX "/tools/main\\.c$")
add_library(widefs_tools STATIC ${tools})
target_link_libraries(widefs_tools PUBLIC widefs_fs PRIVATE PkgConfig::EDIT)
target_compile_options(widefs_tools PRIVATE ${across_files})
target_compile_definitions(widefs_tools PUBLIC WIDEFS_VERSION="${PROJECT_VERSION}")

add_executable(widefs tools/main.c)
target_link_libraries(widefs PRIVATE widefs_tools)
target_link_options(widefs PRIVATE ${across_files})
# This binds only the targets below. GCC obeys it even where -flto=auto follows.
if(across_files)
  add_link_options(-fno-lto)
endif()

# The cluster engine is loaded only for a cluster. See store/engine/open.c.
if(WIDEFS_MONGODB)
  file(GLOB mongo CONFIGURE_DEPENDS store/engine/mongo/*.c)
  add_library(widefs-mongodb MODULE ${mongo} store/base/arena.c store/base/error.c store/base/key.c)
  set_target_properties(widefs-mongodb PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)
  target_link_libraries(widefs-mongodb PRIVATE PkgConfig::MONGOC PkgConfig::GLIB PkgConfig::XXHASH)
  add_dependencies(widefs-mongodb check_includes)
  add_dependencies(widefs widefs-mongodb)
endif()
add_subdirectory(tools/package)

if(WIDEFS_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(WIDEFS_TESTS OR WIDEFS_BENCH)
  add_subdirectory(tests/bench)
endif()
