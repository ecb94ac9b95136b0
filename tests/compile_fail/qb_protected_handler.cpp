// error: actorrt: an on() is not public
#include <actorrt/compat/qb.hpp>

class Session : public qb::io::async::io<Session> {
protected:
    void on(const qb::io::async::event::disconnected& /*event*/) {}
};

void serve(Session& session) {
    session.start(0);
}
