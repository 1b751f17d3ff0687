"""From a masked photo to a solid: normals, depth, signed distance, surface and colour."""
