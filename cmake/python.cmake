# Defines actorrt_python, which stages an importable package in <build>/python/actorrt, and the
# install component "python", which is the wheel's content.

include(cmake/package.cmake)

set(binding_dir "${PROJECT_SOURCE_DIR}/bindings/python")
set(staged "${PROJECT_BINARY_DIR}/python/actorrt")
set(wheel_only COMPONENT python EXCLUDE_FROM_ALL)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
execute_process(
    COMMAND "${Python3_EXECUTABLE}" -c
        "import sysconfig; print(sysconfig.get_config_var('Py_GIL_DISABLED') or 0)"
    OUTPUT_VARIABLE free_threaded OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(free_threaded)
    set(abi "${Python3_SOABI}")
    set(interpreter "PYO3_PYTHON=${Python3_EXECUTABLE}")
else()
    # The stable ABI is the same for every interpreter, so naming one would only cause rebuilds.
    set(abi abi3)
    set(interpreter PYO3_NO_PYTHON=1)
endif()
set(module "${staged}/_native.${abi}.so")
set(target_dir "${ACTORRT_CARGO_TARGET_DIR}/python-${abi}")

# Puts a file or a directory in the package. The staged one is a link, so an edit needs no build.
function(add_to_package source name)
    cmake_path(GET name PARENT_PATH directory)
    file(MAKE_DIRECTORY "${staged}/${directory}")
    if(NOT IS_SYMLINK "${staged}/${name}")
        file(CREATE_LINK "${source}" "${staged}/${name}" SYMBOLIC)
    endif()
    if(IS_DIRECTORY "${source}")
        install(DIRECTORY "${source}/" DESTINATION "actorrt/${name}" ${wheel_only})
    else()
        install(FILES "${source}" DESTINATION "actorrt/${directory}" ${wheel_only})
    endif()
endfunction()

# Links whose source has been deleted.
file(GLOB_RECURSE links "${staged}/*.py" "${staged}/*.pyi")
foreach(link IN LISTS links)
    if(NOT EXISTS "${link}")
        file(REMOVE "${link}")
    endif()
endforeach()

set(source_dir "${binding_dir}/actorrt")
file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE "${source_dir}"
    "${source_dir}/*.py" "${source_dir}/*.pyi")
foreach(name IN LISTS names ITEMS py.typed)
    add_to_package("${source_dir}/${name}" "${name}")
endforeach()
add_to_package("${PROJECT_SOURCE_DIR}/include" include)
add_to_package("${actorrt_lib_dir}/libactorrt.so.1" lib/libactorrt.so.1)
install(PROGRAMS "${module}" DESTINATION actorrt ${wheel_only})

# So that pytest finds the staged package's fixture, as it does an installed one's.
file(STRINGS "${PROJECT_SOURCE_DIR}/pyproject.toml" plugin REGEX "_pytest_plugin")
string(REPLACE "\"" "" plugin "${plugin}")
set(metadata "${PROJECT_BINARY_DIR}/python/actorrt.dist-info")
file(CONFIGURE OUTPUT "${metadata}/METADATA" CONTENT "Name: actorrt\nVersion: ${actorrt_VERSION}\n")
file(CONFIGURE OUTPUT "${metadata}/entry_points.txt" CONTENT "[pytest11]\n${plugin}\n")

# A wheel can't hold a link, and a copy could be loaded as a second runtime: hence a linker script.
# A static library would be a second runtime too.
set(generated "${PROJECT_BINARY_DIR}/python-package")
file(CONFIGURE OUTPUT "${generated}/libactorrt.so" CONTENT "INPUT(libactorrt.so.1)\n")
add_to_package("${generated}/libactorrt.so" lib/libactorrt.so)
actorrt_write_package("${generated}/cmake" include lib SHARED_ONLY)
add_to_package("${generated}/cmake" lib/cmake/actorrt)

# ACTORRT_LIB_DIR is cargo's own copy, whose path is the same in every build that shares it.
add_custom_target(actorrt_python ALL
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS
        "ACTORRT_LIB_DIR=${actorrt_cargo_output}"
        "CC=${CMAKE_C_COMPILER}" "${interpreter}" PYO3_BUILD_EXTENSION_MODULE=1
        "${ACTORRT_CARGO}" build --profile ${ACTORRT_CARGO_PROFILE} --locked
        --target-dir "${target_dir}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different
        "${target_dir}/${ACTORRT_CARGO_PROFILE}/libactorrt_native.so" "${module}"
    BYPRODUCTS "${module}"
    WORKING_DIRECTORY "${binding_dir}"
    COMMENT "Building actorrt._native with cargo"
    USES_TERMINAL VERBATIM)
add_dependencies(actorrt_python actorrt_cargo)
