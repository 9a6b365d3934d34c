/* Hashes for tables. Equal hashes never stand in for equal keys. */
#pragma once

#include "base/compiler.h"

uint64_t hash_bytes(const void *bytes, size_t size);
uint64_t hash_text(const char *text);

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    uint64_t mixed = (first ^ (second * 0xd6e8feb86659fd93)) * 0x9e3779b97f4a7c15;
    return (mixed ^ (mixed >> 32)) * 0x9e3779b97f4a7c15 >> 20;
}

static inline uint64_t hash_number(uint64_t number)
{
    return hash_pair(number, 0);
}
