/* What travels from a traced process to the collector. Both ends of the ring include this file.
 * They always come from one install, so nothing here is a stable format. */
#ifndef LT_RECORDS_H
#define LT_RECORDS_H

#include <stdint.h>

#define LT_RING_MAGIC 0x31676e6972746cULL
#define LT_SLOT_BYTES 64
#define LT_HEADER_BYTES 4096
#define LT_MAX_PAYLOAD 16384
#define LT_DEVICE_KINDS 16
#define LT_DEVICE_NAME_BYTES 24

/* The first LT_HEADER_BYTES of the memfd. The slots follow. */
typedef struct {
    uint64_t magic;
    uint64_t started;     /* CLOCK_MONOTONIC in nanoseconds, like every time here */
    uint64_t fork_marker; /* the LT_FORK record in the parent's ring; 0 after an exec */
    int32_t pid, parent_pid;
    uint32_t is_late; /* its program was already running */
    char device_names[LT_DEVICE_KINDS][LT_DEVICE_NAME_BYTES];

    /* Read for every block. The collector sets both for a process that was started by exec. */
    __attribute__((aligned(64))) uint64_t origin;
    uint32_t label;
    uint32_t resend_requests; /* the collector raises it to get the live set again */
    uint32_t edition;         /* the collector raises it to get each definition again at its next use; 0: not told */
    uint32_t handles;         /* from the collector: its descriptors, threads, children and shared mappings together */
    uint32_t is_closed;       /* by a collector that had attached, and has left */

    __attribute__((aligned(64))) uint64_t head; /* slots reserved by writers */
    uint64_t lost;                              /* records that found no room */
    __attribute__((aligned(64))) uint64_t tail; /* slots released by the reader */
} lt_ring_header;

/* A record fills whole slots. `position` is written last and commits it. */
typedef struct {
    uint32_t position; /* its first slot's number plus one */
    uint32_t checksum;
    uint32_t kind;
    uint32_t size; /* of the payload that follows */
    uint64_t time;
} lt_record;

enum lt_kind {
    LT_START = 1, /* a 64-bit count of the command's words, the words, then rank variables; NUL after each */
    LT_ALLOC,     /* lt_block_record */
    LT_FREE,      /* lt_block_record */
    LT_RESEND,    /* lt_resend: forget every block, the live set follows */
    LT_RESENT,    /* lt_resend: the live set is complete again */
    LT_STACK,     /* lt_stack_definition */
    LT_OWNER,     /* lt_owner_definition */
    LT_MAP,       /* lt_mapping */
    LT_UNMAP,     /* lt_mapping */
    LT_REMAP,     /* lt_mapping */
    LT_OPEN,      /* lt_descriptor */
    LT_CLOSE,     /* lt_descriptor: closes `number` to `other` */
    LT_SEGMENT,   /* lt_segment */
    LT_UNLINK,    /* lt_segment */
    LT_THREAD,    /* lt_task */
    LT_THREAD_END,
    LT_FORK,   /* lt_task, written before the fork */
    LT_CHILD,  /* lt_task */
    LT_REAPED, /* lt_task */
    LT_EXIT,   /* lt_task */
    LT_NOTE,   /* lt_note_record */
};

/* An account is what a block is charged to: a resource, a level and a device. */
typedef uint16_t lt_account;
enum lt_resource { LT_HEAP, LT_PINNED, LT_DEVICE };
enum lt_level { LT_LIVE, LT_RESERVED };
#define LT_ACCOUNT(resource, level, device_kind, device_index)                                                         \
    ((lt_account)((resource) | (level) << 3 | (device_kind) << 4 | ((device_index) & 0xff) << 8))
#define LT_ACCOUNT_RESOURCE(account) ((account) & 7)
#define LT_ACCOUNT_LEVEL(account) ((account) >> 3 & 1)
#define LT_ACCOUNT_DEVICE_KIND(account) ((account) >> 4 & 15)
#define LT_ACCOUNT_DEVICE_INDEX(account) ((account) >> 8)

/* A free repeats its block, so the collector keeps sums, and the addresses of large blocks alone. */
typedef struct {
    uint64_t size;
    uint64_t stack;
    uint32_t label;
    uint8_t coarseness; /* sampled at the job's interval times 2^coarseness, or LT_EXACT */
    uint8_t generation; /* of the live set; the collector ignores any but the latest */
    lt_account account;
    uint16_t place; /* for the shim alone: see core/lifetimes.h */
} lt_block;
#define LT_EXACT 0xff

typedef struct {
    lt_block block;
    uint64_t address;
} lt_block_record;

typedef struct {
    uint64_t lost; /* the header's counts when the resend began */
    uint32_t requests;
    uint32_t generation;
} lt_resend;

/* Stacks and owners are named by a hash of their content, never 0. A key therefore means the same
 * in every process, and its definition may arrive through any ring, before or after its first use. */
typedef struct {
    uint64_t owner;    /* a Python function or a native module */
    uint64_t position; /* a line, or an ELF virtual address inside the calling instruction */
} lt_frame;

typedef struct {
    uint64_t key;
    uint64_t origin;   /* the stack that started this thread or process, or 0 */
    lt_frame frames[]; /* innermost first */
} lt_stack_definition;

enum lt_language { LT_PYTHON = 1, LT_NATIVE };

typedef struct {
    uint64_t key;
    uint64_t language;
    char text[]; /* file NUL function NUL, or path NUL build id in hex NUL */
} lt_owner_definition;

enum lt_mapping_kind { LT_MAP_OTHER, LT_MAP_ANONYMOUS, LT_MAP_SHARED_ANONYMOUS, LT_MAP_SHARED_FILE };

typedef struct {
    uint64_t address, size;
    union {
        uint64_t old_address; /* LT_REMAP */
        uint64_t offset;      /* LT_MAP_SHARED_FILE: where in the file it begins */
    };
    uint64_t old_size; /* LT_REMAP */
    uint64_t stack;
    uint64_t device, inode, allocated, file_size, links; /* LT_MAP_SHARED_FILE */
    uint32_t label;
    uint32_t kind;
} lt_mapping;

typedef struct {
    uint64_t stack;
    int32_t number;
    int32_t other; /* the descriptor that it copies, or -1 */
    uint32_t label;
} lt_descriptor;

/* What `fstat` says of a descriptor that refers to shared memory. */
typedef struct {
    uint64_t device, inode, allocated, size;
    int32_t number;
    uint32_t links;
    char name[]; /* below /dev/shm; empty if unknown */
} lt_segment;

typedef struct {
    uint64_t stack;
    uint64_t marker;
    int32_t id;     /* thread or process */
    int32_t status; /* an exit status, or minus a signal */
    uint32_t label;
} lt_task;

#define LT_NOTE_SNAPSHOT 1u /* take a snapshot here if the trace's budget allows */
#define LT_NOTE_URGENT 2u   /* take one here, and keep the last minutes in detail */

/* A rare event, as a JSON object with a "kind". It becomes a fact of the trace. */
typedef struct {
    uint64_t stack;
    uint64_t flags;
    char json[];
} lt_note_record;

static inline uint64_t lt_record_slots(uint64_t payload_size) {
    return (sizeof(lt_record) + payload_size + LT_SLOT_BYTES - 1) / LT_SLOT_BYTES;
}

static inline uint64_t lt_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

#endif
