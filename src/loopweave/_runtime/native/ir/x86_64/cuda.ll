; Made from cuda.c by `make runtime`. Do not edit it.

%struct.anon.0 = type { i64, i64, i64, i64, i64, i64, i64, i64, i64, ptr, ptr, i64, ptr, i64, ptr, ptr, ptr, ptr }
%struct.lw_device = type { ptr, ptr, ptr, ptr }
%struct.lw_code = type { ptr, i64, i64, ptr }
%struct.gpu_slot = type { i64, i64 }
%struct.gpu_graph = type { i8, ptr, ptr }
%struct.anon.1 = type { i64, ptr }
%struct.__va_list_tag = type { i32, i32, ptr, ptr }
%struct.lw_python_watch = type { %struct.lw_watch, ptr, ptr, i8 }
%struct.lw_watch = type { ptr, i64 }
%struct.anon.3 = type { i64, i64 }
%struct.anon.4 = type { i64, i64 }

@.str = private unnamed_addr constant [13 x i8] c"cuMemFree_v2\00", align 1
@lw_cuda_model = external local_unnamed_addr constant %struct.anon.0, align 8
@.str.1 = private unnamed_addr constant [103 x i8] c"the launch of %s, with %ld x %ld x %ld blocks of %ld x %ld x %ld threads, is past the GPU's limits: %s\00", align 1
@.str.2 = private unnamed_addr constant [87 x i8] c"the launch of %s asks for %ld bytes of workgroup memory, which is past the GPU's limit\00", align 1
@.str.3 = private unnamed_addr constant [15 x i8] c"cuLaunchKernel\00", align 1
@.str.4 = private unnamed_addr constant [3 x i8] c"%s\00", align 1
@.str.5 = private unnamed_addr constant [14 x i8] c"out of memory\00", align 1
@lw_cuda = local_unnamed_addr constant %struct.lw_device { ptr @open_program, ptr @run, ptr @close_context, ptr @close_program }, align 8
@.str.6 = private unnamed_addr constant [20 x i8] c"cuStreamSynchronize\00", align 1
@.str.7 = private unnamed_addr constant [19 x i8] c"cuGraphExecDestroy\00", align 1
@.str.8 = private unnamed_addr constant [25 x i8] c"no GPU was found (by %s)\00", align 1
@.str.9 = private unnamed_addr constant [33 x i8] c"the GPU is out of memory (in %s)\00", align 1
@.str.10 = private unnamed_addr constant [86 x i8] c"the driver cannot be used (in %s), as happens after a fork: start workers by spawning\00", align 1
@.str.11 = private unnamed_addr constant [25 x i8] c"%s failed: %s (error %d)\00", align 1
@.str.12 = private unnamed_addr constant [14 x i8] c"unknown error\00", align 1
@.str.13 = private unnamed_addr constant [16 x i8] c"cuMemGetInfo_v2\00", align 1
@.str.14 = private unnamed_addr constant [18 x i8] c"cuMemAllocManaged\00", align 1
@.str.15 = private unnamed_addr constant [11 x i8] c"cuMemAlloc\00", align 1
@.str.16 = private unnamed_addr constant [59 x i8] c"the GPU is out of memory: it cannot hold another %lu bytes\00", align 1
@fail.heading = internal unnamed_addr constant [7 x i8] c"CUDA: \00", align 1
@.str.17 = private unnamed_addr constant [20 x i8] c"cuCtxPushCurrent_v2\00", align 1
@.str.18 = private unnamed_addr constant [15 x i8] c"cuStreamCreate\00", align 1
@.str.19 = private unnamed_addr constant [14 x i8] c"cuEventCreate\00", align 1
@.str.20 = private unnamed_addr constant [18 x i8] c"cuStreamWaitEvent\00", align 1
@.str.21 = private unnamed_addr constant [15 x i8] c"cuMemHostAlloc\00", align 1
@lw_code = external local_unnamed_addr constant %struct.lw_code, align 8
@.str.22 = private unnamed_addr constant [21 x i8] c"cuMemcpyDtoDAsync_v2\00", align 1
@.str.23 = private unnamed_addr constant [21 x i8] c"cuMemcpyHtoDAsync_v2\00", align 1
@.str.24 = private unnamed_addr constant [14 x i8] c"cuGraphLaunch\00", align 1
@.str.25 = private unnamed_addr constant [24 x i8] c"cuStreamBeginCapture_v2\00", align 1
@.str.26 = private unnamed_addr constant [19 x i8] c"cuStreamEndCapture\00", align 1
@.str.27 = private unnamed_addr constant [28 x i8] c"cuGraphInstantiateWithFlags\00", align 1
@.str.28 = private unnamed_addr constant [15 x i8] c"cuGraphDestroy\00", align 1
@.str.29 = private unnamed_addr constant [21 x i8] c"cuMemcpyDtoHAsync_v2\00", align 1
@.str.30 = private unnamed_addr constant [14 x i8] c"cuEventRecord\00", align 1
@.str.31 = private unnamed_addr constant [19 x i8] c"cuCtxPopCurrent_v2\00", align 1
@.str.32 = private unnamed_addr constant [13 x i8] c"libcuda.so.1\00", align 1
@.str.33 = private unnamed_addr constant [59 x i8] c"no NVIDIA driver was found (libcuda.so.1 cannot be loaded)\00", align 1
@DRIVER_NAMES = internal unnamed_addr constant [37 x ptr] [ptr @.str.35, ptr @.str.36, ptr @.str.37, ptr @.str.38, ptr @.str.39, ptr @.str.40, ptr @.str.41, ptr @.str.17, ptr @.str.31, ptr @.str.42, ptr @.str.43, ptr @.str.44, ptr @.str.45, ptr @.str.3, ptr @.str.46, ptr @.str.14, ptr @.str, ptr @.str.13, ptr @.str.21, ptr @.str.47, ptr @.str.23, ptr @.str.29, ptr @.str.18, ptr @.str.48, ptr @.str.6, ptr @.str.25, ptr @.str.26, ptr @.str.27, ptr @.str.24, ptr @.str.28, ptr @.str.7, ptr @.str.22, ptr @.str.19, ptr @.str.49, ptr @.str.30, ptr @.str.50, ptr @.str.20], align 16
@.str.34 = private unnamed_addr constant [42 x i8] c"the NVIDIA driver is too old: it lacks %s\00", align 1
@.str.35 = private unnamed_addr constant [7 x i8] c"cuInit\00", align 1
@.str.36 = private unnamed_addr constant [17 x i8] c"cuGetErrorString\00", align 1
@.str.37 = private unnamed_addr constant [17 x i8] c"cuDeviceGetCount\00", align 1
@.str.38 = private unnamed_addr constant [12 x i8] c"cuDeviceGet\00", align 1
@.str.39 = private unnamed_addr constant [21 x i8] c"cuDeviceGetAttribute\00", align 1
@.str.40 = private unnamed_addr constant [25 x i8] c"cuDevicePrimaryCtxRetain\00", align 1
@.str.41 = private unnamed_addr constant [29 x i8] c"cuDevicePrimaryCtxRelease_v2\00", align 1
@.str.42 = private unnamed_addr constant [17 x i8] c"cuModuleLoadData\00", align 1
@.str.43 = private unnamed_addr constant [15 x i8] c"cuModuleUnload\00", align 1
@.str.44 = private unnamed_addr constant [20 x i8] c"cuModuleGetFunction\00", align 1
@.str.45 = private unnamed_addr constant [19 x i8] c"cuFuncSetAttribute\00", align 1
@.str.46 = private unnamed_addr constant [14 x i8] c"cuMemAlloc_v2\00", align 1
@.str.47 = private unnamed_addr constant [14 x i8] c"cuMemFreeHost\00", align 1
@.str.48 = private unnamed_addr constant [19 x i8] c"cuStreamDestroy_v2\00", align 1
@.str.49 = private unnamed_addr constant [18 x i8] c"cuEventDestroy_v2\00", align 1
@.str.50 = private unnamed_addr constant [19 x i8] c"cuEventSynchronize\00", align 1
@.str.51 = private unnamed_addr constant [17 x i8] c"no GPU was found\00", align 1
@.str.52 = private unnamed_addr constant [69 x i8] c"the GPU is too old: it is sm_%d, and this code needs sm_%ld or later\00", align 1

define ptr @lw_cuda_scratch(ptr noundef readonly captures(none) %0, i64 noundef %1, i64 noundef %2) local_unnamed_addr #0 {
  %4 = load ptr, ptr %0, align 8
  %5 = getelementptr inbounds nuw i8, ptr %4, i64 1664
  %6 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %5) #13
  br i1 %6, label %63, label %7

7:
  %8 = getelementptr inbounds nuw i8, ptr %4, i64 40
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %9, i64 56
  %11 = load i64, ptr %10, align 8
  %12 = icmp slt i64 %1, %11
  br i1 %12, label %27, label %13

13:
  %14 = shl nsw i64 %1, 1
  %15 = or disjoint i64 %14, 1
  %16 = shl i64 %15, 4
  %17 = tail call fastcc ptr @zeroed(ptr noundef nonnull %4, i64 noundef %16) #14
  %18 = icmp eq ptr %17, null
  br i1 %18, label %63, label %19

19:
  %20 = getelementptr inbounds nuw i8, ptr %9, i64 48
  %21 = load ptr, ptr %20, align 8
  %22 = icmp eq ptr %21, null
  br i1 %22, label %26, label %23

23:
  %24 = load i64, ptr %10, align 8
  %25 = shl i64 %24, 4
  tail call void @llvm.memcpy.p0.p0.i64(ptr nonnull align 8 %17, ptr nonnull align 8 %21, i64 %25, i1 false)
  br label %26

26:
  tail call void @free(ptr noundef %21) #13
  store ptr %17, ptr %20, align 8
  store i64 %15, ptr %10, align 8
  br label %31

27:
  %28 = getelementptr inbounds nuw i8, ptr %9, i64 48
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
  tail call fastcc void @wait_for_stream(ptr noundef nonnull %4) #14
  br label %43

43:
  %44 = phi i64 [ 0, %42 ], [ %48, %43 ]
  %45 = load ptr, ptr %8, align 8
  %46 = getelementptr inbounds nuw i8, ptr %45, i64 72
  %47 = getelementptr inbounds nuw %struct.gpu_graph, ptr %46, i64 %44
  tail call fastcc void @forget_graph(ptr noundef nonnull %4, ptr noundef nonnull %47) #14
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
  %57 = tail call i32 %55(i64 noundef %56) #13
  %58 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %4, ptr noundef nonnull @.str, i32 noundef %57) #14
  br label %59

59:
  %60 = tail call fastcc i64 @allocate(ptr noundef nonnull %4, i64 noundef %2) #14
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
  %4 = getelementptr inbounds nuw i8, ptr %3, i64 8
  %5 = load ptr, ptr %4, align 8
  %6 = icmp eq ptr %5, null
  br i1 %6, label %15, label %7

7:
  %8 = load ptr, ptr %0, align 128
  %9 = getelementptr inbounds nuw i8, ptr %8, i64 40
  %10 = load ptr, ptr %9, align 8
  %11 = getelementptr inbounds nuw i8, ptr %10, i64 192
  %12 = load ptr, ptr %11, align 8
  %13 = tail call i32 %12(ptr noundef nonnull %5) #13
  %14 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.6, i32 noundef %13) #14
  br label %15

15:
  %16 = getelementptr inbounds nuw i8, ptr %3, i64 40
  %17 = load ptr, ptr %16, align 8
  %18 = icmp eq ptr %17, null
  br i1 %18, label %31, label %19

