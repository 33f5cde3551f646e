/* Bare system calls throughout: the library's versions are hooked, or are cancellation points. */
#include "core/connect.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/ring.h"

#define SAMPLING_SLOTS 16384 /* 1 MiB */
#define DENSE_SLOTS 131072   /* 8 MiB, for small sampling intervals */
#define DENSE_INTERVAL 16384
#define MEMFD_PREFIX "leaktrace:"
#define MEMFD_FLAGS 3L /* close on exec, allow sealing */
#define ADD_SEALS 1033L
#define SEAL_SIZE 6L /* no shrinking, which would kill the collector with SIGBUS, and no growing */

_Static_assert(sizeof(lt_ring_header) <= LT_HEADER_BYTES, "the slots follow the header");

static uint64_t memfd_device;
static size_t slots; /* of every ring of this program, since each takes the place of the last */

uint64_t lt_memfd_device(void) {
    return memfd_device;
}

static void discard(long descriptor) {
    if (descriptor >= 0)
        syscall(SYS_close, descriptor);
}

static bool is_own_user(long connection) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt((int)connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

long lt_connect_to(const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    long connection = syscall(SYS_socket, (long)AF_UNIX, (long)(SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC), 0L);
    if (connection >= 0 &&
        syscall(SYS_connect, connection, &address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0 &&
        is_own_user(connection))
        return connection;
    discard(connection);
    return -1;
}

/* Its name tells anyone who reads the process's mappings which collector it is for. */
static long make_memfd(size_t size, const char *socket_name) {
    char name[sizeof MEMFD_PREFIX + LT_SOCKET_NAME_BYTES] = MEMFD_PREFIX;
    memcpy(name + strlen(MEMFD_PREFIX), socket_name, strnlen(socket_name, LT_SOCKET_NAME_BYTES));
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
        return -1; /* growing it would raise SIGXFSZ */
    struct stat status;
    long memfd = syscall(SYS_memfd_create, name, MEMFD_FLAGS);
    if (memfd >= 0 && syscall(SYS_ftruncate, memfd, size) == 0 &&
        syscall(SYS_fcntl, memfd, ADD_SEALS, SEAL_SIZE) == 0 && syscall(SYS_fstat, memfd, &status) == 0) {
        memfd_device = status.st_dev;
        return memfd;
    }
    discard(memfd);
    return -1;
}

static bool send_descriptor(long connection, int descriptor) {
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof descriptor)];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
    struct iovec text = {.iov_base = "r", .iov_len = 1};
    struct msghdr message = {
        .msg_iov = &text, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    return syscall(SYS_sendmsg, connection, &message, (long)(MSG_NOSIGNAL | MSG_DONTWAIT)) == 1;
}

static size_t ring_bytes(void) {
    return LT_HEADER_BYTES + slots * LT_SLOT_BYTES;
}

/* A ring takes the place of the one before it. So a write that a fork interrupted, from a signal handler, or that
 * another thread is making during an attach, still finds memory there. */
static lt_ring_header *map_ring(lt_ring_header *inherited, size_t size, long memfd) {
    long flags = (memfd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED) | (inherited ? MAP_FIXED : 0);
    void *memory = (void *)syscall(SYS_mmap, inherited, size, (long)(PROT_READ | PROT_WRITE), flags, memfd, 0L);
    return memory == MAP_FAILED ? NULL : memory;
}

void lt_connect(const char *socket_name, uint64_t fork_marker) {
    if (!slots)
        slots = lt_settings.sample_bytes < DENSE_INTERVAL ? DENSE_SLOTS : SAMPLING_SLOTS;
    size_t size = ring_bytes();
    lt_ring_header *inherited = lt_ring(), *ring = NULL;
    lt_ring_header fresh = {.magic = LT_RING_MAGIC,
                            .started = lt_now(),
                            .fork_marker = fork_marker,
                            .pid = getpid(),
                            .parent_pid = getppid(),
                            .is_late = lt_settings.is_attached && !fork_marker};
    if (inherited)
        memcpy(fresh.device_names, inherited->device_names, sizeof fresh.device_names);
    if (inherited && fork_marker) {
        fresh.origin = inherited->origin;
        fresh.label = inherited->label;
    }
    LT_ASSERT(lt_has_started());
    if (fork_marker)
        lt_ring_use(NULL, 0);
    LT_ASSERT(!lt_active());

    long connection = lt_connect_to(socket_name);
    long memfd = connection < 0 ? -1 : make_memfd(size, socket_name);
    if (memfd >= 0 || inherited)
        ring = map_ring(inherited, size, memfd);
    if (memfd >= 0 && ring) {
        *ring = fresh;
        if (send_descriptor(connection, (int)memfd))
            lt_ring_use(ring, slots);
    }
    discard(memfd);
    discard(connection);
}

void lt_disconnect(void) {
    lt_ring_pause();
    lt_ring_header *ring = lt_ring();
    if (!ring)
        return;
    lt_ring_header kept = {0};
    memcpy(kept.device_names, ring->device_names, sizeof kept.device_names);
    if (map_ring(ring, ring_bytes(), -1))
        *ring = kept;
}
