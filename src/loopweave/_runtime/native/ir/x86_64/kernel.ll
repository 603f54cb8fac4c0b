; Made from kernel_python.c by `make runtime`. Do not edit it.

%struct.lw_code = type { ptr, i64, i64, ptr }
%struct.lw_packing = type { ptr, ptr, ptr, i64, i8 }
%struct.lw_python_watch = type { %struct.lw_watch, ptr, ptr, i8 }
%struct.lw_watch = type { ptr, i64 }
%struct.result_type = type { ptr, i64, ptr }

@.str = private unnamed_addr constant [3 x i8] c"iy\00", align 1
@.str.1 = private unnamed_addr constant [1 x i8] zeroinitializer, align 1
@.str.2 = private unnamed_addr constant [14 x i8] c"out of memory\00", align 1
@lw_code = external local_unnamed_addr constant %struct.lw_code, align 8

define ptr @lw_call_kernel(ptr noundef readonly captures(none) %0, ptr noundef %1) local_unnamed_addr #0 {
  %3 = alloca ptr, align 8
  %4 = alloca %struct.lw_packing, align 8
  %5 = alloca %struct.lw_python_watch, align 8
  %6 = load ptr, ptr %0, align 8
  %7 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %8 = load ptr, ptr %7, align 8
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %11 = load i64, ptr %10, align 8
  %12 = alloca i64, i64 %11, align 16
  %13 = getelementptr inbounds nuw i8, ptr %0, i64 32
  %14 = load i64, ptr %13, align 8
  %15 = add nsw i64 %14, 1
  %16 = alloca i8, i64 %15, align 16
  call void @llvm.lifetime.start.p0(ptr nonnull %4) #9
  %17 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %18 = load i64, ptr %17, align 8
  tail call void @llvm.experimental.noalias.scope.decl(metadata !5)
  %19 = shl nsw i64 %14, 4
  %20 = getelementptr inbounds i8, ptr %12, i64 %19
  %21 = getelementptr inbounds nuw i8, ptr %20, i64 16
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 16 dereferenceable(16) %20, i8 0, i64 16, i1 false), !noalias !5
  store i64 %18, ptr %21, align 16, !noalias !5
  store ptr %12, ptr %4, align 8, !alias.scope !5
  %22 = getelementptr inbounds nuw i8, ptr %4, i64 8
  %23 = getelementptr inbounds nuw i8, ptr %20, i64 24
  store ptr %23, ptr %22, align 8, !alias.scope !5
  %24 = getelementptr inbounds nuw i8, ptr %4, i64 16
  store ptr %16, ptr %24, align 8, !alias.scope !5
  %25 = getelementptr inbounds nuw i8, ptr %4, i64 24
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(16) %25, i8 0, i64 16, i1 false), !alias.scope !5
  %26 = icmp eq ptr %9, null
  br i1 %26, label %32, label %27

27:
  %28 = getelementptr inbounds nuw i8, ptr %0, i64 48
  %29 = load ptr, ptr %28, align 8
  %30 = call fastcc ptr @pack(ptr noundef nonnull %0, ptr noundef %4, ptr noundef %29, ptr noundef %1) #10
  %31 = icmp eq ptr %30, null
  br i1 %31, label %32, label %37

32:
  %33 = getelementptr inbounds nuw i8, ptr %6, i64 16
  %34 = load ptr, ptr %33, align 8
  %35 = getelementptr inbounds nuw i8, ptr %6, i64 96
  %36 = load ptr, ptr %35, align 8
  call void %36(ptr noundef %34) #11
  br label %195

37:
  %38 = getelementptr inbounds nuw i8, ptr %4, i64 32
  %39 = load i8, ptr %38, align 8, !range !8, !noundef !9
  %40 = trunc nuw i8 %39 to i1
  br i1 %40, label %41, label %48

41:
  %42 = load i64, ptr %17, align 8
  %43 = icmp eq i64 %42, 2
  br i1 %43, label %48, label %44

44:
  %45 = getelementptr inbounds nuw i8, ptr %6, i64 88
  %46 = load ptr, ptr %45, align 8
  %47 = call ptr (ptr, ...) %46(ptr noundef nonnull @.str, i32 noundef -2, ptr noundef nonnull @.str.1) #11
  br label %195

48:
  %49 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %50 = load i64, ptr %49, align 8
  %51 = icmp eq i64 %50, 0
  br i1 %51, label %96, label %52

52:
  %53 = load i64, ptr %25, align 8
  %54 = icmp sgt i64 %53, 0
  br i1 %54, label %55, label %96

55:
  %56 = load ptr, ptr %4, align 8
  %57 = load ptr, ptr %24, align 8
  %58 = shl nsw i64 %53, 4
  %59 = getelementptr inbounds nuw i8, ptr %56, i64 %58
  br label %60

60:
  %61 = phi i64 [ 0, %55 ], [ %90, %89 ]
  %62 = shl nsw i64 %61, 4
  %63 = getelementptr inbounds nuw i8, ptr %56, i64 %62
  %64 = getelementptr inbounds nuw i8, ptr %57, i64 %61
  %65 = load i8, ptr %64, align 1, !range !8, !noundef !9
  %66 = trunc nuw i8 %65 to i1
  br i1 %66, label %67, label %89

67:
  %68 = getelementptr inbounds nuw i8, ptr %63, i64 8
  %69 = load i64, ptr %68, align 8
  %70 = icmp eq i64 %69, 0
  br i1 %70, label %89, label %71

71:
  %72 = phi ptr [ %87, %86 ], [ %56, %67 ]
  %73 = icmp eq ptr %72, %63
  br i1 %73, label %86, label %74