19:
  %20 = load volatile i32, ptr %17, align 4
  %21 = icmp eq i32 %20, 0
  br i1 %21, label %31, label %22

22:
  %23 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %24 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 120), align 8
  %25 = load volatile i32, ptr %17, align 4
  %26 = add i32 %25, -1
  %27 = zext i32 %26 to i64
  %28 = getelementptr inbounds nuw ptr, ptr %24, i64 %27
  %29 = load ptr, ptr %28, align 8
  tail call void @lw_fail(ptr noundef nonnull %23, i32 noundef 1, ptr noundef %29) #13
  %30 = load ptr, ptr %16, align 8
  store volatile i32 0, ptr %30, align 4
  br label %31

31:
  ret void
}

define internal fastcc noundef zeroext i1 @check(ptr noundef %0, ptr noundef %1, i32 noundef %2) unnamed_addr #0 {
  %4 = alloca ptr, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #15
  store ptr null, ptr %4, align 8
  switch i32 %2, label %8 [
    i32 0, label %18
    i32 100, label %5
    i32 2, label %6
    i32 3, label %7
  ]

5:
  tail call void (ptr, ptr, ...) @fail(ptr noundef %0, ptr noundef nonnull @.str.8, ptr noundef %1) #14
  br label %18

6:
  tail call void (ptr, ptr, ...) @fail(ptr noundef %0, ptr noundef nonnull @.str.9, ptr noundef %1) #14
  br label %18

7:
  tail call void (ptr, ptr, ...) @fail(ptr noundef %0, ptr noundef nonnull @.str.10, ptr noundef %1) #14
  br label %18

8:
  %9 = load ptr, ptr %0, align 128
  %10 = getelementptr inbounds nuw i8, ptr %9, i64 40
  %11 = load ptr, ptr %10, align 8
  %12 = getelementptr inbounds nuw i8, ptr %11, i64 8
  %13 = load ptr, ptr %12, align 8
  %14 = call i32 %13(i32 noundef %2, ptr noundef nonnull %4) #13
  %15 = load ptr, ptr %4, align 8
  %16 = icmp eq ptr %15, null
  %17 = select i1 %16, ptr @.str.12, ptr %15
  call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.11, ptr noundef %1, ptr noundef nonnull %17, i32 noundef %2) #14
  br label %18

18:
  %19 = phi i1 [ true, %3 ], [ false, %8 ], [ false, %7 ], [ false, %6 ], [ false, %5 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #15
  ret i1 %19
}

define internal fastcc i64 @allocate(ptr noundef %0, i64 noundef %1) unnamed_addr #0 {
  %3 = alloca i64, align 8
  %4 = alloca i64, align 8
  %5 = alloca i64, align 8
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %7 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %6) #13
  br i1 %7, label %55, label %8

8:
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #15
  %9 = tail call noundef i64 @llvm.umax.i64(i64 %1, i64 1)
  %10 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  %11 = icmp eq i64 %10, 0
  br i1 %11, label %40, label %12

12:
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #15
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #15
  %13 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %6) #13
  br i1 %13, label %37, label %14

14:
  %15 = load ptr, ptr %0, align 128
  %16 = getelementptr inbounds nuw i8, ptr %15, i64 40
  %17 = load ptr, ptr %16, align 8
  %18 = getelementptr inbounds nuw i8, ptr %17, i64 136
  %19 = load ptr, ptr %18, align 8
  %20 = call i32 %19(ptr noundef nonnull %4, ptr noundef nonnull %5) #13
  %21 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.13, i32 noundef %20) #14
  br i1 %21, label %22, label %37

22:
  %23 = load i64, ptr %4, align 8
  %24 = icmp ugt i64 %9, %23
  br i1 %24, label %39, label %25

25:
  %26 = call zeroext i1 @lw_failed(ptr noundef nonnull %6) #13
  br i1 %26, label %37, label %27

27:
  %28 = load ptr, ptr %0, align 128
  %29 = getelementptr inbounds nuw i8, ptr %28, i64 40
  %30 = load ptr, ptr %29, align 8
  %31 = getelementptr inbounds nuw i8, ptr %30, i64 120
  %32 = load ptr, ptr %31, align 8
  %33 = call i32 %32(ptr noundef nonnull %3, i64 noundef %9, i32 noundef 1) #13
  %34 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.14, i32 noundef %33) #14
  %35 = load i64, ptr %3, align 8
  %36 = select i1 %34, i64 %35, i64 0
  br label %37

37:
  %38 = phi i64 [ 0, %25 ], [ 0, %14 ], [ 0, %12 ], [ %36, %27 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #15
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #15
  br label %53

39:
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #15
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #15
  br label %52

40:
  %41 = load ptr, ptr %0, align 128
  %42 = getelementptr inbounds nuw i8, ptr %41, i64 40
  %43 = load ptr, ptr %42, align 8
  %44 = getelementptr inbounds nuw i8, ptr %43, i64 112
  %45 = load ptr, ptr %44, align 8
  %46 = call i32 %45(ptr noundef nonnull %3, i64 noundef %9) #13
  %47 = icmp eq i32 %46, 2
  br i1 %47, label %52, label %48

48:
  %49 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.15, i32 noundef %46) #14
  %50 = load i64, ptr %3, align 8
  %51 = select i1 %49, i64 %50, i64 0
  br label %53

52:
  call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.16, i64 noundef %9) #14
  br label %53

53:
  %54 = phi i64 [ 0, %52 ], [ %38, %37 ], [ %51, %48 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #15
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
  %6 = getelementptr inbounds nuw i8, ptr %5, i64 64
  %7 = load i64, ptr %6, align 8
  %8 = add nsw i64 %7, 1
  store i64 %8, ptr %6, align 8
  %9 = tail call ptr @lw_cuda_scratch(ptr noundef nonnull %0, i64 noundef %7, i64 noundef %1) #14
  ret ptr %9
}

define void @lw_cuda_launch(ptr noundef readonly captures(none) %0, i64 noundef %1, ptr noundef readonly captures(none) %2, i64 noundef %3, ptr noundef %4) local_unnamed_addr #0 {
  %6 = load ptr, ptr %0, align 8
  %7 = load ptr, ptr %6, align 128
  %8 = getelementptr inbounds nuw i8, ptr %7, i64 40
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %6, i64 40
  %11 = load ptr, ptr %10, align 8
  %12 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 112), align 8
  %13 = getelementptr inbounds %struct.anon.1, ptr %12, i64 %1
  %14 = getelementptr inbounds nuw i8, ptr %13, i64 8
  %15 = load ptr, ptr %14, align 8
  %16 = getelementptr inbounds nuw i8, ptr %9, i64 320
  %17 = load ptr, ptr %16, align 8
  %18 = getelementptr inbounds ptr, ptr %17, i64 %1
  %19 = load ptr, ptr %18, align 8
  %20 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 128), align 8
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
  %61 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 136), align 8
  tail call void (ptr, ptr, ...) @fail(ptr noundef nonnull %6, ptr noundef nonnull @.str.1, ptr noundef %15, i64 noundef %56, i64 noundef %58, i64 noundef %60, i64 noundef %55, i64 noundef %54, i64 noundef %53, ptr noundef %61) #14
  br label %113

62:
  %63 = load i64, ptr %2, align 8
  %64 = icmp eq i64 %63, 0
  br i1 %64, label %113, label %65

65:
  %66 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %67 = load i64, ptr %66, align 8
  %68 = icmp eq i64 %67, 0
  br i1 %68, label %113, label %69

69:
  %70 = getelementptr inbounds nuw i8, ptr %2, i64 16
  %71 = load i64, ptr %70, align 8
  %72 = icmp eq i64 %71, 0
  br i1 %72, label %113, label %73

73:
  %74 = icmp eq i64 %3, 0
  br i1 %74, label %82, label %75

75:
  %76 = getelementptr inbounds nuw i8, ptr %9, i64 96
  %77 = load ptr, ptr %76, align 8
  %78 = trunc i64 %3 to i32
  %79 = tail call i32 %77(ptr noundef %19, i32 noundef 8, i32 noundef %78) #13
  %80 = icmp eq i32 %79, 0
  br i1 %80, label %82, label %81

81:
  tail call void (ptr, ptr, ...) @fail(ptr noundef nonnull %6, ptr noundef nonnull @.str.2, ptr noundef %15, i64 noundef %3) #14
  br label %82

82:
  %83 = getelementptr inbounds nuw i8, ptr %11, i64 40
  store ptr %83, ptr %4, align 8
  %84 = getelementptr inbounds nuw i8, ptr %6, i64 1664
  %85 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %85, label %109, label %86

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
  %105 = getelementptr inbounds nuw i8, ptr %11, i64 8
  %106 = load ptr, ptr %105, align 8
  %107 = tail call i32 %91(ptr noundef %19, i32 noundef %93, i32 noundef %95, i32 noundef %97, i32 noundef %99, i32 noundef %101, i32 noundef %103, i32 noundef %104, ptr noundef %106, ptr noundef nonnull %4, ptr noundef null) #13
  %108 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %6, ptr noundef nonnull @.str.3, i32 noundef %107) #14
  br label %109

109:
  %110 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 24), align 8
  %111 = icmp eq i64 %110, 0
  br i1 %111, label %113, label %112

112:
  tail call fastcc void @wait_for_stream(ptr noundef nonnull %6) #14
  br label %113

113:
  ret void
}

define internal void @fail(ptr noundef %0, ptr noundef readonly captures(none) %1, ...) unnamed_addr #0 {
  %3 = alloca [1 x %struct.__va_list_tag], align 16
  %4 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %5 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %4) #13
  br i1 %5, label %10, label %6

6:
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 522
  tail call void @llvm.memcpy.p0.p0.i64(ptr noundef nonnull align 2 dereferenceable(6) %7, ptr noundef nonnull align 1 dereferenceable(6) @fail.heading, i64 6, i1 false)
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #15
  call void @llvm.va_start.p0(ptr nonnull %3)
  %8 = getelementptr inbounds nuw i8, ptr %0, i64 528
  %9 = call i32 @vsnprintf(ptr noundef nonnull %8, i64 noundef 1018, ptr noundef %1, ptr noundef nonnull %3) #13
  call void @llvm.va_end.p0(ptr nonnull %3)
  call void @lw_fail(ptr noundef nonnull %4, i32 noundef 5, ptr noundef nonnull %7) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #15
  br label %10

10:
  ret void
}

define i32 @lw_cuda_call(ptr noundef %0, ptr noundef %1, ptr noundef %2, ptr noundef %3, ptr noundef writeonly captures(none) %4) local_unnamed_addr #0 {
  %6 = alloca %struct.lw_python_watch, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %6) #15
  tail call void @llvm.experimental.noalias.scope.decl(metadata !8)
  store ptr @lw_ask_python, ptr %6, align 8, !alias.scope !8
  %7 = getelementptr inbounds nuw i8, ptr %6, i64 8
  store i64 0, ptr %7, align 8, !alias.scope !8
  %8 = getelementptr inbounds nuw i8, ptr %6, i64 16
  store ptr %3, ptr %8, align 8, !alias.scope !8
  %9 = getelementptr inbounds nuw i8, ptr %6, i64 24
  %10 = getelementptr inbounds nuw i8, ptr %3, i64 8
  %11 = load ptr, ptr %10, align 8, !noalias !8
  %12 = tail call ptr %11() #13, !noalias !8
  store ptr %12, ptr %9, align 8, !alias.scope !8
  %13 = getelementptr inbounds nuw i8, ptr %6, i64 32
  store i64 0, ptr %13, align 8, !alias.scope !8
  %14 = tail call ptr @lw_acquire_context(ptr noundef %0) #13
  %15 = icmp eq ptr %14, null
  br i1 %15, label %16, label %17

