"""The one error that users are meant to see."""


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the cause."""


class NoMountError(InputError):
    """Neither the parameters nor the transforms say where the camera is."""


class AmbiguousError(InputError):
    """Several topics would do equally well."""

    def __init__(self, role: str, topics: list[str]) -> None:
        super().__init__(role, topics)
        self.role = role
        self.topics = topics

    def __str__(self) -> str:
        return f"choose the {self.role} topic with --{self.role}-topic: {', '.join(self.topics)}"
