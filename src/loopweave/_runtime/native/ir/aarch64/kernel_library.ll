; Made from processor.c, tensors.c, sharing.c, interface.c, kernel_interface.c by `make runtime`. Do not edit it.

%struct.lw_library = type { %struct.loopweave_signature, ptr, i64, i64, i64, ptr, i64, i64, ptr, i64, i64, ptr, [2 x i64], i64, ptr }
%struct.loopweave_signature = type { i64, ptr, i64, ptr, i64, ptr }
%struct.anon = type { i64, i64, i64, ptr, i64, ptr }
%struct.membership = type { i32, i32, i64, ptr }
%struct.lw_segment = type { ptr, i64, i32, [2 x %struct.anon.0] }
%struct.anon.0 = type { i64, i64 }
%struct.lw_note = type { %struct.anon.1, i32 }
%struct.anon.1 = type { i32, i32, i32, [12 x i8] }
%struct.lw_feature = type { ptr, i64, i64, i64, i64, i64 }
%struct.Dl_info = type { ptr, ptr, ptr, ptr }
%struct.file_footer = type { [2 x i64], [2 x i64], i64, i64, i64, [8 x i8] }
%struct.Elf64_Phdr = type { i32, i32, i64, i64, i64, i64, i64, i64 }
%struct.cpu_set_t = type { [16 x i64] }
%struct.lw_note_search = type { ptr, ptr, ptr }
%struct.__va_list = type { ptr, ptr, ptr, i32, i32 }
%struct.loopweave_port = type { ptr, i32, %struct.DLDataType, ptr, ptr }
%struct.DLDataType = type { i8, i8, i16 }
%struct.lw_input = type { ptr, ptr, ptr }
%struct.DLTensor = type { ptr, i32, i32, i32, %struct.DLDataType, ptr, ptr, i64 }
%struct.lw_guard = type { i64, ptr }
%struct.lw_kernel_result = type { i64, ptr, i64, i64 }
%struct.lw_packing = type { ptr, ptr, ptr, i64, i8 }
%struct.lw_kernel_argument = type { ptr, %struct.DLDataType, %struct.lw_parameter }
%struct.lw_parameter = type { i64, i64, i64, i64, i64 }

@lw_library = external constant %struct.lw_library, align 8
@on_load = internal global ptr @map_weights, section ".init_array", align 8
@on_unload = internal global ptr @unmap_weights, section ".fini_array", align 8
@.str = private unnamed_addr constant [32 x i8] c"the place for the model is null\00", align 1
@.str.1 = private unnamed_addr constant [29 x i8] c"threads must be from 0 to %d\00", align 1
@.str.2 = private unnamed_addr constant [3 x i8] c"%s\00", align 1
@.str.3 = private unnamed_addr constant [14 x i8] c"out of memory\00", align 1
@.str.4 = private unnamed_addr constant [29 x i8] c"the argument 'model' is null\00", align 1
@.str.5 = private unnamed_addr constant [30 x i8] c"the argument 'inputs' is null\00", align 1
@.str.6 = private unnamed_addr constant [31 x i8] c"the argument 'outputs' is null\00", align 1
@.str.7 = private unnamed_addr constant [69 x i8] c"this model was created before a fork; create another in this process\00", align 1
@lw_kernel = external local_unnamed_addr constant %struct.anon, align 8
@lw_membership = hidden global %struct.membership zeroinitializer, align 8
@problem = internal unnamed_addr global ptr null, align 8
@weights = internal global %struct.lw_segment zeroinitializer, align 8
@file_bytes = internal unnamed_addr global i64 0, align 8
@file = internal unnamed_addr global ptr null, align 8
@.str.8 = private unnamed_addr constant [36 x i8] c"the library cannot map its own file\00", align 1
@.str.10 = private unnamed_addr constant [49 x i8] c"the weights do not belong to this library's code\00", align 1
@lw_pool_note = external constant %struct.lw_note, align 4
@weight_segments.segments = internal constant [1 x ptr] [ptr @weights], align 8
@.str.11 = private unnamed_addr constant [11 x i8] c"%s, but %s\00", align 1
@.str.12 = private unnamed_addr constant [31 x i8] c"%s, but %s is both %ld and %ld\00", align 1
@.str.13 = private unnamed_addr constant [31 x i8] c"it is not in the host's memory\00", align 1
@.str.14 = private unnamed_addr constant [17 x i8] c"its rank differs\00", align 1
@.str.15 = private unnamed_addr constant [17 x i8] c"its type differs\00", align 1
@.str.16 = private unnamed_addr constant [18 x i8] c"its shape is null\00", align 1
@.str.17 = private unnamed_addr constant [15 x i8] c"a size differs\00", align 1
@.str.18 = private unnamed_addr constant [33 x i8] c"a size is negative, or too large\00", align 1
@.str.19 = private unnamed_addr constant [17 x i8] c"its data is null\00", align 1
@.str.20 = private unnamed_addr constant [36 x i8] c"its data is not aligned to its type\00", align 1
@.str.21 = private unnamed_addr constant [21 x i8] c"it is not contiguous\00", align 1
@.str.22 = private unnamed_addr constant [20 x i8] c"it overlaps another\00", align 1
@.str.23 = private unnamed_addr constant [44 x i8] c"it overlaps an input that it cannot replace\00", align 1
@.str.24 = private unnamed_addr constant [40 x i8] c"the buffer for output '%s' is wrong: %s\00", align 1
@.str.25 = private unnamed_addr constant [55 x i8] c"the buffer for output '%s' must have %ld along axis %d\00", align 1
@.str.26 = private unnamed_addr constant [30 x i8] c"out of memory for the outputs\00", align 1
@.str.27 = private unnamed_addr constant [11 x i8] c"it is null\00", align 1
@.str.28 = private unnamed_addr constant [55 x i8] c"a size is negative, or a size or a stride is too large\00", align 1
@.str.29 = private unnamed_addr constant [19 x i8] c"its strides differ\00", align 1
@.str.30 = private unnamed_addr constant [30 x i8] c"out of memory for the results\00", align 1
@llvm.compiler.used = appending global [2 x ptr] [ptr @on_load, ptr @on_unload], section "llvm.metadata"

define ptr @lw_missing_feature(i64 noundef %0, ptr noundef readonly captures(none) %1) local_unnamed_addr #0 {
  %3 = icmp sgt i64 %0, 0
  br i1 %3, label %7, label %20

4:
  %5 = add nuw nsw i64 %8, 1
  %6 = icmp eq i64 %5, %0
  br i1 %6, label %20, label %7, !llvm.loop !4

7:
  %8 = phi i64 [ %5, %4 ], [ 0, %2 ]
  %9 = getelementptr inbounds nuw %struct.lw_feature, ptr %1, i64 %8
  %10 = getelementptr inbounds nuw i8, ptr %9, i64 8
  %11 = load i64, ptr %10, align 8
  %12 = tail call i64 @getauxval(i64 noundef %11) #21
  %13 = getelementptr inbounds nuw i8, ptr %9, i64 32
  %14 = load i64, ptr %13, align 8
  %15 = shl nuw i64 1, %14
  %16 = and i64 %15, %12
  %17 = icmp eq i64 %16, 0
  br i1 %17, label %18, label %4

18:
  %19 = load ptr, ptr %9, align 8
  br label %20

20:
  %21 = phi ptr [ %19, %18 ], [ null, %2 ], [ null, %4 ]
  ret ptr %21
}

declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

define ptr @lw_check_processor() local_unnamed_addr #0 {
  %1 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 120), align 8
  %2 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 128), align 8
  %3 = tail call ptr @lw_missing_feature(i64 noundef %1, ptr noundef %2) #22
  ret ptr %3
}

define internal void @map_weights() #0 {
  %1 = alloca %struct.Dl_info, align 8
  %2 = alloca %struct.Dl_info, align 8
  %3 = alloca %struct.file_footer, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #23
  %4 = call i32 @dladdr(ptr noundef nonnull @weights, ptr noundef nonnull %2) #21
  %5 = icmp eq i32 %4, 0
  br i1 %5, label %15, label %6

6:
  %7 = load ptr, ptr %2, align 8
  %8 = call i32 (ptr, i32, ...) @open(ptr noundef %7, i32 noundef 524288) #21
  %9 = icmp slt i32 %8, 0
  br i1 %9, label %15, label %10

10:
  %11 = call i64 @lseek(i32 noundef %8, i64 noundef 0, i32 noundef 2) #21
  store i64 %11, ptr @file_bytes, align 8
  %12 = call ptr @mmap(ptr noundef null, i64 noundef %11, i32 noundef 1, i32 noundef 2, i32 noundef %8, i64 noundef 0) #21
  %13 = call i32 @close(i32 noundef %8) #21
  %14 = icmp eq ptr %12, inttoptr (i64 -1 to ptr)
  br i1 %14, label %15, label %16

15:
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #23
  store ptr null, ptr @file, align 8
  br label %92

16:
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #23
  store ptr %12, ptr @file, align 8
  %17 = icmp eq ptr %12, null
  br i1 %17, label %92, label %18

18:
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #23
  call void @llvm.lifetime.start.p0(ptr nonnull %1) #23
  %19 = call i32 @dladdr(ptr noundef nonnull @weights, ptr noundef nonnull %1) #21
  %20 = icmp eq i32 %19, 0
  br i1 %20, label %50, label %21

21:
  %22 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %23 = load ptr, ptr %22, align 8
  %24 = getelementptr inbounds nuw i8, ptr %23, i64 32
  %25 = load i64, ptr %24, align 8
  %26 = getelementptr inbounds nuw i8, ptr %23, i64 %25
  %27 = getelementptr inbounds nuw i8, ptr %23, i64 56
  %28 = load i16, ptr %27, align 8
  %29 = icmp eq i16 %28, 0
  br i1 %29, label %50, label %30

30:
  %31 = zext i16 %28 to i64
  br label %32

32:
  %33 = phi i64 [ %46, %45 ], [ 0, %30 ]
  %34 = phi i64 [ %47, %45 ], [ 0, %30 ]
  %35 = phi i64 [ %48, %45 ], [ 0, %30 ]
  %36 = getelementptr inbounds nuw %struct.Elf64_Phdr, ptr %26, i64 %35
  %37 = load i32, ptr %36, align 8
  %38 = icmp eq i32 %37, 1
  br i1 %38, label %39, label %45

39:
  %40 = getelementptr inbounds nuw i8, ptr %36, i64 8
  %41 = load i64, ptr %40, align 8
  %42 = getelementptr inbounds nuw i8, ptr %36, i64 32
  %43 = load i64, ptr %42, align 8
  %44 = add i64 %43, %41
  br label %45

45:
  %46 = phi i64 [ %41, %39 ], [ %33, %32 ]
  %47 = phi i64 [ %44, %39 ], [ %34, %32 ]
  %48 = add nuw nsw i64 %35, 1
  %49 = icmp eq i64 %48, %31
  br i1 %49, label %51, label %32, !llvm.loop !6

50:
  call void @llvm.lifetime.end.p0(ptr nonnull %1) #23
  br label %54

51:
  call void @llvm.lifetime.end.p0(ptr nonnull %1) #23
  %52 = load i64, ptr @file_bytes, align 8
  %53 = icmp ugt i64 %47, %52
  br i1 %53, label %59, label %54

54:
  %55 = phi i64 [ 0, %50 ], [ %47, %51 ]
  %56 = phi i64 [ 0, %50 ], [ %46, %51 ]
  %57 = sub i64 %55, %56
  %58 = icmp ult i64 %57, 64
  br i1 %58, label %59, label %61

59:
  %60 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 160), align 8
  br label %90

61:
  %62 = load ptr, ptr @file, align 8
  %63 = getelementptr inbounds nuw i8, ptr %62, i64 %55
  %64 = getelementptr inbounds i8, ptr %63, i64 -64
  call void @llvm.memcpy.p0.p0.i64(ptr noundef nonnull align 8 dereferenceable(64) %3, ptr noundef nonnull align 1 dereferenceable(64) %64, i64 64, i1 false)
  %65 = getelementptr inbounds nuw i8, ptr %3, i64 56
  %66 = load i64, ptr %65, align 8
  %67 = icmp eq i64 %66, 8530210732878294892
  br i1 %67, label %70, label %68

68:
  %69 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 160), align 8
  br label %90

70:
  %71 = call i32 @bcmp(ptr noundef nonnull dereferenceable(16) %3, ptr noundef nonnull dereferenceable(16) getelementptr inbounds nuw (i8, ptr @lw_library, i64 136), i64 16)
  %72 = icmp eq i32 %71, 0
  br i1 %72, label %73, label %90

73:
  %74 = getelementptr inbounds nuw i8, ptr %3, i64 48
  %75 = load i64, ptr %74, align 8
  %76 = load i64, ptr @lw_library, align 8
  %77 = icmp eq i64 %75, %76
  br i1 %77, label %78, label %90

78:
  %79 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 152), align 8
  %80 = icmp ugt i64 %79, %57
  br i1 %80, label %90, label %81

81:
  %82 = getelementptr inbounds nuw i8, ptr %3, i64 40
  %83 = load i64, ptr %82, align 8
  %84 = getelementptr inbounds nuw i8, ptr %3, i64 32
  %85 = load i64, ptr %84, align 8
  %86 = sub i64 %83, %85
  %87 = icmp eq i64 %86, %79
  br i1 %87, label %88, label %90

88:
  %89 = getelementptr inbounds nuw i8, ptr %62, i64 %56
  store ptr %89, ptr @weights, align 8
  store i64 %79, ptr getelementptr inbounds nuw (i8, ptr @weights, i64 8), align 8
  br label %90

90:
  %91 = phi ptr [ %60, %59 ], [ %69, %68 ], [ null, %88 ], [ @.str.10, %81 ], [ @.str.10, %70 ], [ @.str.10, %73 ], [ @.str.10, %78 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #23
  br label %92

92:
  %93 = phi ptr [ %91, %90 ], [ @.str.8, %16 ], [ @.str.8, %15 ]
  store ptr %93, ptr @problem, align 8
  ret void
}

