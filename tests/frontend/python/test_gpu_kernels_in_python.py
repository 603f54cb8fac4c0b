"""`loopweave.gpu`, on the CPU's lanes and through the driver."""

import subprocess

import numpy as np
import pytest

from loopweave import LoopweaveError, gpu

TILE, BLOCK = 32, 128


def transpose(x, y):
    tile = gpu.shared((TILE, TILE + 1), x.dtype)
    top, left, lane = gpu.block_id.y * TILE, gpu.block_id.x * TILE, gpu.thread_id.x
    for row in range(gpu.thread_id.y, TILE, gpu.block_dim.y):
        if top + row < x.shape[0] and left + lane < x.shape[1]:
            tile[row, lane] = x[top + row, left + lane]
    gpu.barrier()
    for row in range(gpu.thread_id.y, TILE, gpu.block_dim.y):
        if left + row < y.shape[0] and top + lane < y.shape[1]:
            y[left + row, top + lane] = tile[lane, row]


def total(x, out):
    partials, t = gpu.shared(gpu.block_dim.x, np.float32), gpu.thread_id.x
    own = 0.0
    for i in range(gpu.global_id.x, len(x), gpu.grid_dim.x * gpu.block_dim.x):
        own += x[i]
    partials[t] = own
    gpu.barrier()
    stride = gpu.block_dim.x // 2
    while stride > 0:
        if t < stride:
            partials[t] += partials[t + stride]
        gpu.barrier()
        stride //= 2
    if t == 0:
        gpu.atomic_add(out, 0, partials[0])


def warp_scan(value):
    for distance in (1, 2, 4, 8, 16):
        before = gpu.shuffle_up(value, distance)
        if gpu.lane_id >= distance:
            value += before
    return value


def scan_rows(x, y):
    totals, row, t = gpu.shared(32, x.dtype), gpu.block_id.x, gpu.thread_id.x
    value = warp_scan(x[row, t] if t < x.shape[1] else 0)
    if gpu.lane_id == 31:
        totals[gpu.warp_id] = value
    gpu.barrier()
    for warp in range(gpu.warp_id):
        value += totals[warp]
    if t < x.shape[1]:
        y[row, t] = value


def collectives(x, out, extremes):
    t = gpu.thread_id.x
    own = gpu.local(2, np.int64)
    own[t % 2], own[1 - t % 2] = x[t], 0
    out[0, t], out[1, t], out[2, t] = gpu.warp_sum(own.sum()), gpu.block_max(x[t]), gpu.ballot(x[t] > 5)
    out[3, t], out[4, t] = gpu.warp_any(x[t] == 3), gpu.warp_all(x[t] < 100)
    out[5, t], out[6, t], out[7, t] = gpu.shuffle(x[t], 3), gpu.shuffle_xor(x[t], 1), gpu.shuffle_down(x[t], 2)
    gpu.atomic_max(extremes, 0, x[t])
    gpu.atomic_min(extremes, -1, x[t])


MATRIX = np.arange(70 * 45, dtype=np.float32).reshape(70, 45)
ROWS = np.arange(300, dtype=np.int32).reshape(3, 100) % 17
LAUNCHES = {
    transpose: ((2, 3), (32, 8), MATRIX, MATRIX.T),
    total: (3, BLOCK, MATRIX.ravel() % 8, (MATRIX % 8).sum(keepdims=True)[0]),
    scan_rows: (3, BLOCK, ROWS, ROWS.cumsum(axis=1, dtype=np.int32)),
}


@pytest.fixture(params=["simt", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    return request.param


@pytest.mark.parametrize("function", LAUNCHES)
@pytest.mark.sampled(2)
def test_results(function, device):
    grid, block, given, expected = LAUNCHES[function]
    gpu.kernel(function, target=device)[grid, block](given, found := np.zeros(expected.shape, expected.dtype))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("function", LAUNCHES)
@pytest.mark.sampled(1)
def test_ptxas_accepts_them(function, ptxas, tmp_path):
    grid, block, given, expected = LAUNCHES[function]
    text = gpu.kernel(function, target="cuda", gpu="sm_80")[grid, block].emit("ptx", given, expected.copy())
    (tmp_path / "kernel.ptx").write_text(text)
    subprocess.run([ptxas, "-arch=sm_80", "kernel.ptx"], cwd=tmp_path, check=True)


@pytest.mark.long
def test_shuffles_votes_and_reductions(device):
    x, out, extremes = np.arange(64) * 5 % 67, np.zeros((8, 64), np.int64), np.array([0, 99])
    gpu.kernel(collectives, target=device)[1, 64](x, out, extremes)
    warps, lanes = x.reshape(2, 32), np.arange(32)
    wide = [warps.sum(1), [x.max()] * 2, ((warps > 5) << lanes).sum(1), (warps == 3).any(1), [1, 1], warps[:, 3]]
    moved = [warps[:, lanes ^ 1], warps[:, np.where(lanes < 30, lanes + 2, lanes)]]
    np.testing.assert_array_equal(out, [*(np.repeat(row, 32) for row in wide), *(rows.ravel() for rows in moved)])
    assert extremes.tolist() == [x.max(), x.min()]


@pytest.mark.long
def test_the_target_is_the_gpu_if_there_is_one(cuda):
    assert gpu.kernel(total).target == "cuda"


def test_a_barrier_under_divergence_is_refused_at_its_line():
    @gpu.kernel(target="simt")
    def early(x):
        if gpu.thread_id.x >= len(x):
            return
        gpu.barrier()

    line = early.python_function.__code__.co_firstlineno + 4
    with pytest.raises(LoopweaveError, match=rf"{__file__}:{line}:9: error: .*barrier.* varies within the block"):
        early[1, 64](np.zeros(40))


@gpu.unmasked
def clear_row(x, row):
    x[row, gpu.lane_id] = 0
    return gpu.lane_id + 1


def drop_bad_rows(x, finders):
    row = gpu.block_id.x
    if np.isnan(x[row, gpu.thread_id.x]):
        finders[row] = clear_row(x, row)


def test_an_unmasked_helper_runs_on_the_whole_warp():
    x, finders = np.ones((3, 32), np.float32), np.zeros(3, np.int64)
    x[1, 7] = np.nan
    gpu.kernel(drop_bad_rows, target="simt")[3, 32](x, finders)
    assert x.sum(axis=1).tolist() == [32, 0, 32] and finders.tolist() == [0, 8, 0]
    with pytest.raises(LoopweaveError, match="cannot lift the mask"):
        gpu.kernel(drop_bad_rows, target="cuda")[3, 32].emit("ptx", x, finders)


@pytest.mark.long
def test_a_subscript_out_of_range_names_its_line(device):
    def double(x):
        x[gpu.global_id.x] *= 2

    with pytest.raises(IndexError, match=f":{double.__code__.co_firstlineno + 1}: "):
        gpu.kernel(double, target=device)[2, 32](np.ones(50))


@pytest.mark.parametrize("sizes", [3, (1, 2048), (1, (32, 32, 2)), (-1, 32), (1, 0), (1.5, 32), (1, ())])
def test_bad_launches(sizes):
    with pytest.raises(LoopweaveError):
        gpu.kernel(total, target="simt")[sizes]
