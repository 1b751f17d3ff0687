"""How they are rendered: cameras, paint, light and the signed distance."""
