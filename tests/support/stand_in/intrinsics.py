"""Turns NVVM IR into host IR by giving its intrinsics bodies. The kernels' own instructions stay as they are."""

import re

POINTER_BYTES = 8
DYNAMIC_SHARED_BYTES = 163 << 10
SHUFFLE_MODES = ["up", "down", "bfly", "idx"]
VOTES = {
    "ballot": "%r = add i32 %yes, 0",
    "any": "%r = icmp ne i32 %yes, 0",
    "all": "%r = icmp eq i32 %no, 0",
    "uni": "%fewer = call i32 @llvm.umin.i32(i32 %yes, i32 %no) \n %r = icmp eq i32 %fewer, 0",
}
DECLARATIONS = """
declare i32 @sim_tid(i32) declare i32 @sim_ntid(i32) declare i32 @sim_ctaid(i32) declare i32 @sim_nctaid(i32)
declare i32 @sim_laneid() declare i32 @sim_warpsize() declare i32 @sim_dynamic_smem_size()
declare void @sim_barrier() declare void @sim_exit() declare i64 @sim_globaltimer()
declare i64 @sim_shuffle(i32, i32, i32, i32) declare i32 @sim_ballot(i32, i32) declare i32 @sim_round_to_tf32(i32)
declare <4 x float> @sim_mma(i32, i32, <4 x i32>, <4 x i32>, <4 x float>)
declare <4 x i32> @sim_load_matrices(ptr addrspace(3), i32, i32) declare void @sim_declare_shared(ptr, i64)
declare void @sim_start_copy(ptr addrspace(3), ptr addrspace(1), i32, i32)
declare void @sim_commit_copies() declare void @sim_wait_for_copies(i32)
"""


def gathered(name, element, values):
    """Lines that make a vector of four from up to four typed values."""
    lines, vector = [], "zeroinitializer"
    for n, value in enumerate(values):
        lines.append(f"{name}.e{n} = bitcast {value} to {element}")
        lines.append(f"{name}.v{n} = insertelement <4 x {element}> {vector}, {element} {name}.e{n}, i32 {n}")
        vector = f"{name}.v{n}"
    return [*lines, f"{name} = freeze <4 x {element}> {vector}"]


def scattered(result, element, count):
    """Lines that make %r from the vector %all."""
    if count == 1:
        return [f"%r = extractelement <4 x {element}> %all, i32 0"]
    lines, struct = [], "poison"
    for n in range(count):
        lines.append(f"%e{n} = extractelement <4 x {element}> %all, i32 {n}")
        lines.append(f"%s{n} = insertvalue {result} {struct}, {element} %e{n}, {n}")
        struct = f"%s{n}"
    return [*lines, f"%r = freeze {result} {struct}"]


def body_of(name, result, kinds):
    """It finds its arguments in %a0, %a1 and so on, and leaves any result in %r."""
    match name.split("."):
        case ["read", "ptx", "sreg", register, axis]:
            return f"%r = call i32 @sim_{register}(i32 {'xyz'.index(axis)})"
        case ["read", "ptx", "sreg", register]:
            return f"%r = call {result} @sim_{register}()"
        case ["barrier", *_] | ["exit"]:
            return f"call void @sim_{name.split('.')[0]}()"
        case ["f2tf32", "rna"]:
            return "%bits = bitcast float %a0 to i32 \n %r = call i32 @sim_round_to_tf32(i32 %bits)"
        case ["vote", how, "sync"]:
            return f"""%p = zext i1 %a1 to i32 \n %q = xor i32 %p, 1
                %yes = call i32 @sim_ballot(i32 %a0, i32 %p) \n %no = call i32 @sim_ballot(i32 %a0, i32 %q)
                {VOTES[how]}"""
        case ["shfl", "sync", mode, kind]:
            moved = f"""%sent = bitcast {kinds[1]} %a1 to i32
                %both = call i64 @sim_shuffle(i32 {SHUFFLE_MODES.index(mode)}, i32 %sent, i32 %a2, i32 %a3)
                %got = trunc i64 %both to i32
                {"%value" if kind.endswith("p") else "%r"} = bitcast i32 %got to {kinds[1]}"""
            paired = f"""%valid = icmp ugt i64 %both, 4294967295
                %first = insertvalue {result} poison, {kinds[1]} %value, 0
                %r = insertvalue {result} %first, i1 %valid, 1"""
            return f"{moved} \n {paired * kind.endswith('p')}"
        case ["mma", "m16n8k8" | "m16n8k16" as shape, "row", "col", "tf32" | "f32" | "bf16" as kind, *_]:
            values, count = [f"{own} %a{n}" for n, own in enumerate(kinds)], (len(kinds) - 4) // 3
            lines = [*gathered("%x", "i32", values[: 2 * count]), *gathered("%y", "i32", values[2 * count : -4])]
            settings = f"i32 {['tf32', 'f32', 'bf16'].index(kind)}, i32 {shape.partition('k')[2]}"
            call = f"%all = call <4 x float> @sim_mma({settings}, <4 x i32> %x, <4 x i32> %y, <4 x float> %z)"
            return "\n".join([*lines, *gathered("%z", "float", values[-4:]), call, *scattered(result, "float", 4)])
        case ["ldmatrix", "sync", "aligned", "m8n8", count, *rest]:
            settings = f"i32 {count[1]}, i32 {int('trans' in rest)}"
            call = f"%all = call <4 x i32> @sim_load_matrices(ptr addrspace(3) %a0, {settings})"
            return "\n".join([call, *scattered(result, "i32", int(count[1]))])
        case ["cp", "async", _, "shared", "global", size, *has_size]:
            sizes = f"i32 {size}, i32 {'%a2' if has_size else size}"
            return f"call void @sim_start_copy(ptr addrspace(3) %a0, ptr addrspace(1) %a1, {sizes})"
        case ["cp", "async", "commit", "group"]:
            return "call void @sim_commit_copies()"
        case ["cp", "async", "wait", "group"]:
            return "call void @sim_wait_for_copies(i32 %a0)"
    raise NotImplementedError(f"the stand-in lacks llvm.nvvm.{name}")