define internal void @unmap_weights() #0 {
  %1 = load ptr, ptr @file, align 8
  %2 = icmp eq ptr %1, null
  %3 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_membership, i64 8), align 8
  %4 = icmp ne i64 %3, 0
  %5 = select i1 %2, i1 true, i1 %4
  br i1 %5, label %9, label %6

6:
  %7 = load i64, ptr @file_bytes, align 8
  %8 = tail call i32 @munmap(ptr noundef nonnull %1, i64 noundef %7) #21
  br label %9

9:
  ret void
}

define noundef nonnull ptr @lw_interface_signature() local_unnamed_addr #2 {
  ret ptr @lw_library
}

define i32 @lw_interface_create(i32 noundef %0, ptr noundef writeonly captures(address_is_null) %1, ptr noundef %2) local_unnamed_addr #0 {
  %4 = alloca %struct.cpu_set_t, align 8
  %5 = alloca %struct.lw_note_search, align 8
  %6 = icmp eq ptr %1, null
  br i1 %6, label %7, label %9

7:
  %8 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %2, i32 noundef 1, ptr noundef nonnull @.str) #22
  br label %74

9:
  store ptr null, ptr %1, align 8
  %10 = icmp ugt i32 %0, 1024
  br i1 %10, label %11, label %13

11:
  %12 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %2, i32 noundef 1, ptr noundef nonnull @.str.1, i32 noundef 1024) #22
  br label %74

13:
  %14 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 120), align 8
  %15 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 128), align 8
  %16 = tail call ptr @lw_missing_feature(i64 noundef %14, ptr noundef %15) #22
  %17 = icmp eq ptr %16, null
  br i1 %17, label %20, label %18

18:
  %19 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %2, i32 noundef 3, ptr noundef nonnull @.str.2, ptr noundef nonnull %16) #22
  br label %74

20:
  %21 = load ptr, ptr @problem, align 8
  %22 = icmp eq ptr %21, null
  br i1 %22, label %25, label %23

23:
  %24 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %2, i32 noundef 4, ptr noundef nonnull @.str.2, ptr noundef nonnull %21) #22
  br label %74

25:
  %26 = tail call noalias dereferenceable_or_null(16) ptr @malloc(i64 noundef 16) #24
  %27 = icmp eq ptr %26, null
  br i1 %27, label %54, label %28

28:
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #23
  store ptr @lw_pool_note, ptr %5, align 8
  %29 = getelementptr inbounds nuw i8, ptr %5, i64 8
  store ptr @hold_pool_of, ptr %29, align 8
  %30 = getelementptr inbounds nuw i8, ptr %5, i64 16
  store ptr null, ptr %30, align 8
  %31 = call i32 @dl_iterate_phdr(ptr noundef nonnull @lw_search_library, ptr noundef nonnull %5) #21
  %32 = load ptr, ptr %30, align 8
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #23
  %33 = icmp eq ptr %32, null
  br i1 %33, label %34, label %39

34:
  %35 = call ptr @lw_create_pool() #21
  %36 = icmp eq ptr %35, null
  br i1 %36, label %54, label %37

37:
  %38 = getelementptr inbounds nuw i8, ptr %35, i64 8
  store atomic i64 1, ptr %38 seq_cst, align 8
  br label %39

39:
  %40 = phi ptr [ %32, %28 ], [ %35, %37 ]
  call fastcc void @lock_membership(ptr noundef nonnull @lw_membership) #22
  %41 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_membership, i64 8), align 8
  %42 = add nsw i64 %41, 1
  store i64 %42, ptr getelementptr inbounds nuw (i8, ptr @lw_membership, i64 8), align 8
  %43 = icmp eq i64 %41, 0
  br i1 %43, label %44, label %45

44:
  store ptr %40, ptr getelementptr inbounds nuw (i8, ptr @lw_membership, i64 16), align 8
  store atomic i32 0, ptr @lw_membership seq_cst, align 8
  br label %56

45:
  %46 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_membership, i64 16), align 8
  store atomic i32 0, ptr @lw_membership seq_cst, align 8
  %47 = getelementptr inbounds nuw i8, ptr %40, i64 8
  %48 = atomicrmw sub ptr %47, i64 1 seq_cst, align 8
  %49 = icmp eq i64 %48, 1
  br i1 %49, label %50, label %52

50:
  %51 = call i32 @munmap(ptr noundef nonnull %40, i64 noundef 392960) #21
  br label %52

52:
  %53 = icmp eq ptr %46, null
  br i1 %53, label %54, label %56

54:
  call void @free(ptr noundef %26) #21
  %55 = call i32 (ptr, i32, ptr, ...) @report(ptr noundef %2, i32 noundef 2, ptr noundef nonnull @.str.3) #22
  br label %74

56:
  %57 = phi ptr [ %40, %44 ], [ %46, %52 ]
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #23
  %58 = call i32 @sched_getaffinity(i32 noundef 0, i64 noundef 128, ptr noundef nonnull %4) #21
  %59 = icmp eq i32 %58, 0
  br i1 %59, label %60, label %63

60:
  %61 = call i32 @__sched_cpucount(i64 noundef 128, ptr noundef nonnull %4) #21
  %62 = sext i32 %61 to i64
  br label %63

63:
  %64 = phi i64 [ %62, %60 ], [ 1, %56 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #23
  %65 = icmp eq i32 %0, 0
  %66 = zext nneg i32 %0 to i64
  %67 = select i1 %65, i64 %64, i64 %66
  %68 = call i32 @lw_create_program(ptr noundef nonnull %26, ptr noundef nonnull %57, i64 noundef %67, i64 noundef %64, ptr noundef nonnull @weight_segments.segments, i64 noundef 1, ptr noundef %2) #21
  %69 = icmp eq i32 %68, 0
  br i1 %69, label %71, label %70

70:
  call fastcc void @remove_model() #22
  call void @free(ptr noundef nonnull %26) #21
  br label %74

71:
  %72 = call i32 @getpid() #21
  %73 = getelementptr inbounds nuw i8, ptr %26, i64 8
  store i32 %72, ptr %73, align 8
  store ptr %26, ptr %1, align 8
  br label %74

74:
  %75 = phi i32 [ 1, %11 ], [ 1, %7 ], [ 3, %18 ], [ 4, %23 ], [ 2, %54 ], [ %68, %70 ], [ 0, %71 ]
  ret i32 %75
}

define internal noundef range(i32 1, 0) i32 @report(ptr noundef captures(address_is_null) %0, i32 noundef returned range(i32 1, 0) %1, ptr noundef readonly captures(none) %2, ...) unnamed_addr #3 {
  %4 = alloca %struct.__va_list, align 8
  %5 = alloca %struct.__va_list, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #23
  call void @llvm.va_start.p0(ptr nonnull %4)
  %6 = icmp eq ptr %0, null
  br i1 %6, label %9, label %7

7:
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #23
  call void @llvm.memcpy.p0.p0.i64(ptr noundef nonnull align 8 dereferenceable(32) %5, ptr noundef nonnull align 8 dereferenceable(32) %4, i64 32, i1 false)
  %8 = call i32 @vsnprintf(ptr noundef nonnull %0, i64 noundef 1024, ptr noundef %2, ptr dead_on_return noundef nonnull %5) #21
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #23
  br label %9

9:
  call void @llvm.va_end.p0(ptr nonnull %4)
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #23
  ret i32 %1
}

declare noalias noundef ptr @malloc(i64 noundef) local_unnamed_addr #4

declare void @free(ptr allocptr noundef captures(none)) #5

declare i32 @lw_create_program(ptr noundef, ptr noundef, i64 noundef, i64 noundef, ptr noundef, i64 noundef, ptr noundef) local_unnamed_addr #6

define internal fastcc void @remove_model() unnamed_addr #0 {
  tail call fastcc void @lock_membership(ptr noundef nonnull @lw_membership) #22
  %1 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_membership, i64 16), align 8
  %2 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_membership, i64 8), align 8
  %3 = add nsw i64 %2, -1
  store i64 %3, ptr getelementptr inbounds nuw (i8, ptr @lw_membership, i64 8), align 8
  %4 = icmp eq i64 %3, 0
  br i1 %4, label %5, label %11

5:
  store ptr null, ptr getelementptr inbounds nuw (i8, ptr @lw_membership, i64 16), align 8
  store atomic i32 0, ptr @lw_membership seq_cst, align 8
  tail call void @lw_leave_pool(ptr noundef %1) #21
  %6 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %7 = atomicrmw sub ptr %6, i64 1 seq_cst, align 8
  %8 = icmp eq i64 %7, 1
  br i1 %8, label %9, label %12

9:
  %10 = tail call i32 @munmap(ptr noundef %1, i64 noundef 392960) #21
  br label %12

11:
  store atomic i32 0, ptr @lw_membership seq_cst, align 8
  br label %12

12:
  ret void
}

define void @lw_interface_destroy(ptr noundef captures(address_is_null) %0) local_unnamed_addr #0 {
  %2 = icmp eq ptr %0, null
  br i1 %2, label %10, label %3

3:
  %4 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %5 = load i32, ptr %4, align 8
  %6 = tail call i32 @getpid() #21
  %7 = icmp eq i32 %5, %6
  br i1 %7, label %8, label %10

8:
  %9 = load ptr, ptr %0, align 8
  tail call void @lw_destroy_program(ptr noundef %9) #21
  tail call void @free(ptr noundef nonnull %0) #21
  tail call fastcc void @remove_model() #22
  br label %10

10:
  ret void
}

declare void @lw_destroy_program(ptr noundef) local_unnamed_addr #6

define i32 @lw_interface_run_into(ptr noundef readonly captures(address_is_null) %0, ptr noundef readonly captures(address_is_null) %1, ptr noundef readonly captures(address_is_null) %2, ptr noundef captures(address_is_null) %3, ptr noundef captures(address_is_null) %4) local_unnamed_addr #0 {
  %6 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 32), align 8
  %7 = icmp ne ptr %3, null
  %8 = icmp sgt i64 %6, 0
  %9 = select i1 %7, i1 %8, i1 false
  br i1 %9, label %12, label %10

10:
  %11 = icmp eq ptr %0, null
  br i1 %11, label %40, label %17

12:
  %13 = phi i64 [ %15, %12 ], [ 0, %5 ]
  %14 = getelementptr inbounds nuw ptr, ptr %3, i64 %13
  store ptr null, ptr %14, align 8
  %15 = add nuw nsw i64 %13, 1
  %16 = icmp slt i64 %15, %6
  br i1 %16, label %12, label %10, !llvm.loop !7

17:
  %18 = icmp ne ptr %1, null
  %19 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 16), align 8
  %20 = icmp eq i64 %19, 0
  %21 = select i1 %18, i1 true, i1 %20
  %22 = and i1 %21, %7
  %23 = select i1 %21, ptr @.str.6, ptr @.str.5
  br i1 %22, label %24, label %40

24:
  %25 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %26 = load i32, ptr %25, align 8
  %27 = tail call i32 @getpid() #21
  %28 = icmp eq i32 %26, %27
  br i1 %28, label %29, label %40

29:
  %30 = load ptr, ptr %0, align 8
  %31 = tail call fastcc i32 @run_checked(ptr noundef %30, ptr noundef %1, ptr noundef %2, ptr noundef %3, ptr noundef %4) #22
  %32 = icmp ne i32 %31, 0
  %33 = select i1 %32, i1 %8, i1 false
  br i1 %33, label %34, label %43

34:
  %35 = phi i64 [ %38, %34 ], [ 0, %29 ]
  %36 = getelementptr inbounds nuw ptr, ptr %3, i64 %35
  %37 = load ptr, ptr %36, align 8
  tail call void @free(ptr noundef %37) #21
  store ptr null, ptr %36, align 8
  %38 = add nuw nsw i64 %35, 1
  %39 = icmp slt i64 %38, %6
  br i1 %39, label %34, label %43, !llvm.loop !8

40:
  %41 = phi ptr [ @.str.7, %24 ], [ %23, %17 ], [ @.str.4, %10 ]
  %42 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %4, i32 noundef 1, ptr noundef nonnull %41) #22
  br label %43

43:
  %44 = phi i32 [ %31, %29 ], [ 1, %40 ], [ %31, %34 ]
  ret i32 %44
}

define internal fastcc i32 @run_checked(ptr noundef %0, ptr noundef readonly captures(none) %1, ptr noundef readonly captures(address_is_null) %2, ptr noundef nonnull captures(none) %3, ptr noundef captures(address_is_null) %4) unnamed_addr #0 {
  %6 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 56), align 8
  %7 = add nsw i64 %6, 1
  %8 = alloca i64, i64 %7, align 8
  %9 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 96), align 8
  %10 = add nsw i64 %9, 1
  %11 = alloca i64, i64 %10, align 8
  %12 = icmp sgt i64 %6, 0
  br i1 %12, label %13, label %15

13:
  %14 = shl nuw i64 %6, 3
  call void @llvm.memset.p0.i64(ptr nonnull align 8 %8, i8 -1, i64 %14, i1 false)
  br label %15

15:
  %16 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 16), align 8
  %17 = icmp sgt i64 %16, 0
  br i1 %17, label %18, label %77

18:
  %19 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 24), align 8
  %20 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 48), align 8
  br label %21

21:
  %22 = phi i64 [ 0, %18 ], [ %75, %74 ]
  %23 = getelementptr inbounds nuw %struct.loopweave_port, ptr %19, i64 %22
  %24 = getelementptr inbounds nuw %struct.lw_input, ptr %20, i64 %22
  %25 = getelementptr inbounds nuw %struct.DLTensor, ptr %1, i64 %22
  %26 = tail call fastcc ptr @objection_to(ptr noundef readonly %25, ptr noundef %23) #22
  %27 = icmp eq ptr %26, null
  br i1 %27, label %31, label %28

28:
  %29 = load ptr, ptr %24, align 8
  %30 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %4, i32 noundef 1, ptr noundef nonnull @.str.11, ptr noundef %29, ptr noundef nonnull %26) #22
  br label %344

