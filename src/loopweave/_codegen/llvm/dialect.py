"""LLVM text for the llvm dialect, op for op."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IntegerAttr, StringAttr
from xdsl.dialects.llvm import LLVMArrayType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import SymbolTable

from loopweave._codegen.llvm.attributes import argument_marks
from loopweave._codegen.llvm.text import FunctionText, Unit, literal, overload, quoted, type_name
from loopweave._ir import types
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import llvm, llvm_ops
from loopweave._ir.flow import edges_of, reachable

Spell = Callable[[str], str]
"""Gives a symbol's name in LLVM text."""
Translate = Callable[[FunctionText, Any, Sequence[str]], str | None]
"""Emits an op on these operands. It gives the result, an empty string for none, or None if it does not know the op."""
_PLACEHOLDERS = {"mlir.undef": "undef", "mlir.poison": "poison", "mlir.zero": "zeroinitializer"}
_FAST_MATH = ("nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc", "fast")


def _constant(value: Any, kind: Attribute) -> str:
    def nested(kind: Attribute, numbers: Iterator[float]) -> str:
        def items(inner: Attribute, count: int) -> str:
            return ", ".join(f"{type_name(inner)} {nested(inner, numbers)}" for _ in range(count))

        if isinstance(kind, LLVMArrayType):
            return f"[{items(kind.type, kind.size.data)}]"
        lanes = types.lanes_of(kind)
        return f"<{items(types.element_of(kind), lanes)}>" if lanes else literal(next(numbers), kind)

    if isinstance(value, StringAttr):
        return f"c{quoted(value.data)}"
    if isinstance(value, DenseIntOrFPElementsAttr):
        return nested(kind, iter(value.get_values()))
    if isinstance(value, IntegerAttr):
        half = 2 ** (types.bits_of(kind) - 1)
        return literal((value.value.data + half) % (2 * half) - half, kind)
    return literal(type(value)(value.value.data, kind).value.data, kind)


def _aligned(op: Any) -> str:
    if (promise := op.get("alignment")) is None:
        return ""
    if (
        not isinstance(promise, IntegerAttr)
        or not 0 < promise.value.data <= 2**32
        or promise.value.data.bit_count() != 1
    ):
        raise error_at(op, "an alignment must be a power of two")
    return f", align {promise.value.data}"


def translate_llvm_op(text: FunctionText, op: Any, registers: Sequence[str]) -> str | None:
    dialect, _, name = op.name.partition(".")
    if dialect != "llvm" or op.regions or op.successors:
        return None
    kind = op.results[0].type if op.results else None
    result, typed = kind and type_name(kind), [(type_name(k), r) for k, r in zip(op.operand_types, registers)]
    operands = ", ".join(map(" ".join, typed))
    allowed = getattr(op.get("fastmathFlags"), "data", "")
    flags = "".join(f"{flag} " for flag in _FAST_MATH if flag in str(allowed).replace(",", " ").split())
    if name in _PLACEHOLDERS:
        return _PLACEHOLDERS[name]
    if name == "mlir.constant":
        return _constant(op.get("value"), op.results[0].type)
    if name in (*llvm_ops.INTEGER_OPS, *llvm_ops.FLOAT_OPS, "fneg", "freeze"):
        return text.compute(f"{name} {flags * (name[:2] != 'fr' and name[0] == 'f')}{result} {', '.join(registers)}")
    if name in llvm_ops.CASTS:
        return text.compute(f"{name} {operands} to {result}")
    if name in ("icmp", "fcmp"):
        words = llvm_ops.INTEGER_PREDICATES if name == "icmp" else llvm_ops.FLOAT_PREDICATES
        return text.compute(
            f"{name} {words[op.get('predicate').value.data].strip('_')} {typed[0][0]} {', '.join(registers)}"
        )
    if name.startswith("intr."):
        return text.call(str(result), f"llvm.{name.removeprefix('intr.')}.{overload(op.results[0].type)}", typed)
    if name in ("select", "extractelement", "insertelement"):
        return text.compute(f"{name} {operands}")
    if name in ("extractvalue", "insertvalue"):
        return text.compute(f"{name} {operands}, {', '.join(map(str, op.get('position').get_values()))}")
    if name == "shufflevector":
        picks = [f"i32 {'poison' if lane < 0 else lane}" for lane in op.get("mask").get_values()]
        return text.compute(f"{name} {operands}, <{len(picks)} x i32> <{', '.join(picks)}>")
    return _memory_op(text, op, name, [*map(" ".join, typed)])


def _memory_op(text: FunctionText, op: Any, name: str, operands: Sequence[str]) -> str | None:
    volatile = "volatile " if op.get("volatile_") is not None else ""
    if name in ("load", "store") and op.get("ordering") is not None and op.get("ordering").value.data:
        return None
    if name == "load":
        return text.compute(f"load {volatile}{type_name(op.results[0].type)}, {operands[0]}{_aligned(op)}")
    if name == "store":
        text.line(f"store {volatile}{', '.join(operands)}{_aligned(op)}")
        return ""
    if name == "alloca" and type_name(op.results[0].type) == "ptr":
        return text.compute(f"alloca {type_name(op.get('elem_type'))}, {operands[0]}{_aligned(op)}")
    if name == "atomicrmw" and (ordering := llvm_ops.ORDERINGS[op.get("ordering").value.data]):
        how = llvm_ops.ATOMICS[op.get("bin_op").value.data].strip("_")
        return text.compute(f"atomicrmw {volatile}{how} {', '.join(operands)} {ordering}{_aligned(op)}")
    if name == "getelementptr":
        dynamic = iter(operands[1:])
        indices = (f"i32 {index}" if isinstance(index, int) else next(dynamic) for index in op.indices)
        return text.compute(", ".join([f"getelementptr {type_name(op.get('elem_type'))}", operands[0], *indices]))
    return None


