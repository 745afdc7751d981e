"""Speaks the worker's protocol, and delivers what a real run wrote. It starts in a moment, having no torch to load.

The first argument is a folder. Its plan.json says, for each command, which `outputs` to copy or how to go wrong.
Each job is noted there, with a copy of the files that it was given.
"""

import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path


def say(event, **details):
    print(json.dumps({"event": event, **details}), flush=True)


def main(home):
    print("A line that the launcher might print")
    say("started", pid=os.getpid())
    line = sys.stdin.readline()
    if not line:
        return
    arguments = json.loads(line)
    out, plan = (
        Path(arguments[arguments.index("--out") + 1]),
        json.loads((home / "plan.json").read_text())[arguments[0]],
    )
    shutil.rmtree(home / "given", ignore_errors=True)
    shutil.copytree(out.parent, home / "given")
    (home / "job.json").write_text(json.dumps({"arguments": arguments, "pid": os.getpid()}))
    say("progress", stage="patches", fraction=0.4)
    if plan.get("hang"):
        out.mkdir()
        (out / "half written").write_text("")
        time.sleep(600)
    if plan.get("crash"):
        os.kill(os.getpid(), signal.SIGKILL)
    if plan.get("raise"):
        raise ImportError(plan["raise"])
    if plan.get("error") and plan.get("unless") not in arguments:
        return say("error", message=plan["error"].format(folder=out.parent))
    shutil.copytree(plan["outputs"], out)
    say("done", verdict=plan.get("verdict"), out=str(out), messages=[])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
