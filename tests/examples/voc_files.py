"""Writes Pascal VOC annotations for the detector's tests."""


def thing(name, *corners, more=""):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
    box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
    return f"<object>{more}<name>{name}</name><bndbox>{box}</bndbox></object>"


def annotation(*things, size=(60, 40), filename=""):
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{filename}</filename>{sides}{''.join(things)}</annotation>"