31:
  %32 = getelementptr inbounds nuw i8, ptr %23, i64 8
  %33 = load i32, ptr %32, align 8
  %34 = icmp sgt i32 %33, 0
  br i1 %34, label %35, label %74

35:
  %36 = getelementptr inbounds nuw i8, ptr %24, i64 8
  %37 = load ptr, ptr %36, align 8
  %38 = getelementptr inbounds nuw i8, ptr %23, i64 16
  %39 = getelementptr inbounds nuw i8, ptr %25, i64 24
  br label %40

40:
  %41 = phi i32 [ %33, %35 ], [ %69, %68 ]
  %42 = phi i64 [ 0, %35 ], [ %71, %68 ]
  %43 = phi ptr [ %37, %35 ], [ %70, %68 ]
  %44 = load ptr, ptr %38, align 8
  %45 = getelementptr inbounds nuw i64, ptr %44, i64 %42
  %46 = load i64, ptr %45, align 8
  %47 = icmp sgt i64 %46, -1
  br i1 %47, label %68, label %48

48:
  %49 = load i64, ptr %43, align 8
  %50 = getelementptr inbounds i64, ptr %8, i64 %49
  %51 = load ptr, ptr %39, align 8
  %52 = getelementptr inbounds nuw i64, ptr %51, i64 %42
  %53 = load i64, ptr %52, align 8
  %54 = load i64, ptr %50, align 8
  %55 = icmp slt i64 %54, 0
  %56 = icmp eq i64 %54, %53
  %57 = select i1 %55, i1 true, i1 %56
  br i1 %57, label %58, label %61

58:
  %59 = getelementptr inbounds nuw i8, ptr %43, i64 8
  store i64 %53, ptr %50, align 8
  %60 = load i32, ptr %32, align 8
  br label %68

61:
  %62 = load ptr, ptr %24, align 8
  %63 = getelementptr inbounds nuw i8, ptr %23, i64 24
  %64 = load ptr, ptr %63, align 8
  %65 = getelementptr inbounds nuw ptr, ptr %64, i64 %42
  %66 = load ptr, ptr %65, align 8
  %67 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %4, i32 noundef 1, ptr noundef nonnull @.str.12, ptr noundef %62, ptr noundef %66, i64 noundef %54, i64 noundef %53) #22
  br label %344

68:
  %69 = phi i32 [ %41, %40 ], [ %60, %58 ]
  %70 = phi ptr [ %43, %40 ], [ %59, %58 ]
  %71 = add nuw nsw i64 %42, 1
  %72 = sext i32 %69 to i64
  %73 = icmp slt i64 %71, %72
  br i1 %73, label %40, label %74, !llvm.loop !9

74:
  %75 = add nuw nsw i64 %22, 1
  %76 = icmp eq i64 %75, %16
  br i1 %76, label %77, label %21, !llvm.loop !10

77:
  %78 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 32), align 8
  %79 = icmp sgt i64 %78, 0
  br i1 %79, label %80, label %200

80:
  %81 = icmp eq ptr %2, null
  %82 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 40), align 8
  %83 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 88), align 8
  %84 = icmp eq i64 %83, 0
  %85 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 48), align 8
  br label %86

86:
  %87 = phi i64 [ 0, %80 ], [ %198, %197 ]
  br i1 %81, label %197, label %88

88:
  %89 = getelementptr inbounds nuw %struct.DLTensor, ptr %2, i64 %87
  %90 = load ptr, ptr %89, align 8
  %91 = icmp eq ptr %90, null
  br i1 %91, label %197, label %92

92:
  %93 = getelementptr inbounds nuw %struct.loopweave_port, ptr %82, i64 %87
  %94 = tail call fastcc ptr @objection_to(ptr noundef nonnull readonly %89, ptr noundef nonnull %93) #22
  %95 = icmp ne i64 %87, 0
  %96 = icmp eq ptr %94, null
  %97 = and i1 %95, %96
  br i1 %97, label %110, label %98

98:
  %99 = phi ptr [ %94, %92 ], [ %119, %118 ]
  %100 = icmp eq ptr %99, null
  %101 = and i1 %17, %100
  %102 = select i1 %101, i1 %84, i1 false
  br i1 %102, label %103, label %124

103:
  %104 = getelementptr inbounds nuw i8, ptr %89, i64 40
  %105 = load i64, ptr %104, align 8
  %106 = getelementptr i8, ptr %90, i64 %105
  %107 = getelementptr inbounds nuw i8, ptr %89, i64 21
  %108 = getelementptr inbounds nuw i8, ptr %89, i64 16
  %109 = getelementptr inbounds nuw i8, ptr %89, i64 24
  br label %125

110:
  %111 = phi i64 [ %120, %118 ], [ 0, %92 ]
  %112 = getelementptr inbounds nuw %struct.DLTensor, ptr %2, i64 %111
  %113 = load ptr, ptr %112, align 8
  %114 = icmp eq ptr %113, null
  br i1 %114, label %118, label %115

115:
  %116 = tail call fastcc i1 @overlap(ptr noundef nonnull readonly %89, ptr noundef nonnull readonly %112) #22
  %117 = select i1 %116, ptr @.str.22, ptr null
  br label %118

118:
  %119 = phi ptr [ null, %110 ], [ %117, %115 ]
  %120 = add nuw nsw i64 %111, 1
  %121 = icmp samesign ult i64 %120, %87
  %122 = icmp eq ptr %119, null
  %123 = and i1 %121, %122
  br i1 %123, label %110, label %98, !llvm.loop !11

124:
  br i1 %100, label %197, label %193

125:
  %126 = phi i64 [ 0, %103 ], [ %191, %190 ]
  %127 = getelementptr inbounds nuw %struct.DLTensor, ptr %1, i64 %126
  %128 = load ptr, ptr %127, align 8
  %129 = getelementptr inbounds nuw i8, ptr %127, i64 40
  %130 = load i64, ptr %129, align 8
  %131 = getelementptr i8, ptr %128, i64 %130
  %132 = icmp eq ptr %131, %106
  br i1 %132, label %133, label %174

133:
  %134 = getelementptr inbounds nuw i8, ptr %127, i64 21
  %135 = load i8, ptr %134, align 1
  %136 = lshr i8 %135, 3
  %137 = zext nneg i8 %136 to i64
  %138 = getelementptr inbounds nuw i8, ptr %127, i64 16
  %139 = load i32, ptr %138, align 8
  %140 = icmp sgt i32 %139, 0
  br i1 %140, label %141, label %153

141:
  %142 = getelementptr inbounds nuw i8, ptr %127, i64 24
  %143 = load ptr, ptr %142, align 8
  %144 = zext nneg i32 %139 to i64
  br label %145

145:
  %146 = phi i64 [ 0, %141 ], [ %151, %145 ]
  %147 = phi i64 [ %137, %141 ], [ %150, %145 ]
  %148 = getelementptr inbounds nuw i64, ptr %143, i64 %146
  %149 = load i64, ptr %148, align 8
  %150 = mul i64 %149, %147
  %151 = add nuw nsw i64 %146, 1
  %152 = icmp eq i64 %151, %144
  br i1 %152, label %153, label %145, !llvm.loop !12

153:
  %154 = phi i64 [ %137, %133 ], [ %150, %145 ]
  %155 = load i8, ptr %107, align 1
  %156 = lshr i8 %155, 3
  %157 = zext nneg i8 %156 to i64
  %158 = load i32, ptr %108, align 8
  %159 = icmp sgt i32 %158, 0
  br i1 %159, label %160, label %171

160:
  %161 = load ptr, ptr %109, align 8
  %162 = zext nneg i32 %158 to i64
  br label %163

163:
  %164 = phi i64 [ 0, %160 ], [ %169, %163 ]
  %165 = phi i64 [ %157, %160 ], [ %168, %163 ]
  %166 = getelementptr inbounds nuw i64, ptr %161, i64 %164
  %167 = load i64, ptr %166, align 8
  %168 = mul i64 %167, %165
  %169 = add nuw nsw i64 %164, 1
  %170 = icmp eq i64 %169, %162
  br i1 %170, label %171, label %163, !llvm.loop !12

171:
  %172 = phi i64 [ %157, %153 ], [ %168, %163 ]
  %173 = tail call fastcc i1 @overlap(ptr noundef nonnull readonly %127, ptr noundef nonnull readonly %89) #22
  br i1 %173, label %176, label %190

174:
  %175 = tail call fastcc i1 @overlap(ptr noundef nonnull readonly %127, ptr noundef nonnull readonly %89) #22
  br i1 %175, label %193, label %190

176:
  %177 = icmp eq i64 %154, %172
  br i1 %177, label %178, label %193

178:
  %179 = getelementptr inbounds nuw %struct.lw_input, ptr %85, i64 %126
  %180 = getelementptr inbounds nuw i8, ptr %179, i64 16
  %181 = load ptr, ptr %180, align 8
  br label %182

182:
  %183 = phi ptr [ %181, %178 ], [ %188, %182 ]
  %184 = load i64, ptr %183, align 8
  %185 = icmp slt i64 %184, 0
  %186 = icmp eq i64 %184, %87
  %187 = or i1 %185, %186
  %188 = getelementptr inbounds nuw i8, ptr %183, i64 8
  br i1 %187, label %189, label %182, !llvm.loop !13

189:
  br i1 %186, label %190, label %193

190:
  %191 = add nuw nsw i64 %126, 1
  %192 = icmp eq i64 %191, %16
  br i1 %192, label %197, label %125, !llvm.loop !14

193:
  %194 = phi ptr [ @.str.23, %189 ], [ @.str.23, %174 ], [ @.str.23, %176 ], [ %99, %124 ]
  %195 = load ptr, ptr %93, align 8
  %196 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %4, i32 noundef 1, ptr noundef nonnull @.str.24, ptr noundef %195, ptr noundef nonnull %194) #22
  br label %344

197:
  %198 = add nuw nsw i64 %87, 1
  %199 = icmp eq i64 %198, %78
  br i1 %199, label %200, label %86, !llvm.loop !15

200:
  %201 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 104), align 8
  call void %201(ptr noundef nonnull %8, ptr noundef nonnull %11) #21
  %202 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 72), align 8
  %203 = icmp sgt i64 %202, 0
  br i1 %203, label %204, label %225

204:
  %205 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 80), align 8
  br label %206

206:
  %207 = phi i64 [ 0, %204 ], [ %218, %217 ]
  %208 = getelementptr inbounds nuw %struct.lw_guard, ptr %205, i64 %207
  %209 = load i64, ptr %208, align 8
  %210 = icmp eq i64 %209, 0
  %211 = getelementptr inbounds nuw i64, ptr %11, i64 %207
  %212 = load i64, ptr %211, align 8
  br i1 %210, label %215, label %213

213:
  %214 = icmp eq i64 %212, 0
  br i1 %214, label %217, label %220

215:
  %216 = icmp slt i64 %212, 0
  br i1 %216, label %220, label %217

217:
  %218 = add nuw nsw i64 %207, 1
  %219 = icmp eq i64 %218, %202
  br i1 %219, label %225, label %206, !llvm.loop !16

220:
  %221 = getelementptr inbounds nuw %struct.lw_guard, ptr %205, i64 %207
  %222 = getelementptr inbounds nuw i8, ptr %221, i64 8
  %223 = load ptr, ptr %222, align 8
  %224 = call i32 (ptr, i32, ptr, ...) @report(ptr noundef %4, i32 noundef 1, ptr noundef nonnull @.str.2, ptr noundef %223) #22
  br label %344

225:
  %226 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 88), align 8
  %227 = icmp eq i64 %226, 0
  br i1 %227, label %228, label %232

228:
  %229 = getelementptr inbounds i64, ptr %11, i64 %202
  %230 = call fastcc i32 @make_outputs(ptr noundef %2, ptr noundef %3, ptr noundef %229, ptr noundef %4) #22
  %231 = icmp eq i32 %230, 0
  br i1 %231, label %232, label %344

232:
  %233 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 112), align 8
  %234 = alloca i64, i64 %233, align 8
  br i1 %17, label %240, label %235

235:
  %236 = phi ptr [ %234, %232 ], [ %271, %268 ]
  %237 = and i1 %227, %79
  br i1 %237, label %238, label %317

238:
  %239 = icmp eq ptr %2, null
  br label %274

240:
  %241 = phi ptr [ %271, %268 ], [ %234, %232 ]
  %242 = phi i64 [ %272, %268 ], [ 0, %232 ]
  %243 = getelementptr inbounds nuw %struct.DLTensor, ptr %1, i64 %242
  %244 = load ptr, ptr %243, align 8
  %245 = ptrtoint ptr %244 to i64
  %246 = getelementptr inbounds nuw i8, ptr %243, i64 40
  %247 = load i64, ptr %246, align 8
  %248 = add i64 %247, %245
  %249 = getelementptr inbounds nuw i8, ptr %243, i64 21
  %250 = load i8, ptr %249, align 1
  %251 = lshr i8 %250, 3
  %252 = zext nneg i8 %251 to i64
  %253 = getelementptr inbounds nuw i8, ptr %243, i64 16
  %254 = load i32, ptr %253, align 8
  %255 = icmp sgt i32 %254, 0
  br i1 %255, label %256, label %268

256:
  %257 = getelementptr inbounds nuw i8, ptr %243, i64 24
  %258 = load ptr, ptr %257, align 8
  %259 = zext nneg i32 %254 to i64
  br label %260

260:
  %261 = phi i64 [ 0, %256 ], [ %266, %260 ]
  %262 = phi i64 [ %252, %256 ], [ %265, %260 ]
  %263 = getelementptr inbounds nuw i64, ptr %258, i64 %261
  %264 = load i64, ptr %263, align 8
  %265 = mul i64 %264, %262
  %266 = add nuw nsw i64 %261, 1
  %267 = icmp eq i64 %266, %259
  br i1 %267, label %268, label %260, !llvm.loop !12

