#include "timers/entry.h"

#include <malloc.h>
#include <stdlib.h>

#include "base/memory.h"

static size_t small_size(size_t key_size, size_t value_size)
{
    return sizeof(struct entry) + key_size + value_size;
}

static bool is_small(size_t key_size, size_t value_size)
{
    return key_size < ENTRY_LARGE && small_size(key_size, value_size) <= SLAB_MAX_BLOCK_BYTES;
}

/* large is the entry's old block, or NULL. */
static struct large_entry *allocate_large(struct entries *entries, struct entry *entry,
                                          struct large_entry *large, size_t key_size,
                                          size_t value_capacity)
{
    entries->large_bytes -= malloc_usable_size(large);
    large = memory_resize(large, sizeof *large + key_size + value_capacity);
    entries->large_bytes += malloc_usable_size(large);
    large->key_size = (uint32_t)key_size;
    large->value_capacity = (uint32_t)value_capacity;
    memcpy(entry->bytes, &large, sizeof large);
    return large;
}

uint32_t entry_create(struct entries *entries, unsigned home, struct bytes key, struct bytes start,
                      size_t value_size)
{
    bool small = is_small(key.size, value_size);
    uint32_t handle = slab_allocate(&entries->slab, small ? small_size(key.size, value_size)
                                                          : small_size(0, sizeof(void *)));
    struct entry *entry = entry_at(entries, handle);
    char *bytes = entry->bytes;
    if (small) {
        *entry = (struct entry){.home = home, .key_size = key.size, .value_size = value_size};
    } else {
        *entry = (struct entry){.home = home, .key_size = ENTRY_LARGE};
        struct large_entry *large = allocate_large(entries, entry, NULL, key.size, value_size);
        large->value_size = (uint32_t)value_size;
        bytes = large->bytes;
    }
    if (key.size > 0)
        memcpy(bytes, key.data, key.size);
    if (start.size > 0)
        memcpy(bytes + key.size, start.data, start.size < value_size ? start.size : value_size);
    return handle;
}

void entry_destroy(struct entries *entries, uint32_t handle)
{
    const struct entry *entry = entry_at(entries, handle);
    if (entry_is_large(entry)) {
        entries->large_bytes -= malloc_usable_size(entry_large(entry));
        free(entry_large(entry));
    }
    slab_free(&entries->slab, handle);
}

bool entry_resize(struct entries *entries, uint32_t handle, size_t value_size)
{
    struct entry *entry = entry_at(entries, handle);
    if (!entry_is_large(entry)) {
        if (!slab_fits(&entries->slab, handle, small_size(entry->key_size, value_size)))
            return false;
        entry->value_size = value_size;
        return true;
    }
    struct large_entry *large = entry_large(entry);
    if (value_size < large->value_size)
        return false;
    if (value_size > large->value_capacity) {
        size_t roomy = large->value_size + large->value_size / 4;
        large = allocate_large(entries, entry, large, large->key_size,
                               value_size > roomy ? value_size : roomy);
    }
    large->value_size = (uint32_t)value_size;
    return true;
}
