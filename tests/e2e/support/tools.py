"""cgperf and perf, as objects to call."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from support import process


@dataclass(frozen=True)
class Tool:
    """A program. `tool(*arguments, **options)` runs it as process.run does."""

    path: Path
    env: dict = field(default_factory=dict)
    prefix: tuple = ()

    def argv(self, *arguments):
        return [*self.prefix, self.path, *arguments]

    def via(self, *prefix):
        """The same tool, run through another command: `cgperf.via(*cgroup.prefix)`."""
        return replace(self, prefix=(*prefix, *self.prefix))

    def __call__(self, *arguments, env=None, **options):
        __tracebackhide__ = True
        return process.run(*self.argv(*arguments), env={**self.env, **(env or {})}, **options)

    def start(self, *arguments, env=None, **options):
        """Run it in the background for the length of a `with`, as process.start does."""
        return process.start(*self.argv(*arguments), env={**self.env, **(env or {})}, **options)


class Cgperf(Tool):
    def events(self, recording, *arguments, **options):
        """The `events` of `report --format json`."""
        result = self("report", "-i", recording, "--format", "json", *arguments, **options)
        return json.loads(result.stdout)["events"]

    def rows(self, recording, keys, *arguments, **options):
        """The rows of `report -s KEYS`, for a recording of one event."""
        (event,) = self.events(recording, "-s", keys, *arguments, **options)
        return event["rows"]

    def counts(self, recording, keys, *arguments, **options):
        """Self samples by the value of one sort key, or by a tuple for several ("cgroup,sym")."""
        counts = {}
        for row in self.rows(recording, keys, *arguments, **options):
            values = tuple(row[key] for key in keys.split(","))
            group = values if len(values) > 1 else values[0]
            counts[group] = counts.get(group, 0) + row["samples"]
        return counts

    def samples(self, recording, *arguments, **options):
        """The objects of `script --format json`."""
        result = self("script", "-i", recording, "--format", "json", *arguments, **options)
        return [json.loads(line) for line in result.stdout.split("\n") if line]
