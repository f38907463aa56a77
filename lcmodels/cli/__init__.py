"""The command line: arguments.py defines its syntax, run_NAME runs each command, and terminal.py does the I/O."""

import signal
import sys
from collections.abc import Sequence
from importlib import import_module

# Lazy, so that --help does not wait for pandas, and Ctrl-C is handled while the libraries load.
lazy from lcmodels.cli import terminal
lazy from lcmodels.cli.arguments import build_parser
lazy from lcmodels.cli.startup import import_command_module
lazy from lcmodels.exceptions import InputError

EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130  # The shell's convention for SIGINT.
_COMMAND_MODULES = {  # The other commands are in commands.py.
    "backtest": "backtest",
    "account": "account",
    "rank": "investing",
    "order": "investing",
    "bought": "purchases",
    "value": "valuing",
    "monitor": "monitoring",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status: 0, 2 for invalid input, or 130 after Ctrl-C."""
    is_interrupted = False

    def handle_interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        raise KeyboardInterrupt

    previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
    try:
        return _run_command(argv)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except Exception:
        if is_interrupted:  # A library that is being imported can turn KeyboardInterrupt into another exception.
            return EXIT_INTERRUPTED
        raise
    finally:
        signal.signal(signal.SIGINT, previous_handler)


def _run_command(argv: Sequence[str] | None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        name = f"lcmodels.cli.{_COMMAND_MODULES.get(arguments.command, 'commands')}"
        module = import_command_module(name, arguments.command) if argv is None else import_module(name)
        getattr(module, f"run_{arguments.command}")(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as head, closed the pipe.
        terminal.discard_stdout()
    except (InputError, OSError) as error:
        terminal.print_note(f"lcmodels: {terminal.format_error(error)}")
        try:
            sys.stdout.flush()
        except OSError:  # The disk is full, and the flush at exit would fail again.
            terminal.discard_stdout()
        return EXIT_INVALID_INPUT
    return 0
