"""Camera models, poses and the ground plane."""
