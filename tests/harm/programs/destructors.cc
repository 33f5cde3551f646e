// Allocates in thread-local destructors, in every round of a key's, and after main.
#include <atomic>
#include <string>

#include "common.h"

static std::atomic<int> runs;
static pthread_key_t key;

struct Farewell {
    std::string text = std::string(1000, 'x');
    ~Farewell() {
        use_heap(), use_kernel();
        runs++;
    }
};

static struct Last {
    ~Last() {
        use_heap();
        printf("%d destructors\ndone\n", runs.load());
    }
} last;

static thread_local Farewell farewell;

static void again(void *value) {
    use_heap(), use_kernel();
    runs++;
    pthread_setspecific(key, value);
}

static void *work(void *by_exit) {
    pthread_setspecific(key, &farewell);
    if (by_exit)
        pthread_exit(nullptr);
    return nullptr;
}

int main() {
    pthread_key_create(&key, again);
    for (long round = 0; round < 50; round++)
        join(start(work, (void *)(round % 2)));
    return farewell.text.empty();
}
