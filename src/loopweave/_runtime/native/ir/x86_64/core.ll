; Made from pool.c, context.c, program.c, python.c, halves.c by `make runtime`. Do not edit it.

%struct.lw_code = type { ptr, i64, i64, ptr }
%struct.lw_seat = type { ptr, ptr, ptr, ptr }
%struct.lw_worker = type { i64, ptr, [112 x i8], i8, [127 x i8], i32, i8, ptr, i64, [104 x i8] }
%struct.team_call = type { ptr, ptr, i8 }
%struct.slices = type { ptr, ptr, i64 }
%struct.timespec = type { i64, i64 }
%struct.lw_slot = type { ptr, i64 }
%struct.python_buffer = type { ptr, ptr, i64, i64, i32, i32, ptr, ptr, ptr, ptr, ptr }
%struct.lw_python_watch = type { %struct.lw_watch, ptr, ptr, i8 }
%struct.lw_watch = type { ptr, i64 }

@this_copy = internal global i8 0, align 1
@lw_code = external local_unnamed_addr constant %struct.lw_code, align 8
@.str = private unnamed_addr constant [20 x i8] c"the run was stopped\00", align 1
@.str.1 = private unnamed_addr constant [14 x i8] c"out of memory\00", align 1
@.str.2 = private unnamed_addr constant [1 x i8] zeroinitializer, align 1
@.str.3 = private unnamed_addr constant [4 x i8] c"iyL\00", align 1
@.str.4 = private unnamed_addr constant [3 x i8] c"%s\00", align 1

define ptr @lw_create_pool() local_unnamed_addr #0 {
  %1 = tail call ptr @mmap(ptr noundef null, i64 noundef 392960, i32 noundef 3, i32 noundef 34, i32 noundef -1, i64 noundef 0) #18
  %2 = icmp eq ptr %1, inttoptr (i64 -1 to ptr)
  %3 = select i1 %2, ptr null, ptr %1
  ret ptr %3
}

define void @lw_leave_pool(ptr noundef %0) local_unnamed_addr #0 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 128
  br label %4

3:
  ret void

4:
  %5 = phi ptr [ %2, %1 ], [ %30, %28 ]
  %6 = phi i64 [ 128, %1 ], [ %29, %28 ]
  %7 = getelementptr inbounds nuw i8, ptr %5, i64 264
  %8 = load atomic i64, ptr %7 seq_cst, align 8
  %9 = icmp eq i64 %8, ptrtoint (ptr @this_copy to i64)
  br i1 %9, label %10, label %28

10:
  %11 = ptrtoint ptr %5 to i64
  %12 = cmpxchg ptr %7, i64 ptrtoint (ptr @this_copy to i64), i64 %11 seq_cst seq_cst, align 8
  %13 = extractvalue { i64, i1 } %12, 1
  br i1 %13, label %14, label %28

14:
  %15 = getelementptr inbounds nuw i8, ptr %5, i64 260
  store atomic i8 1, ptr %15 seq_cst, align 4
  %16 = getelementptr inbounds nuw i8, ptr %5, i64 256
  %17 = load atomic i32, ptr %16 seq_cst, align 128
  %18 = icmp eq i32 %17, 0
  br i1 %18, label %24, label %19

19:
  %20 = atomicrmw xchg ptr %16, i32 0 seq_cst, align 128
  %21 = icmp eq i32 %20, 0
  br i1 %21, label %24, label %22

22:
  %23 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %16, i32 noundef 129, i32 noundef 1) #18
  br label %24

24:
  %25 = getelementptr inbounds nuw i8, ptr %5, i64 272
  %26 = load i64, ptr %25, align 16
  %27 = tail call i32 @pthread_join(i64 noundef %26, ptr noundef null) #18
  store atomic i8 0, ptr %15 seq_cst, align 4
  store atomic i64 0, ptr %7 seq_cst, align 8
  br label %28

28:
  %29 = add nuw nsw i64 %6, 384
  %30 = getelementptr inbounds nuw i8, ptr %0, i64 %29
  %31 = icmp samesign ult i64 %6, 392576
  br i1 %31, label %4, label %3, !llvm.loop !5
}

declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

define void @lw_dismiss_workers(ptr noundef captures(none) %0) local_unnamed_addr #2 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 512
  %3 = load i64, ptr %2, align 128
  %4 = icmp eq i64 %3, 0
  br i1 %4, label %22, label %5

5:
  %6 = icmp sgt i64 %3, 1
  br i1 %6, label %7, label %16

7:
  %8 = phi i64 [ %14, %7 ], [ %3, %5 ]
  %9 = add nsw i64 %8, -1
  store i64 %9, ptr %2, align 128
  %10 = getelementptr %struct.lw_seat, ptr %0, i64 %9
  %11 = getelementptr i8, ptr %10, i64 1688
  %12 = load ptr, ptr %11, align 8
  %13 = getelementptr inbounds nuw i8, ptr %12, i64 128
  store atomic i8 0, ptr %13 release, align 128
  %14 = load i64, ptr %2, align 128
  %15 = icmp sgt i64 %14, 1
  br i1 %15, label %7, label %16, !llvm.loop !7

16:
  store i64 0, ptr %2, align 128
  %17 = load ptr, ptr %0, align 128
  %18 = load ptr, ptr %17, align 8
  %19 = getelementptr inbounds nuw i8, ptr %17, i64 8
  %20 = load i64, ptr %19, align 8
  %21 = atomicrmw sub ptr %18, i64 %20 monotonic, align 128
  br label %22

22:
  ret void
}

define void @lw_use_team(ptr noundef captures(none) initializes((72, 88)) %0, ptr noundef %1, ptr noundef %2) local_unnamed_addr #2 {
  %4 = getelementptr inbounds nuw i8, ptr %0, i64 72
  store ptr %1, ptr %4, align 8
  %5 = getelementptr inbounds nuw i8, ptr %0, i64 80
  store ptr %2, ptr %5, align 8
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %8 = load i64, ptr %6, align 8
  %9 = load i64, ptr %7, align 8
  %10 = tail call noundef i64 @llvm.umax.i64(i64 %8, i64 %9)
  %11 = icmp ugt i64 %10, 1
  br i1 %11, label %13, label %12

12:
  ret void

13:
  %14 = phi i64 [ %19, %13 ], [ 0, %3 ]
  %15 = load ptr, ptr %0, align 8
  %16 = getelementptr inbounds nuw %struct.lw_worker, ptr %15, i64 %14
  %17 = getelementptr inbounds nuw i8, ptr %16, i64 392
  %18 = cmpxchg ptr %17, i64 0, i64 1 seq_cst seq_cst, align 8
  %19 = add nuw nsw i64 %14, 1
  %20 = load i64, ptr %6, align 8
  %21 = load i64, ptr %7, align 8
  %22 = tail call noundef i64 @llvm.umax.i64(i64 %20, i64 %21)
  %23 = tail call noundef range(i64 0, 1025) i64 @llvm.umin.i64(i64 %22, i64 1024)
  %24 = add nsw i64 %23, -1
  %25 = icmp slt i64 %19, %24
  br i1 %25, label %13, label %12, !llvm.loop !8
}

define void @lw_enter_with_team(ptr noundef %0, ptr noundef %1) local_unnamed_addr #0 {
  %3 = alloca %struct.team_call, align 8
  %4 = load ptr, ptr %0, align 128
  %5 = getelementptr inbounds nuw i8, ptr %4, i64 72
  %6 = load ptr, ptr %5, align 8
  store ptr %0, ptr %3, align 8
  %7 = getelementptr inbounds nuw i8, ptr %3, i64 8
  store ptr %1, ptr %7, align 8
  %8 = getelementptr inbounds nuw i8, ptr %3, i64 16
  %9 = getelementptr inbounds nuw i8, ptr %4, i64 8
  store i64 0, ptr %8, align 8
  %10 = load i64, ptr %9, align 8
  %11 = trunc i64 %10 to i32
  call void %6(ptr noundef nonnull @take_part, ptr noundef nonnull %3, i32 noundef %11, i32 noundef 0) #18
  ret void
}

define internal void @take_part(ptr noundef captures(none) %0) #0 {
  %2 = load ptr, ptr %0, align 8
  %3 = load ptr, ptr %2, align 128
  %4 = getelementptr inbounds nuw i8, ptr %3, i64 80
  %5 = load ptr, ptr %4, align 8
  %6 = tail call i32 %5() #18
  %7 = icmp eq i32 %6, 0
  br i1 %7, label %15, label %8

8:
  %9 = getelementptr inbounds nuw i8, ptr %3, i64 16
  %10 = getelementptr inbounds nuw i8, ptr %3, i64 8
  %11 = load i64, ptr %9, align 8
  %12 = load i64, ptr %10, align 8
  %13 = tail call noundef i64 @llvm.umax.i64(i64 %11, i64 %12)
  %14 = icmp ugt i64 %13, 1
  br i1 %14, label %30, label %76

15:
  %16 = load ptr, ptr @lw_code, align 8
  %17 = load ptr, ptr %0, align 8
  %18 = getelementptr inbounds nuw i8, ptr %17, i64 1664
  %19 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %20 = load ptr, ptr %19, align 8
  tail call void %16(ptr noundef nonnull %18, ptr noundef %20) #18
  %21 = getelementptr inbounds nuw i8, ptr %0, i64 16
  store atomic i8 1, ptr %21 seq_cst, align 8
  br label %76

22:
  %23 = add nuw nsw i64 %31, 1
  %24 = load i64, ptr %9, align 8
  %25 = load i64, ptr %10, align 8
  %26 = tail call noundef i64 @llvm.umax.i64(i64 %24, i64 %25)
  %27 = tail call noundef range(i64 0, 1025) i64 @llvm.umin.i64(i64 %26, i64 1024)
  %28 = add nsw i64 %27, -1
  %29 = icmp slt i64 %23, %28
  br i1 %29, label %30, label %76, !llvm.loop !9

