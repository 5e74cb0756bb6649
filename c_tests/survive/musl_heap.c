/* Gives musl what the tests use of glibc's allocator: the inner functions, and a count of the bytes in use. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <string.h>

/* musl's dlsym allocates nothing. */
#define CALL_MUSLS(type, name, parameters, arguments) \
    type(*function) parameters;                       \
    *(void **)&function = dlsym(RTLD_NEXT, name);     \
    type block = function arguments

static atomic_llong in_use;

long long heap_bytes(void) { return in_use; }

static void *counted(void *block) {
    in_use += (long long)malloc_usable_size(block);
    return block;
}

void *__libc_malloc(size_t size) {
    CALL_MUSLS(void *, "malloc", (size_t), (size));
    return counted(block);
}

void *__libc_memalign(size_t alignment, size_t size) {
    CALL_MUSLS(void *, "aligned_alloc", (size_t, size_t), (alignment, size));
    return counted(block);
}

void *__libc_realloc(void *old, size_t size) {
    long long old_size = (long long)malloc_usable_size(old);
    CALL_MUSLS(void *, "realloc", (void *, size_t), (old, size));
    if (block) in_use -= old_size;
    return counted(block);
}

/* musl's own would call the test's malloc. */
void *__libc_calloc(size_t count, size_t size) {
    void *block = __libc_malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

void __libc_free(void *block) {
    void (*function)(void *);
    *(void **)&function = dlsym(RTLD_NEXT, "free");
    in_use -= (long long)malloc_usable_size(block);
    function(block);
}

/* A test that stands in for the allocator has its own of these. */
__attribute__((weak)) void *malloc(size_t size) { return __libc_malloc(size); }
__attribute__((weak)) void *calloc(size_t count, size_t size) { return __libc_calloc(count, size); }
__attribute__((weak)) void *realloc(void *old, size_t size) { return __libc_realloc(old, size); }
__attribute__((weak)) void *aligned_alloc(size_t alignment, size_t size) { return __libc_memalign(alignment, size); }
__attribute__((weak)) void free(void *block) { __libc_free(block); }

__attribute__((weak)) int posix_memalign(void **out, size_t alignment, size_t size) {
    *out = __libc_memalign(alignment, size);
    return *out ? 0 : ENOMEM;
}
