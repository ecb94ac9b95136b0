// A host's own reference count, with the names that compat/litecore/actor.hpp expects of one.
#pragma once

#include <atomic>
#include <memory>

namespace fleece {

class RefCounted {
public:
    RefCounted() = default;
    RefCounted(const RefCounted&) = delete;
    RefCounted& operator=(const RefCounted&) = delete;

    int refCount() const { return _count; }

    friend void retain(const RefCounted* object) { ++object->_count; }
    friend void release(const RefCounted* object) {
        if (--object->_count == 0)
            delete object;
    }

protected:
    virtual ~RefCounted() = default;

private:
    mutable std::atomic<int> _count{0};
};

template <class T>
class Retained : public std::shared_ptr<T> {
public:
    Retained() = default;
    Retained(T* object) : std::shared_ptr<T>((retain(object), object), [](T* it) { release(it); }) {}
};

} // namespace fleece
