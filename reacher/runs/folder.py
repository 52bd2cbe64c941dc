"""The run format, and reading a run with its files checked."""

import csv
import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import safetensors.numpy
from pydantic import AwareDatetime, BaseModel
from safetensors import SafetensorError

from reacher import parts
from reacher.config import Config, EnvConfig
from reacher.config.documents import parse_yaml
from reacher.config.keys import build, build_section, leaves
from reacher.config.values import validated
from reacher.errors import InputError, command_line, notify
from reacher.files import PathLike, read_text
from reacher.policy import Policy
from reacher.runs.format_1 import current_policy, current_settings
from reacher.sim import kept
from reacher.sim.description import describe
from reacher.sim.task import make_task

FORMAT = 2
RECORD = "run.json"
CONFIG = "config.yaml"
POLICY = "policy.safetensors"
PROGRESS = "progress.csv"
CHECKPOINT = "checkpoint.safetensors"
SKILLS = "skills"
SNAPSHOTS = "snapshots"
ROBOT = "robot.xml"
MAX_RECORD_CHARACTERS = 50_000_000

Record = TypeVar("Record", bound=BaseModel)


class Snapshot(BaseModel):
    """An earlier policy of a run."""

    asked: int
    """A `train.steps` that gives it. Training ends at the first whole step or rollout from that."""
    seconds: float
    updates: int | None
    checksum: str


class RunRecord(BaseModel):
    """The content of run.json."""

    format: int = FORMAT
    status: Literal["training", "interrupted", "failed", "finished"] = "training"
    steps: int = 0
    seconds: float = 0.0
    updates: int | None = None
    """The gradient updates behind the policy. None if they were not counted, as in an import."""
    extended_from: int | None = None
    """The steps of the last finished policy, for as long as an extension is unfinished."""
    updated: AwareDatetime
    command: str
    versions: dict[str, str]
    parent: str | None = None
    """The run whose weights this one started from."""
    parent_steps: int | None = None
    """How long those weights had been trained."""
    imported: str | None = None
    """The SB3 model that this run was made from."""
    plugins: dict[str, parts.Origin] = {}
    """The name and hash of the plug-in behind each part that is not built in."""
    demonstrations: int = 0
    """The scripted episodes that it and its ancestors began with."""
    skills: dict[str, str | None] = {}
    """Its runs under skills/, each with the run that it is a copy of, if any."""
    snapshots: dict[int, Snapshot] = {}
    """Its policies under snapshots/, by their steps."""
    error: str | None = None
    checksums: dict[str, str] = {}
    """SHA-256 of the config, of the last finished policy, and of a finished run's curves."""
    finishing: "RunRecord | None" = None
    """The record that holds as soon as the policy that it names is in place."""

    def to_text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


def snapshot_name(steps: int) -> str:
    return f"{SNAPSHOTS}/{steps}.safetensors"


def checksum(name: str, content: bytes) -> str:
    """Text that only had its line ends or byte-order mark changed, as by git, still matches."""
    if not name.endswith(".safetensors"):
        content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()


def read_record(path: Path, model: type[Record]) -> Record:
    """Read a JSON file that carries a format version."""
    text = read_text(path, MAX_RECORD_CHARACTERS)
    try:
        values = json.loads(text)
        newer = values["format"] > FORMAT
        if values["format"] < 1:
            raise ValueError
    except (ValueError, KeyError, TypeError, RecursionError):
        raise InputError(f"{path} is damaged: it is not the JSON that reacher wrote") from None
    if newer:
        raise InputError(
            f"{path} has format {values['format']}, and this reacher reads up to format {FORMAT}; "
            "upgrade reacher"
        )
    return validated(model, values, f"{path} is damaged")


