// What library.cpp shares with program.cpp. Both hide all other symbols.
#pragma once

#include <actorrt/actorrt.hpp>

struct Shared {
    int number;
};

class __attribute__((visibility("default"))) Exported : public actorrt::Actor {
public:
    Exported();
    ~Exported() override;

    actorrt::Future<bool> loaded;
};

/// Puts an opaque value of each of its types, after the type's name.
__attribute__((visibility("default"))) void putAll(const actorrt::Space& space);
