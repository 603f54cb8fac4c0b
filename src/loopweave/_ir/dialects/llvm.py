"""The llvm dialect's structure: functions, globals, calls and branches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    IntAttr,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    i32,
)
from xdsl.dialects.utils import parse_func_op_like
from xdsl.ir import Attribute, Block, Dialect, Region, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, SymbolOpInterface, SymbolTable
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.dialects import gpu, llvm_ops
from loopweave._ir.flow import edges_of
from loopweave._ir.text.syntax import (
    Op,
    Terminator,
    expect,
    parse_typed_operands,
    print_typed_operands,
    text_attribute,
    write,
)

Linkage = text_attribute("llvm.linkage")
Convention = text_attribute("llvm.cconv")
CONVENTIONS = [Convention(name) for name in ("ccc", "ptx_kernelcc", "ptx_devicecc")]
_LINKAGES = ("private", "internal", "external", "linkonce", "linkonce_odr", "weak", "weak_odr")
_NO_ADDRESS = ("unnamed_addr", "local_unnamed_addr")
# Generic text has these, and the custom form leaves them out at their defaults.
_DEFAULTS = ("unnamed_addr", "visibility_", "CConv", "TailCallKind", "op_bundle_sizes", "op_bundle_tags")


class _Symbol(Op):
    traits = traits_def(IsolatedFromAbove(), SymbolOpInterface())

    @property
    def linkage(self) -> str:
        return "external" if self.get("linkage") is None else str(self.get("linkage").data)

    @staticmethod
    def parse_linkage(parser: Parser) -> dict[str, Attribute]:
        linkage = Linkage(parser.parse_optional_keyword_in(_LINKAGES) or "external")
        parser.parse_optional_keyword_in(_NO_ADDRESS)
        return {"linkage": linkage}

    def verify_symbol(self) -> None:
        if not isinstance(self.get("sym_name"), StringAttr) or self.linkage not in _LINKAGES or len(self.regions) != 1:
            raise VerifyException(f"it needs a name, a region, and one of the linkages {', '.join(_LINKAGES)}")


class FuncOp(_Symbol):
    name = "llvm.func"

    @property
    def inputs(self) -> tuple[Attribute, ...]:
        return tuple(self.get("function_type").inputs)

    @property
    def outputs(self) -> tuple[Attribute, ...]:
        output = self.get("function_type").output
        return () if isinstance(output, llvm.LLVMVoidType) else (output,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties, position = cls.parse_linkage(parser), parser.pos
        convention = parser.parse_optional_keyword_in([known.data for known in CONVENTIONS])
        name, inputs, outputs, body, others, arguments, results = parse_func_op_like(
            parser, reserved_attr_names=("sym_name",)
        )
        if len(outputs) > 1:
            parser.raise_error("an 'llvm.func' has at most one result", position)
        properties |= {"sym_name": StringAttr(name), "function_type": llvm.LLVMFunctionType(inputs, *outputs[:1])}  # type: ignore[arg-type]
        if arguments is not None:
            properties["arg_attrs"] = arguments
        if results is not None:
            properties["res_attrs"] = results
        attributes = dict(others.data if others else {})
        if convention == "ptx_kernelcc":
            attributes["nvvm.kernel"] = UnitAttr()
        return cls.create(properties=properties, attributes=attributes, regions=[body])

    def print(self, printer: Printer) -> None:
        def argument(number: int) -> None:
            write(printer, *((blocks[0].args[number], ": ") if blocks else ()), self.inputs[number])
            if self.get("arg_attrs") is not None:
                printer.print_op_attributes(self.get("arg_attrs").data[number].data)

        blocks = self.regions[0].blocks
        write(printer, f" {self.linkage} ".replace("external ", ""), SymbolRefAttr(self.get("sym_name")))
        with printer.in_parens():
            printer.print_list(range(len(self.inputs)), argument)
        write(printer, " -> " * len(self.outputs), self.outputs)
        self.print_others(printer, "sym_name", "function_type", "linkage", "arg_attrs", *_DEFAULTS, keyword=True)
        if blocks:
            printer.print_string(" ")
            printer.print_region(self.regions[0], print_entry_block_args=False)

    def verify_(self) -> None:
        self.verify_symbol()
        blocks, marks = self.regions[0].blocks, self.get("arg_attrs")
        if self.get("function_type").is_variadic or (blocks and blocks[0].arg_types != self.inputs):
            raise VerifyException("its body must start with its arguments, of which there is a fixed number")
        if marks is not None and not (isinstance(marks, ArrayAttr) and len(marks) == len(self.inputs)):
            raise VerifyException("'arg_attrs' needs an entry for each argument")
        if gpu.is_kernel(self) and self.outputs:
            raise VerifyException("a kernel returns nothing")


def _type_of(text: StringAttr) -> Attribute:
    return llvm.LLVMArrayType(IntAttr(len(text.data.encode())), types.integer(8))


class GlobalOp(_Symbol):
    name = "llvm.mlir.global"

    @property
    def address_space(self) -> int:
        return 0 if self.get("addr_space") is None else int(self.get("addr_space").value.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties = cls.parse_linkage(parser)
        if parser.parse_optional_keyword("constant"):
            properties["constant"] = UnitAttr()
        properties["sym_name"] = parser.parse_symbol_name()
        with parser.in_parens():
            value = parser.parse_optional_attribute()
        if value is not None:
            properties["value"] = value
        properties |= parser.parse_optional_attr_dict()
        if not isinstance(value, StringAttr) or parser._current_token.text == ":":
            expect(parser, ":")
            properties["global_type"] = parser.parse_type()
        else:
            properties["global_type"] = _type_of(value)
        return cls.create(properties=properties, regions=[parser.parse_optional_region() or Region()])

    def print(self, printer: Printer) -> None:
        write(printer, f" {self.linkage} ", ("constant " if self.get("constant") is not None else ""))
        write(
            printer,
            SymbolRefAttr(self.get("sym_name")),
            "(",
            ([self.get("value")] if self.get("value") is not None else []),
        )
        printer.print_string(")")
        self.print_others(printer, "sym_name", "global_type", "linkage", "constant", "value", *_DEFAULTS)
        write(printer, " : ", self.get("global_type"))

    def verify_(self) -> None:
        self.verify_symbol()
        value, kind = self.get("value"), self.get("global_type")
        if self.regions[0].blocks:
            raise VerifyException("a region cannot give its value; use an attribute")
        if isinstance(value, StringAttr):
            fits = kind == _type_of(value)
        else:
            fits = kind is not None and (value is None or llvm_ops.suits(value, kind))
        if not fits or not isinstance(self.get("addr_space"), IntegerAttr | None):
            raise VerifyException("its value does not suit its type")


class CallOp(Op):
    name = "llvm.call"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, callee = parser.pos, SymbolRefAttr(parser.parse_symbol_name())
        operands = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_unresolved_operand)
        attributes = parser.parse_optional_attr_dict()
        expect(parser, ":")
        kind = parser.parse_function_type()
        properties = {
            "callee": callee,
            "operandSegmentSizes": DenseArrayBase.from_list(i32, [len(operands), 0]),
            "op_bundle_sizes": DenseArrayBase.from_list(i32, []),
        }
        resolved = parser.resolve_operands(operands, kind.inputs.data, position)
        return cls.create(
            operands=resolved, result_types=kind.outputs.data, properties=properties, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        write(printer, " ", self.get("callee"), "(", [*self.operands], ")")
        self.print_others(printer, "callee", *_DEFAULTS)
        printer.print_string(" : ")
        printer.print_operation_type(self)

    def verify_(self) -> None:
        name = self.get("callee")
        callee = SymbolTable.lookup_symbol(self, name) if isinstance(name, SymbolRefAttr) else None
        if not isinstance(callee, FuncOp) or (callee.inputs, callee.outputs) != (self.operand_types, self.result_types):
            raise VerifyException("there is no 'llvm.func' of this name and type")


class ReturnOp(Terminator):
    name = "llvm.return"

    def verify_(self) -> None:
        if not isinstance(function := self.parent_op(), FuncOp) or function.outputs != self.operand_types:
            raise VerifyException("it must return what its 'llvm.func' does")


class UnreachableOp(Terminator):
    name = "llvm.unreachable"


class _Branch(Op):
    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands: list[Any] = [parser.parse_operand(types.integer(1))] if cls is CondBranchOp else []
        counts, successors = [1], []
        for _ in range(len(operands) + 1):
            expect(parser, ("," if cls is CondBranchOp else ""))
            successors.append(parser.parse_successor())
            passed: Sequence[SSAValue] = []
            if parser.parse_optional_punctuation("("):
                passed = parse_typed_operands(parser)
                expect(parser, ")")
            operands += passed
            counts.append(len(passed))
        sizes = {"operandSegmentSizes": DenseArrayBase.from_list(i32, counts)} if cls is CondBranchOp else {}
        attributes = parser.parse_optional_attr_dict()
        return cls.create(operands=operands, successors=successors, properties=sizes, attributes=attributes)

    def print(self, printer: Printer) -> None:
        def edge(pair: tuple[Block, Sequence[SSAValue]]) -> None:
            printer.print_block_name(pair[0])
            if pair[1]:
                with printer.in_parens():
                    print_typed_operands(printer, pair[1])

        write(printer, " ", *((self.operands[0], ", ") if isinstance(self, CondBranchOp) else ()))
        printer.print_list(edges_of(self), edge)
        self.print_others(printer)

    def verify_(self) -> None:
        tests = (types.integer(1),) if isinstance(self, CondBranchOp) else ()
        wanted = (*tests, *(kind for block in self.successors for kind in block.arg_types))
        if len(self.successors) != len(tests) + 1 or self.operand_types != wanted:
            raise VerifyException("its operands do not suit the arguments of its successors")


class BranchOp(_Branch):
    name = "llvm.br"


class CondBranchOp(_Branch):
    name = "llvm.cond_br"


LLVM = Dialect(
    "llvm",
    [FuncOp, GlobalOp, CallOp, ReturnOp, UnreachableOp, BranchOp, CondBranchOp, *llvm_ops.OPS],
    [
        *(llvm.LLVMArrayType, llvm.LLVMFunctionType, llvm.LLVMPointerType, llvm.LLVMStructType, llvm.LLVMVoidType),
        *(Linkage, Convention, llvm_ops.Range),
        *(text_attribute(f"llvm.{name}") for name in ("fastmath", "overflow", "tailcallkind")),
    ],
)
