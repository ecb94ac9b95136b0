// C++20: a function that returns a Future<T> may co_await any Future.
//
// It starts at once. In an actor it resumes as a message, and the actor takes others meanwhile.
#pragma once

#ifndef __cpp_impl_coroutine
#error "actorrt/coroutine.hpp needs C++20"
#endif

#include <actorrt/actorrt.hpp>

#include <coroutine>
#include <exception>
#include <type_traits>
#include <utility>

namespace actorrt {
namespace detail {

class CoroutineBase {
public:
    CoroutineBase() { check(actorrt_call_keep(_call.out())); }

    std::suspend_never initial_suspend() const noexcept { return {}; }

    /// The answer goes out only now, when the locals are gone.
    std::suspend_never final_suspend() const noexcept {
        logExceptions("a coroutine", [this] { _channel.set(_result.handle(), _error.get()); });
        return {};
    }

    void unhandled_exception() noexcept { _error = currentError(); }
    actorrt_promise* promise() const noexcept { return _channel.promise.get(); }

protected:
    /// Reference parameters and a lambda's captures live in the message that began this.
    Handle<actorrt_call> _call;
    Channel _channel;
    Value _result;
    Handle<actorrt_error> _error;
};

template <class T>
struct Coroutine : CoroutineBase {
    Future<T> get_return_object() { return Future<T>(std::move(_channel.future)); }
    void return_value(T result) { _result = encode<T>(std::move(result)); }
};

template <>
struct Coroutine<void> : CoroutineBase {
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
        if constexpr (std::is_base_of_v<CoroutineBase, P>)
            promise = coroutine.promise().promise();
        _coroutine = coroutine;
        // Outside an actor, another thread may have resumed and freed this by the time it returns.
        const auto status = actorrt_future_then(_future.handle(), promise, resume, this, nullptr);
        if (status != ACTORRT_OK)
            _interruption = errorOf(status);
        return status == ACTORRT_OK;
    }

    T await_resume() {
        if (_interruption.get())
            std::rethrow_exception(exceptionOf(_interruption.get()));
        return std::move(_future).get();
    }

private:
    static void resume(void* data, actorrt_value* /*value*/, actorrt_error* error) noexcept {
        auto& self = *static_cast<Awaiter*>(data);
        self._interruption = Handle<actorrt_error>::share(error);
        logExceptions("a coroutine", [coroutine = self._coroutine] { coroutine.resume(); });
    }

    Future<T> _future;
    std::coroutine_handle<> _coroutine;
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
    using promise_type = actorrt::detail::Coroutine<T>;
};
