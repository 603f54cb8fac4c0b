"""The gpu dialect's structure: launches, kernels and their modules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import (
    DenseArrayBase,
    FunctionType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, NoTerminator, SymbolOpInterface, SymbolTable
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.text.syntax import Op, Terminator, expect, text_attribute, write

AddressSpace = text_attribute("gpu.address_space")
WORKGROUP = AddressSpace("workgroup")
KERNEL = "gpu.kernel"
CONTAINER = "gpu.container_module"
IN_WORKGROUP = "workgroup"
"""Marks a global that stands for workgroup memory whose type names no address space."""
AXES = ("x", "y", "z")
ID_OPS = ("gpu.block_id", "gpu.thread_id", "gpu.grid_dim", "gpu.block_dim")
"""What the twelve leading arguments of a launch's body stand for, each along three axes."""
_SHARED_SIZE = "dynamic_shared_memory_size"
_WORKGROUP_COUNT = "workgroup_attributions"
_UNSUPPORTED = "clusters and async tokens are not supported"


def is_workgroup(kind: Attribute) -> bool:
    space = kind.memory_space if isinstance(kind, MemRefType) else None
    return space == WORKGROUP or (isinstance(space, IntegerAttr) and space.value.data == 3)


def is_kernel(op: Operation) -> bool:
    has_convention = getattr(op.get_attr_or_prop("CConv"), "data", None) == "ptx_kernelcc" and bool(op.regions)
    return has_convention or any(op.get_attr_or_prop(mark) is not None for mark in (KERNEL, "nvvm.kernel"))


def _refuse_extensions(parser: Parser) -> None:
    if parser._current_token.text in ("async", "[", "<", "clusters"):
        parser.raise_error(_UNSUPPORTED)


def _parse_attributions(parser: Parser, keyword: str) -> list[Parser.Argument]:
    if not parser.parse_optional_keyword(keyword):
        return []
    return parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_argument)


def _print_arguments(printer: Printer, opening: str, arguments: Sequence[SSAValue]) -> None:
    printer.print_string(opening)
    with printer.in_parens():
        printer.print_list(arguments, lambda argument: write(printer, argument, " : ", argument.type))


class _WithBody(Op):
    """Its body takes some leading arguments, then its workgroup memory, then its private memory."""

    @property
    def body(self) -> Region:
        return self.regions[0]

    @property
    def args(self) -> Sequence[SSAValue]:
        raise NotImplementedError

    @property
    def workgroup(self) -> Sequence[SSAValue]:
        count = self.get(_WORKGROUP_COUNT)
        return self.body.blocks[0].args[len(self.args) :][: 0 if count is None else count.value.data]

    @property
    def private(self) -> Sequence[SSAValue]:
        return self.body.blocks[0].args[len(self.args) + len(self.workgroup) :]

    def print_attributions(self, printer: Printer) -> None:
        for keyword, arguments in ((" workgroup", self.workgroup), (" private", self.private)):
            if arguments:
                _print_arguments(printer, keyword, arguments)

    def verify_attributions(self) -> None:
        for space, arguments in (("workgroup", self.workgroup), ("private", self.private)):
            for kind in (argument.type for argument in arguments):
                if not isinstance(kind, MemRefType):
                    raise VerifyException(f"its {space} memory must be memrefs")
                if isinstance(kind.memory_space, AddressSpace) and kind.memory_space != AddressSpace(space):
                    raise VerifyException(f"its {space} memory must lie in {AddressSpace(space)}")


class _Launching(Op):
    """Its operands are three sizes for the grid, three for the block, and optionally bytes of workgroup memory."""

    @property
    def grid(self) -> Sequence[SSAValue]:
        return self.operands[:3]

    @property
    def block(self) -> Sequence[SSAValue]:
        return self.operands[3:6]

    @property
    def shared_bytes(self) -> SSAValue | None:
        return self.operands[6] if self.get("operandSegmentSizes").get_values()[10] else None

    @staticmethod
    def segments(has_shared_bytes: bool, *rest: int) -> dict[str, Attribute]:
        return {"operandSegmentSizes": DenseArrayBase.from_list(i32, [0, *[1] * 6, 0, 0, 0, has_shared_bytes, *rest])}

    @staticmethod
    def parse_shared_bytes(parser: Parser) -> list[SSAValue]:
        return [parser.parse_operand(i32)] if parser.parse_optional_keyword(_SHARED_SIZE) else []

    def print_shared_bytes(self, printer: Printer) -> None:
        if self.shared_bytes is not None:
            write(printer, f" {_SHARED_SIZE} ", self.shared_bytes)

    def verify_sizes(self) -> None:
        counts = self.get("operandSegmentSizes").get_values()
        if self.results or counts[:10] != (0, *[1] * 6, 0, 0, 0) or any(counts[12:]):
            raise VerifyException(_UNSUPPORTED)
        wanted = [types.INDEX] * 6 + [i32] * counts[10]
        if sum(counts) != len(self.operands) or list(self.operand_types[: len(wanted)]) != wanted or counts[10] > 1:
            raise VerifyException("it needs six sizes of type index, and bytes of workgroup memory as an i32")