30:
  %31 = phi i64 [ %23, %22 ], [ 0, %8 ]
  %32 = load ptr, ptr %3, align 8
  %33 = getelementptr inbounds nuw i8, ptr %32, i64 128
  %34 = getelementptr inbounds nuw %struct.lw_worker, ptr %33, i64 %31
  %35 = getelementptr inbounds nuw i8, ptr %34, i64 264
  %36 = cmpxchg ptr %35, i64 1, i64 2 seq_cst seq_cst, align 8
  %37 = extractvalue { i64, i1 } %36, 1
  br i1 %37, label %38, label %22

38:
  %39 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %40 = load atomic i8, ptr %39 monotonic, align 8, !range !10, !noundef !11
  %41 = trunc nuw i8 %40 to i1
  br i1 %41, label %75, label %42

42:
  %43 = getelementptr inbounds nuw i8, ptr %34, i64 8
  br label %44

44:
  %45 = phi i64 [ 0, %42 ], [ %72, %71 ]
  %46 = load atomic i64, ptr %34 monotonic, align 8
  br label %47

47:
  %48 = phi i64 [ %46, %44 ], [ %59, %52 ]
  %49 = lshr i64 %48, 32
  %50 = and i64 %48, 4294967295
  %51 = icmp eq i64 %49, %50
  br i1 %51, label %65, label %52

52:
  %53 = sub nsw i64 %49, %50
  %54 = add nsw i64 %53, 3
  %55 = lshr i64 %54, 2
  %56 = add i64 %55, %48
  %57 = cmpxchg weak ptr %34, i64 %48, i64 %56 acquire monotonic, align 8
  %58 = extractvalue { i64, i1 } %57, 1
  %59 = extractvalue { i64, i1 } %57, 0
  br i1 %58, label %60, label %47, !llvm.loop !12

60:
  %61 = icmp eq i64 %55, 0
  br i1 %61, label %65, label %62

62:
  %63 = and i64 %59, 4294967295
  %64 = load ptr, ptr %43, align 8
  tail call fastcc void @help(ptr noundef %64, i64 %63, i64 %55) #19
  br label %71

65:
  %66 = and i64 %45, 255
  %67 = icmp eq i64 %66, 255
  br i1 %67, label %68, label %70

68:
  %69 = tail call i32 @sched_yield() #18
  br label %71

70:
  tail call void @llvm.x86.sse2.pause()
  br label %71

71:
  %72 = add i64 %45, 1
  %73 = load atomic i8, ptr %39 monotonic, align 8, !range !10, !noundef !11
  %74 = trunc nuw i8 %73 to i1
  br i1 %74, label %75, label %44, !llvm.loop !13

75:
  store atomic i64 1, ptr %35 seq_cst, align 8
  br label %76

76:
  ret void
}

declare void @llvm.memset.p0.i64(ptr writeonly captures(none), i8, i64, i1 immarg) #3

define zeroext i1 @lw_parallel(ptr noundef %0, ptr noundef %1, ptr noundef %2, i64 noundef %3, i64 noundef %4, i64 noundef %5) local_unnamed_addr #0 {
  %7 = alloca %struct.slices, align 8
  %8 = tail call noundef i64 @llvm.umin.i64(i64 %3, i64 16777217)
  %9 = tail call noundef i64 @llvm.umin.i64(i64 %5, i64 16777217)
  %10 = mul nuw nsw i64 %9, %8
  %11 = icmp samesign ugt i64 %10, 16777216
  br i1 %11, label %12, label %17

12:
  store ptr %1, ptr %7, align 8
  %13 = getelementptr inbounds nuw i8, ptr %7, i64 8
  store ptr %2, ptr %13, align 8
  %14 = getelementptr inbounds nuw i8, ptr %7, i64 16
  %15 = udiv i64 16777216, %5
  %16 = tail call noundef i64 @llvm.umax.i64(i64 %15, i64 %4)
  store i64 %16, ptr %14, align 8
  call fastcc void @run_job(ptr noundef %0, ptr noundef nonnull @run_slices, ptr noundef nonnull %7, i64 noundef %3, i64 noundef %4) #19
  br label %22

17:
  %18 = icmp samesign ult i64 %10, 16384
  br i1 %18, label %21, label %19

19:
  %20 = tail call zeroext i1 @lw_poll(ptr noundef %0) #19
  br i1 %20, label %22, label %21

21:
  tail call fastcc void @run_job(ptr noundef %0, ptr noundef %1, ptr noundef %2, i64 noundef %3, i64 noundef %4) #19
  br label %22

22:
  %23 = load ptr, ptr %0, align 8
  %24 = getelementptr inbounds nuw i8, ptr %23, i64 16
  %25 = load atomic i32, ptr %24 monotonic, align 16
  %26 = icmp ne i32 %25, 0
  ret i1 %26
}

define internal fastcc void @run_job(ptr noundef %0, ptr noundef %1, ptr noundef %2, i64 noundef %3, i64 noundef %4) unnamed_addr #0 {
  %6 = load ptr, ptr %0, align 8
  %7 = icmp eq i64 %3, 0
  br i1 %7, label %193, label %8

8:
  %9 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %10 = load ptr, ptr %9, align 8
  %11 = icmp eq ptr %10, null
  br i1 %11, label %12, label %24

12:
  %13 = getelementptr inbounds nuw i8, ptr %6, i64 520
  %14 = load i8, ptr %13, align 8, !range !10, !noundef !11
  %15 = trunc nuw i8 %14 to i1
  br i1 %15, label %24, label %16

16:
  %17 = load ptr, ptr %6, align 128
  %18 = getelementptr inbounds nuw i8, ptr %17, i64 8
  %19 = load i64, ptr %18, align 8
  %20 = icmp eq i64 %19, 1
  %21 = lshr i64 %3, 1
  %22 = icmp ult i64 %21, %4
  %23 = or i1 %22, %20
  br i1 %23, label %24, label %25

24:
  tail call void %1(ptr noundef nonnull %0, ptr noundef %2, i64 noundef 0, i64 noundef %3) #18
  br label %193

25:
  %26 = lshr i64 %3, 30
  %27 = add nuw nsw i64 %26, 1
  %28 = tail call noundef i64 @llvm.umax.i64(i64 %4, i64 %27)
  %29 = add i64 %3, -1
  %30 = udiv i64 %29, %28
  %31 = add nuw i64 %30, 1
  %32 = getelementptr inbounds nuw i8, ptr %6, i64 512
  %33 = load i64, ptr %32, align 128
  %34 = icmp eq i64 %33, 0
  br i1 %34, label %35, label %40

35:
  %36 = load ptr, ptr %17, align 8
  %37 = atomicrmw add ptr %36, i64 %19 monotonic, align 128
  store i64 1, ptr %32, align 128
  %38 = getelementptr inbounds nuw i8, ptr %6, i64 521
  store i8 0, ptr %38, align 1
  %39 = load i64, ptr %18, align 8
  br label %40

40:
  %41 = phi i64 [ %39, %35 ], [ %19, %25 ]
  %42 = phi i64 [ 1, %35 ], [ %33, %25 ]
  %43 = load ptr, ptr %17, align 8
  %44 = load atomic i64, ptr %43 monotonic, align 128
  %45 = getelementptr inbounds nuw i8, ptr %17, i64 16
  %46 = load i64, ptr %45, align 8
  %47 = tail call noundef i64 @llvm.umax.i64(i64 %46, i64 %41)
  %48 = tail call noundef range(i64 0, 1025) i64 @llvm.umin.i64(i64 %47, i64 1024)
  %49 = icmp sgt i64 %44, %48
  br i1 %49, label %50, label %56

50:
  %51 = mul nsw i64 %48, %41
  %52 = lshr i64 %44, 1
  %53 = add nsw i64 %51, %52
  %54 = sdiv i64 %53, %44
  %55 = tail call noundef i64 @llvm.umax.i64(i64 %54, i64 1)
  br label %56

56:
  %57 = phi i64 [ %55, %50 ], [ %41, %40 ]
  %58 = icmp sgt i64 %42, %57
  br i1 %58, label %59, label %68

59:
  %60 = phi i64 [ %66, %59 ], [ %42, %56 ]
  %61 = add nsw i64 %60, -1
  store i64 %61, ptr %32, align 128
  %62 = getelementptr %struct.lw_seat, ptr %6, i64 %61
  %63 = getelementptr i8, ptr %62, i64 1688
  %64 = load ptr, ptr %63, align 8
  %65 = getelementptr inbounds nuw i8, ptr %64, i64 128
  store atomic i8 0, ptr %65 release, align 128
  %66 = load i64, ptr %32, align 128
  %67 = icmp sgt i64 %66, %57
  br i1 %67, label %59, label %68, !llvm.loop !7

68:
  %69 = tail call noundef i64 @llvm.umin.i64(i64 %57, i64 range(i64 1, 0) %31)
  %70 = load ptr, ptr %6, align 128
  %71 = load ptr, ptr %70, align 8
  %72 = getelementptr inbounds nuw i8, ptr %71, i64 128
  %73 = getelementptr inbounds nuw i8, ptr %70, i64 16
  %74 = load i64, ptr %73, align 8
  %75 = getelementptr inbounds nuw i8, ptr %70, i64 8
  %76 = load i64, ptr %75, align 8
  %77 = tail call noundef i64 @llvm.umax.i64(i64 %74, i64 %76)
  %78 = tail call noundef range(i64 0, 1025) i64 @llvm.umin.i64(i64 %77, i64 1024)
  %79 = mul nuw nsw i64 %78, 384
  %80 = getelementptr i8, ptr %72, i64 %79
  %81 = getelementptr i8, ptr %80, i64 -384
  %82 = icmp ugt i64 %77, 1
  br i1 %82, label %83, label %124

83:
  %84 = getelementptr inbounds nuw i8, ptr %6, i64 521
  %85 = getelementptr inbounds nuw i8, ptr %6, i64 1664
  br label %86

