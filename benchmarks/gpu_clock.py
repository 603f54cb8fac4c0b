"""Times kernels on the GPU itself. PyTorch's profiler sees every launch of its process, whoever makes it."""


def kernel_times(call, runs=5):
    """The name and the least microseconds of each kernel and copy of one call, in order."""
    import torch

    traces = []
    for _ in range(runs):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            call()
        events = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
        traces.append(sorted(events, key=lambda event: event.time_range.start))
    # The profiler may lose events.
    whole = [trace for trace in traces if len(trace) == max(map(len, traces))]
    return [(same[0].name, min(event.time_range.elapsed_us() for event in same)) for same in zip(*whole)]
