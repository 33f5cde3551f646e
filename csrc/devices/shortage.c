#include "devices/shortage.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/notes.h"
#include "core/ring.h"
#include "devices/occupancy.h"
#include "stacks/stacks.h"

/* A job may fail and retry in a loop for weeks. After a burst, one failure is noted in each period. */
#define BURST 64
#define PERIOD (60 * 1000000000ULL) /* nanoseconds */

typedef struct {
    char text[LT_DEVICE_NAME_BYTES + 16];
} json_value;

typedef struct {
    lt_shortage shortage;
    lt_occupancy occupancy;
    uint64_t stack, time, number;
} failure;

const char lt_drivers_pool[] = "driver";

LT_THREAD_LOCAL lt_shortage lt_unmet;
static LT_THREAD_LOCAL uint64_t first_unmet, last_unmet; /* the numbers of the noted failures, or 0 */

static lt_device devices[LT_DEVICE_KINDS][256];
static uint64_t failures, paid_until;

/* The last failure that the budget left out may be the one that ends the job, so it is sent at exit. */
static failure withheld;
static bool withheld_busy;

lt_device *lt_device_of(lt_account account) {
    return &devices[LT_ACCOUNT_DEVICE_KIND(account)][LT_ACCOUNT_DEVICE_INDEX(account)];
}

void lt_forget_capacities(void) {
    for (size_t kind = 0; kind < LT_COUNT(devices); kind++)
        for (lt_device *device = devices[kind]; device < devices[kind] + LT_COUNT(*devices); device++)
            if (device->capacity) /* a write would make the whole table resident */
                device->capacity = 0;
}

static json_value number(uint64_t value) {
    json_value json = {"null"};
    if (value != LT_UNKNOWN)
        snprintf(json.text, sizeof json.text, "%" PRIu64, value);
    return json;
}

static json_value word(const char *text) {
    json_value json = {"null"};
    if (text)
        snprintf(json.text, sizeof json.text, "\"%s\"", text);
    return json;
}

static json_value device_name(lt_account account) {
    json_value json = {"null"};
    const lt_ring_header *ring = lt_ring();
    if (ring && LT_ACCOUNT_DEVICE_KIND(account))
        snprintf(json.text, sizeof json.text, "\"%.*s:%d\"", LT_DEVICE_NAME_BYTES,
                 ring->device_names[LT_ACCOUNT_DEVICE_KIND(account)], LT_ACCOUNT_DEVICE_INDEX(account));
    return json;
}

void lt_set_capacity(lt_account account, uint64_t capacity) {
    lt_device_of(account)->capacity = capacity ? capacity : LT_UNKNOWN;
    if (capacity && capacity != LT_UNKNOWN)
        lt_notef(0, 0, "{\"kind\":\"limit\",\"limit\":%s,\"value\":%" PRIu64 "}", device_name(account).text, capacity);
}

static void send(const failure *failed, uint64_t flags) {
    const lt_shortage *shortage = &failed->shortage;
    const lt_occupancy *used = &failed->occupancy;
    const lt_device *device = lt_device_of(shortage->account);
    const char *pool = shortage->pool ? shortage->pool : device->pool;
    uint64_t cached = shortage->pool_cache != LT_UNKNOWN ? shortage->pool_cache : used->cached;
    lt_notef(flags, failed->stack,
             "{\"kind\":\"out_of_memory\",\"number\":%" PRIu64 ",\"resource\":\"%s\",\"device\":%s,\"call\":\"%s\","
             "\"pool\":%s,\"refused\":%s,\"requested\":%" PRIu64 ",\"live\":%s,\"reserved\":%s,\"cached\":%s,"
             "\"largest_free\":%s,\"capacity\":%s,\"free\":%s,\"clock\":%" PRIu64 "}",
             failed->number, LT_ACCOUNT_RESOURCE(shortage->account) == LT_PINNED ? "pinned" : "device",
             device_name(shortage->account).text, shortage->call, word(pool).text, shortage->refused ? "true" : "false",
             shortage->requested, number(pool ? used->live : LT_UNKNOWN).text,
             number(device->driven ? used->reserved : LT_UNKNOWN).text, number(pool ? cached : LT_UNKNOWN).text,
             number(pool ? used->largest_free : LT_UNKNOWN).text,
             number(device->capacity ? device->capacity : LT_UNKNOWN).text, number(shortage->free).text, failed->time);
}

/* A pool often recovers from the driver's refusal, so those may use only half of the burst. */
static bool affordable(uint64_t now, bool final) {
    uint64_t paid = __atomic_load_n(&paid_until, __ATOMIC_RELAXED);
    paid = paid > now ? paid : now;
    if (paid - now >= (final ? BURST : BURST / 2) * PERIOD)
        return false;
    __atomic_store_n(&paid_until, paid + PERIOD, __ATOMIC_RELAXED);
    return true;
}

static void withhold(const failure *failed) {
    if (__atomic_test_and_set(&withheld_busy, __ATOMIC_ACQUIRE))
        return;
    withheld = *failed;
    __atomic_clear(&withheld_busy, __ATOMIC_RELEASE);
}

LT_SLOW void lt_note_shortage(const lt_shortage *shortage) {
    if (!lt_active())
        return;
    int error = errno;
    failure failed = {*shortage, lt_measure(shortage->account), lt_stack_capture(), lt_now(),
                      __atomic_add_fetch(&failures, 1, __ATOMIC_RELAXED)};
    const char *above = lt_device_of(shortage->account)->pool;
    bool final = shortage->pool || !above || above == lt_drivers_pool;
    if (affordable(failed.time, final)) {
        send(&failed, final ? LT_NOTE_URGENT : LT_NOTE_SNAPSHOT);
        withhold(&(failure){0});
        bool same_request = first_unmet && lt_unmet.call && lt_unmet.requested == shortage->requested;
        first_unmet = same_request ? first_unmet : failed.number;
        last_unmet = failed.number;
    } else {
        withhold(&failed);
        first_unmet = 0;
    }
    lt_unmet = *shortage;
    errno = error;
}

LT_SLOW void lt_note_recovery(void) {
    if (first_unmet)
        lt_notef(0, 0, "{\"kind\":\"memory_recovered\",\"first\":%" PRIu64 ",\"last\":%" PRIu64 "}", first_unmet,
                 last_unmet);
    else
        withhold(&(failure){0});
    lt_unmet.call = NULL;
    first_unmet = 0;
}

__attribute__((destructor)) static void send_withheld(void) {
    const lt_ring_header *ring = lt_ring();
    bool inherited = ring && withheld.time < ring->started;
    if (withheld.number && !inherited && !__atomic_test_and_set(&withheld_busy, __ATOMIC_ACQUIRE))
        send(&withheld, 0);
}
