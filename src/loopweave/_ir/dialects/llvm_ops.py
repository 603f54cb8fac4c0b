"""The ops of the llvm dialect that compute, or touch memory. Its types are xDSL's."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from xdsl.dialects.builtin import (
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    SymbolRefAttr,
    VectorType,
    i32,
    i64,
)
from xdsl.dialects.llvm import GEP_USE_SSA_VAL, LLVMArrayType, LLVMPointerType, LLVMStructType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from loopweave._ir import types
from loopweave._ir.text.syntax import (
    Field,
    Op,
    define,
    expect,
    flag,
    licence,
    numbered,
    text_attribute,
    type_field,
    write,
)

Range = text_attribute("llvm.constant_range")
INTEGER_OPS = ("add", "sub", "mul", "sdiv", "udiv", "srem", "urem", "and", "or", "xor", "shl", "lshr", "ashr")
FLOAT_OPS = ("fadd", "fsub", "fmul", "fdiv", "frem")
# From and to: integers, floats or pointers, then `<` if it widens or `>` if it narrows.
CASTS = {
    "trunc": "ii>", "zext": "ii<", "sext": "ii<", "fptrunc": "ff>", "fpext": "ff<", "sitofp": "if", "uitofp": "if",
    "fptosi": "fi", "fptoui": "fi", "ptrtoint": "pi", "inttoptr": "ip", "addrspacecast": "pp", "bitcast": "",
}  # fmt: skip
# What each takes: that many floats or integers, all of its result's type.
INTRINSICS = {
    **dict.fromkeys(("fabs", "sqrt", "floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint", "exp2"), "f"),
    **dict.fromkeys(("maxnum", "minnum", "maximum", "minimum", "copysign"), "ff"),
    **dict.fromkeys(("fma", "fmuladd"), "fff"),
    **dict.fromkeys(("ctpop", "bitreverse"), "i"),
    **dict.fromkeys(("smax", "smin", "umax", "umin"), "ii"),
}
INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = (
    "_false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno", "_true"
)  # fmt: skip
ATOMICS = (
    "xchg", "add", "sub", "_and", "nand", "_or", "_xor", "max", "min", "umax", "umin", "fadd", "fsub", "fmax", "fmin"
)  # fmt: skip
ORDERINGS = ("", "", "monotonic", "", "acquire", "release", "acq_rel", "seq_cst")


def class_of(kind: Attribute) -> str:
    """`i`, `f` or `p` for integers, floats or pointers, also in a vector. Otherwise `?`."""
    element = kind.element_type if isinstance(kind, VectorType) else kind
    if isinstance(element, LLVMPointerType | IntegerType):
        return "i" if isinstance(element, IntegerType) else "p"
    return "f" if types.is_number(element) and types.is_float(element) else "?"


def member_of(kind: Any, position: Sequence[int | None]) -> Attribute:
    """The type inside an aggregate. None is an index that is not constant."""
    for index in position:
        if isinstance(kind, LLVMStructType) and index is not None and 0 <= index < len(kind.types):
            kind = kind.types.data[index]
        elif isinstance(kind, LLVMArrayType):
            kind = kind.type
        else:
            raise VerifyException(f"{kind} has no member {'that a value can index' if index is None else index}")
    return kind  # type: ignore[no-any-return]


def _takes(*classes: str) -> Callable[[Op], bool]:
    """A check of the first operands, each against the classes that it may have."""
    return lambda op: all(class_of(kind) in allowed for kind, allowed in zip(op.operand_types, classes))


def _is_valid_cast(op: Op) -> bool:
    source, result = op.operands[0].type, op.results[0].type
    rule, classes = CASTS[op.name.removeprefix("llvm.")], class_of(source) + class_of(result)
    if "p" in classes or "?" in classes:
        is_same_space = source == result
        return types.lanes_of(source) == types.lanes_of(result) and (
            classes == rule and not is_same_space if rule else classes == "pp" and is_same_space
        )
    if not rule:
        return len({types.bits_of(kind) * (types.lanes_of(kind) or 1) for kind in (source, result)}) == 1
    growth = types.bits_of(result) - types.bits_of(source)
    classes += "<" if growth > 0 else ">" if growth < 0 else "="
    return classes.startswith(rule) and types.lanes_of(source) == types.lanes_of(result)


def suits(value: Attribute, kind: Attribute) -> bool:
    """Whether an attribute can be a constant of an LLVM type."""
    if isinstance(value, DenseIntOrFPElementsAttr):
        count = 1
        while isinstance(kind, LLVMArrayType):
            count, kind = count * kind.size.data, kind.type
        return value.get_element_type() == types.element_of(kind) and len(value) == count * (types.lanes_of(kind) or 1)
    return not types.lanes_of(kind) and isinstance(value, {"i": IntegerAttr, "f": FloatAttr}.get(class_of(kind), ()))


def _list_field(name: str, element: IntegerType) -> Field:
    def parse(parser: Parser) -> Attribute:
        numbers = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parser.parse_integer)
        return DenseArrayBase.from_list(element, numbers)

    return Field(name, parse, lambda a: list(a.get_values()), lambda a: isinstance(a, DenseArrayBase) and len(a) > 0)


def _member(known: Mapping[str, Any]) -> Attribute:
    kind = known["A"]
    for index in known["position"].get_values():
        if isinstance(kind, LLVMArrayType) and not 0 <= index < kind.size.data:
            raise VerifyException(f"{kind} has no member {index}")
        kind = member_of(kind, [index])
    return kind  # type: ignore[no-any-return]


def _mask(known: Mapping[str, Any]) -> Attribute:
    return types.vector(types.integer(1), types.lanes_of(known["A"]))


def _lane(known: Mapping[str, Any]) -> Attribute:
    if not isinstance(known["A"], VectorType):
        raise VerifyException("it needs a vector")
    return types.element_of(known["A"])


def _parse_scope(parser: Parser) -> None:
    """A narrower scope is dropped, which only makes the op stronger."""
    if parser.parse_optional_keyword("syncscope"):
        with parser.in_parens():
            parser.parse_str_literal()


class GetElementPointerOp(Op):
    name = "llvm.getelementptr"

    @property
    def indices(self) -> list[SSAValue | int]:
        dynamic = iter(self.operands[1:])
        return [next(dynamic) if n == GEP_USE_SSA_VAL else n for n in self.get("rawConstantIndices").get_values()]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def index() -> int:
            if (operand := parser.parse_optional_unresolved_operand()) is None:
                return parser.parse_integer()
            operands.append(operand)
            return GEP_USE_SSA_VAL

        licence("inbounds", "nusw", "nuw").parse(parser)
        position, operands = parser.pos, [parser.parse_unresolved_operand()]
        indices = DenseArrayBase.from_list(i32, parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, index))
        attributes = parser.parse_optional_attr_dict()
        expect(parser, ":")
        kind = parser.parse_function_type()
        expect(parser, ",")
        return cls.create(
            operands=parser.resolve_operands(operands, kind.inputs.data, position),
            result_types=kind.outputs.data,
            properties={"rawConstantIndices": indices, "elem_type": parser.parse_type()},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        write(printer, " ", self.operands[0], "[", [str(n) if isinstance(n, int) else n for n in self.indices], "] : ")
        printer.print_operation_type(self)
        write(printer, ", ", self.get("elem_type"))

    def verify_(self) -> None:
        base, *dynamic = self.operand_types
        is_indexed = all(isinstance(kind, IntegerType) for kind in dynamic) and self.get("elem_type") is not None
        if not isinstance(base, LLVMPointerType) or self.result_types != (base,) or not is_indexed:
            raise VerifyException("it takes a pointer and integers, and gives a pointer of the same type")
        member_of(self.get("elem_type"), [n if isinstance(n, int) else None for n in self.indices[1:]])


_POSITION, _VOLATILE = _list_field("position", i64), flag("volatile_", "volatile")
_BEFORE, _AFTER = licence("exact", "disjoint", "nneg"), licence("overflow")
_VALUE = Field("value", Parser.parse_attribute, str, lambda value: value is not None)
_SYMBOL = Field("global_name", Parser.parse_attribute, str, lambda name: isinstance(name, SymbolRefAttr))
_SCOPE = Field("", _parse_scope, str)


def _intrinsic(name: str, classes: str) -> type[Op]:
    def check(op: Op) -> bool:
        return len(op.results) == 1 and op.operand_types == op.result_types * len(classes) and _takes(*classes)(op)  # type: ignore[operator]

    return define(f"llvm.intr.{name}", ["( %* ) {} : F"], None, check)


OPS: tuple[type[Operation], ...] = (
    *(define(f"llvm.{n}", [_BEFORE, "% , %", _AFTER, "{} : A"], "A A -> A", _takes("i")) for n in INTEGER_OPS),
    *(define(f"llvm.{n}", ["% , % {} : A"], "A A -> A", _takes("f")) for n in FLOAT_OPS),
    *(define(f"llvm.{n}", [_BEFORE, "%", _AFTER, "{} : A to B"], "A -> B", _is_valid_cast) for n in CASTS),
    *(_intrinsic(*item) for item in INTRINSICS.items()),
    *(define(f"llvm.mlir.{name}", ["{} : A"], "-> A") for name in ("undef", "poison", "zero")),
    *(
        define(name, [numbered("predicate", words, quoted=True), "% , % {} : A"], "A A -> m", _takes(takes), m=_mask)
        for name, words, takes in (("llvm.icmp", INTEGER_PREDICATES, "ip"), ("llvm.fcmp", FLOAT_PREDICATES, "f"))
    ),
    define("llvm.fneg", ["% {} : A"], "A -> A", _takes("f")),
    define("llvm.freeze", ["% {} : A"], "A -> A"),
    define(
        "llvm.select",
        ["% , % , % {} : B , A"],
        "B A A -> A",
        lambda op: op.operands[0].type in (types.integer(1), _mask({"A": op.results[0].type})),
    ),
    define(
        "llvm.mlir.constant", ["(", _VALUE, ") {} : A"], "-> A", lambda op: suits(op.get("value"), op.results[0].type)
    ),
    define("llvm.mlir.addressof", [_SYMBOL, "{} : A"], "-> A", lambda op: class_of(op.results[0].type) == "p"),
    define("llvm.load", [_VOLATILE, "%", licence("invariant"), "{} : A -> B"], "A -> B", _takes("p")),
    define("llvm.store", [_VOLATILE, "% , % {} : A , B"], "A B ->", _takes("ifp?", "p")),
    define(
        "llvm.alloca",
        ["% x", type_field("elem_type"), "{} : F"],
        None,
        lambda op: [*map(class_of, (*op.operand_types, *op.result_types))] == ["i", "p"],
    ),
    define(
        "llvm.atomicrmw",
        [_VOLATILE, numbered("bin_op", ATOMICS), "% , %", _SCOPE, numbered("ordering", ORDERINGS), "{} : B , A"],
        "B A -> A",
        lambda op: _takes("p", {"x": "if", "f": "f"}.get(ATOMICS[op.get("bin_op").value.data][0], "i"))(op),
    ),
    define("llvm.extractvalue", ["%", _POSITION, "{} : A"], "A -> m", m=_member),
    define("llvm.insertvalue", ["%1 , %0", _POSITION, "{} : A"], "A m -> A", m=_member),
    define("llvm.extractelement", ["% [ % : B ] {} : A"], "A B -> e", _takes("ifp", "i"), e=_lane),
    define("llvm.insertelement", ["%1 , %0 [ %2 : B ] {} : A"], "A e B -> A", _takes("ifp", "ifp", "i"), e=_lane),
    define(
        "llvm.shufflevector",
        ["% , %", _list_field("mask", i32), "{} : A"],
        "A A -> v",
        lambda op: all(-1 <= n < 2 * (types.lanes_of(op.operands[0].type) or 0) for n in op.get("mask").get_values()),
        v=lambda known: types.vector(_lane(known), len(known["mask"])),
    ),
    GetElementPointerOp,
)
