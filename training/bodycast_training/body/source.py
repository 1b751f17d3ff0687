"""Anny's mesh and rig, in SMPL's axes and reduced to one closed skin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy import sparse

_TO_Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
_BATCH = 50


@dataclass(frozen=True, eq=False)
class Rig:
    """Anny's bones, parents first."""

    names: list[str]
    parents: list[int]
    weights: np.ndarray
    """(V, bones)."""


class Source:
    def __init__(self) -> None:
        import anny
        from anny.face_segmentation import get_face_segmentation_mask

        self._model = model = anny.Anny(
            local_changes="default", phenotypes="all", extrapolate_phenotypes=True, skinning_method="lbs"
        )
        parts = ("eye_cavity.L", "eye_cavity.R", "mouth_cavity", "eye_front.L", "eye_front.R")
        masks = {part: get_face_segmentation_mask(model, [part]).numpy() for part in parts}
        self.faces, self._mix = _closed_skin(model.template_vertices.numpy(), model.faces.numpy(), masks)
        weights = np.zeros((self._mix.shape[1], model.bone_count))
        rows = np.arange(len(weights))[:, None]
        np.add.at(weights, (rows, model.vertex_bone_indices.numpy()), model.vertex_bone_weights.numpy())
        self.rig = Rig(
            model.bone_labels, model.bone_parents, _free_flanks(model.bone_labels, self._mix @ weights)
        )

    def people(
        self, phenotypes: dict[str, np.ndarray], changes: dict[str, np.ndarray]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each person's vertices and bone heads, standing with the arms half lowered."""
        for start in range(0, len(phenotypes["age"]), _BATCH):
            batch = slice(start, start + _BATCH)
            coefficients = self._model.get_phenotype_blendshape_coefficients(
                **{name: values[batch] for name, values in phenotypes.items()},
                local_changes={name: values[batch] for name, values in changes.items()},
            )
            rest = self._model.get_rest_model(coefficients)
            for vertices, heads in zip(rest["rest_vertices"], rest["rest_bone_heads"], strict=True):
                yield self._mix @ vertices.numpy() @ _TO_Y_UP, heads.numpy() @ _TO_Y_UP


def _free_flanks(names: list[str], weights: np.ndarray) -> np.ndarray:
    """Anny's upper arms have a weak hold far down the ribs, which would swell as the arms rise."""
    arms = np.char.startswith(names, "upperarm")
    limbs = arms | np.char.startswith(names, "lowerarm")
    weights = np.where(arms, weights * (weights[:, limbs].sum(1, keepdims=True) / 0.7).clip(0, 1), weights)
    return weights / weights.sum(1, keepdims=True)


def _closed_skin(
    vertices: np.ndarray, faces: np.ndarray, masks: dict[str, np.ndarray]
) -> tuple[np.ndarray, sparse.csr_array]:
    """Drop the eyeballs and the tongue, and cap the sockets and the mouth.

    Returns the faces, and the matrix that makes the new vertices from the old.
    """
    pieces = trimesh.graph.connected_component_labels(
        trimesh.Trimesh(vertices, faces, process=False).face_adjacency
    )
    keep = pieces == np.bincount(pieces).argmax()
    caps: list[np.ndarray] = []
    rows = [sparse.eye_array(len(vertices))]
    for hollow in "eye_cavity.L", "eye_cavity.R", "mouth_cavity":
        edges = {(a, b) for a, b in trimesh.geometry.faces_to_edges(faces[masks[hollow]]).tolist()}
        rim = np.array(sorted(edge for edge in edges if edge[::-1] not in edges))
        cornea = masks.get(hollow.replace("cavity", "front"))
        around = np.unique(rim if cornea is None else faces[cornea])
        rows.append(sparse.csr_array(np.bincount(around, minlength=len(vertices))[None] / len(around)))
        caps.append(np.column_stack([rim, np.full(len(rim), len(vertices) + len(caps))]))
        keep &= ~masks[hollow]
    used, renumbered = np.unique(np.vstack([faces[keep], *caps]), return_inverse=True)
    return renumbered.reshape(-1, 3), sparse.vstack(rows, format="csr")[used]