74:
  %75 = getelementptr inbounds nuw i8, ptr %72, i64 8
  %76 = load i64, ptr %75, align 8
  %77 = icmp eq i64 %76, 0
  br i1 %77, label %86, label %78

78:
  %79 = load i64, ptr %72, align 8
  %80 = load i64, ptr %63, align 8
  %81 = add nsw i64 %80, %69
  %82 = icmp slt i64 %79, %81
  %83 = add nsw i64 %79, %76
  %84 = icmp slt i64 %80, %83
  %85 = select i1 %82, i1 %84, i1 false
  br i1 %85, label %92, label %86

86:
  %87 = getelementptr inbounds nuw i8, ptr %72, i64 16
  %88 = icmp ult ptr %87, %59
  br i1 %88, label %71, label %89, !llvm.loop !10

89:
  %90 = add nuw nsw i64 %61, 1
  %91 = icmp eq i64 %90, %53
  br i1 %91, label %96, label %60, !llvm.loop !12

92:
  %93 = getelementptr inbounds nuw i8, ptr %6, i64 88
  %94 = load ptr, ptr %93, align 8
  %95 = call ptr (ptr, ...) %94(ptr noundef nonnull @.str, i32 noundef -1, ptr noundef nonnull @.str.1) #11
  br label %195

96:
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #9
  %97 = getelementptr inbounds nuw i8, ptr %6, i64 152
  call void @llvm.experimental.noalias.scope.decl(metadata !13)
  store ptr @lw_ask_python, ptr %5, align 8, !alias.scope !13
  %98 = getelementptr inbounds nuw i8, ptr %5, i64 8
  store i64 0, ptr %98, align 8, !alias.scope !13
  %99 = getelementptr inbounds nuw i8, ptr %5, i64 16
  store ptr %97, ptr %99, align 8, !alias.scope !13
  %100 = getelementptr inbounds nuw i8, ptr %5, i64 24
  %101 = getelementptr inbounds nuw i8, ptr %6, i64 160
  %102 = load ptr, ptr %101, align 8, !noalias !13
  %103 = call ptr %102() #11, !noalias !13
  store ptr %103, ptr %100, align 8, !alias.scope !13
  %104 = getelementptr inbounds nuw i8, ptr %5, i64 32
  store i64 0, ptr %104, align 8, !alias.scope !13
  %105 = call ptr @lw_acquire_context(ptr noundef nonnull %9) #11
  %106 = icmp eq ptr %105, null
  br i1 %106, label %107, label %110

107:
  %108 = getelementptr inbounds nuw i8, ptr %6, i64 120
  %109 = load ptr, ptr %108, align 8
  call void %109(ptr noundef %103) #11
  br label %184

110:
  %111 = getelementptr inbounds nuw i8, ptr %105, i64 1552
  store ptr %5, ptr %111, align 16
  %112 = call i32 @lw_run(ptr noundef nonnull %105, ptr noundef nonnull %12) #11
  store ptr null, ptr %111, align 16
  %113 = load i8, ptr %104, align 8, !range !8, !noundef !9
  %114 = trunc nuw i8 %113 to i1
  br i1 %114, label %121, label %115

115:
  %116 = icmp eq i32 %112, 0
  br i1 %116, label %117, label %178

117:
  %118 = getelementptr inbounds nuw i8, ptr %0, i64 56
  %119 = load i64, ptr %118, align 8
  %120 = icmp slt i64 %119, 0
  br i1 %120, label %121, label %132

121:
  call void @lw_release_context(ptr noundef nonnull %105) #11
  %122 = getelementptr inbounds nuw i8, ptr %6, i64 120
  %123 = load ptr, ptr %122, align 8
  %124 = load ptr, ptr %100, align 8
  call void %123(ptr noundef %124) #11
  %125 = load i8, ptr %104, align 8, !range !8, !noundef !9
  %126 = trunc nuw i8 %125 to i1
  br i1 %126, label %193, label %127

127:
  %128 = getelementptr inbounds nuw i8, ptr %6, i64 8
  %129 = load ptr, ptr %128, align 8
  %130 = getelementptr inbounds nuw i8, ptr %6, i64 96
  %131 = load ptr, ptr %130, align 8
  call void %131(ptr noundef %129) #11
  br label %193

132:
  %133 = getelementptr inbounds nuw i8, ptr %6, i64 120
  %134 = load ptr, ptr %133, align 8
  %135 = load ptr, ptr %100, align 8
  call void %134(ptr noundef %135) #11
  %136 = load ptr, ptr %22, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %3)
  store ptr %136, ptr %3, align 8
  %137 = load ptr, ptr %0, align 8
  %138 = getelementptr inbounds nuw i8, ptr %137, i64 72
  %139 = load ptr, ptr %138, align 8
  %140 = load i64, ptr %118, align 8
  %141 = call ptr %139(i64 noundef %140) #11
  %142 = icmp eq ptr %141, null
  br i1 %142, label %176, label %143

143:
  %144 = getelementptr inbounds nuw i8, ptr %0, i64 64
  %145 = getelementptr inbounds nuw i8, ptr %137, i64 128
  %146 = getelementptr inbounds nuw i8, ptr %137, i64 80
  %147 = load i64, ptr %118, align 8
  %148 = icmp sgt i64 %147, 0
  br i1 %148, label %149, label %176

149:
  %150 = phi i64 [ %170, %167 ], [ 0, %143 ]
  %151 = load ptr, ptr %144, align 8
  %152 = getelementptr inbounds nuw %struct.result_type, ptr %151, i64 %150
  %153 = getelementptr inbounds nuw i8, ptr %152, i64 8
  %154 = load i64, ptr %153, align 8
  %155 = icmp slt i64 %154, 0
  br i1 %155, label %156, label %162

