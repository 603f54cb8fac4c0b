// The kernels of the .mlir files beside this one, line for line.

kernel void saxpy(global const float *restrict x, global float *restrict y, int n) {
  int i = get_global_id(0);
  if (i < n) y[i] = fma(0.5f, x[i], y[i]);
}

kernel void reduction(global const float *restrict x, global float *restrict sums, int n) {
  local float part[256];
  int i = get_global_id(0), t = get_local_id(0);
  part[t] = i < n ? x[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int level = 0; level < 8; level++) {
    int distance = 128 >> level;
    if (t < distance) part[t] += part[t + distance];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) sums[get_group_id(0)] = part[0];
}

kernel void product(global const float *restrict a, global const float *restrict b, global float *restrict c, int n) {
  local float left[16][16], right[16][16];
  int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; k++) sum = fma(left[y][k], right[k][x], sum);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

kernel void collatz(global const uint *restrict x, global int *restrict steps, int n) {
  int i = get_global_id(0);
  if (i < n) {
    int count = 0;
    for (uint v = x[i]; v > 1; count++) v = v & 1 ? 3 * v + 1 : v >> 1;
    steps[i] = count;
  }
}
