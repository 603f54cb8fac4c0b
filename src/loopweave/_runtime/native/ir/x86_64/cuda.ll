; Made from cuda.c by `make runtime`. Do not edit it.

%struct.anon.0 = type { i64, i64, i64, i64, i64, i64, i64, i64, ptr, ptr, i64, ptr, i64, ptr, ptr, ptr, ptr }
%struct.lw_device = type { ptr, ptr, ptr, ptr }
%struct.lw_code = type { ptr, i64, i64, ptr }
%struct.gpu_slot = type { i64, i64 }
%struct.gpu_graph = type { i8, ptr, ptr }
%struct.anon.1 = type { i64, ptr }
%struct.__va_list_tag = type { i32, i32, ptr, ptr }
%struct.anon.3 = type { i64, i64 }
%struct.anon.4 = type { i64, i64 }

@.str = private unnamed_addr constant [13 x i8] c"cuMemFree_v2\00", align 1
@lw_cuda_model = external local_unnamed_addr constant %struct.anon.0, align 8
@.str.1 = private unnamed_addr constant [103 x i8] c"the launch of %s, with %ld x %ld x %ld blocks of %ld x %ld x %ld threads, is past the GPU's limits: %s\00", align 1
@.str.2 = private unnamed_addr constant [87 x i8] c"the launch of %s asks for %ld bytes of workgroup memory, which is past the GPU's limit\00", align 1
@.str.3 = private unnamed_addr constant [15 x i8] c"cuLaunchKernel\00", align 1
@lw_cuda = local_unnamed_addr constant %struct.lw_device { ptr @open_program, ptr @run, ptr @close_context, ptr @close_program }, align 8
@.str.4 = private unnamed_addr constant [14 x i8] c"out of memory\00", align 1
@.str.5 = private unnamed_addr constant [20 x i8] c"cuStreamSynchronize\00", align 1
@.str.6 = private unnamed_addr constant [19 x i8] c"cuGraphExecDestroy\00", align 1
@.str.7 = private unnamed_addr constant [25 x i8] c"no GPU was found (by %s)\00", align 1
@.str.8 = private unnamed_addr constant [33 x i8] c"the GPU is out of memory (in %s)\00", align 1
@.str.9 = private unnamed_addr constant [86 x i8] c"the driver cannot be used (in %s), as happens after a fork: start workers by spawning\00", align 1
@.str.10 = private unnamed_addr constant [25 x i8] c"%s failed: %s (error %d)\00", align 1
@.str.11 = private unnamed_addr constant [14 x i8] c"unknown error\00", align 1
@.str.12 = private unnamed_addr constant [16 x i8] c"cuMemGetInfo_v2\00", align 1
@.str.13 = private unnamed_addr constant [18 x i8] c"cuMemAllocManaged\00", align 1
@.str.14 = private unnamed_addr constant [11 x i8] c"cuMemAlloc\00", align 1
@.str.15 = private unnamed_addr constant [59 x i8] c"the GPU is out of memory: it cannot hold another %lu bytes\00", align 1
@fail.heading = internal unnamed_addr constant [7 x i8] c"CUDA: \00", align 1
@.str.16 = private unnamed_addr constant [13 x i8] c"libcuda.so.1\00", align 1
@.str.17 = private unnamed_addr constant [59 x i8] c"no NVIDIA driver was found (libcuda.so.1 cannot be loaded)\00", align 1
@DRIVER_NAMES = internal unnamed_addr constant [31 x ptr] [ptr @.str.19, ptr @.str.20, ptr @.str.21, ptr @.str.22, ptr @.str.23, ptr @.str.24, ptr @.str.25, ptr @.str.26, ptr @.str.27, ptr @.str.28, ptr @.str.29, ptr @.str.30, ptr @.str.31, ptr @.str.3, ptr @.str.32, ptr @.str.13, ptr @.str, ptr @.str.12, ptr @.str.33, ptr @.str.34, ptr @.str.35, ptr @.str.36, ptr @.str.37, ptr @.str.38, ptr @.str.5, ptr @.str.39, ptr @.str.40, ptr @.str.41, ptr @.str.42, ptr @.str.43, ptr @.str.6], align 16
@.str.18 = private unnamed_addr constant [42 x i8] c"the NVIDIA driver is too old: it lacks %s\00", align 1
@.str.19 = private unnamed_addr constant [7 x i8] c"cuInit\00", align 1
@.str.20 = private unnamed_addr constant [17 x i8] c"cuGetErrorString\00", align 1
@.str.21 = private unnamed_addr constant [17 x i8] c"cuDeviceGetCount\00", align 1
@.str.22 = private unnamed_addr constant [12 x i8] c"cuDeviceGet\00", align 1
@.str.23 = private unnamed_addr constant [21 x i8] c"cuDeviceGetAttribute\00", align 1
@.str.24 = private unnamed_addr constant [25 x i8] c"cuDevicePrimaryCtxRetain\00", align 1
@.str.25 = private unnamed_addr constant [29 x i8] c"cuDevicePrimaryCtxRelease_v2\00", align 1
@.str.26 = private unnamed_addr constant [20 x i8] c"cuCtxPushCurrent_v2\00", align 1
@.str.27 = private unnamed_addr constant [19 x i8] c"cuCtxPopCurrent_v2\00", align 1
@.str.28 = private unnamed_addr constant [17 x i8] c"cuModuleLoadData\00", align 1
@.str.29 = private unnamed_addr constant [15 x i8] c"cuModuleUnload\00", align 1
@.str.30 = private unnamed_addr constant [20 x i8] c"cuModuleGetFunction\00", align 1
@.str.31 = private unnamed_addr constant [19 x i8] c"cuFuncSetAttribute\00", align 1
@.str.32 = private unnamed_addr constant [14 x i8] c"cuMemAlloc_v2\00", align 1
@.str.33 = private unnamed_addr constant [15 x i8] c"cuMemHostAlloc\00", align 1
@.str.34 = private unnamed_addr constant [14 x i8] c"cuMemFreeHost\00", align 1
@.str.35 = private unnamed_addr constant [21 x i8] c"cuMemcpyHtoDAsync_v2\00", align 1
@.str.36 = private unnamed_addr constant [21 x i8] c"cuMemcpyDtoHAsync_v2\00", align 1
@.str.37 = private unnamed_addr constant [15 x i8] c"cuStreamCreate\00", align 1
@.str.38 = private unnamed_addr constant [19 x i8] c"cuStreamDestroy_v2\00", align 1
@.str.39 = private unnamed_addr constant [24 x i8] c"cuStreamBeginCapture_v2\00", align 1
@.str.40 = private unnamed_addr constant [19 x i8] c"cuStreamEndCapture\00", align 1
@.str.41 = private unnamed_addr constant [28 x i8] c"cuGraphInstantiateWithFlags\00", align 1
@.str.42 = private unnamed_addr constant [14 x i8] c"cuGraphLaunch\00", align 1
@.str.43 = private unnamed_addr constant [15 x i8] c"cuGraphDestroy\00", align 1
@.str.44 = private unnamed_addr constant [17 x i8] c"no GPU was found\00", align 1
@.str.45 = private unnamed_addr constant [69 x i8] c"the GPU is too old: it is sm_%d, and this code needs sm_%ld or later\00", align 1
@lw_code = external local_unnamed_addr constant %struct.lw_code, align 8

define ptr @lw_cuda_scratch(ptr noundef readonly captures(none) %0, i64 noundef %1, i64 noundef %2) local_unnamed_addr #0 {
  %4 = load ptr, ptr %0, align 8
  %5 = getelementptr inbounds nuw i8, ptr %4, i64 1664
  %6 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %5) #11
  br i1 %6, label %63, label %7

7:
  %8 = getelementptr inbounds nuw i8, ptr %4, i64 40
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %9, i64 24
  %11 = load i64, ptr %10, align 8
  %12 = icmp slt i64 %1, %11
  br i1 %12, label %27, label %13

13:
  %14 = shl nsw i64 %1, 1
  %15 = or disjoint i64 %14, 1
  %16 = shl i64 %15, 4
  %17 = tail call fastcc ptr @zeroed(ptr noundef nonnull %4, i64 noundef %16) #12
  %18 = icmp eq ptr %17, null
  br i1 %18, label %63, label %19

19:
  %20 = getelementptr inbounds nuw i8, ptr %9, i64 16
  %21 = load ptr, ptr %20, align 8
  %22 = icmp eq ptr %21, null
  br i1 %22, label %26, label %23

23:
  %24 = load i64, ptr %10, align 8
  %25 = shl i64 %24, 4
  tail call void @llvm.memcpy.p0.p0.i64(ptr nonnull align 8 %17, ptr nonnull align 8 %21, i64 %25, i1 false)
  br label %26

26:
  tail call void @free(ptr noundef %21) #11
  store ptr %17, ptr %20, align 8
  store i64 %15, ptr %10, align 8
  br label %31

27:
  %28 = getelementptr inbounds nuw i8, ptr %9, i64 16
  %29 = load ptr, ptr %28, align 8
  %30 = icmp eq ptr %29, null
  br i1 %30, label %63, label %31

31:
  %32 = phi ptr [ %17, %26 ], [ %29, %27 ]
  %33 = getelementptr inbounds %struct.gpu_slot, ptr %32, i64 %1
  %34 = load i64, ptr %33, align 8
  %35 = icmp eq i64 %34, 0
  br i1 %35, label %59, label %36

36:
  %37 = getelementptr inbounds nuw i8, ptr %33, i64 8
  %38 = load i64, ptr %37, align 8
  %39 = icmp ugt i64 %2, %38
  br i1 %39, label %42, label %40

40:
  %41 = inttoptr i64 %34 to ptr
  br label %63

42:
  tail call fastcc void @wait_for_stream(ptr noundef nonnull %4) #12
  br label %43

43:
  %44 = phi i64 [ 0, %42 ], [ %48, %43 ]
  %45 = load ptr, ptr %8, align 8
  %46 = getelementptr inbounds nuw i8, ptr %45, i64 40
  %47 = getelementptr inbounds nuw %struct.gpu_graph, ptr %46, i64 %44
  tail call fastcc void @forget_graph(ptr noundef nonnull %4, ptr noundef nonnull %47) #12
  %48 = add nuw nsw i64 %44, 1
  %49 = icmp eq i64 %48, 16
  br i1 %49, label %50, label %43, !llvm.loop !5

