"""The error that stands for bad input."""


class LeaktraceError(Exception):
    """Something that the user can mend. Its message is one line, which the command line prints with no traceback."""

    status = 2


class CommandError(LeaktraceError):
    """The job's command could not be started. `status` is what a shell would return."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status
