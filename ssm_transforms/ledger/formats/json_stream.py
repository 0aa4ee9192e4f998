"""Walks one large JSON document in bounded memory.

The standard library parses each value. Streaming parsers such as ijson refuse NaN, which Python
writes by default and with which Inspect AI marks a sample as unscored.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import Any, BinaryIO, NamedTuple, TextIO

from ...errors import BakeoffError
from .limits import MIB

MAX_VALUE_CHARS = 64 * MIB  # one row; an agent's whole transcript may be in it
_CHUNK_CHARS = 1 << 18
# A number, literal or escape that the chunk's end cut in two stops the parser within this distance.
_TOKEN_CHARS = 16
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class Item(NamedTuple):
    value: Any
    chars: int  # in the file; a stand-in for the memory that the value takes


@contextmanager
def json_stream(content: BinaryIO) -> Iterator["JsonStream"]:
    """The start of a document in UTF-8. Leaving closes `content`."""
    try:
        with TextIOWrapper(content, "utf-8-sig", newline="") as text:
            yield JsonStream(text)
    except UnicodeDecodeError:
        raise BakeoffError("is not UTF-8 text", "save it as UTF-8") from None


def dig(value: Any, *keys: str) -> Any:
    """The value under nested keys, or None if the objects on the way are not there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


class JsonStream:
    """A position in a document. Each method consumes the value that stands there."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer, self._at = "", 0
        self._lines_before = self._chars_before = 0

    def tell(self) -> int:
        return self._chars_before + self._at

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._buffer, self._at):
                self._at = space.end()
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                cut = self._near_end(error.pos) or error.msg.startswith("Unterminated string")
                if not (cut and self._read_more()):
                    raise self._invalid(error.msg.removesuffix(" at"), error.pos) from None
            except RecursionError:
                raise self._invalid("nested too deeply", self._at) from None
            except ValueError:
                raise self._invalid("a number has thousands of digits", self._at) from None
            else:
                if not (self._near_end(end) and self._read_more()):
                    self._at = end
                    return value

    def item(self) -> Item:
        start = self.tell()
        return Item(self.value(), self.tell() - start)

    def items(self) -> Iterator[Item]:
        """The elements of an array."""
        return (self.item() for _ in self._members("[", "]"))

    def rows(self, *keys: str) -> Iterator[Item]:
        """The elements of the array under nested keys. The rest of the value is passed over."""
        if self.peek() == "[" and not keys:
            yield from self.items()
        elif self.peek() == "{" and keys:
            for key in self.keys():
                if key == keys[0]:
                    yield from self.rows(*keys[1:])
                else:
                    self.skip()
        else:
            self.skip()

    def keys(self) -> Iterator[str]:
        """The keys of an object. The caller consumes each key's value before asking for more."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self._invalid("expected a name in double quotes", self._at)
            key = self.value()
            self._take(":")
            yield key

    def skip(self) -> None:
        """Pass over a value. An array may be of any length."""
        if self.peek() != "[":
            self.value()
            return
        for _ in self.items():
            pass

    def end(self) -> None:
        if self.peek():
            raise self._invalid("more follows the end of the document", self._at)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def _take(self, allowed: str) -> str:
        found = self.peek()
        if not found:
            raise self._invalid("the file ends early", self._at)
        if found not in allowed:
            raise self._invalid(f"expected {' or '.join(map(repr, allowed))}", self._at)
        self._at += 1
        return found

    def _near_end(self, position: int) -> bool:
        return len(self._buffer) - position < _TOKEN_CHARS

    def _read_more(self) -> bool:
        pending = len(self._buffer) - self._at
        if pending > MAX_VALUE_CHARS:
            raise BakeoffError(
                f"the JSON value on line {self._line(self._at)} is larger than the limit of "
                f"{MAX_VALUE_CHARS // MIB} MiB",
                "leave prompts and outputs out of the log",
            )
        # Doubling keeps the repeated attempts at one long value linear in its length.
        more = self._text.read(max(_CHUNK_CHARS, min(pending, MAX_VALUE_CHARS - pending)))
        if more:
            self._lines_before = self._line(self._at) - 1
            self._chars_before += self._at
            self._buffer, self._at = self._buffer[self._at :] + more, 0
        return bool(more)

    def _line(self, position: int) -> int:
        return self._lines_before + self._buffer.count("\n", 0, position) + 1

    def _invalid(self, problem: str, position: int) -> BakeoffError:
        return BakeoffError(
            f"cannot read the JSON on line {self._line(position)} ({problem})",
            "mend the file or export it again",
        )
