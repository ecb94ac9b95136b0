# Defines actorrt::actorrt and, unless given SHARED_ONLY, actorrt::static. The build tree and the
# installed packages all call this, so the targets are the same in each. Other arguments go to
# add_library.
function(_actorrt_import_targets include_dir lib_dir)
    cmake_parse_arguments(PARSE_ARGV 2 arg SHARED_ONLY "" "")

    set(targets actorrt::actorrt)
    add_library(actorrt::actorrt SHARED IMPORTED ${arg_UNPARSED_ARGUMENTS})
    set_target_properties(actorrt::actorrt PROPERTIES
        IMPORTED_LOCATION "${lib_dir}/libactorrt.so.1"
        IMPORTED_SONAME libactorrt.so.1)

    if(NOT arg_SHARED_ONLY)
        list(APPEND targets actorrt::static)
        # Rust's standard library needs these: see `rustc --print native-static-libs`. Our threads
        # and exit handlers outlive any `dlclose`, so a module that holds them stays loaded.
        add_library(actorrt::static STATIC IMPORTED ${arg_UNPARSED_ARGUMENTS})
        set_target_properties(actorrt::static PROPERTIES
            IMPORTED_LOCATION "${lib_dir}/libactorrt.a"
            INTERFACE_LINK_LIBRARIES "-lutil;-lrt;-lpthread;-lm;-ldl;-Wl,-z,nodelete")
    endif()

    # Without the condition, a C-only directory fails to configure if another one enables C++.
    set_target_properties(${targets} PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${include_dir}"
        INTERFACE_COMPILE_FEATURES "$<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>")
endfunction()
