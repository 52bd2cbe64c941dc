"""Attributes that refuse to be assigned, and say what to use. They cost a step nothing."""

from collections.abc import Callable
from typing import Any

from reacher.errors import InputError


class Fixed:
    """`read` gives the value, or None where this environment has none."""

    def __init__(self, instead: str, read: Callable[[Any], Any] = lambda env: None) -> None:
        self.instead, self._read = instead, read

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        if env is None:
            return self
        value = self._read(env)
        if value is None:
            raise AttributeError(f"this environment has no {self.name}; {self.instead}")
        return value

    def __set__(self, env: Any, value: Any) -> None:
        raise self.refusal()

    def refusal(self) -> InputError:
        return InputError(f"changing {self.name} would have no effect here; {self.instead}")


class FixedMethod(Fixed):
    """A method that scripts may call, but that `step` does not."""

    def __get__(self, env: Any, owner: type | None = None) -> Any:
        return self._read.__get__(env, owner)


def fixed_method(instead: str) -> Callable[[Callable[..., Any]], Any]:
    return lambda method: FixedMethod(instead, method)


def fixed_attributes(cls: type) -> dict[str, Fixed]:
    return {
        name: value
        for base in cls.__mro__
        for name, value in vars(base).items()
        if isinstance(value, Fixed)
    }