50:
  %51 = load ptr, ptr %4, align 128
  %52 = getelementptr inbounds nuw i8, ptr %51, i64 40
  %53 = load ptr, ptr %52, align 8
  %54 = getelementptr inbounds nuw i8, ptr %53, i64 128
  %55 = load ptr, ptr %54, align 8
  %56 = load i64, ptr %33, align 8
  %57 = tail call i32 %55(i64 noundef %56) #11
  %58 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %4, ptr noundef nonnull @.str, i32 noundef %57) #12
  br label %59

59:
  %60 = tail call fastcc i64 @allocate(ptr noundef nonnull %4, i64 noundef %2) #12
  store i64 %60, ptr %33, align 8
  %61 = getelementptr inbounds nuw i8, ptr %33, i64 8
  store i64 %2, ptr %61, align 8
  %62 = inttoptr i64 %60 to ptr
  br label %63

63:
  %64 = phi ptr [ %41, %40 ], [ %62, %59 ], [ null, %27 ], [ null, %3 ], [ null, %13 ]
  ret ptr %64
}

declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

define internal fastcc void @wait_for_stream(ptr noundef %0) unnamed_addr #0 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %3 = load ptr, ptr %2, align 8
  %4 = load ptr, ptr %3, align 8
  %5 = icmp eq ptr %4, null
  br i1 %5, label %14, label %6

6:
  %7 = load ptr, ptr %0, align 128
  %8 = getelementptr inbounds nuw i8, ptr %7, i64 40
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %9, i64 192
  %11 = load ptr, ptr %10, align 8
  %12 = tail call i32 %11(ptr noundef nonnull %4) #11
  %13 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.5, i32 noundef %12) #12
  br label %14

14:
  %15 = getelementptr inbounds nuw i8, ptr %3, i64 8
  %16 = load ptr, ptr %15, align 8
  %17 = icmp eq ptr %16, null
  br i1 %17, label %30, label %18

18:
  %19 = load volatile i32, ptr %16, align 4
  %20 = icmp eq i32 %19, 0
  br i1 %20, label %30, label %21

21:
  %22 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %23 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 112), align 8
  %24 = load volatile i32, ptr %16, align 4
  %25 = add i32 %24, -1
  %26 = zext i32 %25 to i64
  %27 = getelementptr inbounds nuw ptr, ptr %23, i64 %26
  %28 = load ptr, ptr %27, align 8
  tail call void @lw_fail(ptr noundef nonnull %22, i32 noundef 1, ptr noundef %28) #11
  %29 = load ptr, ptr %15, align 8
  store volatile i32 0, ptr %29, align 4
  br label %30

30:
  ret void
}

define internal fastcc noundef zeroext i1 @check(ptr noundef %0, ptr noundef %1, i32 noundef %2) unnamed_addr #0 {
  %4 = alloca ptr, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #13
  store ptr null, ptr %4, align 8
  switch i32 %2, label %8 [
    i32 0, label %18
    i32 100, label %5
    i32 2, label %6
    i32 3, label %7
  ]

5:
  tail call void (ptr, ptr, ...) @fail(ptr noundef %0, ptr noundef nonnull @.str.7, ptr noundef %1) #12
  br label %18

6:
  tail call void (ptr, ptr, ...) @fail(ptr noundef %0, ptr noundef nonnull @.str.8, ptr noundef %1) #12
  br label %18

7:
  tail call void (ptr, ptr, ...) @fail(ptr noundef %0, ptr noundef nonnull @.str.9, ptr noundef %1) #12
  br label %18

8:
  %9 = load ptr, ptr %0, align 128
  %10 = getelementptr inbounds nuw i8, ptr %9, i64 40
  %11 = load ptr, ptr %10, align 8
  %12 = getelementptr inbounds nuw i8, ptr %11, i64 8
  %13 = load ptr, ptr %12, align 8
  %14 = call i32 %13(i32 noundef %2, ptr noundef nonnull %4) #11
  %15 = load ptr, ptr %4, align 8
  %16 = icmp eq ptr %15, null
  %17 = select i1 %16, ptr @.str.11, ptr %15
  call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.10, ptr noundef %1, ptr noundef nonnull %17, i32 noundef %2) #12
  br label %18

18:
  %19 = phi i1 [ true, %3 ], [ false, %8 ], [ false, %7 ], [ false, %6 ], [ false, %5 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #13
  ret i1 %19
}

define internal fastcc i64 @allocate(ptr noundef %0, i64 noundef %1) unnamed_addr #0 {
  %3 = alloca i64, align 8
  %4 = alloca i64, align 8
  %5 = alloca i64, align 8
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %7 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %6) #11
  br i1 %7, label %55, label %8

8:
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #13
  %9 = tail call noundef i64 @llvm.umax.i64(i64 %1, i64 1)
  %10 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  %11 = icmp eq i64 %10, 0
  br i1 %11, label %40, label %12

12:
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #13
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #13
  %13 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %6) #11
  br i1 %13, label %37, label %14

14:
  %15 = load ptr, ptr %0, align 128
  %16 = getelementptr inbounds nuw i8, ptr %15, i64 40
  %17 = load ptr, ptr %16, align 8
  %18 = getelementptr inbounds nuw i8, ptr %17, i64 136
  %19 = load ptr, ptr %18, align 8
  %20 = call i32 %19(ptr noundef nonnull %4, ptr noundef nonnull %5) #11
  %21 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.12, i32 noundef %20) #12
  br i1 %21, label %22, label %37

22:
  %23 = load i64, ptr %4, align 8
  %24 = icmp ugt i64 %9, %23
  br i1 %24, label %39, label %25

25:
  %26 = call zeroext i1 @lw_failed(ptr noundef nonnull %6) #11
  br i1 %26, label %37, label %27

27:
  %28 = load ptr, ptr %0, align 128
  %29 = getelementptr inbounds nuw i8, ptr %28, i64 40
  %30 = load ptr, ptr %29, align 8
  %31 = getelementptr inbounds nuw i8, ptr %30, i64 120
  %32 = load ptr, ptr %31, align 8
  %33 = call i32 %32(ptr noundef nonnull %3, i64 noundef %9, i32 noundef 1) #11
  %34 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.13, i32 noundef %33) #12
  %35 = load i64, ptr %3, align 8
  %36 = select i1 %34, i64 %35, i64 0
  br label %37

37:
  %38 = phi i64 [ 0, %25 ], [ 0, %14 ], [ 0, %12 ], [ %36, %27 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #13
  br label %53

39:
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #13
  br label %52

40:
  %41 = load ptr, ptr %0, align 128
  %42 = getelementptr inbounds nuw i8, ptr %41, i64 40
  %43 = load ptr, ptr %42, align 8
  %44 = getelementptr inbounds nuw i8, ptr %43, i64 112
  %45 = load ptr, ptr %44, align 8
  %46 = call i32 %45(ptr noundef nonnull %3, i64 noundef %9) #11
  %47 = icmp eq i32 %46, 2
  br i1 %47, label %52, label %48

48:
  %49 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.14, i32 noundef %46) #12
  %50 = load i64, ptr %3, align 8
  %51 = select i1 %49, i64 %50, i64 0
  br label %53

52:
  call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.15, i64 noundef %9) #12
  br label %53

53:
  %54 = phi i64 [ 0, %52 ], [ %38, %37 ], [ %51, %48 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #13
  br label %55

55:
  %56 = phi i64 [ %54, %53 ], [ 0, %2 ]
  ret i64 %56
}

declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #2

declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

define ptr @lw_cuda_borrow(ptr noundef readonly captures(none) %0, i64 noundef %1) local_unnamed_addr #0 {
  %3 = load ptr, ptr %0, align 8
  %4 = getelementptr inbounds nuw i8, ptr %3, i64 40
  %5 = load ptr, ptr %4, align 8
  %6 = getelementptr inbounds nuw i8, ptr %5, i64 32
  %7 = load i64, ptr %6, align 8
  %8 = add nsw i64 %7, 1
  store i64 %8, ptr %6, align 8
  %9 = tail call ptr @lw_cuda_scratch(ptr noundef nonnull %0, i64 noundef %7, i64 noundef %1) #12
  ret ptr %9
}

define void @lw_cuda_launch(ptr noundef readonly captures(none) %0, i64 noundef %1, ptr noundef readonly captures(none) %2, i64 noundef %3, ptr noundef %4) local_unnamed_addr #0 {
  %6 = load ptr, ptr %0, align 8
  %7 = load ptr, ptr %6, align 128
  %8 = getelementptr inbounds nuw i8, ptr %7, i64 40
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %6, i64 40
  %11 = load ptr, ptr %10, align 8
  %12 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 104), align 8
  %13 = getelementptr inbounds %struct.anon.1, ptr %12, i64 %1
  %14 = getelementptr inbounds nuw i8, ptr %13, i64 8
  %15 = load ptr, ptr %14, align 8
  %16 = getelementptr inbounds nuw i8, ptr %9, i64 272
  %17 = load ptr, ptr %16, align 8
  %18 = getelementptr inbounds ptr, ptr %17, i64 %1
  %19 = load ptr, ptr %18, align 8
  %20 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 120), align 8
  br label %24

21:
  %22 = add nuw nsw i64 %25, 1
  %23 = icmp eq i64 %22, 6
  br i1 %23, label %31, label %24, !llvm.loop !7

24:
  %25 = phi i64 [ 0, %5 ], [ %22, %21 ]
  %26 = getelementptr inbounds nuw i64, ptr %2, i64 %25
  %27 = load i64, ptr %26, align 8
  %28 = getelementptr inbounds nuw i64, ptr %20, i64 %25
  %29 = load i64, ptr %28, align 8
  %30 = icmp ugt i64 %27, %29
  br i1 %30, label %45, label %21

31:
  %32 = getelementptr inbounds nuw i8, ptr %2, i64 24
  %33 = load i64, ptr %32, align 8
  %34 = getelementptr inbounds nuw i8, ptr %2, i64 32
  %35 = load i64, ptr %34, align 8
  %36 = mul i64 %35, %33
  %37 = getelementptr inbounds nuw i8, ptr %2, i64 40
  %38 = load i64, ptr %37, align 8
  %39 = mul i64 %36, %38
  %40 = icmp eq i64 %39, 0
  br i1 %40, label %52, label %41

41:
  %42 = getelementptr inbounds nuw i8, ptr %20, i64 48
  %43 = load i64, ptr %42, align 8
  %44 = icmp ugt i64 %39, %43
  br i1 %44, label %52, label %62

45:
  %46 = getelementptr inbounds nuw i8, ptr %2, i64 24
  %47 = load i64, ptr %46, align 8
  %48 = getelementptr inbounds nuw i8, ptr %2, i64 32
  %49 = load i64, ptr %48, align 8
  %50 = getelementptr inbounds nuw i8, ptr %2, i64 40
  %51 = load i64, ptr %50, align 8
  br label %52

