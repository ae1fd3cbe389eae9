"""The `nsmm` command.

Each module in `cli/commands/` is a subcommand: its docstring is the help, `add_arguments(parser)`
declares its options and `run(args)` returns a `Result`. Heavy imports belong inside `run`, so that
`nsmm --help` is instant. An argument that names a file takes its type from `cli/paths.py`.
"""

import argparse
import atexit
import gc
import importlib
import json
import os
import pkgutil
import sys
from collections.abc import Sequence

import nsmm_jax
from nsmm_jax.cli import commands
from nsmm_jax.cli.paths import guard_paths
from nsmm_jax.runtime.errors import InputError

INTERRUPTED, PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE
COLLECT_EVERY = 1_000_000  # new objects


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nsmm", description="A stock's value, volatility and trading costs from trade prices alone."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        command = subparsers.add_parser(found.name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print one JSON object instead of tables")
        command.set_defaults(run=module.run)
    return parser


def collect_rarely() -> None:
    """Importing and tracing make millions of lasting objects, which Python would search again and again."""
    gc.set_threshold(COLLECT_EVERY)
    atexit.register(gc.freeze)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            args = build_parser().parse_args(argv)
            collect_rarely()
            guard_paths(args)
            nsmm_jax.keep_compiled_code()
            result = args.run(args)
            print(json.dumps(result.to_dict(), allow_nan=False) if args.json else result)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (InputError, OSError) as error:
        print(f"nsmm: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
