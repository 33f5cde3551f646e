#include "stacks/definitions.h"

#include <string.h>

#include "core/notes.h"
#include "core/ring.h"
#include "stacks/memory.h"

/* What one program may add to the trace. The notices below and docs/stacks.md repeat these. */
#define MOST_OWNERS_FROM_FILES 50000
#define MOST_GENERATED_FUNCTIONS 10000
#define MOST_FULL_STACKS 150000
#define MOST_PYTHON_STACKS 200000
#define MOST_STACKS 220000

#define SENT_SLOTS (1u << 19)
#define LONGEST_SEARCH 256

/* The low bits of a stack's key count its origins. */
#define DEPTH_MASK 15u

/* An open-addressed set: some bits of a key choose the slot, and 32 others are kept in it. */
static uint32_t sent[SENT_SLOTS];
static uint32_t stacks_sent;

static uint32_t *slot_of(uint64_t key, size_t step) {
    return &sent[((key >> 4) + step) % SENT_SLOTS];
}

static uint32_t tag_of(uint64_t key) {
    return key >> 32 ? (uint32_t)(key >> 32) : 1;
}

static bool was_sent(uint64_t key) {
    for (size_t step = 0; step < LONGEST_SEARCH; step++) {
        uint32_t tag = __atomic_load_n(slot_of(key, step), __ATOMIC_RELAXED);
        if (tag == tag_of(key) || !tag)
            return tag != 0;
    }
    return false;
}

static void mark_sent(uint64_t key) {
    for (size_t step = 0; step < LONGEST_SEARCH; step++) {
        uint32_t tag = 0;
        if (__atomic_compare_exchange_n(slot_of(key, step), &tag, tag_of(key), false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED) ||
            tag == tag_of(key))
            return;
    }
}

void lt_stacks_notice(bool *sent, const char *kind, const char *message) {
    if (!__atomic_exchange_n(sent, true, __ATOMIC_RELAXED))
        lt_notice(kind, message);
}

static uint64_t owner_key(enum lt_language language, const char *text, size_t size) {
    uint64_t key = lt_mix(lt_hash_bytes(language, (uintptr_t)text, size), language);
    return key ? key : 1;
}

static bool send_owner(uint64_t key, enum lt_language language, const char *text, size_t size) {
    lt_owner_definition definition = {.key = key, .language = language};
    if (!lt_write(LT_OWNER, &definition, sizeof definition, text, size))
        return false;
    mark_sent(key);
    return true;
}

/* Its file is empty, so it is never taken for the user's own line. */
static bool define_placeholder(const char *name, uint64_t *key) {
    char text[32] = {0};
    size_t length = strnlen(name, sizeof text - 2);
    memcpy(text + 1, name, length);
    *key = owner_key(LT_PYTHON, text, length + 2);
    return was_sent(*key) || send_owner(*key, LT_PYTHON, text, length + 2);
}

uint64_t lt_placeholder(const char *name) {
    uint64_t key;
    define_placeholder(name, &key);
    return key;
}

typedef struct {
    uint32_t sent, most;
    const char *message;
    bool told;
} allowance;

/* Code that is compiled without end, under names such as <string>, must not crowd out the code in files. */
static allowance *allowance_for(const char *file) {
    static allowance generated = {
        .most = MOST_GENERATED_FUNCTIONS,
        .message =
            "A process allocated in over 10,000 functions that it generated. Later ones appear as <unnamed code>."};
    static allowance from_files = {
        .most = MOST_OWNERS_FROM_FILES,
        .message = "A process allocated in over 50,000 functions and libraries. Later ones appear as <unnamed code>."};
    return file[0] == '<' ? &generated : &from_files;
}

bool lt_define_owner(enum lt_language language, const char *text, size_t size, uint64_t *key) {
    *key = owner_key(language, text, size);
    if (was_sent(*key))
        return true;
    allowance *allowed = allowance_for(text);
    if (__atomic_load_n(&allowed->sent, __ATOMIC_RELAXED) >= allowed->most) {
        lt_stacks_notice(&allowed->told, "full table", allowed->message);
        return define_placeholder("<unnamed code>", key);
    }
    if (!send_owner(*key, language, text, size))
        return false;
    __atomic_fetch_add(&allowed->sent, 1, __ATOMIC_RELAXED);
    return true;
}

static uint64_t stack_key(uint64_t origin, const lt_frame *frames, size_t count) {
    uint64_t hash = lt_mix(origin, count);
    for (size_t index = 0; index < count; index++)
        hash = lt_mix(hash, frames[index].owner + frames[index].position);
    return (lt_mix(hash, count) & ~(uint64_t)DEPTH_MASK) | ((origin & DEPTH_MASK) + 1);
}

static void send_stack(uint64_t key, uint64_t origin, lt_frame *frames, size_t count) {
    lt_stack_definition definition = {.key = key, .origin = origin};
    for (size_t index = 0; index < count; index++)
        frames[index].position &= ~LT_PYTHON_POSITION;
    if (!lt_write(LT_STACK, &definition, sizeof definition, frames, count * sizeof *frames))
        return;
    mark_sent(key);
    __atomic_fetch_add(&stacks_sent, 1, __ATOMIC_RELAXED);
}

/* Keeps the Python frames or, where there are none, the innermost native one. */
static size_t drop_native_frames(lt_frame *frames, size_t count) {
    size_t kept = 0;
    for (size_t index = 0; index < count; index++)
        if (frames[index].position & LT_PYTHON_POSITION)
            frames[kept++] = frames[index];
    return kept ? kept : 1;
}

/* Past its limit, a program's new stacks lose detail in two steps, so that many share one key. */
LT_SLOW static uint64_t define_shortened(uint64_t origin, lt_frame *frames, size_t count, uint32_t defined) {
    static bool told;
    lt_stacks_notice(&told, "full table",
                     "A process allocated from more than 150,000 different stacks. Later ones are shortened.");
    count = drop_native_frames(frames, count);
    uint64_t key = stack_key(origin, frames, count);
    if (!was_sent(key) && defined >= MOST_PYTHON_STACKS) {
        origin = 0;
        count = 1;
        key = stack_key(origin, frames, count);
    }
    if (was_sent(key))
        return key;
    if (defined >= MOST_STACKS)
        return 0;
    send_stack(key, origin, frames, count);
    return key;
}

uint64_t lt_define_stack(uint64_t origin, lt_frame *frames, size_t count) {
    if (!count)
        return origin;
    /* A timer that starts the next timer would otherwise make new stacks for ever. */
    if ((origin & DEPTH_MASK) == DEPTH_MASK)
        origin = 0;
    uint64_t key = stack_key(origin, frames, count);
    if (LT_LIKELY(was_sent(key)))
        return key;
    uint32_t defined = __atomic_load_n(&stacks_sent, __ATOMIC_RELAXED);
    if (defined >= MOST_FULL_STACKS)
        return define_shortened(origin, frames, count, defined);
    send_stack(key, origin, frames, count);
    return key;
}
