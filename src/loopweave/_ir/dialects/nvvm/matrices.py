"""The nvvm ops of the tensor cores: products, and the loads and stores of their fragments."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import DenseArrayBase, f16, f32, f64, i32
from xdsl.dialects.llvm import LLVMStructType
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects.nvvm.attributes import (
    GENERIC,
    GLOBAL,
    SHARED,
    Layout,
    MmaType,
    Shape,
    number_of,
    sizes_of,
    space_of,
    word_of,
)
from loopweave._ir.text.syntax import Op, expect, write

SUMS = LLVMStructType.from_type_list([f32] * 4)
_HALVES = types.vector(f16, 2)
_LANES = 32
_BITS = {
    "f64": 64,
    "tf32": 32,
    "f32": 32,
    "s32": 32,
    "f16": 16,
    "bf16": 16,
    "s8": 8,
    "u8": 8,
    "s4": 4,
    "u4": 4,
    "b1": 1,
}
_REGISTERS = {"f16": _HALVES, "f32": f32, "f64": f64}
_INTEGERS = ("s8", "u8", "s4", "u4")
_MMA_SHAPES = {
    "f16": ("m8n8k4", "m16n8k8", "m16n8k16"),
    "bf16": ("m16n8k8", "m16n8k16"),
    "tf32": ("m16n8k4", "m16n8k8"),
    "f64": ("m8n8k4",),
    **dict.fromkeys(("s8", "u8"), ("m8n8k16", "m16n8k16", "m16n8k32")),
    **dict.fromkeys(("s4", "u4"), ("m8n8k32", "m16n8k32", "m16n8k64")),
    "b1": ("m8n8k128", "m16n8k128", "m16n8k256"),
}
_WMMA_SHAPES = {
    **dict.fromkeys(("f16", "s8", "u8"), ("m16n16k16", "m32n8k16", "m8n32k16")),
    "tf32": ("m16n16k8",),
    "f64": ("m8n8k4",),
}
_SUMS = {"f16": ("f16", "f32"), "bf16": ("f32",), "tf32": ("f32",), "f64": ("f64",)}
_PACKED = ("b8x16.b6x16_p32", "b8x16.b4x16_p64")
# For each shape: the types of elements, whether it must or may be transposed, and the registers of one matrix.
_LOADS = {
    "m8n8": (("b16",), ("row", "col"), 1),
    "m8n16": (_PACKED, ("row",), 1),
    "m16n16": (("b8", *_PACKED), ("col",), 2),
}
_STORES = {"m8n8": (("b16",), ("row", "col"), 1), "m16n8": (("b8",), ("col",), 1)}


def mma_properties(depth: int = 8, element: str = "tf32") -> dict[str, Attribute]:
    """Of a 16 x 8 product that is summed in float32, whose operands are `depth` long."""
    registers = depth * _BITS[element] // 128
    return {
        "layoutA": Layout("row"),
        "layoutB": Layout("col"),
        "multiplicandAPtxType": MmaType(element),
        "multiplicandBPtxType": MmaType(element),
        "shape": Shape(f"m = 16, n = 8, k = {depth}"),
        "operandSegmentSizes": DenseArrayBase.from_list(i32, [2 * registers, registers, 4]),
    }


def _require(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


def _fragment(element: str, count: int) -> list[Attribute]:
    """The registers of one lane, for a matrix of `count` elements."""
    return [_REGISTERS.get(element, i32)] * (count * _BITS[element] // (_LANES * max(_BITS[element], 32)))


def _require_registers(found: Sequence[Attribute], wanted: Sequence[Attribute], what: str) -> None:
    _require(list(found) == list(wanted), f"{what} must be {', '.join(map(str, wanted))}")


def _require_result(op: Op, registers: Sequence[Attribute]) -> None:
    bundle = registers[0] if len(registers) == 1 else LLVMStructType.from_type_list(registers)
    _require_registers(op.result_types, [bundle], "its result")


def _layout(op: Op, name: str) -> str:
    _require(word_of(op, name) in ("row", "col"), f"'{name}' must be 'row' or 'col'")
    return word_of(op, name)


def _geometry(sizes: dict[str, int]) -> str:
    return "".join(f"{axis}{sizes[axis]}" for axis in "mnk" if axis in sizes)


def _element_in(register: Attribute) -> str:
    return next((name for name, kind in _REGISTERS.items() if kind == register), "s32")


class MatrixOp(Op):
    @abstractmethod
    def variant(self) -> str:
        """The instruction, as LLVM names it. It raises an error if there is none for these attributes and types."""

    def verify_(self) -> None:
        self.variant()


class MmaOp(MatrixOp):
    name = "nvvm.mma.sync"
    READS = (*mma_properties(), "intOverflowBehavior", "b1Op")

    @property
    def groups(self) -> list[list[Any]]:
        operands = iter(self.operands)
        return [[next(operands) for _ in range(count)] for count in self.get("operandSegmentSizes").get_values()]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        groups = []
        for name in "ABC":
            parser.parse_keyword(name)
            groups.append(parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parser.parse_unresolved_operand))
        properties = parser.parse_optional_attr_dict()
        expect(parser, ":")
        kind = parser.parse_function_type()
        pairs = zip(groups, kind.inputs, strict=True)
        operands = [parser.resolve_operand(operand, element) for group, element in pairs for operand in group]
        properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, [*map(len, groups)])
        return cls.create(operands=operands, result_types=kind.outputs.data, properties=properties)

    def print(self, printer: Printer) -> None:
        for name, group in zip("ABC", self.groups):
            write(printer, f" {name}[", group, "]")
        self.print_others(printer)
        write(printer, " : (", [group[0].type for group in self.groups], ") -> ", self.results[0].type)

    def variant(self) -> str:
        groups, sizes = [[value.type for value in group] for group in self.groups], sizes_of(self)
        is_whole = len(groups) == 3 and all(groups) and sum(map(len, groups)) == len(self.operands)
        _require(is_whole and len(self.results) == 1, "it takes the operands A, B and C, and has one result")
        a, b = (word_of(self, f"multiplicand{n}PtxType", _element_in(group[0])) for n, group in zip("AB", groups))
        shape, c = _geometry(sizes), _element_in(groups[2][0])
        d = _element_in(next(iter(getattr(self.results[0].type, "types", ())), i32))
        is_alike = a == b or (a in _INTEGERS and b in _INTEGERS and _BITS[a] == _BITS[b])
        _require(is_alike and shape in _MMA_SHAPES.get(a, ()), f"there is no product of {a} by {b} of shape {shape}")
        # Here each quarter of the warp has a product of its own.
        copies = 4 if (a, shape) == ("f16", "m8n8k4") else 1
        is_widened = copies == 4 and (c, d) == ("f16", "f32")
        _require(c in _SUMS.get(a, ("s32",)) and (c == d or is_widened), f"{a} cannot be added to {c} to give {d}")
        layouts = f"{_layout(self, 'layoutA')}.{_layout(self, 'layoutB')}"
        _require(copies == 4 or layouts == "row.col", "this product must be of rows by columns")
        m, n, k = (sizes[axis] for axis in "mnk")
        for name, group, element, count in zip("ABC", groups, (a, b, c), (m * k, k * n, m * n)):
            _require_registers(group, _fragment(element, count * copies), name)
        _require_result(self, _fragment(d, m * n * copies))
        return self._spelled(f"{shape}.{layouts}", a, b, f"{d}.{c}")

    def _spelled(self, geometry: str, a: str, b: str, sums: str) -> str:
        if a == "b1":
            _require(word_of(self, "b1Op") in ("xor_popc", "and_popc"), "'b1Op' must be 'xor_popc' or 'and_popc'")
            return f"mma.{word_of(self, 'b1Op').replace('_', '.')}.{geometry}.b1"
        if a not in _INTEGERS:
            return f"mma.{geometry}.{sums if a == 'f16' else a}"
        overflow = word_of(self, "intOverflowBehavior")
        _require(overflow in ("satfinite", "wrapped"), "'intOverflowBehavior' must be 'satfinite' or 'wrapped'")
        return f"mma.{geometry}{'.satfinite' if overflow == 'satfinite' else ''}.{a if a == b else f'{a}.{b}'}"


class _Typed(MatrixOp):
    """It is written as its operands, its attributes and its types."""

    HAS_STRIDE: ClassVar[bool] = False
    """It is the last operand, but it is written second, and without its type."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position = parser.pos
        operands = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        properties = parser.parse_optional_attr_dict()
        expect(parser, ":")
        if parser._current_token.text == "(":
            kind = parser.parse_function_type()
            inputs, outputs = [*kind.inputs], [*kind.outputs]
        else:
            inputs, outputs = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type), []
        if cls.HAS_STRIDE:
            operands, inputs = [*operands[:1], *operands[2:], *operands[1:2]], [*inputs, i32]
        resolved = parser.resolve_operands(operands, inputs, position)
        return cls.create(operands=resolved, result_types=outputs, properties=properties)

    def print(self, printer: Printer) -> None:
        operands, kinds = [*self.operands], [*self.operand_types]
        if self.HAS_STRIDE:
            operands.insert(1, operands.pop())
            kinds.pop()
        write(printer, " ", operands)
        self.print_others(printer)
        write(printer, *((" : (", kinds, ") -> ", self.results[0].type) if self.results else (" : ", kinds)))


