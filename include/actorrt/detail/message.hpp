// Builds a C++ object inside a reserved message.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/future.hpp>

#include <new>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

template <class Data>
void destroyData(void* data) noexcept {
    logExceptions("an argument's destructor", [&] { static_cast<Data*>(data)->~Data(); });
}

template <class Data, actorrt_run run>
inline constexpr actorrt_message_type messageType{
    sizeof(Data), alignof(Data), run,
    std::is_trivially_destructible_v<Data> ? nullptr : &destroyData<Data>};

/// The outputs of a reserve.
struct Reserved {
    actorrt_message* message;
    void* data;

    /// Returns the message, to be committed. If the constructor throws, it is abandoned.
    template <class Data, class... Args>
    actorrt_message* build(Args&&... args) const {
        try {
            ::new (data) Data(std::forward<Args>(args)...);
        } catch (...) {
            actorrt_message_abandon(message);
            throw;
        }
        return message;
    }
};

/// The future that a send gave, or else one for its refusal.
template <class T>
Future<T> sentOrRefused(actorrt_status status, Handle<actorrt_future> future) {
    return status == ACTORRT_OK ? Future<T>(std::move(future))
                                : settled<T>(nullptr, errorOf(status).get());
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
