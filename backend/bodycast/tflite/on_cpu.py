"""A graph on LiteRT."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from bodycast.tflite.graph import Graph, file_content

_STDERR = threading.Lock()


class CpuNetwork:
    """Runs on the calling thread. Threads that call at the same time get an interpreter each."""

    def __init__(self, graph: Graph) -> None:
        self._content = file_content(graph)
        self._idle: list[Interpreter] = []

    def __call__(self, pictures: np.ndarray) -> list[np.ndarray]:
        try:
            interpreter = self._idle.pop()
        except IndexError:
            with _muted_stderr():
                interpreter = Interpreter(model_content=self._content, num_threads=1)
                interpreter.allocate_tensors()
        (source,), outputs = interpreter.get_input_details(), interpreter.get_output_details()
        answers = []
        for picture in pictures:
            interpreter.set_tensor(source["index"], picture[None])
            interpreter.invoke()
            answers.append([interpreter.get_tensor(output["index"]) for output in outputs])
        self._idle.append(interpreter)
        return answers[0] if len(answers) == 1 else [*map(np.concatenate, zip(*answers, strict=True))]


@contextmanager
def _muted_stderr() -> Iterator[None]:
    """LiteRT announces itself from C++, and has no setting to stop that."""
    with _STDERR:
        saved = os.dup(2)
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved, 2)
            os.close(saved)
