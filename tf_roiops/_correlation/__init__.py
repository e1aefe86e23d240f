"""The cost volume of optical flow and stereo networks."""
