# Tests are named <directory>.<file>[.<case>], so `ctest -R` selects at any of those levels.

find_package(Python3 REQUIRED COMPONENTS Interpreter)

# add_timed_test(<name> <seconds> <add_test arguments>...)
function(add_timed_test name seconds)
    add_test(NAME ${name} ${ARGN})
    set_tests_properties(${name} PROPERTIES TIMEOUT ${seconds})
endfunction()

function(test_name_of source result)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(GET directory FILENAME directory)
    cmake_path(GET source STEM stem)
    set(${result} ${directory}.${stem} PARENT_SCOPE)
endfunction()

# C and C++: a program for each file, and a process for each TEST(case) in it.
file(GLOB sources CONFIGURE_DEPENDS c/*.c cpp/*.cpp cpp20/*.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source IN LISTS sources)
    test_name_of("${source}" program)
    actorrt_add_program(${program} "${source}")
    target_include_directories(${program} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
    if(program MATCHES "^cpp20\\.")
        set_target_properties(${program} PROPERTIES CXX_STANDARD 20)
    endif()

    file(READ "${source}" code)
    string(REGEX MATCHALL "\nTEST\\([A-Za-z0-9_]+\\)" cases "${code}")
    list(TRANSFORM cases REPLACE "\nTEST\\((.+)\\)" "\\1")
    foreach(case IN LISTS cases)
        add_timed_test(${program}.${case} 60 COMMAND ${program} ${case})
    endforeach()
    if(NOT cases)
        add_timed_test(${program} 60 COMMAND ${program})
    endif()
endforeach()

file(GLOB sources CONFIGURE_DEPENDS compile_fail/*.cpp)
foreach(source IN LISTS sources)
    test_name_of("${source}" name)
    add_timed_test(${name} 60 COMMAND "${CMAKE_COMMAND}"
        "-DCOMPILER=${CMAKE_CXX_COMPILER}"
        "-DINCLUDE_DIR=${PROJECT_SOURCE_DIR}/include"
        "-DSOURCE=${source}"
        -P "${PROJECT_SOURCE_DIR}/cmake/expect_compile_error.cmake")
endforeach()

# Rust. The time limits allow for compiling. Loom's flag would make a shared target directory
# rebuild on every switch.
add_timed_test(rust.workspace 1200
    COMMAND "${ACTORRT_CARGO}" test --workspace --locked --target-dir "${ACTORRT_CARGO_TARGET_DIR}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
add_timed_test(rust.loom 1200
    COMMAND "${ACTORRT_CARGO}" test --package actorrt-core --lib --release --locked
        --target-dir "${ACTORRT_CARGO_TARGET_DIR}/loom" loom
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
set_tests_properties(rust.loom PROPERTIES
    ENVIRONMENT "RUSTFLAGS=--cfg loom"
    FAIL_REGULAR_EXPRESSION "running 0 tests")
set_tests_properties(rust.workspace rust.loom PROPERTIES RUN_SERIAL ON)

# Python: one pytest run for each file. Many of them compile, which would disturb timed tests.
cmake_path(GET CMAKE_COMMAND PARENT_PATH cmake_dir)
cmake_path(GET Python3_EXECUTABLE PARENT_PATH python_dir)
set(environment
    "ACTORRT_BUILD_DIR=set:${PROJECT_BINARY_DIR}"
    "ACTORRT_CARGO_TARGET_DIR=set:${ACTORRT_CARGO_TARGET_DIR}"
    "ACTORRT_VERSION=set:${actorrt_VERSION}"
    "CC=set:${CMAKE_C_COMPILER}"
    "CXX=set:${CMAKE_CXX_COMPILER}"
    "PATH=path_list_append:${cmake_dir}"
    "PATH=path_list_append:${python_dir}")
file(GLOB sources CONFIGURE_DEPENDS python/test_*.py packaging/test_*.py)
foreach(source IN LISTS sources)
    test_name_of("${source}" name)
    add_timed_test(${name} 1200
        COMMAND Python3::Interpreter -m pytest -p no:cacheprovider "${source}")
    set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}" RUN_SERIAL ON)
endforeach()

# Never built: it lists every header and the consumers in compile_commands.json, for clang-tidy.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*.hpp")
list(TRANSFORM headers REPLACE "(.+)" "#include \"\\1\"")
list(JOIN headers "\n" includes)
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "@includes@\n" @ONLY)
add_library(lint_only OBJECT EXCLUDE_FROM_ALL
    "${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp"
    packaging/consumer/counter.c
    packaging/consumer/counter.cpp)
set_target_properties(lint_only PROPERTIES CXX_STANDARD 20)
target_link_libraries(lint_only PRIVATE actorrt::actorrt)
