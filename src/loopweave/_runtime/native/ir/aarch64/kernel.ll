; Made from kernel_python.c by `make runtime`. Do not edit it.

%struct.lw_code = type { ptr, i64, i64, ptr }
%struct.lw_packing = type { ptr, ptr, ptr, i64, i8 }
%struct.result_type = type { ptr, i64, ptr }

@.str = private unnamed_addr constant [3 x i8] c"iy\00", align 1
@.str.1 = private unnamed_addr constant [1 x i8] zeroinitializer, align 1
@.str.2 = private unnamed_addr constant [14 x i8] c"out of memory\00", align 1
@lw_code = external local_unnamed_addr constant %struct.lw_code, align 8

define ptr @lw_call_kernel(ptr noundef readonly captures(none) %0, ptr noundef %1) local_unnamed_addr #0 {
  %3 = alloca %struct.lw_packing, align 8
  %4 = load ptr, ptr %0, align 8
  %5 = getelementptr inbounds nuw i8, ptr %0, i64 8
  %6 = load ptr, ptr %5, align 8
  %7 = load ptr, ptr %6, align 8
  %8 = getelementptr inbounds nuw i8, ptr %0, i64 40
  %9 = load i64, ptr %8, align 8
  %10 = alloca i64, i64 %9, align 8
  %11 = getelementptr inbounds nuw i8, ptr %0, i64 32
  %12 = load i64, ptr %11, align 8
  %13 = add nsw i64 %12, 1
  %14 = alloca i8, i64 %13, align 1
  call void @llvm.lifetime.start.p0(ptr nonnull %3) #9
  %15 = getelementptr inbounds nuw i8, ptr %0, i64 16
  %16 = load i64, ptr %15, align 8
  tail call void @llvm.experimental.noalias.scope.decl(metadata !4)
  %17 = shl nsw i64 %12, 4
  %18 = getelementptr inbounds i8, ptr %10, i64 %17
  %19 = getelementptr inbounds nuw i8, ptr %18, i64 16
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(16) %18, i8 0, i64 16, i1 false), !noalias !4
  store i64 %16, ptr %19, align 8, !noalias !4
  store ptr %10, ptr %3, align 8, !alias.scope !4
  %20 = getelementptr inbounds nuw i8, ptr %3, i64 8
  %21 = getelementptr inbounds nuw i8, ptr %18, i64 24
  store ptr %21, ptr %20, align 8, !alias.scope !4
  %22 = getelementptr inbounds nuw i8, ptr %3, i64 16
  store ptr %14, ptr %22, align 8, !alias.scope !4
  %23 = getelementptr inbounds nuw i8, ptr %3, i64 24
  call void @llvm.memset.p0.i64(ptr noundef nonnull align 8 dereferenceable(16) %23, i8 0, i64 16, i1 false), !alias.scope !4
  %24 = icmp eq ptr %7, null
  br i1 %24, label %30, label %25

25:
  %26 = getelementptr inbounds nuw i8, ptr %0, i64 48
  %27 = load ptr, ptr %26, align 8
  %28 = call fastcc ptr @pack(ptr noundef nonnull %0, ptr noundef %3, ptr noundef %27, ptr noundef %1) #10
  %29 = icmp eq ptr %28, null
  br i1 %29, label %30, label %35

30:
  %31 = getelementptr inbounds nuw i8, ptr %4, i64 16
  %32 = load ptr, ptr %31, align 8
  %33 = getelementptr inbounds nuw i8, ptr %4, i64 96
  %34 = load ptr, ptr %33, align 8
  call void %34(ptr noundef %32) #11
  br label %135

35:
  %36 = getelementptr inbounds nuw i8, ptr %3, i64 32
  %37 = load i8, ptr %36, align 8, !range !7, !noundef !8
  %38 = trunc nuw i8 %37 to i1
  br i1 %38, label %39, label %46

39:
  %40 = load i64, ptr %15, align 8
  %41 = icmp eq i64 %40, 2
  br i1 %41, label %46, label %42

42:
  %43 = getelementptr inbounds nuw i8, ptr %4, i64 88
  %44 = load ptr, ptr %43, align 8
  %45 = call ptr (ptr, ...) %44(ptr noundef nonnull @.str, i32 noundef -2, ptr noundef nonnull @.str.1) #11
  br label %135

