/* Teams of changing sizes allocate, so that the runtime starts and ends threads. */
#include "common.h"

int main(void) {
    long total = 0;
    for (int team = 1; team <= 24; team++) {
#pragma omp parallel for num_threads(team % 6 + 1) reduction(+ : total) schedule(dynamic)
        for (int item = 0; item < 100; item++) {
            use_heap();
            total += item * team;
        }
    }
    printf("%ld\ndone\n", total);
}
