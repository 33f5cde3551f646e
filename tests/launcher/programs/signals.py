"""Prints the name of each signal that it gets, until a real-time one tells it to stop."""

import os
import signal

# Taken one at a time, so that two deliveries cannot merge into one call of a handler.
watched = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGWINCH}
signal.pthread_sigmask(signal.SIG_BLOCK, watched | {signal.SIGRTMIN})
print(os.getpid(), "ready", flush=True)
while (number := signal.sigwait(watched | {signal.SIGRTMIN})) != signal.SIGRTMIN:
    print(signal.Signals(number).name, flush=True)
