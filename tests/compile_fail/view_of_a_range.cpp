// error: actorrt: the result is a view
#include <actorrt/actorrt.hpp>

/// As std::ranges::ref_view and the adaptors over it are, which C++17 lacks.
struct Filtered {
    const int* begin() const;
    const std::vector<int>& base() const;
};

struct Sieve : actorrt::Actor {
    auto odd(const std::vector<int>& numbers) { return ask(&Sieve::_odd, numbers); }
    Filtered _odd(const std::vector<int>& numbers);
};
