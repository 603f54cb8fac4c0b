; The native part of the runtime: a thread pool, scratch memory and the status of a run.
; It needs only the C library. A pool serves one run at a time.
;
; A parallel loop is cut into units, and each thread is dealt a range of them. A thread takes from the
; front of its own range, and then from the back of the others', so a late or descheduled thread delays
; nobody. A range is one word, `end << 32 | next`, claimed by compare-and-swap. Whoever holds a claim
; may read the job, because the job cannot finish until that claim is paid back.

; Fields that different threads write lie 128 bytes apart.
%Pool = type {
  ptr,          ; 0 workers
  i64,          ; 1 threads wanted
  i64,          ; 2 threads running, the caller included; 0 until the first parallel loop
  ptr,          ; 3 the run's first error message, or null
  [12 x ptr],   ; 4 the list of memory borrowed during this run, the state of a device, a count, and padding
  i64,          ; 5 epoch: counts jobs; -1 tells the workers to stop
  ptr,          ; 6 the job's task
  ptr,          ; 7 its closure
  i64,          ; 8 its iterations
  i64,          ; 9 its iterations in a unit
  i64,          ; 10 sleeping workers
  [80 x i8],
  i64,          ; 12 units not yet finished
  [120 x i8],
  [128 x i8],   ; 14 pthread_mutex_t
  [128 x i8]    ; 15 pthread_cond_t
}
%Worker = type {
  i64,          ; 0 range
  [120 x i8],
  ptr,          ; 2 pool
  i64,          ; 3 position among the workers
  ptr,          ; 4 scratch slots
  i64,          ; 5 pthread_t
  i64,          ; 6 whether it is inside a task
  [88 x i8]
}
%Slot = type { ptr, i64 }

@lw_no_memory = private constant [14 x i8] c"out of memory\00"

declare i32 @posix_memalign(ptr, i64, i64)
declare i32 @madvise(ptr, i64, i32)
declare ptr @memset(ptr, i32, i64)
declare void @free(ptr)
declare i32 @sched_yield()
declare i32 @clock_gettime(i32, ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_destroy(ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_destroy(ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)
declare i64 @llvm.umin.i64(i64, i64)
declare i64 @llvm.umax.i64(i64, i64)
$declare_pause

define internal ptr @lw_aligned(i64 %alignment, i64 %bytes) #0 {
  %result = alloca ptr
  %status = call i32 @posix_memalign(ptr %result, i64 %alignment, i64 %bytes)
  %memory = load ptr, ptr %result
  %ok = icmp eq i32 %status, 0
  %answer = select i1 %ok, ptr %memory, ptr null
  ret ptr %answer
}

define internal ptr @lw_pool_of(ptr %worker) #0 {
  %field = getelementptr %Worker, ptr %worker, i32 0, i32 2
  %pool = load ptr, ptr %field
  ret ptr %pool
}

define internal ptr @lw_worker_at(ptr %pool, i64 %position) #0 {
  %workers = load ptr, ptr %pool
  %worker = getelementptr %Worker, ptr %workers, i64 %position
  ret ptr %worker
}

; Returns null if memory is short. Threads start with the first parallel loop.
define ptr @lw_create(i64 %threads) #0 {
entry:
  %slot_count = load i64, ptr @lw_slot_count
  %slot_bytes = mul i64 %slot_count, 16
  %worker_bytes = mul i64 %threads, 256
  %all_slot_bytes = mul i64 %threads, %slot_bytes
  %slots_offset = add i64 %worker_bytes, 640
  %bytes = add i64 %slots_offset, %all_slot_bytes
  %pool = call ptr @lw_aligned(i64 128, i64 %bytes)
  %short = icmp eq ptr %pool, null
  br i1 %short, label %done, label %fill
fill:
  call ptr @memset(ptr %pool, i32 0, i64 %bytes)
  %workers = getelementptr %Pool, ptr %pool, i64 1
  store ptr %workers, ptr %pool
  %wanted = getelementptr %Pool, ptr %pool, i32 0, i32 1
  store i64 %threads, ptr %wanted
  %mutex = getelementptr %Pool, ptr %pool, i32 0, i32 14
  call i32 @pthread_mutex_init(ptr %mutex, ptr null)
  %cond = getelementptr %Pool, ptr %pool, i32 0, i32 15
  call i32 @pthread_cond_init(ptr %cond, ptr null)
  %all_slots = getelementptr i8, ptr %pool, i64 %slots_offset
  br label %each
