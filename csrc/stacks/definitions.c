#include "stacks/definitions.h"

#include <string.h>

#include "core/ring.h"
#include "stacks/memory.h"

#define SENT_SETS (1u << 16)
#define SENT_WAYS 4

/* The low bits of a stack's key count its origins. */
#define DEPTH_MASK 15u

uint32_t lt_edition, lt_first_edition;

/* What was sent lately, the newest of a set first. Some bits of a key choose the set, and 32 others, with the edition,
 * make the tag. To lose one, to a newer key or in a race, only costs sending it again. */
static uint32_t sent[SENT_SETS][SENT_WAYS];

static uint32_t *set_of(uint64_t key) {
    return sent[(key >> 4) % SENT_SETS];
}

static uint32_t tag_of(uint64_t key) {
    uint32_t tag = (uint32_t)(key >> 32) + lt_current_edition();
    return tag ? tag : 1;
}

static bool was_sent(uint64_t key) {
    uint32_t *set = set_of(key), tag = tag_of(key);
    for (size_t way = 0; way < SENT_WAYS; way++)
        if (__atomic_load_n(&set[way], __ATOMIC_RELAXED) == tag)
            return true;
    return false;
}

static void mark_sent(uint64_t key) {
    uint32_t *set = set_of(key);
    for (size_t way = SENT_WAYS - 1; way > 0; way--)
        __atomic_store_n(&set[way], __atomic_load_n(&set[way - 1], __ATOMIC_RELAXED), __ATOMIC_RELAXED);
    __atomic_store_n(&set[0], tag_of(key), __ATOMIC_RELAXED);
}

static uint64_t owner_key(enum lt_language language, const char *text, size_t size) {
    uint64_t key = lt_mix(lt_hash_bytes(language, (uintptr_t)text, size), language);
    return key ? key : 1;
}

bool lt_define_owner(enum lt_language language, const char *text, size_t size, uint64_t *key) {
    *key = owner_key(language, text, size);
    if (was_sent(*key))
        return true;
    lt_owner_definition definition = {.key = *key, .language = language};
    if (!lt_write(LT_OWNER, &definition, sizeof definition, text, size))
        return false;
    mark_sent(*key);
    return true;
}

/* Its file is empty, so it is never taken for the user's own line. */
uint64_t lt_placeholder(const char *name) {
    char text[32] = {0};
    size_t length = strnlen(name, sizeof text - 2);
    memcpy(text + 1, name, length);
    uint64_t key;
    lt_define_owner(LT_PYTHON, text, length + 2, &key);
    return key;
}

static uint64_t stack_key(uint64_t origin, const lt_frame *frames, size_t count) {
    LT_ASSERT((origin & DEPTH_MASK) < DEPTH_MASK); /* or the depth would spill into the hash */
    uint64_t hash = lt_mix(origin, count);
    for (size_t index = 0; index < count; index++)
        hash = lt_mix(hash, frames[index].owner + frames[index].position);
    return (lt_mix(hash, count) & ~(uint64_t)DEPTH_MASK) | ((origin & DEPTH_MASK) + 1);
}

static void send_stack(uint64_t key, uint64_t origin, lt_frame *frames, size_t count) {
    lt_stack_definition definition = {.key = key, .origin = origin};
    LT_ASSERT(key && count && sizeof definition + count * sizeof *frames <= LT_MAX_PAYLOAD);
    for (size_t index = 0; index < count; index++)
        frames[index].position &= ~LT_PYTHON_POSITION;
    if (lt_write(LT_STACK, &definition, sizeof definition, frames, count * sizeof *frames))
        mark_sent(key);
}

uint64_t lt_define_stack(uint64_t origin, lt_frame *frames, size_t count) {
    if (!count)
        return origin;
    /* A timer that starts the next timer would otherwise make new stacks for ever. */
    if ((origin & DEPTH_MASK) == DEPTH_MASK)
        origin = 0;
    uint64_t key = stack_key(origin, frames, count);
    if (LT_UNLIKELY(!was_sent(key)))
        send_stack(key, origin, frames, count);
    return key;
}
