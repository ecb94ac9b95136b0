// actorrt's C++17 API. It only translates: all behaviour lives behind <actorrt.h>.
#pragma once

#include <actorrt/actor.hpp>
#include <actorrt/batcher.hpp>
#include <actorrt/duration.hpp>
#include <actorrt/error.hpp>
#include <actorrt/executor.hpp>
#include <actorrt/log.hpp>
#include <actorrt/process.hpp>
#include <actorrt/ref_counted.hpp>
#include <actorrt/timer.hpp>
