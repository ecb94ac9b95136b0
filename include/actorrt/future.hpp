// Answers that come later.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/call.hpp>
#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/result.hpp>
#include <actorrt/detail/signature.hpp>
#include <actorrt/detail/under_construction.hpp>
#include <actorrt/duration.hpp>

#include <cstddef>
#include <exception>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace actorrt {

class ActorRef;

namespace detail {

template <class T>
using OrMonostate = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

/// Makes a Future<void> that is ready, and needs no handle for that.
struct Done {};

/// Both ends of a future, without their type.
struct Channel {
    Channel() { check(actorrt_promise_create(promise.out(), future.out())); }

    bool set(actorrt_value* value, actorrt_error* error) const {
        bool accepted = false;
        check(error ? actorrt_promise_set_error(promise.get(), error, &accepted)
                    : actorrt_promise_set_value(promise.get(), value, &accepted));
        return accepted;
    }

    // In this order, so that a future nobody took is gone before its promise could fail it.
    Handle<actorrt_promise> promise;
    Handle<actorrt_future> future;
};

/// Calls a C function whose last parameter is a new future.
template <class T, class Create, class... Args>
Future<T> makeFuture(Create create, Args... args) {
    Handle<actorrt_future> future;
    check(create(args..., future.out()));
    return Future<T>(std::move(future));
}

template <class T>
Future<T> settled(actorrt_value* value, actorrt_error* error) {
    Channel channel;
    channel.set(value, error);
    return Future<T>(std::move(channel.future));
}

/// With no `actor`, as whichever is running.
inline actorrt_status continueAs(actorrt_actor* actor, actorrt_future* future,
                                 actorrt_promise* promise, actorrt_continuation continuation,
                                 void* data, actorrt_callback drop) noexcept {
    return actor ? actorrt_future_then_as(future, actor, promise, continuation, data, drop)
                 : actorrt_future_then(future, promise, continuation, data, drop);
}

template <class T, class F>
struct Continuation;

/// A method of the running actor, as a function.
template <class Method, class Params = typename Signature<Method>::Params>
struct OwnMethod;
template <class Method, class... Params>
struct OwnMethod<Method, List<Params...>> {
    decltype(auto) operator()(Params... args) const {
        void* actor = nullptr;
        check(actorrt_actor_context(actorrt_actor_current(), ACTORRT_CONTEXT_CPP, &actor));
        return invokeOn(*static_cast<Actor*>(actor), method, std::forward<Params>(args)...);
    }

    Method method;
};

} // namespace detail

/// A result or an exception that comes later. Copies share it. A failure that nobody reads is
/// logged.
template <class T>
class Future {
    static_assert(!std::is_reference_v<T>,
                  "actorrt: a future's result is a value, not a reference");

public:
    /// Refers to nothing, until one is assigned to it.
    Future() noexcept = default;
    explicit Future(detail::Handle<actorrt_future> handle) noexcept : _handle(std::move(handle)) {}
    explicit Future(detail::Done /*tag*/) noexcept : _isDone(true) {
        static_assert(std::is_void_v<T>);
    }

    Future(const Future&) noexcept = default;
    Future(Future&& other) noexcept
        : _handle(std::move(other._handle)), _isDone(std::exchange(other._isDone, false)) {}
    Future& operator=(const Future&) noexcept = default;
    Future& operator=(Future&& other) noexcept {
        _handle = std::move(other._handle);
        _isDone = std::exchange(other._isDone, false);
        return *this;
    }
    ~Future() = default;

    /// Blocks, and returns the result or throws the exception. It can be called again, unless the
    /// result is move-only. After `timeout` it throws Timeout, and cancels nothing.
    T get(Duration timeout = Duration::forever()) const& {
        return detail::decode<T>(read(timeout));
    }

    T get(Duration timeout = Duration::forever()) && {
        const Value value = read(timeout);
        if constexpr (std::is_void_v<T> || std::is_trivially_copyable_v<T>) {
            return detail::decode<T>(value);
        } else {
            _handle = {};
            std::size_t references = 0;
            if (!value.isNil())
                actorrt_handle_reference_count(value.handle(), &references);
            return detail::decode<T>(value, references == 1);
        }
    }

    /// Blocks until it is ready, and reads nothing. False if `timeout` came first.
    bool wait(Duration timeout = Duration::forever()) const {
        return detail::inTime(actorrt_future_wait(handle(), timeout.nanoseconds()));
    }

    bool valid() const noexcept { return handle() != nullptr; }