def define_intrinsic(match):
    result, name, kinds = match[1], match[2], [kind for kind in match[3].split(", ") if kind]
    parameters = ", ".join(f"{kind} %a{n}" for n, kind in enumerate(kinds))
    ending = "ret void" if result == "void" else f"ret {result} %r"
    return f"define internal {result} @nvvm.{name}({parameters}) {{\n{body_of(name, result, kinds)}\n{ending}\n}}"


def bytes_of(kind):
    if lanes := re.fullmatch(r"<(\d+) x (\w+)>", kind):
        return int(lanes[1]) * bytes_of(lanes[2])
    return {"ptr": POINTER_BYTES, "half": 2, "float": 4, "double": 8}.get(kind) or (int(kind[1:]) + 7) // 8


def for_host(nvvm):
    """For each annotated kernel K it adds `@describe.K`, the driver's `CUfunc_st`."""
    kernels = re.findall(r'!\{ptr @([\w$]+), !"kernel", i32 1\}', nvvm)
    text = re.sub(r"^(target triple|!nvvm.annotations).*", "", nvvm, flags=re.M).replace("@llvm.nvvm.", "@nvvm.")
    text = re.sub(r"^declare (.*) @nvvm\.([\w.]+)\((.*)\)$", define_intrinsic, text, flags=re.M)
    dynamic = rf"\1 = addrspace(3) global [{DYNAMIC_SHARED_BYTES} x i8] undef"
    text = re.sub(r"(@\w+) = external addrspace\(3\) global \[0 x i8\]", dynamic, text)
    shared = dict(re.findall(r"^(@\S+) = .*addrspace\(3\) global (\[.*\]|\w+) undef", text, flags=re.M))
    parts = [text.replace("ptx_kernel ", ""), DECLARATIONS]
    for name in kernels:
        signature, marks, body = re.search(
            rf"ptx_kernel void @{re.escape(name)}\((.*)\)(.*)\n(?s:(.*?))\n}}", text
        ).groups()
        kinds = [re.match(r"<[^>]*>|\w+", parameter)[0] for parameter in signature.split(", ") if parameter]
        loads = (
            f"%p{n} = getelementptr ptr, ptr %all, i32 {n} \n"
            f"%q{n} = load ptr, ptr %p{n} \n %a{n} = load {kind}, ptr %q{n}"
            for n, kind in enumerate(kinds)
        )
        arguments = ", ".join(f"{kind} %a{n}" for n, kind in enumerate(kinds))
        fills = (
            f"call void @sim_declare_shared(ptr addrspacecast (ptr addrspace(3) {symbol} to ptr), "
            f"i64 ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64))"
            for symbol, kind in shared.items()
            if f"{symbol} " in body or re.search(r"call .*@(?!llvm|nvvm)", body)
        )
        limit = re.search(r'maxntid"="(\d+),(\d+),(\d+)', marks)
        threads = int(limit[1]) * int(limit[2]) * int(limit[3]) if limit else 1024
        sizes = (re.fullmatch(r"\[(\d+) x i8\]", kind) for symbol, kind in shared.items() if f"{symbol} " in body)
        static = sum(int(size[1]) for size in sizes if size and int(size[1]) != DYNAMIC_SHARED_BYTES)
        numbers = [threads, static, 0, len(kinds), *map(bytes_of, kinds)]
        parts += [
            f"define void @start.{name}(ptr %all) {{", *loads, f"call void @{name}({arguments})", "ret void }",
            f"define void @poison.{name}() {{", *fills, "ret void }",
            f"@describe.{name} = global {{ptr, ptr{', i32' * len(numbers)}}} "
            f"{{ptr @start.{name}, ptr @poison.{name}{''.join(f', i32 {number}' for number in numbers)}}}",
        ]  # fmt: skip
    return "\n".join(parts)
