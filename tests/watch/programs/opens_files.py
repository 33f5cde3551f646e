"""Opens ten descriptors a second against a limit of 500.

Once the file `hurry` exists it takes 470 at once and waits. It ends once `stop` exists, with status 7.
"""

import os
import resource
import sys
import time

resource.setrlimit(resource.RLIMIT_NOFILE, (500, 500))
kept = []
while not os.path.exists("stop"):
    if not os.path.exists("hurry"):
        kept.append(os.open(os.devnull, os.O_RDONLY))
        print(len(kept), flush=True)
    elif len(kept) < 470:
        kept += [os.dup(0) for _ in range(470 - len(kept))]
    time.sleep(0.1)
sys.exit(7)
