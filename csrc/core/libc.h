/* Binds the calls that newer glibc has moved or versioned again to their oldest versions, so that a
 * shim built anywhere loads on glibc 2.17. */
#ifndef LT_LIBC_H
#define LT_LIBC_H

#if defined(__x86_64__)
#define LT_GLIBC_BASE "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define LT_GLIBC_BASE "GLIBC_2.17"
#else
#error "leaktrace supports x86_64 and aarch64"
#endif

/* A sanitizer's interceptors are unversioned. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define LT_OLDEST(name) __asm__(".symver " #name "," #name "@" LT_GLIBC_BASE)
LT_OLDEST(dladdr);
LT_OLDEST(dlclose);
LT_OLDEST(dlerror);
LT_OLDEST(dlopen);
LT_OLDEST(dlvsym);
LT_OLDEST(pthread_key_create);
LT_OLDEST(pthread_setspecific);
#endif

#endif
