# Sets actorrt_VERSION, and defines actorrt_cargo, which puts the libraries in actorrt_lib_dir.

find_program(ACTORRT_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin"
    DOC "The cargo that builds actorrt")
if(NOT ACTORRT_CARGO)
    message(FATAL_ERROR "actorrt is written in Rust, and cargo was not found. "
        "Install Rust (https://rustup.rs), or pass -DACTORRT_CARGO=/path/to/cargo.")
endif()

# A cross or a conda toolchain has them only under the names that CMake has found.
set(CMAKE_LD "${CMAKE_LINKER}")
set(binutils)
foreach(tool NM LD OBJCOPY AR)
    string(TOLOWER ${tool} name)
    find_program(ACTORRT_${tool} NAMES ${name}.bfd ${name} ${CMAKE_${tool}}
        DOC "The GNU ${name} that makes libactorrt.a")
    if(NOT ACTORRT_${tool})
        message(FATAL_ERROR "actorrt makes its static library with GNU binutils, and ${name} was not "
            "found. Install binutils, or pass -DACTORRT_${tool}=/path/to/${name}.")
    endif()
    list(APPEND binutils "-D${tool}=${ACTORRT_${tool}}")
endforeach()

set(ACTORRT_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo"
    CACHE PATH "Where cargo builds actorrt. Builds of the same source tree can share it")
set(ACTORRT_CARGO_PROFILE release
    CACHE STRING "release, or quick for a slower library that takes less time to build")
set(actorrt_cargo_output "${ACTORRT_CARGO_TARGET_DIR}/${ACTORRT_CARGO_PROFILE}")

set(manifest_path "${PROJECT_SOURCE_DIR}/Cargo.toml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${manifest_path}")
file(READ "${manifest_path}" manifest)
if(NOT manifest MATCHES "\\[workspace\\.package\\](\n[^[\n][^\n]*|\n)*\nversion *= *\"([0-9.]+)")
    message(FATAL_ERROR "${manifest_path} has no version under [workspace.package]")
endif()
set(actorrt_VERSION "${CMAKE_MATCH_2}")

set(actorrt_lib_dir "${PROJECT_BINARY_DIR}/lib")
file(MAKE_DIRECTORY "${actorrt_lib_dir}")
file(CREATE_LINK libactorrt.so.1 "${actorrt_lib_dir}/libactorrt.so" SYMBOLIC)

set(features)
if(ACTORRT_TLS)
    list(APPEND features --features tls)
endif()

# Only cargo knows what is stale, so it always runs. The copies keep their timestamps unless they
# change, so nothing relinks needlessly. MAKEFLAGS would name a job server that cargo can't reach.
add_custom_target(actorrt_cargo ALL
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS
        "${ACTORRT_CARGO}" build --package actorrt-ffi --profile ${ACTORRT_CARGO_PROFILE} --locked
        --no-default-features ${features} --target-dir "${ACTORRT_CARGO_TARGET_DIR}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different
        "${actorrt_cargo_output}/libactorrt.so" "${actorrt_lib_dir}/libactorrt.so.1"
    COMMAND "${CMAKE_COMMAND}" ${binutils}
        "-DARCHIVE=${actorrt_cargo_output}/libactorrt.a"
        "-DSHARED=${actorrt_cargo_output}/libactorrt.so"
        "-DOUTPUT=${actorrt_lib_dir}/libactorrt.a"
        -P "${PROJECT_SOURCE_DIR}/cmake/seal_archive.cmake"
    BYPRODUCTS "${actorrt_lib_dir}/libactorrt.so.1" "${actorrt_lib_dir}/libactorrt.a"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building libactorrt with cargo"
    USES_TERMINAL VERBATIM)