268:
  %269 = phi i64 [ %252, %240 ], [ %265, %260 ]
  store i64 %248, ptr %241, align 8
  %270 = getelementptr inbounds nuw i8, ptr %241, i64 8
  store i64 %269, ptr %270, align 8
  %271 = getelementptr inbounds nuw i8, ptr %241, i64 16
  %272 = add nuw nsw i64 %242, 1
  %273 = icmp eq i64 %272, %16
  br i1 %273, label %235, label %240, !llvm.loop !17

274:
  %275 = phi ptr [ %236, %238 ], [ %314, %311 ]
  %276 = phi i64 [ 0, %238 ], [ %315, %311 ]
  br i1 %239, label %281, label %277

277:
  %278 = getelementptr inbounds nuw %struct.DLTensor, ptr %2, i64 %276
  %279 = load ptr, ptr %278, align 8
  %280 = icmp eq ptr %279, null
  br i1 %280, label %281, label %285

281:
  %282 = getelementptr inbounds nuw ptr, ptr %3, i64 %276
  %283 = load ptr, ptr %282, align 8
  %284 = load ptr, ptr %283, align 8
  br label %285

285:
  %286 = phi ptr [ %284, %281 ], [ %279, %277 ]
  %287 = phi ptr [ %283, %281 ], [ %278, %277 ]
  %288 = ptrtoint ptr %286 to i64
  %289 = getelementptr inbounds nuw i8, ptr %287, i64 40
  %290 = load i64, ptr %289, align 8
  %291 = add i64 %290, %288
  %292 = getelementptr inbounds nuw i8, ptr %287, i64 21
  %293 = load i8, ptr %292, align 1
  %294 = lshr i8 %293, 3
  %295 = zext nneg i8 %294 to i64
  %296 = getelementptr inbounds nuw i8, ptr %287, i64 16
  %297 = load i32, ptr %296, align 8
  %298 = icmp sgt i32 %297, 0
  br i1 %298, label %299, label %311

299:
  %300 = getelementptr inbounds nuw i8, ptr %287, i64 24
  %301 = load ptr, ptr %300, align 8
  %302 = zext nneg i32 %297 to i64
  br label %303

303:
  %304 = phi i64 [ 0, %299 ], [ %309, %303 ]
  %305 = phi i64 [ %295, %299 ], [ %308, %303 ]
  %306 = getelementptr inbounds nuw i64, ptr %301, i64 %304
  %307 = load i64, ptr %306, align 8
  %308 = mul i64 %307, %305
  %309 = add nuw nsw i64 %304, 1
  %310 = icmp eq i64 %309, %302
  br i1 %310, label %311, label %303, !llvm.loop !12

311:
  %312 = phi i64 [ %295, %285 ], [ %308, %303 ]
  store i64 %291, ptr %275, align 8
  %313 = getelementptr inbounds nuw i8, ptr %275, i64 8
  store i64 %312, ptr %313, align 8
  %314 = getelementptr inbounds nuw i8, ptr %275, i64 16
  %315 = add nuw nsw i64 %276, 1
  %316 = icmp eq i64 %315, %78
  br i1 %316, label %317, label %274, !llvm.loop !18

317:
  %318 = phi ptr [ %236, %235 ], [ %314, %311 ]
  %319 = load ptr, ptr @weights, align 8
  %320 = load i64, ptr getelementptr inbounds nuw (i8, ptr @weights, i64 8), align 8
  %321 = ptrtoint ptr %319 to i64
  store i64 %321, ptr %318, align 8
  %322 = getelementptr inbounds nuw i8, ptr %318, i64 8
  store i64 %320, ptr %322, align 8
  %323 = getelementptr inbounds nuw i8, ptr %318, i64 16
  %324 = shl i64 %6, 3
  call void @llvm.memcpy.p0.p0.i64(ptr nonnull align 8 %323, ptr nonnull readonly align 8 %8, i64 %324, i1 false)
  %325 = getelementptr inbounds i64, ptr %323, i64 %6
  %326 = call ptr @lw_acquire_context(ptr noundef %0) #21
  %327 = icmp eq ptr %326, null
  br i1 %327, label %328, label %330

328:
  %329 = call i32 (ptr, i32, ptr, ...) @report(ptr noundef %4, i32 noundef 2, ptr noundef nonnull @.str.3) #22
  br label %344

330:
  %331 = call i32 @lw_run(ptr noundef nonnull %326, ptr noundef nonnull %234) #21
  %332 = icmp eq i32 %331, 6
  %333 = select i1 %332, i32 1, i32 %331
  %334 = icmp eq i32 %333, 0
  br i1 %334, label %339, label %335

335:
  %336 = getelementptr inbounds nuw i8, ptr %326, i64 24
  %337 = load ptr, ptr %336, align 8
  %338 = call i32 (ptr, i32, ptr, ...) @report(ptr noundef %4, i32 noundef %333, ptr noundef nonnull @.str.2, ptr noundef %337) #22
  br label %342

339:
  br i1 %227, label %342, label %340

340:
  %341 = call fastcc i32 @make_outputs(ptr noundef %2, ptr noundef %3, ptr noundef %325, ptr noundef %4) #22
  br label %342

342:
  %343 = phi i32 [ %333, %335 ], [ %341, %340 ], [ 0, %339 ]
  call void @lw_release_context(ptr noundef nonnull %326) #21
  br label %344

344:
  %345 = phi i32 [ %230, %228 ], [ 1, %220 ], [ %343, %342 ], [ 2, %328 ], [ 1, %61 ], [ 1, %28 ], [ 1, %193 ]
  ret i32 %345
}

define i32 @lw_interface_run(ptr noundef readonly captures(address_is_null) %0, ptr noundef readonly captures(address_is_null) %1, ptr noundef captures(address_is_null) %2, ptr noundef captures(address_is_null) %3) local_unnamed_addr #0 {
  %5 = tail call i32 @lw_interface_run_into(ptr noundef %0, ptr noundef %1, ptr noundef null, ptr noundef %2, ptr noundef %3) #22
  ret i32 %5
}

define i32 @lw_interface_call(ptr noundef readonly captures(address_is_null) %0, ptr noundef %1, ptr noundef %2) local_unnamed_addr #0 {
  %4 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 16), align 8
  %5 = getelementptr inbounds ptr, ptr %1, i64 %4
  %6 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 32), align 8
  %7 = icmp slt i64 %6, 1
  br i1 %7, label %24, label %8

8:
  %9 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 40), align 8
  br label %10

10:
  %11 = phi i64 [ 0, %8 ], [ %22, %21 ]
  %12 = getelementptr inbounds nuw ptr, ptr %5, i64 %11
  %13 = load ptr, ptr %12, align 8
  %14 = icmp eq ptr %13, null
  br i1 %14, label %21, label %15

15:
  %16 = getelementptr inbounds nuw %struct.lw_kernel_result, ptr %9, i64 %11
  %17 = getelementptr inbounds nuw i8, ptr %16, i64 8
  %18 = load ptr, ptr %17, align 8
  %19 = icmp eq ptr %18, null
  br i1 %19, label %21, label %20

20:
  store ptr null, ptr %13, align 8
  br label %21

21:
  %22 = add nuw nsw i64 %11, 1
  %23 = icmp eq i64 %22, %6
  br i1 %23, label %24, label %10, !llvm.loop !19

24:
  %25 = icmp eq ptr %0, null
  br i1 %25, label %53, label %26

26:
  %27 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %28 = load i32, ptr %27, align 8
  %29 = tail call i32 @getpid() #21
  %30 = icmp eq i32 %28, %29
  br i1 %30, label %31, label %53

31:
  %32 = load ptr, ptr %0, align 8
  %33 = tail call fastcc i32 @run_in_mode(ptr noundef %32, ptr noundef %1, i64 noundef 0, ptr noundef %2) #22
  %34 = icmp eq i32 %33, 0
  %35 = or i1 %7, %34
  br i1 %35, label %56, label %36

36:
  %37 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 40), align 8
  br label %38

38:
  %39 = phi i64 [ 0, %36 ], [ %51, %50 ]
  %40 = getelementptr inbounds nuw ptr, ptr %5, i64 %39
  %41 = load ptr, ptr %40, align 8
  %42 = icmp eq ptr %41, null
  br i1 %42, label %50, label %43

43:
  %44 = getelementptr inbounds nuw %struct.lw_kernel_result, ptr %37, i64 %39
  %45 = getelementptr inbounds nuw i8, ptr %44, i64 8
  %46 = load ptr, ptr %45, align 8
  %47 = icmp eq ptr %46, null
  br i1 %47, label %50, label %48

48:
  %49 = load ptr, ptr %41, align 8
  tail call void @free(ptr noundef %49) #21
  store ptr null, ptr %41, align 8
  br label %50

50:
  %51 = add nuw nsw i64 %39, 1
  %52 = icmp eq i64 %51, %6
  br i1 %52, label %56, label %38, !llvm.loop !19

53:
  %54 = phi ptr [ @.str.4, %24 ], [ @.str.7, %26 ]
  %55 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %2, i32 noundef 1, ptr noundef nonnull %54) #22
  br label %56

56:
  %57 = phi i32 [ %33, %31 ], [ 1, %53 ], [ %33, %50 ]
  ret i32 %57
}

define internal fastcc i32 @run_in_mode(ptr noundef %0, ptr noundef %1, i64 noundef range(i64 0, 3) %2, ptr noundef %3) unnamed_addr #0 {
  %5 = alloca ptr, align 8
  %6 = alloca %struct.lw_packing, align 8
  %7 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 8), align 8
  %8 = alloca i64, i64 %7, align 8
  %9 = load i64, ptr @lw_kernel, align 8
  %10 = add nsw i64 %9, 1
  %11 = alloca i8, i64 %10, align 1
  call void @llvm.lifetime.start.p0(ptr nonnull %6) #23
  tail call void @llvm.experimental.noalias.scope.decl(metadata !20)
  %12 = shl nsw i64 %9, 4
  %13 = getelementptr inbounds i8, ptr %8, i64 %12
  %14 = getelementptr inbounds nuw i8, ptr %13, i64 16
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(16) %13, i8 0, i64 16, i1 false), !noalias !20
  store i64 %2, ptr %14, align 8, !noalias !20
  store ptr %8, ptr %6, align 8, !alias.scope !20
  %15 = getelementptr inbounds nuw i8, ptr %6, i64 8
  %16 = getelementptr inbounds nuw i8, ptr %13, i64 24
  store ptr %16, ptr %15, align 8, !alias.scope !20
  %17 = getelementptr inbounds nuw i8, ptr %6, i64 16
  store ptr %11, ptr %17, align 8, !alias.scope !20
  %18 = getelementptr inbounds nuw i8, ptr %6, i64 24
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(16) %18, i8 0, i64 16, i1 false), !alias.scope !20
  %19 = call fastcc i32 @pack_arguments(ptr noundef %6, ptr noundef %1, ptr noundef %3) #22
  %20 = icmp eq i32 %19, 0
  br i1 %20, label %21, label %158

21:
  %22 = icmp eq i64 %2, 2
  br i1 %22, label %69, label %23

23:
  %24 = getelementptr inbounds nuw i8, ptr %6, i64 32
  %25 = load i8, ptr %24, align 8, !range !23, !noundef !24
  %26 = trunc nuw i8 %25 to i1
  br i1 %26, label %67, label %27

27:
  %28 = load i64, ptr %18, align 8
  %29 = icmp sgt i64 %28, 0
  br i1 %29, label %30, label %69

30:
  %31 = load ptr, ptr %6, align 8
  %32 = load ptr, ptr %17, align 8
  %33 = shl nsw i64 %28, 4
  %34 = getelementptr inbounds nuw i8, ptr %31, i64 %33
  br label %35

35:
  %36 = phi i64 [ 0, %30 ], [ %65, %64 ]
  %37 = shl nsw i64 %36, 4
  %38 = getelementptr inbounds nuw i8, ptr %31, i64 %37
  %39 = getelementptr inbounds nuw i8, ptr %32, i64 %36
  %40 = load i8, ptr %39, align 1, !range !23, !noundef !24
  %41 = trunc nuw i8 %40 to i1
  br i1 %41, label %42, label %64

42:
  %43 = getelementptr inbounds nuw i8, ptr %38, i64 8
  %44 = load i64, ptr %43, align 8
  %45 = icmp eq i64 %44, 0
  br i1 %45, label %64, label %46

46:
  %47 = phi ptr [ %62, %61 ], [ %31, %42 ]
  %48 = icmp eq ptr %47, %38
  br i1 %48, label %61, label %49

49:
  %50 = getelementptr inbounds nuw i8, ptr %47, i64 8
  %51 = load i64, ptr %50, align 8
  %52 = icmp eq i64 %51, 0
  br i1 %52, label %61, label %53

53:
  %54 = load i64, ptr %47, align 8
  %55 = load i64, ptr %38, align 8
  %56 = add nsw i64 %55, %44
  %57 = icmp slt i64 %54, %56
  %58 = add nsw i64 %54, %51
  %59 = icmp slt i64 %55, %58
  %60 = select i1 %57, i1 %59, i1 false
  br i1 %60, label %67, label %61

61:
  %62 = getelementptr inbounds nuw i8, ptr %47, i64 16
  %63 = icmp ult ptr %62, %34
  br i1 %63, label %46, label %64, !llvm.loop !25

64:
  %65 = add nuw nsw i64 %36, 1
  %66 = icmp eq i64 %65, %28
  br i1 %66, label %69, label %35, !llvm.loop !26

67:
  %68 = call fastcc i32 @run_in_mode(ptr noundef %0, ptr noundef %1, i64 noundef 2, ptr noundef %3) #22
  br label %158

69:
  %70 = call ptr @lw_acquire_context(ptr noundef %0) #21
  %71 = icmp eq ptr %70, null
  br i1 %71, label %72, label %74

72:
  %73 = call i32 (ptr, i32, ptr, ...) @report(ptr noundef %3, i32 noundef 2, ptr noundef nonnull @.str.3) #22
  br label %158

74:
  %75 = call i32 @lw_run(ptr noundef nonnull %70, ptr noundef nonnull %8) #21
  switch i32 %75, label %147 [
    i32 0, label %76
    i32 6, label %151
  ]