16:
  tail call void @llvm.memcpy.p0.p0.i64(ptr noundef nonnull align 1 dereferenceable(14) %4, ptr noundef nonnull align 1 dereferenceable(14) @.str.5, i64 14, i1 false)
  br label %28

17:
  tail call void @lw_reset_context(ptr noundef nonnull %14) #13
  %18 = getelementptr inbounds nuw i8, ptr %14, i64 1552
  store ptr %6, ptr %18, align 16
  call fastcc void @run_with(ptr noundef nonnull %14, ptr noundef %1, ptr noundef %2) #14
  store ptr null, ptr %18, align 16
  %19 = getelementptr inbounds nuw i8, ptr %14, i64 16
  %20 = load atomic i32, ptr %19 seq_cst, align 16
  %21 = icmp eq i32 %20, 0
  br i1 %21, label %26, label %22

22:
  %23 = getelementptr inbounds nuw i8, ptr %14, i64 24
  %24 = load ptr, ptr %23, align 8
  %25 = call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull dereferenceable(1) %4, i64 noundef 1024, ptr noundef nonnull @.str.4, ptr noundef %24) #13
  br label %26

26:
  call void @lw_release_context(ptr noundef nonnull %14) #13
  %27 = load ptr, ptr %9, align 8
  br label %28

28:
  %29 = phi ptr [ %27, %26 ], [ %12, %16 ]
  %30 = phi i32 [ %20, %26 ], [ 2, %16 ]
  %31 = getelementptr inbounds nuw i8, ptr %3, i64 16
  %32 = load ptr, ptr %31, align 8
  call void %32(ptr noundef %29) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %6) #15
  ret i32 %30
}

declare ptr @lw_acquire_context(ptr noundef) local_unnamed_addr #3

declare void @lw_reset_context(ptr noundef) local_unnamed_addr #3

define internal fastcc void @run_with(ptr noundef %0, ptr noundef %1, ptr noundef %2) unnamed_addr #0 {
  %4 = tail call fastcc zeroext i1 @enter(ptr noundef %0, ptr noundef %2) #14
  br i1 %4, label %5, label %6

5:
  tail call fastcc void @run_on_device(ptr noundef %0, ptr noundef %1) #14
  tail call fastcc void @leave(ptr noundef %0) #14
  br label %6

6:
  ret void
}

declare noundef i32 @snprintf(ptr noalias noundef writeonly captures(none), i64 noundef, ptr noundef readonly captures(none), ...) local_unnamed_addr #4

declare void @lw_release_context(ptr noundef) local_unnamed_addr #3

define ptr @lw_cuda_take_failure(ptr noundef %0) local_unnamed_addr #0 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 60
  %3 = cmpxchg ptr %2, i32 0, i32 1 seq_cst seq_cst, align 4
  %4 = extractvalue { i32, i1 } %3, 1
  br i1 %4, label %12, label %5

5:
  %6 = atomicrmw xchg ptr %2, i32 2 seq_cst, align 4
  %7 = icmp eq i32 %6, 0
  br i1 %7, label %12, label %8

8:
  %9 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %2, i32 noundef 128, i32 noundef 2, ptr noundef null) #13
  %10 = atomicrmw xchg ptr %2, i32 2 seq_cst, align 4
  %11 = icmp eq i32 %10, 0
  br i1 %11, label %12, label %8, !llvm.loop !11

12:
  %13 = getelementptr inbounds nuw i8, ptr %0, i64 64
  %14 = load ptr, ptr %13, align 8
  %15 = icmp eq ptr %14, null
  br i1 %15, label %18, label %16

16:
  %17 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 120), align 8
  br label %25

18:
  %19 = phi ptr [ null, %12 ], [ %44, %43 ]
  %20 = atomicrmw xchg ptr %2, i32 0 seq_cst, align 4
  %21 = icmp eq i32 %20, 2
  br i1 %21, label %22, label %24

22:
  %23 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %2, i32 noundef 129, i32 noundef 1) #13
  br label %24

24:
  ret ptr %19

25:
  %26 = phi ptr [ %14, %16 ], [ %46, %43 ]
  %27 = getelementptr inbounds nuw i8, ptr %26, i64 40
  %28 = load ptr, ptr %27, align 8
  %29 = icmp eq ptr %28, null
  br i1 %29, label %43, label %30

30:
  %31 = getelementptr inbounds nuw i8, ptr %28, i64 40
  %32 = load ptr, ptr %31, align 8
  %33 = icmp eq ptr %32, null
  br i1 %33, label %43, label %34

34:
  %35 = load volatile i32, ptr %32, align 4
  %36 = icmp eq i32 %35, 0
  br i1 %36, label %43, label %37

37:
  %38 = load volatile i32, ptr %32, align 4
  %39 = add i32 %38, -1
  %40 = zext i32 %39 to i64
  %41 = getelementptr inbounds nuw ptr, ptr %17, i64 %40
  %42 = load ptr, ptr %41, align 8
  store volatile i32 0, ptr %32, align 4
  br label %43

43:
  %44 = phi ptr [ %42, %37 ], [ null, %34 ], [ null, %30 ], [ null, %25 ]
  %45 = getelementptr inbounds nuw i8, ptr %26, i64 8
  %46 = load ptr, ptr %45, align 8
  %47 = icmp ne ptr %46, null
  %48 = icmp eq ptr %44, null
  %49 = select i1 %47, i1 %48, i1 false
  br i1 %49, label %25, label %18, !llvm.loop !12
}

define internal void @open_program(ptr noundef %0) #0 {
  %2 = alloca ptr, align 8
  %3 = alloca i32, align 4
  %4 = alloca i32, align 4
  %5 = alloca i32, align 4
  %6 = alloca ptr, align 8
  %7 = load ptr, ptr %0, align 128
  %8 = tail call fastcc ptr @zeroed(ptr noundef nonnull %0, i64 noundef 336) #14
  %9 = getelementptr inbounds nuw i8, ptr %7, i64 40
  store ptr %8, ptr %9, align 8
  %10 = icmp eq ptr %8, null
  br i1 %10, label %248, label %11

11:
  %12 = tail call ptr @dlopen(ptr noundef nonnull @.str.32, i32 noundef 2) #13
  %13 = icmp eq ptr %12, null
  br i1 %13, label %14, label %15

14:
  tail call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.33) #14
  br label %15

15:
  %16 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  br label %17

17:
  %18 = phi i64 [ 0, %15 ], [ %31, %30 ]
  %19 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %19, label %33, label %20

20:
  %21 = getelementptr inbounds nuw ptr, ptr @DRIVER_NAMES, i64 %18
  %22 = load ptr, ptr %21, align 8
  %23 = tail call ptr @dlsym(ptr noundef %12, ptr noundef %22) #13
  %24 = load ptr, ptr %0, align 128
  %25 = getelementptr inbounds nuw i8, ptr %24, i64 40
  %26 = load ptr, ptr %25, align 8
  %27 = getelementptr inbounds nuw ptr, ptr %26, i64 %18
  store ptr %23, ptr %27, align 8
  %28 = icmp eq ptr %23, null
  br i1 %28, label %29, label %30

29:
  tail call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.34, ptr noundef %22) #14
  br label %30

30:
  %31 = add nuw nsw i64 %18, 1
  %32 = icmp eq i64 %31, 37
  br i1 %32, label %33, label %17, !llvm.loop !13

33:
  %34 = load ptr, ptr %0, align 128
  %35 = getelementptr inbounds nuw i8, ptr %34, i64 40
  %36 = load ptr, ptr %35, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #15
  store i32 0, ptr %3, align 4
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #15
  store i32 0, ptr %4, align 4
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #15
  store i32 0, ptr %5, align 4
  %37 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %37, label %45, label %38

38:
  %39 = load ptr, ptr %0, align 128
  %40 = getelementptr inbounds nuw i8, ptr %39, i64 40
  %41 = load ptr, ptr %40, align 8
  %42 = load ptr, ptr %41, align 8
  %43 = tail call i32 %42(i32 noundef 0) #13
  %44 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.35, i32 noundef %43) #14
  br label %45

45:
  %46 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %46, label %59, label %47

47:
  %48 = load ptr, ptr %0, align 128
  %49 = getelementptr inbounds nuw i8, ptr %48, i64 40
  %50 = load ptr, ptr %49, align 8
  %51 = getelementptr inbounds nuw i8, ptr %50, i64 16
  %52 = load ptr, ptr %51, align 8
  %53 = call i32 %52(ptr noundef nonnull %3) #13
  %54 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.37, i32 noundef %53) #14
  %55 = load i32, ptr %3, align 4
  %56 = icmp eq i32 %55, 0
  %57 = select i1 %54, i1 %56, i1 false
  br i1 %57, label %58, label %59

58:
  call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.51) #14
  br label %59

59:
  %60 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %60, label %70, label %61

61:
  %62 = load ptr, ptr %0, align 128
  %63 = getelementptr inbounds nuw i8, ptr %62, i64 40
  %64 = load ptr, ptr %63, align 8
  %65 = getelementptr inbounds nuw i8, ptr %64, i64 24
  %66 = load ptr, ptr %65, align 8
  %67 = getelementptr inbounds nuw i8, ptr %36, i64 296
  %68 = call i32 %66(ptr noundef nonnull %67, i32 noundef 0) #13
  %69 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.38, i32 noundef %68) #14
  br label %70

70:
  %71 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %71, label %82, label %72

72:
  %73 = load ptr, ptr %0, align 128
  %74 = getelementptr inbounds nuw i8, ptr %73, i64 40
  %75 = load ptr, ptr %74, align 8
  %76 = getelementptr inbounds nuw i8, ptr %75, i64 32
  %77 = load ptr, ptr %76, align 8
  %78 = getelementptr inbounds nuw i8, ptr %36, i64 296
  %79 = load i32, ptr %78, align 8
  %80 = call i32 %77(ptr noundef nonnull %4, i32 noundef 75, i32 noundef %79) #13
  %81 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.39, i32 noundef %80) #14
  br label %82

82:
  %83 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %83, label %95, label %84

84:
  %85 = load ptr, ptr %0, align 128
  %86 = getelementptr inbounds nuw i8, ptr %85, i64 40
  %87 = load ptr, ptr %86, align 8
  %88 = getelementptr inbounds nuw i8, ptr %87, i64 32
  %89 = load ptr, ptr %88, align 8
  %90 = getelementptr inbounds nuw i8, ptr %36, i64 296
  %91 = load i32, ptr %90, align 8
  %92 = call i32 %89(ptr noundef nonnull %5, i32 noundef 76, i32 noundef %91) #13
  %93 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.39, i32 noundef %92) #14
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
  call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.52, i32 noundef %99, i64 noundef %101) #14
  br label %104

104:
  call void @llvm.lifetime.start.p0(ptr nonnull %6) #15
  %105 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %105, label %119, label %106

106:
  %107 = load ptr, ptr %0, align 128
  %108 = getelementptr inbounds nuw i8, ptr %107, i64 40
  %109 = load ptr, ptr %108, align 8
  %110 = getelementptr inbounds nuw i8, ptr %109, i64 40
  %111 = load ptr, ptr %110, align 8
  %112 = getelementptr inbounds nuw i8, ptr %36, i64 296
  %113 = load i32, ptr %112, align 8
  %114 = call i32 %111(ptr noundef nonnull %6, i32 noundef %113) #13
  %115 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.40, i32 noundef %114) #14
  br i1 %115, label %116, label %119

116:
  %117 = load ptr, ptr %6, align 8
  %118 = getelementptr inbounds nuw i8, ptr %36, i64 304
  store ptr %117, ptr %118, align 8
  br label %119

