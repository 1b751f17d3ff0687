"""The record of a run: curves and pictures for TensorBoard, and the same as plain files."""

import json
from pathlib import Path

from PIL import Image
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from bodycast_training.task import Validation


class Journal:
    def __init__(self, folder: Path, name: str, first_step: int) -> None:
        self.folder, self.name = folder, name
        # The purge hides what a killed run drew after its last checkpoint.
        self.board = SummaryWriter(str(folder / "tensorboard" / name), purge_step=first_step + 1)

    def curves(self, group: str, step: int, values: dict[str, float]) -> None:
        for key, value in values.items():
            self.board.add_scalar(f"{group}/{key}", value, step)

    def entry(self, step: int, losses: dict[str, float], validation: Validation) -> None:
        self.curves("validation", step, validation.errors)
        if validation.picture is not None:
            self.board.add_image("validation", validation.picture, step, dataformats="HWC")
            Image.fromarray(validation.picture).save(self.folder / f"{self.name}-{step:06}.png")
        self.board.flush()
        figures = {key: round(value, 5) for key, value in (losses | validation.errors).items()}
        line = json.dumps({"stages": self.name, "step": step} | figures)
        with (self.folder / "log.jsonl").open("a") as log:
            print(line, file=log)
        tqdm.write(line)
