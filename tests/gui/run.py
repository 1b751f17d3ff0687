"""From the zip to both results with the pointer alone, in a real Blender with an empty profile.

    pip install python-xlib
    xvfb-run -s "-screen 0 1280x800x24" python tests/gui/run.py dist/bodycast-*.zip -o docs/images

It really installs the backend, and writes the guide's screenshots. Positions outside our panel are those of
Blender 4.3's default layout.
"""

import argparse
import os
import shlex
import shutil
import tempfile
import time
from pathlib import Path

from desktop import Desktop

DEMO = Path(__file__).parents[2] / "backend" / "bodycast"
EMPTY_SPACE = 300, 300
SIDEBAR_ARROW = 1052, 104
CUBES_EYE = 1238, 129
OVERLAYS, SOLID, MATERIAL_PREVIEW = (884, 41), (977, 41), (997, 41)
FRAME_SELECTED = (191, 41), (245, 177)
UNDO = (83, 14), (110, 38)
DOCUMENTS, ACCEPT = (85, 160), (-70, -22)
WHEEL_DOWN = 5


def install(blender, archive, shots):
    blender.click(200, 600)  # past the splash screen
    blender.drop(archive, 500, 400)
    time.sleep(2)
    blender.click(440, 493)  # OK
    blender.wait_for("'bl_ext.user_default.bodycast' in bpy.context.preferences.addons")
    blender.click(*SIDEBAR_ARROW)
    time.sleep(1)
    left, top, width, height = blender.see("box('VIEW_3D', 'UI')")
    for y in range(top + 20, top + height, 40):
        blender.click(left + width - 10, y)
        if blender.see("region('VIEW_3D', 'UI')[2].active_panel_category") == "Bodycast":
            break
    blender.press("extensions.userpref_allow_online")
    blender.point(*EMPTY_SPACE)
    blender.photograph(shots / "blender-install.png", (left - 240, top - 55, left + width, top + 225))
    blender.press("bodycast.install_backend")
    finish(blender, "The backend is installed")


def footage(blender, shots):
    blender.click(*CUBES_EYE)
    blender.press("bodycast.fit")
    blender.wait_for("len(bpy.context.window_manager.windows) == 2")
    for position in DOCUMENTS, ACCEPT:
        time.sleep(2)
        blender.click(*position)
    finish(blender, "Added Person")
    assert blender.see("[len(bpy.data.armatures), len(bpy.data.cameras)]") == [1, 4]
    frame(blender, 7)
    blender.photograph(shots / "blender-fit.png")
    for position in UNDO:
        blender.click(*position)
    assert blender.see("bpy.data.meshes.keys()") == ["Cube"]


def photo(blender, picture, shots):
    blender.drop(picture, *EMPTY_SPACE)
    time.sleep(2)
    blender.click(EMPTY_SPACE[0] - 70, EMPTY_SPACE[1] - 7)  # Reconstruct Person
    finish(blender, "Added")
    assert blender.see("[len(each.vertices) for each in bpy.data.meshes if each.name != 'Cube']")[0] > 1000
    frame(blender, 0)
    blender.orbit(*EMPTY_SPACE, 115, -50)
    blender.click(*OVERLAYS)
    blender.click(*MATERIAL_PREVIEW)
    blender.wait_for("not bpy.app.is_job_running('SHADER_COMPILATION')", 600)
    blender.point(*EMPTY_SPACE)
    time.sleep(20)  # Blender draws its samples one at a time.
    blender.photograph(shots / "blender.png")
    blender.click(*SOLID)

    blender.press("bodycast.preview")
    finish(blender, "Found 1 person")
    left, top, width, height = blender.see("box('VIEW_3D', 'UI')")
    blender.photograph(shots / "blender-people.png", (left, top, left + width, top + height))


def finish(blender, expected):
    started = time.monotonic()
    blender.wait_for("bool(status().job)")
    blender.point(*EMPTY_SPACE)
    downloaded = ""
    while stage := blender.see("status().job and status().job.stage"):
        assert time.monotonic() - started < 3600, stage
        downloaded = stage if stage.startswith("Downloaded") else downloaded
        time.sleep(0.3)
    messages = blender.see("status().messages")
    print(f"{time.monotonic() - started:.0f} s:", downloaded, messages)
    assert any(text.startswith(expected) for _, text in messages), blender.see("status().log")


def frame(blender, steps_back):
    for position in FRAME_SELECTED:
        blender.click(*position)
    time.sleep(1)
    for _ in range(steps_back):
        blender.click(*EMPTY_SPACE, WHEEL_DOWN)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("zip", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True, help="folder for the screenshots")
    parser.add_argument("--blender", type=shlex.split, default=["blender"], help="the command that starts it")
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        (documents := Path(home, "Documents")).mkdir()
        for clip in DEMO.glob("demo_*.mp4"):
            shutil.copy(clip, documents)
        variables = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        blender = Desktop(options.blender, variables | {"HOME": home})
        try:
            install(blender, Path(shutil.copy(options.zip, home)), options.output)
            footage(blender, options.output)
            photo(blender, Path(shutil.copy(DEMO / "demo.png", home)), options.output)
        except AssertionError:
            blender.photograph(options.output / "failure.png")
            raise
        finally:
            blender.process.kill()
    assert not any("Traceback" in line for line in blender.printed)


if __name__ == "__main__":
    main()
