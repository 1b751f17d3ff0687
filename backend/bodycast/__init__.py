"""A clothed 3D person from one photo."""

from bodycast.api import reconstruct
from bodycast.errors import BodycastError
from bodycast.mesh import Mesh

__all__ = ["BodycastError", "Mesh", "reconstruct"]
