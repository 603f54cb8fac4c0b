"""Image pipelines."""

import math

import numpy as np

from python_kernels import case, floats, integers

SOBEL = np.array([[1, 0, -1], [2, 0, -2], [1, 0, -1]], np.float32)
NEIGHBOURS = [(-1, 0), (1, 0), (0, -1), (0, 1)]
WEIGHTS = (0.299, 0.587, 0.114)


def clamp(value, low, high):
    if value < low:
        return low
    elif value > high:
        return high
    return value


@case(lambda n: [integers(256, n, n + 1, 3, dtype="u1")])
def edges(image):
    h, w, _ = image.shape
    grey, out = np.empty((h, w), np.float32), np.zeros((h, w), np.uint8)
    for y in range(h):
        for x in range(w):
            grey[y, x] = sum(WEIGHTS[c] * image[y, x, c] for c in range(3))
    for y in range(1, h - 1):
        for x in range(1, w - 1):
            gx = gy = 0.0
            for i in range(3):
                for j in range(3):
                    gx += SOBEL[i, j] * grey[y + i - 1, x + j - 1]
                    gy += SOBEL.T[i, j] * grey[y + i - 1, x + j - 1]
            out[y, x] = min(255, int(math.hypot(gx, gy)))
    return out


@case(lambda n: [floats(n, n + 2, dtype="f4"), 1.1])
def gaussian(image, sigma):
    radius, (h, w) = int(3 * sigma + 0.5), image.shape
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2).astype(np.float32)
    taps /= taps.sum()
    across, out = np.empty_like(image), np.zeros_like(image)
    for y in range(h):
        for x in range(w):
            total = 0
            for d in range(-radius, radius + 1):
                total += taps[d + radius] * image[y, clamp(x + d, 0, w - 1)]
            across[y, x] = total
    for y in range(radius, h - radius):
        for x in range(w):
            for d, tap in enumerate(taps):
                out[y, x] += tap * across[y + d - radius, x]
    return out


@case(lambda n: [floats(n, n + 2), 2, 0.3])
def bilateral(image, radius, sigma):
    h, w = image.shape
    out = np.empty_like(image)
    for y in range(h):
        for x in range(w):
            total = weight = 0.0
            for yy in range(max(0, y - radius), min(h, y + radius + 1)):
                for xx in range(max(0, x - radius), min(w, x + radius + 1)):
                    share = math.exp(-((image[yy, xx] - image[y, x]) ** 2) / (2 * sigma * sigma))
                    total += share * image[yy, xx]
                    weight += share
            out[y, x] = total / weight
    return out


@case(lambda n: [integers(256, n, n, dtype="u1")])
def median_and_equalise(image):
    out = image.copy()
    for y in range(1, image.shape[0] - 1):
        for x in range(1, image.shape[1] - 1):
            out[y, x] = np.sort(image[y - 1 : y + 2, x - 1 : x + 2].flatten())[4]
    counts = np.zeros(256, dtype=int)
    for value in out.flat:
        counts[value] += 1
    table = (np.cumsum(counts) * 255 // out.size).astype(np.uint8)
    return table[out]


@case(lambda n: [floats(n, n + 1, dtype="f4"), 2 * n + 1, n - 2])
def resize(image, height, width):
    h, w = image.shape
    out = np.empty((height, width), image.dtype)
    for i in range(height):
        for j in range(width):
            y, x = i * (h - 1) / (height - 1), j * (w - 1) / (width - 1)
            top, left = int(y), math.floor(x)
            bottom, right, down, along = min(top + 1, h - 1), min(left + 1, w - 1), y - top, x - left
            upper = image[top, left] * (1 - along) + image[top, right] * along
            out[i, j] = upper * (1 - down) + (image[bottom, left] * (1 - along) + image[bottom, right] * along) * down
    return out


@case(lambda n: [integers(256, n, n + 3, dtype="u1")])
def box_sums(image):
    h, w = image.shape
    table = np.zeros((h + 1, w + 1), np.int64)
    for y in range(h):
        running = 0
        for x in range(w):
            running += int(image[y, x])
            table[y + 1, x + 1] = table[y, x + 1] + running
    return np.clip((table[3:, 3:] - table[:-3, 3:] - table[3:, :-3] + table[:-3, :-3]) // 9, 0, 255)[::2, ::2]


@case(lambda n: [floats(n, n + 1) > 0.45])
def label_regions(mask):
    h, w = mask.shape
    labels, stack, count = np.zeros((h, w), np.int32), np.empty((h * w, 2), np.int64), 0
    for start in range(h * w):
        y, x = divmod(start, w)
        if not mask[y, x] or labels[y, x]:
            continue
        count += 1
        labels[y, x], stack[0], top = count, (y, x), 1
        while top:
            top -= 1
            y, x = stack[top]
            for dy, dx in NEIGHBOURS:
                if 0 <= y + dy < h and 0 <= x + dx < w and mask[y + dy, x + dx] and labels[y + dy, x + dx] == 0:
                    labels[y + dy, x + dx] = count
                    stack[top, 0], stack[top, 1] = y + dy, x + dx
                    top += 1
    return labels, count


@case(lambda n: [np.zeros((n, n + 1), np.uint8), 20])
def julia(out, most):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            z = complex(3 * j / out.shape[1] - 1.5, 2 * i / out.shape[0] - 1)
            for count in range(most):  # noqa: B007  The last one is wanted.
                if z.real * z.real + z.imag * z.imag > 4:
                    break
                z = z * z + (-0.8 + 0.156j)
            out[i, j] = count