76:
  %77 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 16), align 8
  %78 = getelementptr inbounds ptr, ptr %1, i64 %77
  %79 = load ptr, ptr %15, align 8
  %80 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 32), align 8
  %81 = icmp sgt i64 %80, 0
  br i1 %81, label %82, label %151

82:
  %83 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 40), align 8
  br label %84

84:
  %85 = phi i64 [ 0, %82 ], [ %143, %142 ]
  %86 = getelementptr inbounds nuw %struct.lw_kernel_result, ptr %83, i64 %85
  %87 = load i64, ptr %86, align 8
  %88 = getelementptr inbounds i64, ptr %79, i64 %87
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #23
  %89 = getelementptr inbounds nuw i8, ptr %88, i64 8
  store ptr %89, ptr %5, align 8
  %90 = getelementptr inbounds nuw ptr, ptr %78, i64 %85
  %91 = load ptr, ptr %90, align 8
  %92 = icmp eq ptr %91, null
  br i1 %92, label %142, label %93

93:
  %94 = getelementptr inbounds nuw i8, ptr %86, i64 8
  %95 = load ptr, ptr %94, align 8
  %96 = icmp eq ptr %95, null
  br i1 %96, label %97, label %113

97:
  %98 = getelementptr inbounds nuw i8, ptr %86, i64 16
  %99 = load i64, ptr %98, align 8
  %100 = getelementptr inbounds nuw i8, ptr %86, i64 24
  %101 = load i64, ptr %100, align 8
  %102 = sdiv i64 %99, %101
  %103 = icmp sgt i64 %101, 0
  br i1 %103, label %104, label %142

104:
  %105 = phi i64 [ %110, %104 ], [ 0, %97 ]
  %106 = load ptr, ptr %90, align 8
  %107 = mul nsw i64 %105, %102
  %108 = getelementptr inbounds i8, ptr %106, i64 %107
  %109 = getelementptr inbounds nuw i64, ptr %88, i64 %105
  call void @llvm.memcpy.p0.p0.i64(ptr align 1 %108, ptr align 8 %109, i64 %102, i1 false)
  %110 = add nuw nsw i64 %105, 1
  %111 = load i64, ptr %100, align 8
  %112 = icmp slt i64 %110, %111
  br i1 %112, label %104, label %142, !llvm.loop !27

113:
  %114 = call fastcc ptr @new_tensor(ptr noundef nonnull %95, ptr noundef %5) #22
  %115 = load ptr, ptr %90, align 8
  store ptr %114, ptr %115, align 8
  %116 = icmp eq ptr %114, null
  br i1 %116, label %145, label %117

117:
  %118 = load ptr, ptr %114, align 8
  %119 = load i64, ptr %88, align 8
  %120 = inttoptr i64 %119 to ptr
  %121 = getelementptr inbounds nuw i8, ptr %114, i64 21
  %122 = load i8, ptr %121, align 1
  %123 = lshr i8 %122, 3
  %124 = zext nneg i8 %123 to i64
  %125 = getelementptr inbounds nuw i8, ptr %114, i64 16
  %126 = load i32, ptr %125, align 8
  %127 = icmp sgt i32 %126, 0
  br i1 %127, label %128, label %140

128:
  %129 = getelementptr inbounds nuw i8, ptr %114, i64 24
  %130 = load ptr, ptr %129, align 8
  %131 = zext nneg i32 %126 to i64
  br label %132

132:
  %133 = phi i64 [ 0, %128 ], [ %138, %132 ]
  %134 = phi i64 [ %124, %128 ], [ %137, %132 ]
  %135 = getelementptr inbounds nuw i64, ptr %130, i64 %133
  %136 = load i64, ptr %135, align 8
  %137 = mul i64 %136, %134
  %138 = add nuw nsw i64 %133, 1
  %139 = icmp eq i64 %138, %131
  br i1 %139, label %140, label %132, !llvm.loop !12

140:
  %141 = phi i64 [ %124, %117 ], [ %137, %132 ]
  call void @llvm.memcpy.p0.p0.i64(ptr align 1 %118, ptr align 1 %120, i64 %141, i1 false)
  br label %142

142:
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #23
  %143 = add nuw nsw i64 %85, 1
  %144 = icmp eq i64 %143, %80
  br i1 %144, label %151, label %84, !llvm.loop !28

145:
  %146 = call i32 (ptr, i32, ptr, ...) @report(ptr noundef %3, i32 noundef 2, ptr noundef nonnull @.str.30) #22
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #23
  br label %151

147:
  %148 = getelementptr inbounds nuw i8, ptr %70, i64 24
  %149 = load ptr, ptr %148, align 8
  %150 = call i32 (ptr, i32, ptr, ...) @report(ptr noundef %3, i32 noundef %75, ptr noundef nonnull @.str.2, ptr noundef %149) #22
  br label %151

151:
  %152 = phi i32 [ %75, %74 ], [ %75, %147 ], [ 2, %145 ], [ 0, %76 ], [ 0, %142 ]
  call void @lw_release_context(ptr noundef nonnull %70) #21
  %153 = icmp eq i32 %152, 6
  %154 = icmp eq i64 %2, 0
  %155 = and i1 %154, %153
  br i1 %155, label %156, label %158

156:
  %157 = call fastcc i32 @run_in_mode(ptr noundef %0, ptr noundef %1, i64 noundef 1, ptr noundef %3) #22
  br label %158

158:
  %159 = phi i32 [ 1, %4 ], [ %68, %67 ], [ 2, %72 ], [ %157, %156 ], [ %152, %151 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %6) #23
  ret i32 %159
}

declare i64 @getauxval(i64 noundef) local_unnamed_addr #7

declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #8

declare i32 @dladdr(ptr noundef, ptr noundef) local_unnamed_addr #7

declare noundef i32 @open(ptr noundef readonly captures(none), i32 noundef, ...) local_unnamed_addr #9

declare i64 @lseek(i32 noundef, i64 noundef, i32 noundef) local_unnamed_addr #7

declare ptr @mmap(ptr noundef, i64 noundef, i32 noundef, i32 noundef, i32 noundef, i64 noundef) local_unnamed_addr #7

declare i32 @close(i32 noundef) local_unnamed_addr #6

declare i32 @munmap(ptr noundef, i64 noundef) local_unnamed_addr #7

declare void @llvm.va_start.p0(ptr) #10

declare noundef i32 @vsnprintf(ptr noundef captures(none), i64 noundef, ptr noundef readonly captures(none), ptr dead_on_return noundef) local_unnamed_addr #11

declare void @llvm.va_end.p0(ptr) #10

define internal ptr @hold_pool_of(ptr noundef captures(none) %0) #0 {
  tail call fastcc void @lock_membership(ptr noundef %0) #22
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %3 = load ptr, ptr %2, align 8
  %4 = icmp eq ptr %3, null
  br i1 %4, label %8, label %5

5:
  %6 = getelementptr inbounds nuw i8, ptr %3, i64 8
  %7 = atomicrmw add ptr %6, i64 1 seq_cst, align 8
  br label %8

8:
  store atomic i32 0, ptr %0 seq_cst, align 8
  ret ptr %3
}

declare ptr @lw_create_pool() local_unnamed_addr #6

define internal fastcc void @lock_membership(ptr noundef captures(none) %0) unnamed_addr #0 {
  %2 = tail call i32 @getpid() #21
  %3 = atomicrmw xchg ptr %0, i32 %2 seq_cst, align 8
  %4 = icmp eq i32 %3, %2
  br i1 %4, label %5, label %9

5:
  %6 = tail call i32 @sched_yield() #21
  %7 = atomicrmw xchg ptr %0, i32 %2 seq_cst, align 8
  %8 = icmp eq i32 %7, %2
  br i1 %8, label %5, label %9, !llvm.loop !29

9:
  %10 = getelementptr inbounds nuw i8, ptr %0, i64 4
  %11 = load i32, ptr %10, align 4
  %12 = icmp eq i32 %11, %2
  br i1 %12, label %15, label %13

13:
  store i32 %2, ptr %10, align 4
  %14 = getelementptr inbounds nuw i8, ptr %0, i64 8
  tail call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(16) %14, i8 0, i64 16, i1 false)
  br label %15

15:
  ret void
}

declare i32 @dl_iterate_phdr(ptr noundef, ptr noundef) local_unnamed_addr #6

define internal range(i32 0, 2) i32 @lw_search_library(ptr noundef readonly captures(none) %0, i64 %1, ptr noundef captures(none) %2) #12 {
  %4 = getelementptr inbounds nuw i8, ptr %2, i64 16
  %5 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %6 = load i16, ptr %5, align 8
  %7 = icmp eq i16 %6, 0
  %8 = load ptr, ptr %4, align 8
  br i1 %7, label %18, label %9

9:
  %10 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %11 = getelementptr inbounds nuw i8, ptr %2, i64 8
  br label %12

12:
  %13 = phi ptr [ %8, %9 ], [ %49, %48 ]
  %14 = phi i16 [ %6, %9 ], [ %50, %48 ]
  %15 = phi ptr [ %8, %9 ], [ %51, %48 ]
  %16 = phi i64 [ 0, %9 ], [ %52, %48 ]
  %17 = icmp eq ptr %15, null
  br i1 %17, label %22, label %18

18:
  %19 = phi ptr [ %8, %3 ], [ %13, %12 ], [ %49, %48 ]
  %20 = icmp ne ptr %19, null
  %21 = zext i1 %20 to i32
  ret i32 %21

22:
  %23 = load ptr, ptr %10, align 8
  %24 = getelementptr inbounds nuw %struct.Elf64_Phdr, ptr %23, i64 %16
  %25 = load i32, ptr %24, align 8
  %26 = icmp eq i32 %25, 4
  br i1 %26, label %27, label %48

27:
  %28 = getelementptr inbounds nuw i8, ptr %24, i64 40
  %29 = load i64, ptr %28, align 8
  %30 = icmp eq i64 %29, 28
  br i1 %30, label %31, label %48

31:
  %32 = load i64, ptr %0, align 8
  %33 = getelementptr inbounds nuw i8, ptr %24, i64 16
  %34 = load i64, ptr %33, align 8
  %35 = add i64 %34, %32
  %36 = inttoptr i64 %35 to ptr
  %37 = load ptr, ptr %2, align 8
  %38 = tail call i32 @bcmp(ptr noundef nonnull dereferenceable(24) %36, ptr noundef nonnull dereferenceable(24) %37, i64 24)
  %39 = icmp eq i32 %38, 0
  br i1 %39, label %40, label %48

40:
  %41 = load ptr, ptr %11, align 8
  %42 = getelementptr inbounds nuw i8, ptr %36, i64 24
  %43 = load i32, ptr %42, align 4
  %44 = sext i32 %43 to i64
  %45 = getelementptr inbounds i8, ptr %36, i64 %44
  %46 = tail call ptr %41(ptr noundef nonnull %45) #21
  store ptr %46, ptr %4, align 8
  %47 = load i16, ptr %5, align 8
  br label %48

48:
  %49 = phi ptr [ %46, %40 ], [ %13, %31 ], [ %13, %22 ], [ %13, %27 ]
  %50 = phi i16 [ %47, %40 ], [ %14, %31 ], [ %14, %22 ], [ %14, %27 ]
  %51 = phi ptr [ %46, %40 ], [ null, %31 ], [ null, %22 ], [ null, %27 ]
  %52 = add nuw nsw i64 %16, 1
  %53 = zext i16 %50 to i64
  %54 = icmp samesign ult i64 %52, %53
  br i1 %54, label %12, label %18, !llvm.loop !30
}

declare i32 @sched_yield() local_unnamed_addr #7

declare i32 @sched_getaffinity(i32 noundef, i64 noundef, ptr noundef) local_unnamed_addr #7

declare i32 @__sched_cpucount(i64 noundef, ptr noundef) local_unnamed_addr #7

declare void @lw_leave_pool(ptr noundef) local_unnamed_addr #6

declare i32 @getpid() local_unnamed_addr #7

declare ptr @llvm.stacksave.p0() #10

define internal fastcc range(i32 0, 3) i32 @make_outputs(ptr noundef readonly captures(address_is_null) %0, ptr noundef nonnull captures(none) %1, ptr noundef nonnull %2, ptr noundef captures(address_is_null) %3) unnamed_addr #3 {
  %5 = alloca ptr, align 8
  store ptr %2, ptr %5, align 8
  %6 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 32), align 8
  %7 = icmp sgt i64 %6, 0
  br i1 %7, label %8, label %108

8:
  %9 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 40), align 8
  %10 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 88), align 8
  %11 = icmp eq i64 %10, 0
  %12 = icmp eq ptr %0, null
  br label %13

13:
  %14 = phi i64 [ 0, %8 ], [ %106, %105 ]
  %15 = getelementptr inbounds nuw %struct.loopweave_port, ptr %9, i64 %14
  %16 = load ptr, ptr %5, align 8
  br i1 %11, label %21, label %17

17:
  %18 = getelementptr inbounds nuw i8, ptr %16, i64 8
  store ptr %18, ptr %5, align 8
  %19 = load i64, ptr %16, align 8
  %20 = inttoptr i64 %19 to ptr
  br label %21

21:
  %22 = phi ptr [ %18, %17 ], [ %16, %13 ]
  %23 = phi ptr [ %20, %17 ], [ null, %13 ]
  br i1 %12, label %58, label %24

24:
  %25 = getelementptr inbounds nuw %struct.DLTensor, ptr %0, i64 %14
  %26 = load ptr, ptr %25, align 8
  %27 = icmp eq ptr %26, null
  %28 = getelementptr inbounds nuw i8, ptr %15, i64 8
  %29 = getelementptr inbounds nuw i8, ptr %15, i64 16
  %30 = getelementptr inbounds nuw i8, ptr %25, i64 24
  br i1 %27, label %62, label %31

31:
  %32 = load i32, ptr %28, align 8
  %33 = sext i32 %32 to i64
  br label %34

