/* Puts the entry points of vendors.h between the job and a runtime, however the job reaches them. */
#ifndef LT_RUNTIMES_H
#define LT_RUNTIMES_H

#include "devices/guard.h"

enum lt_room_query {
    LT_ROOM_PLAIN,        /* (free, total), and (total, device) */
    LT_ROOM_OF_HBM,       /* (1, free, total) */
    LT_ROOM_CLEARS_ERROR, /* plain, but it overwrites the last error, which the job may be about to read */
    LT_ROOM_AS_ATTRIBUTE, /* (total, 5, device) */
};

typedef struct {
    const char *device;
    int out_of_memory, out_of_host_memory, no_device;
    const char *current_device, *room, *total;
    enum lt_room_query room_query;
} lt_vendor;

typedef struct lt_binding lt_binding;
typedef uintptr_t lt_action(const lt_binding *binding, const lt_arguments *arguments);

typedef struct {
    const char *name;
    const lt_vendor *vendor;
    lt_action *action;
    enum lt_resource resource;
} lt_entry_point;

/* An entry point of one loaded library. */
struct lt_binding {
    const lt_entry_point *entry; /* written last */
    lt_function real, current_device, room, total;
};

const lt_entry_point *lt_entry_point_named(const char *name);

/* What to hand out in place of `real`, to a job that looks it up by name. */
void *lt_wrap_entry_point(const lt_entry_point *entry, void *real);

#endif