86:
  %87 = phi ptr [ %72, %83 ], [ %122, %121 ]
  %88 = load i64, ptr %32, align 128
  %89 = icmp slt i64 %88, %69
  br i1 %89, label %90, label %124

90:
  %91 = load i8, ptr %84, align 1, !range !10, !noundef !11
  %92 = trunc nuw i8 %91 to i1
  br i1 %92, label %124, label %93

93:
  %94 = getelementptr inbounds nuw i8, ptr %87, i64 128
  %95 = load atomic i8, ptr %94 monotonic, align 128, !range !10, !noundef !11
  %96 = trunc nuw i8 %95 to i1
  br i1 %96, label %121, label %97

97:
  %98 = atomicrmw xchg ptr %94, i8 1 seq_cst, align 128
  %99 = trunc i8 %98 to i1
  br i1 %99, label %121, label %100

100:
  %101 = getelementptr inbounds nuw i8, ptr %87, i64 264
  %102 = load atomic i64, ptr %101 seq_cst, align 8
  %103 = icmp eq i64 %102, 0
  br i1 %103, label %104, label %110

104:
  %105 = getelementptr inbounds nuw i8, ptr %87, i64 272
  %106 = tail call i32 @pthread_create(ptr noundef nonnull %105, ptr noundef null, ptr noundef nonnull @serve, ptr noundef nonnull %87) #18
  %107 = icmp eq i32 %106, 0
  br i1 %107, label %108, label %109

108:
  store atomic i64 ptrtoint (ptr @this_copy to i64), ptr %101 seq_cst, align 8
  br label %110

109:
  store atomic i8 0, ptr %94 seq_cst, align 128
  store i8 1, ptr %84, align 1
  br label %124

110:
  %111 = load i64, ptr %32, align 128
  %112 = add nsw i64 %111, 1
  store i64 %112, ptr %32, align 128
  %113 = getelementptr inbounds %struct.lw_seat, ptr %85, i64 %111
  %114 = getelementptr inbounds nuw i8, ptr %113, i64 24
  %115 = load ptr, ptr %114, align 8
  %116 = icmp eq ptr %115, %87
  br i1 %116, label %119, label %117

117:
  store ptr %87, ptr %114, align 8
  %118 = getelementptr inbounds nuw i8, ptr %113, i64 16
  store ptr %87, ptr %118, align 8
  br label %119

119:
  %120 = getelementptr inbounds nuw i8, ptr %87, i64 8
  store ptr %113, ptr %120, align 8
  br label %121

121:
  %122 = getelementptr inbounds nuw i8, ptr %87, i64 384
  %123 = icmp ult ptr %122, %81
  br i1 %123, label %86, label %124, !llvm.loop !14

124:
  %125 = load i64, ptr %32, align 128
  %126 = tail call noundef i64 @llvm.umin.i64(i64 %125, i64 range(i64 1, 0) %31)
  store i8 1, ptr %13, align 8
  %127 = icmp eq i64 %126, 1
  br i1 %127, label %128, label %129

128:
  tail call void %1(ptr noundef nonnull %0, ptr noundef %2, i64 noundef 0, i64 noundef %3) #18
  br label %192

129:
  %130 = getelementptr inbounds nuw i8, ptr %6, i64 128
  store ptr %1, ptr %130, align 128
  %131 = getelementptr inbounds nuw i8, ptr %6, i64 136
  store ptr %2, ptr %131, align 8
  %132 = getelementptr inbounds nuw i8, ptr %6, i64 144
  store i64 %3, ptr %132, align 16
  %133 = getelementptr inbounds nuw i8, ptr %6, i64 152
  store i64 %28, ptr %133, align 8
  %134 = getelementptr inbounds nuw i8, ptr %6, i64 160
  store i64 %126, ptr %134, align 32
  %135 = getelementptr inbounds nuw i8, ptr %6, i64 1664
  %136 = getelementptr inbounds nuw i8, ptr %6, i64 256
  store atomic i64 %31, ptr %136 monotonic, align 128
  %137 = icmp sgt i64 %126, 0
  br i1 %137, label %140, label %138

138:
  fence seq_cst
  br label %168

139:
  fence seq_cst
  br label %152

140:
  %141 = phi i64 [ %145, %140 ], [ 0, %129 ]
  %142 = phi i64 [ %143, %140 ], [ 0, %129 ]
  %143 = add nuw nsw i64 %142, 1
  %144 = mul i64 %143, %31
  %145 = udiv i64 %144, %126
  %146 = getelementptr inbounds nuw %struct.lw_seat, ptr %135, i64 %142
  %147 = getelementptr inbounds nuw i8, ptr %146, i64 16
  %148 = load ptr, ptr %147, align 8
  %149 = shl i64 %145, 32
  %150 = or i64 %149, %141
  store atomic i64 %150, ptr %148 release, align 8
  %151 = icmp eq i64 %143, %126
  br i1 %151, label %139, label %140, !llvm.loop !15

152:
  %153 = phi i64 [ %166, %165 ], [ 1, %139 ]
  %154 = getelementptr inbounds nuw %struct.lw_seat, ptr %135, i64 %153
  %155 = getelementptr inbounds nuw i8, ptr %154, i64 24
  %156 = load ptr, ptr %155, align 8
  %157 = getelementptr inbounds nuw i8, ptr %156, i64 256
  %158 = load atomic i32, ptr %157 seq_cst, align 128
  %159 = icmp eq i32 %158, 0
  br i1 %159, label %165, label %160

160:
  %161 = atomicrmw xchg ptr %157, i32 0 seq_cst, align 128
  %162 = icmp eq i32 %161, 0
  br i1 %162, label %165, label %163

163:
  %164 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %157, i32 noundef 129, i32 noundef 1) #18
  br label %165

165:
  %166 = add nuw nsw i64 %153, 1
  %167 = icmp eq i64 %166, %126
  br i1 %167, label %172, label %152, !llvm.loop !16

168:
  %169 = phi i64 [ 0, %138 ], [ %177, %172 ]
  %170 = load atomic i64, ptr %136 acquire, align 128
  %171 = icmp eq i64 %170, %169
  br i1 %171, label %192, label %180

172:
  %173 = phi i64 [ %178, %172 ], [ 0, %165 ]
  %174 = phi i64 [ %177, %172 ], [ 0, %165 ]
  %175 = getelementptr inbounds nuw %struct.lw_seat, ptr %135, i64 %173
  %176 = tail call fastcc i64 @drain(ptr noundef nonnull %135, ptr noundef nonnull %175) #19
  %177 = add i64 %176, %174
  %178 = add nuw nsw i64 %173, 1
  %179 = icmp eq i64 %178, %126
  br i1 %179, label %168, label %172, !llvm.loop !17

180:
  %181 = phi i64 [ %189, %188 ], [ 0, %168 ]
  %182 = and i64 %181, 255
  %183 = icmp eq i64 %182, 255
  br i1 %183, label %184, label %187

184:
  %185 = tail call zeroext i1 @lw_poll(ptr noundef nonnull %135) #19
  %186 = tail call i32 @sched_yield() #18
  br label %188

187:
  tail call void @llvm.x86.sse2.pause()
  br label %188

188:
  %189 = add i64 %181, 1
  %190 = load atomic i64, ptr %136 acquire, align 128
  %191 = icmp eq i64 %190, %169
  br i1 %191, label %192, label %180, !llvm.loop !18

192:
  store i8 0, ptr %13, align 8
  br label %193

193:
  ret void
}

define internal void @run_slices(ptr noundef %0, ptr noundef readonly captures(none) %1, i64 noundef %2, i64 noundef %3) #0 {
  %5 = icmp ult i64 %2, %3
  br i1 %5, label %6, label %21

6:
  %7 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %8 = getelementptr inbounds nuw i8, ptr %1, i64 16
  br label %9

9:
  %10 = phi i64 [ %2, %6 ], [ %19, %12 ]
  %11 = tail call zeroext i1 @lw_poll(ptr noundef %0) #19
  br i1 %11, label %21, label %12

12:
  %13 = load ptr, ptr %1, align 8
  %14 = load ptr, ptr %7, align 8
  %15 = load i64, ptr %8, align 8
  %16 = add i64 %15, %10
  %17 = tail call noundef i64 @llvm.umin.i64(i64 %16, i64 %3)
  tail call void %13(ptr noundef %0, ptr noundef %14, i64 noundef %10, i64 noundef %17) #18
  %18 = load i64, ptr %8, align 8
  %19 = add i64 %18, %10
  %20 = icmp ult i64 %19, %3
  br i1 %20, label %9, label %21, !llvm.loop !19

21:
  ret void
}

define noundef zeroext i1 @lw_poll(ptr noundef readonly captures(none) %0) local_unnamed_addr #0 {
  %2 = alloca %struct.timespec, align 8
  %3 = load ptr, ptr %0, align 8
  %4 = getelementptr inbounds nuw i8, ptr %3, i64 16
  %5 = load atomic i32, ptr %4 monotonic, align 16
  %6 = icmp eq i32 %5, 0
  br i1 %6, label %7, label %39

7:
  %8 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %9 = load ptr, ptr %8, align 8
  %10 = icmp eq ptr %9, null
  br i1 %10, label %11, label %39

11:
  %12 = getelementptr inbounds nuw i8, ptr %3, i64 1552
  %13 = load ptr, ptr %12, align 16
  %14 = icmp eq ptr %13, null
  br i1 %14, label %39, label %15

15:
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #14
  %16 = call i32 @clock_gettime(i32 noundef 6, ptr noundef nonnull %2) #18
  %17 = load i64, ptr %2, align 8
  %18 = mul nsw i64 %17, 1000000000
  %19 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %20 = load i64, ptr %19, align 8
  %21 = add nsw i64 %18, %20
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #14
  %22 = getelementptr inbounds nuw i8, ptr %13, i64 8
  %23 = load i64, ptr %22, align 8
  %24 = icmp slt i64 %21, %23
  br i1 %24, label %39, label %25

