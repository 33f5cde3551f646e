"""What the census must know of a framework's tensors."""

from __future__ import annotations

from ..places import raised_in_agent

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

LONGEST_CHAIN = 200


class Tensors:
    """A framework subclasses this. Its methods get no instance of a user's subclass, whose code they would run."""

    tensor_type: type
    parameter_type: type
    # How the names of the nodes begin that sum or average a running statistic.
    accumulating: tuple[str, ...]

    def ask(self, tensor: Any, question: Callable[[Tensors, Any], int]) -> int:
        """Every question goes through here, so that a framework can keep the user's hooks from running."""
        return question(self, tensor)

    def address(self, tensor: Any) -> int:
        """Where the tensor's storage begins, or 0."""
        raise NotImplementedError

    def elements(self, tensor: Any) -> int:
        raise NotImplementedError

    def node(self, tensor: Any) -> Any:
        """The newest node of the tensor's autograd graph, or None."""
        raise NotImplementedError

    def name(self, node: Any) -> str:
        raise NotImplementedError

    def inputs(self, node: Any) -> Iterable[Any]:
        raise NotImplementedError

    def chain_length(self, tensor: Any) -> int:
        """How many accumulating nodes in a row made the tensor, up to LONGEST_CHAIN."""
        waiting = [self.node(tensor)]
        seen: dict[int, object] = {}
        while waiting and len(seen) < LONGEST_CHAIN:
            node = waiting.pop()
            if node is not None and id(node) not in seen and self.name(node).startswith(self.accumulating):
                seen[id(node)] = node
                waiting.extend(self.inputs(node))
        return len(seen)


frameworks: list[Tensors] = []


def types() -> list[type]:
    return [framework.tensor_type for framework in frameworks]


def ask(tensor: object, question: Callable[[Tensors, Any], int]) -> int:
    """0 for what cannot be asked: a subclass, or a sparse or lazy tensor."""
    for framework in frameworks:
        if type(tensor) is framework.tensor_type or type(tensor) is framework.parameter_type:
            try:
                return framework.ask(tensor, question)
            except (RuntimeError, ValueError, OSError) as error:
                if not raised_in_agent(error.__traceback__):
                    raise  # by a signal handler
    return 0