156:
  %157 = load ptr, ptr %145, align 8
  %158 = load ptr, ptr %3, align 8
  %159 = getelementptr inbounds nuw i8, ptr %158, i64 8
  store ptr %159, ptr %3, align 8
  %160 = load ptr, ptr %152, align 8
  %161 = call ptr %157(ptr noundef %158, ptr noundef %160, ptr noundef null) #11
  br label %164

162:
  %163 = call fastcc ptr @array_result(ptr noundef nonnull %137, ptr noundef nonnull %105, ptr noundef nonnull %152, ptr noundef %3) #10
  br label %164

164:
  %165 = phi ptr [ %161, %156 ], [ %163, %162 ]
  %166 = icmp eq ptr %165, null
  br i1 %166, label %173, label %167

167:
  %168 = load ptr, ptr %146, align 8
  %169 = call i32 %168(ptr noundef nonnull %141, i64 noundef %150, ptr noundef nonnull %165) #11
  %170 = add nuw nsw i64 %150, 1
  %171 = load i64, ptr %118, align 8
  %172 = icmp slt i64 %170, %171
  br i1 %172, label %149, label %176

173:
  %174 = getelementptr inbounds nuw i8, ptr %137, i64 104
  %175 = load ptr, ptr %174, align 8
  call void %175(ptr noundef nonnull %141) #11
  br label %176

176:
  %177 = phi ptr [ null, %173 ], [ null, %132 ], [ %141, %143 ], [ %141, %167 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %3)
  br label %190

178:
  %179 = load ptr, ptr %100, align 8
  %180 = getelementptr inbounds nuw i8, ptr %6, i64 120
  %181 = load ptr, ptr %180, align 8
  call void %181(ptr noundef %179) #11
  %182 = getelementptr inbounds nuw i8, ptr %105, i64 24
  %183 = load ptr, ptr %182, align 8
  br label %184

184:
  %185 = phi i32 [ %112, %178 ], [ 2, %107 ]
  %186 = phi ptr [ %183, %178 ], [ @.str.2, %107 ]
  %187 = getelementptr inbounds nuw i8, ptr %6, i64 88
  %188 = load ptr, ptr %187, align 8
  %189 = call ptr (ptr, ...) %188(ptr noundef nonnull @.str, i32 noundef %185, ptr noundef %186) #11
  br label %190

190:
  %191 = phi ptr [ %177, %176 ], [ %189, %184 ]
  br i1 %106, label %193, label %192

192:
  call void @lw_release_context(ptr noundef nonnull %105) #11
  br label %193

193:
  %194 = phi ptr [ null, %121 ], [ %129, %127 ], [ %191, %192 ], [ %191, %190 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #9
  br label %195

195:
  %196 = phi ptr [ %47, %44 ], [ %95, %92 ], [ %194, %193 ], [ %34, %32 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %4) #9
  ret ptr %196
}

declare void @llvm.lifetime.start.p0(ptr captures(none)) #1

define internal fastcc ptr @pack(ptr noundef readonly captures(none) %0, ptr noundef nonnull captures(none) %1, ptr noundef %2, ptr noundef %3) unnamed_addr #0 {
  %5 = alloca i32, align 4
  %6 = load ptr, ptr %0, align 8
  %7 = load i64, ptr %6, align 8
  %8 = getelementptr inbounds i8, ptr %3, i64 %7
  %9 = getelementptr inbounds i8, ptr %8, i64 -8
  %10 = load ptr, ptr %9, align 8
  %11 = getelementptr inbounds nuw i8, ptr %2, i64 56
  %12 = load i64, ptr %2, align 8
  switch i64 %12, label %289 [
    i64 0, label %13
    i64 1, label %221
    i64 2, label %244
    i64 3, label %260
    i64 4, label %265
  ]

13:
  %14 = getelementptr inbounds nuw i8, ptr %6, i64 24
  %15 = load ptr, ptr %14, align 8
  %16 = icmp eq ptr %10, %15
  br i1 %16, label %17, label %289

17:
  %18 = getelementptr inbounds nuw i8, ptr %2, i64 16
  %19 = getelementptr inbounds nuw i8, ptr %8, i64 40
  %20 = load ptr, ptr %19, align 8
  %21 = getelementptr inbounds i8, ptr %20, i64 %7
  %22 = getelementptr inbounds nuw i8, ptr %2, i64 48
  %23 = load i64, ptr %22, align 8
  %24 = icmp eq i64 %23, 0
  %25 = getelementptr inbounds nuw i8, ptr %21, i64 12
  %26 = load i32, ptr %25, align 4
  %27 = icmp slt i32 %26, 24
  br i1 %27, label %28, label %289

28:
  %29 = getelementptr inbounds nuw i8, ptr %21, i64 8
  %30 = load i8, ptr %29, align 8
  %31 = sext i8 %30 to i64
  %32 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %33 = load i64, ptr %32, align 8
  %34 = icmp eq i64 %33, %31
  br i1 %34, label %35, label %289

35:
  %36 = getelementptr inbounds nuw i8, ptr %21, i64 10
  %37 = load i8, ptr %36, align 2
  %38 = icmp eq i8 %37, 62
  br i1 %38, label %289, label %39

39:
  %40 = getelementptr inbounds nuw i8, ptr %21, i64 24
  %41 = load i64, ptr %40, align 8
  %42 = load i64, ptr %18, align 8
  %43 = icmp eq i64 %41, %42
  br i1 %43, label %44, label %289

