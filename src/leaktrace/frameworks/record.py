"""The record of one framework."""

from __future__ import annotations

from dataclasses import dataclass

FRAGMENTS, OWN_LIMIT, ONEDNN = "fragments", "own limit", "oneDNN"


@dataclass(frozen=True)
class Setting:
    """`needs` and `unless` are searched for in lines of NAME=VALUE, followed by the calls that were seen."""

    trouble: str
    sentence: str
    device: str | None = None  # the kind that it works on; None for any
    since: tuple[int, ...] = ()  # the first version that has it
    needs: str = ""
    unless: str = ""  # it is on already, or would have no effect


@dataclass(frozen=True)
class Framework:
    """A field that ends in `_files`, `_functions`, `_libraries` or `_code` is a regular expression for such names."""

    packages: tuple[str, ...]  # as they are imported; the first is its name
    # Operators, layers and array constructors. They allocate what they are asked for, whoever asks.
    operator_files: str

    # With autograd: a kept tensor can hold the graph that made it.
    layer_files: str = ""
    operator_functions: str = ""  # native ones, which make the nodes of a graph
    core_libraries: str = ""  # nearly every allocation goes through these, so their being in a stack says nothing

    parameter_types: tuple[str, ...] = ()
    attribute_tables: tuple[str, ...] = ()  # where a layer keeps what the user's code reads as its attributes

    # What memory is for. A `_code` pattern is matched with a frame's file, a space and its function.
    parameter_code: str = ""
    forward_code: str = ""
    backward_code: str = ""
    optimizer_code: str = ""
    input_functions: str = ""  # native operators that make a tensor from nothing, or copy one to a device
    joining_functions: str = ""  # those that gather or copy results
    recompute: str = ""  # the function that trades activations for time

    submit_files: str = ""  # they hand work to threads of its own, and start them the first time

    loader_files: str = ""
    pinning_files: str = ""  # the part of its loader that pins a batch, which may call the batch's own method
    receiving_functions: str = ""  # they map a segment that came from a worker, and keep its descriptor
    no_pinning: str = ""  # the loader's argument
    settings: tuple[Setting, ...] = ()  # of those for one trouble, the first that applies is advised
    compiling_code: str = ""  # files or functions that trace or compile a function or a program
    compiling_advice: str = ""
    pinned_share: tuple[str, float] | None = None  # the variable that bounds its pinned pool, and its default

    @property
    def keeps_graphs(self) -> bool:
        return bool(self.layer_files)

    @property
    def name(self) -> str:
        return self.packages[0]
