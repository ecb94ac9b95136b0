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

# Most C++ tests begin with support.hpp, which is compiled once for each standard.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
foreach(standard 17 20)
    add_library(support${standard} OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
    actorrt_configure_target(support${standard})
    set_target_properties(support${standard} PROPERTIES CXX_STANDARD ${standard})
    target_precompile_headers(support${standard} PRIVATE support.hpp <random> <stdexcept>)
endforeach()

# A test that requires this fixture finds certificates/ in this directory. See certificates.py.
add_timed_test(fixture.certificates 60 COMMAND Python3::Interpreter
    "${CMAKE_CURRENT_SOURCE_DIR}/certificates.py" "${CMAKE_CURRENT_BINARY_DIR}/certificates")
set_tests_properties(fixture.certificates PROPERTIES FIXTURES_SETUP certificates)

function(needs_tls name)
    set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED certificates)
    if(NOT ACTORRT_TLS)
        set_tests_properties(${name} PROPERTIES DISABLED ON)
    endif()
endfunction()

# C and C++: a program for each file, and a process for each TEST(case) in it.
file(GLOB sources CONFIGURE_DEPENDS c/*.c cpp/*.cpp cpp20/*.cpp soak/*.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source IN LISTS sources)
    test_name_of("${source}" program)
    actorrt_add_program(${program} "${source}")
    list(APPEND programs ${program})
    target_include_directories(${program} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
    if(program STREQUAL cpp.litecore_host)
        target_include_directories(${program} PRIVATE hosts/litecore)
    endif()
    set(standard 17)
    if(program MATCHES "^(cpp20|soak)\\.")
        set(standard 20)
    endif()
    set_target_properties(${program} PROPERTIES CXX_STANDARD ${standard})

    file(READ "${source}" code)
    string(REGEX MATCH "(^|\n)#[^\n]*" first_directive "${code}")
    if(first_directive MATCHES "(support|every_part)\\.hpp" AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
        target_precompile_headers(${program} REUSE_FROM support${standard})
    endif()

    string(REGEX MATCHALL "\nTEST\\([A-Za-z0-9_]+\\)" cases "${code}")
    list(TRANSFORM cases REPLACE "\nTEST\\((.+)\\)" "\\1")
    foreach(case IN LISTS cases)
        add_timed_test(${program}.${case} 60 COMMAND ${program} ${case})
        set_tests_properties(${program}.${case} PROPERTIES LABELS native SKIP_RETURN_CODE 77)
        if(code MATCHES "\"certificates/")
            needs_tls(${program}.${case})
        endif()
        if(program MATCHES "^soak")
            set_property(TEST ${program}.${case} APPEND PROPERTY ENVIRONMENT
                GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
        endif()
    endforeach()
    if(NOT cases)
        add_timed_test(${program} 60 COMMAND ${program})
    endif()
endforeach()

# Builds only those, for `make sanitize`.
add_custom_target(native_tests)
add_dependencies(native_tests ${programs})

# Programs that meet the library as a stranger's would. test_checkers.py runs the first.
actorrt_add_program(guest.checked guest/checked.cpp)
add_library(guest.plugin MODULE guest/plugin.cpp)
actorrt_configure_target(guest.plugin)
foreach(target guest.checked guest.plugin)
    target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()
# Otherwise GCC makes any module with an inline variable impossible to unload.
target_compile_options(guest.plugin PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
add_executable(guest.reload guest/reload.cpp)
target_link_libraries(guest.reload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
foreach(times 60 1000)
    add_timed_test(guest.reload.${times}_times 240
        COMMAND guest.reload $<TARGET_FILE:guest.plugin> ${times})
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

add_timed_test(examples.space_patterns 60 COMMAND space_patterns)
add_timed_test(examples.ordering_bug 60 COMMAND ordering_bug)

# Rust. The time limits allow for compiling.
foreach(package core ffi)
    add_timed_test(rust.${package} 1200
        COMMAND "${ACTORRT_CARGO}" test --package actorrt-${package} --locked
            --target-dir "${ACTORRT_CARGO_TARGET_DIR}"
        WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
    set_tests_properties(rust.${package} PROPERTIES RESOURCE_LOCK cargo)
endforeach()

if(ACTORRT_BUILD_PYTHON)
    add_timed_test(rust.python_declarations 1200
        COMMAND "${ACTORRT_CARGO}" test --locked --target-dir "${ACTORRT_CARGO_TARGET_DIR}"
        WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/bindings/python/generator")
    set_tests_properties(rust.python_declarations PROPERTIES
        ENVIRONMENT "LIBCLANG_PATH=${Python3_SITEARCH}/clang/native"
        RESOURCE_LOCK cargo)

    # Builds only what the tests in python/binding need.
    add_custom_target(binding_tests)
    add_dependencies(binding_tests actorrt_python)
    set(staged_environment
        "PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python"
        "PYTEST_TIMEOUT=set:600"
        # These tests start hundreds of interpreters, each of which would compile its imports.
        "PYTHONDONTWRITEBYTECODE=unset:"
        "PYTHONPYCACHEPREFIX=set:${PROJECT_BINARY_DIR}/pycache")

    file(GLOB plugin CONFIGURE_DEPENDS python/binding/plugin.cpp)
    if(plugin)
        add_library(test_plugin MODULE "${plugin}")
        actorrt_configure_target(test_plugin)
        target_include_directories(test_plugin PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
        add_dependencies(binding_tests test_plugin)
        list(APPEND staged_environment "ACTORRT_TEST_PLUGIN=set:$<TARGET_FILE:test_plugin>")
    endif()
endif()

# Python: one pytest run for each file.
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
file(GLOB sources CONFIGURE_DEPENDS python/test_*.py packaging/test_*.py python/binding/test_*.py)
if(NOT ACTORRT_BUILD_PYTHON)
    list(FILTER sources EXCLUDE REGEX "/(binding/[^/]+|test_(chat_server|log_ingest|web_service|wheel|pip).py)$")
endif()
foreach(source IN LISTS sources)
    test_name_of("${source}" name)
    add_timed_test(${name} 1200
        COMMAND Python3::Interpreter -m pytest -p no:cacheprovider "${source}")
    set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${environment}")

    # The packaging tests must find only what they install. They share cargo's directories.
    if(name MATCHES "^packaging\\.")
        set_tests_properties(${name} PROPERTIES LABELS packaging RESOURCE_LOCK cargo)
    else()
        set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT_MODIFICATION ${staged_environment})
    endif()
    if(name MATCHES "^binding\\.|^packaging\\.test_wheel$")
        set_property(TEST ${name} APPEND PROPERTY LABELS each-python)
    endif()
endforeach()

foreach(name binding.test_tls python.test_docs)
    if(TEST ${name})
        needs_tls(${name})
    endif()
endforeach()

# The longest start first, so that none is left to run alone at the end.
foreach(name rust.core python.test_docs python.test_log_ingest binding.test_collection
        binding.test_draining binding.test_exit python.test_misuse python.test_chat_server)
    if(TEST ${name})
        set_tests_properties(${name} PROPERTIES COST 1000)
    endif()
endforeach()

# These are left to `make test-slow`: long repetitions, and tests that first build large tools.
foreach(name binding.test_cython binding.test_exit_stress guest.reload.1000_times python.test_checkers
        rust.ffi rust.python_declarations)
    if(TEST ${name})
        set_property(TEST ${name} APPEND PROPERTY LABELS slow)
    endif()
endforeach()

# It runs eight busy interpreters at once, which would starve the tests beside it.
if(TEST binding.test_exit_stress)
    set_tests_properties(binding.test_exit_stress PROPERTIES RUN_SERIAL ON)
endif()

execute_process(COMMAND ruby -e "require 'ffi'" RESULT_VARIABLE lacks_ruby OUTPUT_QUIET ERROR_QUIET)
if(lacks_ruby)
    message(WARNING "python.test_ruby is disabled: Ruby or its FFI (Debian: ruby-ffi) is missing")
    set_tests_properties(python.test_ruby PROPERTIES DISABLED ON)
endif()

# Never built: it lists every header and the consumers in compile_commands.json, for clang-tidy.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/*.hpp")
# These two replace compat/litecore.hpp, and cpp/litecore_host.cpp has them.
list(FILTER headers EXCLUDE REGEX "/compat/litecore/(actor|batcher)")
list(TRANSFORM headers REPLACE "(.+)" "#include \"\\1\"")
list(JOIN headers "\n" includes)
file(CONFIGURE OUTPUT all_headers.cpp CONTENT "@includes@\n" @ONLY)
add_library(lint_only OBJECT EXCLUDE_FROM_ALL
    "${CMAKE_CURRENT_BINARY_DIR}/all_headers.cpp"
    packaging/consumer/counter.c
    packaging/consumer/counter.cpp
    packaging/extension/doubler.cpp)
set_target_properties(lint_only PROPERTIES CXX_STANDARD 20)
target_link_libraries(lint_only PRIVATE actorrt::actorrt)

# Cargo compiles the shim, in the compiler's default dialect.
add_library(lint_only_shim OBJECT EXCLUDE_FROM_ALL ../bindings/python/src/shim.c)
set_target_properties(lint_only_shim PROPERTIES C_STANDARD 17 C_EXTENSIONS ON)
target_compile_options(lint_only_shim PRIVATE -Wall -Wextra -Werror)
