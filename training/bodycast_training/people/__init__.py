"""Who is rendered: bodies, clothes and poses. Metres, Y up, facing +Z, as in glTF."""
