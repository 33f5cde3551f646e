/* The reading end of the ring, for the collector. It trusts nothing in the ring: the job can scribble on it. */
#ifndef LT_RING_READER_H
#define LT_RING_READER_H

#include <stdbool.h>
#include <string.h>

#include "records.h"

typedef struct {
    lt_ring_header *header;
    const uint64_t *words;
    uint64_t capacity; /* in slots, a power of two */
    uint64_t tail;
    uint64_t damaged; /* stretches of slots that were skipped */
} lt_reader;

typedef struct {
    lt_record record;
    uint64_t payload[LT_MAX_PAYLOAD / 8 + 1]; /* a NUL always follows its last word */
} lt_message;

static inline void lt_reader_open(lt_reader *reader, void *memory, uint64_t size) {
    *reader = (lt_reader){
        .header = (lt_ring_header *)memory,
        .words = (const uint64_t *)((char *)memory + LT_HEADER_BYTES),
        .capacity = (size - LT_HEADER_BYTES) / LT_SLOT_BYTES,
    };
}

static inline uint64_t lt_reader_word(const lt_reader *reader, uint64_t index) {
    uint64_t slot_words = LT_SLOT_BYTES / 8;
    return __atomic_load_n(&reader->words[(reader->tail * slot_words + index) & (reader->capacity * slot_words - 1)],
                           __ATOMIC_ACQUIRE);
}

/* Slots that writers have reserved and the reader has not passed. */
static inline uint64_t lt_reader_backlog(const lt_reader *reader) {
    return __atomic_load_n(&reader->header->head, __ATOMIC_RELAXED) - reader->tail;
}

/* The time of the next record, or 0 if none is committed. Not yet checked for damage. */
static inline uint64_t lt_reader_peek(const lt_reader *reader) {
    return (uint32_t)lt_reader_word(reader, 0) == (uint32_t)(reader->tail + 1) ? lt_reader_word(reader, 2) : 0;
}

/* Copies the next record, if it is committed and whole, and stays in place. */
static inline bool lt_reader_copy(const lt_reader *reader, lt_message *message) {
    uint64_t first[3];
    for (int i = 0; i < 3; i++)
        first[i] = lt_reader_word(reader, i);
    memcpy(&message->record, first, sizeof first);
    if (message->record.position != (uint32_t)(reader->tail + 1) || message->record.size > LT_MAX_PAYLOAD)
        return false;
    uint64_t checksum = lt_mix(lt_mix(reader->tail, first[1]), first[2]);
    uint64_t count = (message->record.size + 7) / 8;
    for (uint64_t i = 0; i < count; i++)
        checksum = lt_mix(checksum, message->payload[i] = lt_reader_word(reader, 3 + i));
    message->payload[count] = 0;
    return (uint32_t)checksum == message->record.checksum;
}

static inline bool lt_reader_next(lt_reader *reader, lt_message *message) {
    if (!lt_reader_copy(reader, message))
        return false;
    reader->tail += lt_record_slots(message->record.size);
    return true;
}

/* Gives the slots that were read back to the writers. */
static inline void lt_reader_release(lt_reader *reader) {
    __atomic_store_n(&reader->header->tail, reader->tail, __ATOMIC_RELEASE);
}

/* Steps over a record that is damaged or whose writer has gone, to the next whole one. */
static inline void lt_reader_recover(lt_reader *reader, lt_message *scratch) {
    uint64_t backlog = lt_reader_backlog(reader);
    if (backlog == 0 || lt_reader_copy(reader, scratch))
        return;
    reader->damaged++;
    if (backlog > reader->capacity) {
        /* The head itself was overwritten. A whole lap further on, no old record can pass for a new one. */
        reader->tail += 2 * reader->capacity;
        __atomic_store_n(&reader->header->head, reader->tail, __ATOMIC_RELAXED);
    } else {
        do
            reader->tail++;
        while (--backlog && !lt_reader_copy(reader, scratch));
    }
    lt_reader_release(reader);
}

#endif
