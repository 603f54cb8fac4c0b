"""Defines an op by one line of syntax and one of types, from which it is parsed, printed and verified.

In the syntax, `%` is the next operand, `%1` the second, `%*` the rest, `{}` the other attributes, a capital letter
a type, and `F` the op's whole function type. A `Field` holds a property. Any other word stands for itself.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import FunctionType, IntegerAttr, NoneAttr, UnitAttr, f32, i64
from xdsl.ir import Attribute, Data, Operation, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types

_NAMED_TYPES = {"index": types.INDEX, "f32": f32, **{f"i{bits}": types.integer(bits) for bits in (1, 32, 64)}}
Derive = Callable[[Mapping[str, Any]], Attribute]
"""Gives a type from an op's type letters and properties."""


class _Bracketed(Data[str]):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        if parser._current_token.text != "<":
            parser.raise_error("expected '<'")
        return " ".join(parser._parse_dialect_symbol_body().split())

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


class _Spaced(Data[str], SpacedOpaqueSyntaxAttribute):
    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


def text_attribute(name: str, *, spaced: bool = False) -> type[Data[str]]:
    """An attribute that is kept as text: `#gpu.address_space<TEXT>`, or if `spaced`, `#gpu<dim TEXT>`."""
    title = name.title().replace(".", "").replace("_", "")
    return irdl_attr_definition(type(title, (_Spaced if spaced else _Bracketed,), {"name": name}))


@dataclass(frozen=True)
class Field:
    name: str
    parse: Callable[[Parser], Attribute | None]
    show: Callable[[Any], object]
    is_valid: Callable[[Any], bool] = lambda _: True
    """It is asked of None where the property is absent."""


def flag(name: str, word: str | None = None) -> Field:
    return Field(name, lambda p: UnitAttr() if p.parse_optional_keyword(word or name) else None, lambda _: word or name)


def choice(name: str, kind: type[Data[str]], words: Sequence[str], *, optional: bool = False) -> Field:
    def parse(parser: Parser) -> Attribute | None:
        word = parser.parse_optional_keyword_in(words) if optional else parser.parse_keyword_in(words)
        return None if word is None else kind(word)

    return Field(name, parse, lambda a: a.data, lambda a: optional if a is None else a in map(kind, words))


def numbered(name: str, words: Sequence[str], *, quoted: bool = False) -> Field:
    """A word that the generic form holds as its position in `words`."""

    def parse(parser: Parser) -> Attribute:
        position, word = parser.pos, parser.parse_str_literal() if quoted else parser.parse_identifier()
        if word not in words:
            parser.raise_error(f"expected one of {', '.join(filter(None, words))}", position)
        return IntegerAttr(words.index(word), i64)

    def is_valid(attribute: Any) -> bool:
        return isinstance(attribute, IntegerAttr) and 0 <= attribute.value.data < len(words)

    quote = '"' if quoted else ""
    return Field(name, parse, lambda a: quote + words[a.value.data] + quote, is_valid)


def licence(*words: str) -> Field:
    """Words such as `inbounds|nuw` or `overflow<nsw>`. They only permit optimisations, so they are dropped."""

    def parse(parser: Parser) -> None:
        while parser.parse_optional_keyword_in(words):
            if parser._current_token.text == "<":
                parser._parse_dialect_symbol_body()
            parser.parse_optional_characters("|")

    return Field("", parse, str)


def type_field(name: str) -> Field:
    return Field(name, Parser.parse_type, str, lambda attribute: attribute is not None)


class Op(Operation):
    """An op whose properties are not declared, since MLIR's generic form has many that mean nothing here."""

    traits = traits_def()
    READS: ClassVar[Sequence[str]] = ()
    """The properties that do mean something."""

    def get(self, name: str) -> Any:
        return self.get_attr_or_prop(name)

    def print_others(self, printer: Printer, *shown: str, keyword: bool = False) -> None:
        hidden = (*shown, "operandSegmentSizes", "overflowFlags", "noWrapFlags")
        printer.print_op_attributes(
            self.properties | self.attributes, reserved_attr_names=hidden, print_keyword=keyword
        )


