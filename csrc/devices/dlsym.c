#include "devices/dlsym.h"

#include <dlfcn.h>
#include <string.h>

#include "core/checkers.h"
#include "devices/frameworks/custom_device.h"
#include "devices/runtimes.h"
#include "linking/lookup.h"
#include "linking/rebind.h"

/* Tools that share a GPU between containers interpose dlsym too, and must still see the job's lookups. */
static lt_dlsym_type next_dlsym(void) {
    static lt_dlsym_type cached;
    lt_dlsym_type next = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (LT_UNLIKELY(!next)) {
        next = (lt_dlsym_type)lt_next("dlsym");
        __atomic_store_n(&cached, next = next ? next : lt_real_dlsym(), __ATOMIC_RELAXED);
    }
    return next;
}

bool lt_is_borrowed_name(const char *name) {
    if (name[0] != '_')
        return lt_entry_point_named(name);
    return (!strncmp(name, "_ZN6paddle", 10) || !strncmp(name, "_ZN3c10", 7) || !strncmp(name, "_ZN2at", 6)) &&
           lt_in_shim(lt_real_dlsym()(RTLD_DEFAULT, name));
}

static lt_dlsym_route answer(void *address) {
    return (lt_dlsym_route){address, NULL};
}

static lt_dlsym_route pass_on(void) {
    return (lt_dlsym_route){NULL, next_dlsym()};
}

/* A lookup that is known to fail, made for the dlerror that it leaves. */
static lt_dlsym_route undefined(const char *name) {
    lt_real_dlsym()(RTLD_NEXT, name);
    return answer(NULL);
}

static lt_dlsym_route route_borrowed(void *handle, const char *name, uintptr_t caller) {
    /* Whoever asks for the next definition is a hook too, and the call has passed the shim or will. */
    if (handle == RTLD_NEXT)
        return lt_visible_definition(name, caller) ? pass_on() : undefined(name);
    void *found = next_dlsym()(handle, name);
    if (!found)
        return pass_on();
    if (lt_in_shim(found))
        found = handle == RTLD_DEFAULT ? lt_visible_definition(name, caller) : lt_next(name);
    if (!found)
        return undefined(name);
    const lt_entry_point *entry = lt_entry_point_named(name);
    return answer(entry ? lt_wrap_entry_point(entry, found) : found);
}

/* Other programs have plugins with an InitPlugin, and Paddle's is known by the library that asks for it. */
static bool is_paddle(uintptr_t caller) {
    Dl_info module;
    if (!dladdr((void *)caller, &module) || !module.dli_fname)
        return false;
    const char *slash = strrchr(module.dli_fname, '/'), *file = slash ? slash + 1 : module.dli_fname;
    return strstr(file, "paddle") || !strncmp(file, "libphi", 6) || !strncmp(file, "core_", 5);
}

/* ctypes.CDLL("libc.so.6").free would bypass the hook, and what it freed would look leaked. An interposer that asks
 * glibc for the real function still gets it: either it stands behind the hook, or the hook is not the one in use. */
static void *hook_instead(void *library, const char *name) {
    void *hidden = lt_hidden_by_hook(name);
    if (!hidden || next_dlsym()(library, name) != hidden)
        return NULL;
    void *in_use = lt_behind_stub(lt_real_dlsym()(RTLD_DEFAULT, name), name);
    return lt_in_shim(in_use) ? in_use : lt_bound_hook(name);
}

lt_dlsym_route lt_route_dlsym(void *handle, const char *name, uintptr_t caller) {
    /* A sanitizer that is looking up what it intercepts cannot yet serve a call of strcmp. */
    if (handle == RTLD_NEXT && !lt_has_started() && lt_beside_sanitizer())
        return pass_on();
    bool of_a_library = handle != RTLD_DEFAULT && handle != RTLD_NEXT;
    if (of_a_library) {
        lt_unbind_weak_references(handle);
        lt_bind_new_libraries();
    }
    if (lt_is_borrowed_name(name))
        return route_borrowed(handle, name, caller);
    if (of_a_library && !strcmp(name, "InitPlugin") && is_paddle(caller)) {
        void *init_plugin = next_dlsym()(handle, name);
        if (init_plugin)
            return answer(lt_wrap_plugin(init_plugin));
    }
    void *hook = of_a_library ? hook_instead(handle, name) : NULL;
    return hook ? answer(hook) : pass_on();
}