each:
  %position = phi i64 [0, %fill], [%next, %each]
  %pool_field = getelementptr %Worker, ptr %workers, i64 %position, i32 2
  store ptr %pool, ptr %pool_field
  %position_field = getelementptr %Worker, ptr %workers, i64 %position, i32 3
  store i64 %position, ptr %position_field
  %first_slot = mul i64 %position, %slot_count
  %slots = getelementptr %Slot, ptr %all_slots, i64 %first_slot
  %slots_field = getelementptr %Worker, ptr %workers, i64 %position, i32 4
  store ptr %slots, ptr %slots_field
  %next = add i64 %position, 1
  %more = icmp ult i64 %next, %threads
  br i1 %more, label %each, label %done
done:
  ret ptr %pool
}

define void @lw_destroy(ptr %pool) #0 {
entry:
  %caller = load ptr, ptr %pool
  call void @lw_close(ptr %caller)
  call void @lw_announce(ptr %pool, i64 -1)
  call void @lw_give_back(ptr %pool)
  %running_field = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %running = load i64, ptr %running_field
  br label %threads
threads:
  %position = phi i64 [1, %entry], [%next, %join]
  %alive = icmp ult i64 %position, %running
  br i1 %alive, label %join, label %memory
join:
  %worker = call ptr @lw_worker_at(ptr %pool, i64 %position)
  %thread_field = getelementptr %Worker, ptr %worker, i32 0, i32 5
  %thread = load i64, ptr %thread_field
  call i32 @pthread_join(i64 %thread, ptr null)
  %next = add i64 %position, 1
  br label %threads
memory:
  %wanted_field = getelementptr %Pool, ptr %pool, i32 0, i32 1
  %wanted = load i64, ptr %wanted_field
  %slot_count = load i64, ptr @lw_slot_count
  %all = mul i64 %wanted, %slot_count
  %slots = call ptr @lw_worker_at(ptr %pool, i64 %wanted)
  br label %slot
slot:
  %number = phi i64 [0, %memory], [%following, %release]
  %left = icmp ult i64 %number, %all
  br i1 %left, label %release, label %done
release:
  %field = getelementptr %Slot, ptr %slots, i64 %number
  %buffer = load ptr, ptr %field
  call void @free(ptr %buffer)
  %following = add i64 %number, 1
  br label %slot
done:
  %mutex = getelementptr %Pool, ptr %pool, i32 0, i32 14
  call i32 @pthread_mutex_destroy(ptr %mutex)
  %cond = getelementptr %Pool, ptr %pool, i32 0, i32 15
  call i32 @pthread_cond_destroy(ptr %cond)
  call void @free(ptr %pool)
  ret void
}

; Sets the device up, if the model has one, before the first run. Returns null, or an error's message.
define ptr @lw_prepare(ptr %pool, ptr %weights, i64 %bytes) #0 {
  %worker = load ptr, ptr %pool
  call void @lw_open(ptr %worker, ptr %weights, i64 %bytes)
  %error = getelementptr %Pool, ptr %pool, i32 0, i32 3
  %message = load atomic ptr, ptr %error monotonic, align 8
  ret ptr %message
}

; One inference. Returns null, or the message of the first error.
define ptr @lw_run(ptr %pool, ptr %words) #0 {
  call void @lw_give_back(ptr %pool)
  %error = getelementptr %Pool, ptr %pool, i32 0, i32 3
  store atomic ptr null, ptr %error monotonic, align 8
  %worker = load ptr, ptr %pool
  call void @lw_enter(ptr %worker, ptr %words)
  %message = load atomic ptr, ptr %error monotonic, align 8
  ret ptr %message
}

