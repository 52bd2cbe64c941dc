"""The arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option


def _whole(text: str) -> int:
    """Reads `1e4` and `10_000` too, but not `1.000`, which may be a thousand."""
    try:
        if float(text).is_integer() and not re.fullmatch(r"\d+\.\d{3}", str(text)):
            return int(float(text))
    except ValueError:
        pass
    raise BadParameter(f"{text!r} is not a whole number")


def whole_option(help: str) -> Any:
    return Option(parser=_whole, metavar="N", help=help)


def out_option(metavar: str, help: str) -> Any:
    return Option("--out", metavar=metavar, help=help)


RunName = Annotated[
    str | None, Argument(metavar="[RUN]", help="A run folder. Default: the newest finished run.")
]
PolicyName = Annotated[
    str | None,
    Argument(metavar="[RUN]", help="A run folder, scripted or random. Default: the newest run."),
]
ConfigName = Annotated[
    str | None, Argument(metavar="[CONFIG]", help="A YAML file, or a name from `reacher config`.")
]
Sets = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.")
]
TestSeed = Annotated[int, whole_option("Picks the test goals.")]
Anchor = Annotated[
    str | None, Option(metavar="rising|centred", help="Where a region sits. Default: rising.")
]
At = Annotated[
    int | None,
    Option(parser=_whole, metavar="STEPS", help="Use the policy of so many steps, as RUN@STEPS."),
]
RunFolder = Annotated[Path | None, out_option("DIR", "Default: a new folder under runs/.")]
Threads = Annotated[int | None, whole_option("Default: every core. Results do not depend on it.")]
Json = Annotated[bool, Option("--json", help="Print a JSON list, and nothing else.")]
Force = Annotated[bool, Option("--force", help="Replace an existing output file.")]
PathFile = Annotated[
    Path | None, Option("--path", metavar="FILE", help="A recorded path: one goal that moves.")
]
Rate = Annotated[
    float | None, Option(metavar="HZ", help="The path's rows a second. Default: its t column.")
]
Columns = Annotated[
    str | None, Option(metavar="X,Y,Z", help="The file's columns: names, or numbers from 1.")
]
Unit = Annotated[str | None, Option(metavar="m|cm|mm", help="The file's unit.")]
Offset = Annotated[
    str | None, Option(metavar="X,Y,Z", help="Metres to add to the file's positions.")
]