25:
  %26 = icmp eq i64 %23, 0
  %27 = add nsw i64 %21, 100000000
  store i64 %27, ptr %22, align 8
  br i1 %26, label %39, label %28

28:
  %29 = load ptr, ptr %13, align 8
  %30 = call zeroext i1 %29(ptr noundef nonnull %13) #18
  br i1 %30, label %31, label %39

31:
  %32 = load ptr, ptr %0, align 8
  %33 = getelementptr inbounds nuw i8, ptr %32, i64 16
  %34 = cmpxchg ptr %33, i32 0, i32 7 seq_cst seq_cst, align 16
  %35 = extractvalue { i32, i1 } %34, 1
  br i1 %35, label %36, label %39

36:
  %37 = load ptr, ptr %0, align 8
  %38 = getelementptr inbounds nuw i8, ptr %37, i64 24
  store ptr @.str, ptr %38, align 8
  br label %39

39:
  %40 = phi i1 [ true, %1 ], [ false, %11 ], [ false, %15 ], [ true, %36 ], [ false, %28 ], [ false, %25 ], [ true, %31 ], [ false, %7 ]
  ret i1 %40
}

define zeroext i1 @lw_failed(ptr noundef readonly captures(none) %0) local_unnamed_addr #4 {
  %2 = load ptr, ptr %0, align 8
  %3 = getelementptr inbounds nuw i8, ptr %2, i64 16
  %4 = load atomic i32, ptr %3 monotonic, align 16
  %5 = icmp ne i32 %4, 0
  ret i1 %5
}

define ptr @lw_create_context(ptr noundef %0) local_unnamed_addr #5 {
  %2 = alloca ptr, align 8
  %3 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_code, i64 8), align 8
  %4 = shl i64 %3, 4
  %5 = add i64 %4, 32
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %7 = load i64, ptr %6, align 8
  %8 = mul i64 %5, %7
  %9 = add i64 %8, 1664
  call void @llvm.lifetime.start.p0(ptr nonnull %2) #14
  %10 = call i32 @posix_memalign(ptr noundef nonnull %2, i64 noundef 128, i64 noundef %9) #18
  %11 = icmp ne i32 %10, 0
  %12 = load ptr, ptr %2, align 8
  call void @llvm.lifetime.end.p0(ptr nonnull %2) #14
  %13 = icmp eq ptr %12, null
  %14 = select i1 %11, i1 true, i1 %13
  br i1 %14, label %32, label %15

15:
  call void @llvm.memset.p0.i64(ptr nonnull align 128 %12, i8 0, i64 %9, i1 false)
  store ptr %0, ptr %12, align 128
  %16 = getelementptr inbounds nuw i8, ptr %12, i64 1664
  %17 = load i64, ptr %6, align 8
  %18 = getelementptr inbounds %struct.lw_seat, ptr %16, i64 %17
  %19 = icmp sgt i64 %17, 0
  br i1 %19, label %23, label %20

20:
  %21 = getelementptr inbounds nuw i8, ptr %12, i64 384
  %22 = getelementptr inbounds nuw i8, ptr %12, i64 1680
  store ptr %21, ptr %22, align 16
  br label %32

23:
  %24 = phi i64 [ %29, %23 ], [ 0, %15 ]
  %25 = getelementptr inbounds nuw %struct.lw_seat, ptr %16, i64 %24
  store ptr %12, ptr %25, align 32
  %26 = mul nsw i64 %24, %3
  %27 = getelementptr inbounds %struct.lw_slot, ptr %18, i64 %26
  %28 = getelementptr inbounds nuw i8, ptr %25, i64 8
  store ptr %27, ptr %28, align 8
  %29 = add nuw nsw i64 %24, 1
  %30 = load i64, ptr %6, align 8
  %31 = icmp slt i64 %29, %30
  br i1 %31, label %23, label %20, !llvm.loop !20

32:
  %33 = phi ptr [ %12, %20 ], [ null, %1 ]
  ret ptr %33
}

define void @lw_reset_context(ptr noundef captures(none) %0) local_unnamed_addr #6 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 32
  %3 = load atomic i64, ptr %2 monotonic, align 32
  %4 = icmp eq i64 %3, 0
  br i1 %4, label %5, label %11

5:
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  %7 = load ptr, ptr %6, align 8
  %8 = getelementptr inbounds nuw i8, ptr %7, i64 16
  %9 = load atomic i32, ptr %8 monotonic, align 16
  %10 = icmp eq i32 %9, 0
  br i1 %10, label %20, label %18

11:
  %12 = phi i64 [ %16, %11 ], [ %3, %1 ]
  %13 = inttoptr i64 %12 to ptr
  %14 = load ptr, ptr %13, align 8
  %15 = ptrtoint ptr %14 to i64
  store atomic i64 %15, ptr %2 monotonic, align 32
  tail call void @free(ptr noundef %13) #18
  %16 = load atomic i64, ptr %2 monotonic, align 32
  %17 = icmp eq i64 %16, 0
  br i1 %17, label %5, label %11, !llvm.loop !21

18:
  %19 = getelementptr inbounds nuw i8, ptr %0, i64 16
  store atomic i32 0, ptr %19 monotonic, align 16
  br label %20

20:
  ret void
}

declare void @free(ptr allocptr noundef captures(none)) local_unnamed_addr #7

define void @lw_destroy_context(ptr noundef %0) local_unnamed_addr #0 {
  %2 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_code, i64 24), align 8
  %3 = icmp eq ptr %2, null
  br i1 %3, label %7, label %4

4:
  %5 = getelementptr inbounds nuw i8, ptr %2, i64 16
  %6 = load ptr, ptr %5, align 8
  tail call void %6(ptr noundef %0) #18
  br label %7

7:
  tail call void @lw_reset_context(ptr noundef %0) #19
  %8 = getelementptr inbounds nuw i8, ptr %0, i64 1672
  %9 = load ptr, ptr %8, align 8
  %10 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_code, i64 8), align 8
  %11 = load ptr, ptr %0, align 128
  %12 = getelementptr inbounds nuw i8, ptr %11, i64 8
  %13 = load i64, ptr %12, align 8
  %14 = mul nsw i64 %10, %13
  %15 = icmp sgt i64 %14, 0
  br i1 %15, label %17, label %16

16:
  tail call void @free(ptr noundef nonnull %0) #18
  ret void

17:
  %18 = phi i64 [ %21, %17 ], [ 0, %7 ]
  %19 = getelementptr inbounds nuw %struct.lw_slot, ptr %9, i64 %18
  %20 = load ptr, ptr %19, align 8
  tail call void @free(ptr noundef %20) #18
  %21 = add nuw nsw i64 %18, 1
  %22 = load ptr, ptr %0, align 128
  %23 = getelementptr inbounds nuw i8, ptr %22, i64 8
  %24 = load i64, ptr %23, align 8
  %25 = mul nsw i64 %10, %24
  %26 = icmp slt i64 %21, %25
  br i1 %26, label %17, label %16, !llvm.loop !22
}

define void @lw_fail(ptr noundef readonly captures(none) %0, i32 noundef %1, ptr noundef %2) local_unnamed_addr #4 {
  %4 = load ptr, ptr %0, align 8
  %5 = getelementptr inbounds nuw i8, ptr %4, i64 16
  %6 = cmpxchg ptr %5, i32 0, i32 %1 seq_cst seq_cst, align 16
  %7 = extractvalue { i32, i1 } %6, 1
  br i1 %7, label %8, label %11

8:
  %9 = load ptr, ptr %0, align 8
  %10 = getelementptr inbounds nuw i8, ptr %9, i64 24
  store ptr %2, ptr %10, align 8
  br label %11

11:
  ret void
}

define ptr @lw_scratch(ptr noundef readonly captures(none) %0, i64 noundef %1, i64 noundef %2) local_unnamed_addr #0 {
  %4 = alloca ptr, align 8
  %5 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %6 = load ptr, ptr %5, align 8
  %7 = getelementptr inbounds %struct.lw_slot, ptr %6, i64 %1
  %8 = load ptr, ptr %7, align 8
  %9 = icmp eq ptr %8, null
  br i1 %9, label %14, label %10

10:
  %11 = getelementptr inbounds nuw i8, ptr %7, i64 8
  %12 = load i64, ptr %11, align 8
  %13 = icmp ugt i64 %2, %12
  br i1 %13, label %14, label %48

14:
  %15 = tail call noundef i64 @llvm.umax.i64(i64 %2, i64 1)
  %16 = icmp ugt i64 %2, 1048575
  %17 = select i1 %16, i64 -2097152, i64 -128
  %18 = select i1 %16, i64 2097152, i64 128
  %19 = add i64 %15, -1
  %20 = add i64 %19, %18
  %21 = and i64 %20, %17
  %22 = tail call noundef i64 @llvm.umax.i64(i64 %21, i64 %15)
  tail call void @free(ptr noundef %8) #18
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #14
  %23 = call i32 @posix_memalign(ptr noundef nonnull %4, i64 noundef range(i64 64, 2097153) %18, i64 noundef %22) #18
  %24 = icmp eq i32 %23, 0
  %25 = load ptr, ptr %4, align 8
  %26 = select i1 %24, ptr %25, ptr null
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #14
  store ptr %26, ptr %7, align 8
  %27 = icmp eq ptr %26, null
  %28 = select i1 %27, i64 0, i64 %22
  %29 = getelementptr inbounds nuw i8, ptr %7, i64 8
  store i64 %28, ptr %29, align 8
  %30 = icmp ne ptr %26, null
  %31 = and i1 %16, %30
  br i1 %31, label %32, label %35

32:
  %33 = call i32 @madvise(ptr noundef nonnull %25, i64 noundef %22, i32 noundef 14) #18
  %34 = load ptr, ptr %7, align 8
  br label %35

35:
  %36 = phi ptr [ %26, %14 ], [ %34, %32 ]
  %37 = icmp eq ptr %36, null
  br i1 %37, label %38, label %46

