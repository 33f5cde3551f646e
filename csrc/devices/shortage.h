/* Requests for device or pinned memory that failed, with the state of that memory at the moment. */
#ifndef LT_SHORTAGE_H
#define LT_SHORTAGE_H

#include "core/shim.h"

#define LT_UNKNOWN UINT64_MAX

static inline lt_account lt_at_level(lt_account account, enum lt_level level) {
    return LT_ACCOUNT(LT_ACCOUNT_RESOURCE(account), level, LT_ACCOUNT_DEVICE_KIND(account),
                      LT_ACCOUNT_DEVICE_INDEX(account));
}

typedef struct {
    lt_account account;
    const char *call;
    const char *pool; /* the framework whose pool gave up, or NULL for a driver's failure */
    uint64_t requested;
    bool refused;        /* the driver was asked, and said no */
    uint64_t free;       /* on the device, by the driver's count, or LT_UNKNOWN */
    uint64_t pool_cache; /* unused bytes in the pool, where it says so itself, or LT_UNKNOWN */
} lt_shortage;

/* What is known of a device, or of pinned memory. */
typedef struct {
    uint64_t capacity; /* 0 until it has been asked for, LT_UNKNOWN if that failed */
    const char *pool;  /* the framework whose blocks are recorded, lt_drivers_pool or NULL */
    bool driven;       /* the driver's level is recorded */
} lt_device;

extern LT_HIDDEN const char lt_drivers_pool[];

lt_device *lt_device_of(lt_account account);
void lt_set_capacity(lt_account account, uint64_t capacity);

/* For a new collector, to which each is then told again. */
void lt_forget_capacities(void);

void lt_note_shortage(const lt_shortage *shortage);

/* The thread's last failed request, until one at least as large succeeds. */
extern LT_HIDDEN LT_THREAD_LOCAL lt_shortage lt_unmet;

void lt_note_recovery(void);

static inline void lt_request_met(lt_account account, uint64_t size) {
    if (LT_UNLIKELY(lt_unmet.call) && size >= lt_unmet.requested &&
        lt_at_level(account, LT_LIVE) == lt_at_level(lt_unmet.account, LT_LIVE))
        lt_note_recovery();
}

#endif