44:
  %45 = getelementptr inbounds nuw i8, ptr %8, i64 8
  %46 = load i32, ptr %45, align 8
  %47 = sext i32 %46 to i64
  %48 = getelementptr inbounds nuw i8, ptr %2, i64 32
  %49 = load i64, ptr %48, align 8
  %50 = icmp eq i64 %49, %47
  br i1 %50, label %51, label %289

51:
  %52 = getelementptr inbounds nuw i8, ptr %8, i64 48
  %53 = load i32, ptr %52, align 8
  %54 = select i1 %24, i32 -257, i32 -1281
  %55 = or i32 %53, %54
  %56 = icmp eq i32 %55, -1
  br i1 %56, label %57, label %289

57:
  %58 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %59 = load i64, ptr %58, align 8
  %60 = icmp eq i64 %59, 0
  br i1 %60, label %80, label %61

61:
  %62 = and i32 %53, 1
  %63 = icmp eq i32 %62, 0
  br i1 %63, label %64, label %75

64:
  %65 = and i32 %53, 2
  %66 = icmp eq i32 %65, 0
  br i1 %66, label %67, label %75

67:
  %68 = getelementptr inbounds nuw i8, ptr %8, i64 24
  %69 = load ptr, ptr %68, align 8
  %70 = getelementptr i64, ptr %69, i64 %47
  %71 = getelementptr i8, ptr %70, i64 -8
  %72 = load i64, ptr %71, align 8
  %73 = icmp eq i64 %72, %41
  %74 = select i1 %73, i64 2, i64 3
  br label %75

75:
  %76 = phi i64 [ %74, %67 ], [ 0, %61 ], [ 1, %64 ]
  %77 = getelementptr inbounds nuw i8, ptr %2, i64 40
  %78 = load i64, ptr %77, align 8
  %79 = icmp eq i64 %76, %78
  br i1 %79, label %80, label %289

80:
  %81 = load ptr, ptr %8, align 8
  %82 = getelementptr inbounds nuw i8, ptr %8, i64 16
  %83 = load ptr, ptr %82, align 8
  %84 = getelementptr inbounds nuw i8, ptr %8, i64 24
  %85 = load ptr, ptr %84, align 8
  %86 = icmp sgt i32 %46, 0
  %87 = getelementptr inbounds nuw i8, ptr %2, i64 40
  br i1 %86, label %88, label %94

88:
  %89 = getelementptr inbounds nuw i8, ptr %1, i64 8
  br label %99

90:
  %91 = select i1 %125, i64 0, i64 %121
  %92 = load i64, ptr %87, align 8
  %93 = icmp sgt i64 %92, 1
  br i1 %93, label %97, label %192

94:
  %95 = load i64, ptr %87, align 8
  %96 = icmp sgt i64 %95, 1
  br i1 %96, label %128, label %198

97:
  %98 = getelementptr inbounds nuw i8, ptr %2, i64 24
  br label %138

99:
  %100 = phi i64 [ 0, %88 ], [ %121, %99 ]
  %101 = phi i64 [ 0, %88 ], [ %126, %99 ]
  %102 = phi i1 [ false, %88 ], [ %125, %99 ]
  %103 = phi i64 [ %41, %88 ], [ %123, %99 ]
  %104 = load i64, ptr %87, align 8
  %105 = icmp eq i64 %104, 1
  %106 = xor i64 %101, -1
  %107 = add nsw i64 %47, %106
  %108 = select i1 %105, i64 %107, i64 %101
  %109 = getelementptr inbounds i64, ptr %83, i64 %108
  %110 = load i64, ptr %109, align 8
  %111 = load ptr, ptr %89, align 8
  %112 = getelementptr inbounds nuw i8, ptr %111, i64 8
  store ptr %112, ptr %89, align 8
  store i64 %110, ptr %111, align 8
  %113 = getelementptr inbounds nuw i64, ptr %85, i64 %101
  %114 = load i64, ptr %113, align 8
  %115 = getelementptr inbounds nuw i64, ptr %83, i64 %101
  %116 = load i64, ptr %115, align 8
  %117 = freeze i64 %116
  %118 = add nsw i64 %117, -1
  %119 = mul nsw i64 %118, %114
  %120 = tail call i64 @llvm.smin.i64(i64 %119, i64 0)
  %121 = sub nsw i64 %100, %120
  %122 = tail call i64 @llvm.abs.i64(i64 %119, i1 true)
  %123 = add nsw i64 %122, %103
  %124 = icmp eq i64 %117, 0
  %125 = or i1 %102, %124
  %126 = add nuw nsw i64 %101, 1
  %127 = icmp eq i64 %126, %47
  br i1 %127, label %90, label %99, !llvm.loop !16

128:
  %129 = phi i1 [ false, %94 ], [ %125, %138 ]
  %130 = phi i64 [ %41, %94 ], [ %123, %138 ]
  %131 = phi i64 [ 0, %94 ], [ %91, %138 ]
  %132 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %133 = load ptr, ptr %132, align 8
  %134 = getelementptr inbounds nuw i8, ptr %133, i64 8
  store ptr %134, ptr %132, align 8
  store i64 %131, ptr %133, align 8
  %135 = load i64, ptr %22, align 8
  %136 = icmp eq i64 %135, 0
  %137 = or i1 %129, %136
  br i1 %137, label %192, label %150

138:
  %139 = phi i64 [ 0, %97 ], [ %148, %138 ]
  %140 = getelementptr inbounds nuw i64, ptr %85, i64 %139
  %141 = load i64, ptr %140, align 8
  %142 = load i64, ptr %18, align 8
  %143 = load i64, ptr %98, align 8
  %144 = sdiv i64 %142, %143
  %145 = sdiv i64 %141, %144
  %146 = load ptr, ptr %89, align 8
  %147 = getelementptr inbounds nuw i8, ptr %146, i64 8
  store ptr %147, ptr %89, align 8
  store i64 %145, ptr %146, align 8
  %148 = add nuw nsw i64 %139, 1
  %149 = icmp eq i64 %148, %47
  br i1 %149, label %128, label %138, !llvm.loop !17

