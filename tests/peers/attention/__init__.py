"""transformers' deformable attention, recorded."""
