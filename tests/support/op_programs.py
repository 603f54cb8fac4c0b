"""Programs that between them use every op of arith, math, memref, scf and affine that can be compiled.

Each is the body of `@f(%x, %y, %out)`: two vectors of 16 elements, and a matrix with a row of 16 for each result.
"""

from dataclasses import dataclass

import numpy as np

DTYPES = {"i8": np.int8, "i32": np.int32, "i64": np.int64, "index": np.int64, "f32": np.float32, "f64": np.float64}


@dataclass(frozen=True)
class Program:
    kind: str
    rows: int
    body: str
    globals: str = ""

    def text(self, *, as_entry):
        vector, matrix = f"memref<16x{self.kind}>", f"memref<{self.rows}x16x{self.kind}>"
        constants = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(17))
        body = self.body.replace("$V", vector).replace("$M", matrix).replace("$T", self.kind)
        start = f"{self.globals}\nfunc.func @f(%x: {vector}, %y: {vector}, %out: {matrix})"
        if not as_entry:
            return f"{start} {{ {constants}\n{body}\nreturn }}"
        entry = '"krnl.entry_point"() {func = @f, numInputs = 3 : i32, numOutputs = 1 : i32} : () -> ()'
        return f"{start} -> {matrix} {{ {constants}\n{body}\nreturn %out : {matrix} }}\n{entry}"

    def inputs(self):
        dtype, generator = DTYPES[self.kind], np.random.default_rng(1)
        if self.kind[0] == "f":
            x, y = generator.uniform(0.1, 0.9, (2, 16))
            x[:6], y[:6] = [np.nan, np.inf, 0, -0.75, 1e-42, 2.5], [1, -2, 3, np.nan, 0.5, -0.5]
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            x, y = generator.integers(low, high, (2, 16)) | 1
            x[:9], y[:9] = [0, 1, -1, low, high, -7, 7, -1, low], [3, -1, -1, low, high, 2, -2, -3, 3]
        return [x.astype(dtype), y.astype(dtype), np.zeros((self.rows, 16), dtype)]


def elementwise(kind, lines):
    """Each line computes `%r` from the elements `%a` and `%b`. Its names are made its own."""
    body = ["affine.for %i = 0 to 16 { %a = affine.load %x[%i] : $V  %b = affine.load %y[%i] : $V"]
    for row, line in enumerate(lines):
        for name in "rpqs":
            line = line.replace(f"%{name}", f"%{name}{row}")
        body.append(f"{line}  affine.store %r{row}, %out[{row}, %i] : $M")
    return Program(kind, len(lines), "\n".join([*body, "}"]))


def _integer_lines(kind):
    binary = (
        "addi subi muli divui divsi floordivsi ceildivsi ceildivui remui remsi minsi maxsi minui maxui andi ori xori"
    )
    seven = "%p = arith.constant 7 : $T  %q = arith.andi %b, %p : $T"
    lines = [
        *(f"%r = arith.{name} %a, %b : $T" for name in binary.split()),
        *(f"{seven}  %r = arith.{name} %a, %q : $T" for name in ("shli", "shrui", "shrsi")),
        *(f"{names} = arith.mul{s}i_extended %a, %b : $T" for s in "su" for names in ("%r, %p", "%p, %r")),
        "%p = arith.cmpi ult, %a, %b : $T  %r = arith.select %p, %a, %b : $T",
    ]
    if kind == "index":
        return [*lines, "%p = arith.index_cast %a : index to i8  %r = arith.index_castui %p : i8 to index"]
    return [
        *lines,
        *(f"%r = math.{name} %a : $T" for name in ("absi", "ctlz", "cttz", "ctpop")),
        "%r, %p = arith.addui_extended %a, %b : $T, i1",
        "%q, %p = arith.addui_extended %a, %b : $T, i1  %r = arith.extui %p : i1 to $T",
        "%p = arith.trunci %a : $T to i1  %r = arith.extsi %p : i1 to $T",
        "%r = math.ipowi %a, %b : $T",
        "%p = arith.constant 5 : $T  %r = math.ipowi %a, %p : $T",
    ]


