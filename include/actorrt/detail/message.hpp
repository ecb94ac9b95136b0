// Builds a C++ object inside a reserved message, and commits the message.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/future.hpp>
#include <actorrt/timer.hpp>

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

/// The outputs of a C function that reserves a message.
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

/// A message that is built and must be committed once, or else the status that refused it.
struct Draft {
    Status commit() const {
        return static_cast<Status>(status == ACTORRT_OK ? actorrt_message_commit(message) : status);
    }

    /// `commitWith` is a C function that gives a future. A refusal gives one that has failed.
    template <class T, auto commitWith>
    Future<T> commitForFuture() const {
        Handle<actorrt_future> future;
        const actorrt_status result =
            status == ACTORRT_OK ? commitWith(message, future.out()) : status;
        return result == ACTORRT_OK ? Future<T>(std::move(future))
                                    : settled<T>(nullptr, errorOf(result).get());
    }

    Future<void> commitAsync() const {
        actorrt_future* sent = nullptr;
        const actorrt_status result =
            status == ACTORRT_OK ? actorrt_message_commit_async(message, &sent) : status;
        if (result == ACTORRT_OK && !sent)
            return Future<void>(Done{});
        return futureOf(result, sent);
    }

    /// Out of line, so that a send within the bound stays small.
    [[gnu::noinline]] static Future<void> futureOf(actorrt_status result, actorrt_future* sent) {
        Handle<actorrt_future> future;
        *future.out() = sent;
        return result == ACTORRT_OK ? Future<void>(std::move(future))
                                    : settled<void>(nullptr, errorOf(result).get());
    }

    /// `commitWith` is a C function that sets a timer. A refusal throws.
    template <auto commitWith>
    Timer commitForTimer(Duration time) const {
        Handle<actorrt_timer> timer;
        const actorrt_status result =
            status == ACTORRT_OK ? commitWith(message, time.nanoseconds(), timer.out()) : status;
        // An actor that renews its timer while it stops has done nothing wrong.
        if (result != ACTORRT_CLOSED)
            check(result);
        return Timer(std::move(timer));
    }

    Timer commitAfter(Duration delay) const {
        return commitForTimer<actorrt_message_commit_after>(delay);
    }
    Timer commitEvery(Duration period) const {
        return commitForTimer<actorrt_message_commit_every>(period);
    }

    actorrt_status status;
    actorrt_message* message;
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
