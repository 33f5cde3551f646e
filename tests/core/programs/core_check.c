/* Drives the shim's core with no hooks in the way, so that sanitizers can watch it.
 *   ring | blocks | handover | contest | damage SEED | sampler SEED SIZE CALLS */
#undef NDEBUG
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/blocks.h"
#include "core/live_set.h"
#include "core/ring.h"
#include "core/sampler.h"
#include "ring_reader.h"

#define SLOTS 1024
#define WRITERS 8
#define RECORDS 10000

static lt_reader reader;
static lt_message message;
static int running;

static void start_writers(pthread_t *threads, void *(*work)(void *)) {
    running = WRITERS;
    for (uintptr_t i = 0; i < WRITERS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
}

static void *writer_ends(void) {
    __atomic_fetch_sub(&running, 1, __ATOMIC_RELEASE);
    return NULL;
}

static void read_until_writers_end(pthread_t *threads, void (*take)(void)) {
    for (bool last = false; !last; sched_yield()) {
        last = __atomic_load_n(&running, __ATOMIC_ACQUIRE) == 0;
        while (lt_reader_next(&reader, &message))
            take();
        lt_reader_release(&reader);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
}

/* A record's length and text follow from its writer and number. */
static size_t text_of(uint64_t writer, uint64_t number, char *text) {
    size_t size = lt_mix(writer, number) % 300;
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(writer + number + i);
    return size;
}

static bool write_numbered(uint64_t writer, uint64_t number) {
    char text[300];
    uint64_t fixed[] = {writer, number};
    return lt_write(LT_NOTE, fixed, sizeof fixed, text, text_of(writer, number, text));
}

static uint64_t expected[WRITERS], taken;

static void take_numbered(void) {
    char text[300];
    uint64_t writer = message.payload[0], number = message.payload[1];
    assert(writer < WRITERS && number >= expected[writer]);
    size_t size = text_of(writer, number, text);
    assert(message.record.size == 16 + size && memcmp(&message.payload[2], text, size) == 0);
    expected[writer] = number + 1;
    taken++;
}

static void *write_records(void *writer) {
    for (int number = 0; number < RECORDS; number++)
        write_numbered((uintptr_t)writer, number);
    return writer_ends();
}

static void check_ring(void) {
    pthread_t threads[WRITERS];
    start_writers(threads, write_records);
    read_until_writers_end(threads, take_numbered);
    assert(taken + reader.header->lost == WRITERS * RECORDS && taken > RECORDS);
}

static int64_t live_bytes;
static uint32_t generation, resends;

static void take_block(void) {
    lt_block block;
    lt_resend resend;
    memcpy(&block, message.payload, sizeof block);
    memcpy(&resend, message.payload, sizeof resend);
    if (message.record.kind == LT_RESEND)
        generation = resend.generation, live_bytes = 0;
    else if (message.record.kind == LT_RESENT)
        resends++;
    else if (message.record.kind != LT_NOTE && block.generation == generation)
        live_bytes += message.record.kind == LT_ALLOC ? (int64_t)block.size : -(int64_t)block.size;
}

/* Keeps every other block, of 3 bytes. */
static void *make_blocks(void *writer) {
    for (uintptr_t number = 0; number < RECORDS; number++) {
        uintptr_t address = ((uintptr_t)writer + 1) << 32 | number << 4;
        lt_block_add(address, number % 2 ? 3 : 1000, LT_HEAP_ACCOUNT, 42);
        if (number % 2) {
            assert(lt_block_remove(address - 16, LT_HEAP_ACCOUNT, LT_MATCH_EXACT, NULL));
            assert(!lt_block_find(address - 16, 0, LT_MATCH_ANY, NULL));
        }
        if (number == RECORDS / 2)
            __atomic_fetch_add(&reader.header->resend_requests, 1, __ATOMIC_RELAXED);
    }
    return writer_ends();
}

static void check_blocks(void) {
    pthread_t threads[WRITERS];
    start_writers(threads, make_blocks);
    read_until_writers_end(threads, take_block);
    assert(lt_live_count() == WRITERS * RECORDS / 2);
    /* A resend that races with the writers may miss a block, but never keeps a freed one. */
    assert(live_bytes >= 0 && live_bytes <= 3 * WRITERS * RECORDS / 2);
    reader.header->resend_requests++;
    for (resends = 0; !resends; lt_reader_release(&reader)) {
        lt_block_add(16, 0, LT_HEAP_ACCOUNT, 42);
        while (lt_reader_next(&reader, &message))
            take_block();
    }
    assert(live_bytes == 3 * WRITERS * RECORDS / 2);
}

/* The ring and the live set are all atomics, in which TSan finds nothing. These two checks pass plain memory through
 * them, so that it reports a release or an acquire that is missing. */
static uint64_t plain[WRITERS][RECORDS];

static void *write_after_plain(void *writer) {
    for (int number = 0; number < RECORDS; number++) {
        uint64_t record[] = {(uintptr_t)writer, number};
        plain[record[0]][number] = number + 1;
        LT_WRITE(LT_NOTE, record);
    }
    return writer_ends();
}

static void take_plain(void) {
    assert(plain[message.payload[0]][message.payload[1]] == message.payload[1] + 1);
    taken++;
}

static void check_handover(void) {
    pthread_t threads[WRITERS];
    start_writers(threads, write_after_plain);
    read_until_writers_end(threads, take_plain);
    assert(taken + reader.header->lost == WRITERS * RECORDS && taken > 0);
}

static bool remove_plain(uint64_t *cell) {
    lt_block block;
    if (!lt_live_find((uintptr_t)cell, LT_HEAP_ACCOUNT, LT_MATCH_EXACT, true, &block))
        return false;
    assert(block.stack == (uintptr_t)cell && *cell == 1);
    *cell = 2;
    return true;
}

/* Each thread adds its own blocks, and tries to remove those of all the others, as does a walk of the set. */
static void *add_and_contest(void *writer) {
    for (int number = 0; number < RECORDS; number++) {
        uint64_t *cell = &plain[(uintptr_t)writer][number];
        *cell = 1;
        assert(lt_live_insert((uintptr_t)cell, &(lt_block){.stack = (uintptr_t)cell, .account = LT_HEAP_ACCOUNT}));
        for (uintptr_t other = 0; other < WRITERS; other++)
            if (other != (uintptr_t)writer && remove_plain(&plain[other][number]))
                __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED);
    }
    return writer_ends();
}

static void remove_visited(uintptr_t address, const lt_block *block, void *unused) {
    (void)block, (void)unused;
    if (remove_plain((uint64_t *)address))
        __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED);
}

