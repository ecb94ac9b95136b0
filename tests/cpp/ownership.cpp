// Owners that an actor or a RefCounted cannot have, and long chains of them.
#include "support.hpp"

#include <array>
#include <csignal>
#include <optional>

using namespace actorrt;

namespace {

struct Plain : RefCounted {
    std::string text = std::string(100, 'x');
};

struct Poked : OpenActor {
    std::string text = std::string(100, 'x');
};

/// Its first base is not the actor.
struct Observer {
    virtual void observe() {}
    virtual ~Observer() = default;
};
struct Mixed : Observer, Poked {};

/// What `mistake` writes before it aborts.
std::string lastWords(const std::function<void()>& mistake) {
    const auto body = [&] {
        std::signal(SIGABRT, [](int) { _Exit(SIGABRT); });
        mistake();
    };
    return runInChild(body, SIGABRT);
}

std::string refusal(const std::function<void()>& mistake) {
    try {
        mistake();
    } catch (const Error& error) {
        return error.what();
    }
    return "nothing was thrown";
}

/// Has the message that took over the actor's first reference free it.
void pokeAndOutlive(OpenActor* actor) {
    const std::size_t handles = actorrt_live_handles();
    actor->enqueue(doNothing);
    CHECK_EVENTUALLY(actorrt_live_handles() < handles);
}

} // namespace

TEST(an_actor_that_could_not_delete_itself_is_refused) {
    struct Holder {
        Poked member;
    };
    struct After : Actor {
        Poked member;
    };
    struct Before : Holder, Actor {};
    struct Allocating : Actor {
        static void* operator new(std::size_t size) { return ::operator new(size); }
        static void operator delete(void* block) { ::operator delete(block); }
    };
    const std::function<void()> mistakes[] = {
        [] { const Poked local; },
        [] { static const Poked shared; },
        [] { delete new Holder; },
        [] { makeRetained<After>(); },
        [] { const Retained<After> actor = new After; },
        [] { makeRetained<Before>(); },
        [] { const Retained<Before> actor = new Before; },
        [] { delete[] new Poked[2]; },
        [] { const std::vector<Poked> many(2); },
        [] { std::optional<Poked>().emplace(); },
        [] { std::make_shared<Poked>(); },
        [] { std::make_unique<Poked>(); },
        [] { const Retained<Poked> actor = ::new Poked; },
        [] { const Retained<Allocating> actor = new Allocating; },
        [] {
            alignas(Poked) std::array<char, sizeof(Poked)> buffer;
            new (buffer.data()) Poked;
        },
    };
    for (const auto& mistake : mistakes)
        CHECK_CONTAINS(refusal(mistake), "an actor deletes itself");
}

TEST(an_actor_inside_a_plain_ref_counted_aborts) {
    struct Holder : RefCounted {
        Poked member;
    };
    CHECK_CONTAINS(lastWords([] { makeRetained<Holder>(); }), "an actor is a member");
}

TEST(deleting_an_actor_aborts) {
    const std::function<void()> mistakes[] = {
        [] { delete new Poked; },
        [] { delete makeRetained<Poked>().get(); },
        [] { const std::unique_ptr<Poked> owner(new Poked); },
        [] { const std::shared_ptr<Poked> owner(makeRetained<Poked>().detach()); },
    };
    for (const auto& mistake : mistakes)
        CHECK_CONTAINS(lastWords(mistake), "an actor was deleted");
}

TEST(using_what_its_last_reference_or_message_has_freed_aborts) {
    check_skip_if(CHECK_IS_SANITIZED && !CHECK_IS_UNDER_TSAN, "AddressSanitizer reports these");
    const std::function<void()> mistakes[] = {
        [] {
            auto* actor = new Poked;
            pokeAndOutlive(actor);
            actor->enqueue(doNothing);
        },
        [] {
            auto* actor = new Poked;
            pokeAndOutlive(actor);
            retain(actor);
        },
        [] {
            const std::shared_ptr<Poked> owner(new Poked);
            pokeAndOutlive(owner.get());
        },
        [] {
            const std::unique_ptr<Mixed> owner(new Mixed);
            pokeAndOutlive(owner.get());
        },
        [] {
            const std::shared_ptr<Plain> owner(new Plain);
            release(retain(owner.get()));
        },
        [] {
            const auto owner = std::make_unique<Plain>();
            release(retain(owner.get()));
        },
    };
    for (const auto& mistake : mistakes)
        CHECK_CONTAINS(lastWords(mistake), "after its last reference or message had gone");
}