define i64 @lw_clock() #0 {
  %time = alloca { i64, i64 }
  call i32 @clock_gettime(i32 1, ptr %time) ; CLOCK_MONOTONIC
  %both = load { i64, i64 }, ptr %time
  %seconds = extractvalue { i64, i64 } %both, 0
  %rest = extractvalue { i64, i64 } %both, 1
  %whole = mul i64 %seconds, 1000000000
  %nanoseconds = add i64 %whole, %rest
  ret i64 %nanoseconds
}

define i64 @lw_count(ptr %worker) #0 {
  %pool = call ptr @lw_pool_of(ptr %worker)
  %field = getelementptr %Pool, ptr %pool, i32 0, i32 4, i32 2
  %count = atomicrmw add ptr %field, i64 1 monotonic
  ret i64 %count
}

define ptr @lw_device_field(ptr %worker) #0 {
  %pool = call ptr @lw_pool_of(ptr %worker)
  %field = getelementptr %Pool, ptr %pool, i32 0, i32 4, i32 1
  ret ptr %field
}

define void @lw_fail(ptr %worker, ptr %message) #0 {
  %pool = call ptr @lw_pool_of(ptr %worker)
  %error = getelementptr %Pool, ptr %pool, i32 0, i32 3
  cmpxchg ptr %error, ptr null, ptr %message monotonic monotonic
  ret void
}

define i1 @lw_failed(ptr %worker) #0 {
  %pool = call ptr @lw_pool_of(ptr %worker)
  %error = getelementptr %Pool, ptr %pool, i32 0, i32 3
  %message = load atomic ptr, ptr %error monotonic, align 8
  %failed = icmp ne ptr %message, null
  ret i1 %failed
}

; A buffer of this thread's, kept for the next run. Fails the run and returns null if memory is short.
define ptr @lw_scratch(ptr %worker, i64 %number, i64 %bytes) #0 {
entry:
  %slots_field = getelementptr %Worker, ptr %worker, i32 0, i32 4
  %slots = load ptr, ptr %slots_field
  %buffer_field = getelementptr %Slot, ptr %slots, i64 %number, i32 0
  %capacity_field = getelementptr %Slot, ptr %slots, i64 %number, i32 1
  %buffer = load ptr, ptr %buffer_field
  %capacity = load i64, ptr %capacity_field
  %needed = call i64 @llvm.umax.i64(i64 %bytes, i64 128)
  %fits = icmp ule i64 %needed, %capacity
  br i1 %fits, label %reuse, label %grow
reuse:
  ret ptr %buffer
grow:
  call void @free(ptr %buffer)
  ; From 1 MiB on, whole huge pages. Otherwise whole cache lines, which no other thread shares.
  %is_huge = icmp uge i64 %needed, 1048576
  %unit = select i1 %is_huge, i64 2097152, i64 128
  %negated = sub i64 0, %needed
  %missing = urem i64 %negated, %unit
  %rounded = add i64 %needed, %missing
  %size = call i64 @llvm.umax.i64(i64 %rounded, i64 %needed)
  %fresh = call ptr @lw_aligned(i64 %unit, i64 %size)
  store ptr %fresh, ptr %buffer_field
  %short = icmp eq ptr %fresh, null
  %granted = select i1 %short, i64 0, i64 %size
  store i64 %granted, ptr %capacity_field
  br i1 %short, label %fail, label %advise
fail:
  call void @lw_fail(ptr %worker, ptr @lw_no_memory)
  ret ptr null
advise:
  br i1 %is_huge, label %huge, label %done
huge:
  call i32 @madvise(ptr %fresh, i64 %size, i32 14) ; MADV_HUGEPAGE, refused harmlessly where unknown
  br label %done
done:
  ret ptr %fresh
}

; A buffer that lasts until the next run. Fails the run and returns null if memory is short.
define ptr @lw_borrow(ptr %worker, i64 %bytes) #0 {
  %sane = call i64 @llvm.umin.i64(i64 %bytes, i64 4611686018427387904)
  %size = add i64 %sane, 64
  %link = call ptr @lw_aligned(i64 64, i64 %size)
  %short = icmp eq ptr %link, null
  br i1 %short, label %fail, label %keep
fail:
  call void @lw_fail(ptr %worker, ptr @lw_no_memory)
  ret ptr null
