// What the tests of tuple spaces share.
#pragma once

#include "waiting_support.hpp"

#include <optional>

inline std::vector<actorrt::Space> oneOfEachStrategy(std::size_t capacity = 0) {
    using namespace actorrt;
    return {SequentialSpace(capacity), QueueSpace(capacity), StackSpace(capacity),
            PileSpace(capacity), RandomSpace(capacity)};
}

/// The last field of a tuple, or -1 for a miss.
inline int numberOf(const std::optional<actorrt::Tuple>& tuple) {
    return tuple ? (*tuple)[tuple->size() - 1].as<int>() : -1;
}

inline int numberOf(const actorrt::Future<actorrt::Tuple>& tuple) {
    return numberOf(tuple.get(patience));
}

/// The last fields, with spaces between them.
inline std::string numbersOf(const std::vector<actorrt::Tuple>& tuples) {
    std::string text;
    for (const actorrt::Tuple& tuple : tuples)
        text += (text.empty() ? "" : " ") + std::to_string(numberOf(tuple));
    return text;
}

/// Adds enough tuples, of five fields, that look-ups use an index.
inline void makeIndexed(const actorrt::Space& space) {
    for (int i = 0; i < 100; ++i)
        CHECK_OK(space.put("padding", i, i, i, i));
}
