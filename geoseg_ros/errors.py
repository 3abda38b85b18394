"""The one error that users are meant to see."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the cause."""


class NoMountError(InputError):
    """Neither the parameters nor the transforms say where the camera is."""
