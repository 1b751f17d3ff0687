"""A Blender window on an X display, worked as a person would: with the pointer, and by dropping files."""

import json
import subprocess
import time
from pathlib import Path

from PIL import Image, ImageGrab
from Xlib import X, Xatom, display
from Xlib.ext import xtest
from Xlib.protocol import event

SIZE = 1280, 800


class Desktop:
    def __init__(self, blender, variables):
        self.display = display.Display()
        self.root = self.display.screen().root
        options = [
            "-noaudio",
            "-p",
            "0",
            "0",
            *map(str, SIZE),
            "--python",
            Path(__file__).with_name("eyes.py"),
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen([*blender, *options], env=variables, text=True, **pipes)
        self.printed = []
        self.see("0")

    def see(self, expression):
        """The value of an expression in `eyes.py`."""
        print(expression, file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            if line.startswith("ANSWER "):
                reply = json.loads(line.removeprefix("ANSWER "))
                assert "value" in reply, reply["error"]
                return reply["value"]
            if line.strip():
                self.printed.append(line)
                print(line, end="")
        raise AssertionError("Blender has exited.")

    def wait_for(self, expression, seconds=60):
        deadline = time.monotonic() + seconds
        while not self.see(expression):
            assert time.monotonic() < deadline, f"Still not {expression}"
            time.sleep(0.3)

    def settle(self):
        """Each answer takes a turn of Blender's event loop."""
        self.display.sync()
        for _ in range(3):
            self.see("0")

    def front(self):
        """The window that was opened last. There is no window manager to give it the focus."""
        windows = self.root.query_tree().children
        window = [each for each in windows if each.get_attributes().map_state == X.IsViewable][-1]
        window.set_input_focus(X.RevertToParent, X.CurrentTime)
        return window

    def point(self, x, y):
        """From the front window's top left corner, or from the opposite one if negative."""
        frame = self.front().get_geometry()
        xtest.fake_input(
            self.display, X.MotionNotify, x=frame.x + x % frame.width, y=frame.y + y % frame.height
        )
        self.settle()

    def click(self, x, y, button=1):
        self.point(x - 1, y)
        self.point(x, y)
        for kind in X.ButtonPress, X.ButtonRelease:
            xtest.fake_input(self.display, kind, button)
            self.settle()

    def orbit(self, x, y, right, down):
        self.point(x, y)
        xtest.fake_input(self.display, X.ButtonPress, X.Button2)
        for share in 0, 0.5, 1:
            self.point(x + int(share * right), y + int(share * down))
        xtest.fake_input(self.display, X.ButtonRelease, X.Button2)
        self.settle()

    def press(self, call):
        """Clicks the topmost button of the sidebar that makes this call."""
        left, top, width, height = self.see("box('VIEW_3D', 'UI')")
        for y in range(top + 40, top + height, 14):
            self.point(left + width // 4, y)
            if self.see("hovered()").startswith(f"bpy.ops.{call}("):
                return self.click(left + width // 4, y)
        raise AssertionError(f"The sidebar has no button for {call}.")

    def drop(self, path, x, y):
        """Plays the file manager's part in the XDND protocol."""
        self.point(x, y)
        atom, target = self.display.intern_atom, self.front()
        source = self.root.create_window(0, 0, 1, 1, 0, X.CopyFromParent)
        source.set_selection_owner(atom("XdndSelection"), X.CurrentTime)

        def tell(name, *data):
            message = event.ClientMessage(
                window=target, client_type=atom(name), data=(32, [source.id, *data])
            )
            target.send_event(message)
            self.display.flush()

        tell("XdndEnter", 3 << 24, atom("text/uri-list"), 0, 0)
        tell("XdndPosition", 0, x << 16 | y, X.CurrentTime, atom("XdndActionCopy"))
        tell("XdndDrop", 0, X.CurrentTime, 0, 0)
        while (asked := self.display.next_event()).type != X.SelectionRequest:
            pass
        asked.requestor.change_property(asked.property, Xatom.STRING, 8, f"{path.as_uri()}\r\n".encode())
        fields = {
            name: getattr(asked, name) for name in ("time", "requestor", "selection", "target", "property")
        }
        asked.requestor.send_event(event.SelectionNotify(**fields))
        self.settle()

    def photograph(self, path, box=None):
        self.settle()
        picture = ImageGrab.grab(box).convert("RGB")
        picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=2).save(path, optimize=True)