class _Move(_Typed):
    READS = ("num", "layout", "shape", "eltType")

    def variant(self) -> str:
        is_load = isinstance(self, LoadMatrixOp)
        shape, element, layout = _geometry(sizes_of(self)), word_of(self, "eltType"), _layout(self, "layout")
        elements, layouts, each = (_LOADS if is_load else _STORES).get(shape, ((), (), 0))
        _require(element in elements and layout in layouts, f"it cannot move {element} as '{shape}' by {layout}")
        _require(space_of(self.operands[0].type) == SHARED, "it needs a pointer into shared memory")
        count = number_of(self, "num") if is_load else len(self.operands) - 1
        _require(count in (1, 2, 4) and count * each <= 4, f"it cannot move {count} such matrices")
        _require_registers(self.operand_types[1:], [] if is_load else [i32] * count, "what it stores")
        if is_load:
            _require_result(self, [i32] * (count * each))
        _require(is_load or not self.results, "it has no result")
        transposed = ".trans" if layout == "col" else ""
        return f"{self.name.removeprefix('nvvm.')}.sync.aligned.{shape}.x{count}{transposed}.{element}.p3"


class LoadMatrixOp(_Move):
    name = "nvvm.ldmatrix"


class StoreMatrixOp(_Move):
    name = "nvvm.stmatrix"