38:
  %39 = load ptr, ptr %0, align 8
  %40 = getelementptr inbounds nuw i8, ptr %39, i64 16
  %41 = cmpxchg ptr %40, i32 0, i32 2 seq_cst seq_cst, align 16
  %42 = extractvalue { i32, i1 } %41, 1
  br i1 %42, label %43, label %46

43:
  %44 = load ptr, ptr %0, align 8
  %45 = getelementptr inbounds nuw i8, ptr %44, i64 24
  store ptr @.str.1, ptr %45, align 8
  br label %46

46:
  %47 = load ptr, ptr %7, align 8
  br label %48

48:
  %49 = phi ptr [ %47, %46 ], [ %8, %10 ]
  ret ptr %49
}

define ptr @lw_borrow(ptr noundef readonly captures(none) %0, i64 noundef %1) local_unnamed_addr #5 {
  %3 = alloca ptr, align 8
  %4 = tail call noundef i64 @llvm.umin.i64(i64 %1, i64 4611686018427387903)
  %5 = add nuw nsw i64 %4, 64
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #14
  %6 = call i32 @posix_memalign(ptr noundef nonnull %3, i64 noundef 64, i64 noundef %5) #18
  %7 = icmp ne i32 %6, 0
  %8 = load ptr, ptr %3, align 8
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #14
  %9 = icmp eq ptr %8, null
  %10 = select i1 %7, i1 true, i1 %9
  %11 = load ptr, ptr %0, align 8
  br i1 %10, label %12, label %19

12:
  %13 = getelementptr inbounds nuw i8, ptr %11, i64 16
  %14 = cmpxchg ptr %13, i32 0, i32 2 seq_cst seq_cst, align 16
  %15 = extractvalue { i32, i1 } %14, 1
  br i1 %15, label %16, label %25

16:
  %17 = load ptr, ptr %0, align 8
  %18 = getelementptr inbounds nuw i8, ptr %17, i64 24
  store ptr @.str.1, ptr %18, align 8
  br label %25

19:
  %20 = getelementptr inbounds nuw i8, ptr %11, i64 32
  %21 = ptrtoint ptr %8 to i64
  %22 = atomicrmw xchg ptr %20, i64 %21 monotonic, align 32
  %23 = inttoptr i64 %22 to ptr
  store ptr %23, ptr %8, align 8
  %24 = getelementptr inbounds nuw i8, ptr %8, i64 64
  br label %25

25:
  %26 = phi ptr [ %24, %19 ], [ null, %12 ], [ null, %16 ]
  ret ptr %26
}

define i64 @lw_count(ptr noundef readonly captures(none) %0) local_unnamed_addr #4 {
  %2 = load ptr, ptr %0, align 8
  %3 = load ptr, ptr %2, align 128
  %4 = getelementptr inbounds nuw i8, ptr %3, i64 48
  %5 = atomicrmw add ptr %4, i64 1 monotonic, align 8
  ret i64 %5
}

define i64 @lw_clock() local_unnamed_addr #0 {
  %1 = alloca %struct.timespec, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %1) #14
  %2 = call i32 @clock_gettime(i32 noundef 1, ptr noundef nonnull %1) #18
  %3 = load i64, ptr %1, align 8
  %4 = mul nsw i64 %3, 1000000000
  %5 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %6 = load i64, ptr %5, align 8
  %7 = add nsw i64 %4, %6
  call void @llvm.lifetime.end.p0(ptr nonnull %1) #14
  ret i64 %7
}

define i32 @lw_create_program(ptr noundef writeonly captures(none) %0, ptr noundef %1, i64 noundef %2, i64 noundef %3, ptr noundef %4, i64 noundef %5, ptr noundef writeonly captures(address_is_null) %6) local_unnamed_addr #0 {
  %8 = tail call noalias dereferenceable_or_null(88) ptr @malloc(i64 noundef 88) #20
  %9 = icmp eq ptr %8, null
  br i1 %9, label %10, label %13

10:
  %11 = icmp eq ptr %6, null
  br i1 %11, label %46, label %12

12:
  tail call void @llvm.memcpy.p0.p0.i64(ptr noundef nonnull align 1 dereferenceable(14) %6, ptr noundef nonnull align 1 dereferenceable(14) @.str.1, i64 14, i1 false)
  br label %46

13:
  store ptr %1, ptr %8, align 8
  %14 = getelementptr inbounds nuw i8, ptr %8, i64 8
  store i64 %2, ptr %14, align 8
  %15 = getelementptr inbounds nuw i8, ptr %8, i64 16
  store i64 %3, ptr %15, align 8
  %16 = getelementptr inbounds nuw i8, ptr %8, i64 24
  store ptr %4, ptr %16, align 8
  %17 = getelementptr inbounds nuw i8, ptr %8, i64 32
  store i64 %5, ptr %17, align 8
  %18 = getelementptr inbounds nuw i8, ptr %8, i64 40
  %19 = getelementptr inbounds nuw i8, ptr %8, i64 64
  tail call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(48) %18, i8 0, i64 48, i1 false)
  %20 = tail call ptr @lw_create_context(ptr noundef nonnull %8) #19
  store ptr %20, ptr %19, align 8
  %21 = icmp eq ptr %20, null
  br i1 %21, label %22, label %25

22:
  tail call void @free(ptr noundef nonnull %8) #18
  %23 = icmp eq ptr %6, null
  br i1 %23, label %46, label %24

24:
  tail call void @llvm.memcpy.p0.p0.i64(ptr noundef nonnull align 1 dereferenceable(14) %6, ptr noundef nonnull align 1 dereferenceable(14) @.str.1, i64 14, i1 false)
  br label %46

25:
  %26 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_code, i64 24), align 8
  %27 = icmp eq ptr %26, null
  br i1 %27, label %30, label %28

28:
  %29 = load ptr, ptr %26, align 8
  tail call void %29(ptr noundef nonnull %20) #18
  br label %30

30:
  %31 = getelementptr inbounds nuw i8, ptr %20, i64 1664
  %32 = load ptr, ptr %31, align 8
  %33 = getelementptr inbounds nuw i8, ptr %32, i64 16
  %34 = load atomic i32, ptr %33 monotonic, align 16
  %35 = icmp eq i32 %34, 0
  br i1 %35, label %45, label %36

36:
  %37 = getelementptr inbounds nuw i8, ptr %20, i64 16
  %38 = load atomic i32, ptr %37 seq_cst, align 4
  %39 = icmp eq ptr %6, null
  br i1 %39, label %44, label %40

40:
  %41 = getelementptr inbounds nuw i8, ptr %20, i64 24
  %42 = load ptr, ptr %41, align 8
  %43 = tail call i32 (ptr, i64, ptr, ...) @snprintf(ptr noundef nonnull dereferenceable(1) %6, i64 noundef 1024, ptr noundef nonnull @.str.4, ptr noundef %42) #18
  br label %44

44:
  tail call void @lw_destroy_program(ptr noundef nonnull %8) #19
  br label %46

45:
  store ptr %8, ptr %0, align 8
  br label %46

46:
  %47 = phi i32 [ 2, %12 ], [ %38, %44 ], [ 0, %45 ], [ 2, %10 ], [ 2, %22 ], [ 2, %24 ]
  ret i32 %47
}

declare noalias noundef ptr @malloc(i64 noundef) local_unnamed_addr #8

declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #9

define void @lw_destroy_program(ptr noundef %0) local_unnamed_addr #0 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 64
  %3 = load ptr, ptr %2, align 8
  %4 = icmp eq ptr %3, null
  br i1 %4, label %5, label %8

5:
  %6 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_code, i64 24), align 8
  %7 = icmp eq ptr %6, null
  br i1 %7, label %16, label %13

8:
  %9 = phi ptr [ %11, %8 ], [ %3, %1 ]
  %10 = getelementptr inbounds nuw i8, ptr %9, i64 8
  %11 = load ptr, ptr %10, align 8
  tail call void @lw_destroy_context(ptr noundef nonnull %9) #19
  %12 = icmp eq ptr %11, null
  br i1 %12, label %5, label %8, !llvm.loop !23

13:
  %14 = getelementptr inbounds nuw i8, ptr %6, i64 24
  %15 = load ptr, ptr %14, align 8
  tail call void %15(ptr noundef nonnull %0) #18
  br label %16

16:
  tail call void @free(ptr noundef nonnull %0) #18
  ret void
}

define ptr @lw_acquire_context(ptr noundef %0) local_unnamed_addr #0 {
  %2 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_code, i64 16), align 8
  %3 = icmp eq i64 %2, 0
  br i1 %3, label %15, label %4

4:
  %5 = getelementptr inbounds nuw i8, ptr %0, i64 56
  %6 = cmpxchg ptr %5, i32 0, i32 1 seq_cst seq_cst, align 4
  %7 = extractvalue { i32, i1 } %6, 1
  br i1 %7, label %15, label %8

8:
  %9 = atomicrmw xchg ptr %5, i32 2 seq_cst, align 4
  %10 = icmp eq i32 %9, 0
  br i1 %10, label %15, label %11

11:
  %12 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %5, i32 noundef 128, i32 noundef 2, ptr noundef null) #18
  %13 = atomicrmw xchg ptr %5, i32 2 seq_cst, align 4
  %14 = icmp eq i32 %13, 0
  br i1 %14, label %15, label %11, !llvm.loop !24

15:
  %16 = getelementptr inbounds nuw i8, ptr %0, i64 60
  %17 = cmpxchg ptr %16, i32 0, i32 1 seq_cst seq_cst, align 4
  %18 = extractvalue { i32, i1 } %17, 1
  br i1 %18, label %26, label %19

19:
  %20 = atomicrmw xchg ptr %16, i32 2 seq_cst, align 4
  %21 = icmp eq i32 %20, 0
  br i1 %21, label %26, label %22

22:
  %23 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %16, i32 noundef 128, i32 noundef 2, ptr noundef null) #18
  %24 = atomicrmw xchg ptr %16, i32 2 seq_cst, align 4
  %25 = icmp eq i32 %24, 0
  br i1 %25, label %26, label %22, !llvm.loop !24

