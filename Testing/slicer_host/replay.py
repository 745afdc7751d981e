"""The tests' side of the replaying worker."""

import json
import shutil
from pathlib import Path


class Replay:
    def __init__(self, app, home, case):
        self._home, self._case, self._plan = home, case, {}
        home.mkdir()
        app.use_python("-S", Path(__file__).with_name("replay_worker.py"), home)
        self.plan("phantom", outputs=case / "patient")
        self.plan("register", outputs=case / "result")

    def plan(self, command, **what):
        self._plan[command] = what
        (self._home / "plan.json").write_text(json.dumps(self._plan, default=str))

    def report_instead(self, change):
        """The next registrations deliver the real outputs, with the report as `change` leaves it."""
        outputs = shutil.copytree(self._case / "result", self._home / "changed", dirs_exist_ok=True)
        report = json.loads((outputs / "report.json").read_text(encoding="utf-8"))
        change(report)
        (outputs / "report.json").write_text(json.dumps(report))
        self.plan("register", outputs=outputs)
        return outputs

    @property
    def job(self):
        path = self._home / "job.json"
        return json.loads(path.read_text()) if path.exists() else None

    def option(self, name):
        arguments = self.job["arguments"]
        return arguments[arguments.index(name) + 1] if name in arguments else None

    def given(self, name):
        """A copy of the file that the last job got for this option."""
        return self._home / "given" / Path(self.option(name)).name