46:
  %47 = getelementptr inbounds nuw i8, ptr %0, i64 24
  %48 = load i64, ptr %47, align 8
  %49 = icmp eq i64 %48, 0
  br i1 %49, label %94, label %50

50:
  %51 = load i64, ptr %23, align 8
  %52 = icmp sgt i64 %51, 0
  br i1 %52, label %53, label %94

53:
  %54 = load ptr, ptr %3, align 8
  %55 = load ptr, ptr %22, align 8
  %56 = shl nsw i64 %51, 4
  %57 = getelementptr inbounds nuw i8, ptr %54, i64 %56
  br label %58

58:
  %59 = phi i64 [ 0, %53 ], [ %88, %87 ]
  %60 = shl nsw i64 %59, 4
  %61 = getelementptr inbounds nuw i8, ptr %54, i64 %60
  %62 = getelementptr inbounds nuw i8, ptr %55, i64 %59
  %63 = load i8, ptr %62, align 1, !range !7, !noundef !8
  %64 = trunc nuw i8 %63 to i1
  br i1 %64, label %65, label %87

65:
  %66 = getelementptr inbounds nuw i8, ptr %61, i64 8
  %67 = load i64, ptr %66, align 8
  %68 = icmp eq i64 %67, 0
  br i1 %68, label %87, label %69

69:
  %70 = phi ptr [ %85, %84 ], [ %54, %65 ]
  %71 = icmp eq ptr %70, %61
  br i1 %71, label %84, label %72

72:
  %73 = getelementptr inbounds nuw i8, ptr %70, i64 8
  %74 = load i64, ptr %73, align 8
  %75 = icmp eq i64 %74, 0
  br i1 %75, label %84, label %76

76:
  %77 = load i64, ptr %70, align 8
  %78 = load i64, ptr %61, align 8
  %79 = add nsw i64 %78, %67
  %80 = icmp slt i64 %77, %79
  %81 = add nsw i64 %77, %74
  %82 = icmp slt i64 %78, %81
  %83 = select i1 %80, i1 %82, i1 false
  br i1 %83, label %90, label %84

84:
  %85 = getelementptr inbounds nuw i8, ptr %70, i64 16
  %86 = icmp ult ptr %85, %57
  br i1 %86, label %69, label %87, !llvm.loop !9

87:
  %88 = add nuw nsw i64 %59, 1
  %89 = icmp eq i64 %88, %51
  br i1 %89, label %94, label %58, !llvm.loop !11

90:
  %91 = getelementptr inbounds nuw i8, ptr %4, i64 88
  %92 = load ptr, ptr %91, align 8
  %93 = call ptr (ptr, ...) %92(ptr noundef nonnull @.str, i32 noundef -1, ptr noundef nonnull @.str.1) #11
  br label %135

94:
  %95 = getelementptr inbounds nuw i8, ptr %4, i64 112
  %96 = load ptr, ptr %95, align 8
  %97 = call ptr %96() #11
  %98 = call ptr @lw_acquire_context(ptr noundef nonnull %7) #11
  %99 = icmp eq ptr %98, null
  br i1 %99, label %100, label %106

100:
  %101 = getelementptr inbounds nuw i8, ptr %4, i64 120
  %102 = load ptr, ptr %101, align 8
  call void %102(ptr noundef %97) #11
  %103 = getelementptr inbounds nuw i8, ptr %4, i64 88
  %104 = load ptr, ptr %103, align 8
  %105 = call ptr (ptr, ...) %104(ptr noundef nonnull @.str, i32 noundef 2, ptr noundef nonnull @.str.2) #11
  br label %135

106:
  %107 = call i32 @lw_run(ptr noundef nonnull %98, ptr noundef nonnull %10) #11
  %108 = icmp eq i32 %107, 0
  br i1 %108, label %109, label %125

109:
  %110 = getelementptr inbounds nuw i8, ptr %0, i64 56
  %111 = load i64, ptr %110, align 8
  %112 = icmp slt i64 %111, 0
  br i1 %112, label %113, label %120

113:
  call void @lw_release_context(ptr noundef nonnull %98) #11
  %114 = getelementptr inbounds nuw i8, ptr %4, i64 120
  %115 = load ptr, ptr %114, align 8
  call void %115(ptr noundef %97) #11
  %116 = getelementptr inbounds nuw i8, ptr %4, i64 8
  %117 = load ptr, ptr %116, align 8
  %118 = getelementptr inbounds nuw i8, ptr %4, i64 96
  %119 = load ptr, ptr %118, align 8
  call void %119(ptr noundef %117) #11
  br label %135