119:
  call void @llvm.lifetime.end.p0(ptr nonnull %6) #15
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #15
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #15
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #15
  %120 = call fastcc zeroext i1 @enter(ptr noundef nonnull %0, ptr noundef null) #14
  br i1 %120, label %121, label %248

121:
  %122 = load ptr, ptr %0, align 128
  %123 = getelementptr inbounds nuw i8, ptr %122, i64 40
  %124 = load ptr, ptr %123, align 8
  %125 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 88), align 8
  %126 = shl i64 %125, 3
  %127 = call fastcc ptr @zeroed(ptr noundef nonnull %0, i64 noundef %126) #14
  %128 = getelementptr inbounds nuw i8, ptr %124, i64 312
  store ptr %127, ptr %128, align 8
  %129 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 104), align 8
  %130 = shl i64 %129, 3
  %131 = call fastcc ptr @zeroed(ptr noundef nonnull %0, i64 noundef %130) #14
  %132 = getelementptr inbounds nuw i8, ptr %124, i64 320
  store ptr %131, ptr %132, align 8
  %133 = icmp sgt i64 %125, 0
  br i1 %133, label %134, label %136

134:
  %135 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 96), align 8
  br label %140

136:
  %137 = icmp sgt i64 %129, 0
  br i1 %137, label %138, label %183

138:
  %139 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 112), align 8
  br label %160

140:
  %141 = phi i64 [ 0, %134 ], [ %158, %157 ]
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #15
  %142 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %142, label %157, label %143

143:
  %144 = load ptr, ptr %0, align 128
  %145 = getelementptr inbounds nuw i8, ptr %144, i64 40
  %146 = load ptr, ptr %145, align 8
  %147 = getelementptr inbounds nuw i8, ptr %146, i64 72
  %148 = load ptr, ptr %147, align 8
  %149 = getelementptr inbounds nuw ptr, ptr %135, i64 %141
  %150 = load ptr, ptr %149, align 8
  %151 = call i32 %148(ptr noundef nonnull %2, ptr noundef %150) #13
  %152 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.42, i32 noundef %151) #14
  br i1 %152, label %153, label %157

153:
  %154 = load ptr, ptr %2, align 8
  %155 = load ptr, ptr %128, align 8
  %156 = getelementptr inbounds nuw ptr, ptr %155, i64 %141
  store ptr %154, ptr %156, align 8
  br label %157

157:
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #15
  %158 = add nuw nsw i64 %141, 1
  %159 = icmp eq i64 %158, %125
  br i1 %159, label %136, label %140, !llvm.loop !14

160:
  %161 = phi i64 [ 0, %138 ], [ %181, %180 ]
  %162 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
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
  %178 = call i32 %168(ptr noundef %170, ptr noundef %175, ptr noundef %177) #13
  %179 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.44, i32 noundef %178) #14
  br label %180

180:
  %181 = add nuw nsw i64 %161, 1
  %182 = icmp eq i64 %181, %129
  br i1 %182, label %183, label %160, !llvm.loop !15

183:
  %184 = getelementptr inbounds nuw i8, ptr %8, i64 328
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
  %206 = call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %199, i32 noundef 128, i32 noundef 2, ptr noundef null) #13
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
  %216 = call fastcc i64 @allocate(ptr noundef nonnull %0, i64 noundef %215) #14
  store i64 %216, ptr %198, align 8
  %217 = icmp eq i64 %216, 0
  br i1 %217, label %230, label %218

218:
  %219 = load ptr, ptr %196, align 8
  %220 = load i64, ptr %214, align 8
  call fastcc void @upload(ptr noundef nonnull %0, i64 noundef %216, ptr noundef %219, i64 noundef %220) #14
  call fastcc void @wait_for_stream(ptr noundef nonnull %0) #14
  %221 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %221, label %222, label %230

222:
  %223 = load ptr, ptr %0, align 128
  %224 = getelementptr inbounds nuw i8, ptr %223, i64 40
  %225 = load ptr, ptr %224, align 8
  %226 = getelementptr inbounds nuw i8, ptr %225, i64 128
  %227 = load ptr, ptr %226, align 8
  %228 = load i64, ptr %198, align 8
  %229 = call i32 %227(i64 noundef %228) #13
  br label %230

230:
  %231 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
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
  %239 = call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %199, i32 noundef 129, i32 noundef 1) #13
  br label %240

240:
  %241 = call zeroext i1 @lw_failed(ptr noundef nonnull %16) #13
  br i1 %241, label %247, label %242

242:
  %243 = load i64, ptr %184, align 8
  %244 = add nsw i64 %243, 1
  store i64 %244, ptr %184, align 8
  %245 = load i64, ptr %185, align 8
  %246 = icmp slt i64 %244, %245
  br i1 %246, label %192, label %247, !llvm.loop !16

247:
  call fastcc void @leave(ptr noundef nonnull %0) #14
  br label %248

248:
  ret void
}

define internal void @run(ptr noundef %0, ptr noundef %1) #0 {
  tail call fastcc void @run_with(ptr noundef %0, ptr noundef %1, ptr noundef null) #14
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
  br i1 %8, label %88, label %9

9:
  %10 = getelementptr inbounds nuw i8, ptr %5, i64 304
  %11 = load ptr, ptr %10, align 8
  %12 = icmp eq ptr %11, null
  br i1 %12, label %85, label %13

13:
  %14 = getelementptr inbounds nuw i8, ptr %5, i64 56
  %15 = load ptr, ptr %14, align 8
  %16 = tail call i32 %15(ptr noundef nonnull %11) #13
  %17 = icmp eq i32 %16, 0
  br i1 %17, label %18, label %85

18:
  %19 = getelementptr inbounds nuw i8, ptr %7, i64 32
  %20 = load i8, ptr %19, align 8, !range !17, !noundef !18
  %21 = trunc nuw i8 %20 to i1
  br i1 %21, label %22, label %28

22:
  %23 = getelementptr inbounds nuw i8, ptr %5, i64 280
  %24 = load ptr, ptr %23, align 8
  %25 = getelementptr inbounds nuw i8, ptr %7, i64 24
  %26 = load ptr, ptr %25, align 8
  %27 = tail call i32 %24(ptr noundef %26) #13
  br label %28

28:
  %29 = getelementptr inbounds nuw i8, ptr %7, i64 24
  %30 = load ptr, ptr %29, align 8
  %31 = icmp eq ptr %30, null
  br i1 %31, label %36, label %32

32:
  %33 = getelementptr inbounds nuw i8, ptr %5, i64 264
  %34 = load ptr, ptr %33, align 8
  %35 = tail call i32 %34(ptr noundef nonnull %30) #13
  br label %36

36:
  br label %37

37:
  %38 = phi i64 [ %42, %37 ], [ 0, %36 ]
  %39 = load ptr, ptr %6, align 8
  %40 = getelementptr inbounds nuw i8, ptr %39, i64 72
  %41 = getelementptr inbounds nuw %struct.gpu_graph, ptr %40, i64 %38
  tail call fastcc void @forget_graph(ptr noundef nonnull %0, ptr noundef nonnull %41) #14
  %42 = add nuw nsw i64 %38, 1
  %43 = icmp eq i64 %42, 16
  br i1 %43, label %44, label %37, !llvm.loop !5

44:
  %45 = getelementptr inbounds nuw i8, ptr %7, i64 56
  %46 = load i64, ptr %45, align 8
  %47 = icmp sgt i64 %46, 0
  br i1 %47, label %48, label %51

48:
  %49 = getelementptr inbounds nuw i8, ptr %7, i64 48
  %50 = getelementptr inbounds nuw i8, ptr %5, i64 128
  br label %55

51:
  %52 = getelementptr inbounds nuw i8, ptr %7, i64 40
  %53 = load ptr, ptr %52, align 8
  %54 = icmp eq ptr %53, null
  br i1 %54, label %74, label %70

55:
  %56 = phi i64 [ %46, %48 ], [ %67, %66 ]
  %57 = phi i64 [ 0, %48 ], [ %68, %66 ]
  %58 = load ptr, ptr %49, align 8
  %59 = getelementptr inbounds nuw %struct.gpu_slot, ptr %58, i64 %57
  %60 = load i64, ptr %59, align 8
  %61 = icmp eq i64 %60, 0
  br i1 %61, label %66, label %62

62:
  %63 = load ptr, ptr %50, align 8
  %64 = tail call i32 %63(i64 noundef %60) #13
  %65 = load i64, ptr %45, align 8
  br label %66

66:
  %67 = phi i64 [ %56, %55 ], [ %65, %62 ]
  %68 = add nuw nsw i64 %57, 1
  %69 = icmp slt i64 %68, %67
  br i1 %69, label %55, label %51, !llvm.loop !19

70:
  %71 = getelementptr inbounds nuw i8, ptr %5, i64 152
  %72 = load ptr, ptr %71, align 8
  %73 = tail call i32 %72(ptr noundef nonnull %53) #13
  br label %74

74:
  %75 = load ptr, ptr %7, align 8
  %76 = icmp eq ptr %75, null
  br i1 %76, label %81, label %77

77:
  %78 = getelementptr inbounds nuw i8, ptr %5, i64 184
  %79 = load ptr, ptr %78, align 8
  %80 = tail call i32 %79(ptr noundef nonnull %75) #13
  br label %81

81:
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #15
  %82 = getelementptr inbounds nuw i8, ptr %5, i64 64
  %83 = load ptr, ptr %82, align 8
  %84 = call i32 %83(ptr noundef nonnull %2) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #15
  br label %85

85:
  %86 = getelementptr inbounds nuw i8, ptr %7, i64 48
  %87 = load ptr, ptr %86, align 8
  call void @free(ptr noundef %87) #13
  call void @free(ptr noundef nonnull %7) #13
  br label %88

88:
  ret void
}

define internal void @close_program(ptr noundef readonly captures(none) %0) #0 {
  %2 = alloca ptr, align 8
  %3 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %4 = load ptr, ptr %3, align 8
  %5 = icmp eq ptr %4, null
  br i1 %5, label %101, label %6

6:
  %7 = getelementptr inbounds nuw i8, ptr %4, i64 304
  %8 = load ptr, ptr %7, align 8
  %9 = icmp eq ptr %8, null
  br i1 %9, label %96, label %10

10:
  %11 = getelementptr inbounds nuw i8, ptr %4, i64 56
  %12 = load ptr, ptr %11, align 8
  %13 = tail call i32 %12(ptr noundef nonnull %8) #13
  %14 = icmp eq i32 %13, 0
  br i1 %14, label %15, label %87

15:
  %16 = getelementptr inbounds nuw i8, ptr %4, i64 312
  %17 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 88), align 8
  %18 = load ptr, ptr %16, align 8
  %19 = icmp ne ptr %18, null
  %20 = icmp sgt i64 %17, 0
  %21 = select i1 %19, i1 %20, i1 false
  br i1 %21, label %22, label %24

22:
  %23 = getelementptr inbounds nuw i8, ptr %4, i64 80
  br label %32

24:
  %25 = getelementptr inbounds nuw i8, ptr %4, i64 328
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
  %40 = tail call i32 %39(ptr noundef nonnull %36) #13
  %41 = load ptr, ptr %16, align 8
  br label %42

42:
  %43 = phi ptr [ %33, %32 ], [ %41, %38 ]
  %44 = add nuw nsw i64 %34, 1
  %45 = icmp ne ptr %43, null
  %46 = icmp slt i64 %44, %17
  %47 = select i1 %45, i1 %46, i1 false
  br i1 %47, label %32, label %24, !llvm.loop !20