keep:
  %pool = call ptr @lw_pool_of(ptr %worker)
  %list = getelementptr %Pool, ptr %pool, i32 0, i32 4
  %rest = atomicrmw xchg ptr %list, ptr %link monotonic
  store ptr %rest, ptr %link
  %buffer = getelementptr i8, ptr %link, i64 64
  ret ptr %buffer
}

define internal void @lw_give_back(ptr %pool) #0 {
entry:
  %list = getelementptr %Pool, ptr %pool, i32 0, i32 4
  br label %look
look:
  %link = load ptr, ptr %list
  %is_last = icmp eq ptr %link, null
  br i1 %is_last, label %done, label %release
release:
  %rest = load ptr, ptr %link
  store ptr %rest, ptr %list
  call void @free(ptr %link)
  br label %look
done:
  ret void
}

; One turn of a wait. Now and then it gives the core away, in case the awaited thread needs it.
define internal void @lw_relax(i64 %turn) #0 {
  %phase = and i64 %turn, 255
  %is_due = icmp eq i64 %phase, 255
  br i1 %is_due, label %yield, label %pause
yield:
  call i32 @sched_yield()
  ret void
pause:
  $pause
  ret void
}

define internal void @lw_announce(ptr %pool, i64 %epoch) #0 {
  %epoch_field = getelementptr %Pool, ptr %pool, i32 0, i32 5
  store atomic i64 %epoch, ptr %epoch_field seq_cst, align 8
  %sleepers_field = getelementptr %Pool, ptr %pool, i32 0, i32 10
  %sleepers = load atomic i64, ptr %sleepers_field seq_cst, align 8
  %any = icmp ne i64 %sleepers, 0
  br i1 %any, label %wake, label %done
wake:
  %mutex = getelementptr %Pool, ptr %pool, i32 0, i32 14
  %cond = getelementptr %Pool, ptr %pool, i32 0, i32 15
  call i32 @pthread_mutex_lock(ptr %mutex)
  call i32 @pthread_cond_broadcast(ptr %cond)
  call i32 @pthread_mutex_unlock(ptr %mutex)
  br label %done
done:
  ret void
}

; Spins for about a millisecond, then sleeps, until the epoch is no longer %seen.
define internal i64 @lw_await(ptr %pool, i64 %seen) #0 {
entry:
  %epoch_field = getelementptr %Pool, ptr %pool, i32 0, i32 5
  %sleepers = getelementptr %Pool, ptr %pool, i32 0, i32 10
  %mutex = getelementptr %Pool, ptr %pool, i32 0, i32 14
  %cond = getelementptr %Pool, ptr %pool, i32 0, i32 15
  br label %poll
poll:
  %turn = phi i64 [0, %entry], [%next, %spin]
  %epoch = load atomic i64, ptr %epoch_field acquire, align 8
  %changed = icmp ne i64 %epoch, %seen
  br i1 %changed, label %awake, label %spin
awake:
  ret i64 %epoch
spin:
  call void @lw_relax(i64 %turn)
  %next = add i64 %turn, 1
  %patient = icmp ult i64 %next, 32768
  br i1 %patient, label %poll, label %doze
doze:
  call i32 @pthread_mutex_lock(ptr %mutex)
  atomicrmw add ptr %sleepers, i64 1 seq_cst
  br label %check
check:
  %latest = load atomic i64, ptr %epoch_field seq_cst, align 8
  %same = icmp eq i64 %latest, %seen
  br i1 %same, label %sleep, label %woken
sleep:
  call i32 @pthread_cond_wait(ptr %cond, ptr %mutex)
  br label %check
woken:
  atomicrmw sub ptr %sleepers, i64 1 seq_cst
  call i32 @pthread_mutex_unlock(ptr %mutex)
  ret i64 %latest
}

define internal ptr @lw_serve(ptr %worker) #0 {
entry:
  %pool = call ptr @lw_pool_of(ptr %worker)
  %inside = getelementptr %Worker, ptr %worker, i32 0, i32 6
  store i64 1, ptr %inside
  br label %wait
