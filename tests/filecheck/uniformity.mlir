// RUN: --print-uniformity

func.func private @unknown() -> index
func.func private @"_Z22__spirv_UConvert_Rlongi"(index) -> index

func.func @sources(%m: memref<?xindex>, %callee: () -> index) {
  // expected-remark@-1 {{%m is uniform}}
  // expected-remark@-2 {{%callee is uniform}}
  %block = gpu.block_id x // expected-remark {{%block is uniform}}
  %y = gpu.thread_id y // expected-remark {{%y varies: Expression depends on thread_id y.}}
  %group = gpu.subgroup_id : index // expected-remark {{%group is uniform within a subgroup}}
  %shared = memref.load %m[%block] : memref<?xindex> // expected-remark-re {{%shared is uniform{{$}}}}
  %apart = memref.load %m[%y] : memref<?xindex> // expected-remark {{%apart varies}}
  %own = memref.alloca() : memref<index> // expected-remark {{%own varies}}
  %kept = memref.load %own[] : memref<index> // expected-remark {{%kept varies: Expression depends on memory that is private}}
  %r = func.call @unknown() : () -> index // expected-remark {{isn't a known uniform function: 'unknown'.}}
  %i = func.call_indirect %callee() : () -> index // expected-remark {{%i varies: Expression depends on the result of an indirect call}}
  %same = func.call @"_Z22__spirv_UConvert_Rlongi"(%block) : (index) -> index // expected-remark {{%same is uniform}}
  %other = func.call @"_Z22__spirv_UConvert_Rlongi"(%y) : (index) -> index // expected-remark {{%other varies}}
  return
}

// -----

// expected-remark@+1 {{%x varies}}
func.func private @identity(%x: index) -> index {
  return %x : index
}

func.func @each_call_has_its_own_result() {
  %block = gpu.block_id x // expected-remark {{%block is uniform}}
  %lane = gpu.lane_id // expected-remark {{%lane varies}}
  %a = func.call @identity(%block) : (index) -> index // expected-remark {{%a is uniform}}
  %b = func.call @identity(%lane) : (index) -> index // expected-remark {{%b varies: Expression depends on lane_id.}}
  return
}