150:
  %151 = load i64, ptr %48, align 8
  %152 = icmp sgt i64 %151, 0
  br i1 %152, label %153, label %198

153:
  %154 = load i64, ptr %18, align 8
  br label %155

155:
  %156 = phi i64 [ 0, %153 ], [ %188, %187 ]
  %157 = getelementptr inbounds nuw i64, ptr %85, i64 %156
  br label %162

158:
  %159 = getelementptr inbounds nuw i64, ptr %83, i64 %156
  %160 = load i64, ptr %159, align 8
  %161 = icmp sgt i64 %160, 1
  br i1 %161, label %183, label %187

162:
  %163 = phi i64 [ 0, %155 ], [ %181, %179 ]
  %164 = phi i64 [ %154, %155 ], [ %180, %179 ]
  %165 = icmp eq i64 %163, %156
  br i1 %165, label %179, label %166

166:
  %167 = getelementptr inbounds nuw i64, ptr %85, i64 %163
  %168 = load i64, ptr %167, align 8
  %169 = tail call i64 @llvm.abs.i64(i64 %168, i1 true)
  %170 = load i64, ptr %157, align 8
  %171 = tail call i64 @llvm.abs.i64(i64 %170, i1 true)
  %172 = icmp samesign ugt i64 %169, %171
  br i1 %172, label %179, label %173

173:
  %174 = getelementptr inbounds nuw i64, ptr %83, i64 %163
  %175 = load i64, ptr %174, align 8
  %176 = add nsw i64 %175, -1
  %177 = mul nsw i64 %176, %169
  %178 = add nsw i64 %177, %164
  br label %179

179:
  %180 = phi i64 [ %178, %173 ], [ %164, %166 ], [ %164, %162 ]
  %181 = add nuw nsw i64 %163, 1
  %182 = icmp eq i64 %181, %151
  br i1 %182, label %158, label %162, !llvm.loop !18

183:
  %184 = load i64, ptr %157, align 8
  %185 = tail call i64 @llvm.abs.i64(i64 %184, i1 true)
  %186 = icmp slt i64 %185, %180
  br i1 %186, label %190, label %187

187:
  %188 = add nuw nsw i64 %156, 1
  %189 = icmp eq i64 %188, %151
  br i1 %189, label %198, label %155, !llvm.loop !19

190:
  %191 = getelementptr inbounds nuw i8, ptr %1, i64 32
  store i8 1, ptr %191, align 8
  br label %198

192:
  %193 = phi i64 [ %131, %128 ], [ %91, %90 ]
  %194 = phi i64 [ %130, %128 ], [ %123, %90 ]
  %195 = phi i1 [ %129, %128 ], [ %125, %90 ]
  %196 = freeze i1 %195
  %197 = select i1 %196, i64 0, i64 %194
  br label %198

198:
  %199 = phi i64 [ %131, %150 ], [ %193, %192 ], [ %131, %190 ], [ 0, %94 ], [ %131, %187 ]
  %200 = phi i64 [ %130, %150 ], [ %197, %192 ], [ %130, %190 ], [ %41, %94 ], [ %130, %187 ]
  %201 = ptrtoint ptr %81 to i64
  %202 = sub nsw i64 %201, %199
  %203 = load ptr, ptr %1, align 8
  %204 = getelementptr inbounds nuw i8, ptr %1, i64 24
  %205 = load i64, ptr %204, align 8
  %206 = shl nsw i64 %205, 4
  %207 = getelementptr inbounds i8, ptr %203, i64 %206
  store i64 %202, ptr %207, align 8
  %208 = load ptr, ptr %1, align 8
  %209 = load i64, ptr %204, align 8
  %210 = shl i64 %209, 4
  %211 = getelementptr i8, ptr %208, i64 %210
  %212 = getelementptr i8, ptr %211, i64 8
  store i64 %200, ptr %212, align 8
  %213 = load i64, ptr %22, align 8
  %214 = icmp ne i64 %213, 0
  %215 = getelementptr inbounds nuw i8, ptr %1, i64 16
  %216 = load ptr, ptr %215, align 8
  %217 = load i64, ptr %204, align 8
  %218 = add nsw i64 %217, 1
  store i64 %218, ptr %204, align 8
  %219 = getelementptr inbounds i8, ptr %216, i64 %217
  %220 = zext i1 %214 to i8
  store i8 %220, ptr %219, align 1
  br label %289

221:
  %222 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %223 = load ptr, ptr %222, align 8
  %224 = icmp eq ptr %10, %223
  br i1 %224, label %225, label %289

225:
  %226 = getelementptr inbounds nuw i8, ptr %2, i64 16
  %227 = load i64, ptr %226, align 8
  %228 = getelementptr inbounds nuw i8, ptr %2, i64 24
  %229 = load i64, ptr %228, align 8
  %230 = sdiv i64 %227, %229
  %231 = icmp sgt i64 %229, 0
  br i1 %231, label %232, label %289

232:
  %233 = getelementptr inbounds nuw i8, ptr %1, i64 8
  br label %234