48:
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #15
  %49 = getelementptr inbounds nuw i8, ptr %4, i64 64
  %50 = load ptr, ptr %49, align 8
  %51 = call i32 %50(ptr noundef nonnull %2) #13
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #15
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
  %66 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %59, i32 noundef 128, i32 noundef 2, ptr noundef null) #13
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
  %77 = tail call i32 %75(i64 noundef %76) #13
  br label %78

78:
  %79 = atomicrmw xchg ptr %59, i32 0 seq_cst, align 4
  %80 = icmp eq i32 %79, 2
  br i1 %80, label %81, label %83

81:
  %82 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %59, i32 noundef 129, i32 noundef 1) #13
  br label %83

83:
  %84 = add nuw nsw i64 %53, 1
  %85 = load i64, ptr %25, align 8
  %86 = icmp slt i64 %84, %85
  br i1 %86, label %52, label %48, !llvm.loop !21

87:
  %88 = load ptr, ptr %7, align 8
  %89 = icmp eq ptr %88, null
  br i1 %89, label %96, label %90

90:
  %91 = getelementptr inbounds nuw i8, ptr %4, i64 48
  %92 = load ptr, ptr %91, align 8
  %93 = getelementptr inbounds nuw i8, ptr %4, i64 296
  %94 = load i32, ptr %93, align 8
  %95 = call i32 %92(i32 noundef %94) #13
  br label %96

96:
  %97 = getelementptr inbounds nuw i8, ptr %4, i64 312
  %98 = load ptr, ptr %97, align 8
  call void @free(ptr noundef %98) #13
  %99 = getelementptr inbounds nuw i8, ptr %4, i64 320
  %100 = load ptr, ptr %99, align 8
  call void @free(ptr noundef %100) #13
  call void @free(ptr noundef nonnull %4) #13
  br label %101

101:
  ret void
}

declare zeroext i1 @lw_failed(ptr noundef) local_unnamed_addr #3

define internal fastcc noalias noundef ptr @zeroed(ptr noundef %0, i64 noundef %1) unnamed_addr #0 {
  %3 = tail call noundef i64 @llvm.umax.i64(i64 %1, i64 1)
  %4 = tail call noalias ptr @calloc(i64 noundef 1, i64 noundef %3) #16
  %5 = icmp eq ptr %4, null
  br i1 %5, label %6, label %8

6:
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  tail call void @lw_fail(ptr noundef nonnull %7, i32 noundef 2, ptr noundef nonnull @.str.5) #13
  br label %8

8:
  ret ptr %4
}

declare void @free(ptr allocptr noundef captures(none)) local_unnamed_addr #5

declare noalias noundef ptr @calloc(i64 noundef, i64 noundef) local_unnamed_addr #6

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
  %12 = tail call i32 %11(ptr noundef nonnull %4) #13
  %13 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.7, i32 noundef %12) #14
  br label %14

14:
  store ptr null, ptr %3, align 8
  store i8 0, ptr %1, align 8
  ret void
}

declare void @llvm.va_start.p0(ptr) #7

declare noundef i32 @vsnprintf(ptr noundef captures(none), i64 noundef, ptr noundef readonly captures(none), ptr noundef) local_unnamed_addr #4

declare void @llvm.va_end.p0(ptr) #7

define internal zeroext i1 @lw_ask_python(ptr noundef captures(none) %0) #0 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %3 = load ptr, ptr %2, align 8
  %4 = load ptr, ptr %3, align 8
  %5 = tail call i32 %4() #13
  %6 = icmp eq i32 %5, 0
  br i1 %6, label %40, label %7

7:
  %8 = getelementptr inbounds nuw i8, ptr %3, i64 16
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %11 = load ptr, ptr %10, align 8
  tail call void %9(ptr noundef %11) #13
  %12 = getelementptr inbounds nuw i8, ptr %3, i64 24
  %13 = load ptr, ptr %12, align 8
  %14 = tail call i32 %13() #13
  %15 = icmp eq i32 %14, 0
  br i1 %15, label %16, label %22

16:
  %17 = getelementptr inbounds nuw i8, ptr %3, i64 32
  %18 = load ptr, ptr %17, align 8
  %19 = getelementptr inbounds nuw i8, ptr %3, i64 48
  %20 = load ptr, ptr %19, align 8
  %21 = tail call ptr %18(ptr noundef %20) #13
  br label %22

22:
  %23 = phi ptr [ %21, %16 ], [ null, %7 ]
  %24 = icmp eq ptr %23, null
  %25 = getelementptr inbounds nuw i8, ptr %0, i64 32
  %26 = zext i1 %24 to i8
  store i8 %26, ptr %25, align 8
  %27 = getelementptr inbounds nuw i8, ptr %3, i64 56
  %28 = load ptr, ptr %27, align 8
  %29 = icmp eq ptr %23, %28
  br i1 %29, label %32, label %30

30:
  %31 = getelementptr inbounds nuw i8, ptr %0, i64 8
  store i64 9223372036854775807, ptr %31, align 8
  br label %32

32:
  %33 = getelementptr inbounds nuw i8, ptr %3, i64 40
  %34 = load ptr, ptr %33, align 8
  tail call void %34(ptr noundef %23) #13
  %35 = getelementptr inbounds nuw i8, ptr %3, i64 8
  %36 = load ptr, ptr %35, align 8
  %37 = tail call ptr %36() #13
  store ptr %37, ptr %10, align 8
  %38 = load i8, ptr %25, align 8, !range !17, !noundef !18
  %39 = trunc nuw i8 %38 to i1
  br label %40

40:
  %41 = phi i1 [ %39, %32 ], [ false, %1 ]
  ret i1 %41
}

define internal fastcc noundef zeroext i1 @enter(ptr noundef %0, ptr noundef %1) unnamed_addr #0 {
  %3 = alloca ptr, align 8
  %4 = alloca ptr, align 8
  %5 = alloca ptr, align 8
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %7 = load ptr, ptr %6, align 8
  %8 = icmp eq ptr %7, null
  br i1 %8, label %9, label %29

9:
  %10 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 16), align 8
  %11 = icmp eq i64 %10, 0
  br i1 %11, label %12, label %25

12:
  %13 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 40), align 8
  %14 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 48), align 8
  %15 = add nsw i64 %14, %13
  %16 = load ptr, ptr %0, align 128
  %17 = getelementptr inbounds nuw i8, ptr %16, i64 32
  %18 = load i64, ptr %17, align 8
  %19 = add nsw i64 %15, %18
  %20 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 56), align 8
  %21 = shl i64 %20, 7
  %22 = shl i64 %19, 8
  %23 = add i64 %21, 464
  %24 = add i64 %23, %22
  br label %25

25:
  %26 = phi i64 [ %24, %12 ], [ 464, %9 ]
  %27 = tail call fastcc ptr @zeroed(ptr noundef nonnull %0, i64 noundef %26) #14
  store ptr %27, ptr %6, align 8
  %28 = icmp eq ptr %27, null
  br i1 %28, label %121, label %29

29:
  %30 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %31 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %30) #13
  br i1 %31, label %121, label %32

32:
  %33 = load ptr, ptr %0, align 128
  %34 = getelementptr inbounds nuw i8, ptr %33, i64 40
  %35 = load ptr, ptr %34, align 8
  %36 = getelementptr inbounds nuw i8, ptr %35, i64 56
  %37 = load ptr, ptr %36, align 8
  %38 = getelementptr inbounds nuw i8, ptr %35, i64 304
  %39 = load ptr, ptr %38, align 8
  %40 = tail call i32 %37(ptr noundef %39) #13
  %41 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.17, i32 noundef %40) #14
  br i1 %41, label %42, label %121

42:
  %43 = load ptr, ptr %6, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #15
  %44 = load ptr, ptr %43, align 8
  %45 = icmp eq ptr %44, null
  br i1 %45, label %46, label %58

46:
  %47 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %30) #13
  br i1 %47, label %58, label %48

48:
  %49 = load ptr, ptr %0, align 128
  %50 = getelementptr inbounds nuw i8, ptr %49, i64 40
  %51 = load ptr, ptr %50, align 8
  %52 = getelementptr inbounds nuw i8, ptr %51, i64 176
  %53 = load ptr, ptr %52, align 8
  %54 = call i32 %53(ptr noundef nonnull %3, i32 noundef 1) #13
  %55 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.18, i32 noundef %54) #14
  br i1 %55, label %56, label %58

56:
  %57 = load ptr, ptr %3, align 8
  store ptr %57, ptr %43, align 8
  br label %58

58:
  %59 = getelementptr inbounds nuw i8, ptr %43, i64 16
  store ptr %1, ptr %59, align 8
  %60 = icmp eq ptr %1, null
  %61 = select i1 %60, ptr %43, ptr %1
  %62 = load ptr, ptr %61, align 8
  %63 = getelementptr inbounds nuw i8, ptr %43, i64 8
  store ptr %62, ptr %63, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #15
  br i1 %60, label %80, label %64

64:
  %65 = getelementptr inbounds nuw i8, ptr %43, i64 24
  %66 = load ptr, ptr %65, align 8
  %67 = icmp eq ptr %66, null
  br i1 %67, label %68, label %80

68:
  %69 = call zeroext i1 @lw_failed(ptr noundef nonnull %30) #13
  br i1 %69, label %80, label %70

70:
  %71 = load ptr, ptr %0, align 128
  %72 = getelementptr inbounds nuw i8, ptr %71, i64 40
  %73 = load ptr, ptr %72, align 8
  %74 = getelementptr inbounds nuw i8, ptr %73, i64 256
  %75 = load ptr, ptr %74, align 8
  %76 = call i32 %75(ptr noundef nonnull %4, i32 noundef 2) #13
  %77 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.19, i32 noundef %76) #14
  br i1 %77, label %78, label %80

78:
  %79 = load ptr, ptr %4, align 8
  store ptr %79, ptr %65, align 8
  br label %80

80:
  %81 = getelementptr inbounds nuw i8, ptr %43, i64 32
  %82 = load i8, ptr %81, align 8, !range !17, !noundef !18
  %83 = trunc nuw i8 %82 to i1
  br i1 %83, label %84, label %97

84:
  %85 = call zeroext i1 @lw_failed(ptr noundef nonnull %30) #13
  br i1 %85, label %97, label %86

86:
  %87 = load ptr, ptr %0, align 128
  %88 = getelementptr inbounds nuw i8, ptr %87, i64 40
  %89 = load ptr, ptr %88, align 8
  %90 = getelementptr inbounds nuw i8, ptr %89, i64 288
  %91 = load ptr, ptr %90, align 8
  %92 = load ptr, ptr %63, align 8
  %93 = getelementptr inbounds nuw i8, ptr %43, i64 24
  %94 = load ptr, ptr %93, align 8
  %95 = call i32 %91(ptr noundef %92, ptr noundef %94, i32 noundef 0) #13
  %96 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.20, i32 noundef %95) #14
  br label %97

97:
  %98 = load i8, ptr %81, align 8, !range !17, !noundef !18
  %99 = trunc nuw i8 %98 to i1
  %100 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  %101 = icmp ne i64 %100, 0
  %102 = select i1 %99, i1 %101, i1 false
  br i1 %102, label %103, label %104

103:
  call fastcc void @wait_for_stream(ptr noundef nonnull %0) #14
  br label %104

104:
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #15
  %105 = getelementptr inbounds nuw i8, ptr %43, i64 40
  %106 = load ptr, ptr %105, align 8
  %107 = icmp eq ptr %106, null
  br i1 %107, label %108, label %120

108:
  %109 = call zeroext i1 @lw_failed(ptr noundef nonnull %30) #13
  br i1 %109, label %120, label %110

