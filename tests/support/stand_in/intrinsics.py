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
declare void @sim_barrier() declare void @sim_exit() declare void @sim_mma(ptr)
declare i64 @sim_shuffle(i32, i32, i32, i32) declare i32 @sim_ballot(i32, i32) declare i32 @sim_round_to_tf32(i32)
declare ptr @memset(ptr, i32, i64)
"""


def body_of(name, result, kinds):
    """It finds its arguments in %a0, %a1 and so on, and leaves any result in %r."""
    match name.split("."):
        case ["read", "ptx", "sreg", register, axis]:
            return f"%r = call i32 @sim_{register}(i32 {'xyz'.index(axis)})"
        case ["read", "ptx", "sreg", register]:
            return f"%r = call i32 @sim_{register}()"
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
        case ["mma", "m16n8k8", "row", "col", "tf32"]:
            stores = (
                f"%p{n} = getelementptr i32, ptr %words, i32 {n} \n store {kind} %a{n}, ptr %p{n}"
                for n, kind in enumerate(kinds)
            )
            lines = ["%words = alloca [10 x i32]", *stores, "call void @sim_mma(ptr %words)"]
            return "\n".join([*lines, f"%r = load {result}, ptr %p6"])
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
            f"call ptr @memset(ptr addrspacecast (ptr addrspace(3) {symbol} to ptr), i32 255, "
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