26:
  %27 = getelementptr inbounds nuw i8, ptr %0, i64 64
  %28 = load ptr, ptr %27, align 8
  %29 = icmp eq ptr %28, null
  br i1 %29, label %35, label %30

30:
  %31 = getelementptr inbounds nuw i8, ptr %28, i64 8
  %32 = load ptr, ptr %31, align 8
  store ptr %32, ptr %27, align 8
  %33 = atomicrmw xchg ptr %16, i32 0 seq_cst, align 4
  %34 = icmp eq i32 %33, 2
  br i1 %34, label %49, label %53

35:
  %36 = atomicrmw xchg ptr %16, i32 0 seq_cst, align 4
  %37 = icmp eq i32 %36, 2
  br i1 %37, label %38, label %40

38:
  %39 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %16, i32 noundef 129, i32 noundef 1) #18
  br label %40

40:
  %41 = tail call ptr @lw_create_context(ptr noundef nonnull %0) #19
  %42 = icmp eq ptr %41, null
  %43 = icmp ne i64 %2, 0
  %44 = and i1 %43, %42
  br i1 %44, label %45, label %53

45:
  %46 = getelementptr inbounds nuw i8, ptr %0, i64 56
  %47 = atomicrmw xchg ptr %46, i32 0 seq_cst, align 4
  %48 = icmp eq i32 %47, 2
  br i1 %48, label %49, label %53

49:
  %50 = phi ptr [ %16, %30 ], [ %46, %45 ]
  %51 = phi ptr [ %28, %30 ], [ null, %45 ]
  %52 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %50, i32 noundef 129, i32 noundef 1) #18
  br label %53

53:
  %54 = phi ptr [ %28, %30 ], [ %41, %40 ], [ null, %45 ], [ %51, %49 ]
  ret ptr %54
}

define void @lw_release_context(ptr noundef %0) local_unnamed_addr #0 {
  %2 = load ptr, ptr %0, align 128
  %3 = getelementptr inbounds nuw i8, ptr %2, i64 60
  %4 = cmpxchg ptr %3, i32 0, i32 1 seq_cst seq_cst, align 4
  %5 = extractvalue { i32, i1 } %4, 1
  br i1 %5, label %13, label %6

6:
  %7 = atomicrmw xchg ptr %3, i32 2 seq_cst, align 4
  %8 = icmp eq i32 %7, 0
  br i1 %8, label %13, label %9

9:
  %10 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %3, i32 noundef 128, i32 noundef 2, ptr noundef null) #18
  %11 = atomicrmw xchg ptr %3, i32 2 seq_cst, align 4
  %12 = icmp eq i32 %11, 0
  br i1 %12, label %13, label %9, !llvm.loop !24

13:
  %14 = getelementptr inbounds nuw i8, ptr %2, i64 64
  %15 = load ptr, ptr %14, align 8
  %16 = getelementptr inbounds nuw i8, ptr %0, i64 8
  store ptr %15, ptr %16, align 8
  store ptr %0, ptr %14, align 8
  %17 = atomicrmw xchg ptr %3, i32 0 seq_cst, align 4
  %18 = icmp eq i32 %17, 2
  br i1 %18, label %19, label %21

19:
  %20 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %3, i32 noundef 129, i32 noundef 1) #18
  br label %21

21:
  %22 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_code, i64 16), align 8
  %23 = icmp eq i64 %22, 0
  br i1 %23, label %30, label %24

24:
  %25 = getelementptr inbounds nuw i8, ptr %2, i64 56
  %26 = atomicrmw xchg ptr %25, i32 0 seq_cst, align 4
  %27 = icmp eq i32 %26, 2
  br i1 %27, label %28, label %30

28:
  %29 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %25, i32 noundef 129, i32 noundef 1) #18
  br label %30

30:
  ret void
}

define i32 @lw_run(ptr noundef %0, ptr noundef %1) local_unnamed_addr #0 {
  %3 = alloca %struct.team_call, align 8
  tail call void @lw_reset_context(ptr noundef %0) #19
  %4 = load ptr, ptr getelementptr inbounds nuw (i8, ptr @lw_code, i64 24), align 8
  %5 = icmp eq ptr %4, null
  br i1 %5, label %9, label %6

6:
  %7 = getelementptr inbounds nuw i8, ptr %4, i64 8
  %8 = load ptr, ptr %7, align 8
  tail call void %8(ptr noundef %0, ptr noundef %1) #18
  br label %25

9:
  %10 = load ptr, ptr %0, align 128
  %11 = getelementptr inbounds nuw i8, ptr %10, i64 72
  %12 = load ptr, ptr %11, align 8
  %13 = icmp eq ptr %12, null
  br i1 %13, label %22, label %14

14:
  %15 = getelementptr inbounds nuw i8, ptr %10, i64 8
  %16 = load i64, ptr %15, align 8
  %17 = icmp sgt i64 %16, 1
  br i1 %17, label %18, label %22

18:
  call void @llvm.lifetime.start.p0(ptr nonnull %3)
  store ptr %0, ptr %3, align 8
  %19 = getelementptr inbounds nuw i8, ptr %3, i64 8
  store ptr %1, ptr %19, align 8
  %20 = getelementptr inbounds nuw i8, ptr %3, i64 16
  store i64 0, ptr %20, align 8
  %21 = trunc i64 %16 to i32
  call void %12(ptr noundef nonnull @take_part, ptr noundef nonnull %3, i32 noundef %21, i32 noundef 0) #18
  call void @llvm.lifetime.end.p0(ptr nonnull %3)
  br label %25

22:
  %23 = load ptr, ptr @lw_code, align 8
  %24 = getelementptr inbounds nuw i8, ptr %0, i64 1664
  tail call void %23(ptr noundef nonnull %24, ptr noundef %1) #18
  br label %25

25:
  call void @lw_dismiss_workers(ptr noundef %0) #19
  %26 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %27 = load atomic i32, ptr %26 monotonic, align 16
  ret i32 %27
}

define void @lw_call_from_python(ptr noundef %0, ptr noundef readonly captures(none) %1, ptr noundef %2, ptr noundef %3) local_unnamed_addr #0 {
  %5 = alloca %struct.python_buffer, align 8
  %6 = alloca %struct.lw_python_watch, align 8
  %7 = load ptr, ptr %1, align 8
  %8 = getelementptr inbounds nuw i8, ptr %1, i64 16
  %9 = load i64, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %1, i64 24
  %11 = load i64, ptr %10, align 8
  %12 = add nsw i64 %11, %9
  %13 = alloca i64, i64 %12, align 16
  %14 = getelementptr inbounds nuw i8, ptr %1, i64 32
  %15 = shl i64 %9, 3
  call void @llvm.memcpy.p0.p0.i64(ptr nonnull align 16 %13, ptr nonnull align 8 %14, i64 %15, i1 false)
  %16 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %17 = load i64, ptr %16, align 8
  %18 = icmp sgt i64 %17, 0
  br i1 %18, label %19, label %39

19:
  %20 = getelementptr inbounds nuw i8, ptr %7, i64 8
  %21 = getelementptr inbounds nuw i8, ptr %7, i64 16
  br label %22

22:
  %23 = phi i64 [ 0, %19 ], [ %35, %29 ]
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #14
  %24 = load ptr, ptr %20, align 8
  %25 = load ptr, ptr %7, align 8
  %26 = call ptr %25(ptr noundef %2, i64 noundef %23) #18
  %27 = call i32 %24(ptr noundef %26, ptr noundef nonnull %5, i32 noundef 0) #18
  %28 = icmp eq i32 %27, 0
  br i1 %28, label %29, label %38

29:
  %30 = load ptr, ptr %5, align 8
  %31 = ptrtoint ptr %30 to i64
  %32 = shl nsw i64 %23, 4
  %33 = getelementptr inbounds nuw i8, ptr %13, i64 %32
  store i64 %31, ptr %33, align 16
  %34 = load ptr, ptr %21, align 8
  call void %34(ptr noundef nonnull %5) #18
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #14
  %35 = add nuw nsw i64 %23, 1
  %36 = load i64, ptr %16, align 8
  %37 = icmp slt i64 %35, %36
  br i1 %37, label %22, label %39, !llvm.loop !25

38:
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #14
  br label %90

39:
  call void @llvm.lifetime.start.p0(ptr nonnull %6) #14
  %40 = getelementptr inbounds nuw i8, ptr %7, i64 56
  call void @llvm.experimental.noalias.scope.decl(metadata !26)
  store ptr @lw_ask_python, ptr %6, align 8, !alias.scope !26
  %41 = getelementptr inbounds nuw i8, ptr %6, i64 8
  store i64 0, ptr %41, align 8, !alias.scope !26
  %42 = getelementptr inbounds nuw i8, ptr %6, i64 16
  store ptr %40, ptr %42, align 8, !alias.scope !26
  %43 = getelementptr inbounds nuw i8, ptr %6, i64 24
  %44 = getelementptr inbounds nuw i8, ptr %7, i64 64
  %45 = load ptr, ptr %44, align 8, !noalias !26
  %46 = call ptr %45() #18, !noalias !26
  store ptr %46, ptr %43, align 8, !alias.scope !26
  %47 = getelementptr inbounds nuw i8, ptr %6, i64 32
  store i64 0, ptr %47, align 8, !alias.scope !26
  %48 = call ptr @lw_acquire_context(ptr noundef %0) #19
  %49 = icmp eq ptr %48, null
  br i1 %49, label %55, label %50

50:
  %51 = getelementptr inbounds nuw i8, ptr %48, i64 1552
  store ptr %6, ptr %51, align 16
  %52 = call i32 @lw_run(ptr noundef nonnull %48, ptr noundef nonnull %13) #19
  store ptr null, ptr %51, align 16
  %53 = load i8, ptr %47, align 8, !range !10, !noundef !11
  %54 = trunc nuw i8 %53 to i1
  br i1 %54, label %63, label %58