110:
  %111 = load ptr, ptr %0, align 128
  %112 = getelementptr inbounds nuw i8, ptr %111, i64 40
  %113 = load ptr, ptr %112, align 8
  %114 = getelementptr inbounds nuw i8, ptr %113, i64 144
  %115 = load ptr, ptr %114, align 8
  %116 = call i32 %115(ptr noundef nonnull %5, i64 noundef 8, i32 noundef 2) #13
  %117 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.21, i32 noundef %116) #14
  br i1 %117, label %118, label %120

118:
  %119 = load ptr, ptr %5, align 8
  store ptr %119, ptr %105, align 8
  store volatile i32 0, ptr %119, align 4
  br label %120

120:
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #15
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #15
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #15
  br label %121

121:
  %122 = phi i1 [ false, %25 ], [ true, %120 ], [ false, %32 ], [ false, %29 ]
  ret i1 %122
}

define internal fastcc void @run_on_device(ptr noundef %0, ptr noundef %1) unnamed_addr #0 {
  %3 = alloca ptr, align 8
  %4 = alloca ptr, align 8
  %5 = load ptr, ptr %0, align 128
  %6 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 40), align 8
  %7 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 48), align 8
  %8 = add nsw i64 %7, %6
  %9 = add nsw i64 %8, 1
  %10 = alloca i64, i64 %9, align 16
  %11 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 32), align 8
  %12 = add nsw i64 %11, %8
  %13 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %14 = load ptr, ptr %13, align 8
  %15 = getelementptr inbounds nuw i8, ptr %14, i64 64
  store i64 %12, ptr %15, align 8
  %16 = icmp sgt i64 %8, 0
  br i1 %16, label %22, label %17

17:
  %18 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 80), align 8
  %19 = icmp ne ptr %18, null
  %20 = icmp ne i64 %6, 0
  %21 = and i1 %20, %19
  br i1 %21, label %30, label %34

22:
  %23 = phi i64 [ %28, %22 ], [ 0, %2 ]
  %24 = shl nsw i64 %23, 4
  %25 = getelementptr inbounds nuw i8, ptr %1, i64 %24
  %26 = load i64, ptr %25, align 8
  %27 = getelementptr inbounds nuw i64, ptr %10, i64 %23
  store i64 %26, ptr %27, align 8
  %28 = add nuw nsw i64 %23, 1
  %29 = icmp eq i64 %28, %8
  br i1 %29, label %17, label %22, !llvm.loop !22

30:
  %31 = load i64, ptr %10, align 16
  %32 = tail call fastcc zeroext i1 @is_direct(ptr noundef nonnull %0, i64 noundef 0, i64 noundef %31) #14
  br i1 %32, label %39, label %33

33:
  tail call fastcc void @place_shared_inputs(ptr noundef nonnull %0, ptr noundef %1) #14
  br label %39

34:
  %35 = icmp eq ptr %18, null
  %36 = and i1 %35, %16
  br i1 %36, label %37, label %39

37:
  %38 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  br label %47

39:
  %40 = phi i1 [ false, %30 ], [ %35, %34 ], [ false, %33 ], [ %35, %60 ]
  %41 = getelementptr inbounds nuw i8, ptr %5, i64 32
  %42 = load i64, ptr %41, align 8
  %43 = icmp sgt i64 %42, 0
  br i1 %43, label %44, label %63

44:
  %45 = getelementptr inbounds nuw i8, ptr %5, i64 24
  %46 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  br label %69

47:
  %48 = phi i64 [ 0, %37 ], [ %61, %60 ]
  %49 = getelementptr inbounds nuw i64, ptr %10, i64 %48
  %50 = load i64, ptr %49, align 8
  %51 = tail call fastcc zeroext i1 @is_direct(ptr noundef nonnull %0, i64 noundef %48, i64 noundef %50) #14
  br i1 %51, label %60, label %52

52:
  %53 = add nsw i64 %48, %11
  %54 = shl nuw nsw i64 %48, 4
  %55 = getelementptr inbounds nuw i8, ptr %1, i64 %54
  %56 = getelementptr inbounds nuw i8, ptr %55, i64 8
  %57 = load i64, ptr %56, align 8
  %58 = tail call ptr @lw_cuda_scratch(ptr noundef nonnull %38, i64 noundef %53, i64 noundef %57) #14
  %59 = ptrtoint ptr %58 to i64
  store i64 %59, ptr %55, align 8
  br label %60

60:
  %61 = add nuw nsw i64 %48, 1
  %62 = icmp slt i64 %61, %8
  br i1 %62, label %47, label %39, !llvm.loop !23

63:
  %64 = icmp sgt i64 %6, 0
  br i1 %64, label %65, label %83

65:
  %66 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  %67 = icmp eq i64 %66, 0
  %68 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  br label %86

69:
  %70 = phi i64 [ 0, %44 ], [ %80, %69 ]
  %71 = load ptr, ptr %45, align 8
  %72 = getelementptr inbounds nuw ptr, ptr %71, i64 %70
  %73 = load ptr, ptr %72, align 8
  %74 = getelementptr inbounds nuw i8, ptr %73, i64 24
  %75 = getelementptr inbounds %struct.anon.3, ptr %74, i64 %46
  %76 = load i64, ptr %75, align 8
  %77 = add nsw i64 %70, %8
  %78 = shl nsw i64 %77, 4
  %79 = getelementptr inbounds i8, ptr %1, i64 %78
  store i64 %76, ptr %79, align 8
  %80 = add nuw nsw i64 %70, 1
  %81 = load i64, ptr %41, align 8
  %82 = icmp slt i64 %80, %81
  br i1 %82, label %69, label %63, !llvm.loop !24

83:
  %84 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %85 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %85, label %370, label %122

86:
  %87 = phi i64 [ 0, %65 ], [ %120, %119 ]
  %88 = shl nuw nsw i64 %87, 4
  %89 = getelementptr inbounds nuw i8, ptr %1, i64 %88
  %90 = load i64, ptr %89, align 8
  %91 = getelementptr inbounds nuw i64, ptr %10, i64 %87
  %92 = load i64, ptr %91, align 8
  %93 = getelementptr inbounds nuw i8, ptr %89, i64 8
  %94 = load i64, ptr %93, align 8
  %95 = load ptr, ptr %13, align 8
  %96 = getelementptr inbounds nuw i8, ptr %95, i64 16
  %97 = load ptr, ptr %96, align 8
  %98 = icmp eq ptr %97, null
  br i1 %98, label %115, label %99

99:
  %100 = getelementptr inbounds nuw i8, ptr %97, i64 8
  %101 = load ptr, ptr %100, align 8
  %102 = getelementptr inbounds nuw i64, ptr %101, i64 %87
  %103 = load i64, ptr %102, align 8
  %104 = icmp eq i64 %103, 0
  br i1 %104, label %110, label %105

105:
  %106 = icmp eq i64 %90, %92
  br i1 %106, label %108, label %107

107:
  tail call fastcc void @copy_on_device(ptr noundef nonnull %0, i64 noundef %90, i64 noundef %92, i64 noundef %94) #14
  br label %108

108:
  br i1 %67, label %119, label %109

109:
  tail call fastcc void @wait_for_stream(ptr noundef nonnull %0) #14
  br label %119

110:
  %111 = tail call ptr @lw_borrow(ptr noundef nonnull %68, i64 noundef %94) #13
  %112 = icmp eq ptr %111, null
  br i1 %112, label %115, label %113

113:
  %114 = inttoptr i64 %92 to ptr
  tail call void @llvm.memcpy.p0.p0.i64(ptr nonnull align 1 %111, ptr align 1 %114, i64 %94, i1 false)
  br label %117

115:
  %116 = inttoptr i64 %92 to ptr
  br label %117

117:
  %118 = phi ptr [ %111, %113 ], [ %116, %115 ]
  tail call fastcc void @upload(ptr noundef nonnull %0, i64 noundef %90, ptr noundef %118, i64 noundef %94) #14
  br label %119

119:
  %120 = add nuw nsw i64 %87, 1
  %121 = icmp eq i64 %120, %6
  br i1 %121, label %83, label %86, !llvm.loop !25

122:
  %123 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 16), align 8
  %124 = icmp eq i64 %123, 0
  br i1 %124, label %125, label %259

125:
  %126 = load ptr, ptr %13, align 8
  %127 = getelementptr inbounds nuw i8, ptr %126, i64 72
  %128 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 56), align 8
  %129 = shl i64 %128, 3
  br label %130

130:
  %131 = phi ptr [ %127, %125 ], [ %148, %146 ]
  %132 = phi i64 [ 72, %125 ], [ %147, %146 ]
  %133 = load i8, ptr %131, align 8, !range !17, !noundef !18
  %134 = trunc nuw i8 %133 to i1
  br i1 %134, label %135, label %146

135:
  %136 = getelementptr inbounds nuw i8, ptr %131, i64 16
  %137 = load ptr, ptr %136, align 8
  %138 = load ptr, ptr %0, align 128
  %139 = getelementptr inbounds nuw i8, ptr %138, i64 32
  %140 = load i64, ptr %139, align 8
  %141 = add nsw i64 %140, %8
  %142 = shl i64 %141, 4
  %143 = add i64 %142, %129
  %144 = tail call i32 @bcmp(ptr %137, ptr readonly %1, i64 %143)
  %145 = icmp eq i32 %144, 0
  br i1 %145, label %178, label %146

146:
  %147 = add nuw nsw i64 %132, 24
  %148 = getelementptr inbounds nuw i8, ptr %126, i64 %147
  %149 = icmp samesign ugt i64 %132, 431
  br i1 %149, label %150, label %130, !llvm.loop !26

150:
  %151 = load ptr, ptr @lw_code, align 8
  tail call void %151(ptr noundef nonnull %84, ptr noundef %1) #13
  %152 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %152, label %244, label %153

153:
  %154 = load ptr, ptr %13, align 8
  %155 = getelementptr inbounds nuw i8, ptr %154, i64 72
  %156 = getelementptr inbounds nuw i8, ptr %154, i64 456
  %157 = load i64, ptr %156, align 8
  %158 = getelementptr inbounds %struct.gpu_graph, ptr %155, i64 %157
  tail call fastcc void @forget_graph(ptr noundef nonnull %0, ptr noundef nonnull %158) #14
  store i8 1, ptr %158, align 8
  %159 = getelementptr inbounds nuw i8, ptr %154, i64 464
  %160 = load i64, ptr %156, align 8
  %161 = load ptr, ptr %0, align 128
  %162 = getelementptr inbounds nuw i8, ptr %161, i64 32
  %163 = load i64, ptr %162, align 8
  %164 = add nsw i64 %163, %8
  %165 = shl i64 %164, 4
  %166 = add i64 %165, %129
  %167 = mul i64 %166, %160
  %168 = getelementptr inbounds nuw i8, ptr %159, i64 %167
  %169 = getelementptr inbounds nuw i8, ptr %158, i64 16
  store ptr %168, ptr %169, align 8
  %170 = load ptr, ptr %0, align 128
  %171 = getelementptr inbounds nuw i8, ptr %170, i64 32
  %172 = load i64, ptr %171, align 8
  %173 = add nsw i64 %172, %8
  %174 = shl i64 %173, 4
  %175 = add i64 %174, %129
  tail call void @llvm.memcpy.p0.p0.i64(ptr nonnull align 8 %168, ptr readonly align 8 %1, i64 %175, i1 false)
  %176 = add nsw i64 %160, 1
  %177 = srem i64 %176, 16
  store i64 %177, ptr %156, align 8
  br label %244

178:
  %179 = getelementptr inbounds nuw i8, ptr %131, i64 8
  %180 = load ptr, ptr %179, align 8
  %181 = icmp eq ptr %180, null
  br i1 %181, label %182, label %230

