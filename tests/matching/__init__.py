"""The tests of matching, and of the box arithmetic around it."""