234:
  %235 = phi i64 [ 0, %232 ], [ %241, %234 ]
  %236 = load ptr, ptr %233, align 8
  store i64 0, ptr %236, align 8
  %237 = load ptr, ptr %233, align 8
  %238 = getelementptr inbounds nuw i8, ptr %237, i64 8
  store ptr %238, ptr %233, align 8
  %239 = mul nsw i64 %235, %230
  %240 = getelementptr inbounds i8, ptr %8, i64 %239
  tail call void @llvm.memcpy.p0.p0.i64(ptr align 8 %237, ptr readonly align 1 %240, i64 %230, i1 false)
  %241 = add nuw nsw i64 %235, 1
  %242 = load i64, ptr %228, align 8
  %243 = icmp slt i64 %241, %242
  br i1 %243, label %234, label %289, !llvm.loop !20

244:
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #9
  store i32 0, ptr %5, align 4
  %245 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %246 = load ptr, ptr %245, align 8
  %247 = icmp eq ptr %10, %246
  br i1 %247, label %248, label %258

248:
  %249 = getelementptr inbounds nuw i8, ptr %6, i64 64
  %250 = load ptr, ptr %249, align 8
  %251 = call i64 %250(ptr noundef nonnull %3, ptr noundef nonnull %5) #11
  %252 = getelementptr inbounds nuw i8, ptr %1, i64 8
  %253 = load ptr, ptr %252, align 8
  %254 = getelementptr inbounds nuw i8, ptr %253, i64 8
  store ptr %254, ptr %252, align 8
  store i64 %251, ptr %253, align 8
  %255 = load i32, ptr %5, align 4
  %256 = icmp eq i32 %255, 0
  %257 = select i1 %256, ptr %11, ptr null
  br label %258

258:
  %259 = phi ptr [ %257, %248 ], [ null, %244 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #9
  br label %289

260:
  %261 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %262 = load ptr, ptr %261, align 8
  %263 = icmp eq ptr %3, %262
  %264 = select i1 %263, ptr %11, ptr null
  br label %289

265:
  %266 = getelementptr inbounds nuw i8, ptr %6, i64 32
  %267 = load ptr, ptr %266, align 8
  %268 = icmp eq ptr %10, %267
  br i1 %268, label %269, label %289

269:
  %270 = getelementptr inbounds nuw i8, ptr %6, i64 48
  %271 = load ptr, ptr %270, align 8
  %272 = tail call i64 %271(ptr noundef nonnull %3) #11
  %273 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %274 = load i64, ptr %273, align 8
  %275 = icmp eq i64 %272, %274
  br i1 %275, label %276, label %289

276:
  %277 = getelementptr inbounds nuw i8, ptr %6, i64 56
  br label %278

278:
  %279 = phi i64 [ 0, %276 ], [ %287, %283 ]
  %280 = phi ptr [ %11, %276 ], [ %286, %283 ]
  %281 = load i64, ptr %273, align 8
  %282 = icmp slt i64 %279, %281
  br i1 %282, label %283, label %289

283:
  %284 = load ptr, ptr %277, align 8
  %285 = tail call ptr %284(ptr noundef nonnull %3, i64 noundef %279) #11
  %286 = tail call fastcc ptr @pack(ptr noundef nonnull %0, ptr noundef %1, ptr noundef nonnull %280, ptr noundef %285) #10
  %287 = add nuw nsw i64 %279, 1
  %288 = icmp eq ptr %286, null
  br i1 %288, label %289, label %278, !llvm.loop !21

289:
  %290 = phi ptr [ null, %28 ], [ null, %265 ], [ null, %13 ], [ null, %17 ], [ %259, %258 ], [ %264, %260 ], [ null, %221 ], [ %11, %198 ], [ null, %75 ], [ null, %269 ], [ %11, %234 ], [ null, %4 ], [ %11, %225 ], [ null, %51 ], [ null, %44 ], [ null, %39 ], [ null, %35 ], [ null, %283 ], [ %280, %278 ]
  ret ptr %290
}

declare ptr @lw_acquire_context(ptr noundef) local_unnamed_addr #2

declare void @lw_release_context(ptr noundef) local_unnamed_addr #2

declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

declare void @llvm.memset.p0.i64(ptr writeonly captures(none), i8, i64, i1 immarg) #3

declare i64 @llvm.abs.i64(i64, i1 immarg) #4

declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #5

define internal zeroext i1 @lw_ask_python(ptr noundef captures(none) %0) #0 {
  %2 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %3 = load ptr, ptr %2, align 8
  %4 = load ptr, ptr %3, align 8
  %5 = tail call i32 %4() #11
  %6 = icmp eq i32 %5, 0
  br i1 %6, label %40, label %7

7:
  %8 = getelementptr inbounds nuw i8, ptr %3, i64 16
  %9 = load ptr, ptr %8, align 8
  %10 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %11 = load ptr, ptr %10, align 8
  tail call void %9(ptr noundef %11) #11
  %12 = getelementptr inbounds nuw i8, ptr %3, i64 24
  %13 = load ptr, ptr %12, align 8
  %14 = tail call i32 %13() #11
  %15 = icmp eq i32 %14, 0
  br i1 %15, label %16, label %22

16:
  %17 = getelementptr inbounds nuw i8, ptr %3, i64 32
  %18 = load ptr, ptr %17, align 8
  %19 = getelementptr inbounds nuw i8, ptr %3, i64 48
  %20 = load ptr, ptr %19, align 8
  %21 = tail call ptr %18(ptr noundef %20) #11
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
  tail call void %34(ptr noundef %23) #11
  %35 = getelementptr inbounds nuw i8, ptr %3, i64 8
  %36 = load ptr, ptr %35, align 8
  %37 = tail call ptr %36() #11
  store ptr %37, ptr %10, align 8
  %38 = load i8, ptr %25, align 8, !range !8, !noundef !9
  %39 = trunc nuw i8 %38 to i1
  br label %40

