/* The items of containers, a slice at a time, so that a walk can leave the rest of a large one for later. */
#ifndef LT_AGENT_ITEMS_H
#define LT_AGENT_ITEMS_H

#include "agent/holders/objects.h"

/* How one object refers to another. */
typedef enum {
    LT_UNNAMED,   /* as tp_traverse reports it; a name may be found later */
    LT_PART,      /* the object's own dictionary or table, which is no step of a path */
    LT_VARIABLE,  /* these three have a `str` as their name */
    LT_ATTRIBUTE, /* " */
    LT_KEYWORD,   /* " */
    LT_CLOSURE,   /* these two have a position in a function's tuple */
    LT_DEFAULT,   /* " */
    LT_BASE,
    /* Items. */
    LT_KEY,   /* the name is the key */
    LT_INDEX, /* the name is the position */
    LT_MEMBER,
    /* Roots. */
    LT_MODULE_ROOT,
    LT_FRAME_ROOT, /* no object, but a running frame */
    LT_EXIT_ROOT,  /* these three have no object */
    LT_NATIVE_ROOT,
    LT_GARBAGE_ROOT,
} lt_edge;

static inline bool lt_is_item(lt_edge edge) {
    return edge >= LT_KEY && edge <= LT_MEMBER;
}

static inline bool lt_is_root(lt_edge edge) {
    return edge >= LT_MODULE_ROOT;
}

typedef struct {
    /* Returns false to stop. */
    bool (*item)(py_object *item, lt_edge edge, const void *name, void *context);
    void (*block)(uintptr_t address, void *context); /* that the container itself owns */
    void *context;
} lt_item_callbacks;

/* A container's items lie in this many slots, and the newest as a rule in the last. 0 for what has no items. */
size_t lt_slots_of(py_object *object, const lt_object_layout *layout);

/* Calls back for the slots from `first` up to `end`, and returns how many it got through. */
size_t lt_each_item(py_object *container, size_t first, size_t end, const lt_item_callbacks *to);

/* The most items that it will ever have, or -1. */
long long lt_capacity_of(py_object *object);

#endif