@dataclass(frozen=True)
class Run:
    """A run folder, finished or not."""

    path: Path
    record: RunRecord
    snapshot: int | None = None
    """The steps of the earlier policy that it stands for. None: its last finished one."""

    def at(self, steps: int) -> "Run":
        """The run with the policy that it had after so many steps."""
        last = replace(self, snapshot=None)
        if last.finished and int(self.settings["train.steps"]) <= steps <= last.policy_steps:
            return last
        kept = sorted(self.record.snapshots.items())
        for reached, snapshot in kept:
            if snapshot.asked <= steps <= reached:
                return replace(self, snapshot=reached)
        known = [str(each) for each in self.kept_steps]
        known = known if len(known) <= 12 else [*known[:5], "...", *known[-5:]]
        hint = "" if kept else "; train.keep_every keeps more"
        raise InputError(
            f"{self.path} kept no policy of {steps:,} steps. It has {', '.join(known) or 'none'}"
            + hint
        )

    @property
    def kept_steps(self) -> list[int]:
        """Those that `at` has a policy for."""
        return sorted({*self.record.snapshots, *[self.record.steps] * self.finished})

    @property
    def name(self) -> str:
        """As commands take it."""
        return str(self.path) if self.snapshot is None else f"{self.path}@{self.snapshot}"

    @property
    def earlier(self) -> Snapshot | None:
        """Its policy's own record, if training has gone on past that policy."""
        return self.record.snapshots.get(self.snapshot or self.record.extended_from or 0)

    @property
    def finished(self) -> bool:
        return self.record.status == "finished"

    @property
    def has_policy(self) -> bool:
        """Whether it has ever finished. An extension leaves the policy until it finishes too."""
        return self.finished or (self.snapshot or self.record.extended_from) is not None

    @property
    def policy_steps(self) -> int:
        """How long the policy that `policy()` returns was trained."""
        self.require_policy()
        earlier = self.snapshot or self.record.extended_from
        return self.record.steps if earlier is None else earlier

    @property
    def policy_seconds(self) -> float:
        return (self.earlier or self.record).seconds

    @property
    def note(self) -> str | None:
        """What to tell the user, if the policy is not the one that the config describes."""
        if self.record.extended_from is None or self.snapshot:
            return None
        outcomes = {"interrupted": "stopped at", "failed": "failed after"}
        outcome = outcomes.get(self.record.status, "is unfinished at")
        target = int(self.settings["train.steps"])
        return (
            f"an extension to {target:,} steps {outcome} {self.record.steps:,}; "
            f"using the policy of {self.policy_steps:,} steps"
        )

    @property
    def resume_command(self) -> str:
        return command_line("train", "--resume", "--out", self.path)

    @property
    def config_text(self) -> str:
        return self.read(CONFIG).decode("utf-8-sig", "replace")

    @property
    def settings(self) -> dict[str, Any]:
        """The config as it is written, by dotted key. This needs none of its plug-ins."""
        document = parse_yaml(self.config_text, self.path / CONFIG)
        if not isinstance(document, dict):
            raise InputError(f"{self.path} is damaged: {CONFIG} was edited or cut off")
        return current_settings(dict(leaves(document.items())))

    @property
    def env_plugins(self) -> dict[str, parts.Origin]:
        """Those that simulating it needs."""
        plugins = self.record.plugins.items()
        return {part: origin for part, origin in plugins if not part.startswith("agent ")}

    @property
    def env(self) -> EnvConfig:
        """The `env` section alone, which needs no plug-in agent."""
        self._check_plugins(self.env_plugins)
        self._offer_robot()
        return build_section("env", self.settings)

    @property
    def config(self) -> Config:
        self._check_plugins(self.record.plugins)
        self._offer_robot()
        return build(self.settings)

    @property
    def policy_checksum(self) -> str | None:
        if self.snapshot:
            return self.record.snapshots[self.snapshot].checksum
        return self.record.checksums.get(POLICY)

    def policy_bytes(self) -> bytes:
        self.require_policy()
        if self.snapshot:
            return self.read(snapshot_name(self.snapshot), self.policy_checksum)
        return self.read(POLICY)

    def policy(self) -> Policy:
        content = self.policy_bytes()
        try:
            policy = current_policy(safetensors.numpy.load(content))
        except (SafetensorError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{self.path} is damaged: {POLICY}: {error}") from None
        if policy.description is None and not self.env_plugins:  # Format 1 has none.
            policy.description = describe(make_task(self.env), policy.state_size)
        return policy

    def progress(self) -> list[dict[str, Any]]:
        """The rows of progress.csv, with None for empty cells. A snapshot's end with it."""
        rows = csv.DictReader(self.read(PROGRESS).decode("utf-8-sig").splitlines())
        return [
            {key: float(cell) if cell else None for key, cell in row.items()}
            for row in rows
            if not self.snapshot or float(row["steps"]) <= self.snapshot
        ]

    def skills(self) -> dict[str, "Run"]:
        """The runs that its policy is made of, by their tasks."""
        names = (Path(name).name for name in self.record.skills)
        return {name: open_run(self.path / SKILLS / name) for name in names}

    def require_policy(self) -> None:
        if self.has_policy:
            return
        steps = self.record.steps
        ending = f"; to end it at its checkpoint, add --set train.steps={steps}" if steps else ""
        if self.record.status == "failed":
            hint = f"{ending} to: {self.resume_command}" if ending else ""
            raise InputError(f"{self.path} failed in training ({self.record.error}){hint}")
        raise InputError(
            f"{self.path} is not finished ({self.record.status}); "
            f"if nothing is training it, go on with `{self.resume_command}`{ending}"
        )

    def verify(self) -> None:
        """Refuse a run that has no policy, or that has a missing or changed file."""
        self.policy_bytes()
        for name in (CONFIG, PROGRESS):
            self.read(name)

    def _offer_robot(self) -> None:
        if (self.path / ROBOT).exists():
            kept.remember(read_text(self.path / ROBOT, MAX_RECORD_CHARACTERS))

    def _check_plugins(self, needed: dict[str, parts.Origin]) -> None:
        for change in parts.changed_plugins(needed, self.path) if needed else ():
            notify(f"{change} was trained")

    def read(self, name: str, expected: str | None = None) -> bytes:
        """One of its files, checked against `expected` or else the checksum in its record."""
        try:
            content = (self.path / name).read_bytes()
        except OSError as error:
            raise InputError(f"{self.path} is damaged: {name}: {error.strerror}") from None
        expected = expected or self.record.checksums.get(name)
        if (self.finished or expected) and checksum(name, content) != expected:
            if open_run(self.path).record.checksums != self.record.checksums:
                raise InputError(f"{self.path} has trained on since it was opened; open it again")
            hint = "; restore it, and use --set to change settings" if name == CONFIG else ""
            raise InputError(f"{self.path} is damaged: {name} was edited or cut off{hint}")
        return content


def open_run(path: PathLike) -> Run:
    """Open a run folder, finished or not."""
    path = Path(path)
    if not (path / RECORD).exists():
        cause = f"it has no {RECORD}" if path.is_dir() else "there is no such folder"
        raise InputError(f"{path} is not a run: {cause}; `reacher runs` lists the runs")
    record = read_record(path / RECORD, RunRecord)
    if record.finishing and (path / POLICY).is_file():
        stored = checksum(POLICY, (path / POLICY).read_bytes())
        if stored == record.finishing.checksums.get(POLICY):
            record = record.finishing
    return Run(path, record)