TEST(releasing_a_ref_counted_that_has_another_owner_aborts) {
    struct Holder : RefCounted {
        Plain member;
    };
    const std::function<void()> mistakes[] = {
        [] {
            Plain local;
            release(retain(&local));
        },
        [] {
            static Plain shared;
            release(retain(&shared));
        },
        [] { release(retain(&makeRetained<Holder>()->member)); },
        [] { release(retain(std::vector<Plain>(2).data())); },
        [] { release(retain(std::make_shared<Plain>().get())); },
    };
    for (const auto& mistake : mistakes)
        CHECK_CONTAINS(lastWords(mistake), "that new or makeRetained did not make");
    CHECK_CONTAINS(lastWords([] { delete makeRetained<Plain>().get(); }),
                   "while it had references");
}

TEST(a_ref_counted_that_is_never_retained_may_have_any_owner) {
    struct Holder : RefCounted {
        Plain member;
    };
    const Plain local;
    CHECK_EQ(local.refCount(), 0);
    CHECK_EQ(std::make_shared<Plain>(local)->refCount(), 0);
    CHECK_EQ(std::make_unique<Plain>()->refCount(), 0);
    CHECK_EQ(std::unique_ptr<Plain>(new Plain)->refCount(), 0);
    CHECK_EQ(makeRetained<Holder>()->member.refCount(), 0);
}

TEST(a_ref_counted_may_be_allocated_in_its_own_way) {
    struct Tracked : RefCounted {
        Token token;
    };
    struct Trailing : Tracked {
        static void* operator new(std::size_t size, int extra) {
            return ::operator new(size + extra);
        }
        static void operator delete(void* block) { ::operator delete(block); }
    };
    struct alignas(256) Aligned : Tracked {};
    const Token token = makeToken();
    const auto use = [&](const Retained<Tracked>& object) { object->token = token; };
    use(new (16) Trailing);
    use(new (::operator new(sizeof(Tracked) + 16)) Tracked);
    use(new (std::nothrow) Aligned);
    use(std::make_unique<Tracked>().release());
    CHECK(isReturned(token));
}

TEST(a_ref_counted_may_hand_out_this_while_it_is_made_or_destroyed) {
    struct Fidget : RefCounted {
        Fidget(Token token, bool throws) : token(std::move(token)) {
            release(retain(this));
            if (throws)
                throw Error(Status::Cancelled, "the constructor gave up");
        }
        ~Fidget() override { release(retain(this)); }
        Token token;
    };
    const Token token = makeToken();
    Retained<Fidget> object = new Fidget(token, false);
    CHECK_EQ(object->refCount(), 1);
    object = makeRetained<Fidget>(token, false);
    CHECK_EQ(token.use_count(), 2);
    CHECK_THROWS(Status::Cancelled, makeRetained<Fidget>(token, true));
    object = nullptr;
    CHECK(isReturned(token));
}

TEST(a_destructor_may_use_the_owners_above_it_in_a_deep_tree) {
    struct Node : RefCounted {
        explicit Node(Node* parent) : parent(parent) {}
        ~Node() override {
            child = nullptr;
            CHECK(!parent || !parent->isGone);
            isGone = true;
        }
        Node* parent;
        Retained<Node> child;
        std::atomic<bool> isGone{false};
    };
    const Retained<Node> root = new Node(nullptr);
    Node* last = root;
    for (int depth = 0; depth < 50; ++depth)
        last = last->child = new Node(last);
}

TEST(a_long_chain_is_freed_without_overflowing_the_stack) {
    struct Node : RefCounted {
        Node(Retained<Node> next, Token token) : next(std::move(next)), token(std::move(token)) {}
        Retained<Node> next;
        Token token;
    };
    const Token token = makeToken();
    Retained<Node> head;
    for (int i = 0; i < MANY(200000); ++i)
        head = makeRetained<Node>(std::move(head), token);
    head = nullptr;
    CHECK(isReturned(token));
}