52:
  %53 = phi i64 [ %51, %45 ], [ %38, %31 ], [ %38, %41 ]
  %54 = phi i64 [ %49, %45 ], [ %35, %31 ], [ %35, %41 ]
  %55 = phi i64 [ %47, %45 ], [ %33, %31 ], [ %33, %41 ]
  %56 = load i64, ptr %2, align 8
  %57 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %58 = load i64, ptr %57, align 8
  %59 = getelementptr inbounds nuw i8, ptr %2, i64 16
  %60 = load i64, ptr %59, align 8
  %61 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 128), align 8
  tail call void (ptr, ptr, ...) @fail(ptr noundef nonnull %6, ptr noundef nonnull @.str.1, ptr noundef %15, i64 noundef %56, i64 noundef %58, i64 noundef %60, i64 noundef %55, i64 noundef %54, i64 noundef %53, ptr noundef %61) #12
  br label %112

62:
  %63 = load i64, ptr %2, align 8
  %64 = icmp eq i64 %63, 0
  br i1 %64, label %112, label %65

65:
  %66 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %67 = load i64, ptr %66, align 8
  %68 = icmp eq i64 %67, 0
  br i1 %68, label %112, label %69

69:
  %70 = getelementptr inbounds nuw i8, ptr %2, i64 16
  %71 = load i64, ptr %70, align 8
  %72 = icmp eq i64 %71, 0
  br i1 %72, label %112, label %73

73:
  %74 = icmp eq i64 %3, 0
  br i1 %74, label %82, label %75

75:
  %76 = getelementptr inbounds nuw i8, ptr %9, i64 96
  %77 = load ptr, ptr %76, align 8
  %78 = trunc i64 %3 to i32
  %79 = tail call i32 %77(ptr noundef %19, i32 noundef 8, i32 noundef %78) #11
  %80 = icmp eq i32 %79, 0
  br i1 %80, label %82, label %81

81:
  tail call void (ptr, ptr, ...) @fail(ptr noundef nonnull %6, ptr noundef nonnull @.str.2, ptr noundef %15, i64 noundef %3) #12
  br label %82

82:
  %83 = getelementptr inbounds nuw i8, ptr %11, i64 8
  store ptr %83, ptr %4, align 8
  %84 = getelementptr inbounds nuw i8, ptr %6, i64 1664
  %85 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %84) #11
  br i1 %85, label %108, label %86

86:
  %87 = load ptr, ptr %6, align 128
  %88 = getelementptr inbounds nuw i8, ptr %87, i64 40
  %89 = load ptr, ptr %88, align 8
  %90 = getelementptr inbounds nuw i8, ptr %89, i64 104
  %91 = load ptr, ptr %90, align 8
  %92 = load i64, ptr %2, align 8
  %93 = trunc i64 %92 to i32
  %94 = load i64, ptr %66, align 8
  %95 = trunc i64 %94 to i32
  %96 = load i64, ptr %70, align 8
  %97 = trunc i64 %96 to i32
  %98 = load i64, ptr %32, align 8
  %99 = trunc i64 %98 to i32
  %100 = load i64, ptr %34, align 8
  %101 = trunc i64 %100 to i32
  %102 = load i64, ptr %37, align 8
  %103 = trunc i64 %102 to i32
  %104 = trunc i64 %3 to i32
  %105 = load ptr, ptr %11, align 8
  %106 = tail call i32 %91(ptr noundef %19, i32 noundef %93, i32 noundef %95, i32 noundef %97, i32 noundef %99, i32 noundef %101, i32 noundef %103, i32 noundef %104, ptr noundef %105, ptr noundef nonnull %4, ptr noundef null) #11
  %107 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %6, ptr noundef nonnull @.str.3, i32 noundef %106) #12
  br label %108

108:
  %109 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 16), align 8
  %110 = icmp eq i64 %109, 0
  br i1 %110, label %112, label %111

111:
  tail call fastcc void @wait_for_stream(ptr noundef nonnull %6) #12
  br label %112

112:
  ret void
}

define internal void @fail(ptr noundef %0, ptr noundef readonly captures(none) %1, ...) unnamed_addr #0 {
  %3 = alloca [1 x %struct.__va_list_tag], align 16
  %4 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %5 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %4) #11
  br i1 %5, label %10, label %6

6:
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 522
  tail call void @llvm.memcpy.p0.p0.i64(ptr noundef nonnull align 2 dereferenceable(6) %7, ptr noundef nonnull align 1 dereferenceable(6) @fail.heading, i64 6, i1 false)
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #13
  call void @llvm.va_start.p0(ptr nonnull %3)
  %8 = getelementptr inbounds nuw i8, ptr %0, i64 528
  %9 = call i32 @vsnprintf(ptr noundef nonnull %8, i64 noundef 1018, ptr noundef %1, ptr noundef nonnull %3) #11
  call void @llvm.va_end.p0(ptr nonnull %3)
  call void @lw_fail(ptr noundef nonnull %4, i32 noundef 5, ptr noundef nonnull %7) #11
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #13
  br label %10

10:
  ret void
}

define internal void @open_program(ptr noundef %0) #0 {
  %2 = alloca ptr, align 8
  %3 = alloca i32, align 4
  %4 = alloca i32, align 4
  %5 = alloca i32, align 4
  %6 = alloca ptr, align 8
  %7 = load ptr, ptr %0, align 128
  %8 = tail call fastcc ptr @zeroed(ptr noundef nonnull %0, i64 noundef 288) #12
  %9 = getelementptr inbounds nuw i8, ptr %7, i64 40
  store ptr %8, ptr %9, align 8
  %10 = icmp eq ptr %8, null
  br i1 %10, label %248, label %11

11:
  %12 = tail call ptr @dlopen(ptr noundef nonnull @.str.16, i32 noundef 2) #11
  %13 = icmp eq ptr %12, null
  br i1 %13, label %14, label %15

14:
  tail call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.17) #12
  br label %15

15:
  %16 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  br label %17

17:
  %18 = phi i64 [ 0, %15 ], [ %31, %30 ]
  %19 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %19, label %33, label %20

20:
  %21 = getelementptr inbounds nuw ptr, ptr @DRIVER_NAMES, i64 %18
  %22 = load ptr, ptr %21, align 8
  %23 = tail call ptr @dlsym(ptr noundef %12, ptr noundef %22) #11
  %24 = load ptr, ptr %0, align 128
  %25 = getelementptr inbounds nuw i8, ptr %24, i64 40
  %26 = load ptr, ptr %25, align 8
  %27 = getelementptr inbounds nuw ptr, ptr %26, i64 %18
  store ptr %23, ptr %27, align 8
  %28 = icmp eq ptr %23, null
  br i1 %28, label %29, label %30

29:
  tail call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.18, ptr noundef %22) #12
  br label %30

30:
  %31 = add nuw nsw i64 %18, 1
  %32 = icmp eq i64 %31, 31
  br i1 %32, label %33, label %17, !llvm.loop !8

33:
  %34 = load ptr, ptr %0, align 128
  %35 = getelementptr inbounds nuw i8, ptr %34, i64 40
  %36 = load ptr, ptr %35, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #13
  store i32 0, ptr %3, align 4
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #13
  store i32 0, ptr %4, align 4
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #13
  store i32 0, ptr %5, align 4
  %37 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %37, label %45, label %38

38:
  %39 = load ptr, ptr %0, align 128
  %40 = getelementptr inbounds nuw i8, ptr %39, i64 40
  %41 = load ptr, ptr %40, align 8
  %42 = load ptr, ptr %41, align 8
  %43 = tail call i32 %42(i32 noundef 0) #11
  %44 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.19, i32 noundef %43) #12
  br label %45

45:
  %46 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %46, label %59, label %47

47:
  %48 = load ptr, ptr %0, align 128
  %49 = getelementptr inbounds nuw i8, ptr %48, i64 40
  %50 = load ptr, ptr %49, align 8
  %51 = getelementptr inbounds nuw i8, ptr %50, i64 16
  %52 = load ptr, ptr %51, align 8
  %53 = call i32 %52(ptr noundef nonnull %3) #11
  %54 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.21, i32 noundef %53) #12
  %55 = load i32, ptr %3, align 4
  %56 = icmp eq i32 %55, 0
  %57 = select i1 %54, i1 %56, i1 false
  br i1 %57, label %58, label %59

58:
  call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.44) #12
  br label %59

59:
  %60 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %60, label %70, label %61

61:
  %62 = load ptr, ptr %0, align 128
  %63 = getelementptr inbounds nuw i8, ptr %62, i64 40
  %64 = load ptr, ptr %63, align 8
  %65 = getelementptr inbounds nuw i8, ptr %64, i64 24
  %66 = load ptr, ptr %65, align 8
  %67 = getelementptr inbounds nuw i8, ptr %36, i64 248
  %68 = call i32 %66(ptr noundef nonnull %67, i32 noundef 0) #11
  %69 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.22, i32 noundef %68) #12
  br label %70

70:
  %71 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %71, label %82, label %72

72:
  %73 = load ptr, ptr %0, align 128
  %74 = getelementptr inbounds nuw i8, ptr %73, i64 40
  %75 = load ptr, ptr %74, align 8
  %76 = getelementptr inbounds nuw i8, ptr %75, i64 32
  %77 = load ptr, ptr %76, align 8
  %78 = getelementptr inbounds nuw i8, ptr %36, i64 248
  %79 = load i32, ptr %78, align 8
  %80 = call i32 %77(ptr noundef nonnull %4, i32 noundef 75, i32 noundef %79) #11
  %81 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.23, i32 noundef %80) #12
  br label %82

82:
  %83 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %83, label %95, label %84

84:
  %85 = load ptr, ptr %0, align 128
  %86 = getelementptr inbounds nuw i8, ptr %85, i64 40
  %87 = load ptr, ptr %86, align 8
  %88 = getelementptr inbounds nuw i8, ptr %87, i64 32
  %89 = load ptr, ptr %88, align 8
  %90 = getelementptr inbounds nuw i8, ptr %36, i64 248
  %91 = load i32, ptr %90, align 8
  %92 = call i32 %89(ptr noundef nonnull %5, i32 noundef 76, i32 noundef %91) #11
  %93 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.23, i32 noundef %92) #12
  %94 = load i32, ptr %5, align 4
  br label %95

95:
  %96 = phi i32 [ %94, %84 ], [ 0, %82 ]
  %97 = load i32, ptr %4, align 4
  %98 = mul nsw i32 %97, 10
  %99 = add nsw i32 %98, %96
  %100 = sext i32 %99 to i64
  %101 = load i64, ptr @lw_cuda_model, align 8
  %102 = icmp sgt i64 %101, %100
  br i1 %102, label %103, label %104

