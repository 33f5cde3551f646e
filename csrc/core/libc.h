/* Lets a shim that was built anywhere load on glibc 2.17. */
#ifndef LT_LIBC_H
#define LT_LIBC_H

#include <features.h>

#if defined(__x86_64__)
#define LT_GLIBC_BASE "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define LT_GLIBC_BASE "GLIBC_2.17"
#else
#error "leaktrace supports x86_64 and aarch64"
#endif

/* glibc 2.34 moved these into libc.so.6. A version would tie each to that file, and an older loader then refuses
 * every program that does not itself link libdl and libpthread; so they get none. A sanitizer needs no help. */
#if __GLIBC_PREREQ(2, 34) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define LT_UNVERSIONED(name) __asm__(".symver " #name "," #name "@")
LT_UNVERSIONED(dladdr);
LT_UNVERSIONED(dladdr1);
LT_UNVERSIONED(dlerror);
LT_UNVERSIONED(dlopen);
LT_UNVERSIONED(dlvsym);
LT_UNVERSIONED(pthread_getcpuclockid);
LT_UNVERSIONED(pthread_key_create);
LT_UNVERSIONED(pthread_setspecific);
#endif

#endif