class LaunchOp(_WithBody, _Launching):
    name = "gpu.launch"

    @classmethod
    def around(cls, operands: Sequence[SSAValue], body: Region, workgroup: int = 0) -> Self:
        return cls.create(
            operands=operands,
            regions=[body],
            properties=cls.segments(len(operands) > 6),
            attributes={_WORKGROUP_COUNT: IntegerAttr(workgroup, i64)},
        )

    @property
    def args(self) -> Sequence[SSAValue]:
        return self.body.blocks[0].args[:12]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def index() -> Parser.Argument:
            return parser.parse_argument(expect_type=False).resolve(types.INDEX)

        def size() -> Parser.Argument:
            argument = index()
            parser.parse_punctuation("=")
            operands.append(parser.parse_operand(types.INDEX))
            return argument

        operands: list[SSAValue] = []
        ids, sizes = [], []
        _refuse_extensions(parser)
        for level in ("blocks", "threads"):
            position = parser.pos
            parser.parse_keyword(level)
            ids += parser.parse_comma_separated_list(Parser.Delimiter.PAREN, index)
            parser.parse_keyword("in")
            sizes += parser.parse_comma_separated_list(Parser.Delimiter.PAREN, size)
            if not len(ids) == len(sizes) == (3 if level == "blocks" else 6):
                parser.raise_error("expected three ids and three sizes", position)
        operands += cls.parse_shared_bytes(parser)
        names = {}
        for key in ("module", "function"):
            if parser.parse_optional_keyword(key):
                with parser.in_parens():
                    names[key] = SymbolRefAttr(parser.parse_symbol_name())
        workgroup, private = _parse_attributions(parser, "workgroup"), _parse_attributions(parser, "private")
        op = cls.around(operands, parser.parse_region([*ids, *sizes, *workgroup, *private]), len(workgroup))
        op.properties |= names
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        for level, start in (("blocks", 0), ("threads", 3)):
            write(printer, f" {level}(", self.args[start : start + 3], ") in (")
            pairs = zip(self.args[start + 6 : start + 9], self.operands[start : start + 3])
            printer.print_list(pairs, lambda pair: write(printer, pair[0], " = ", pair[1]))
            printer.print_string(")")
        self.print_shared_bytes(printer)
        for key in ("module", "function"):
            if self.get(key) is not None:
                write(printer, f" {key}(", self.get(key), ")")
        self.print_attributions(printer)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)
        self.print_others(printer, "module", "function", _WORKGROUP_COUNT)

    def verify_(self) -> None:
        self.verify_sizes()
        if len(self.regions) != 1 or not self.body.blocks or [a.type for a in self.args] != [types.INDEX] * 12:
            raise VerifyException("its body must start with twelve arguments of type index")
        if not all(isinstance(self.get(key), SymbolRefAttr | None) for key in ("module", "function")):
            raise VerifyException("'module' and 'function' must be symbols")
        self.verify_attributions()
        _verify_exits(self, "gpu.terminator", ())


class FuncOp(_WithBody):
    name = "gpu.func"
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface())
    is_declaration = False

    @classmethod
    def around(cls, name: str, kind: FunctionType, body: Region, workgroup: int) -> Self:
        attributes = {"sym_name": StringAttr(name), _WORKGROUP_COUNT: IntegerAttr(workgroup, i64)}
        return cls.create(regions=[body], properties={"function_type": kind}, attributes=attributes)

    @property
    def sym_name(self) -> StringAttr:
        return self.get("sym_name")  # type: ignore[no-any-return]

    @property
    def function_type(self) -> FunctionType:
        return self.get("function_type")  # type: ignore[no-any-return]

    @property
    def args(self) -> Sequence[SSAValue]:
        return self.body.blocks[0].args[: len(self.function_type.inputs)]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_symbol_name().data
        arguments = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_argument)
        results: Sequence[Attribute] = []
        if parser.parse_optional_punctuation("->"):
            listed = parser.parse_optional_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_type)
            results = [parser.parse_type()] if listed is None else listed
        workgroup, private = _parse_attributions(parser, "workgroup"), _parse_attributions(parser, "private")
        attributes: dict[str, Attribute] = {KERNEL: UnitAttr()} if parser.parse_optional_keyword("kernel") else {}
        if parser.parse_optional_keyword("attributes"):
            attributes |= parser.parse_optional_attr_dict()
        kind = FunctionType.from_lists([argument.type for argument in arguments], results)
        op = cls.around(name, kind, parser.parse_region([*arguments, *workgroup, *private]), len(workgroup))
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        write(printer, " ", SymbolRefAttr(self.sym_name))
        _print_arguments(printer, "", self.args)
        if self.function_type.outputs:
            write(printer, " -> (", self.function_type.outputs.data, ")")
        self.print_attributions(printer)
        printer.print_string(" kernel" if is_kernel(self) else "")
        self.print_others(printer, "sym_name", "function_type", KERNEL, _WORKGROUP_COUNT, keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)

    def verify_(self) -> None:
        if not isinstance(self.parent_op(), GpuModuleOp) or not isinstance(self.sym_name, StringAttr):
            raise VerifyException("it needs a name, and must stand in a 'gpu.module'")
        if not self.body.blocks or tuple(a.type for a in self.args) != self.function_type.inputs.data:
            raise VerifyException("its body must start with its arguments")
        if is_kernel(self) and self.function_type.outputs:
            raise VerifyException("a kernel returns nothing")
        for key in ("known_block_size", "known_grid_size"):
            if (sizes := self.get(key)) is not None and not (isinstance(sizes, DenseArrayBase) and len(sizes) == 3):
                raise VerifyException(f"'{key}' must be an array of three sizes")
        self.verify_attributions()
        _verify_exits(self, "gpu.return", self.function_type.outputs.data)