103:
  call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.45, i32 noundef %99, i64 noundef %101) #12
  br label %104

104:
  call void @llvm.lifetime.start.p0(ptr nonnull %6) #13
  %105 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %105, label %119, label %106

106:
  %107 = load ptr, ptr %0, align 128
  %108 = getelementptr inbounds nuw i8, ptr %107, i64 40
  %109 = load ptr, ptr %108, align 8
  %110 = getelementptr inbounds nuw i8, ptr %109, i64 40
  %111 = load ptr, ptr %110, align 8
  %112 = getelementptr inbounds nuw i8, ptr %36, i64 248
  %113 = load i32, ptr %112, align 8
  %114 = call i32 %111(ptr noundef nonnull %6, i32 noundef %113) #11
  %115 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.24, i32 noundef %114) #12
  br i1 %115, label %116, label %119

116:
  %117 = load ptr, ptr %6, align 8
  %118 = getelementptr inbounds nuw i8, ptr %36, i64 256
  store ptr %117, ptr %118, align 8
  br label %119

119:
  call void @llvm.lifetime.end.p0(ptr nonnull %6) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #13
  %120 = call fastcc zeroext i1 @enter(ptr noundef nonnull %0) #12
  br i1 %120, label %121, label %248

121:
  %122 = load ptr, ptr %0, align 128
  %123 = getelementptr inbounds nuw i8, ptr %122, i64 40
  %124 = load ptr, ptr %123, align 8
  %125 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 80), align 8
  %126 = shl i64 %125, 3
  %127 = call fastcc ptr @zeroed(ptr noundef nonnull %0, i64 noundef %126) #12
  %128 = getelementptr inbounds nuw i8, ptr %124, i64 264
  store ptr %127, ptr %128, align 8
  %129 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 96), align 8
  %130 = shl i64 %129, 3
  %131 = call fastcc ptr @zeroed(ptr noundef nonnull %0, i64 noundef %130) #12
  %132 = getelementptr inbounds nuw i8, ptr %124, i64 272
  store ptr %131, ptr %132, align 8
  %133 = icmp sgt i64 %125, 0
  br i1 %133, label %134, label %136

134:
  %135 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 88), align 8
  br label %140

136:
  %137 = icmp sgt i64 %129, 0
  br i1 %137, label %138, label %183

138:
  %139 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 104), align 8
  br label %160

140:
  %141 = phi i64 [ 0, %134 ], [ %158, %157 ]
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #13
  %142 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %142, label %157, label %143

143:
  %144 = load ptr, ptr %0, align 128
  %145 = getelementptr inbounds nuw i8, ptr %144, i64 40
  %146 = load ptr, ptr %145, align 8
  %147 = getelementptr inbounds nuw i8, ptr %146, i64 72
  %148 = load ptr, ptr %147, align 8
  %149 = getelementptr inbounds nuw ptr, ptr %135, i64 %141
  %150 = load ptr, ptr %149, align 8
  %151 = call i32 %148(ptr noundef nonnull %2, ptr noundef %150) #11
  %152 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.28, i32 noundef %151) #12
  br i1 %152, label %153, label %157

153:
  %154 = load ptr, ptr %2, align 8
  %155 = load ptr, ptr %128, align 8
  %156 = getelementptr inbounds nuw ptr, ptr %155, i64 %141
  store ptr %154, ptr %156, align 8
  br label %157

157:
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #13
  %158 = add nuw nsw i64 %141, 1
  %159 = icmp eq i64 %158, %125
  br i1 %159, label %136, label %140, !llvm.loop !9

160:
  %161 = phi i64 [ 0, %138 ], [ %181, %180 ]
  %162 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %162, label %180, label %163

163:
  %164 = load ptr, ptr %0, align 128
  %165 = getelementptr inbounds nuw i8, ptr %164, i64 40
  %166 = load ptr, ptr %165, align 8
  %167 = getelementptr inbounds nuw i8, ptr %166, i64 88
  %168 = load ptr, ptr %167, align 8
  %169 = load ptr, ptr %132, align 8
  %170 = getelementptr inbounds nuw ptr, ptr %169, i64 %161
  %171 = load ptr, ptr %128, align 8
  %172 = getelementptr inbounds nuw %struct.anon.1, ptr %139, i64 %161
  %173 = load i64, ptr %172, align 8
  %174 = getelementptr inbounds ptr, ptr %171, i64 %173
  %175 = load ptr, ptr %174, align 8
  %176 = getelementptr inbounds nuw i8, ptr %172, i64 8
  %177 = load ptr, ptr %176, align 8
  %178 = call i32 %168(ptr noundef %170, ptr noundef %175, ptr noundef %177) #11
  %179 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.30, i32 noundef %178) #12
  br label %180

180:
  %181 = add nuw nsw i64 %161, 1
  %182 = icmp eq i64 %181, %129
  br i1 %182, label %183, label %160, !llvm.loop !10

183:
  %184 = getelementptr inbounds nuw i8, ptr %8, i64 280
  %185 = getelementptr inbounds nuw i8, ptr %7, i64 32
  %186 = load i64, ptr %184, align 8
  %187 = load i64, ptr %185, align 8
  %188 = icmp slt i64 %186, %187
  br i1 %188, label %189, label %247

189:
  %190 = getelementptr inbounds nuw i8, ptr %7, i64 24
  %191 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  br label %192

192:
  %193 = phi i64 [ %186, %189 ], [ %244, %242 ]
  %194 = load ptr, ptr %190, align 8
  %195 = getelementptr inbounds ptr, ptr %194, i64 %193
  %196 = load ptr, ptr %195, align 8
  %197 = getelementptr inbounds nuw i8, ptr %196, i64 24
  %198 = getelementptr inbounds %struct.anon.3, ptr %197, i64 %191
  %199 = getelementptr inbounds nuw i8, ptr %196, i64 16
  %200 = cmpxchg ptr %199, i32 0, i32 1 seq_cst seq_cst, align 4
  %201 = extractvalue { i32, i1 } %200, 1
  br i1 %201, label %209, label %202

202:
  %203 = atomicrmw xchg ptr %199, i32 2 seq_cst, align 4
  %204 = icmp eq i32 %203, 0
  br i1 %204, label %209, label %205

205:
  %206 = call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %199, i32 noundef 128, i32 noundef 2, ptr noundef null) #11
  %207 = atomicrmw xchg ptr %199, i32 2 seq_cst, align 4
  %208 = icmp eq i32 %207, 0
  br i1 %208, label %209, label %205, !llvm.loop !11

209:
  %210 = getelementptr inbounds nuw i8, ptr %198, i64 8
  %211 = load i64, ptr %210, align 8
  %212 = icmp eq i64 %211, 0
  br i1 %212, label %213, label %230

213:
  %214 = getelementptr inbounds nuw i8, ptr %196, i64 8
  %215 = load i64, ptr %214, align 8
  %216 = call fastcc i64 @allocate(ptr noundef nonnull %0, i64 noundef %215) #12
  store i64 %216, ptr %198, align 8
  %217 = icmp eq i64 %216, 0
  br i1 %217, label %230, label %218

218:
  %219 = load ptr, ptr %196, align 8
  %220 = load i64, ptr %214, align 8
  call fastcc void @upload(ptr noundef nonnull %0, i64 noundef %216, ptr noundef %219, i64 noundef %220) #12
  call fastcc void @wait_for_stream(ptr noundef nonnull %0) #12
  %221 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %221, label %222, label %230

222:
  %223 = load ptr, ptr %0, align 128
  %224 = getelementptr inbounds nuw i8, ptr %223, i64 40
  %225 = load ptr, ptr %224, align 8
  %226 = getelementptr inbounds nuw i8, ptr %225, i64 128
  %227 = load ptr, ptr %226, align 8
  %228 = load i64, ptr %198, align 8
  %229 = call i32 %227(i64 noundef %228) #11
  br label %230

230:
  %231 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %231, label %235, label %232

232:
  %233 = load i64, ptr %210, align 8
  %234 = add i64 %233, 1
  store i64 %234, ptr %210, align 8
  br label %235

235:
  %236 = atomicrmw xchg ptr %199, i32 0 seq_cst, align 4
  %237 = icmp eq i32 %236, 2
  br i1 %237, label %238, label %240

238:
  %239 = call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %199, i32 noundef 129, i32 noundef 1) #11
  br label %240

240:
  %241 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #11
  br i1 %241, label %247, label %242

242:
  %243 = load i64, ptr %184, align 8
  %244 = add nsw i64 %243, 1
  store i64 %244, ptr %184, align 8
  %245 = load i64, ptr %185, align 8
  %246 = icmp slt i64 %244, %245
  br i1 %246, label %192, label %247, !llvm.loop !12

247:
  call fastcc void @leave(ptr noundef nonnull %0) #12
  br label %248

248:
  ret void
}

define internal void @run(ptr noundef %0, ptr noundef %1) #0 {
  %3 = tail call fastcc zeroext i1 @enter(ptr noundef %0) #12
  br i1 %3, label %4, label %5

4:
  tail call fastcc void @run_on_device(ptr noundef %0, ptr noundef %1) #12
  tail call fastcc void @leave(ptr noundef %0) #12
  br label %5

5:
  ret void
}

define internal void @close_context(ptr noundef %0) #0 {
  %2 = alloca ptr, align 8
  %3 = load ptr, ptr %0, align 128
  %4 = getelementptr inbounds nuw i8, ptr %3, i64 40
  %5 = load ptr, ptr %4, align 8
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %7 = load ptr, ptr %6, align 8
  %8 = icmp eq ptr %7, null
  br i1 %8, label %69, label %9

9:
  %10 = getelementptr inbounds nuw i8, ptr %5, i64 256
  %11 = load ptr, ptr %10, align 8
  %12 = icmp eq ptr %11, null
  br i1 %12, label %66, label %13

13:
  %14 = getelementptr inbounds nuw i8, ptr %5, i64 56
  %15 = load ptr, ptr %14, align 8
  %16 = tail call i32 %15(ptr noundef nonnull %11) #11
  %17 = icmp eq i32 %16, 0
  br i1 %17, label %18, label %66

18:
  %19 = phi i64 [ %23, %18 ], [ 0, %13 ]
  %20 = load ptr, ptr %6, align 8
  %21 = getelementptr inbounds nuw i8, ptr %20, i64 40
  %22 = getelementptr inbounds nuw %struct.gpu_graph, ptr %21, i64 %19
  tail call fastcc void @forget_graph(ptr noundef nonnull %0, ptr noundef nonnull %22) #12
  %23 = add nuw nsw i64 %19, 1
  %24 = icmp eq i64 %23, 16
  br i1 %24, label %25, label %18, !llvm.loop !5

