// Recursion, and variables of many types, in registers, spilled, and in every kind of memory.
struct pair { int count; double weight; };
enum colour { red, green, blue };

__device__ __forceinline__ float blend(float left, unsigned char share)
{
    float mixed = left * share;
    return mixed + 1;
}

__device__ __noinline__ int descend(int level, pair carried, bool odd, short step)
{
    int trail[3] = {level, level + 1, level + 2};
    long long wide = (long long)level << 35;
    if (level <= 0)
        return blend(carried.weight, step);
    int below = descend(level - 1, carried, !odd, step);
    return below + trail[level % 3] + carried.count + step + (int)(wide >> 35);
}

extern "C" __global__ void kinds(int *out, pair given, colour tint)
{
    __shared__ int board[4];
    int *cell = board + (threadIdx.x & 3);
    bool large = out[1] > 2;
    signed char small = out[2];
    double ratio = given.weight / 3;
    *cell = tint;
    out[0] = descend(out[0], given, large, small) + *cell + (int)ratio;
}