    bool ready() const {
        bool isReady = _isDone;
        if (!isReady)
            detail::check(actorrt_future_is_ready(handle(), &isReady));
        return isReady;
    }

    /// True exactly when this prevented the result: get() then throws Cancelled. A queued call is
    /// dropped, a running one cannot be cancelled, and a suspended one resumes with Cancelled.
    /// It reaches the calls, tasks and takes that only this future waits for, and is false if one
    /// of them has just used up a tuple, a signal or a received value.
    bool cancel() const {
        bool prevented = false;
        detail::check(actorrt_future_cancel(handle(), &prevented));
        return prevented;
    }

    /// A future with this one's outcome, or else with Timeout after `timeout`. That holds no
    /// thread, and cancels the call unless something else waits for it. A call that holds a tuple,
    /// a signal or a received value is not cut off: its answer comes late instead.
    Future within(Duration timeout) const {
        return _isDone
                   ? *this
                   : detail::makeFuture<T>(actorrt_future_within, handle(), timeout.nanoseconds());
    }

    /// Runs `function` when this is ready: as a message of the calling actor, or of the one whose
    /// constructor this is, or else on the shared scheduler. It takes the result, and is skipped
    /// after a failure; or it takes a ready Future<T>, and always runs. Returns a future for what
    /// it returns or throws.
    template <class F>
    auto then(F function, detail::Caller caller = detail::Caller::get()) const {
        return continueAs(detail::actorUnderConstruction(caller).get(), std::move(function));
    }

    /// The same from any thread, as a message of `actor`: a pointer, a Retained or an ActorRef.
    /// `function` may be one of its methods.
    template <class Receiver, class F>
    auto then(const Receiver& actor, F function) const {
        detail::Handle<actorrt_actor> receiver;
        if constexpr (std::is_convertible_v<const Receiver&, const Actor*>) {
            if (!actor)
                throw Error(Status::InvalidArgument, "the actor of a then is null");
            receiver = detail::Handle<actorrt_actor>::share(actor->actorHandle());
        } else {
            static_assert(std::is_base_of_v<ActorRef, Receiver>,
                          "actorrt: then needs a pointer to an actor, a Retained or an ActorRef");
            receiver = actor.resolve();
        }
        if constexpr (std::is_member_function_pointer_v<F>) {
            return continueAs(receiver.get(), detail::OwnMethod<F>{function});
        } else {
            return continueAs(receiver.get(), std::move(function));
        }
    }

    /// For the C API. It is borrowed.
    actorrt_future* handle() const noexcept {
        return _isDone ? actorrt_future_nil() : _handle.get();
    }

private:
    /// With no `actor`, as whichever is running.
    template <class F>
    auto continueAs(actorrt_actor* actor, F function) const {
        using Continuation = detail::Continuation<T, F>;
        using Answer = detail::AnswerOf<typename Continuation::Result>;
        detail::requireOwnedResult<Answer,
                                   !detail::ownsNothing<T> || !detail::capturesNothingOwned<F>>();
        detail::Channel next;
        const actorrt_status status =
            detail::continueAs(actor, handle(), next.promise.get(), Continuation::run,
                               new Continuation{std::move(function), next.promise},
                               detail::deleteContext<Continuation>);
        if (status != ACTORRT_OK)
            next.set(nullptr, detail::errorOf(status).get());
        return Future<Answer>(std::move(next.future));
    }

    Value read(Duration timeout) const {
        if (_isDone)
            return {};
        detail::check(actorrt_future_wait(handle(), timeout.nanoseconds()));
        detail::Handle<actorrt_value> value;
        detail::Handle<actorrt_error> error;
        detail::check(actorrt_future_outcome(handle(), value.out(), error.out()));
        if (error.get())
            std::rethrow_exception(detail::exceptionOf(error.get()));
        return Value(std::move(value));
    }

    detail::Handle<actorrt_future> _handle;
    bool _isDone = false;
};

/// The writing end of a Future. Copies share it. The first answer wins, and if the last copy goes
/// without one, the future fails with Closed.
template <class T>
class Promise {
public:
    Future<T> future() const { return Future<T>(_channel.future); }

    /// False if the future was answered or cancelled first.
    template <class U = T, class = std::enable_if_t<!std::is_void_v<U>>>
    bool setValue(typename detail::Identity<U>::type result) const {
        return _channel.set(detail::encode<T>(std::move(result)).handle(), nullptr);
    }

    template <class U = T, class = std::enable_if_t<std::is_void_v<U>>>
    bool setValue() const {
        return _channel.set(nullptr, nullptr);
    }