25:
  %26 = getelementptr inbounds nuw i8, ptr %7, i64 24
  %27 = load i64, ptr %26, align 8
  %28 = icmp sgt i64 %27, 0
  br i1 %28, label %29, label %32

29:
  %30 = getelementptr inbounds nuw i8, ptr %7, i64 16
  %31 = getelementptr inbounds nuw i8, ptr %5, i64 128
  br label %36

32:
  %33 = getelementptr inbounds nuw i8, ptr %7, i64 8
  %34 = load ptr, ptr %33, align 8
  %35 = icmp eq ptr %34, null
  br i1 %35, label %55, label %51

36:
  %37 = phi i64 [ %27, %29 ], [ %48, %47 ]
  %38 = phi i64 [ 0, %29 ], [ %49, %47 ]
  %39 = load ptr, ptr %30, align 8
  %40 = getelementptr inbounds nuw %struct.gpu_slot, ptr %39, i64 %38
  %41 = load i64, ptr %40, align 8
  %42 = icmp eq i64 %41, 0
  br i1 %42, label %47, label %43

43:
  %44 = load ptr, ptr %31, align 8
  %45 = tail call i32 %44(i64 noundef %41) #11
  %46 = load i64, ptr %26, align 8
  br label %47

47:
  %48 = phi i64 [ %37, %36 ], [ %46, %43 ]
  %49 = add nuw nsw i64 %38, 1
  %50 = icmp slt i64 %49, %48
  br i1 %50, label %36, label %32, !llvm.loop !13

51:
  %52 = getelementptr inbounds nuw i8, ptr %5, i64 152
  %53 = load ptr, ptr %52, align 8
  %54 = tail call i32 %53(ptr noundef nonnull %34) #11
  br label %55

55:
  %56 = load ptr, ptr %7, align 8
  %57 = icmp eq ptr %56, null
  br i1 %57, label %62, label %58

58:
  %59 = getelementptr inbounds nuw i8, ptr %5, i64 184
  %60 = load ptr, ptr %59, align 8
  %61 = tail call i32 %60(ptr noundef nonnull %56) #11
  br label %62

62:
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #13
  %63 = getelementptr inbounds nuw i8, ptr %5, i64 64
  %64 = load ptr, ptr %63, align 8
  %65 = call i32 %64(ptr noundef nonnull %2) #11
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #13
  br label %66

66:
  %67 = getelementptr inbounds nuw i8, ptr %7, i64 16
  %68 = load ptr, ptr %67, align 8
  call void @free(ptr noundef %68) #11
  call void @free(ptr noundef nonnull %7) #11
  br label %69

69:
  ret void
}

define internal void @close_program(ptr noundef readonly captures(none) %0) #0 {
  %2 = alloca ptr, align 8
  %3 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %4 = load ptr, ptr %3, align 8
  %5 = icmp eq ptr %4, null
  br i1 %5, label %101, label %6

6:
  %7 = getelementptr inbounds nuw i8, ptr %4, i64 256
  %8 = load ptr, ptr %7, align 8
  %9 = icmp eq ptr %8, null
  br i1 %9, label %96, label %10

10:
  %11 = getelementptr inbounds nuw i8, ptr %4, i64 56
  %12 = load ptr, ptr %11, align 8
  %13 = tail call i32 %12(ptr noundef nonnull %8) #11
  %14 = icmp eq i32 %13, 0
  br i1 %14, label %15, label %87

15:
  %16 = getelementptr inbounds nuw i8, ptr %4, i64 264
  %17 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 80), align 8
  %18 = load ptr, ptr %16, align 8
  %19 = icmp ne ptr %18, null
  %20 = icmp sgt i64 %17, 0
  %21 = select i1 %19, i1 %20, i1 false
  br i1 %21, label %22, label %24

22:
  %23 = getelementptr inbounds nuw i8, ptr %4, i64 80
  br label %32

24:
  %25 = getelementptr inbounds nuw i8, ptr %4, i64 280
  %26 = load i64, ptr %25, align 8
  %27 = icmp sgt i64 %26, 0
  br i1 %27, label %28, label %48

28:
  %29 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %30 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  %31 = getelementptr inbounds nuw i8, ptr %4, i64 128
  br label %52

32:
  %33 = phi ptr [ %18, %22 ], [ %43, %42 ]
  %34 = phi i64 [ 0, %22 ], [ %44, %42 ]
  %35 = getelementptr inbounds nuw ptr, ptr %33, i64 %34
  %36 = load ptr, ptr %35, align 8
  %37 = icmp eq ptr %36, null
  br i1 %37, label %42, label %38

38:
  %39 = load ptr, ptr %23, align 8
  %40 = tail call i32 %39(ptr noundef nonnull %36) #11
  %41 = load ptr, ptr %16, align 8
  br label %42

42:
  %43 = phi ptr [ %33, %32 ], [ %41, %38 ]
  %44 = add nuw nsw i64 %34, 1
  %45 = icmp ne ptr %43, null
  %46 = icmp slt i64 %44, %17
  %47 = select i1 %45, i1 %46, i1 false
  br i1 %47, label %32, label %24, !llvm.loop !14

48:
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #13
  %49 = getelementptr inbounds nuw i8, ptr %4, i64 64
  %50 = load ptr, ptr %49, align 8
  %51 = call i32 %50(ptr noundef nonnull %2) #11
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #13
  br label %87

52:
  %53 = phi i64 [ 0, %28 ], [ %84, %83 ]
  %54 = load ptr, ptr %29, align 8
  %55 = getelementptr inbounds nuw ptr, ptr %54, i64 %53
  %56 = load ptr, ptr %55, align 8
  %57 = getelementptr inbounds nuw i8, ptr %56, i64 24
  %58 = getelementptr inbounds %struct.anon.3, ptr %57, i64 %30
  %59 = getelementptr inbounds nuw i8, ptr %56, i64 16
  %60 = cmpxchg ptr %59, i32 0, i32 1 seq_cst seq_cst, align 4
  %61 = extractvalue { i32, i1 } %60, 1
  br i1 %61, label %69, label %62

62:
  %63 = atomicrmw xchg ptr %59, i32 2 seq_cst, align 4
  %64 = icmp eq i32 %63, 0
  br i1 %64, label %69, label %65

65:
  %66 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %59, i32 noundef 128, i32 noundef 2, ptr noundef null) #11
  %67 = atomicrmw xchg ptr %59, i32 2 seq_cst, align 4
  %68 = icmp eq i32 %67, 0
  br i1 %68, label %69, label %65, !llvm.loop !11

69:
  %70 = getelementptr inbounds nuw i8, ptr %58, i64 8
  %71 = load i64, ptr %70, align 8
  %72 = add i64 %71, -1
  store i64 %72, ptr %70, align 8
  %73 = icmp eq i64 %72, 0
  br i1 %73, label %74, label %78

74:
  %75 = load ptr, ptr %31, align 8
  %76 = load i64, ptr %58, align 8
  %77 = tail call i32 %75(i64 noundef %76) #11
  br label %78

78:
  %79 = atomicrmw xchg ptr %59, i32 0 seq_cst, align 4
  %80 = icmp eq i32 %79, 2
  br i1 %80, label %81, label %83

81:
  %82 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %59, i32 noundef 129, i32 noundef 1) #11
  br label %83

83:
  %84 = add nuw nsw i64 %53, 1
  %85 = load i64, ptr %25, align 8
  %86 = icmp slt i64 %84, %85
  br i1 %86, label %52, label %48, !llvm.loop !15

87:
  %88 = load ptr, ptr %7, align 8
  %89 = icmp eq ptr %88, null
  br i1 %89, label %96, label %90

90:
  %91 = getelementptr inbounds nuw i8, ptr %4, i64 48
  %92 = load ptr, ptr %91, align 8
  %93 = getelementptr inbounds nuw i8, ptr %4, i64 248
  %94 = load i32, ptr %93, align 8
  %95 = call i32 %92(i32 noundef %94) #11
  br label %96

96:
  %97 = getelementptr inbounds nuw i8, ptr %4, i64 264
  %98 = load ptr, ptr %97, align 8
  call void @free(ptr noundef %98) #11
  %99 = getelementptr inbounds nuw i8, ptr %4, i64 272
  %100 = load ptr, ptr %99, align 8
  call void @free(ptr noundef %100) #11
  call void @free(ptr noundef nonnull %4) #11
  br label %101

101:
  ret void
}

declare zeroext i1 @lw_failed(ptr noundef) local_unnamed_addr #3

define internal fastcc noalias noundef ptr @zeroed(ptr noundef %0, i64 noundef %1) unnamed_addr #0 {
  %3 = tail call noundef i64 @llvm.umax.i64(i64 %1, i64 1)
  %4 = tail call noalias ptr @calloc(i64 noundef 1, i64 noundef %3) #14
  %5 = icmp eq ptr %4, null
  br i1 %5, label %6, label %8

6:
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  tail call void @lw_fail(ptr noundef nonnull %7, i32 noundef 2, ptr noundef nonnull @.str.4) #11
  br label %8

8:
  ret ptr %4
}

declare void @free(ptr allocptr noundef captures(none)) local_unnamed_addr #4

declare noalias noundef ptr @calloc(i64 noundef, i64 noundef) local_unnamed_addr #5

declare void @lw_fail(ptr noundef, i32 noundef, ptr noundef) local_unnamed_addr #3

define internal fastcc void @forget_graph(ptr noundef %0, ptr noundef captures(none) initializes((0, 1)) %1) unnamed_addr #0 {
  %3 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %4 = load ptr, ptr %3, align 8
  %5 = icmp eq ptr %4, null
  br i1 %5, label %14, label %6

6:
  %7 = load ptr, ptr %0, align 128
  %8 = getelementptr inbounds nuw i8, ptr %7, i64 40
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %9, i64 240
  %11 = load ptr, ptr %10, align 8
  %12 = tail call i32 %11(ptr noundef nonnull %4) #11
  %13 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.6, i32 noundef %12) #12
  br label %14

14:
  store ptr null, ptr %3, align 8
  store i8 0, ptr %1, align 8
  ret void
}

declare void @llvm.va_start.p0(ptr) #6

declare noundef i32 @vsnprintf(ptr noundef captures(none), i64 noundef, ptr noundef readonly captures(none), ptr noundef) local_unnamed_addr #7

declare void @llvm.va_end.p0(ptr) #6