static void check_contest(void) {
    pthread_t threads[WRITERS];
    start_writers(threads, add_and_contest);
    for (bool last = false; !last; lt_blocks_each(remove_visited, NULL))
        last = __atomic_load_n(&running, __ATOMIC_ACQUIRE) == 0;
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    assert(taken == WRITERS * RECORDS && lt_live_count() == 0);
}

static void read_through_damage(void) {
    while (lt_reader_backlog(&reader)) {
        if (lt_reader_next(&reader, &message))
            take_numbered();
        else
            lt_reader_recover(&reader, &message);
    }
    lt_reader_release(&reader);
}

/* Whatever happens to a ring, no wrong record comes out, and the records after the damage all do. */
static void check_damage(unsigned seed) {
    srand(seed);
    uint64_t number = 0;
    for (int round = 0; round < 300; round++) {
        uint64_t before = taken;
        for (int i = 0; i < 40; i++) {
            if (i == 20 && round % 3 == 0)
                reader.header->head += 1 + rand() % 5; /* a writer was killed after it reserved */
            assert(write_numbered(0, number++));
        }
        for (int i = 0; round % 3 == 1 && i < 200; i++)
            ((unsigned char *)reader.words)[rand() % (SLOTS * LT_SLOT_BYTES)] = (unsigned char)rand();
        if (round % 6 == 2)
            reader.header->head = (uint64_t)rand() << (rand() % 40);
        read_through_damage();
        assert(round % 3 == 1 || round % 6 == 2 || taken == before + 40);
    }
    assert(reader.damaged >= 100);
}

static void count_samples(uint64_t seed, size_t size, long calls) {
    long sampled = 0;
    lt_thread.random = seed | 1;
    lt_sample_begin(0);
    for (long i = 0; i < calls; i++)
        sampled += lt_sample_due(size) && lt_sample_begin(size) != LT_NOT_SAMPLED;
    printf("%ld\n", sampled);
}

int main(int count, char **words) {
    size_t size = LT_HEADER_BYTES + SLOTS * LT_SLOT_BYTES;
    lt_settings.sample_bytes = 262144;
    lt_reader_open(&reader, lt_pages(size), size);
    lt_ring_use(reader.header, SLOTS);
    if (count == 5)
        count_samples(strtoull(words[2], NULL, 10), strtoull(words[3], NULL, 10), atol(words[4]));
    else if (count == 3)
        check_damage((unsigned)atoi(words[2]));
    else if (strcmp(words[1], "ring") == 0)
        check_ring();
    else if (strcmp(words[1], "handover") == 0)
        check_handover();
    else if (strcmp(words[1], "contest") == 0)
        check_contest();
    else
        check_blocks();
    return 0;
}