def emit_llvm_symbol(
    op: llvm.FuncOp | llvm.GlobalOp,
    spell: Spell,
    more: Sequence[Translate] = (),
    convention: str = "",
    marks: str = "#0",
) -> Unit:
    """`more` translates the ops of other dialects. `convention` and `marks` stand around a function's signature."""
    unit = Unit(op.get("sym_name").data)
    name, linkage = spell(unit.name), "" if op.linkage == "external" else f"{op.linkage} "
    if isinstance(op, llvm.GlobalOp):
        kind, value = op.get("global_type"), op.get("value")
        contents = _constant(value, kind) if value is not None else "undef" if linkage else ""
        how = f"addrspace({op.address_space}) {'global' if op.get('constant') is None else 'constant'}"
        unit.definitions.append(
            f"@{name} = {linkage if contents else 'external '}{how} {type_name(kind)} {contents}{_aligned(op)}\n"
        )
        return unit
    kinds = [type_name(kind) + argument_marks(op, number) for number, kind in enumerate(op.inputs)]
    if not op.regions[0].blocks:
        result = type_name(op.outputs[0]) if op.outputs else "void"
        unit.declarations[name] = f"declare {convention}{result} @{name}({', '.join(kinds)})"
    else:
        body = _Body(FunctionText(unit, [*map(type_name, op.outputs)]), spell, [translate_llvm_op, *more])
        body.emit(op.regions[0].blocks[0])
        parameters = [*zip(kinds, (body.values[argument] for argument in op.regions[0].blocks[0].args))]
        body.text.define(f"@{name}", parameters, linkage + convention, marks)
    return unit


class _Body:
    def __init__(self, text: FunctionText, spell: Spell, translators: Sequence[Translate]) -> None:
        self.text, self.spell, self.translators = text, spell, translators
        self.values: dict[SSAValue, str] = {}
        self.labels: dict[Block, str] = {}
        self.incoming: dict[SSAValue, list[str]] = {}

    def emit(self, entry: Block) -> None:
        blocks, lines = reachable([entry]), self.text.scopes[0].lines
        self.labels = {block: self.text.fresh("block") for block in blocks}
        self.values = {argument: self.text.fresh("%a") for block in blocks for argument in block.args}
        merges: dict[SSAValue, int] = {}
        for block in blocks:
            if block is not entry:
                self.text.label(self.labels[block])
                merges |= dict(zip(block.args, itertools.count(len(lines))))
                lines += [""] * len(block.args)
            for op in block.ops:
                self._op(op)
        for argument, line in merges.items():
            lines[line] = (
                f"  {self.values[argument]} = phi {type_name(argument.type)} {', '.join(self.incoming[argument])}"
            )

    def _op(self, op: Any) -> None:
        text, registers = self.text, [self.values[operand] for operand in op.operands]
        typed = [(type_name(kind), register) for kind, register in zip(op.operand_types, registers)]
        if isinstance(op, llvm.BranchOp | llvm.CondBranchOp):
            self._branch(op, registers)
        elif isinstance(op, llvm.ReturnOp):
            text.line(f"ret {' '.join(typed[0]) if typed else 'void'}")
        elif isinstance(op, llvm.UnreachableOp):
            text.line("unreachable")
        elif isinstance(op, llvm.CallOp):
            name = self.spell(op.get("callee").string_value())
            self.values.update(zip(op.results, text.call_function([*map(type_name, op.result_types)], name, typed)))
        elif op.name == "llvm.mlir.addressof":
            self.values[op.results[0]] = self._address(op)
        else:
            results = (result for run in self.translators if (result := run(text, op, registers)) is not None)
            if (result := next(results, None)) is None:
                raise error_at(op, f"cannot translate '{op.name}' to LLVM IR")
            self.values.update(zip(op.results, [result]))

    def _address(self, op: Operation) -> str:
        name: Any = op.get_attr_or_prop("global_name")
        found = SymbolTable.lookup_symbol(op, name)
        space = found.address_space if isinstance(found, llvm.GlobalOp) else 0
        pointer = f"ptr addrspace({space})" if space else "ptr"
        if not isinstance(found, llvm.GlobalOp | llvm.FuncOp) or type_name(op.results[0].type) != pointer:
            raise error_at(op, "there is no global or function of this name in this address space")
        return f"@{self.spell(name.string_value())}"

    def _branch(self, op: llvm.BranchOp | llvm.CondBranchOp, registers: Sequence[str]) -> None:
        """Each edge gets a block, since a phi cannot tell two edges from one block apart."""
        text, edges = self.text, [self.text.fresh("edge") for _ in op.successors]
        text.line(
            "br " + ", ".join([*(f"i1 {r}" for r in registers[: len(edges) - 1]), *(f"label %{e}" for e in edges)])
        )
        for edge, (block, passed) in zip(edges, edges_of(op)):
            text.label(edge)
            text.line(f"br label %{self.labels[block]}")
            for argument, value in zip(block.args, passed):
                self.incoming.setdefault(argument, []).append(f"[{self.values[value]}, %{edge}]")