34:
  %35 = phi ptr [ %51, %50 ], [ %22, %31 ]
  %36 = phi i64 [ %52, %50 ], [ 0, %31 ]
  %37 = icmp slt i64 %36, %33
  br i1 %37, label %38, label %57

38:
  %39 = load ptr, ptr %29, align 8
  %40 = getelementptr inbounds nuw i64, ptr %39, i64 %36
  %41 = load i64, ptr %40, align 8
  %42 = icmp slt i64 %41, 0
  br i1 %42, label %43, label %50

43:
  %44 = load ptr, ptr %30, align 8
  %45 = getelementptr inbounds nuw i64, ptr %44, i64 %36
  %46 = load i64, ptr %45, align 8
  %47 = getelementptr inbounds nuw i8, ptr %35, i64 8
  %48 = load i64, ptr %35, align 8
  %49 = icmp eq i64 %46, %48
  br i1 %49, label %50, label %53

50:
  %51 = phi ptr [ %35, %38 ], [ %47, %43 ]
  %52 = add nuw nsw i64 %36, 1
  br label %34

53:
  %54 = trunc nuw nsw i64 %36 to i32
  %55 = load ptr, ptr %15, align 8
  %56 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %3, i32 noundef 1, ptr noundef nonnull @.str.25, ptr noundef %55, i64 noundef %48, i32 noundef %54) #22
  br label %108

57:
  store ptr %35, ptr %5, align 8
  br label %74

58:
  store ptr %22, ptr %5, align 8
  %59 = call fastcc ptr @new_tensor(ptr noundef %15, ptr noundef %5) #22
  %60 = getelementptr inbounds nuw ptr, ptr %1, i64 %14
  store ptr %59, ptr %60, align 8
  %61 = icmp eq ptr %59, null
  br i1 %61, label %66, label %74

62:
  store ptr %22, ptr %5, align 8
  %63 = call fastcc ptr @new_tensor(ptr noundef %15, ptr noundef %5) #22
  %64 = getelementptr inbounds nuw ptr, ptr %1, i64 %14
  store ptr %63, ptr %64, align 8
  %65 = icmp eq ptr %63, null
  br i1 %65, label %66, label %68

66:
  %67 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %3, i32 noundef 2, ptr noundef nonnull @.str.26) #22
  br label %108

68:
  %69 = load ptr, ptr %25, align 8
  %70 = icmp eq ptr %69, null
  br i1 %70, label %71, label %74

71:
  %72 = getelementptr inbounds nuw ptr, ptr %1, i64 %14
  %73 = load ptr, ptr %72, align 8
  br label %74

74:
  %75 = phi ptr [ %25, %57 ], [ %25, %68 ], [ %73, %71 ], [ %59, %58 ]
  %76 = icmp eq ptr %23, null
  br i1 %76, label %105, label %77

77:
  %78 = load ptr, ptr %75, align 8
  %79 = ptrtoint ptr %78 to i64
  %80 = getelementptr inbounds nuw i8, ptr %75, i64 40
  %81 = load i64, ptr %80, align 8
  %82 = add i64 %81, %79
  %83 = inttoptr i64 %82 to ptr
  %84 = getelementptr inbounds nuw i8, ptr %75, i64 21
  %85 = load i8, ptr %84, align 1
  %86 = lshr i8 %85, 3
  %87 = zext nneg i8 %86 to i64
  %88 = getelementptr inbounds nuw i8, ptr %75, i64 16
  %89 = load i32, ptr %88, align 8
  %90 = icmp sgt i32 %89, 0
  br i1 %90, label %91, label %103

91:
  %92 = getelementptr inbounds nuw i8, ptr %75, i64 24
  %93 = load ptr, ptr %92, align 8
  %94 = zext nneg i32 %89 to i64
  br label %95

95:
  %96 = phi i64 [ 0, %91 ], [ %101, %95 ]
  %97 = phi i64 [ %87, %91 ], [ %100, %95 ]
  %98 = getelementptr inbounds nuw i64, ptr %93, i64 %96
  %99 = load i64, ptr %98, align 8
  %100 = mul i64 %99, %97
  %101 = add nuw nsw i64 %96, 1
  %102 = icmp eq i64 %101, %94
  br i1 %102, label %103, label %95, !llvm.loop !12

103:
  %104 = phi i64 [ %87, %77 ], [ %100, %95 ]
  tail call void @llvm.memcpy.p0.p0.i64(ptr align 1 %83, ptr nonnull align 1 %23, i64 %104, i1 false)
  br label %105

105:
  %106 = add nuw nsw i64 %14, 1
  %107 = icmp eq i64 %106, %6
  br i1 %107, label %108, label %13, !llvm.loop !31

108:
  %109 = phi i32 [ 1, %53 ], [ 2, %66 ], [ 0, %4 ], [ 0, %105 ]
  ret i32 %109
}

declare ptr @lw_acquire_context(ptr noundef) local_unnamed_addr #6

declare i32 @lw_run(ptr noundef, ptr noundef) local_unnamed_addr #6

declare void @lw_release_context(ptr noundef) local_unnamed_addr #6

declare void @llvm.stackrestore.p0(ptr) #10

define internal fastcc noundef ptr @objection_to(ptr noundef readonly captures(none) %0, ptr noundef readonly captures(none) %1) unnamed_addr #13 {
  %3 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %4 = load i32, ptr %3, align 8
  switch i32 %4, label %86 [
    i32 1, label %5
    i32 3, label %5
  ]

5:
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %7 = load i32, ptr %6, align 8
  %8 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %9 = load i32, ptr %8, align 8
  %10 = icmp eq i32 %7, %9
  br i1 %10, label %11, label %86

11:
  %12 = getelementptr inbounds nuw i8, ptr %0, i64 20
  %13 = getelementptr inbounds nuw i8, ptr %1, i64 12
  %14 = tail call i32 @bcmp(ptr noundef nonnull dereferenceable(4) %12, ptr noundef nonnull dereferenceable(4) %13, i64 4)
  %15 = icmp eq i32 %14, 0
  br i1 %15, label %16, label %86

16:
  %17 = icmp eq i32 %7, 0
  br i1 %17, label %48, label %18

18:
  %19 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %20 = load ptr, ptr %19, align 8
  %21 = icmp eq ptr %20, null
  br i1 %21, label %86, label %22

22:
  %23 = icmp sgt i32 %7, 0
  br i1 %23, label %24, label %48

24:
  %25 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %26 = load ptr, ptr %25, align 8
  %27 = getelementptr inbounds nuw i8, ptr %1, i64 16
  %28 = load ptr, ptr %27, align 8
  %29 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_library, i64 64), align 8
  %30 = zext nneg i32 %7 to i64
  br label %31

31:
  %32 = phi i64 [ 0, %24 ], [ %46, %45 ]
  %33 = getelementptr inbounds nuw i64, ptr %26, i64 %32
  %34 = load i64, ptr %33, align 8
  %35 = getelementptr inbounds nuw i64, ptr %28, i64 %32
  %36 = load i64, ptr %35, align 8
  %37 = icmp slt i64 %36, 0
  %38 = icmp eq i64 %34, %36
  %39 = select i1 %37, i1 true, i1 %38
  br i1 %39, label %40, label %86

40:
  br i1 %37, label %41, label %45

41:
  %42 = icmp slt i64 %34, 0
  %43 = icmp sgt i64 %34, %29
  %44 = select i1 %42, i1 true, i1 %43
  br i1 %44, label %86, label %45

45:
  %46 = add nuw nsw i64 %32, 1
  %47 = icmp eq i64 %46, %30
  br i1 %47, label %53, label %31, !llvm.loop !32

48:
  %49 = getelementptr inbounds nuw i8, ptr %0, i64 21
  %50 = load i8, ptr %49, align 1
  %51 = lshr i8 %50, 3
  %52 = zext nneg i8 %51 to i64
  br label %69

53:
  %54 = getelementptr inbounds nuw i8, ptr %0, i64 21
  %55 = load i8, ptr %54, align 1
  %56 = lshr i8 %55, 3
  %57 = zext nneg i8 %56 to i64
  %58 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %59 = load ptr, ptr %58, align 8
  %60 = zext nneg i32 %7 to i64
  br label %61

61:
  %62 = phi i64 [ 0, %53 ], [ %67, %61 ]
  %63 = phi i64 [ %57, %53 ], [ %66, %61 ]
  %64 = getelementptr inbounds nuw i64, ptr %59, i64 %62
  %65 = load i64, ptr %64, align 8
  %66 = mul i64 %65, %63
  %67 = add nuw nsw i64 %62, 1
  %68 = icmp eq i64 %67, %60
  br i1 %68, label %69, label %61, !llvm.loop !12

69:
  %70 = phi i64 [ %52, %48 ], [ %57, %61 ]
  %71 = phi i64 [ %52, %48 ], [ %66, %61 ]
  %72 = icmp eq i64 %71, 0
  br i1 %72, label %86, label %73

73:
  %74 = load ptr, ptr %0, align 8
  %75 = icmp eq ptr %74, null
  br i1 %75, label %86, label %76

76:
  %77 = ptrtoint ptr %74 to i64
  %78 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %79 = load i64, ptr %78, align 8
  %80 = add i64 %79, %77
  %81 = urem i64 %80, %70
  %82 = icmp eq i64 %81, 0
  br i1 %82, label %83, label %86

83:
  %84 = tail call fastcc i1 @is_contiguous(ptr noundef nonnull %0) #22
  %85 = select i1 %84, ptr null, ptr @.str.21
  br label %86

86:
  %87 = phi ptr [ @.str.15, %11 ], [ @.str.13, %2 ], [ @.str.14, %5 ], [ @.str.19, %73 ], [ %85, %83 ], [ null, %69 ], [ @.str.16, %18 ], [ @.str.20, %76 ], [ @.str.17, %31 ], [ @.str.18, %41 ]
  ret ptr %87
}

define internal fastcc noundef i1 @is_contiguous(ptr noundef readonly captures(none) %0) unnamed_addr #14 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %3 = load i32, ptr %2, align 8
  %4 = getelementptr inbounds nuw i8, ptr %0, i64 32
  %5 = load ptr, ptr %4, align 8
  %6 = icmp eq ptr %5, null
  %7 = icmp slt i32 %3, 1
  %8 = select i1 %6, i1 true, i1 %7
  br i1 %8, label %27, label %9

9:
  %10 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %11 = load ptr, ptr %10, align 8
  %12 = zext nneg i32 %3 to i64
  br label %13

13:
  %14 = phi i64 [ %12, %9 ], [ %16, %24 ]
  %15 = phi i64 [ 1, %9 ], [ %25, %24 ]
  %16 = add nsw i64 %14, -1
  %17 = getelementptr inbounds nuw i64, ptr %11, i64 %16
  %18 = load i64, ptr %17, align 8
  %19 = icmp eq i64 %18, 1
  br i1 %19, label %24, label %20

20:
  %21 = getelementptr inbounds nuw i64, ptr %5, i64 %16
  %22 = load i64, ptr %21, align 8
  %23 = icmp eq i64 %22, %15
  br i1 %23, label %24, label %27

24:
  %25 = mul nsw i64 %18, %15
  %26 = icmp samesign ult i64 %14, 2
  br i1 %26, label %27, label %13, !llvm.loop !33

27:
  %28 = phi i1 [ true, %1 ], [ true, %24 ], [ false, %20 ]
  ret i1 %28
}

define internal fastcc noundef i1 @overlap(ptr noundef readonly captures(none) %0, ptr noundef readonly captures(none) %1) unnamed_addr #14 {
  %3 = load ptr, ptr %0, align 8
  %4 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %5 = load i64, ptr %4, align 8
  %6 = load ptr, ptr %1, align 8
  %7 = getelementptr inbounds nuw i8, ptr %1, i64 40
  %8 = load i64, ptr %7, align 8
  %9 = getelementptr inbounds nuw i8, ptr %0, i64 21
  %10 = load i8, ptr %9, align 1
  %11 = lshr i8 %10, 3
  %12 = zext nneg i8 %11 to i64
  %13 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %14 = load i32, ptr %13, align 8
  %15 = icmp sgt i32 %14, 0
  br i1 %15, label %16, label %28

16:
  %17 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %18 = load ptr, ptr %17, align 8
  %19 = zext nneg i32 %14 to i64
  br label %20

20:
  %21 = phi i64 [ 0, %16 ], [ %26, %20 ]
  %22 = phi i64 [ %12, %16 ], [ %25, %20 ]
  %23 = getelementptr inbounds nuw i64, ptr %18, i64 %21
  %24 = load i64, ptr %23, align 8
  %25 = mul i64 %24, %22
  %26 = add nuw nsw i64 %21, 1
  %27 = icmp eq i64 %26, %19
  br i1 %27, label %28, label %20, !llvm.loop !12

28:
  %29 = phi i64 [ %12, %2 ], [ %25, %20 ]
  %30 = getelementptr inbounds nuw i8, ptr %1, i64 21
  %31 = load i8, ptr %30, align 1
  %32 = lshr i8 %31, 3
  %33 = zext nneg i8 %32 to i64
  %34 = getelementptr inbounds nuw i8, ptr %1, i64 16
  %35 = load i32, ptr %34, align 8
  %36 = icmp sgt i32 %35, 0
  br i1 %36, label %37, label %49

37:
  %38 = getelementptr inbounds nuw i8, ptr %1, i64 24
  %39 = load ptr, ptr %38, align 8
  %40 = zext nneg i32 %35 to i64
  br label %41

41:
  %42 = phi i64 [ 0, %37 ], [ %47, %41 ]
  %43 = phi i64 [ %33, %37 ], [ %46, %41 ]
  %44 = getelementptr inbounds nuw i64, ptr %39, i64 %42
  %45 = load i64, ptr %44, align 8
  %46 = mul i64 %45, %43
  %47 = add nuw nsw i64 %42, 1
  %48 = icmp eq i64 %47, %40
  br i1 %48, label %49, label %41, !llvm.loop !12

