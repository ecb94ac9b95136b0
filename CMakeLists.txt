cmake_minimum_required(VERSION 3.22)

# Cargo builds the library, so a parent project needs no language but its own. VERSION is left
# out because it would become the CMAKE_PROJECT_VERSION of a parent that has none.
project(actorrt DESCRIPTION "An actor runtime for C and C++" LANGUAGES NONE)

option(ACTORRT_INSTALL "Generate actorrt's install rules" ${PROJECT_IS_TOP_LEVEL})
option(ACTORRT_TLS "Build with TLS, by rustls" ON)

if(PROJECT_IS_TOP_LEVEL)
    option(BUILD_TESTING "Build the tests, and the examples that they run" ON)
    option(ACTORRT_BUILD_EXAMPLES "Build the examples, even without the tests" OFF)
    option(ACTORRT_BUILD_BENCHMARKS "Build the benchmarks" OFF)
    option(ACTORRT_BUILD_PYTHON "Build the Python package" OFF)
    enable_language(C)
endif()

include(cmake/cargo.cmake)
include(cmake/actorrtTargets.cmake)
_actorrt_import_targets("${PROJECT_SOURCE_DIR}/include" "${actorrt_lib_dir}" GLOBAL)
add_dependencies(actorrt::actorrt actorrt_cargo)
add_dependencies(actorrt::static actorrt_cargo)

if(ACTORRT_INSTALL)
    include(cmake/install.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL AND ACTORRT_BUILD_PYTHON)
    include(cmake/python.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL AND (BUILD_TESTING OR ACTORRT_BUILD_EXAMPLES OR ACTORRT_BUILD_BENCHMARKS))
    enable_language(CXX)
    include(cmake/programs.cmake)
    if(BUILD_TESTING OR ACTORRT_BUILD_EXAMPLES)
        add_subdirectory(examples)
    endif()
    if(BUILD_TESTING)
        enable_testing()
        add_subdirectory(tests)
    endif()
    if(ACTORRT_BUILD_BENCHMARKS)
        add_subdirectory(bench)
    endif()
endif()
