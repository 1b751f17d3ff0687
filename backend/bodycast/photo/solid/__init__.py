"""From the signed distance to one closed surface, with the limbs that the photo lacks."""