40:
  %41 = phi i1 [ %39, %32 ], [ false, %1 ]
  ret i1 %41
}

declare i32 @lw_run(ptr noundef, ptr noundef) local_unnamed_addr #2

define internal fastcc ptr @array_result(ptr noundef readonly captures(none) %0, ptr noundef captures(none) %1, ptr noundef readonly captures(none) %2, ptr noundef nonnull captures(none) %3) unnamed_addr #0 {
  %5 = alloca i64, align 8
  %6 = load ptr, ptr %3, align 8
  %7 = getelementptr inbounds nuw i8, ptr %6, i64 8
  store ptr %7, ptr %3, align 8
  %8 = load i64, ptr %6, align 8
  %9 = inttoptr i64 %8 to ptr
  %10 = getelementptr inbounds nuw i8, ptr %2, i64 8
  %11 = load i64, ptr %10, align 8
  %12 = add nsw i64 %11, 1
  %13 = alloca i64, i64 %12, align 16
  %14 = load ptr, ptr %2, align 8
  %15 = load i64, ptr %0, align 8
  %16 = getelementptr inbounds i8, ptr %14, i64 %15
  %17 = getelementptr inbounds nuw i8, ptr %16, i64 24
  %18 = load i64, ptr %17, align 8
  %19 = icmp sgt i64 %11, 0
  br i1 %19, label %20, label %22

20:
  %21 = getelementptr inbounds nuw i8, ptr %2, i64 16
  br label %26

22:
  %23 = phi i64 [ %11, %4 ], [ %40, %39 ]
  %24 = phi i64 [ %18, %4 ], [ %44, %39 ]
  %25 = icmp ne i64 %24, 0
  br i1 %25, label %47, label %83

26:
  %27 = phi i64 [ %11, %20 ], [ %40, %39 ]
  %28 = phi ptr [ %7, %20 ], [ %41, %39 ]
  %29 = phi i64 [ %18, %20 ], [ %44, %39 ]
  %30 = phi i64 [ 0, %20 ], [ %45, %39 ]
  %31 = load ptr, ptr %21, align 8
  %32 = getelementptr inbounds nuw i64, ptr %31, i64 %30
  %33 = load i64, ptr %32, align 8
  %34 = icmp sgt i64 %33, -1
  br i1 %34, label %39, label %35

35:
  %36 = getelementptr inbounds nuw i8, ptr %28, i64 8
  store ptr %36, ptr %3, align 8
  %37 = load i64, ptr %28, align 8
  %38 = load i64, ptr %10, align 8
  br label %39

39:
  %40 = phi i64 [ %38, %35 ], [ %27, %26 ]
  %41 = phi ptr [ %36, %35 ], [ %28, %26 ]
  %42 = phi i64 [ %37, %35 ], [ %33, %26 ]
  %43 = getelementptr inbounds nuw i64, ptr %13, i64 %30
  store i64 %42, ptr %43, align 8
  %44 = mul nsw i64 %42, %29
  %45 = add nuw nsw i64 %30, 1
  %46 = icmp slt i64 %45, %40
  br i1 %46, label %26, label %22, !llvm.loop !22

47:
  %48 = getelementptr inbounds nuw i8, ptr %1, i64 1672
  %49 = load ptr, ptr %48, align 8
  %50 = load i64, ptr getelementptr inbounds nuw (i8, ptr @lw_code, i64 8), align 8
  %51 = shl nsw i64 %50, 4
  %52 = getelementptr inbounds i8, ptr %49, i64 %51
  %53 = icmp sgt i64 %50, 0
  br i1 %53, label %54, label %61

54:
  %55 = phi ptr [ %59, %58 ], [ %49, %47 ]
  %56 = load ptr, ptr %55, align 8
  %57 = icmp eq ptr %56, %9
  br i1 %57, label %79, label %58

58:
  %59 = getelementptr inbounds nuw i8, ptr %55, i64 16
  %60 = icmp ult ptr %59, %52
  br i1 %60, label %54, label %61, !llvm.loop !23

61:
  %62 = getelementptr inbounds nuw i8, ptr %1, i64 32
  %63 = load ptr, ptr %62, align 8
  %64 = icmp eq ptr %63, null
  br i1 %64, label %83, label %65

65:
  %66 = getelementptr inbounds nuw i8, ptr %63, i64 64
  %67 = icmp eq ptr %66, %9
  br i1 %67, label %75, label %71

68:
  %69 = getelementptr inbounds nuw i8, ptr %73, i64 64
  %70 = icmp eq ptr %69, %9
  br i1 %70, label %75, label %71, !llvm.loop !24

71:
  %72 = phi ptr [ %73, %68 ], [ %63, %65 ]
  %73 = load ptr, ptr %72, align 8
  %74 = icmp eq ptr %73, null
  br i1 %74, label %83, label %68, !llvm.loop !24

75:
  %76 = phi ptr [ %63, %65 ], [ %73, %68 ]
  %77 = phi ptr [ %62, %65 ], [ %72, %68 ]
  %78 = load ptr, ptr %76, align 8
  store ptr %78, ptr %77, align 8
  br label %100

79:
  tail call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(16) %55, i8 0, i64 16, i1 false)
  %80 = icmp eq i64 %8, 0
  br i1 %80, label %81, label %100

81:
  %82 = load i64, ptr %10, align 8
  br label %83