define internal fastcc noundef zeroext i1 @enter(ptr noundef %0) unnamed_addr #0 {
  %2 = alloca ptr, align 8
  %3 = alloca ptr, align 8
  %4 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %5 = load ptr, ptr %4, align 8
  %6 = icmp eq ptr %5, null
  br i1 %6, label %7, label %13

7:
  %8 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 48), align 8
  %9 = shl i64 %8, 7
  %10 = add i64 %9, 432
  %11 = tail call fastcc ptr @zeroed(ptr noundef nonnull %0, i64 noundef %10) #12
  store ptr %11, ptr %4, align 8
  %12 = icmp eq ptr %11, null
  br i1 %12, label %59, label %13

13:
  %14 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %15 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %14) #11
  br i1 %15, label %59, label %16

16:
  %17 = load ptr, ptr %0, align 128
  %18 = getelementptr inbounds nuw i8, ptr %17, i64 40
  %19 = load ptr, ptr %18, align 8
  %20 = getelementptr inbounds nuw i8, ptr %19, i64 56
  %21 = load ptr, ptr %20, align 8
  %22 = getelementptr inbounds nuw i8, ptr %19, i64 256
  %23 = load ptr, ptr %22, align 8
  %24 = tail call i32 %21(ptr noundef %23) #11
  %25 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.26, i32 noundef %24) #12
  br i1 %25, label %26, label %59

26:
  %27 = load ptr, ptr %4, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #13
  %28 = load ptr, ptr %27, align 8
  %29 = icmp eq ptr %28, null
  br i1 %29, label %30, label %42

30:
  %31 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %14) #11
  br i1 %31, label %42, label %32

32:
  %33 = load ptr, ptr %0, align 128
  %34 = getelementptr inbounds nuw i8, ptr %33, i64 40
  %35 = load ptr, ptr %34, align 8
  %36 = getelementptr inbounds nuw i8, ptr %35, i64 176
  %37 = load ptr, ptr %36, align 8
  %38 = call i32 %37(ptr noundef nonnull %2, i32 noundef 1) #11
  %39 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.37, i32 noundef %38) #12
  br i1 %39, label %40, label %42

40:
  %41 = load ptr, ptr %2, align 8
  store ptr %41, ptr %27, align 8
  br label %42

42:
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #13
  %43 = getelementptr inbounds nuw i8, ptr %27, i64 8
  %44 = load ptr, ptr %43, align 8
  %45 = icmp eq ptr %44, null
  br i1 %45, label %46, label %58

46:
  %47 = call zeroext i1 @lw_failed(ptr noundef nonnull %14) #11
  br i1 %47, label %58, label %48

48:
  %49 = load ptr, ptr %0, align 128
  %50 = getelementptr inbounds nuw i8, ptr %49, i64 40
  %51 = load ptr, ptr %50, align 8
  %52 = getelementptr inbounds nuw i8, ptr %51, i64 144
  %53 = load ptr, ptr %52, align 8
  %54 = call i32 %53(ptr noundef nonnull %3, i64 noundef 8, i32 noundef 2) #11
  %55 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.33, i32 noundef %54) #12
  br i1 %55, label %56, label %58

56:
  %57 = load ptr, ptr %3, align 8
  store ptr %57, ptr %43, align 8
  store volatile i32 0, ptr %57, align 4
  br label %58

58:
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #13
  br label %59

59:
  %60 = phi i1 [ false, %7 ], [ true, %58 ], [ false, %16 ], [ false, %13 ]
  ret i1 %60
}

define internal fastcc void @leave(ptr noundef %0) unnamed_addr #0 {
  %2 = alloca ptr, align 8
  tail call fastcc void @wait_for_stream(ptr noundef %0) #12
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #13
  %3 = load ptr, ptr %0, align 128
  %4 = getelementptr inbounds nuw i8, ptr %3, i64 40
  %5 = load ptr, ptr %4, align 8
  %6 = getelementptr inbounds nuw i8, ptr %5, i64 64
  %7 = load ptr, ptr %6, align 8
  %8 = call i32 %7(ptr noundef nonnull %2) #11
  %9 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.27, i32 noundef %8) #12
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #13
  ret void
}

declare ptr @dlopen(ptr noundef, i32 noundef) local_unnamed_addr #8

declare ptr @dlsym(ptr noundef, ptr noundef) local_unnamed_addr #8

define internal fastcc void @upload(ptr noundef %0, i64 noundef %1, ptr noundef %2, i64 noundef %3) unnamed_addr #0 {
  %5 = icmp eq i64 %3, 0
  br i1 %5, label %20, label %6

6:
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %8 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %7) #11
  br i1 %8, label %20, label %9

9:
  %10 = load ptr, ptr %0, align 128
  %11 = getelementptr inbounds nuw i8, ptr %10, i64 40
  %12 = load ptr, ptr %11, align 8
  %13 = getelementptr inbounds nuw i8, ptr %12, i64 160
  %14 = load ptr, ptr %13, align 8
  %15 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %16 = load ptr, ptr %15, align 8
  %17 = load ptr, ptr %16, align 8
  %18 = tail call i32 %14(i64 noundef %1, ptr noundef %2, i64 noundef %3, ptr noundef %17) #11
  %19 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.35, i32 noundef %18) #12
  br label %20

20:
  %21 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  %22 = icmp eq i64 %21, 0
  br i1 %22, label %24, label %23

23:
  tail call fastcc void @wait_for_stream(ptr noundef %0) #12
  br label %24

24:
  ret void
}

declare i64 @syscall(i64 noundef, ...) local_unnamed_addr #8

define internal fastcc void @run_on_device(ptr noundef %0, ptr noundef %1) unnamed_addr #0 {
  %3 = alloca ptr, align 8
  %4 = alloca ptr, align 8
  %5 = load ptr, ptr %0, align 128
  %6 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 32), align 8
  %7 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 40), align 8
  %8 = add nsw i64 %7, %6
  %9 = getelementptr inbounds nuw i8, ptr %5, i64 32
  %10 = load i64, ptr %9, align 8
  %11 = add nsw i64 %8, %10
  %12 = shl nsw i64 %11, 4
  %13 = getelementptr inbounds i8, ptr %1, i64 %12
  %14 = add nsw i64 %8, 1
  %15 = alloca ptr, i64 %14, align 16
  %16 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 24), align 8
  %17 = add nsw i64 %16, %8
  %18 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %19 = load ptr, ptr %18, align 8
  %20 = getelementptr inbounds nuw i8, ptr %19, i64 32
  store i64 %17, ptr %20, align 8
  %21 = icmp sgt i64 %8, 0
  br i1 %21, label %30, label %25

22:
  %23 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 72), align 8
  %24 = icmp eq ptr %23, null
  br i1 %24, label %28, label %39

25:
  %26 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 72), align 8
  %27 = icmp eq ptr %26, null
  br i1 %27, label %52, label %39

28:
  %29 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  br label %41

30:
  %31 = phi i64 [ %37, %30 ], [ 0, %2 ]
  %32 = shl nsw i64 %31, 4
  %33 = getelementptr inbounds nuw i8, ptr %1, i64 %32
  %34 = load i64, ptr %33, align 8
  %35 = inttoptr i64 %34 to ptr
  %36 = getelementptr inbounds nuw ptr, ptr %15, i64 %31
  store ptr %35, ptr %36, align 8
  %37 = add nuw nsw i64 %31, 1
  %38 = icmp eq i64 %37, %8
  br i1 %38, label %22, label %30, !llvm.loop !16

39:
  %40 = phi ptr [ %26, %25 ], [ %23, %22 ]
  tail call fastcc void @place_shared_inputs(ptr noundef nonnull %0, ptr noundef %1) #12
  br label %52

41:
  %42 = phi i64 [ 0, %28 ], [ %50, %41 ]
  %43 = add nsw i64 %42, %16
  %44 = shl nuw nsw i64 %42, 4
  %45 = getelementptr inbounds nuw i8, ptr %1, i64 %44
  %46 = getelementptr inbounds nuw i8, ptr %45, i64 8
  %47 = load i64, ptr %46, align 8
  %48 = tail call ptr @lw_cuda_scratch(ptr noundef nonnull %29, i64 noundef %43, i64 noundef %47) #12
  %49 = ptrtoint ptr %48 to i64
  store i64 %49, ptr %45, align 8
  %50 = add nuw nsw i64 %42, 1
  %51 = icmp eq i64 %50, %8
  br i1 %51, label %52, label %41, !llvm.loop !17

52:
  %53 = phi i1 [ true, %25 ], [ false, %39 ], [ true, %41 ]
  %54 = phi ptr [ null, %25 ], [ %40, %39 ], [ null, %41 ]
  %55 = load i64, ptr %9, align 8
  %56 = icmp sgt i64 %55, 0
  br i1 %56, label %57, label %60

57:
  %58 = getelementptr inbounds nuw i8, ptr %5, i64 24
  %59 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  br label %62

60:
  %61 = icmp sgt i64 %6, 0
  br i1 %61, label %79, label %76

62:
  %63 = phi i64 [ 0, %57 ], [ %73, %62 ]
  %64 = load ptr, ptr %58, align 8
  %65 = getelementptr inbounds nuw ptr, ptr %64, i64 %63
  %66 = load ptr, ptr %65, align 8
  %67 = getelementptr inbounds nuw i8, ptr %66, i64 24
  %68 = getelementptr inbounds %struct.anon.3, ptr %67, i64 %59
  %69 = load i64, ptr %68, align 8
  %70 = add nsw i64 %63, %8
  %71 = shl nsw i64 %70, 4
  %72 = getelementptr inbounds i8, ptr %1, i64 %71
  store i64 %69, ptr %72, align 8
  %73 = add nuw nsw i64 %63, 1
  %74 = load i64, ptr %9, align 8
  %75 = icmp slt i64 %73, %74
  br i1 %75, label %62, label %60, !llvm.loop !18

76:
  %77 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %78 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %77) #11
  br i1 %78, label %285, label %90

79:
  %80 = phi i64 [ %88, %79 ], [ 0, %60 ]
  %81 = shl nuw nsw i64 %80, 4
  %82 = getelementptr inbounds nuw i8, ptr %1, i64 %81
  %83 = load i64, ptr %82, align 8
  %84 = getelementptr inbounds nuw ptr, ptr %15, i64 %80
  %85 = load ptr, ptr %84, align 8
  %86 = getelementptr inbounds nuw i8, ptr %82, i64 8
  %87 = load i64, ptr %86, align 8
  tail call fastcc void @upload(ptr noundef nonnull %0, i64 noundef %83, ptr noundef %85, i64 noundef %87) #12
  %88 = add nuw nsw i64 %80, 1
  %89 = icmp eq i64 %88, %6
  br i1 %89, label %76, label %79, !llvm.loop !19

