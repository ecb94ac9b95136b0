# Defines actorrt_python, which stages an importable package in <build>/python/actorrt.

set(binding_dir "${PROJECT_SOURCE_DIR}/bindings/python")
set(staged "${PROJECT_BINARY_DIR}/python/actorrt")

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

# Links, so that an edit shows without a build.
file(GLOB stale "${staged}/*.py" "${staged}/*.pyi")
file(REMOVE "${staged}/py.typed" ${stale})
file(MAKE_DIRECTORY "${staged}/lib")
file(GLOB sources CONFIGURE_DEPENDS "${binding_dir}/actorrt/*.py" "${binding_dir}/actorrt/*.pyi")
foreach(source IN LISTS sources ITEMS
        "${binding_dir}/actorrt/py.typed" "${PROJECT_SOURCE_DIR}/include")
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK "${source}" "${staged}/${name}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${actorrt_lib_dir}/libactorrt.so.1" "${staged}/lib/libactorrt.so.1" SYMBOLIC)

# ACTORRT_LIB_DIR is cargo's own copy, whose path is the same in every build that shares it.
add_custom_target(actorrt_python ALL
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS
        "ACTORRT_LIB_DIR=${ACTORRT_CARGO_TARGET_DIR}/release"
        "${interpreter}" PYO3_BUILD_EXTENSION_MODULE=1
        "${ACTORRT_CARGO}" build --release --locked --target-dir "${target_dir}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different
        "${target_dir}/release/libactorrt_native.so" "${module}"
    BYPRODUCTS "${module}"
    WORKING_DIRECTORY "${binding_dir}"
    COMMENT "Building actorrt._native with cargo"
    USES_TERMINAL VERBATIM)
add_dependencies(actorrt_python actorrt_cargo)
