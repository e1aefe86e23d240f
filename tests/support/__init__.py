"""What the tests of every family share."""
