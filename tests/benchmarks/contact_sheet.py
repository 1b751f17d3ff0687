"""Checks that photos give one closed solid each, and draws them: `contact_sheet.py SHEET.png PHOTO...`."""

import sys

import trimesh
from PIL import Image, ImageOps

import bodycast
from bodycast.formats.pictures import read_photo
from bodycast.preview import sheet

CELL, COLUMNS = (1000, 360), 2


def main(output, *photos):
    page = Image.new("RGB", (CELL[0] * COLUMNS, CELL[1] * -(-len(photos) // COLUMNS)), "white")
    solids = 0
    for number, photo in enumerate(photos):
        mesh = bodycast.reconstruct(photo, rig=True)
        welded = trimesh.Trimesh(mesh.vertices, mesh.faces)
        is_solid = welded.is_volume and welded.body_count == 1
        solids += is_solid
        print(photo, "solid" if is_solid else "NOT SOLID", f"{welded.extents[2]:.2f} m", flush=True)
        cell = ImageOps.pad(Image.fromarray(sheet(read_photo(photo).rgb, mesh, CELL[1])), CELL, color="white")
        page.paste(cell, (number % COLUMNS * CELL[0], number // COLUMNS * CELL[1]))
    page.save(output)
    print(f"{solids} of {len(photos)} are one closed solid")
    return int(solids < len(photos))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
