// Loads a module, uses it on a thread, unloads it, and only then lets that thread end. This program
// is not linked to the library.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <string>
#include <thread>

namespace {

void require(bool isTrue, const char* what) {
    if (!isTrue) {
        std::fprintf(stderr, "%s\n", what);
        std::_Exit(EXIT_FAILURE);
    }
}

void loadUseAndUnload(const char* path) {
    void* module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(module, dlerror());
    const auto use = reinterpret_cast<void (*)()>(dlsym(module, "use_every_part"));
    require(use, dlerror());
    use();
    require(dlclose(module) == 0, "dlclose failed");
    require(!dlopen(path, RTLD_NOW | RTLD_NOLOAD), "the module was not unloaded");
}

long entriesOf(const char* directory) {
    return std::distance(std::filesystem::directory_iterator(directory), {});
}

} // namespace

int main(int argc, char** argv) {
    require(argc == 3, "usage: reload MODULE TIMES");
    require(!dlopen("libactorrt.so.1", RTLD_NOW | RTLD_NOLOAD), "the library is loaded already");
    const auto repeat = [&](int times) {
        for (int i = 0; i < times; ++i)
            std::thread(loadUseAndUnload, argv[1]).join();
    };
    repeat(10);
    const long descriptors = entriesOf("/proc/self/fd"), threads = entriesOf("/proc/self/task");
    repeat(std::stoi(argv[2]) - 10);
    // A few of each may still be on their way out.
    require(entriesOf("/proc/self/fd") < descriptors + 20, "descriptors have leaked");
    require(entriesOf("/proc/self/task") < threads + 20, "threads have leaked");
}
