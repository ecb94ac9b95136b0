// The arguments of one publication, which all of a typed topic's subscribers read.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/call.hpp>
#include <actorrt/detail/routing_key.hpp>
#include <actorrt/detail/sending.hpp>

#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

template <class... Params, class... Args>
constexpr bool takesShared(List<Params...> /*params*/, List<Args...> /*args*/) {
    if constexpr (sizeof...(Params) == sizeof...(Args)) {
        return (std::is_convertible_v<const Args&, Params> && ...);
    } else {
        return false;
    }
}

/// A lasting copy of `method`, or null. Most of a topic's subscribers have the same one, and a copy
/// for each would be a cache miss for each.
template <class F>
F* sharedCopyOf([[maybe_unused]] const F& method) noexcept {
    if constexpr (std::is_member_function_pointer_v<F>) {
        static F first = method;
        return first == method ? &first : nullptr;
    } else {
        return nullptr;
    }
}

template <class... Args>
class Publication {
    static_assert(((!isTextView<Args> && !isSpan<Args> && !std::is_same_v<Args, const char*>) &&
                   ...),
                  "actorrt: a topic's arguments outlive the publish, so they cannot be views: use "
                  "a std::string or another type that owns its data");

    using Arguments = std::tuple<Args...>;

public:
    static constexpr const char tag[] = "a publication";

    /// Gives `use` the arguments as one value, and a key if a router needs it.
    template <class Use>
    static auto send(actorrt_topic* topic, const Use& use, Args&&... args) {
        bool isKeyed = false;
        actorrt_topic_is_keyed(topic, &isKeyed);
        const auto key = isKeyed ? firstKey(List<Args...>{}, args...) : std::nullopt;
        Handle<actorrt_value> whole;
        check(actorrt_value_create_opaque(tag, new Arguments(std::move(args)...),
                                          deleteContext<Arguments>, whole.out()));
        actorrt_value* const item = whole.get();
        actorrt_value* const keyItem = key ? key->handle() : nullptr;
        return use(&item, 1, key ? &keyItem : nullptr);
    }

    template <class F>
    static void run(void* method, void* actor, void* arguments) noexcept {
        constexpr bool fits = takesShared(ParamsOf<F, const Args&...>{}, List<Args...>{});
        static_assert(fits, "actorrt: a subscriber takes the topic's arguments, by value or by "
                            "const reference, since all the subscribers share them");
        if constexpr (fits) {
            Delivery<F> call{*static_cast<F*>(method), *static_cast<const Arguments*>(arguments)};
            runCall<Delivery<F>>(&call, actor);
        }
    }

private:
    template <class F>
    struct Delivery {
        decltype(auto) operator()(Actor& actor) const {
            const auto call = [&](const Args&... each) -> decltype(auto) {
                return invokeOn(actor, method, each...);
            };
            return std::apply(call, arguments);
        }

        F& method;
        const Arguments& arguments;
    };
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