90:
  %91 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 16), align 8
  %92 = icmp eq i64 %91, 0
  br i1 %92, label %173, label %93

93:
  %94 = load ptr, ptr @lw_code, align 8
  tail call void %94(ptr noundef nonnull %77, ptr noundef %1) #11
  %95 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 56), align 8
  %96 = icmp sgt i64 %95, 0
  br i1 %96, label %97, label %136

97:
  %98 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 48), align 8
  %99 = getelementptr inbounds i64, ptr %13, i64 %98
  %100 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 64), align 8
  br label %101

101:
  %102 = phi ptr [ %99, %97 ], [ %133, %132 ]
  %103 = phi i64 [ 0, %97 ], [ %134, %132 ]
  %104 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %77) #11
  br i1 %104, label %136, label %105

105:
  %106 = getelementptr i8, ptr %102, i64 8
  %107 = getelementptr inbounds nuw %struct.anon.4, ptr %100, i64 %103
  %108 = getelementptr inbounds nuw i8, ptr %107, i64 8
  %109 = load i64, ptr %108, align 8
  %110 = icmp slt i64 %109, 0
  br i1 %110, label %132, label %111

111:
  %112 = load i64, ptr %107, align 8
  %113 = icmp eq i64 %109, 0
  br i1 %113, label %117, label %123

114:
  %115 = shl i64 %109, 3
  %116 = getelementptr i8, ptr %106, i64 %115
  br label %117

117:
  %118 = phi i64 [ %112, %111 ], [ %129, %114 ]
  %119 = phi ptr [ %106, %111 ], [ %116, %114 ]
  %120 = tail call ptr @lw_borrow(ptr noundef nonnull %77, i64 noundef %118) #11
  %121 = load i64, ptr %102, align 8
  tail call fastcc void @download(ptr noundef nonnull %0, ptr noundef %120, i64 noundef %121, i64 noundef %118) #12
  %122 = ptrtoint ptr %120 to i64
  store i64 %122, ptr %102, align 8
  br label %132

123:
  %124 = phi ptr [ %127, %123 ], [ %106, %111 ]
  %125 = phi i64 [ %130, %123 ], [ 0, %111 ]
  %126 = phi i64 [ %129, %123 ], [ %112, %111 ]
  %127 = getelementptr inbounds nuw i8, ptr %124, i64 8
  %128 = load i64, ptr %124, align 8
  %129 = mul i64 %128, %126
  %130 = add nuw nsw i64 %125, 1
  %131 = icmp eq i64 %130, %109
  br i1 %131, label %114, label %123, !llvm.loop !20

132:
  %133 = phi ptr [ %119, %117 ], [ %106, %105 ]
  %134 = add nuw nsw i64 %103, 1
  %135 = icmp eq i64 %134, %95
  br i1 %135, label %136, label %101, !llvm.loop !21

136:
  br i1 %53, label %285, label %137

137:
  %138 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %77) #11
  br i1 %138, label %139, label %144

139:
  %140 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %141 = load atomic i32, ptr %140 seq_cst, align 4
  %142 = icmp eq i32 %141, 1
  %143 = and i1 %61, %142
  br i1 %143, label %145, label %285

144:
  br i1 %61, label %145, label %285

145:
  br label %146

146:
  %147 = phi i64 [ %171, %170 ], [ 0, %145 ]
  %148 = getelementptr inbounds nuw i64, ptr %54, i64 %147
  %149 = load i64, ptr %148, align 8
  %150 = icmp eq i64 %149, 0
  br i1 %150, label %170, label %151

151:
  %152 = shl nuw nsw i64 %147, 4
  %153 = getelementptr inbounds nuw i8, ptr %1, i64 %152
  %154 = getelementptr inbounds nuw i8, ptr %153, i64 8
  %155 = load i64, ptr %154, align 8
  %156 = icmp eq i64 %155, 0
  br i1 %156, label %170, label %157

157:
  %158 = load ptr, ptr %0, align 128
  %159 = getelementptr inbounds nuw i8, ptr %158, i64 40
  %160 = load ptr, ptr %159, align 8
  %161 = getelementptr inbounds nuw i8, ptr %160, i64 168
  %162 = load ptr, ptr %161, align 8
  %163 = getelementptr inbounds nuw ptr, ptr %15, i64 %147
  %164 = load ptr, ptr %163, align 8
  %165 = load i64, ptr %153, align 8
  %166 = load ptr, ptr %18, align 8
  %167 = load ptr, ptr %166, align 8
  %168 = tail call i32 %162(ptr noundef %164, i64 noundef %165, i64 noundef %155, ptr noundef %167) #11
  %169 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.36, i32 noundef %168) #12
  br label %170

170:
  %171 = add nuw nsw i64 %147, 1
  %172 = icmp eq i64 %171, %6
  br i1 %172, label %285, label %146, !llvm.loop !22

173:
  %174 = load ptr, ptr %18, align 8
  %175 = getelementptr inbounds nuw i8, ptr %174, i64 40
  %176 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 48), align 8
  %177 = shl i64 %176, 3
  br label %178

178:
  %179 = phi ptr [ %175, %173 ], [ %190, %188 ]
  %180 = phi i64 [ 40, %173 ], [ %189, %188 ]
  %181 = load i8, ptr %179, align 8, !range !23, !noundef !24
  %182 = trunc nuw i8 %181 to i1
  br i1 %182, label %183, label %188

183:
  %184 = getelementptr inbounds nuw i8, ptr %179, i64 16
  %185 = load ptr, ptr %184, align 8
  %186 = tail call i32 @bcmp(ptr %185, ptr readonly %13, i64 %177)
  %187 = icmp eq i32 %186, 0
  br i1 %187, label %209, label %188

188:
  %189 = add nuw nsw i64 %180, 24
  %190 = getelementptr inbounds nuw i8, ptr %174, i64 %189
  %191 = icmp samesign ult i64 %180, 400
  br i1 %191, label %178, label %192, !llvm.loop !25

192:
  %193 = load ptr, ptr @lw_code, align 8
  tail call void %193(ptr noundef nonnull %77, ptr noundef %1) #11
  %194 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %77) #11
  br i1 %194, label %272, label %195

195:
  %196 = load ptr, ptr %18, align 8
  %197 = getelementptr inbounds nuw i8, ptr %196, i64 40
  %198 = getelementptr inbounds nuw i8, ptr %196, i64 424
  %199 = load i64, ptr %198, align 8
  %200 = getelementptr inbounds %struct.gpu_graph, ptr %197, i64 %199
  tail call fastcc void @forget_graph(ptr noundef nonnull %0, ptr noundef nonnull %200) #12
  store i8 1, ptr %200, align 8
  %201 = getelementptr inbounds nuw i8, ptr %196, i64 432
  %202 = load i64, ptr %198, align 8
  %203 = mul nsw i64 %202, %176
  %204 = getelementptr inbounds i64, ptr %201, i64 %203
  %205 = getelementptr inbounds nuw i8, ptr %200, i64 16
  store ptr %204, ptr %205, align 8
  tail call void @llvm.memcpy.p0.p0.i64(ptr nonnull align 8 %204, ptr readonly align 8 %13, i64 %177, i1 false)
  %206 = load i64, ptr %198, align 8
  %207 = add nsw i64 %206, 1
  %208 = srem i64 %207, 16
  store i64 %208, ptr %198, align 8
  br label %272

209:
  %210 = getelementptr inbounds nuw i8, ptr %179, i64 8
  %211 = load ptr, ptr %210, align 8
  %212 = icmp eq ptr %211, null
  br i1 %212, label %213, label %259

213:
  %214 = load ptr, ptr %174, align 8
  %215 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %77) #11
  br i1 %215, label %259, label %216

216:
  %217 = load ptr, ptr %0, align 128
  %218 = getelementptr inbounds nuw i8, ptr %217, i64 40
  %219 = load ptr, ptr %218, align 8
  %220 = getelementptr inbounds nuw i8, ptr %219, i64 200
  %221 = load ptr, ptr %220, align 8
  %222 = tail call i32 %221(ptr noundef %214, i32 noundef 1) #11
  %223 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.39, i32 noundef %222) #12
  br i1 %223, label %224, label %259

224:
  %225 = load ptr, ptr @lw_code, align 8
  tail call void %225(ptr noundef nonnull %77, ptr noundef %1) #11
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #13
  store ptr null, ptr %3, align 8
  %226 = load ptr, ptr %0, align 128
  %227 = getelementptr inbounds nuw i8, ptr %226, i64 40
  %228 = load ptr, ptr %227, align 8
  %229 = getelementptr inbounds nuw i8, ptr %228, i64 208
  %230 = load ptr, ptr %229, align 8
  %231 = call i32 %230(ptr noundef %214, ptr noundef nonnull %3) #11
  %232 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.40, i32 noundef %231) #12
  %233 = load ptr, ptr %3, align 8
  %234 = icmp ne ptr %233, null
  %235 = select i1 %232, i1 %234, i1 false
  br i1 %235, label %236, label %258

236:
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #13
  %237 = call zeroext i1 @lw_failed(ptr noundef nonnull %77) #11
  br i1 %237, label %249, label %238

238:
  %239 = load ptr, ptr %0, align 128
  %240 = getelementptr inbounds nuw i8, ptr %239, i64 40
  %241 = load ptr, ptr %240, align 8
  %242 = getelementptr inbounds nuw i8, ptr %241, i64 216
  %243 = load ptr, ptr %242, align 8
  %244 = load ptr, ptr %3, align 8
  %245 = call i32 %243(ptr noundef nonnull %4, ptr noundef %244, i64 noundef 0) #11
  %246 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.41, i32 noundef %245) #12
  br i1 %246, label %247, label %249

247:
  %248 = load ptr, ptr %4, align 8
  store ptr %248, ptr %210, align 8
  br label %249

249:
  %250 = load ptr, ptr %0, align 128
  %251 = getelementptr inbounds nuw i8, ptr %250, i64 40
  %252 = load ptr, ptr %251, align 8
  %253 = getelementptr inbounds nuw i8, ptr %252, i64 232
  %254 = load ptr, ptr %253, align 8
  %255 = load ptr, ptr %3, align 8
  %256 = call i32 %254(ptr noundef %255) #11
  %257 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.43, i32 noundef %256) #12
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #13
  br label %258

258:
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #13
  br label %259

259:
  %260 = call zeroext i1 @lw_failed(ptr noundef nonnull %77) #11
  br i1 %260, label %272, label %261