class _Wmma(_Typed):
    READS = ("m", "n", "k", "layout", "layoutA", "layoutB", "eltype", "eltypeA", "eltypeB", "frag")

    @property
    def shape(self) -> str:
        return _geometry({axis: number_of(self, axis) for axis in "mnk"})

    def fragment(self, role: str, element: str) -> list[Attribute]:
        factors = [factor for factor, shapes in _WMMA_SHAPES.items() if self.shape in shapes]
        allowed = factors if role in "ab" else [kind for factor in factors for kind in _SUMS.get(factor, ("s32",))]
        _require(element in allowed, f"there is no fragment '{role}' of {element} in the shape {self.shape}")
        if element == "f16" and role in "ab":
            return [_HALVES] * 8
        rows, columns = {"a": ("m", "k"), "b": ("k", "n")}.get(role, ("m", "n"))
        return _fragment(element, number_of(self, rows) * number_of(self, columns))

    def access(self, verb: str, role: str) -> str:
        space = space_of(self.operands[0].type)
        is_placed = space in (GENERIC, GLOBAL, SHARED) and self.operand_types[1:][-1:] == (i32,)
        _require(is_placed, "it needs a pointer into global or shared memory, and a stride")
        return f"wmma.{self.shape}.{verb}.{role}.{_layout(self, 'layout')}.stride.{word_of(self, 'eltype')}.p{space}"


class WmmaLoadOp(_Wmma):
    name = "nvvm.wmma.load"
    HAS_STRIDE = True

    def variant(self) -> str:
        role = word_of(self, "frag")
        _require(role in ("a", "b", "c") and len(self.operands) == 2, "it loads the fragment 'a', 'b' or 'c'")
        _require_result(self, self.fragment(role, word_of(self, "eltype")))
        return self.access("load", role)


class WmmaStoreOp(_Wmma):
    name = "nvvm.wmma.store"
    HAS_STRIDE = True

    def variant(self) -> str:
        _require(not self.results, "it has no result")
        _require_registers(self.operand_types[1:-1], self.fragment("d", word_of(self, "eltype")), "what it stores")
        return self.access("store", "d")


class WmmaOp(_Wmma):
    name = "nvvm.wmma.mma"

    def variant(self) -> str:
        factor, total = word_of(self, "eltypeA"), word_of(self, "eltypeB")
        _require(total in _SUMS.get(factor, ("s32",)), f"{factor} cannot be added to {total}")
        sums = self.fragment("c", total)
        wanted = [*self.fragment("a", factor), *self.fragment("b", factor), *sums]
        _require_registers(self.operand_types, wanted, "its operands")
        _require_result(self, sums)
        layouts = f"{_layout(self, 'layoutA')}.{_layout(self, 'layoutB')}"
        return f"wmma.{self.shape}.mma.{layouts}.{f'{total}.{total}' if factor == 'f16' else factor}"


OPS: tuple[type[Operation], ...] = (MmaOp, LoadMatrixOp, StoreMatrixOp, WmmaLoadOp, WmmaStoreOp, WmmaOp)