49:
  %50 = phi i64 [ %33, %28 ], [ %46, %41 ]
  %51 = ptrtoint ptr %3 to i64
  %52 = add i64 %5, %51
  %53 = add i64 %29, %52
  %54 = ptrtoint ptr %6 to i64
  %55 = add i64 %8, %54
  %56 = tail call noundef i64 @llvm.umax.i64(i64 %52, i64 %55)
  %57 = add i64 %50, %55
  %58 = tail call noundef i64 @llvm.umin.i64(i64 %53, i64 %57)
  %59 = icmp ult i64 %56, %58
  ret i1 %59
}

define internal fastcc ptr @new_tensor(ptr noundef readonly captures(none) %0, ptr noundef nonnull captures(none) %1) unnamed_addr #3 {
  %3 = alloca ptr, align 8
  %4 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %5 = load i32, ptr %4, align 8
  %6 = add nsw i32 %5, 1
  %7 = zext i32 %6 to i64
  %8 = alloca i64, i64 %7, align 8
  %9 = icmp sgt i32 %5, 0
  br i1 %9, label %10, label %13

10:
  %11 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %12 = zext nneg i32 %5 to i64
  br label %44

13:
  %14 = getelementptr inbounds nuw i8, ptr %0, i64 12
  %15 = load i32, ptr %14, align 4
  %16 = shl nsw i32 %5, 1
  %17 = sext i32 %16 to i64
  %18 = shl nsw i64 %17, 3
  %19 = add nsw i64 %18, 319
  %20 = and i64 %19, -256
  %21 = lshr i32 %15, 11
  %22 = and i32 %21, 31
  %23 = zext nneg i32 %22 to i64
  br i1 %9, label %24, label %36

24:
  %25 = zext nneg i32 %5 to i64
  br label %26

26:
  %27 = phi i64 [ 0, %24 ], [ %32, %26 ]
  %28 = phi i64 [ %23, %24 ], [ %31, %26 ]
  %29 = getelementptr inbounds nuw i64, ptr %8, i64 %27
  %30 = load i64, ptr %29, align 8
  %31 = mul i64 %30, %28
  %32 = add nuw nsw i64 %27, 1
  %33 = icmp eq i64 %32, %25
  br i1 %33, label %34, label %26, !llvm.loop !12

34:
  %35 = tail call i64 @llvm.umin.i64(i64 %31, i64 4611686018427387903)
  br label %36

36:
  %37 = phi i64 [ %23, %13 ], [ %35, %34 ]
  %38 = add nsw i64 %37, %20
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #23
  %39 = call i32 @posix_memalign(ptr noundef nonnull %3, i64 noundef 256, i64 noundef %38) #21
  %40 = icmp ne i32 %39, 0
  %41 = load ptr, ptr %3, align 8
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #23
  %42 = icmp eq ptr %41, null
  %43 = select i1 %40, i1 true, i1 %42
  br i1 %43, label %85, label %59

44:
  %45 = phi i64 [ 0, %10 ], [ %57, %54 ]
  %46 = load ptr, ptr %11, align 8
  %47 = getelementptr inbounds nuw i64, ptr %46, i64 %45
  %48 = load i64, ptr %47, align 8
  %49 = icmp sgt i64 %48, -1
  br i1 %49, label %54, label %50

50:
  %51 = load ptr, ptr %1, align 8
  %52 = getelementptr inbounds nuw i8, ptr %51, i64 8
  store ptr %52, ptr %1, align 8
  %53 = load i64, ptr %51, align 8
  br label %54

54:
  %55 = phi i64 [ %53, %50 ], [ %48, %44 ]
  %56 = getelementptr inbounds nuw i64, ptr %8, i64 %45
  store i64 %55, ptr %56, align 8
  %57 = add nuw nsw i64 %45, 1
  %58 = icmp eq i64 %57, %12
  br i1 %58, label %13, label %44, !llvm.loop !34

59:
  %60 = getelementptr inbounds nuw i8, ptr %41, i64 %20
  %61 = getelementptr inbounds nuw i8, ptr %41, i64 64
  %62 = sext i32 %5 to i64
  %63 = getelementptr inbounds i64, ptr %61, i64 %62
  br i1 %9, label %64, label %66

64:
  %65 = zext nneg i32 %5 to i64
  br label %75

66:
  store ptr %60, ptr %41, align 8
  %67 = getelementptr inbounds nuw i8, ptr %41, i64 8
  store i32 1, ptr %67, align 8
  %68 = getelementptr inbounds nuw i8, ptr %41, i64 12
  store i32 0, ptr %68, align 4
  %69 = getelementptr inbounds nuw i8, ptr %41, i64 16
  store i32 %5, ptr %69, align 8
  %70 = getelementptr inbounds nuw i8, ptr %41, i64 20
  store i32 %15, ptr %70, align 4
  %71 = getelementptr inbounds nuw i8, ptr %41, i64 24
  store ptr %61, ptr %71, align 8
  %72 = getelementptr inbounds nuw i8, ptr %41, i64 32
  store ptr %63, ptr %72, align 8
  %73 = getelementptr inbounds nuw i8, ptr %41, i64 40
  %74 = getelementptr inbounds nuw i8, ptr %41, i64 56
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(16) %73, i8 0, i64 16, i1 false)
  store ptr @free, ptr %74, align 8
  br label %85

75:
  %76 = phi i64 [ %65, %64 ], [ %78, %75 ]
  %77 = phi i64 [ 1, %64 ], [ %83, %75 ]
  %78 = add nsw i64 %76, -1
  %79 = getelementptr inbounds nuw i64, ptr %8, i64 %78
  %80 = load i64, ptr %79, align 8
  %81 = getelementptr inbounds nuw i64, ptr %61, i64 %78
  store i64 %80, ptr %81, align 8
  %82 = getelementptr inbounds nuw i64, ptr %63, i64 %78
  store i64 %77, ptr %82, align 8
  %83 = mul nsw i64 %80, %77
  %84 = icmp samesign ugt i64 %76, 1
  br i1 %84, label %75, label %66, !llvm.loop !35

85:
  %86 = phi ptr [ %41, %66 ], [ null, %36 ]
  ret ptr %86
}

declare i32 @posix_memalign(ptr noundef, i64 noundef, i64 noundef) local_unnamed_addr #11

define internal fastcc range(i32 0, 2) i32 @pack_arguments(ptr noundef nonnull captures(none) %0, ptr noundef readonly captures(none) %1, ptr noundef captures(address_is_null) %2) unnamed_addr #3 {
  %4 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 16), align 8
  %5 = icmp sgt i64 %4, 0
  br i1 %5, label %6, label %294

6:
  %7 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_kernel, i64 24), align 8
  %8 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %9 = getelementptr inbounds nuw i8, ptr %0, i64 32
  %10 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %11 = getelementptr inbounds nuw i8, ptr %0, i64 16
  br label %12

12:
  %13 = phi i64 [ 0, %6 ], [ %288, %287 ]
  %14 = getelementptr inbounds nuw %struct.lw_kernel_argument, ptr %7, i64 %13
  %15 = load ptr, ptr %14, align 8
  %16 = icmp eq ptr %15, null
  br i1 %16, label %17, label %36

17:
  %18 = getelementptr inbounds nuw i8, ptr %14, i64 16
  %19 = getelementptr inbounds nuw ptr, ptr %1, i64 %13
  %20 = load ptr, ptr %19, align 8
  %21 = load i64, ptr %18, align 8
  %22 = getelementptr inbounds nuw i8, ptr %14, i64 24
  %23 = load i64, ptr %22, align 8
  %24 = sdiv i64 %21, %23
  %25 = icmp sgt i64 %23, 0
  br i1 %25, label %26, label %287

26:
  %27 = phi i64 [ %33, %26 ], [ 0, %17 ]
  %28 = load ptr, ptr %8, align 8
  store i64 0, ptr %28, align 8
  %29 = load ptr, ptr %8, align 8
  %30 = getelementptr inbounds nuw i8, ptr %29, i64 8
  store ptr %30, ptr %8, align 8
  %31 = mul nsw i64 %27, %24
  %32 = getelementptr inbounds i8, ptr %20, i64 %31
  tail call void @llvm.memcpy.p0.p0.i64(ptr align 8 %29, ptr readonly align 1 %32, i64 %24, i1 false)
  %33 = add nuw nsw i64 %27, 1
  %34 = load i64, ptr %22, align 8
  %35 = icmp slt i64 %33, %34
  br i1 %35, label %26, label %287, !llvm.loop !36

36:
  %37 = getelementptr inbounds nuw ptr, ptr %1, i64 %13
  %38 = load ptr, ptr %37, align 8
  %39 = getelementptr inbounds nuw i8, ptr %14, i64 32
  %40 = load i64, ptr %39, align 8
  %41 = add nsw i64 %40, 1
  %42 = tail call ptr @llvm.stacksave.p0()
  %43 = alloca i64, i64 %41, align 8
  %44 = getelementptr inbounds nuw i8, ptr %14, i64 16
  %45 = icmp eq ptr %38, null
  br i1 %45, label %290, label %46

46:
  %47 = getelementptr inbounds nuw i8, ptr %38, i64 8
  %48 = load i32, ptr %47, align 8
  switch i32 %48, label %290 [
    i32 1, label %49
    i32 3, label %49
  ]

49:
  %50 = getelementptr inbounds nuw i8, ptr %38, i64 16
  %51 = load i32, ptr %50, align 8
  %52 = sext i32 %51 to i64
  %53 = load i64, ptr %39, align 8
  %54 = icmp eq i64 %53, %52
  br i1 %54, label %55, label %290

55:
  %56 = getelementptr inbounds nuw i8, ptr %38, i64 20
  %57 = getelementptr inbounds nuw i8, ptr %14, i64 8
  %58 = tail call i32 @bcmp(ptr noundef nonnull readonly dereferenceable(4) %56, ptr noundef nonnull readonly dereferenceable(4) %57, i64 4)
  %59 = icmp eq i32 %58, 0
  br i1 %59, label %60, label %290

60:
  %61 = icmp eq i32 %51, 0
  br i1 %61, label %66, label %62

62:
  %63 = getelementptr inbounds nuw i8, ptr %38, i64 24
  %64 = load ptr, ptr %63, align 8
  %65 = icmp eq ptr %64, null
  br i1 %65, label %290, label %66

66:
  %67 = load i64, ptr %44, align 8
  %68 = getelementptr inbounds nuw i8, ptr %38, i64 32
  %69 = getelementptr inbounds nuw i8, ptr %38, i64 24
  %70 = zext i32 %51 to i64
  br label %71

71:
  %72 = phi i64 [ %74, %89 ], [ %70, %66 ]
  %73 = phi i64 [ %96, %89 ], [ %67, %66 ]
  %74 = add nsw i64 %72, -1
  %75 = trunc nuw i64 %72 to i32
  %76 = icmp slt i32 %75, 1
  br i1 %76, label %98, label %77

77:
  %78 = load ptr, ptr %68, align 8
  %79 = icmp eq ptr %78, null
  br i1 %79, label %80, label %82

80:
  %81 = getelementptr inbounds nuw i64, ptr %43, i64 %74
  store i64 %73, ptr %81, align 8
  br label %89

82:
  %83 = getelementptr inbounds nuw i64, ptr %78, i64 %74
  %84 = load i64, ptr %83, align 8
  %85 = getelementptr inbounds nuw i64, ptr %43, i64 %74
  %86 = tail call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %84, i64 %67)
  %87 = extractvalue { i64, i1 } %86, 1
  %88 = extractvalue { i64, i1 } %86, 0
  store i64 %88, ptr %85, align 8
  br i1 %87, label %290, label %89

89:
  %90 = load ptr, ptr %69, align 8
  %91 = getelementptr inbounds nuw i64, ptr %90, i64 %74
  %92 = load i64, ptr %91, align 8
  %93 = icmp slt i64 %92, 0
  %94 = tail call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %73, i64 %92)
  %95 = extractvalue { i64, i1 } %94, 1
  %96 = extractvalue { i64, i1 } %94, 0
  %97 = select i1 %93, i1 true, i1 %95
  br i1 %97, label %290, label %71, !llvm.loop !37

98:
  %99 = icmp eq i64 %73, 0
  %100 = load ptr, ptr %38, align 8
  br i1 %99, label %101, label %106

101:
  %102 = getelementptr inbounds nuw i8, ptr %38, i64 40
  %103 = load i64, ptr %102, align 8
  %104 = ptrtoint ptr %100 to i64
  %105 = add i64 %103, %104
  br label %147

106:
  %107 = icmp eq ptr %100, null
  br i1 %107, label %290, label %108

108:
  %109 = ptrtoint ptr %100 to i64
  %110 = getelementptr inbounds nuw i8, ptr %38, i64 40
  %111 = load i64, ptr %110, align 8
  %112 = add i64 %111, %109
  %113 = getelementptr inbounds nuw i8, ptr %14, i64 24
  %114 = load i64, ptr %113, align 8
  %115 = sdiv i64 %67, %114
  %116 = urem i64 %112, %115
  %117 = icmp eq i64 %116, 0
  br i1 %117, label %118, label %290

118:
  %119 = getelementptr inbounds nuw i8, ptr %14, i64 40
  %120 = load i64, ptr %119, align 8
  switch i64 %120, label %121 [
    i64 3, label %147
    i64 2, label %126
  ]

121:
  %122 = icmp sgt i32 %51, 0
  br i1 %122, label %126, label %123

123:
  %124 = load ptr, ptr %69, align 8
  %125 = getelementptr inbounds nuw i8, ptr %14, i64 40
  br label %156

126:
  %127 = phi i64 [ %52, %121 ], [ 1, %118 ]
  %128 = icmp eq i64 %120, 1
  %129 = load ptr, ptr %69, align 8
  br label %130

130:
  %131 = phi i64 [ 0, %126 ], [ %145, %143 ]
  %132 = phi i64 [ %67, %126 ], [ %144, %143 ]
  %133 = xor i64 %131, -1
  %134 = add i64 %52, %133
  %135 = select i1 %128, i64 %131, i64 %134
  %136 = getelementptr inbounds i64, ptr %129, i64 %135
  %137 = load i64, ptr %136, align 8
  %138 = icmp eq i64 %137, 1
  br i1 %138, label %143, label %139

