from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef extern from "records.h" nogil:
    const uint64_t LT_RING_MAGIC
    enum:
        LT_SLOT_BYTES, LT_HEADER_BYTES, LT_DEVICE_NAME_BYTES, LT_EXACT
        LT_START, LT_ALLOC, LT_FREE, LT_RESEND, LT_RESENT, LT_STACK, LT_OWNER, LT_MAP, LT_UNMAP, LT_REMAP, LT_OPEN
        LT_CLOSE, LT_SEGMENT, LT_UNLINK, LT_THREAD, LT_THREAD_END, LT_FORK, LT_CHILD, LT_REAPED, LT_EXIT, LT_NOTE
        LT_PYTHON, LT_NOTE_SNAPSHOT, LT_NOTE_URGENT
        LT_MAP_ANONYMOUS, LT_MAP_SHARED_ANONYMOUS, LT_MAP_SHARED_FILE

    int LT_ACCOUNT_RESOURCE(uint16_t)
    int LT_ACCOUNT_LEVEL(uint16_t)
    int LT_ACCOUNT_DEVICE_KIND(uint16_t)
    int LT_ACCOUNT_DEVICE_INDEX(uint16_t)
    uint64_t lt_mix(uint64_t, uint64_t)

    ctypedef struct lt_ring_header:
        uint64_t magic, started, fork_marker, origin, lost
        int32_t pid, parent_pid
        char device_names[16][24]
        uint32_t label, resend_requests, edition, handles, is_late, is_closed

    ctypedef struct lt_record:
        uint32_t kind, size
        uint64_t time

    ctypedef struct lt_block:
        uint64_t size, stack
        uint32_t label
        uint8_t coarseness, generation
        uint16_t account

    ctypedef struct lt_block_record:
        lt_block block
        uint64_t address

    ctypedef struct lt_resend:
        uint64_t lost
        uint32_t requests, generation

    ctypedef struct lt_frame:
        uint64_t owner, position

    ctypedef struct lt_stack_definition:
        uint64_t key, origin
        lt_frame *frames

    ctypedef struct lt_owner_definition:
        uint64_t key, language

    ctypedef struct lt_mapping:
        uint64_t address, size, old_address, offset, old_size, stack, device, inode, allocated, file_size, links
        uint32_t label, kind

    ctypedef struct lt_descriptor:
        uint64_t stack
        int32_t number, other
        uint32_t label

    ctypedef struct lt_segment:
        uint64_t device, inode, allocated, size
        int32_t number
        uint32_t links

    ctypedef struct lt_task:
        uint64_t stack, marker
        int32_t id, status
        uint32_t label

    ctypedef struct lt_note_record:
        uint64_t stack, flags

cdef extern from "ring_reader.h" nogil:
    ctypedef struct lt_reader:
        lt_ring_header *header
        uint64_t capacity, tail, damaged

    ctypedef struct lt_message:
        lt_record record
        uint64_t *payload

    void lt_reader_open(lt_reader *, void *, uint64_t)
    uint64_t lt_reader_backlog(const lt_reader *)
    uint64_t lt_reader_peek(const lt_reader *)
    bint lt_reader_next(lt_reader *, lt_message *)
    void lt_reader_release(lt_reader *)
    void lt_reader_recover(lt_reader *, lt_message *)
