// Kernels for nvcc to compile, so that the interpreter meets PTX that dlc did not write.

extern "C" __global__ void sum_rows(const float *x, float *sums, int length) {
  __shared__ float partial[4];
  float sum = 0;
  for (int i = threadIdx.x; i < length; i += blockDim.x)
    sum += x[blockIdx.x * length + i];
  for (int distance = 16; distance > 0; distance /= 2)
    sum += __shfl_down_sync(~0U, sum, distance);
  if (threadIdx.x % 32 == 0)
    partial[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0)
    sums[blockIdx.x] = partial[0] + partial[1] + partial[2] + partial[3];
}

// Lanes leave the loop at different times.
extern "C" __global__ void collatz(const int *starts, int *steps, int count) {
  int i = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  if (i >= count)
    return;
  int taken = 0;
  for (long long n = starts[i]; n != 1; ++taken)
    n = n % 2 ? 3 * n + 1 : n / 2;
  steps[i] = taken;
}

extern "C" __global__ void convert(const float *x, int *results, int) {
  float value = x[threadIdx.x];
  int *mine = results + 6 * threadIdx.x;
  mine[0] = __float2int_rn(value);
  mine[1] = __float2int_rd(value);
  mine[2] = static_cast<signed char>(mine[0]) / 3;
  mine[3] = __byte_perm(mine[0], mine[1], 0x0415);
  mine[4] = __mulhi(mine[0], 1234567890);
  mine[5] = __funnelshift_l(mine[0], mine[1], 7);
}
