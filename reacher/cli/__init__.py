"""The commands. Each parses, calls one public function and prints. Heavy imports wait."""

import gc
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

import reacher
from reacher.cli import importing, measuring, showing, training
from reacher.cli.console import guarded
from reacher.errors import COMMAND_PREFIX

app = typer.Typer(
    help="Train the Fetch arm to reach goals, and measure how success depends on the goal region.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "train": training.train,
    "eval": measuring.evaluate,
    "compare": measuring.compare,
    "table": measuring.table,
    "sweep": training.sweep,
    "tune": training.tune,
    "report": showing.report,
    "play": showing.play,
    "export": showing.export,
    "import": importing.import_model,
    "runs": showing.runs,
    "config": showing.config,
}
for name, command in COMMANDS.items():
    app.command(name)(guarded(command))


@app.callback()
@guarded
def load_plugins(
    plugin: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE.py", help="Run this file, which adds your parts. Repeatable."),
    ] = None,
) -> None:
    COMMAND_PREFIX.clear()
    for path in plugin or ():
        reacher.load_plugin(path)
        COMMAND_PREFIX.extend(["--plugin", str(path)])


def main() -> None:
    # Full collections of all that torch imports, then and at the exit, cost a fifth of `train`.
    gc.set_threshold(2000, 10, 1000)
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # As in a background job.
            signal.signal(signal.SIGINT, signal.default_int_handler)
        app(prog_name="reacher")
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        # The work is over, and Python's own clean-up would answer a signal with a traceback.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        gc.freeze()