83:
  %84 = phi i64 [ %82, %81 ], [ %23, %22 ], [ %23, %61 ], [ %23, %71 ]
  %85 = load ptr, ptr %2, align 8
  %86 = trunc i64 %84 to i32
  %87 = getelementptr inbounds nuw i8, ptr %0, i64 136
  %88 = load ptr, ptr %87, align 8
  %89 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %90 = load ptr, ptr %89, align 8
  %91 = getelementptr inbounds nuw i8, ptr %0, i64 96
  %92 = load ptr, ptr %91, align 8
  tail call void %92(ptr noundef %85) #11
  %93 = call ptr %88(ptr noundef %90, ptr noundef %85, i32 noundef %86, ptr noundef nonnull %13, ptr noundef null, ptr noundef null, i32 noundef 0, ptr noundef null) #11
  %94 = icmp ne ptr %93, null
  %95 = and i1 %25, %94
  br i1 %95, label %96, label %141

96:
  %97 = load i64, ptr %0, align 8
  %98 = getelementptr inbounds i8, ptr %93, i64 %97
  %99 = load ptr, ptr %98, align 8
  call void @llvm.memcpy.p0.p0.i64(ptr align 1 %99, ptr align 1 %9, i64 %24, i1 false)
  br label %141

100:
  %101 = phi ptr [ %76, %75 ], [ %9, %79 ]
  call void @llvm.lifetime.start.p0(ptr nonnull %5) #9
  %102 = ptrtoint ptr %101 to i64
  %103 = add i64 %24, %8
  %104 = sub i64 %103, %102
  store i64 %104, ptr %5, align 8
  %105 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %106 = load ptr, ptr %105, align 8
  %107 = getelementptr inbounds nuw i8, ptr %0, i64 136
  %108 = load ptr, ptr %107, align 8
  %109 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %110 = load ptr, ptr %109, align 8
  %111 = getelementptr inbounds nuw i8, ptr %0, i64 96
  %112 = load ptr, ptr %111, align 8
  tail call void %112(ptr noundef %106) #11
  %113 = call ptr %108(ptr noundef %110, ptr noundef %106, i32 noundef 1, ptr noundef nonnull %5, ptr noundef null, ptr noundef nonnull %101, i32 noundef 1281, ptr noundef null) #11
  %114 = icmp eq ptr %113, null
  br i1 %114, label %115, label %116

115:
  call void @free(ptr noundef nonnull %101) #11
  br label %139

116:
  %117 = load i64, ptr %0, align 8
  %118 = getelementptr inbounds i8, ptr %113, i64 %117
  %119 = getelementptr inbounds nuw i8, ptr %118, i64 48
  %120 = load i32, ptr %119, align 8
  %121 = or i32 %120, 4
  store i32 %121, ptr %119, align 8
  %122 = load ptr, ptr %2, align 8
  %123 = load i64, ptr %10, align 8
  %124 = trunc i64 %123 to i32
  %125 = icmp eq i64 %8, 0
  %126 = select i1 %125, i32 0, i32 1281
  %127 = load ptr, ptr %107, align 8
  %128 = load ptr, ptr %109, align 8
  %129 = load ptr, ptr %111, align 8
  call void %129(ptr noundef %122) #11
  %130 = call ptr %127(ptr noundef %128, ptr noundef %122, i32 noundef %124, ptr noundef nonnull %13, ptr noundef null, ptr noundef %9, i32 noundef %126, ptr noundef null) #11
  %131 = icmp eq ptr %130, null
  br i1 %131, label %136, label %132

132:
  %133 = getelementptr inbounds nuw i8, ptr %0, i64 144
  %134 = load ptr, ptr %133, align 8
  %135 = call i32 %134(ptr noundef nonnull %130, ptr noundef nonnull %113) #11
  br label %139

136:
  %137 = getelementptr inbounds nuw i8, ptr %0, i64 104
  %138 = load ptr, ptr %137, align 8
  call void %138(ptr noundef nonnull %113) #11
  br label %139

139:
  %140 = phi ptr [ null, %115 ], [ null, %136 ], [ %130, %132 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %5) #9
  br label %141

141:
  %142 = phi ptr [ %140, %139 ], [ %93, %96 ], [ %93, %83 ]
  ret ptr %142
}

declare void @free(ptr allocptr noundef captures(none)) local_unnamed_addr #6

declare i64 @llvm.smin.i64(i64, i64) #7

declare void @llvm.experimental.noalias.scope.decl(metadata) #8

attributes #0 = { nounwind optsize uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { optsize "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #3 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: write) }
attributes #4 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #5 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #6 = { mustprogress nounwind optsize willreturn allockind("free") memory(argmem: readwrite, inaccessiblemem: readwrite) "alloc-family"="malloc" "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #7 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #8 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite) }
attributes #9 = { nounwind }
attributes #10 = { optsize }
attributes #11 = { nounwind optsize }

!llvm.module.flags = !{!0, !1, !2, !3}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"uwtable", i32 2}
!3 = !{i32 7, !"frame-pointer", i32 2}
!5 = !{!6}
!6 = distinct !{!6, !7, !"lw_start_packing: argument 0"}
!7 = distinct !{!7, !"lw_start_packing"}
!8 = !{i8 0, i8 2}
!9 = !{}
!10 = distinct !{!10, !11}
!11 = !{!"llvm.loop.mustprogress"}
!12 = distinct !{!12, !11}
!13 = !{!14}
!14 = distinct !{!14, !15, !"lw_leave_python: argument 0"}
!15 = distinct !{!15, !"lw_leave_python"}
!16 = distinct !{!16, !11}
!17 = distinct !{!17, !11}
!18 = distinct !{!18, !11}
!19 = distinct !{!19, !11}
!20 = distinct !{!20, !11}
!21 = distinct !{!21, !11}
!22 = distinct !{!22, !11}
!23 = distinct !{!23, !11}
!24 = distinct !{!24, !11}
