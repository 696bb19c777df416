"""The package's exceptions."""


class Error(Exception):
    """The base of the others."""


class CompileError(Error):
    """The compiler refused a model or an option."""


class LoadError(Error):
    """A library cannot be loaded, or cannot run on this processor."""


class RunError(Error):
    """A model refused its inputs, or could not compute its outputs."""


class DataError(Error):
    """Training data cannot be read, or does not fit the model."""
