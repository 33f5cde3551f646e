"""Takes so many descriptors of 500, and so many MiB, at once. It ends once the file `stop` exists, with status 7."""

import os
import resource
import sys
import time

resource.setrlimit(resource.RLIMIT_NOFILE, (500, 500))
kept = [os.dup(0) for _ in range(int(sys.argv[1]))], b"x" * (int(sys.argv[2]) << 20)
print("ready", flush=True)
while not os.path.exists("stop"):
    time.sleep(0.05)
sys.exit(7)
