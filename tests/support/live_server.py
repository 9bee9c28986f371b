# SPDX-License-Identifier: MIT
"""Inside a simulated machine, starts commands and waits for them, as live_run.py asks."""

import json
import os
import signal
import sys

for line in sys.stdin:
    request = json.loads(line)
    if command := request.get("start"):
        flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
        files = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
        files += [(os.POSIX_SPAWN_OPEN, n, f"{request['log']}{n}", flags, 0o600) for n in (1, 2)]
        signals = signal.SIGINT, signal.SIGPIPE
        reply = os.posix_spawnp(
            command[0], command, os.environ, file_actions=files, setsigdef=signals, setpgroup=0
        )
    else:
        reply = os.waitstatus_to_exitcode(os.waitpid(request["finish"], 0)[1])
    print(reply, flush=True)