182:
  %183 = load ptr, ptr %126, align 8
  %184 = getelementptr inbounds nuw i8, ptr %126, i64 8
  %185 = load ptr, ptr %184, align 8
  %186 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %186, label %230, label %187

187:
  %188 = load ptr, ptr %0, align 128
  %189 = getelementptr inbounds nuw i8, ptr %188, i64 40
  %190 = load ptr, ptr %189, align 8
  %191 = getelementptr inbounds nuw i8, ptr %190, i64 200
  %192 = load ptr, ptr %191, align 8
  %193 = tail call i32 %192(ptr noundef %183, i32 noundef 1) #13
  %194 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.25, i32 noundef %193) #14
  br i1 %194, label %195, label %230

195:
  store ptr %183, ptr %184, align 8
  %196 = load ptr, ptr @lw_code, align 8
  tail call void %196(ptr noundef nonnull %84, ptr noundef %1) #13
  store ptr %185, ptr %184, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #15
  store ptr null, ptr %3, align 8
  %197 = load ptr, ptr %0, align 128
  %198 = getelementptr inbounds nuw i8, ptr %197, i64 40
  %199 = load ptr, ptr %198, align 8
  %200 = getelementptr inbounds nuw i8, ptr %199, i64 208
  %201 = load ptr, ptr %200, align 8
  %202 = call i32 %201(ptr noundef %183, ptr noundef nonnull %3) #13
  %203 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.26, i32 noundef %202) #14
  %204 = load ptr, ptr %3, align 8
  %205 = icmp ne ptr %204, null
  %206 = select i1 %203, i1 %205, i1 false
  br i1 %206, label %207, label %229

207:
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #15
  %208 = call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %208, label %220, label %209

209:
  %210 = load ptr, ptr %0, align 128
  %211 = getelementptr inbounds nuw i8, ptr %210, i64 40
  %212 = load ptr, ptr %211, align 8
  %213 = getelementptr inbounds nuw i8, ptr %212, i64 216
  %214 = load ptr, ptr %213, align 8
  %215 = load ptr, ptr %3, align 8
  %216 = call i32 %214(ptr noundef nonnull %4, ptr noundef %215, i64 noundef 0) #13
  %217 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.27, i32 noundef %216) #14
  br i1 %217, label %218, label %220

218:
  %219 = load ptr, ptr %4, align 8
  store ptr %219, ptr %179, align 8
  br label %220

220:
  %221 = load ptr, ptr %0, align 128
  %222 = getelementptr inbounds nuw i8, ptr %221, i64 40
  %223 = load ptr, ptr %222, align 8
  %224 = getelementptr inbounds nuw i8, ptr %223, i64 232
  %225 = load ptr, ptr %224, align 8
  %226 = load ptr, ptr %3, align 8
  %227 = call i32 %225(ptr noundef %226) #13
  %228 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.28, i32 noundef %227) #14
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #15
  br label %229

229:
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #15
  br label %230

230:
  %231 = call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %231, label %244, label %232

232:
  %233 = load ptr, ptr %0, align 128
  %234 = getelementptr inbounds nuw i8, ptr %233, i64 40
  %235 = load ptr, ptr %234, align 8
  %236 = getelementptr inbounds nuw i8, ptr %235, i64 224
  %237 = load ptr, ptr %236, align 8
  %238 = load ptr, ptr %179, align 8
  %239 = load ptr, ptr %13, align 8
  %240 = getelementptr inbounds nuw i8, ptr %239, i64 8
  %241 = load ptr, ptr %240, align 8
  %242 = call i32 %237(ptr noundef %238, ptr noundef %241) #13
  %243 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.24, i32 noundef %242) #14
  br label %244

244:
  %245 = icmp sgt i64 %7, 0
  br i1 %245, label %246, label %370

246:
  %247 = phi i64 [ %257, %249 ], [ %6, %244 ]
  %248 = call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %248, label %370, label %249

249:
  %250 = getelementptr inbounds i64, ptr %10, i64 %247
  %251 = load i64, ptr %250, align 8
  %252 = shl nsw i64 %247, 4
  %253 = getelementptr inbounds i8, ptr %1, i64 %252
  %254 = load i64, ptr %253, align 8
  %255 = getelementptr i8, ptr %253, i64 8
  %256 = load i64, ptr %255, align 8
  call fastcc void @hand_back(ptr noundef nonnull %0, i64 noundef %247, i64 noundef %251, i64 noundef %254, i64 noundef %256) #14
  %257 = add nsw i64 %247, 1
  %258 = icmp slt i64 %257, %8
  br i1 %258, label %246, label %370, !llvm.loop !27

259:
  %260 = load ptr, ptr @lw_code, align 8
  tail call void %260(ptr noundef nonnull %84, ptr noundef %1) #13
  %261 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 64), align 8
  %262 = icmp sgt i64 %261, 0
  br i1 %262, label %263, label %344

263:
  %264 = load ptr, ptr %0, align 128
  %265 = getelementptr inbounds nuw i8, ptr %264, i64 32
  %266 = load i64, ptr %265, align 8
  %267 = add nsw i64 %266, %8
  %268 = shl i64 %267, 1
  %269 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 56), align 8
  %270 = add i64 %268, %269
  %271 = and i64 %270, 2305843009213693951
  %272 = getelementptr inbounds nuw i64, ptr %1, i64 %271
  %273 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 72), align 8
  br label %274

274:
  %275 = phi ptr [ %272, %263 ], [ %341, %340 ]
  %276 = phi i64 [ 0, %263 ], [ %342, %340 ]
  %277 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %277, label %344, label %278

278:
  %279 = getelementptr i8, ptr %275, i64 8
  %280 = getelementptr inbounds nuw %struct.anon.4, ptr %273, i64 %276
  %281 = getelementptr inbounds nuw i8, ptr %280, i64 8
  %282 = load i64, ptr %281, align 8
  %283 = icmp slt i64 %282, 0
  br i1 %283, label %340, label %284

284:
  %285 = load i64, ptr %280, align 8
  %286 = icmp eq i64 %282, 0
  br i1 %286, label %290, label %297

287:
  %288 = shl i64 %282, 3
  %289 = getelementptr i8, ptr %279, i64 %288
  br label %290

290:
  %291 = phi i64 [ %285, %284 ], [ %303, %287 ]
  %292 = phi ptr [ %279, %284 ], [ %289, %287 ]
  %293 = load ptr, ptr %13, align 8
  %294 = getelementptr inbounds nuw i8, ptr %293, i64 16
  %295 = load ptr, ptr %294, align 8
  %296 = icmp eq ptr %295, null
  br i1 %296, label %310, label %306

297:
  %298 = phi ptr [ %301, %297 ], [ %279, %284 ]
  %299 = phi i64 [ %304, %297 ], [ 0, %284 ]
  %300 = phi i64 [ %303, %297 ], [ %285, %284 ]
  %301 = getelementptr inbounds nuw i8, ptr %298, i64 8
  %302 = load i64, ptr %298, align 8
  %303 = mul i64 %302, %300
  %304 = add nuw nsw i64 %299, 1
  %305 = icmp eq i64 %304, %282
  br i1 %305, label %287, label %297, !llvm.loop !28

306:
  %307 = getelementptr inbounds nuw i8, ptr %295, i64 16
  %308 = load ptr, ptr %307, align 8
  %309 = tail call i64 %308(i64 noundef %291) #13
  br label %313

310:
  %311 = tail call ptr @lw_borrow(ptr noundef nonnull %84, i64 noundef %291) #13
  %312 = ptrtoint ptr %311 to i64
  br label %313

313:
  %314 = phi i64 [ %309, %306 ], [ %312, %310 ]
  %315 = icmp eq i64 %314, 0
  %316 = icmp ne i64 %291, 0
  %317 = select i1 %315, i1 %316, i1 false
  br i1 %317, label %318, label %319

318:
  tail call void (ptr, ptr, ...) @fail(ptr noundef nonnull %0, ptr noundef nonnull @.str.16, i64 noundef %291) #14
  br label %319

319:
  br i1 %296, label %322, label %320

320:
  %321 = load i64, ptr %275, align 8
  tail call fastcc void @copy_on_device(ptr noundef nonnull %0, i64 noundef %314, i64 noundef %321, i64 noundef %291) #14
  br label %339

322:
  %323 = inttoptr i64 %314 to ptr
  %324 = load i64, ptr %275, align 8
  %325 = icmp eq i64 %291, 0
  br i1 %325, label %339, label %326

326:
  %327 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %327, label %339, label %328

328:
  %329 = load ptr, ptr %0, align 128
  %330 = getelementptr inbounds nuw i8, ptr %329, i64 40
  %331 = load ptr, ptr %330, align 8
  %332 = getelementptr inbounds nuw i8, ptr %331, i64 168
  %333 = load ptr, ptr %332, align 8
  %334 = load ptr, ptr %13, align 8
  %335 = getelementptr inbounds nuw i8, ptr %334, i64 8
  %336 = load ptr, ptr %335, align 8
  %337 = tail call i32 %333(ptr noundef %323, i64 noundef %324, i64 noundef %291, ptr noundef %336) #13
  %338 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.29, i32 noundef %337) #14
  br label %339

339:
  store i64 %314, ptr %275, align 8
  br label %340

340:
  %341 = phi ptr [ %292, %339 ], [ %279, %278 ]
  %342 = add nuw nsw i64 %276, 1
  %343 = icmp eq i64 %342, %261
  br i1 %343, label %344, label %274, !llvm.loop !29

344:
  br i1 %40, label %370, label %345

345:
  %346 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %84) #13
  br i1 %346, label %347, label %352

347:
  %348 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %349 = load atomic i32, ptr %348 seq_cst, align 4
  %350 = icmp eq i32 %349, 1
  %351 = and i1 %350, %64
  br i1 %351, label %353, label %370

352:
  br i1 %64, label %353, label %370

353:
  br label %354

354:
  %355 = phi i64 [ %368, %367 ], [ 0, %353 ]
  %356 = getelementptr inbounds nuw i64, ptr %18, i64 %355
  %357 = load i64, ptr %356, align 8
  %358 = icmp eq i64 %357, 0
  br i1 %358, label %367, label %359

359:
  %360 = getelementptr inbounds nuw i64, ptr %10, i64 %355
  %361 = load i64, ptr %360, align 8
  %362 = shl nuw nsw i64 %355, 4
  %363 = getelementptr inbounds nuw i8, ptr %1, i64 %362
  %364 = load i64, ptr %363, align 8
  %365 = getelementptr inbounds nuw i8, ptr %363, i64 8
  %366 = load i64, ptr %365, align 8
  tail call fastcc void @hand_back(ptr noundef nonnull %0, i64 noundef %355, i64 noundef %361, i64 noundef %364, i64 noundef %366) #14
  br label %367

367:
  %368 = add nuw nsw i64 %355, 1
  %369 = icmp eq i64 %368, %6
  br i1 %369, label %370, label %354, !llvm.loop !30

370:
  ret void
}

define internal fastcc void @leave(ptr noundef %0) unnamed_addr #0 {
  %2 = alloca ptr, align 8
  %3 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %4 = load ptr, ptr %3, align 8
  %5 = getelementptr inbounds nuw i8, ptr %4, i64 16
  %6 = load ptr, ptr %5, align 8
  %7 = icmp eq ptr %6, null
  br i1 %7, label %25, label %8

8:
  %9 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %10 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %9) #13
  br i1 %10, label %25, label %11