def _float_lines(kind):
    unary = """absf acos asin asinh atan atanh cbrt ceil cos cosh erf exp exp2 expm1 floor log log10 log1p log2 round
        roundeven rsqrt sin sinh sqrt tan tanh trunc acosh"""
    binary = "addf subf mulf divf remf minimumf maximumf minnumf maxnumf"
    bits, power = f"i{kind[1:]}", "%p = arith.index_cast %i : index to i32  %q = arith.constant 8 : i32"
    return [
        *(f"%r = math.{name} %a : $T" for name in unary.split()),
        *(f"%r = arith.{name} %a, %b : $T" for name in binary.split()),
        *(f"%r = math.{name} %a, %b : $T" for name in ("atan2", "copysign", "powf")),
        *(f"%p = math.is{n} %a : $T  %r = arith.uitofp %p : i1 to $T" for n in ("nan", "finite")),
        *(f"{names} = math.sincos %a : $T" for names in ("%r, %p", "%p, %r")),
        "%r = arith.negf %a : $T",
        "%r = math.fma %a, %b, %a : $T",
        f"{power}  %s = arith.subi %p, %q : i32  %r = math.fpowi %a, %s : $T, i32",
        "%p = arith.constant -3 : i32  %r = math.fpowi %a, %p : $T, i32",
        "%p = arith.cmpf ule, %a, %b : $T  %r = arith.select %p, %a, %b : $T",
        "%p = arith.truncf %a : $T to f16  %r = arith.extf %p : f16 to $T",
        f"%p = arith.bitcast %b : $T to {bits}  %r = arith.sitofp %p : {bits} to $T",
        *(
            f"%p = arith.constant 9.5 : $T  %q = arith.maxnumf %b, %p : $T  %s = arith.fpto{s}i %q : $T to i32"
            f"  %r = arith.{s}itofp %s : i32 to $T"
            for s in "su"
        ),
    ]


def reductions(kind, names):
    loops = [
        f"""affine.for %i = 0 to 16 {{
          %r = affine.parallel (%j, %k) = (6, max(0, %i - 9)) to (min(%i, 12), 4) step (2, 1) reduce ("{name}") -> $T {{
            %v = affine.load %y[%j + %k] : $V
            affine.yield %v : $T
          }}
          affine.store %r, %out[{row}, %i] : $M
        }}"""
        for row, name in enumerate(names.split())
    ]
    return Program(kind, len(loops), "\n".join(loops))


