"""The ops that pool boxes."""
