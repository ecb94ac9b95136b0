// What can be sent, and what a message keeps of its arguments.
#include "support.hpp"

#include <array>
#include <numeric>
#include <string_view>

using namespace actorrt;

namespace {

const std::string longText = "too long to fit inside a small string";

struct Resource : RefCounted {};

struct Receiver : OpenActor {
    void byValue(std::string text) { journal.add(text); }
    void byReference(const std::string& text) { journal.add(text); }
    void byRvalue(std::string&& text) { journal.add(std::string(std::move(text))); }
    void byView(std::string_view text) { journal.add(std::string(text)); }
    void append(std::string& text) { journal.add(text += '!'); }
    void keep(Retained<Resource> resource) { kept = std::move(resource); }
    void keepCopy(const Retained<Resource>& resource) { kept = resource; }
    void own(std::unique_ptr<int> number) { journal.add(std::to_string(*number)); }
    void mixed(int whole, double real, int other, char letter) {
        journal.add(std::to_string(whole + other) + letter + std::to_string(real));
    }

    Journal journal;
    Retained<Resource> kept;
};

/// Checks what a receiver records, if `send` returns before any of its messages runs.
void checkReceived(const std::function<void(Receiver&)>& send, const std::string& expected) {
    const auto receiver = makeRetained<Receiver>();
    const Latch gate = receiver->hold();
    send(*receiver);
    gate.open();
    receiver->waitTillCaughtUp();
    CHECK_TEXT(receiver->journal.text(), expected);
}

struct CopyCounter {
    CopyCounter() = default;
    CopyCounter(const CopyCounter& other) : copies(other.copies + 1) {}
    CopyCounter(CopyCounter&&) noexcept = default;
    int copies = 0;
};

template <std::size_t size>
void checkSize(OpenActor& actor) {
    using Bytes = std::array<unsigned char, size>;
    const auto bytes = std::make_shared<Bytes>();
    std::iota(bytes->begin(), bytes->end(), static_cast<unsigned char>(size));
    for (int i = 0; i < 20; ++i)
        CHECK_OK(actor.enqueue([bytes](const Bytes& copy) { CHECK(copy == *bytes); }, *bytes));
}

template <std::size_t alignment>
void checkAlignment(OpenActor& actor) {
    struct alignas(alignment) Aligned {
        int value;
    };
    const auto check = [](const Aligned& aligned) {
        // Through a volatile, or the compiler would take the alignment for granted.
        const volatile auto address = reinterpret_cast<std::uintptr_t>(&aligned);
        CHECK_EQ(address % alignment, 0);
        CHECK_EQ(aligned.value, 7);
    };
    for (int i = 0; i < 20; ++i)
        CHECK_OK(actor.enqueue(check, Aligned{7}));
}

} // namespace

TEST(a_c_string_becomes_a_string_before_enqueue_returns) {
    const auto send = [](Receiver& receiver) {
        char buffer[] = "one";
        const char* pointer = buffer;
        receiver.enqueue(&Receiver::byValue, pointer);
        receiver.enqueue(&Receiver::byReference, buffer);
        receiver.enqueue(&Receiver::byRvalue, pointer);
        receiver.enqueue(&Receiver::byValue, "literal");
        buffer[0] = 'X';
    };
    checkReceived(send, "one, one, one, literal");
}

TEST(a_const_reference_parameter_gets_its_own_copy) {
    const auto send = [](Receiver& receiver) {
        std::string text = longText;
        receiver.enqueue(&Receiver::byReference, text);
        CHECK_TEXT(text, longText);
        text[0] = 'X';
    };
    checkReceived(send, longText);
}

TEST(a_string_view_parameter_gets_its_own_text) {
    const auto send = [](Receiver& receiver) {
        std::string text = "one two";
        receiver.enqueue(&Receiver::byView, std::string_view(text).substr(0, 3));
        receiver.enqueue(&Receiver::byView, text.c_str());
        receiver.enqueue(&Receiver::byView, text);
        text[0] = 'X';
    };
    checkReceived(send, "one, one two, one two");
}

