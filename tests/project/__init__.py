"""The build, the layout and the manual."""
