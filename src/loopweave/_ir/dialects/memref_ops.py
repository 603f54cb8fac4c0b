"""The memref ops whose syntax xDSL lacks."""

from __future__ import annotations

from typing import Any, Self

from xdsl.dialects.builtin import (
    I32,
    BoolAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    SymbolNameConstraint,
    TensorType,
    UnitAttr,
    i32,
)
from xdsl.ir import Attribute, Operation
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects.affine_ops import parse_indices
from loopweave._ir.text.syntax import define, numbered

SCOPED = "scoped"
"""Marks an allocation that is not used once the block that holds it has ended."""
KEPT = "kept"
"""Marks an allocation that is not used once the same op has run again."""


def _require_alike(first: Attribute, second: Attribute) -> None:
    shapes = types.shape_of(first), types.shape_of(second)
    fits = len(shapes[0]) == len(shapes[1]) and all(a == b or None in (a, b) for a, b in zip(*shapes))
    if not fits or types.element_of(first) != types.element_of(second):
        raise VerifyException(f"{first} and {second} differ in shape or element type")


@irdl_op_definition
class PrefetchOp(IRDLOperation):
    name = "memref.prefetch"
    memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    isWrite = prop_def(BoolAttr)
    localityHint = prop_def(IntegerAttr[I32])
    isDataCache = prop_def(BoolAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        memref, indices = parser.parse_unresolved_operand(), parse_indices(parser, Parser.Delimiter.SQUARE)
        parser.parse_punctuation(",")
        writes = parser.parse_keyword_in(("read", "write")) == "write"
        for token in (",", "locality", "<"):
            parser.parse_characters(token)
        locality = parser.parse_integer()
        for token in (">", ",", "data", ":"):
            parser.parse_characters(token)
        operands = [parser.resolve_operand(memref, parser.parse_type()), *indices]
        return cls.create(operands=operands, properties=cls.hints(writes, locality))

    @staticmethod
    def hints(writes: bool, locality: int) -> dict[str, IntegerAttr]:
        return {
            "isWrite": BoolAttr.from_bool(writes),
            "localityHint": IntegerAttr(locality, i32),
            "isDataCache": BoolAttr.from_bool(True),
        }

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.memref)
        with printer.in_square_brackets():
            printer.print_list(self.indices, printer.print_operand)
        access = "write" if self.isWrite.value.data else "read"
        printer.print_string(f", {access}, locality<{self.localityHint.value.data}>, data : ")
        printer.print_attribute(self.memref.type)

    def verify_(self) -> None:
        if len(self.indices) != len(types.shape_of(self.memref.type)) or not 0 <= self.localityHint.value.data <= 3:
            raise VerifyException("expected a subscript for each axis, and a locality from 0 to 3")


@irdl_op_definition
class CastOp(IRDLOperation):
    name = "memref.cast"
    source = operand_def(MemRefType)
    result = result_def(MemRefType)
    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"

    def verify_(self) -> None:
        _require_alike(self.source.type, self.result.type)


@irdl_op_definition
class CopyOp(IRDLOperation):
    name = "memref.copy"
    source = operand_def(MemRefType)
    target = operand_def(MemRefType)
    assembly_format = "$source `,` $target attr-dict `:` type($source) `to` type($target)"

    def verify_(self) -> None:
        _require_alike(self.source.type, self.target.type)


@irdl_op_definition
class ReshapeOp(IRDLOperation):
    name = "memref.reshape"
    source = operand_def(MemRefType)
    shape = operand_def(MemRefType)
    result = result_def(MemRefType)
    assembly_format = "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)"

    def verify_(self) -> None:
        if types.shape_of(self.shape.type) != [len(types.shape_of(self.result.type))]:
            raise VerifyException("the shape operand must hold one size for each axis of the result")


@irdl_op_definition
class GlobalOp(IRDLOperation):
    name = "memref.global"
    sym_name = prop_def(SymbolNameConstraint())
    sym_visibility = opt_prop_def(StringAttr)
    type = prop_def(MemRefType)
    initial_value = opt_prop_def(Attribute)
    constant = opt_prop_def(UnitAttr)
    alignment = opt_prop_def(IntegerAttr)
    traits = traits_def(SymbolOpInterface())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        if (visibility := parser.parse_optional_str_literal()) is not None:
            properties["sym_visibility"] = StringAttr(visibility)
        if parser.parse_optional_keyword("constant"):
            properties["constant"] = UnitAttr()
        properties["sym_name"] = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        kind: Any = properties.setdefault("type", parser.parse_type())
        if parser.parse_optional_punctuation("="):
            if parser.parse_optional_keyword("uninitialized"):
                properties["initial_value"] = UnitAttr()
            else:
                parser.parse_keyword("dense")
                tensor = TensorType(kind.element_type, kind.get_shape())
                properties["initial_value"] = parser.parse_dense_int_or_fp_elements_attr(tensor)
        return cls.create(properties=properties | parser.parse_optional_attr_dict())

    def verify_(self) -> None:
        value = self.initial_value
        if None in types.shape_of(self.type):
            raise VerifyException("a global must have a static shape")
        if isinstance(value, DenseIntOrFPElementsAttr) and (
            (tuple(value.get_shape()), value.get_element_type()) != (self.type.get_shape(), self.type.element_type)
        ):
            raise VerifyException(f"the initial value does not suit {self.type}")


def _is_valid_atomic(op: Any) -> bool:
    value, memref, *indices = op.operand_types
    kind = ATOMIC_KINDS[op.get("kind").value.data]
    is_typed = op.result_types == (value,) and value == memref.element_type and value != types.INDEX
    is_suited = kind == "assign" or kind.endswith("f") == types.is_float(value)
    return is_typed and is_suited and indices == [types.INDEX] * memref.get_num_dims()


ATOMIC_KINDS = (
    "addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu", "minimumf", "minnumf", "mins", "minu",
    "mulf", "muli", "ori", "xori",
)  # fmt: skip
AtomicOp = define(
    "memref.atomic_rmw",
    [numbered("kind", ATOMIC_KINDS), "% , % [ %* ] {} : ( A , B ) -> A"],
    "A B index* -> A",
    _is_valid_atomic,
)

OVERRIDES: tuple[type[Operation], ...] = (PrefetchOp, CastOp, CopyOp, ReshapeOp, GlobalOp, AtomicOp)
