"""The command line."""

import argparse
import io
import signal
import sys
from pathlib import Path

from . import Failure, Fatal, commands
from .suite import HOME, REGIMES
from .workspace import TRAINING_SEED

COMMANDS = {
    "setup": commands.setup,
    "check": commands.check,
    "time": commands.time,
    "limit": commands.limit,
}
DESCRIPTION = """Dewar's main benchmark.

  setup   install the workloads' packages and build the drivers
  check   compare the VM's output with HotSpot's
  time    compare the VM's speed with HotSpot's
  limit   show how much a perfect warm start could gain over HotSpot

`yardstick COMMAND --help` lists the options. Anything after `--` is passed to the VM."""


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _parser(command: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="yardstick",
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("command", choices=COMMANDS)
    add("names", nargs="*", default=[], help="workloads, or `app` or `kernel` (default: all)")
    add("--suite", type=Path, default=HOME, metavar="DIR", help="another set of workloads")
    add("--jdk", metavar="17|21|25|DIR", help="default: the newest found")
    add("--seed", type=positive, default=2, metavar="N", help="of the timed input (default: 2)")
    add("--timeout", type=positive, default=300, metavar="S", help="per process (default: 300)")
    if command in ("check", "time"):
        add("--vm", metavar="PATH", help="the VM under test")
        add("--self-test", action="store_true", help="let HotSpot stand in for the VM")
    if command in ("time", "limit"):
        add("--retune", action="store_true", help="search again for HotSpot's best flags")
    if command == "check":
        add("--small", action="store_true", help="use the small inputs")
        add("--runs", type=positive, default=2, metavar="N", help="on one cache (default: 2)")
    if command == "limit":
        add("--runs", type=positive, default=3, metavar="N", help="default: 3")
    if command == "time":
        add("--regime", choices=REGIMES, required=True)
        add("--runs", type=positive, metavar="N", help="default: 5, or 3 for peak and interp")
        add("--min-geomean", type=float, metavar="X", help="least mean speed-up")
        add("--min-each", type=float, metavar="X", help="least speed-up of any workload")
        add("--max-rss", type=float, metavar="X", help="greatest mean peak-RSS ratio")
        add("--json", type=Path, metavar="F", help="write the results and all samples here")
    return parser


def main() -> int:
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = _parser(next((word for word in words[:split] if word in COMMANDS), None))
    options = parser.parse_intermixed_args(words[:split])
    options.vm_flags = words[split + 1 :]
    if options.seed == TRAINING_SEED:
        parser.error(f"seed {TRAINING_SEED} is the training input's")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        return COMMANDS[options.command](options)
    except (Fatal, Failure, OSError) as error:
        print(f"yardstick: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
