// actorrt's C++17 API. It only translates: all behaviour lives behind <actorrt.h>.
#pragma once

#if __cplusplus < 201703L
#error "actorrt needs C++17 or later"
#endif

#include <actorrt/actor.hpp>
#include <actorrt/actor_ref.hpp>
#include <actorrt/batcher.hpp>
#include <actorrt/diagnostics.hpp>
#include <actorrt/duration.hpp>
#include <actorrt/error.hpp>
#include <actorrt/event_loop.hpp>
#include <actorrt/executor.hpp>
#include <actorrt/future.hpp>
#include <actorrt/lifecycle.hpp>
#include <actorrt/log.hpp>
#include <actorrt/mailbox.hpp>
#include <actorrt/process.hpp>
#include <actorrt/ref.hpp>
#include <actorrt/ref_counted.hpp>
#include <actorrt/router.hpp>
#include <actorrt/scope.hpp>
#include <actorrt/simulation.hpp>
#include <actorrt/space.hpp>
#include <actorrt/stream.hpp>
#include <actorrt/supervisor.hpp>
#include <actorrt/task_queue.hpp>
#include <actorrt/thread_pool.hpp>
#include <actorrt/timer.hpp>
#include <actorrt/topic.hpp>
#include <actorrt/tuple.hpp>
#include <actorrt/value.hpp>
#include <actorrt/waiting.hpp>
#include <actorrt/watcher.hpp>
#include <actorrt/weak.hpp>