139:
  %140 = getelementptr inbounds i64, ptr %43, i64 %135
  %141 = load i64, ptr %140, align 8
  %142 = icmp eq i64 %141, %132
  br i1 %142, label %143, label %290

143:
  %144 = mul nsw i64 %137, %132
  %145 = add nuw nsw i64 %131, 1
  %146 = icmp eq i64 %145, %127
  br i1 %146, label %147, label %130, !llvm.loop !38

147:
  %148 = phi i64 [ %105, %101 ], [ %112, %118 ], [ %112, %143 ]
  %149 = load ptr, ptr %69, align 8
  %150 = icmp sgt i32 %51, 0
  %151 = getelementptr inbounds nuw i8, ptr %14, i64 40
  br i1 %150, label %164, label %156

152:
  %153 = select i1 %190, i64 0, i64 %186
  %154 = load i64, ptr %151, align 8
  %155 = icmp sgt i64 %154, 1
  br i1 %155, label %162, label %258

156:
  %157 = phi ptr [ %125, %123 ], [ %151, %147 ]
  %158 = phi ptr [ %124, %123 ], [ %149, %147 ]
  %159 = phi i64 [ %112, %123 ], [ %148, %147 ]
  %160 = load i64, ptr %157, align 8
  %161 = icmp sgt i64 %160, 1
  br i1 %161, label %193, label %265

162:
  %163 = getelementptr inbounds nuw i8, ptr %14, i64 24
  br label %205

164:
  %165 = phi i64 [ %186, %164 ], [ 0, %147 ]
  %166 = phi i64 [ %191, %164 ], [ 0, %147 ]
  %167 = phi i1 [ %190, %164 ], [ false, %147 ]
  %168 = phi i64 [ %188, %164 ], [ %67, %147 ]
  %169 = load i64, ptr %151, align 8
  %170 = icmp eq i64 %169, 1
  %171 = xor i64 %166, -1
  %172 = add nsw i64 %52, %171
  %173 = select i1 %170, i64 %172, i64 %166
  %174 = getelementptr inbounds i64, ptr %149, i64 %173
  %175 = load i64, ptr %174, align 8
  %176 = load ptr, ptr %8, align 8
  %177 = getelementptr inbounds nuw i8, ptr %176, i64 8
  store ptr %177, ptr %8, align 8
  store i64 %175, ptr %176, align 8
  %178 = getelementptr inbounds nuw i64, ptr %43, i64 %166
  %179 = load i64, ptr %178, align 8
  %180 = getelementptr inbounds nuw i64, ptr %149, i64 %166
  %181 = load i64, ptr %180, align 8
  %182 = freeze i64 %181
  %183 = add nsw i64 %182, -1
  %184 = mul nsw i64 %183, %179
  %185 = tail call i64 @llvm.smin.i64(i64 %184, i64 0)
  %186 = sub nsw i64 %165, %185
  %187 = tail call i64 @llvm.abs.i64(i64 %184, i1 true)
  %188 = add nsw i64 %187, %168
  %189 = icmp eq i64 %182, 0
  %190 = or i1 %167, %189
  %191 = add nuw nsw i64 %166, 1
  %192 = icmp eq i64 %191, %52
  br i1 %192, label %152, label %164, !llvm.loop !39

193:
  %194 = phi ptr [ %158, %156 ], [ %149, %205 ]
  %195 = phi i64 [ %159, %156 ], [ %148, %205 ]
  %196 = phi i1 [ false, %156 ], [ %190, %205 ]
  %197 = phi i64 [ %67, %156 ], [ %188, %205 ]
  %198 = phi i64 [ 0, %156 ], [ %153, %205 ]
  %199 = load ptr, ptr %8, align 8
  %200 = getelementptr inbounds nuw i8, ptr %199, i64 8
  store ptr %200, ptr %8, align 8
  store i64 %198, ptr %199, align 8
  %201 = getelementptr inbounds nuw i8, ptr %14, i64 48
  %202 = load i64, ptr %201, align 8
  %203 = icmp eq i64 %202, 0
  %204 = or i1 %196, %203
  br i1 %204, label %258, label %217

205:
  %206 = phi i64 [ 0, %162 ], [ %215, %205 ]
  %207 = getelementptr inbounds nuw i64, ptr %43, i64 %206
  %208 = load i64, ptr %207, align 8
  %209 = load i64, ptr %44, align 8
  %210 = load i64, ptr %163, align 8
  %211 = sdiv i64 %209, %210
  %212 = sdiv i64 %208, %211
  %213 = load ptr, ptr %8, align 8
  %214 = getelementptr inbounds nuw i8, ptr %213, i64 8
  store ptr %214, ptr %8, align 8
  store i64 %212, ptr %213, align 8
  %215 = add nuw nsw i64 %206, 1
  %216 = icmp eq i64 %215, %52
  br i1 %216, label %193, label %205, !llvm.loop !40

217:
  %218 = load i64, ptr %39, align 8
  %219 = icmp sgt i64 %218, 0
  br i1 %219, label %220, label %265

220:
  %221 = load i64, ptr %44, align 8
  br label %222

222:
  %223 = phi i64 [ 0, %220 ], [ %255, %254 ]
  %224 = getelementptr inbounds nuw i64, ptr %43, i64 %223
  br label %229

225:
  %226 = getelementptr inbounds nuw i64, ptr %194, i64 %223
  %227 = load i64, ptr %226, align 8
  %228 = icmp sgt i64 %227, 1
  br i1 %228, label %250, label %254

229:
  %230 = phi i64 [ 0, %222 ], [ %248, %246 ]
  %231 = phi i64 [ %221, %222 ], [ %247, %246 ]
  %232 = icmp eq i64 %230, %223
  br i1 %232, label %246, label %233

233:
  %234 = getelementptr inbounds nuw i64, ptr %43, i64 %230
  %235 = load i64, ptr %234, align 8
  %236 = tail call i64 @llvm.abs.i64(i64 %235, i1 true)
  %237 = load i64, ptr %224, align 8
  %238 = tail call i64 @llvm.abs.i64(i64 %237, i1 true)
  %239 = icmp samesign ugt i64 %236, %238
  br i1 %239, label %246, label %240

240:
  %241 = getelementptr inbounds nuw i64, ptr %194, i64 %230
  %242 = load i64, ptr %241, align 8
  %243 = add nsw i64 %242, -1
  %244 = mul nsw i64 %243, %236
  %245 = add nsw i64 %244, %231
  br label %246

246:
  %247 = phi i64 [ %245, %240 ], [ %231, %233 ], [ %231, %229 ]
  %248 = add nuw nsw i64 %230, 1
  %249 = icmp eq i64 %248, %218
  br i1 %249, label %225, label %229, !llvm.loop !41

250:
  %251 = load i64, ptr %224, align 8
  %252 = tail call i64 @llvm.abs.i64(i64 %251, i1 true)
  %253 = icmp slt i64 %252, %247
  br i1 %253, label %257, label %254

254:
  %255 = add nuw nsw i64 %223, 1
  %256 = icmp eq i64 %255, %218
  br i1 %256, label %265, label %222, !llvm.loop !42

257:
  store i8 1, ptr %9, align 8
  br label %265

258:
  %259 = phi i64 [ %195, %193 ], [ %148, %152 ]
  %260 = phi i64 [ %198, %193 ], [ %153, %152 ]
  %261 = phi i64 [ %197, %193 ], [ %188, %152 ]
  %262 = phi i1 [ %196, %193 ], [ %190, %152 ]
  %263 = freeze i1 %262
  %264 = select i1 %263, i64 0, i64 %261
  br label %265

265:
  %266 = phi i64 [ %195, %217 ], [ %259, %258 ], [ %195, %257 ], [ %159, %156 ], [ %195, %254 ]
  %267 = phi i64 [ %198, %217 ], [ %260, %258 ], [ %198, %257 ], [ 0, %156 ], [ %198, %254 ]
  %268 = phi i64 [ %197, %217 ], [ %264, %258 ], [ %197, %257 ], [ %67, %156 ], [ %197, %254 ]
  %269 = sub i64 %266, %267
  %270 = load ptr, ptr %0, align 8
  %271 = load i64, ptr %10, align 8
  %272 = shl nsw i64 %271, 4
  %273 = getelementptr inbounds i8, ptr %270, i64 %272
  store i64 %269, ptr %273, align 8
  %274 = load ptr, ptr %0, align 8
  %275 = load i64, ptr %10, align 8
  %276 = shl i64 %275, 4
  %277 = getelementptr i8, ptr %274, i64 %276
  %278 = getelementptr i8, ptr %277, i64 8
  store i64 %268, ptr %278, align 8
  %279 = getelementptr inbounds nuw i8, ptr %14, i64 48
  %280 = load i64, ptr %279, align 8
  %281 = icmp ne i64 %280, 0
  %282 = load ptr, ptr %11, align 8
  %283 = load i64, ptr %10, align 8
  %284 = add nsw i64 %283, 1
  store i64 %284, ptr %10, align 8
  %285 = getelementptr inbounds i8, ptr %282, i64 %283
  %286 = zext i1 %281 to i8
  store i8 %286, ptr %285, align 1
  call void @llvm.stackrestore.p0(ptr %42)
  br label %287

287:
  %288 = add nuw nsw i64 %13, 1
  %289 = icmp eq i64 %288, %4
  br i1 %289, label %294, label %12, !llvm.loop !43

290:
  %291 = phi ptr [ @.str.28, %89 ], [ @.str.29, %139 ], [ @.str.28, %82 ], [ @.str.14, %49 ], [ @.str.16, %62 ], [ @.str.15, %55 ], [ @.str.19, %106 ], [ @.str.20, %108 ], [ @.str.13, %46 ], [ @.str.27, %36 ]
  %292 = load ptr, ptr %14, align 8
  %293 = tail call i32 (ptr, i32, ptr, ...) @report(ptr noundef %2, i32 noundef 1, ptr noundef nonnull @.str.11, ptr noundef %292, ptr noundef nonnull %291) #22
  call void @llvm.stackrestore.p0(ptr %42)
  br label %294

294:
  %295 = phi i32 [ 1, %290 ], [ 0, %3 ], [ 0, %287 ]
  ret i32 %295
}

declare void @llvm.memset.p0.i64(ptr writeonly captures(none), i8, i64, i1 immarg) #15

declare { i64, i1 } @llvm.smul.with.overflow.i64(i64, i64) #16

declare i64 @llvm.abs.i64(i64, i1 immarg) #17

declare i32 @bcmp(ptr captures(none), ptr captures(none), i64) local_unnamed_addr #18

declare i64 @llvm.umax.i64(i64, i64) #19

declare i64 @llvm.umin.i64(i64, i64) #19

declare i64 @llvm.smin.i64(i64, i64) #19

declare void @llvm.experimental.noalias.scope.decl(metadata) #20

attributes #0 = { nounwind optsize uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { mustprogress nofree norecurse nosync nounwind optsize willreturn memory(none) uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #3 = { nofree nounwind optsize uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #4 = { mustprogress nofree nounwind optsize willreturn allockind("alloc,uninitialized") allocsize(0) memory(inaccessiblemem: readwrite) "alloc-family"="malloc" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #5 = { mustprogress nounwind optsize willreturn allockind("free") memory(argmem: readwrite, inaccessiblemem: readwrite) "alloc-family"="malloc" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #6 = { optsize "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #7 = { nounwind optsize "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #8 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #9 = { nofree optsize "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #10 = { mustprogress nocallback nofree nosync nounwind willreturn }
attributes #11 = { nofree nounwind optsize "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #12 = { inlinehint nounwind optsize uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #13 = { nofree norecurse nounwind optsize memory(read, inaccessiblemem: none, target_mem0: none, target_mem1: none) uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #14 = { nofree norecurse nosync nounwind optsize memory(read, inaccessiblemem: none, target_mem0: none, target_mem1: none) uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #15 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: write) }
attributes #16 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #17 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #18 = { nocallback nofree nounwind willreturn memory(argmem: read) }
attributes #19 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #20 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite) }
attributes #21 = { nounwind optsize }
attributes #22 = { optsize }
attributes #23 = { nounwind }
attributes #24 = { nounwind optsize allocsize(0) }

!llvm.module.flags = !{!0, !1, !2}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"uwtable", i32 2}
!4 = distinct !{!4, !5}
!5 = !{!"llvm.loop.mustprogress"}
!6 = distinct !{!6, !5}
!7 = distinct !{!7, !5}
!8 = distinct !{!8, !5}
!9 = distinct !{!9, !5}
!10 = distinct !{!10, !5}
!11 = distinct !{!11, !5}
!12 = distinct !{!12, !5}
!13 = distinct !{!13, !5}
!14 = distinct !{!14, !5}
!15 = distinct !{!15, !5}
!16 = distinct !{!16, !5}
!17 = distinct !{!17, !5}
!18 = distinct !{!18, !5}
!19 = distinct !{!19, !5}
!20 = !{!21}
!21 = distinct !{!21, !22, !"lw_start_packing: argument 0"}
!22 = distinct !{!22, !"lw_start_packing"}
!23 = !{i8 0, i8 2}
!24 = !{}
!25 = distinct !{!25, !5}
!26 = distinct !{!26, !5}
!27 = distinct !{!27, !5}
!28 = distinct !{!28, !5}
!29 = distinct !{!29, !5}
!30 = distinct !{!30, !5}
!31 = distinct !{!31, !5}
!32 = distinct !{!32, !5}
!33 = distinct !{!33, !5}
!34 = distinct !{!34, !5}
!35 = distinct !{!35, !5}
!36 = distinct !{!36, !5}
!37 = distinct !{!37, !5}
!38 = distinct !{!38, !5}
!39 = distinct !{!39, !5}
!40 = distinct !{!40, !5}
!41 = distinct !{!41, !5}
!42 = distinct !{!42, !5}
!43 = distinct !{!43, !5}