wait:
  %seen = phi i64 [0, %entry], [%epoch, %work]
  %epoch = call i64 @lw_await(ptr %pool, i64 %seen)
  %stop = icmp eq i64 %epoch, -1
  br i1 %stop, label %done, label %work
work:
  call void @lw_work(ptr %worker)
  br label %wait
done:
  ret ptr null
}

; Starts the threads, or as many as the system allows, and returns how many run.
define internal i64 @lw_start(ptr %pool) #0 {
entry:
  %wanted_field = getelementptr %Pool, ptr %pool, i32 0, i32 1
  %wanted = load i64, ptr %wanted_field
  br label %each
each:
  %running = phi i64 [1, %entry], [%next, %create]
  %more = icmp ult i64 %running, %wanted
  br i1 %more, label %create, label %done
create:
  %worker = call ptr @lw_worker_at(ptr %pool, i64 %running)
  %thread = getelementptr %Worker, ptr %worker, i32 0, i32 5
  %status = call i32 @pthread_create(ptr %thread, ptr null, ptr @lw_serve, ptr %worker)
  %next = add i64 %running, 1
  %ok = icmp eq i32 %status, 0
  br i1 %ok, label %each, label %done
done:
  %running_field = getelementptr %Pool, ptr %pool, i32 0, i32 2
  store i64 %running, ptr %running_field
  ret i64 %running
}

; Runs units from %owner's range, a quarter of what is left at a time. Returns how many it ran.
define internal i64 @lw_drain(ptr %worker, ptr %owner) #0 {
entry:
  %pool = call ptr @lw_pool_of(ptr %worker)
  %is_own = icmp eq ptr %worker, %owner
  br label %look
look:
  %ran = phi i64 [0, %entry], [%ran, %claim], [%ran_more, %run]
  %range = load atomic i64, ptr %owner monotonic, align 8
  %next = and i64 %range, 4294967295
  %end = lshr i64 %range, 32
  %left = sub i64 %end, %next
  %empty = icmp eq i64 %left, 0
  br i1 %empty, label %done, label %claim
claim:
  %padded = add i64 %left, 3
  %count = lshr i64 %padded, 2
  %from_front = add i64 %range, %count
  %shifted = shl i64 %count, 32
  %from_back = sub i64 %range, %shifted
  %rest = select i1 %is_own, i64 %from_front, i64 %from_back
  %exchange = cmpxchg ptr %owner, i64 %range, i64 %rest acquire monotonic
  %claimed = extractvalue { i64, i1 } %exchange, 1
  br i1 %claimed, label %run, label %look
run:
  %back = sub i64 %end, %count
  %first_unit = select i1 %is_own, i64 %next, i64 %back
  %task_field = getelementptr %Pool, ptr %pool, i32 0, i32 6
  %task = load ptr, ptr %task_field
  %closure_field = getelementptr %Pool, ptr %pool, i32 0, i32 7
  %closure = load ptr, ptr %closure_field
  %total_field = getelementptr %Pool, ptr %pool, i32 0, i32 8
  %total = load i64, ptr %total_field
  %grain_field = getelementptr %Pool, ptr %pool, i32 0, i32 9
  %grain = load i64, ptr %grain_field
  %first = mul i64 %first_unit, %grain
  %length = mul i64 %count, %grain
  %beyond = add i64 %first, %length
  %last = call i64 @llvm.umin.i64(i64 %beyond, i64 %total)
  call void %task(ptr %worker, ptr %closure, i64 %first, i64 %last)
  %ran_more = add i64 %ran, %count
  br label %look
done:
  ret i64 %ran
}

define internal void @lw_work(ptr %worker) #0 {
entry:
  %pool = call ptr @lw_pool_of(ptr %worker)
  %running_field = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %running = load i64, ptr %running_field
  %position_field = getelementptr %Worker, ptr %worker, i32 0, i32 3
  %position = load i64, ptr %position_field
  br label %each
each:
  %distance = phi i64 [0, %entry], [%further, %each]
  %ran = phi i64 [0, %entry], [%total, %each]
  %sum = add i64 %position, %distance
  %other = urem i64 %sum, %running
  %owner = call ptr @lw_worker_at(ptr %pool, i64 %other)
  %count = call i64 @lw_drain(ptr %worker, ptr %owner)
  %total = add i64 %ran, %count
  %further = add i64 %distance, 1
  %more = icmp ult i64 %further, %running
  br i1 %more, label %each, label %done
