"""The last steps of installing: fetch the models, load what jobs need, and see which device works."""

import shutil
from importlib import import_module
from pathlib import Path

from bodycast.downloads import GOOGLE_MODELS, HUB_MODELS, GoogleModel, HubModel, google_folder, hub_folder
from bodycast.formats.atomic import replacing
from bodycast.progress import Progress, part_of, silent

_STAGES = "photo.pipeline", "detect.masks.people", "detect.video.watch", "motion.capture"


def fetch_models(copy_to: str | None = None, progress: Progress = silent) -> dict[str, str]:
    """Checks every byte. `copy_to` names a folder to fill as `BODYCAST_MODELS` expects."""
    models: dict[str, HubModel | GoogleModel] = {**GOOGLE_MODELS, **HUB_MODELS}
    for number, name in enumerate(models):
        part = part_of(progress, number / len(models), (number + 1) / len(models))
        part("Checking the models", 0.0)
        folder = hub_folder(name, part, thorough=True) if name in HUB_MODELS else google_folder(name, part)
        if copy_to is not None:
            for filename in models[name].files:
                with replacing(Path(copy_to, Path(name).name, filename)) as scratch:
                    shutil.copyfile(folder / filename, scratch)
    return {}


def try_out(progress: Progress = silent) -> dict[str, str]:
    """The name of the device on which a convolution really ran, and torch's version."""
    progress("Testing the backend", 0.0)
    import torch

    from bodycast.devices import describe, run_on

    for number, stage in enumerate(_STAGES, 1):
        progress("Testing the backend", number / (len(_STAGES) + 1))
        import_module(f"bodycast.{stage}")

    def convolve(device: torch.device) -> str:
        torch.nn.Conv2d(3, 8, 3).to(device)(torch.ones(1, 3, 8, 8, device=device)).cpu()
        return describe(device)

    return {"device": run_on(None, convolve), "torch": str(torch.__version__)}
