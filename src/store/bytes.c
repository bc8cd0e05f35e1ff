#include "store/bytes.h"

#include <stdlib.h>

bool belay__builder_reserve(belay__builder *builder, size_t more)
{
    if (more <= builder->room - builder->size)
        return true;
    size_t room = builder->size + more + builder->room / 2 + 256;
    unsigned char *data = realloc(builder->data, room);
    if (!data)
        return false;
    builder->data = data;
    builder->room = room;
    return true;
}

bool belay__builder_add(belay__builder *builder, const void *data, size_t size)
{
    if (!belay__builder_reserve(builder, size))
        return false;
    if (size)
        memcpy(builder->data + builder->size, data, size);
    builder->size += size;
    return true;
}

void belay__builder_clear(belay__builder *builder, size_t keep_bytes)
{
    builder->size = 0;
    if (builder->room <= keep_bytes)
        return;
    free(builder->data);
    *builder = (belay__builder){0};
}

static uint64_t rotate(uint64_t word, unsigned bits)
{
    return word << bits | word >> (64 - bits);
}

BELAY__INLINE void mix(uint64_t v[static 4])
{
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate(v[1], 13) ^ v[0];
    v[3] = rotate(v[3], 16) ^ v[2];
    v[0] = rotate(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate(v[1], 17) ^ v[2];
    v[3] = rotate(v[3], 21) ^ v[0];
    v[2] = rotate(v[2], 32);
}

BELAY__INLINE void absorb(uint64_t v[static 4], uint64_t word)
{
    v[3] ^= word;
    mix(v);
    v[0] ^= word;
}

uint64_t belay__siphash(const uint64_t key[static 2], belay__slice input)
{
    uint64_t v[4] = {key[0] ^ UINT64_C(0x736f6d6570736575), key[1] ^ UINT64_C(0x646f72616e646f6d),
                     key[0] ^ UINT64_C(0x6c7967656e657261), key[1] ^ UINT64_C(0x7465646279746573)};
    uint64_t last = (uint64_t)input.size << 56;
    while (input.size >= 8)
        absorb(v, belay__take_number(&input, 8));
    for (size_t i = 0; i < input.size; i++)
        last |= (uint64_t)input.data[i] << 8 * i;
    absorb(v, last);
    v[2] ^= 0xff;
    for (int round = 0; round < 3; round++)
        mix(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}