120:
  %121 = getelementptr inbounds nuw i8, ptr %4, i64 120
  %122 = load ptr, ptr %121, align 8
  call void %122(ptr noundef %97) #11
  %123 = load ptr, ptr %20, align 8
  %124 = call fastcc ptr @list_results(ptr noundef nonnull %0, ptr noundef nonnull %98, ptr noundef %123) #10
  br label %133

125:
  %126 = getelementptr inbounds nuw i8, ptr %4, i64 120
  %127 = load ptr, ptr %126, align 8
  call void %127(ptr noundef %97) #11
  %128 = getelementptr inbounds nuw i8, ptr %4, i64 88
  %129 = load ptr, ptr %128, align 8
  %130 = getelementptr inbounds nuw i8, ptr %98, i64 24
  %131 = load ptr, ptr %130, align 8
  %132 = call ptr (ptr, ...) %129(ptr noundef nonnull @.str, i32 noundef %107, ptr noundef %131) #11
  br label %133

133:
  %134 = phi ptr [ %124, %120 ], [ %132, %125 ]
  call void @lw_release_context(ptr noundef nonnull %98) #11
  br label %135

135:
  %136 = phi ptr [ %45, %42 ], [ %93, %90 ], [ %32, %30 ], [ %117, %113 ], [ %134, %133 ], [ %105, %100 ]
  call void @llvm.lifetime.end.p0(ptr nonnull %3) #9
  ret ptr %136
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
  %31 = zext i8 %30 to i64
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
  br i1 %127, label %90, label %99, !llvm.loop !12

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
  br i1 %149, label %128, label %138, !llvm.loop !13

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
  br i1 %182, label %158, label %162, !llvm.loop !14

183:
  %184 = load i64, ptr %157, align 8
  %185 = tail call i64 @llvm.abs.i64(i64 %184, i1 true)
  %186 = icmp slt i64 %185, %180
  br i1 %186, label %190, label %187

187:
  %188 = add nuw nsw i64 %156, 1
  %189 = icmp eq i64 %188, %151
  br i1 %189, label %198, label %155, !llvm.loop !15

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
  br i1 %243, label %234, label %289, !llvm.loop !16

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
  br i1 %288, label %289, label %278, !llvm.loop !17

289:
  %290 = phi ptr [ null, %28 ], [ null, %265 ], [ null, %13 ], [ null, %17 ], [ %259, %258 ], [ %264, %260 ], [ null, %221 ], [ %11, %198 ], [ null, %75 ], [ null, %269 ], [ %11, %234 ], [ null, %4 ], [ %11, %225 ], [ null, %51 ], [ null, %44 ], [ null, %39 ], [ null, %35 ], [ null, %283 ], [ %280, %278 ]
  ret ptr %290
}

declare ptr @lw_acquire_context(ptr noundef) local_unnamed_addr #2

declare i32 @lw_run(ptr noundef, ptr noundef) local_unnamed_addr #2

declare void @lw_release_context(ptr noundef) local_unnamed_addr #2

define internal fastcc ptr @list_results(ptr noundef readonly captures(none) %0, ptr noundef captures(none) %1, ptr noundef %2) unnamed_addr #0 {
  %4 = alloca ptr, align 8
  store ptr %2, ptr %4, align 8
  %5 = load ptr, ptr %0, align 8
  %6 = getelementptr inbounds nuw i8, ptr %5, i64 72
  %7 = load ptr, ptr %6, align 8
  %8 = getelementptr inbounds nuw i8, ptr %0, i64 56
  %9 = load i64, ptr %8, align 8
  %10 = tail call ptr %7(i64 noundef %9) #11
  %11 = icmp eq ptr %10, null
  br i1 %11, label %45, label %12

12:
  %13 = getelementptr inbounds nuw i8, ptr %0, i64 64
  %14 = getelementptr inbounds nuw i8, ptr %5, i64 128
  %15 = getelementptr inbounds nuw i8, ptr %5, i64 80
  %16 = load i64, ptr %8, align 8
  %17 = icmp sgt i64 %16, 0
  br i1 %17, label %18, label %45