class DefinedOp(Op):
    SYNTAX: ClassVar[Sequence[str | Field]]
    TYPES: ClassVar[Sequence[Sequence[str]] | None]
    """Of the operands and of the results."""
    DERIVED: ClassVar[Mapping[str, Derive]]
    CHECK: ClassVar[Callable[[Any], bool]]

    @classmethod
    def _resolve(cls, names: Sequence[str], known: Mapping[str, Any], count: int) -> list[Attribute]:
        if names and names[-1].endswith("*"):
            names = [*names[:-1], *[names[-1][:-1]] * (count - len(names) + 1)]
        return [cls.DERIVED[n](known) if n in cls.DERIVED else _NAMED_TYPES.get(n) or known[n] for n in names]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, attributes = parser.pos, {}
        operands: list[Any] = []
        known: dict[str, Any] = {}
        properties: dict[str, Attribute] = {}
        for piece in cls.SYNTAX:
            if isinstance(piece, Field):
                if (value := piece.parse(parser)) is not None:
                    properties[piece.name] = value
            elif piece == "%*":
                listed = parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
                operands += parser.parse_optional_undelimited_comma_separated_list(*listed) or ()
            elif piece.startswith("%"):
                operands.insert(int(piece[1:] or len(operands)), parser.parse_unresolved_operand())
            elif piece == "{}":
                attributes = parser.parse_optional_attr_dict()
            elif piece.isupper():
                known[piece] = parser.parse_function_type() if piece == "F" else parser.parse_type()
            else:
                parser.parse_characters(piece)
        if cls.TYPES is None:
            inputs, outputs = known["F"].inputs.data, known["F"].outputs.data
        else:
            inputs, outputs = (
                cls._resolve(names, known | properties | attributes, len(operands)) for names in cls.TYPES
            )
        resolved = parser.resolve_operands(operands, inputs, position)
        return cls.create(operands=resolved, result_types=outputs, properties=properties, attributes=attributes)

    def _letters(self) -> dict[str, Attribute]:
        if self.TYPES is None:
            return {"F": FunctionType.from_lists(self.operand_types, self.result_types)}
        return dict(zip((*self.TYPES[0], *self.TYPES[1]), (*self.operand_types, *self.result_types)))

    def print(self, printer: Printer) -> None:
        operands, letters, gap = iter(self.operands), self._letters(), " "
        for previous, piece in zip(("", *self.SYNTAX), self.SYNTAX):
            if isinstance(piece, Field):
                if (value := self.get(piece.name)) is not None:
                    printer.print_string(f"{gap}{piece.show(value)}")
            elif piece == "{}":
                self.print_others(printer, *(field.name for field in self.SYNTAX if isinstance(field, Field)))
            else:
                printer.print_string("" if piece in ",()[]" and previous != ":" else gap)
                if piece == "%*":
                    printer.print_list(operands, printer.print_operand)
                elif piece.startswith("%"):
                    printer.print_operand(self.operands[int(piece[1:])] if piece[1:] else next(operands))
                else:
                    printer.print_attribute(letters[piece]) if piece.isupper() else printer.print_string(piece)
            gap = "" if piece in ("(", "[") else " "

    def verify_(self) -> None:
        for field in self.SYNTAX:
            if isinstance(field, Field) and not field.is_valid(self.get(field.name)):
                raise VerifyException(f"'{field.name}' is missing, or has a value that it cannot have")
        if self.regions or self.successors:
            raise VerifyException("it takes no regions or successors")
        found = [list(self.operand_types), list(self.result_types)]
        if self.TYPES is not None:
            known = defaultdict(NoneAttr, self._letters() | self.properties | self.attributes)
            if found != [self._resolve(names, known, len(self.operands)) for names in self.TYPES]:
                raise VerifyException("its operands and results do not agree in number or type")
        if not type(self).CHECK(self):
            raise VerifyException(f"it cannot have the type {FunctionType.from_lists(*found)}")


def define(
    name: str,
    syntax: Sequence[str | Field],
    signature: str | None,
    check: Callable[[Any], bool] = lambda _: True,
    reads: Sequence[str] = (),
    **derived: Derive,
) -> type[Op]:
    """`signature` is like `A i32 -> A i1`, over the syntax's letters and `derived`. With an `F` there is none.

    A star repeats the last operand's type.
    """
    pieces = [word for piece in syntax for word in (piece.split() if isinstance(piece, str) else [piece])]
    kinds = None if signature is None else [side.split() for side in signature.split("->")]
    members = {"name": name, "SYNTAX": pieces, "TYPES": kinds, "DERIVED": derived, "CHECK": check}
    fields = [piece.name for piece in pieces if isinstance(piece, Field)]
    return type(name, (DefinedOp,), members | {"READS": (*fields, *reads)})


class Terminator(Op):
    """It may pass values on, as `%a, %b : i32, f32`."""

    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=parse_typed_operands(parser))

    def print(self, printer: Printer) -> None:
        if self.operands:
            printer.print_string(" ")
            print_typed_operands(printer, self.operands)


def parse_typed_operands(parser: Parser) -> Sequence[Any]:
    position, listed = parser.pos, (parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand)
    if not (operands := parser.parse_optional_undelimited_comma_separated_list(*listed)):
        return []
    parser.parse_punctuation(":")
    kinds = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
    return parser.resolve_operands(operands, kinds, position)


def print_typed_operands(printer: Printer, operands: Sequence[Any]) -> None:
    printer.print_list(operands, printer.print_operand)
    printer.print_string(" : ")
    printer.print_list([operand.type for operand in operands], printer.print_attribute)


def expect(parser: Parser, words: str) -> None:
    for word in words.split():
        parser.parse_characters(word)


def write(printer: Printer, *parts: Any) -> None:
    """Prints text, attributes and operands. A list or a tuple is printed with commas."""
    for part in parts:
        if isinstance(part, str):
            printer.print_string(part)
        elif isinstance(part, Attribute):
            printer.print_attribute(part)
        elif isinstance(part, list | tuple):
            printer.print_list(part, lambda item: write(printer, item))
        else:
            printer.print_operand(part)
