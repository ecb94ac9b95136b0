// The C++ side of the tests of Python and C++ in one process.

#include <actorrt/actorrt.hpp>

#include <dlfcn.h>

#include <chrono>
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

using namespace std::chrono_literals;
using actorrt::ActorRef;
using actorrt::Future;
using actorrt::Value;

namespace {

constexpr auto patience = 30s;

/// The status, the type's name and the message of what `action` throws.
template <class F>
std::vector<std::string> errorOf(F action) {
    try {
        action();
    } catch (const actorrt::Error& error) {
        return {actorrt::statusName(error.status()), error.typeName(), error.what()};
    }
    return {};
}

class Native : public actorrt::Actor {
public:
    explicit Native(actorrt::OnError onError = actorrt::OnError::Resume)
        : Actor("native", {{}, 0, onError}) {
        expose("echo", [](const Value& value) { return value; });
        expose("kind", [](const Value& value) { return static_cast<int>(value.kind()); });
        expose("add", [](int a, int b) { return a + b; });
        expose("count", [this] { return ++_count; });
        expose("fail", [](const std::string& message) { throw std::out_of_range(message); });
        expose("sample", [] {
            return Value::list(nullptr, true, -7, 0.5, "é", std::vector<std::byte>{std::byte{255}},
                               std::map<std::string, int>{{"one", 1}});
        });
        expose("seal", [](int number) { return Value::opaque(number); });
        expose("unseal", [](const Value& value) { return value.asOpaque<int>(); });
        expose("keep", [this](const Value& value) { _kept = value; });
        expose("publish", [](const std::string& name, const Value& value) {
            actorrt::topic(name).publish(value);
        });
        expose("kept", [this] { return _kept; });
        exposeCalls();
        exposeLifecycle();
        exposeSpaces();
    }

private:
    void exposeCalls() {
        expose("call", [](const ActorRef& actor, const std::string& method, const Value& value) {
            return actor.ask(method, value);
        });
        expose("call_named",
               [](const std::string& name, const std::string& method, const Value& value) {
                   return actorrt::lookup(name).ask(method, value);
               });
        expose("notify", [](const ActorRef& actor, const std::string& method, const Value& value) {
            return std::string(actorrt::statusName(actor.tell(method, value)));
        });
        expose("error_of",
               [](const ActorRef& actor, const std::string& method, const Value& value) {
                   return errorOf([&] { actor.ask(method, value).get(patience); });
               });
        expose("send", [](const ActorRef& actor, const Value& value) { send(actor, value); });
        expose("receive", [] { return actorrt::receive(patience); });
    }

    void exposeLifecycle() {
        const auto make = [] { return actorrt::makeRetained<Native>(actorrt::OnError::Stop); };
        expose("spawn", [make] { return ActorRef(make()); });
        expose("supervised", [this, make] { return _supervisor.supervise(make); });
        expose("router", [](const std::vector<ActorRef>& workers) {
            return ActorRef(actorrt::Router(workers));
        });
        expose("end_of", [](const ActorRef& actor) {
            return errorOf([&] { actorrt::monitor(actor).get(patience); });
        });
    }

    void exposeSpaces() {
        using actorrt::formal;
        expose("open_stack",
               [](const std::string& name) { registerSpace(name, actorrt::StackSpace()); });
        expose("fill", [](const std::string& name, int count) {
            const actorrt::Space space = actorrt::lookupSpace(name);
            for (int i = 0; i < count; ++i)
                space.put("job", i);
            space.close();
        });
        expose("drain", [](const std::string& name, int count) {
            const actorrt::Space space = actorrt::lookupSpace(name);
            std::vector<int> jobs(static_cast<std::size_t>(count));
            for (int& job : jobs)
                job = space.get("job", formal<int>)[1].as<int>();
            return jobs;
        });
        expose("put", [](const actorrt::Space& space, const Value& field) { space.put(field); });
        expose("take", [](const actorrt::Space& space, const Value& field) {
            return space.getAsync(field);
        });
        expose("take_int",
               [](const actorrt::Space& space) { return space.get(formal<int>)[0].as<int>(); });
        expose("move", [](const actorrt::Space& from, const actorrt::Space& to) {
            to.put(from.get(actorrt::anyField));
        });
    }

    int _count = 0;
    Value _kept;
    actorrt::Supervisor _supervisor;
};

template <class Signature>
Signature* find(void* library, const char* name) {
    return reinterpret_cast<Signature*>(dlsym(library, name));
}

} // namespace

extern "C" {

void register_native() {
    actorrt::registerActor("native", actorrt::makeRetained<Native>());
}

/// Starts a thread that calls the actor named "python" until the process ends.
void call_forever() {
    std::thread([python = actorrt::lookup("python")] {
        for (;;) {
            python.tell("echo", 1);
            if (!errorOf([&] { python.ask("echo", python).get(); }).empty())
                std::this_thread::sleep_for(100us);
        }
    }).detach();
}

/// Has native workers do all that involves Python: drop its object, log, and call its actor.
/// Returns whether they then still answer.
bool work_beside_python() {
    const ActorRef native = actorrt::lookup("native");
    const auto failure = errorOf([&] {
        native.ask("keep", nullptr).get(patience);
        native.tell("fail", "logged without the GIL");
        native.ask("notify", actorrt::lookup("python"), "echo", 1).get(patience);
        for (int i = 0; i < 1000; ++i)
            native.ask("count").get(patience);
    });
    return failure.empty();
}

/// Prints how a call to the actor named "python" ends, and what a native one answers.
void report_on_actors() {
    const auto failure = errorOf([] { actorrt::lookup("native").ask("kept").get(patience); });
    if (!failure.empty()) {
        std::cout << "native: " << failure[0] << "\n";
        return;
    }
    const ActorRef native = actorrt::lookup("native");
    const auto python = native.ask("kept").get(patience).as<std::vector<Value>>()[0].as<ActorRef>();
    std::cout << "python: " << errorOf([&] { python.ask("echo", 1).get(patience); }).at(0) << "\n";
    // That drops Python's objects, with no interpreter to give them to.
    native.ask("keep", nullptr).get(patience);
    std::cout << "native: " << native.ask("add", 40, 2).get(patience).as<int>() << "\n";
}

/// The `main` of a program that embeds Python: <libpython> <source>.
int embed_python(char** arguments) {
    void* python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
    if (!python)
        return 2;
    register_native();
    find<void()>(python, "Py_Initialize")();
    if (find<int(const char*)>(python, "PyRun_SimpleString")(arguments[2]) != 0 ||
        find<int()>(python, "Py_FinalizeEx")() != 0)
        return 3;
    report_on_actors();
    actorrt::writeLog(actorrt::LogLevel::Warning, "Python has gone");
    std::cout << "shutdown: " << actorrt::shutdown(patience) << "\n";
    return 0;
}

} // extern "C"
