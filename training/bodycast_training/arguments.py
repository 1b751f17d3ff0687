"""What the commands' arguments share."""

import argparse
from dataclasses import dataclass, fields, replace


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    """Examples in a step, over all processes."""
    learning_rate: float
    seed: int = 0
    minutes: float | None = None
    """Shortens the schedule, if need be, to end this long after the first step."""
    save_every: float = 120
    """Seconds."""

    def done(self, step: int, seconds: float) -> float:
        return min(max(step / self.steps, seconds / (60 * self.minutes) if self.minutes else 0), 1)

    def overridden(self, args: argparse.Namespace) -> "Schedule":
        """With whichever options of `add_training_options` the user gave."""
        given = {field.name: getattr(args, field.name) for field in fields(self)}
        return replace(self, **{name: value for name, value in given.items() if value is not None})


def add_training_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--steps", type=positive)
    command.add_argument("--batch", type=positive, help="examples in a step, over all processes")
    command.add_argument("--learning-rate", type=float)
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--minutes", type=float, help="shorten the schedule to end in this time")
    command.add_argument("--save-every", type=float, metavar="SECONDS", help="default: 120")
    command.add_argument("--device", help="default: CUDA, then MPS, then the CPU")
