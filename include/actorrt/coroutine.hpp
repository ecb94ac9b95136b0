// C++20: a function that returns a Future<T> may co_await any Future.
//
// It starts at once. In an actor it resumes as a message, and the actor takes others meanwhile.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#ifndef __cpp_impl_coroutine
#error "actorrt/coroutine.hpp needs C++20"
#endif

#include <actorrt/actorrt.hpp>

#include <coroutine>
#include <cstddef>
#include <exception>
#include <type_traits>
#include <utility>

namespace actorrt {
namespace detail {

class CoroutineBase {
public:
    CoroutineBase() : _outerActors(UnstartedActor::count()) {
        check(actorrt_call_keep(_call.out()));
    }

    /// It is given the coroutine's arguments, of which a method's object is the first.
    template <class First, class... Rest>
    explicit CoroutineBase(const First& first, const Rest&... /*rest*/) : CoroutineBase() {
        if constexpr (std::is_convertible_v<const First*, const Actor*>) {
            _self = RefCounting::actor(static_cast<const Actor&>(first));
        } else if constexpr (std::is_convertible_v<const First&, const Actor*>) {
            const Actor* actor = first;
            _self = actor ? RefCounting::actor(*actor) : nullptr;
        }
    }

    std::suspend_never initial_suspend() const noexcept { return {}; }

    /// The answer goes out only now, when the locals are gone.
    std::suspend_never final_suspend() const noexcept {
        logExceptions("a coroutine", [this] { _channel.set(_result.handle(), _error.get()); });
        return {};
    }

    void unhandled_exception() noexcept { _error = currentError(); }
    actorrt_promise* promise() const noexcept { return _channel.promise.get(); }

    /// Call just before it suspends. Gives the actor whose constructor has called it, if any.
    actorrt_actor* prepareToSuspend() noexcept {
        // No constructor spans a suspension, so those that this coroutine has run are done.
        const std::size_t outer = std::exchange(_outerActors, 0);
        for (std::size_t count = UnstartedActor::count(); count > outer; --count) {
            const UnstartedActor newest(0);
            startFromNew(newest.actor.get(), *static_cast<const RefCounted*>(newest.object));
        }
        for (std::size_t depth = 0; _self && depth < outer; ++depth) {
            if (UnstartedActor(depth).actor.get() == _self)
                return _self;
        }
        actorrt_actor* made = Construction::currentActor();
        // As for then: no other actor could be meant.
        if (outer == 1 && !_self && !made && !actorrt_actor_current())
            return UnstartedActor(0).actor.get();
        return made && _self && _self == actorrt_actor_current() ? nullptr : made;
    }

protected:
    /// Reference parameters and a lambda's captures live in the message that began this.
    Handle<actorrt_call> _call;
    Channel _channel;
    Value _result;
    Handle<actorrt_error> _error;

private:
    /// How many actors new was making when this began.
    std::size_t _outerActors;
    /// The actor that it is a method of, or takes first. It is only compared.
    actorrt_actor* _self = nullptr;
};

template <class T>
struct Coroutine : CoroutineBase {
    using CoroutineBase::CoroutineBase;
    Future<T> get_return_object() { return Future<T>(std::move(_channel.future)); }
    void return_value(T result) { _result = encode<T>(std::move(result)); }
};

template <>
struct Coroutine<void> : CoroutineBase {
    using CoroutineBase::CoroutineBase;
    Future<void> get_return_object() { return Future<void>(std::move(_channel.future)); }
    void return_void() const noexcept {}
};

template <class T>
class Awaiter {
public:
    explicit Awaiter(Future<T> future) noexcept : _future(std::move(future)) {}

    bool await_ready() const { return _future.ready(); }

    template <class P>
    bool await_suspend(std::coroutine_handle<P> coroutine) noexcept {
        actorrt_promise* promise = nullptr;
        actorrt_actor* actor = nullptr;
        if constexpr (std::is_base_of_v<CoroutineBase, P>) {
            promise = coroutine.promise().promise();
            actor = coroutine.promise().prepareToSuspend();
        }
        _coroutine = coroutine;
        // Outside an actor, another thread may have resumed and freed this by the time it returns.
        const auto status = continueAs(actor, _future.handle(), promise, resume, this, nullptr);
        if (status != ACTORRT_OK)
            _interruption = errorOf(status);
        return status == ACTORRT_OK;
    }

    T await_resume() {
        if (_interruption.get())
            std::rethrow_exception(exceptionOf(_interruption.get()));
        if (!_coroutine)
            return std::move(_future).get();
        return decode<T>(_value);
    }

private:
    static void resume(void* data, actorrt_value* value, actorrt_error* error) noexcept {
        auto& self = *static_cast<Awaiter*>(data);
        if (error)
            self._interruption = Handle<actorrt_error>::share(error);
        else if (value)
            self._value = Value(Handle<actorrt_value>::share(value));
        logExceptions("a coroutine", [coroutine = self._coroutine] { coroutine.resume(); });
    }

    Future<T> _future;
    /// Null unless it has suspended.
    std::coroutine_handle<> _coroutine;
    Value _value;
    Handle<actorrt_error> _interruption;
};

} // namespace detail

template <class T>
detail::Awaiter<T> operator co_await(Future<T> future) noexcept {
    return detail::Awaiter<T>(std::move(future));
}

} // namespace actorrt

template <class T, class... Args>
struct std::coroutine_traits<actorrt::Future<T>, Args...> {
    // Its parameters are destroyed before its future is read. The rest are the caller's.
    static_assert(!actorrt::detail::isView<T> ||
                      ((std::is_reference_v<Args> || actorrt::detail::ownsNothing<Args>) && ...),
                  "actorrt: the result is a view, which could outlive the coroutine's parameters: "
                  "return a std::string or another type that owns its data");
    using promise_type = actorrt::detail::Coroutine<T>;
};

#include <actorrt/detail/pop_macros.hpp>