55:
  %56 = getelementptr inbounds nuw i8, ptr %7, i64 32
  %57 = load ptr, ptr %56, align 8
  call void %57(ptr noundef %46) #18
  br label %77

58:
  %59 = icmp eq i32 %52, 0
  br i1 %59, label %60, label %71

60:
  %61 = load i64, ptr %10, align 8
  %62 = icmp eq i64 %61, 0
  br i1 %62, label %63, label %67

63:
  call void @lw_release_context(ptr noundef nonnull %48) #19
  %64 = getelementptr inbounds nuw i8, ptr %7, i64 32
  %65 = load ptr, ptr %64, align 8
  %66 = load ptr, ptr %43, align 8
  call void %65(ptr noundef %66) #18
  br label %89

67:
  %68 = getelementptr inbounds nuw i8, ptr %7, i64 32
  %69 = load ptr, ptr %68, align 8
  %70 = load ptr, ptr %43, align 8
  call void %69(ptr noundef %70) #18
  br label %77

71:
  %72 = getelementptr inbounds nuw i8, ptr %7, i64 32
  %73 = load ptr, ptr %72, align 8
  %74 = load ptr, ptr %43, align 8
  call void %73(ptr noundef %74) #18
  %75 = getelementptr inbounds nuw i8, ptr %48, i64 24
  %76 = load ptr, ptr %75, align 8
  br label %77

77:
  %78 = phi i32 [ 0, %67 ], [ %52, %71 ], [ 2, %55 ]
  %79 = phi ptr [ @.str.2, %67 ], [ %76, %71 ], [ @.str.1, %55 ]
  %80 = load i64, ptr %8, align 8
  %81 = getelementptr inbounds i64, ptr %13, i64 %80
  %82 = ptrtoint ptr %81 to i64
  %83 = getelementptr inbounds nuw i8, ptr %7, i64 48
  %84 = load ptr, ptr %83, align 8
  %85 = getelementptr inbounds nuw i8, ptr %7, i64 40
  %86 = load ptr, ptr %85, align 8
  %87 = call ptr (ptr, ptr, ...) %86(ptr noundef %3, ptr noundef nonnull @.str.3, i32 noundef %78, ptr noundef %79, i64 noundef %82) #18
  call void %84(ptr noundef %87) #18
  br i1 %49, label %89, label %88

88:
  call void @lw_release_context(ptr noundef nonnull %48) #19
  br label %89

89:
  call void @llvm.lifetime.end.p0(ptr nonnull %6) #14
  br label %90

90:
  ret void
}

define hidden float @__extendhfsf2(half noundef %0) local_unnamed_addr #10 {
  %2 = bitcast half %0 to i16
  %3 = zext i16 %2 to i32
  %4 = and i32 %3, 32767
  %5 = icmp samesign ult i32 %4, 1024
  br i1 %5, label %6, label %10

6:
  %7 = uitofp nneg i32 %4 to float
  %8 = fmul float %7, 0x3E70000000000000
  %9 = bitcast float %8 to i32
  br label %18

10:
  %11 = icmp samesign ugt i32 %4, 31743
  br i1 %11, label %12, label %15

12:
  %13 = shl nuw nsw i32 %3, 13
  %14 = or i32 %13, 2139095040
  br label %18

15:
  %16 = shl nuw nsw i32 %4, 13
  %17 = add nuw nsw i32 %16, 939524096
  br label %18

18:
  %19 = phi i32 [ %9, %6 ], [ %14, %12 ], [ %17, %15 ]
  %20 = sext i16 %2 to i32
  %21 = and i32 %20, -2147483648
  %22 = or i32 %19, %21
  %23 = bitcast i32 %22 to float
  ret float %23
}

define hidden half @__truncdfhf2(double noundef %0) local_unnamed_addr #10 {
  %2 = tail call double @llvm.fabs.f64(double %0)
  %3 = bitcast double %2 to i64
  %4 = fcmp uno double %0, 0.000000e+00
  br i1 %4, label %19, label %5

5:
  %6 = fcmp olt double %2, 0x3F10000000000000
  br i1 %6, label %7, label %11

7:
  %8 = fadd double %2, 0x41B0000000000000
  %9 = bitcast double %8 to i64
  %10 = and i64 %9, 2047
  br label %19

11:
  %12 = lshr i64 %3, 42
  %13 = and i64 %12, 1
  %14 = add nuw i64 %3, 2199023255551
  %15 = add nuw i64 %14, %13
  %16 = lshr i64 %15, 42
  %17 = add nsw i64 %16, -1032192
  %18 = tail call i64 @llvm.umin.i64(i64 %17, i64 31744)
  br label %19

19:
  %20 = phi i64 [ %18, %11 ], [ %10, %7 ], [ 32256, %1 ]
  %21 = bitcast double %0 to i64
  %22 = lshr i64 %21, 48
  %23 = and i64 %22, 32768
  %24 = or disjoint i64 %20, %23
  %25 = trunc nuw i64 %24 to i16
  %26 = bitcast i16 %25 to half
  ret half %26
}

define hidden half @__truncsfhf2(float noundef %0) local_unnamed_addr #10 {
  %2 = fpext float %0 to double
  %3 = tail call half @__truncdfhf2(double noundef %2) #19
  ret half %3
}

declare ptr @mmap(ptr noundef, i64 noundef, i32 noundef, i32 noundef, i32 noundef, i64 noundef) local_unnamed_addr #11

declare i64 @syscall(i64 noundef, ...) local_unnamed_addr #11

declare i32 @pthread_join(i64 noundef, ptr noundef) local_unnamed_addr #12

define internal fastcc { i64, i64 } @claim_from(ptr noundef captures(none) %0, i1 noundef zeroext %1) unnamed_addr #13 {
  %3 = load atomic i64, ptr %0 monotonic, align 8
  br label %4

4:
  %5 = phi i64 [ %3, %2 ], [ %18, %9 ]
  %6 = lshr i64 %5, 32
  %7 = and i64 %5, 4294967295
  %8 = icmp eq i64 %6, %7
  br i1 %8, label %23, label %9

9:
  %10 = sub nsw i64 %6, %7
  %11 = add nsw i64 %10, 3
  %12 = lshr i64 %11, 2
  %13 = mul i64 %12, -4294967296
  %14 = select i1 %1, i64 %12, i64 %13
  %15 = add i64 %14, %5
  %16 = cmpxchg weak ptr %0, i64 %5, i64 %15 acquire monotonic, align 8
  %17 = extractvalue { i64, i1 } %16, 1
  %18 = extractvalue { i64, i1 } %16, 0
  br i1 %17, label %19, label %4, !llvm.loop !12

19:
  %20 = and i64 %18, 4294967295
  %21 = lshr i64 %15, 32
  %22 = select i1 %1, i64 %20, i64 %21
  br label %23

23:
  %24 = phi i64 [ %22, %19 ], [ 0, %4 ]
  %25 = phi i64 [ %12, %19 ], [ 0, %4 ]
  %26 = insertvalue { i64, i64 } poison, i64 %24, 0
  %27 = insertvalue { i64, i64 } %26, i64 %25, 1
  ret { i64, i64 } %27
}

define internal fastcc void @help(ptr noundef %0, i64 %1, i64 range(i64 1, 0) %2) unnamed_addr #0 {
  %4 = load ptr, ptr %0, align 8
  %5 = getelementptr inbounds nuw i8, ptr %4, i64 1664
  %6 = ptrtoint ptr %0 to i64
  %7 = ptrtoint ptr %5 to i64
  %8 = sub i64 %6, %7
  %9 = ashr exact i64 %8, 5
  %10 = getelementptr inbounds nuw i8, ptr %4, i64 160
  %11 = load i64, ptr %10, align 32
  %12 = getelementptr inbounds nuw i8, ptr %4, i64 128
  %13 = getelementptr inbounds nuw i8, ptr %4, i64 152
  %14 = load i64, ptr %13, align 8
  %15 = mul i64 %14, %1
  %16 = add i64 %2, %1
  %17 = mul i64 %14, %16
  %18 = getelementptr inbounds nuw i8, ptr %4, i64 144
  %19 = load i64, ptr %18, align 16
  %20 = tail call noundef i64 @llvm.umin.i64(i64 %17, i64 %19)
  %21 = load ptr, ptr %12, align 128
  %22 = getelementptr inbounds nuw i8, ptr %4, i64 136
  %23 = load ptr, ptr %22, align 8
  tail call void %21(ptr noundef nonnull %0, ptr noundef %23, i64 noundef %15, i64 noundef %20) #18
  %24 = icmp sgt i64 %11, 0
  br i1 %24, label %29, label %25

25:
  %26 = phi i64 [ %2, %3 ], [ %38, %29 ]
  %27 = getelementptr inbounds nuw i8, ptr %4, i64 256
  %28 = atomicrmw sub ptr %27, i64 %26 release, align 128
  ret void

29:
  %30 = phi i64 [ %38, %29 ], [ %2, %3 ]
  %31 = phi i64 [ %41, %29 ], [ 0, %3 ]
  %32 = add nsw i64 %31, %9
  %33 = icmp slt i64 %32, %11
  %34 = select i1 %33, i64 0, i64 %11
  %35 = sub nsw i64 %32, %34
  %36 = getelementptr inbounds %struct.lw_seat, ptr %5, i64 %35
  %37 = tail call fastcc i64 @drain(ptr noundef nonnull %0, ptr noundef nonnull %36) #19
  %38 = add i64 %37, %30
  %39 = icmp slt i64 %31, 4
  %40 = select i1 %39, i64 1, i64 %31
  %41 = add nsw i64 %40, %31
  %42 = icmp slt i64 %41, %11
  br i1 %42, label %29, label %25, !llvm.loop !29
}

