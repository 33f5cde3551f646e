/* Times captures of its caller's stack, beside the C library's own unwinder. */
#include <execinfo.h>
#include <stdint.h>
#include <time.h>

uint64_t probe_capture(void);

int native_frames(void) {
    void *frames[1024];
    return backtrace(frames, 1024);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* Microseconds for each call, in the fastest of 50 runs. */
double fastest(int use_backtrace) {
    double best = 1e9;
    for (int run = 0; run < 50; run++) {
        double start = now();
        for (int call = 0; call < 200; call++)
            use_backtrace ? (void)native_frames() : (void)probe_capture();
        double each = (now() - start) / 200;
        best = each < best ? each : best;
    }
    return best;
}