261:
  %262 = load ptr, ptr %0, align 128
  %263 = getelementptr inbounds nuw i8, ptr %262, i64 40
  %264 = load ptr, ptr %263, align 8
  %265 = getelementptr inbounds nuw i8, ptr %264, i64 224
  %266 = load ptr, ptr %265, align 8
  %267 = load ptr, ptr %210, align 8
  %268 = load ptr, ptr %18, align 8
  %269 = load ptr, ptr %268, align 8
  %270 = call i32 %266(ptr noundef %267, ptr noundef %269) #11
  %271 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.42, i32 noundef %270) #12
  br label %272

272:
  %273 = icmp sgt i64 %7, 0
  br i1 %273, label %274, label %285

274:
  %275 = phi i64 [ %283, %274 ], [ %6, %272 ]
  %276 = getelementptr inbounds ptr, ptr %15, i64 %275
  %277 = load ptr, ptr %276, align 8
  %278 = shl nsw i64 %275, 4
  %279 = getelementptr inbounds i8, ptr %1, i64 %278
  %280 = load i64, ptr %279, align 8
  %281 = getelementptr i8, ptr %279, i64 8
  %282 = load i64, ptr %281, align 8
  call fastcc void @download(ptr noundef nonnull %0, ptr noundef %277, i64 noundef %280, i64 noundef %282) #12
  %283 = add nsw i64 %275, 1
  %284 = icmp slt i64 %283, %8
  br i1 %284, label %274, label %285, !llvm.loop !26

285:
  ret void
}

define internal fastcc void @place_shared_inputs(ptr noundef readonly captures(none) %0, ptr noundef captures(none) %1) unnamed_addr #0 {
  %3 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 32), align 8
  %4 = add nsw i64 %3, 1
  %5 = alloca i64, i64 %4, align 16
  %6 = alloca i64, i64 %4, align 16
  %7 = alloca i64, i64 %4, align 16
  %8 = icmp sgt i64 %3, 0
  br i1 %8, label %9, label %66

9:
  %10 = phi i64 [ %20, %9 ], [ 0, %2 ]
  %11 = shl nuw nsw i64 %10, 4
  %12 = getelementptr inbounds nuw i8, ptr %1, i64 %11
  %13 = load i64, ptr %12, align 8
  %14 = and i64 %13, -16
  %15 = getelementptr inbounds nuw i64, ptr %5, i64 %10
  store i64 %14, ptr %15, align 8
  %16 = getelementptr inbounds nuw i8, ptr %12, i64 8
  %17 = load i64, ptr %16, align 8
  %18 = add nsw i64 %17, %13
  %19 = getelementptr inbounds nuw i64, ptr %6, i64 %10
  store i64 %18, ptr %19, align 8
  %20 = add nuw nsw i64 %10, 1
  %21 = icmp eq i64 %20, %3
  br i1 %21, label %25, label %9, !llvm.loop !27

22:
  %23 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %24 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 24), align 8
  br label %61

25:
  %26 = phi i64 [ %35, %31 ], [ 0, %9 ]
  %27 = phi i1 [ %36, %31 ], [ false, %9 ]
  %28 = getelementptr inbounds nuw i64, ptr %6, i64 %26
  %29 = getelementptr inbounds nuw i64, ptr %5, i64 %26
  %30 = load i64, ptr %28, align 8
  br label %37

31:
  %32 = add nuw nsw i64 %26, 1
  %33 = icmp slt i64 %32, %3
  %34 = select i1 %33, i1 true, i1 %58
  %35 = select i1 %33, i64 %32, i64 0
  %36 = select i1 %33, i1 %58, i1 false
  br i1 %34, label %25, label %22, !llvm.loop !28

37:
  %38 = phi i64 [ %30, %25 ], [ %57, %56 ]
  %39 = phi i64 [ 0, %25 ], [ %59, %56 ]
  %40 = phi i1 [ %27, %25 ], [ %58, %56 ]
  %41 = getelementptr inbounds nuw i64, ptr %5, i64 %39
  %42 = load i64, ptr %41, align 8
  %43 = icmp slt i64 %42, %38
  br i1 %43, label %44, label %56

44:
  %45 = load i64, ptr %29, align 8
  %46 = getelementptr inbounds nuw i64, ptr %6, i64 %39
  %47 = load i64, ptr %46, align 8
  %48 = icmp slt i64 %45, %47
  br i1 %48, label %49, label %56

49:
  %50 = icmp slt i64 %42, %45
  %51 = icmp sgt i64 %47, %38
  %52 = or i1 %50, %51
  %53 = or i1 %40, %52
  %54 = tail call noundef i64 @llvm.umin.i64(i64 %45, i64 %42)
  store i64 %54, ptr %29, align 8
  %55 = tail call noundef i64 @llvm.umax.i64(i64 %38, i64 %47)
  store i64 %55, ptr %28, align 8
  br label %56

56:
  %57 = phi i64 [ %38, %37 ], [ %38, %44 ], [ %55, %49 ]
  %58 = phi i1 [ %40, %37 ], [ %40, %44 ], [ %53, %49 ]
  %59 = add nuw nsw i64 %39, 1
  %60 = icmp eq i64 %59, %3
  br i1 %60, label %31, label %37, !llvm.loop !29

61:
  %62 = phi i64 [ 0, %22 ], [ %95, %87 ]
  %63 = getelementptr inbounds nuw i64, ptr %5, i64 %62
  %64 = load i64, ptr %63, align 8
  %65 = getelementptr inbounds nuw i64, ptr %6, i64 %62
  br label %67

66:
  ret void

67:
  %68 = phi i64 [ %78, %77 ], [ 0, %61 ]
  %69 = getelementptr inbounds nuw i64, ptr %5, i64 %68
  %70 = load i64, ptr %69, align 8
  %71 = icmp eq i64 %70, %64
  br i1 %71, label %72, label %77

72:
  %73 = getelementptr inbounds nuw i64, ptr %6, i64 %68
  %74 = load i64, ptr %73, align 8
  %75 = load i64, ptr %65, align 8
  %76 = icmp eq i64 %74, %75
  br i1 %76, label %79, label %77

77:
  %78 = add nuw nsw i64 %68, 1
  br label %67, !llvm.loop !30

79:
  %80 = icmp eq i64 %68, %62
  br i1 %80, label %81, label %87

81:
  %82 = add nsw i64 %24, %62
  %83 = sub nsw i64 %74, %64
  %84 = tail call ptr @lw_cuda_scratch(ptr noundef nonnull %23, i64 noundef %82, i64 noundef %83) #12
  %85 = ptrtoint ptr %84 to i64
  %86 = getelementptr inbounds nuw i64, ptr %7, i64 %62
  store i64 %85, ptr %86, align 8
  br label %87

87:
  %88 = getelementptr inbounds nuw i64, ptr %7, i64 %68
  %89 = load i64, ptr %88, align 8
  %90 = sub i64 %89, %64
  %91 = shl nsw i64 %62, 4
  %92 = getelementptr inbounds nuw i8, ptr %1, i64 %91
  %93 = load i64, ptr %92, align 8
  %94 = add nsw i64 %90, %93
  store i64 %94, ptr %92, align 8
  %95 = add nuw nsw i64 %62, 1
  %96 = icmp eq i64 %95, %3
  br i1 %96, label %66, label %61, !llvm.loop !31
}

define internal fastcc void @download(ptr noundef %0, ptr noundef %1, i64 noundef %2, i64 noundef %3) unnamed_addr #0 {
  %5 = icmp eq i64 %3, 0
  br i1 %5, label %20, label %6

6:
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %8 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %7) #11
  br i1 %8, label %20, label %9

9:
  %10 = load ptr, ptr %0, align 128
  %11 = getelementptr inbounds nuw i8, ptr %10, i64 40
  %12 = load ptr, ptr %11, align 8
  %13 = getelementptr inbounds nuw i8, ptr %12, i64 168
  %14 = load ptr, ptr %13, align 8
  %15 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %16 = load ptr, ptr %15, align 8
  %17 = load ptr, ptr %16, align 8
  %18 = tail call i32 %14(ptr noundef %1, i64 noundef %2, i64 noundef %3, ptr noundef %17) #11
  %19 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.36, i32 noundef %18) #12
  br label %20

20:
  ret void
}

declare ptr @lw_borrow(ptr noundef, i64 noundef) local_unnamed_addr #3

declare i64 @llvm.umax.i64(i64, i64) #9

declare i64 @llvm.umin.i64(i64, i64) #9

declare i32 @bcmp(ptr captures(none), ptr captures(none), i64) local_unnamed_addr #10

attributes #0 = { nounwind optsize uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #3 = { optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #4 = { mustprogress nounwind optsize willreturn allockind("free") memory(argmem: readwrite, inaccessiblemem: readwrite) "alloc-family"="malloc" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #5 = { mustprogress nofree nounwind optsize willreturn allockind("alloc,zeroed") allocsize(0,1) memory(inaccessiblemem: readwrite) "alloc-family"="malloc" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #6 = { mustprogress nocallback nofree nosync nounwind willreturn }
attributes #7 = { nofree nounwind optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #8 = { nounwind optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #9 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #10 = { nocallback nofree nounwind willreturn memory(argmem: read) }
attributes #11 = { nounwind optsize }
attributes #12 = { optsize }
attributes #13 = { nounwind }
attributes #14 = { nounwind optsize allocsize(0,1) }

!llvm.module.flags = !{!0, !1, !2, !3}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"uwtable", i32 2}
!3 = !{i32 7, !"frame-pointer", i32 2}
!5 = distinct !{!5, !6}
!6 = !{!"llvm.loop.mustprogress"}
!7 = distinct !{!7, !6}
!8 = distinct !{!8, !6}
!9 = distinct !{!9, !6}
!10 = distinct !{!10, !6}
!11 = distinct !{!11, !6}
!12 = distinct !{!12, !6}
!13 = distinct !{!13, !6}
!14 = distinct !{!14, !6}
!15 = distinct !{!15, !6}
!16 = distinct !{!16, !6}
!17 = distinct !{!17, !6}
!18 = distinct !{!18, !6}
!19 = distinct !{!19, !6}
!20 = distinct !{!20, !6}
!21 = distinct !{!21, !6}
!22 = distinct !{!22, !6}
!23 = !{i8 0, i8 2}
!24 = !{}
!25 = distinct !{!25, !6}
!26 = distinct !{!26, !6}
!27 = distinct !{!27, !6}
!28 = distinct !{!28, !6}
!29 = distinct !{!29, !6}
!30 = distinct !{!30, !6}
!31 = distinct !{!31, !6}
