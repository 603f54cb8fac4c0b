"""`--transform-unmasked` checks the functions that ignore the execution mask, and `--inline-unmasked` inlines them."""

from __future__ import annotations

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.traits import SymbolTable

from loopweave._analysis.effects import callee_of
from loopweave._analysis.gpu.call_walk import enclosing_unmasked, roots_of, traced_error, walk_calls
from loopweave._analysis.gpu.uniformity import Level, Uniformity
from loopweave._ir.build.copier import erase
from loopweave._ir.diagnostics import error_at
from loopweave._ir.dialects import gpu, simt
from loopweave._ir.nesting import all_of, functions_in, symbols_used_by
from loopweave._passes.gpu.convergence import refuse_recursion
from loopweave._passes.inline import inline_calls


def _unmasked_functions(module: ModuleOp) -> list[func.FuncOp]:
    """It refuses those that cannot be inlined."""
    functions = [function for function in all_of(func.FuncOp, module) if simt.is_unmasked(function)]
    for function in functions:
        refuse_recursion(function, f"the unmasked function '{function.sym_name.data}' cannot be recursive")
    for op in module.walk() if functions else ():
        for name in symbols_used_by(op) if not isinstance(op, func.CallOp) else ():
            if isinstance(found := SymbolTable.lookup_symbol(op, name), func.FuncOp) and found in functions:
                message = f"the address of the unmasked function '{name}' cannot be taken: it may only be called"
                raise error_at(op, message, (found, "it is defined here"))
    return functions


def transform_unmasked(module: ModuleOp) -> None:
    """It keeps other inliners away from them, since those would drop the attribute that gives them their meaning."""
    if not (functions := _unmasked_functions(module)):
        return
    for context in (context for root in roots_of(module, Uniformity()) for context in walk_calls(root)):
        for op, choice in context.run.choices.items() if (function := enclosing_unmasked(context)) else ():
            if choice.level == Level.LANE and function is not None:
                links, name = context.explain(choice), function.sym_name.data
                message = f"Detected non-uniform control flow inside unmasked function '{name}': '{links[-1].note}'"
                raise traced_error(op, message, links)
    for op in (*functions, *(call for call in all_of(func.CallOp, module) if callee_of(call) in functions)):
        op.attributes.pop("always_inline", None)
        op.attributes["no_inline"] = UnitAttr()


def inline_unmasked(module: ModuleOp) -> None:
    functions = _unmasked_functions(module)
    for function in functions_in(module) if functions else ():
        if not simt.is_unmasked(function) or gpu.is_kernel(function):
            inline_calls(function, simt.is_unmasked)
    for function in functions:
        if not gpu.is_kernel(function):
            erase(function)
    if any(op.name == simt.BEGIN for op in module.walk()):
        module.attributes[simt.HAS_REGIONS] = UnitAttr()
