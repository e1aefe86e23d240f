"""The functions and layers that users may call."""

import inspect

import tf_roiops


def public_objects():
    """Returns them by their full names."""
    return {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (tf_roiops, tf_roiops.layers, tf_roiops.porting)
        for name in module.__all__
        if not inspect.ismodule(getattr(module, name))
    }