TEST(a_mutable_reference_is_a_copy_unless_it_is_a_std_ref) {
    std::string copied = "copied", shared = "shared", read = "early";
    const auto send = [&](Receiver& receiver) {
        receiver.enqueue(&Receiver::append, copied);
        receiver.enqueue(&Receiver::append, std::ref(shared));
        receiver.enqueue(&Receiver::byReference, std::cref(read));
        receiver.enqueue(&Receiver::byValue, std::ref(read));
        read = "late";
    };
    checkReceived(send, "copied!, shared!, late, early");
    CHECK_TEXT(copied, "copied");
    CHECK_TEXT(shared, "shared!");
}

TEST(a_pointer_is_retained_before_enqueue_returns) {
    const auto receiver = makeRetained<Receiver>();
    const auto resource = makeRetained<Resource>();
    const Latch gate = receiver->hold();
    receiver->enqueue(&Receiver::keep, resource.get());
    receiver->enqueue(&Receiver::keepCopy, resource.get());
    CHECK_EQ(resource->refCount(), 3);
    receiver->enqueue(&Receiver::keep, nullptr);
    gate.open();
    receiver->waitTillCaughtUp();
    CHECK_EQ(resource->refCount(), 1);
}

TEST(numbers_convert_to_their_parameters_types) {
    checkReceived([](Receiver& it) { it.enqueue(&Receiver::mixed, short{1}, 2, 3L, 'x'); },
                  "4x2.000000");
}

TEST(a_move_only_argument_arrives) {
    checkReceived([](Receiver& it) { it.enqueue(&Receiver::own, std::make_unique<int>(5)); }, "5");
}

TEST(an_lvalue_is_copied_once_and_an_rvalue_never) {
    const auto actor = spawn();
    const auto byValue = [](CopyCounter it, int copies) { CHECK_EQ(it.copies, copies); };
    const auto byReference = [](const CopyCounter& it, int copies) { CHECK_EQ(it.copies, copies); };
    CopyCounter lvalue;
    actor->enqueue(byValue, lvalue, 1);
    actor->enqueue(byReference, lvalue, 1);
    actor->enqueue(byValue, CopyCounter(), 0);
    actor->enqueue(byReference, CopyCounter(), 0);
}

TEST(arguments_of_any_size_arrive_whole) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    checkSize<1>(*actor);
    checkSize<100>(*actor);
    checkSize<1000>(*actor);
    checkSize<300000>(*actor);
    gate.open();
}

TEST(over_aligned_arguments_are_aligned) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    checkAlignment<16>(*actor);
    checkAlignment<32>(*actor);
    checkAlignment<128>(*actor);
    checkAlignment<4096>(*actor);
    gate.open();
}

TEST(arguments_are_destroyed_before_the_next_message) {
    const auto actor = spawn();
    const Token token = makeToken();
    const Latch gate = actor->hold();
    actor->enqueue([](const Token& /*token*/) {}, token);
    CHECK(!isReturned(token));
    actor->enqueue([&] { CHECK(isReturned(token)); });
    gate.open();
    actor->waitTillCaughtUp();
}

TEST(a_copy_that_throws_sends_nothing_and_gives_back_its_room) {
    struct Fragile {
        Fragile() = default;
        Fragile(const Fragile& /*other*/) { throw Error(Status::Cancelled, "no copy"); }
    };
    const auto actor = spawn("", withCapacity(1));
    const auto method = [](const Token& /*token*/, const Fragile& /*fragile*/) { mustNotRun(); };
    const Token token = makeToken();
    const Fragile fragile;
    CHECK_THROWS(Status::Cancelled, actor->enqueue(method, token, fragile));
    CHECK_THROWS(Status::Cancelled, actor->enqueueAfter(1ms, method, token, fragile));
    CHECK(isReturned(token));
    CHECK_EQ(actor->eventCount(), 0);
    CHECK_OK(actor->tryEnqueue(doNothing));
}

TEST(a_conversion_may_send_to_the_same_actor) {
    struct Chatty {
        Chatty(Receiver* receiver) { receiver->enqueue(&Receiver::byValue, "inner"); }
    };
    const auto send = [](Receiver& receiver) {
        receiver.enqueue([&](Chatty /*chatty*/) { receiver.journal.add("outer"); }, &receiver);
    };
    checkReceived(send, "inner, outer");
}

TEST(a_delayed_call_converts_its_arguments_at_once) {
    const auto send = [](Receiver& receiver) {
        char buffer[] = "one";
        receiver.enqueueAfter(1ms, &Receiver::byReference, buffer);
        receiver.enqueueAfter(1ms, &Receiver::own, std::make_unique<int>(2));
        buffer[0] = 'X';
        outwaitTimers(1ms);
    };
    checkReceived(send, "one, 2");
}

