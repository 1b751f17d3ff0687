"""A clothed 3D person from one photo, and a moving body from several cameras."""

from bodycast import _idling  # noqa: F401
from bodycast.api import fit, reconstruct
from bodycast.errors import BodycastError
from bodycast.mesh import Mesh

__all__ = ["BodycastError", "Mesh", "fit", "reconstruct"]