define internal fastcc i64 @drain(ptr noundef %0, ptr noundef readonly captures(address) %1) unnamed_addr #0 {
  %3 = getelementptr inbounds nuw i8, ptr %1, i64 16
  %4 = icmp eq ptr %0, %1
  %5 = load ptr, ptr %3, align 8
  %6 = tail call fastcc { i64, i64 } @claim_from(ptr noundef %5, i1 noundef zeroext %4) #19
  %7 = extractvalue { i64, i64 } %6, 1
  %8 = icmp eq i64 %7, 0
  br i1 %8, label %9, label %11

9:
  %10 = phi i64 [ 0, %2 ], [ %29, %11 ]
  ret i64 %10

11:
  %12 = phi i64 [ %32, %11 ], [ %7, %2 ]
  %13 = phi { i64, i64 } [ %31, %11 ], [ %6, %2 ]
  %14 = phi i64 [ %29, %11 ], [ 0, %2 ]
  %15 = extractvalue { i64, i64 } %13, 0
  %16 = load ptr, ptr %0, align 8
  %17 = getelementptr inbounds nuw i8, ptr %16, i64 128
  %18 = getelementptr inbounds nuw i8, ptr %16, i64 152
  %19 = load i64, ptr %18, align 8
  %20 = mul i64 %19, %15
  %21 = add i64 %12, %15
  %22 = mul i64 %19, %21
  %23 = getelementptr inbounds nuw i8, ptr %16, i64 144
  %24 = load i64, ptr %23, align 16
  %25 = tail call noundef i64 @llvm.umin.i64(i64 %22, i64 %24)
  %26 = load ptr, ptr %17, align 128
  %27 = getelementptr inbounds nuw i8, ptr %16, i64 136
  %28 = load ptr, ptr %27, align 8
  tail call void %26(ptr noundef nonnull %0, ptr noundef %28, i64 noundef %20, i64 noundef %25) #18
  %29 = add i64 %12, %14
  %30 = load ptr, ptr %3, align 8
  %31 = tail call fastcc { i64, i64 } @claim_from(ptr noundef %30, i1 noundef zeroext %4) #19
  %32 = extractvalue { i64, i64 } %31, 1
  %33 = icmp eq i64 %32, 0
  br i1 %33, label %9, label %11, !llvm.loop !30
}

declare void @llvm.x86.sse2.pause() #14

declare i32 @sched_yield() local_unnamed_addr #11

define internal noalias noundef ptr @serve(ptr noundef %0) #0 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 260
  %3 = load atomic i8, ptr %2 monotonic, align 4, !range !10, !noundef !11
  %4 = trunc nuw i8 %3 to i1
  br i1 %4, label %58, label %5

5:
  %6 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 256
  br label %8

8:
  %9 = phi i64 [ 0, %5 ], [ %55, %54 ]
  %10 = load atomic i64, ptr %0 monotonic, align 8
  br label %11

11:
  %12 = phi i64 [ %10, %8 ], [ %23, %16 ]
  %13 = lshr i64 %12, 32
  %14 = and i64 %12, 4294967295
  %15 = icmp eq i64 %13, %14
  br i1 %15, label %29, label %16

16:
  %17 = sub nsw i64 %13, %14
  %18 = add nsw i64 %17, 3
  %19 = lshr i64 %18, 2
  %20 = add i64 %19, %12
  %21 = cmpxchg weak ptr %0, i64 %12, i64 %20 acquire monotonic, align 8
  %22 = extractvalue { i64, i1 } %21, 1
  %23 = extractvalue { i64, i1 } %21, 0
  br i1 %22, label %24, label %11, !llvm.loop !12

24:
  %25 = icmp eq i64 %19, 0
  br i1 %25, label %29, label %26

26:
  %27 = and i64 %23, 4294967295
  %28 = load ptr, ptr %6, align 8
  tail call fastcc void @help(ptr noundef %28, i64 %27, i64 %19) #19
  br label %54

29:
  %30 = icmp ult i64 %9, 32768
  br i1 %30, label %31, label %38

31:
  %32 = add nuw nsw i64 %9, 1
  %33 = and i64 %9, 255
  %34 = icmp eq i64 %33, 255
  br i1 %34, label %35, label %37

35:
  %36 = tail call i32 @sched_yield() #18
  br label %54

37:
  tail call void @llvm.x86.sse2.pause()
  br label %54

38:
  store atomic i32 1, ptr %7 seq_cst, align 128
  %39 = load atomic i32, ptr %7 seq_cst, align 128
  %40 = icmp eq i32 %39, 0
  br i1 %40, label %53, label %41

41:
  %42 = load atomic i64, ptr %0 seq_cst, align 128
  %43 = lshr i64 %42, 32
  %44 = and i64 %42, 4294967295
  %45 = icmp eq i64 %43, %44
  br i1 %45, label %46, label %53

46:
  %47 = load atomic i8, ptr %2 seq_cst, align 4, !range !10, !noundef !11
  %48 = trunc nuw i8 %47 to i1
  br i1 %48, label %53, label %49

49:
  %50 = tail call i64 (i64, ...) @syscall(i64 noundef 202, ptr noundef nonnull %7, i32 noundef 128, i32 noundef 1, ptr noundef null) #18
  %51 = load atomic i32, ptr %7 seq_cst, align 128
  %52 = icmp eq i32 %51, 0
  br i1 %52, label %53, label %41, !llvm.loop !31

53:
  store atomic i32 0, ptr %7 seq_cst, align 128
  br label %54

54:
  %55 = phi i64 [ 0, %26 ], [ 0, %53 ], [ %32, %35 ], [ %32, %37 ]
  %56 = load atomic i8, ptr %2 monotonic, align 4, !range !10, !noundef !11
  %57 = trunc nuw i8 %56 to i1
  br i1 %57, label %58, label %8, !llvm.loop !32

58:
  ret ptr null
}

declare i32 @pthread_create(ptr noundef, ptr noundef, ptr noundef, ptr noundef) local_unnamed_addr #11

declare i32 @posix_memalign(ptr noundef, i64 noundef, i64 noundef) local_unnamed_addr #15

declare i32 @clock_gettime(i32 noundef, ptr noundef) local_unnamed_addr #11

declare i32 @madvise(ptr noundef, i64 noundef, i32 noundef) local_unnamed_addr #11

declare noundef i32 @snprintf(ptr noalias noundef writeonly captures(none), i64 noundef, ptr noundef readonly captures(none), ...) local_unnamed_addr #15

define internal zeroext i1 @lw_ask_python(ptr noundef captures(none) %0) #0 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %3 = load ptr, ptr %2, align 8
  %4 = load ptr, ptr %3, align 8
  %5 = tail call i32 %4() #18
  %6 = icmp eq i32 %5, 0
  br i1 %6, label %40, label %7

7:
  %8 = getelementptr inbounds nuw i8, ptr %3, i64 16
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %11 = load ptr, ptr %10, align 8
  tail call void %9(ptr noundef %11) #18
  %12 = getelementptr inbounds nuw i8, ptr %3, i64 24
  %13 = load ptr, ptr %12, align 8
  %14 = tail call i32 %13() #18
  %15 = icmp eq i32 %14, 0
  br i1 %15, label %16, label %22

16:
  %17 = getelementptr inbounds nuw i8, ptr %3, i64 32
  %18 = load ptr, ptr %17, align 8
  %19 = getelementptr inbounds nuw i8, ptr %3, i64 48
  %20 = load ptr, ptr %19, align 8
  %21 = tail call ptr %18(ptr noundef %20) #18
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
  tail call void %34(ptr noundef %23) #18
  %35 = getelementptr inbounds nuw i8, ptr %3, i64 8
  %36 = load ptr, ptr %35, align 8
  %37 = tail call ptr %36() #18
  store ptr %37, ptr %10, align 8
  %38 = load i8, ptr %25, align 8, !range !10, !noundef !11
  %39 = trunc nuw i8 %38 to i1
  br label %40

40:
  %41 = phi i1 [ %39, %32 ], [ false, %1 ]
  ret i1 %41
}

declare i64 @llvm.umin.i64(i64, i64) #16

declare i64 @llvm.umax.i64(i64, i64) #16

declare double @llvm.fabs.f64(double) #16

declare void @llvm.experimental.noalias.scope.decl(metadata) #17

attributes #0 = { nounwind optsize uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { nofree norecurse nounwind optsize memory(readwrite, inaccessiblemem: none, target_mem0: none, target_mem1: none) uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #3 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: write) }
attributes #4 = { mustprogress nofree norecurse nounwind optsize willreturn memory(readwrite, inaccessiblemem: none, target_mem0: none, target_mem1: none) uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #5 = { nofree nounwind optsize uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #6 = { nounwind optsize memory(readwrite, target_mem0: none, target_mem1: none) uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #7 = { mustprogress nounwind optsize willreturn allockind("free") memory(argmem: readwrite, inaccessiblemem: readwrite) "alloc-family"="malloc" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #8 = { mustprogress nofree nounwind optsize willreturn allockind("alloc,uninitialized") allocsize(0) memory(inaccessiblemem: readwrite) "alloc-family"="malloc" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #9 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #10 = { mustprogress nofree norecurse nosync nounwind optsize willreturn memory(none) uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #11 = { nounwind optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #12 = { optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #13 = { nofree norecurse nounwind optsize memory(argmem: readwrite) uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #14 = { nounwind }
attributes #15 = { nofree nounwind optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #16 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #17 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite) }
attributes #18 = { nounwind optsize }
attributes #19 = { optsize }
attributes #20 = { nounwind optsize allocsize(0) }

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
!10 = !{i8 0, i8 2}
!11 = !{}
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
!23 = distinct !{!23, !6}
!24 = distinct !{!24, !6}
!25 = distinct !{!25, !6}
!26 = !{!27}
!27 = distinct !{!27, !28, !"lw_leave_python: argument 0"}
!28 = distinct !{!28, !"lw_leave_python"}
!29 = distinct !{!29, !6}
!30 = distinct !{!30, !6}
!31 = distinct !{!31, !6}
!32 = distinct !{!32, !6}
