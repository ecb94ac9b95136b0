# Defines actorrt::actorrt and actorrt::static. The build tree and the installed package both call
# this, so the targets are the same in each. Further arguments go to add_library.
function(_actorrt_import_targets include_dir lib_dir)
    add_library(actorrt::actorrt SHARED IMPORTED ${ARGN})
    set_target_properties(actorrt::actorrt PROPERTIES
        IMPORTED_LOCATION "${lib_dir}/libactorrt.so.1"
        IMPORTED_SONAME libactorrt.so.1)

    # Rust's standard library needs these: see `rustc --print native-static-libs`.
    add_library(actorrt::static STATIC IMPORTED ${ARGN})
    set_target_properties(actorrt::static PROPERTIES
        IMPORTED_LOCATION "${lib_dir}/libactorrt.a"
        INTERFACE_LINK_LIBRARIES "-lutil;-lrt;-lpthread;-lm;-ldl")

    # Without the condition, a C-only directory fails to configure if another one enables C++.
    set_target_properties(actorrt::actorrt actorrt::static PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${include_dir}"
        INTERFACE_COMPILE_FEATURES "$<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>")
endfunction()
