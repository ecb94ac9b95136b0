// error: actorrt: a mailbox's owner needs retain(T*) and release(T*)
#include <actorrt/actorrt.hpp>

struct Widget {
    actorrt::Mailbox mailbox{this};
};

Widget widget;