def _verify_exits(op: _WithBody, name: str, results: Sequence[Attribute]) -> None:
    for last in (block.last_op for block in op.body.blocks):
        if last is None or not (last.successors or (last.name == name and last.operand_types == tuple(results))):
            raise VerifyException(f"each block must end with a branch, or with a '{name}' that fits")


class GpuModuleOp(Op):
    name = "gpu.module"
    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolOpInterface(), SymbolTable())

    @classmethod
    def named(cls, name: str) -> Self:
        return cls.create(properties={"sym_name": StringAttr(name)}, regions=[Region(Block())])

    @property
    def body(self) -> Region:
        return self.regions[0]

    @property
    def ops(self) -> Any:
        return self.body.block.ops

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        if parser._current_token.text == "[":
            properties["targets"] = parser.parse_attribute()
        attributes = parser.parse_optional_attr_dict() if parser.parse_optional_keyword("attributes") else {}
        return cls.create(properties=properties, attributes=attributes, regions=[parser.parse_region([])])

    def print(self, printer: Printer) -> None:
        write(printer, " ", SymbolRefAttr(self.get("sym_name")))
        if self.get("targets") is not None:
            write(printer, " ", self.get("targets"))
        self.print_others(printer, "sym_name", "targets", keyword=True)
        printer.print_string(" ")
        printer.print_region(self.body, print_empty_block=False)

    def verify_(self) -> None:
        if not isinstance(self.get("sym_name"), StringAttr) or len(self.regions) != 1 or len(self.body.blocks) != 1:
            raise VerifyException("it needs a name and one block")


class LaunchFuncOp(_Launching):
    name = "gpu.launch_func"

    @classmethod
    def of(cls, kernel: Attribute, sizes: Sequence[SSAValue], arguments: Sequence[SSAValue]) -> Self:
        properties = {"kernel": kernel, **cls.segments(len(sizes) > 6, len(arguments), 0)}
        return cls.create(operands=[*sizes, *arguments], properties=properties)

    @property
    def arguments(self) -> Sequence[SSAValue]:
        return self.operands[6 + (self.shared_bytes is not None) :]

    @property
    def kernel(self) -> Any:
        return SymbolTable.lookup_symbol(self, self.get("kernel"))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def argument() -> SSAValue:
            operand = parser.parse_unresolved_operand()
            parser.parse_punctuation(":")
            return parser.resolve_operand(operand, parser.parse_type())

        _refuse_extensions(parser)
        kernel, sizes = parser.parse_attribute(), list[SSAValue]()
        _refuse_extensions(parser)
        for level in ("blocks", "threads"):
            expect(parser, f"{level} in")
            sizes += parser.parse_comma_separated_list(
                Parser.Delimiter.PAREN, lambda: parser.parse_operand(types.INDEX)
            )
        sizes += cls.parse_shared_bytes(parser)
        has_arguments = parser.parse_optional_keyword("args")
        op = cls.of(
            kernel, sizes, parser.parse_comma_separated_list(Parser.Delimiter.PAREN, argument) if has_arguments else []
        )
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        write(printer, " ", self.get("kernel"), " blocks in (", [*self.grid], ") threads in (", [*self.block], ")")
        self.print_shared_bytes(printer)
        if self.arguments:
            _print_arguments(printer, " args", self.arguments)
        self.print_others(printer, "kernel")

    def verify_(self) -> None:
        self.verify_sizes()
        module = self.parent_op()
        while module is not None and not isinstance(module, ModuleOp):
            module = module.parent_op()
        if module is None or CONTAINER not in module.attributes:
            raise VerifyException(f"the module around it needs the attribute '{CONTAINER}'")
        kernel = SymbolTable.lookup_symbol(module, self.get("kernel"))
        if kernel is None or not is_kernel(kernel) or not isinstance(kernel.parent_op(), GpuModuleOp):
            raise VerifyException(f"{self.get('kernel')} is not a kernel in a 'gpu.module'")
        kind = kernel.get_attr_or_prop("function_type")
        if isinstance(kind, FunctionType) and kind.inputs.data != tuple(value.type for value in self.arguments):
            raise VerifyException(f"its arguments do not suit the kernel, whose type is {kind}")


OPS: tuple[type[Operation], ...] = (
    LaunchOp,
    FuncOp,
    GpuModuleOp,
    LaunchFuncOp,
    *(type(name, (Terminator,), {"name": f"gpu.{name}"}) for name in ("terminator", "return", "yield")),
)