CONTROL = """
scf.parallel (%i) = (%c0) to (%c16) step (%c1) {
  %a = memref.load %x[%i] : $V
  %total:2 = scf.parallel (%j, %k) = (%c1, %c0) to (%i, %c2) step (%c3, %c1) init (%a, %a) -> ($T, $T) {
    %at = arith.addi %j, %k : index
    %v = memref.load %y[%at] : $V
    scf.reduce(%v, %v : $T, $T) {
      ^bb0(%l: $T, %r: $T): %s = arith.addi %l, %r : $T  scf.reduce.return %s : $T
    }, {
      ^bb0(%l: $T, %r: $T): %s = arith.maxsi %l, %r : $T  scf.reduce.return %s : $T
    }
  }
  memref.store %total#0, %out[%c0, %i] : $M
  memref.store %total#1, %out[%c1, %i] : $M
}
scf.forall (%row, %i) = (2, %c1) to (4, %c16) step (1, 3) {
  %a = memref.load %x[%i] : $V
  memref.store %a, %out[%row, %i] : $M
}
scf.forall (%i) in (16) {
  %a = memref.load %x[%i] : $V
  %r = scf.index_switch %i -> $T
  case 9 { %v = arith.addi %a, %a : $T  scf.yield %v : $T }
  case 2 { %v = memref.load %y[%i] : $V  scf.yield %v : $T }
  case 5 { %v = arith.constant 55 : $T  scf.yield %v : $T }
  default { scf.yield %a : $T }
  memref.store %r, %out[%c4, %i] : $M
}
scf.for %i = %c0 to %c16 step %c4 {
  %end = affine.min affine_map<(d) -> (d + 4, 15)>(%i)
  %start = affine.max affine_map<(d) -> (d, 1)>(%i)
  scf.for %j = %start to %end step %c1 {
    %before = affine.apply affine_map<(d) -> (d - 1)>(%j)
    %late = arith.cmpi sgt, %j, %c2 : index
    %early = arith.cmpi sle, %j, %c11 : index
    %both = arith.andi %late, %early : i1
    %r = scf.if %both -> $T { %v = memref.load %x[%before] : $V  scf.yield %v : $T }
         else { %v = memref.load %y[%j] : $V  scf.yield %v : $T }
    memref.store %r, %out[%c5, %j] : $M
  }
}
affine.parallel (%i) = (0) to (16) {
  %d:3 = affine.delinearize_index %i into (2, %c4, 2) : index, index, index
  %at = affine.linearize_index [%d#2, %d#0, %d#1] by (2, %c4) : index
  %r = scf.execute_region -> $T { %v = memref.load %x[%at] : $V  scf.yield %v : $T }
  affine.store %r, %out[6, %i] : $M
  %steps = scf.while (%k = %i) : (index) -> index {
    %more = arith.cmpi ugt, %k, %c4 : index
    scf.condition(%more) %k : index
  } do { ^bb0(%k: index): %next = arith.subi %k, %c3 : index  scf.yield %next : index }
  %v = memref.load %y[%steps] : $V
  affine.if affine_set<(d) : (d mod 3 == 0)>(%i) { affine.store %v, %out[7, %i] : $M }
}
%lanes = affine.vector_load %x[3] : $V, vector<4x$T>
%other = affine.vector_load %y[3] : $V, vector<4x$T>
%low, %high = arith.mulsi_extended %lanes, %other : vector<4x$T>
%power = math.ipowi %lanes, %other : vector<4x$T>
affine.vector_store %high, %out[8, 0] : $M, vector<4x$T>
affine.vector_store %power, %out[8, 4] : $M, vector<4x$T>
"""
MEMORY = """
affine.for %i = 0 to 16 { %v = affine.load %y[15 - %i] : $V  affine.store %v, %out[6, %i] : $M }
%table = memref.get_global @table : memref<4xi32>
%copy = memref.alloc() : $V
memref.copy %x, %copy : $V to $V
%aligned = memref.assume_alignment %copy, 4 : $V
%square = memref.expand_shape %aligned [[0, 1]] output_shape [4, 4] : $V into memref<4x4xi32>
%flat = memref.collapse_shape %square [[0, 1]] : memref<4x4xi32> into $V
%any = memref.cast %flat : $V to memref<?xi32>
%odd = memref.subview %y[1] [8] [2] : $V to memref<8xi32, strided<[2], offset: 1>>
%turned = memref.reinterpret_cast %y to offset: [0], sizes: [4, 4], strides: [1, 4]
  : $V to memref<4x4xi32, strided<[1, 4]>>
%sizes = memref.alloca() : memref<2xindex>
memref.store %c2, %sizes[%c0] : memref<2xindex>
memref.store %c8, %sizes[%c1] : memref<2xindex>
%halves = memref.reshape %x(%sizes) : ($V, memref<2xindex>) -> memref<2x8xi32>
%bytes = memref.alloc() : memref<64xi8>
%words = memref.view %bytes[%c0][] : memref<64xi8> to $V
%base, %offset, %size, %stride = memref.extract_strided_metadata %odd
  : memref<8xi32, strided<[2], offset: 1>> -> memref<i32>, index, index, index
%rank = memref.rank %square : memref<4x4xi32>
%address = memref.extract_aligned_pointer_as_index %y : $V -> index
%same = memref.extract_aligned_pointer_as_index %odd : memref<8xi32, strided<[2], offset: 1>> -> index
%gap = arith.subi %address, %same : index
scf.for %i = %c0 to %c16 step %c1 {
  %high = arith.divui %i, %c4 : index
  %low = arith.remui %i, %c4 : index
  %half = arith.divui %i, %c2 : index
  %bit = arith.remui %i, %c2 : index
  memref.prefetch %y[%i], read, locality<3>, data : $V
  %v0 = memref.load %square[%low, %high] : memref<4x4xi32>
  %v1 = memref.load %odd[%half] : memref<8xi32, strided<[2], offset: 1>>
  %v2 = memref.load %turned[%high, %low] : memref<4x4xi32, strided<[1, 4]>>
  %v3 = memref.load %halves[%bit, %half] : memref<2x8xi32>
  %v4 = memref.alloca_scope -> i32 {
    %t = memref.load %table[%low] : memref<4xi32>
    memref.store %t, %words[%i] : $V
    %old = memref.atomic_rmw addi %v0, %words[%i] : (i32, $V) -> i32
    %new = memref.load %words[%i] : $V
    memref.alloca_scope.return %new : i32
  }
  %extent = memref.dim %halves, %bit : memref<2x8xi32>
  %length = memref.dim %any, %c0 : memref<?xi32>
  %sum = affine.apply affine_map<(a, b)[c, d, e, f] -> (a + b * 10 + c * 200 + d * 1000 + e * 10000 + f)>
    (%extent, %length)[%offset, %stride, %rank, %gap]
  %v5 = arith.index_cast %sum : index to i32
  memref.store %v0, %out[%c0, %i] : $M  memref.store %v1, %out[%c1, %i] : $M  memref.store %v2, %out[%c2, %i] : $M
  memref.store %v3, %out[%c3, %i] : $M  memref.store %v4, %out[%c4, %i] : $M  memref.store %v5, %out[%c5, %i] : $M
}
memref.dealloc %copy : $V
"""

PROGRAMS = {
    **{kind: elementwise(kind, _integer_lines(kind)) for kind in ("i8", "i32", "i64", "index")},
    **{kind: elementwise(kind, _float_lines(kind)) for kind in ("f32", "f64")},
    "integer reductions": reductions("i32", "addi muli andi ori"),
    "float reductions": reductions("f32", "addf mulf maximumf minimumf"),
    "control": Program("i64", 9, CONTROL),
    "memory": Program(
        "i32", 7, MEMORY, 'memref.global "private" constant @table : memref<4xi32> = dense<[5, 6, 7, 8]>'
    ),
}
