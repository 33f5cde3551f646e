/* Lets the shim link until csrc/core defines these. */
#include "core/shim.h"

__attribute__((weak)) LT_THREAD_LOCAL lt_thread_state lt_thread;
__attribute__((weak)) lt_settings_type lt_settings;