11:
  %12 = load ptr, ptr %0, align 128
  %13 = getelementptr inbounds nuw i8, ptr %12, i64 40
  %14 = load ptr, ptr %13, align 8
  %15 = getelementptr inbounds nuw i8, ptr %14, i64 272
  %16 = load ptr, ptr %15, align 8
  %17 = getelementptr inbounds nuw i8, ptr %4, i64 24
  %18 = load ptr, ptr %17, align 8
  %19 = getelementptr inbounds nuw i8, ptr %4, i64 8
  %20 = load ptr, ptr %19, align 8
  %21 = tail call i32 %16(ptr noundef %18, ptr noundef %20) #13
  %22 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.30, i32 noundef %21) #14
  br i1 %22, label %23, label %25

23:
  %24 = getelementptr inbounds nuw i8, ptr %4, i64 32
  store i8 1, ptr %24, align 8
  br label %33

25:
  tail call fastcc void @wait_for_stream(ptr noundef nonnull %0) #14
  %26 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %27 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %26) #13
  %28 = getelementptr inbounds nuw i8, ptr %4, i64 32
  %29 = load i8, ptr %28, align 8, !range !17, !noundef !18
  %30 = icmp ne i8 %29, 0
  %31 = and i1 %27, %30
  %32 = zext i1 %31 to i8
  store i8 %32, ptr %28, align 8
  br label %33

33:
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #15
  %34 = load ptr, ptr %0, align 128
  %35 = getelementptr inbounds nuw i8, ptr %34, i64 40
  %36 = load ptr, ptr %35, align 8
  %37 = getelementptr inbounds nuw i8, ptr %36, i64 64
  %38 = load ptr, ptr %37, align 8
  %39 = call i32 %38(ptr noundef nonnull %2) #13
  %40 = call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.31, i32 noundef %39) #14
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #15
  ret void
}

define internal fastcc noundef zeroext i1 @is_direct(ptr noundef readonly captures(none) %0, i64 noundef %1, i64 noundef %2) unnamed_addr #8 {
  %4 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %5 = load ptr, ptr %4, align 8
  %6 = getelementptr inbounds nuw i8, ptr %5, i64 16
  %7 = load ptr, ptr %6, align 8
  %8 = icmp eq ptr %7, null
  br i1 %8, label %27, label %9

9:
  %10 = getelementptr inbounds nuw i8, ptr %7, i64 8
  %11 = load ptr, ptr %10, align 8
  %12 = getelementptr inbounds i64, ptr %11, i64 %1
  %13 = load i64, ptr %12, align 8
  %14 = icmp ne i64 %13, 1
  %15 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  %16 = icmp ne i64 %15, 0
  %17 = select i1 %14, i1 true, i1 %16
  br i1 %17, label %27, label %18

18:
  %19 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 80), align 8
  %20 = icmp eq ptr %19, null
  br i1 %20, label %21, label %27

21:
  %22 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 16), align 8
  %23 = icmp eq i64 %22, 0
  br i1 %23, label %24, label %27

24:
  %25 = and i64 %2, 15
  %26 = icmp eq i64 %25, 0
  br label %27

27:
  %28 = phi i1 [ false, %9 ], [ true, %18 ], [ false, %21 ], [ %26, %24 ], [ false, %3 ]
  ret i1 %28
}

define internal fastcc void @place_shared_inputs(ptr noundef readonly captures(none) %0, ptr noundef captures(none) %1) unnamed_addr #0 {
  %3 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 40), align 8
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
  br i1 %21, label %25, label %9, !llvm.loop !31

22:
  %23 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %24 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 32), align 8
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
  br i1 %34, label %25, label %22, !llvm.loop !32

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
  br i1 %60, label %31, label %37, !llvm.loop !33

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
  br label %67, !llvm.loop !34

79:
  %80 = icmp eq i64 %68, %62
  br i1 %80, label %81, label %87

81:
  %82 = add nsw i64 %24, %62
  %83 = sub nsw i64 %74, %64
  %84 = tail call ptr @lw_cuda_scratch(ptr noundef nonnull %23, i64 noundef %82, i64 noundef %83) #14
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
  br i1 %96, label %66, label %61, !llvm.loop !35
}

define internal fastcc void @hand_back(ptr noundef %0, i64 noundef %1, i64 noundef %2, i64 noundef %3, i64 noundef %4) unnamed_addr #0 {
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %7 = load ptr, ptr %6, align 8
  %8 = getelementptr inbounds nuw i8, ptr %7, i64 8
  %9 = load ptr, ptr %8, align 8
  %10 = icmp eq i64 %4, 0
  br i1 %10, label %40, label %11

11:
  %12 = getelementptr inbounds nuw i8, ptr %7, i64 16
  %13 = load ptr, ptr %12, align 8
  %14 = icmp eq ptr %13, null
  br i1 %14, label %21, label %15

15:
  %16 = getelementptr inbounds nuw i8, ptr %13, i64 8
  %17 = load ptr, ptr %16, align 8
  %18 = getelementptr inbounds i64, ptr %17, i64 %1
  %19 = load i64, ptr %18, align 8
  %20 = icmp eq i64 %19, 0
  br i1 %20, label %21, label %30

21:
  %22 = load ptr, ptr %0, align 128
  %23 = getelementptr inbounds nuw i8, ptr %22, i64 40
  %24 = load ptr, ptr %23, align 8
  %25 = getelementptr inbounds nuw i8, ptr %24, i64 168
  %26 = load ptr, ptr %25, align 8
  %27 = inttoptr i64 %2 to ptr
  %28 = tail call i32 %26(ptr noundef %27, i64 noundef %3, i64 noundef %4, ptr noundef %9) #13
  %29 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.29, i32 noundef %28) #14
  br label %40

30:
  %31 = icmp eq i64 %2, %3
  br i1 %31, label %40, label %32

32:
  %33 = load ptr, ptr %0, align 128
  %34 = getelementptr inbounds nuw i8, ptr %33, i64 40
  %35 = load ptr, ptr %34, align 8
  %36 = getelementptr inbounds nuw i8, ptr %35, i64 248
  %37 = load ptr, ptr %36, align 8
  %38 = tail call i32 %37(i64 noundef %2, i64 noundef %3, i64 noundef %4, ptr noundef %9) #13
  %39 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.22, i32 noundef %38) #14
  br label %40

40:
  ret void
}

define internal fastcc void @copy_on_device(ptr noundef %0, i64 noundef %1, i64 noundef %2, i64 noundef %3) unnamed_addr #0 {
  %5 = icmp eq i64 %3, 0
  br i1 %5, label %21, label %6

6:
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %8 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %7) #13
  br i1 %8, label %21, label %9

9:
  %10 = load ptr, ptr %0, align 128
  %11 = getelementptr inbounds nuw i8, ptr %10, i64 40
  %12 = load ptr, ptr %11, align 8
  %13 = getelementptr inbounds nuw i8, ptr %12, i64 248
  %14 = load ptr, ptr %13, align 8
  %15 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %16 = load ptr, ptr %15, align 8
  %17 = getelementptr inbounds nuw i8, ptr %16, i64 8
  %18 = load ptr, ptr %17, align 8
  %19 = tail call i32 %14(i64 noundef %1, i64 noundef %2, i64 noundef %3, ptr noundef %18) #13
  %20 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.22, i32 noundef %19) #14
  br label %21

21:
  ret void
}

declare ptr @lw_borrow(ptr noundef, i64 noundef) local_unnamed_addr #3

define internal fastcc void @upload(ptr noundef %0, i64 noundef %1, ptr noundef %2, i64 noundef %3) unnamed_addr #0 {
  %5 = icmp eq i64 %3, 0
  br i1 %5, label %21, label %6

6:
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %8 = tail call zeroext i1 @lw_failed(ptr noundef nonnull %7) #13
  br i1 %8, label %21, label %9

9:
  %10 = load ptr, ptr %0, align 128
  %11 = getelementptr inbounds nuw i8, ptr %10, i64 40
  %12 = load ptr, ptr %11, align 8
  %13 = getelementptr inbounds nuw i8, ptr %12, i64 160
  %14 = load ptr, ptr %13, align 8
  %15 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %16 = load ptr, ptr %15, align 8
  %17 = getelementptr inbounds nuw i8, ptr %16, i64 8
  %18 = load ptr, ptr %17, align 8
  %19 = tail call i32 %14(i64 noundef %1, ptr noundef %2, i64 noundef %3, ptr noundef %18) #13
  %20 = tail call fastcc zeroext i1 @check(ptr noundef nonnull %0, ptr noundef nonnull @.str.23, i32 noundef %19) #14
  br label %21

21:
  %22 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_cuda_model, i64 8), align 8
  %23 = icmp eq i64 %22, 0
  br i1 %23, label %25, label %24

24:
  tail call fastcc void @wait_for_stream(ptr noundef %0) #14
  br label %25

25:
  ret void
}

declare i64 @syscall(i64 noundef, ...) local_unnamed_addr #9

declare ptr @dlopen(ptr noundef, i32 noundef) local_unnamed_addr #9

declare ptr @dlsym(ptr noundef, ptr noundef) local_unnamed_addr #9

declare i64 @llvm.umax.i64(i64, i64) #10

declare i64 @llvm.umin.i64(i64, i64) #10

declare i32 @bcmp(ptr captures(none), ptr captures(none), i64) local_unnamed_addr #11

declare void @llvm.experimental.noalias.scope.decl(metadata) #12

attributes #0 = { nounwind optsize uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #3 = { optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #4 = { nofree nounwind optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #5 = { mustprogress nounwind optsize willreturn allockind("free") memory(argmem: readwrite, inaccessiblemem: readwrite) "alloc-family"="malloc" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #6 = { mustprogress nofree nounwind optsize willreturn allockind("alloc,zeroed") allocsize(0,1) memory(inaccessiblemem: readwrite) "alloc-family"="malloc" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #7 = { mustprogress nocallback nofree nosync nounwind willreturn }
attributes #8 = { mustprogress nofree norecurse nosync nounwind optsize willreturn memory(read, inaccessiblemem: none, target_mem0: none, target_mem1: none) uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #9 = { nounwind optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #10 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #11 = { nocallback nofree nounwind willreturn memory(argmem: read) }
attributes #12 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite) }
attributes #13 = { nounwind optsize }
attributes #14 = { optsize }
attributes #15 = { nounwind }
attributes #16 = { nounwind optsize allocsize(0,1) }

!llvm.module.flags = !{!0, !1, !2, !3}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"uwtable", i32 2}
!3 = !{i32 7, !"frame-pointer", i32 2}
!5 = distinct !{!5, !6}
!6 = !{!"llvm.loop.mustprogress"}
!7 = distinct !{!7, !6}
!8 = !{!9}
!9 = distinct !{!9, !10, !"lw_leave_python: argument 0"}
!10 = distinct !{!10, !"lw_leave_python"}
!11 = distinct !{!11, !6}
!12 = distinct !{!12, !6}
!13 = distinct !{!13, !6}
!14 = distinct !{!14, !6}
!15 = distinct !{!15, !6}
!16 = distinct !{!16, !6}
!17 = !{i8 0, i8 2}
!18 = !{}
!19 = distinct !{!19, !6}
!20 = distinct !{!20, !6}
!21 = distinct !{!21, !6}
!22 = distinct !{!22, !6}
!23 = distinct !{!23, !6}
!24 = distinct !{!24, !6}
!25 = distinct !{!25, !6}
!26 = distinct !{!26, !6}
!27 = distinct !{!27, !6}
!28 = distinct !{!28, !6}
!29 = distinct !{!29, !6}
!30 = distinct !{!30, !6}
!31 = distinct !{!31, !6}
!32 = distinct !{!32, !6}
!33 = distinct !{!33, !6}
!34 = distinct !{!34, !6}
!35 = distinct !{!35, !6}