18:
  %19 = phi i64 [ %39, %36 ], [ 0, %12 ]
  %20 = load ptr, ptr %13, align 8
  %21 = getelementptr inbounds nuw %struct.result_type, ptr %20, i64 %19
  %22 = getelementptr inbounds nuw i8, ptr %21, i64 8
  %23 = load i64, ptr %22, align 8
  %24 = icmp slt i64 %23, 0
  br i1 %24, label %25, label %31

25:
  %26 = load ptr, ptr %14, align 8
  %27 = load ptr, ptr %4, align 8
  %28 = getelementptr inbounds nuw i8, ptr %27, i64 8
  store ptr %28, ptr %4, align 8
  %29 = load ptr, ptr %21, align 8
  %30 = tail call ptr %26(ptr noundef %27, ptr noundef %29, ptr noundef null) #11
  br label %33

31:
  %32 = call fastcc ptr @array_result(ptr noundef nonnull %5, ptr noundef %1, ptr noundef nonnull %21, ptr noundef %4) #10
  br label %33

33:
  %34 = phi ptr [ %30, %25 ], [ %32, %31 ]
  %35 = icmp eq ptr %34, null
  br i1 %35, label %42, label %36

36:
  %37 = load ptr, ptr %15, align 8
  %38 = tail call i32 %37(ptr noundef nonnull %10, i64 noundef %19, ptr noundef nonnull %34) #11
  %39 = add nuw nsw i64 %19, 1
  %40 = load i64, ptr %8, align 8
  %41 = icmp slt i64 %39, %40
  br i1 %41, label %18, label %45

42:
  %43 = getelementptr inbounds nuw i8, ptr %5, i64 104
  %44 = load ptr, ptr %43, align 8
  tail call void %44(ptr noundef nonnull %10) #11
  br label %45

45:
  %46 = phi ptr [ null, %42 ], [ null, %3 ], [ %10, %12 ], [ %10, %36 ]
  ret ptr %46
}

declare void @llvm.lifetime.end.p0(ptr captures(none)) #1

declare void @llvm.memset.p0.i64(ptr writeonly captures(none), i8, i64, i1 immarg) #3

declare i64 @llvm.abs.i64(i64, i1 immarg) #4

declare void @llvm.memcpy.p0.p0.i64(ptr noalias writeonly captures(none), ptr noalias readonly captures(none), i64, i1 immarg) #5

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
  %13 = alloca i64, i64 %12, align 8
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
  br i1 %46, label %26, label %22, !llvm.loop !18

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
  br i1 %60, label %54, label %61, !llvm.loop !19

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
  br i1 %70, label %75, label %71, !llvm.loop !20

71:
  %72 = phi ptr [ %73, %68 ], [ %63, %65 ]
  %73 = load ptr, ptr %72, align 8
  %74 = icmp eq ptr %73, null
  br i1 %74, label %83, label %68, !llvm.loop !20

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

attributes #0 = { nounwind optsize uwtable "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #2 = { optsize "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #3 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: write) }
attributes #4 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #5 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: readwrite) }
attributes #6 = { mustprogress nounwind optsize willreturn allockind("free") memory(argmem: readwrite, inaccessiblemem: readwrite) "alloc-family"="malloc" "no-trapping-math"="true" "stack-protector-buffer-size"="8" }
attributes #7 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #8 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite) }
attributes #9 = { nounwind }
attributes #10 = { optsize }
attributes #11 = { nounwind optsize }

!llvm.module.flags = !{!0, !1, !2}

!0 = !{i32 1, !"wchar_size", i32 4}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"uwtable", i32 2}
!4 = !{!5}
!5 = distinct !{!5, !6, !"lw_start_packing: argument 0"}
!6 = distinct !{!6, !"lw_start_packing"}
!7 = !{i8 0, i8 2}
!8 = !{}
!9 = distinct !{!9, !10}
!10 = !{!"llvm.loop.mustprogress"}
!11 = distinct !{!11, !10}
!12 = distinct !{!12, !10}
!13 = distinct !{!13, !10}
!14 = distinct !{!14, !10}
!15 = distinct !{!15, !10}
!16 = distinct !{!16, !10}
!17 = distinct !{!17, !10}
!18 = distinct !{!18, !10}
!19 = distinct !{!19, !10}
!20 = distinct !{!20, !10}