done:
  %pending = getelementptr %Pool, ptr %pool, i32 0, i32 12
  atomicrmw sub ptr %pending, i64 %total release
  ret void
}

; Calls task(worker, closure, begin, end) on ranges that cover 0 to %total, none shorter than %least but the last.
define void @lw_parallel(ptr %worker, ptr %task, ptr %closure, i64 %total, i64 %least) #0 {
entry:
  %pool = call ptr @lw_pool_of(ptr %worker)
  %inside_field = getelementptr %Worker, ptr %worker, i32 0, i32 6
  %inside = load i64, ptr %inside_field
  %is_nested = icmp ne i64 %inside, 0
  %half = lshr i64 %total, 1
  %is_small = icmp ult i64 %half, %least
  %is_serial = or i1 %is_nested, %is_small
  br i1 %is_serial, label %serial, label %staff
serial:
  %is_empty = icmp eq i64 %total, 0
  br i1 %is_empty, label %done, label %alone
alone:
  call void %task(ptr %worker, ptr %closure, i64 0, i64 %total)
  br label %done
staff:
  %running_field = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %known = load i64, ptr %running_field
  %is_first = icmp eq i64 %known, 0
  br i1 %is_first, label %start, label %staffed
start:
  %started = call i64 @lw_start(ptr %pool)
  br label %staffed
staffed:
  %running = phi i64 [%known, %staff], [%started, %start]
  %is_alone = icmp eq i64 %running, 1
  br i1 %is_alone, label %alone, label %post
post:
  ; A range holds two 32-bit counts of units.
  %coarse = lshr i64 %total, 30
  %coarser = add i64 %coarse, 1
  %grain = call i64 @llvm.umax.i64(i64 %least, i64 %coarser)
  %last = sub i64 %total, 1
  %last_unit = udiv i64 %last, %grain
  %units = add i64 %last_unit, 1
  %task_field = getelementptr %Pool, ptr %pool, i32 0, i32 6
  store ptr %task, ptr %task_field
  %closure_field = getelementptr %Pool, ptr %pool, i32 0, i32 7
  store ptr %closure, ptr %closure_field
  %total_field = getelementptr %Pool, ptr %pool, i32 0, i32 8
  store i64 %total, ptr %total_field
  %grain_field = getelementptr %Pool, ptr %pool, i32 0, i32 9
  store i64 %grain, ptr %grain_field
  %pending = getelementptr %Pool, ptr %pool, i32 0, i32 12
  store atomic i64 %units, ptr %pending monotonic, align 8
  br label %deal
deal:
  %position = phi i64 [0, %post], [%following, %deal]
  %next = phi i64 [0, %post], [%end, %deal]
  %following = add i64 %position, 1
  %scaled = mul i64 %following, %units
  %end = udiv i64 %scaled, %running
  %high = shl i64 %end, 32
  %range = or i64 %high, %next
  %owner = call ptr @lw_worker_at(ptr %pool, i64 %position)
  store atomic i64 %range, ptr %owner release, align 8
  %more = icmp ult i64 %following, %running
  br i1 %more, label %deal, label %work
work:
  %epoch_field = getelementptr %Pool, ptr %pool, i32 0, i32 5
  %previous = load atomic i64, ptr %epoch_field monotonic, align 8
  %epoch = add i64 %previous, 1
  call void @lw_announce(ptr %pool, i64 %epoch)
  store i64 1, ptr %inside_field
  call void @lw_work(ptr %worker)
  store i64 0, ptr %inside_field
  br label %join
join:
  %turn = phi i64 [0, %work], [%later, %spin]
  %unfinished = load atomic i64, ptr %pending acquire, align 8
  %is_done = icmp eq i64 %unfinished, 0
  br i1 %is_done, label %done, label %spin
spin:
  call void @lw_relax(i64 %turn)
  %later = add i64 %turn, 1
  br label %join
done:
  ret void
}