    bool setException(const std::exception_ptr& exception) const {
        return _channel.set(nullptr, detail::errorOf(exception).get());
    }

    /// It is copied as an E. In a catch block, pass std::current_exception() instead.
    template <class E>
    bool setException(E exception) const {
        return setException(std::make_exception_ptr(std::move(exception)));
    }

private:
    detail::Channel _channel;
};

namespace detail {

/// Calls `function`, and passes its result on as `onValue(actorrt_value*)` or
/// `onFuture(actorrt_future*)`.
template <class F, class OnValue, class OnFuture>
void passResult(F&& function, OnValue&& onValue, OnFuture&& onFuture) {
    using Result = std::decay_t<decltype(function())>;
    if constexpr (std::is_void_v<Result>) {
        function();
        onValue(nullptr);
    } else if constexpr (isFuture<Result>) {
        check(onFuture(function().handle()));
    } else {
        onValue(encode<Result>(function()).handle());
    }
}

template <class T, class F>
struct Continuation {
    static constexpr bool takesResult = [] {
        if constexpr (std::is_void_v<T>) {
            return std::is_invocable_v<F&>;
        } else {
            return std::is_invocable_v<F&, T>;
        }
    }();

    using Argument = std::conditional_t<takesResult, OrMonostate<T>, Future<T>>;

    static decltype(auto) call(F& function, std::optional<Argument>& argument, actorrt_value* value,
                               actorrt_error* error) {
        if constexpr (!takesResult) {
            static_assert(
                std::is_invocable_v<F&, Future<T>>,
                "actorrt: then needs a function of the future's result, or of the future");
            return function(std::move(argument.emplace(settled<T>(value, error))));
        } else if constexpr (std::is_void_v<T>) {
            return function();
        } else {
            argument.emplace(decode<T>(Value(Handle<actorrt_value>::share(value))));
            return invokeKeepingTemporaries<F>(function, std::move(*argument));
        }
    }
    using Result = decltype(call(std::declval<F&>(), std::declval<std::optional<Argument>&>(),
                                 nullptr, nullptr));

    static void run(void* data, actorrt_value* value, actorrt_error* error) noexcept {
        auto& self = *static_cast<Continuation*>(data);
        actorrt_promise* promise = self.promise.get();
        if (error && takesResult) {
            actorrt_promise_set_error(promise, error, nullptr);
            return;
        }
        const auto answer = [&] {
            passResult([&]() -> Result { return call(self.function, self.argument, value, error); },
                       [&](actorrt_value* it) { actorrt_promise_set_value(promise, it, nullptr); },
                       [&](actorrt_future* it) { return actorrt_promise_set_future(promise, it); });
        };
        passException(answer,
                      [&](actorrt_error* it) { actorrt_promise_set_error(promise, it, nullptr); });
    }

    F function;
    Handle<actorrt_promise> promise;
    /// Kept here, since a coroutine may refer to it after it has suspended.
    std::optional<Argument> argument{};
};

template <class T, class Combine>
Future<T> combine(Combine combiner, const std::vector<actorrt_future*>& inputs) {
    return makeFuture<T>(combiner, inputs.data(), inputs.size());
}

template <class T>
std::vector<actorrt_future*> handlesOf(const std::vector<Future<T>>& futures) {
    std::vector<actorrt_future*> handles;
    handles.reserve(futures.size());
    for (const auto& future : futures)
        handles.push_back(future.handle());
    return handles;
}

} // namespace detail

/// All the results in order, or the first failure. Of Future<void>s it is a Future<void>.
template <class T>
auto whenAll(const std::vector<Future<T>>& futures) {
    using All = std::conditional_t<std::is_void_v<T>, void, std::vector<detail::OrMonostate<T>>>;
    return detail::combine<All>(std::is_void_v<T> ? actorrt_future_join : actorrt_future_when_all,
                                detail::handlesOf(futures));
}

/// A tuple of the results, with std::monostate for void.
template <class... Ts>
auto whenAll(const Future<Ts>&... futures) {
    using All = std::tuple<detail::OrMonostate<Ts>...>;
    return detail::combine<All>(actorrt_future_when_all, {futures.handle()...});
}

/// The index of the first to be ready, whether or not it failed. The others go on.
template <class T>
Future<std::size_t> whenAny(const std::vector<Future<T>>& futures) {
    return detail::combine<std::size_t>(actorrt_future_when_any, detail::handlesOf(futures));
}

template <class... Ts>
Future<std::size_t> whenAny(const Future<Ts>&... futures) {
    return detail::combine<std::size_t>(actorrt_future_when_any, {futures.handle()...});
}

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
