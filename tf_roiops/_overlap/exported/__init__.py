"""Suppression in exported files. It works only on the scores that pass the threshold.

These forms have sizes that depend on the data, which the twins avoid so that XLA can compile them.
"""