TEST(a_repeating_call_gets_whole_arguments_each_time) {
    const Tally beats;
    const auto check = [beats](std::string value, std::string&& rvalue,
                               const std::unique_ptr<int>& owned) {
        CHECK_TEXT(std::move(value), longText);
        CHECK_TEXT(std::move(rvalue), longText);
        CHECK_EQ(*owned, 3);
        beats.add();
    };
    const Timer timer =
        spawn()->enqueueEvery(1ms, check, longText, longText, std::make_unique<int>(3));
    beats.waitFor(3);
    timer.cancel();
}

TEST(any_callable_can_be_a_message) {
    const auto send = [](Receiver& receiver) {
        const Journal journal = receiver.journal;
        void (*function)(const Journal&) = [](const Journal& it) { it.add("function"); };
        receiver.enqueue(function, journal);
        receiver.enqueue(std::function<void()>(journal.adding("std::function")));
        receiver.enqueue([journal](const auto& text) { journal.add(text); }, "generic");
        receiver.enqueue([journal, owned = std::make_unique<std::string>("move-only")]() mutable {
            journal.add(*std::exchange(owned, nullptr));
        });
    };
    checkReceived(send, "function, std::function, generic, move-only");
}

TEST(const_virtual_and_base_class_methods_can_be_messages) {
    struct Base : Receiver {
        virtual void overridden() { journal.add("base"); }
    };
    struct Derived : Base {
        void overridden() override { journal.add("derived"); }
        void constant() const { journal.add("const"); }
        void qualified() const& noexcept { journal.add("qualified"); }
        [[nodiscard]] int valued() { return journal.add("valued"), 1; }
    };
    const auto actor = makeRetained<Derived>();
    actor->enqueue(&Derived::byValue, "inherited");
    actor->enqueue(&Base::overridden);
    actor->enqueue(&Derived::constant);
    actor->enqueue(&Derived::qualified);
    actor->enqueue(&Derived::valued);
    actor->waitTillCaughtUp();
    CHECK_TEXT(actor->journal.text(), "inherited, derived, const, qualified, valued");
}

TEST(methods_of_mix_ins_get_the_right_this) {
    struct Before {
        virtual ~Before() = default;
        void addBefore(int amount) { before += amount; }
        int before = 10;
    };
    struct After {
        void addAfter(int amount) { after += amount; }
        int after = 20;
    };
    struct Mixed : Before, OpenActor, After {
        void addOwn(int amount) { own += amount; }
        int own = 30;
    };
    const auto actor = makeRetained<Mixed>();
    actor->enqueue(&Mixed::addBefore, 1);
    actor->enqueue(&Mixed::addAfter, 2);
    actor->enqueue(&Mixed::addOwn, 3);
    actor->waitTillCaughtUp();
    CHECK_EQ(actor->before, 11);
    CHECK_EQ(actor->after, 22);
    CHECK_EQ(actor->own, 33);
}

TEST(a_class_may_inherit_actor_virtually) {
    struct Left : virtual Actor {
        void add(int amount) { enqueue(&Left::_add, amount); }
        void _add(int amount) { total += amount; }
        int total = 0;
    };
    struct Right : virtual Actor {};
    struct Diamond : Right, Left {};
    const auto actor = makeRetained<Diamond>();
    actor->add(4);
    actor->waitTillCaughtUp();
    CHECK_EQ(actor->total, 4);
}

TEST(a_method_of_an_unrelated_class_is_reported_and_not_run) {
    struct Stranger {
        void method() { mustNotRun(); }
    };
    const Journal log = captureLog();
    spawn()->enqueue(&Stranger::method);
    log.waitFor("Stranger was sent to an actor of class OpenActor");
}

TEST(a_method_of_another_actor_class_is_reported_and_not_run) {
    struct Other : actorrt::Actor {
        void method() { mustNotRun(); }
    };
    const Journal log = captureLog();
    spawn()->enqueue(&Other::method);
    log.waitFor("Other was sent to an actor of class OpenActor");
}

TEST(a_retained_that_is_given_for_a_pointer_lasts_until_the_call) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    const Journal journal;
    actor->enqueue([journal](OpenActor* other) { journal.add(other->actorName()); },
                   spawn("other"));
    gate.open();
    journal.waitFor("other");
}
