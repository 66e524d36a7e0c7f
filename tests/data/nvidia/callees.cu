// Inlined calls inside functions that share their kernel's line sequence.
__device__ __forceinline__ int fetch(const volatile int *p, int i) { return p[i] * 3; }

__device__ __noinline__ int first(const volatile int *p, int i)
{
    int a = p[i];
    return fetch(p, a) + 1;
}

__device__ __noinline__ int second(const volatile int *p, int i)
{
    int b = fetch(p, i);
    int c = p[b];
    return b + fetch(p, c);
}

extern "C" __global__ void callees(const volatile int *p, int *out)
{
    int x = first(p, threadIdx.x);
    x = fetch(p, x);
    out[0] = second(p, x);
}
