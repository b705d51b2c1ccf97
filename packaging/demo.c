/* demo SECONDS: quickstart's load, so that an idle machine has something to show: calls, inlines and the kernel. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static uint32_t numbers[1 << 15];
static const size_t count = sizeof(numbers) / sizeof(numbers[0]);
static volatile size_t primes;

__attribute__((noinline)) static void draw_numbers(void)
{
    /* glibc's getrandom may stay in the vDSO, and this is to show kernel frames. */
    if (syscall(SYS_getrandom, numbers, sizeof(numbers), 0) < 0)
        abort();
}

static void insert_in_order(size_t at, size_t gap)
{
    uint32_t number = numbers[at];
    for (; at >= gap && numbers[at - gap] > number; at -= gap)
        numbers[at] = numbers[at - gap];
    numbers[at] = number;
}

__attribute__((noinline)) static void sort_numbers(void)
{
    for (size_t gap = count / 2 - 1; gap > 0; gap /= 2)
        for (size_t i = gap; i < count; i++)
            insert_in_order(i, gap);
}

static int is_prime(uint32_t number)
{
    for (uint32_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return 0;
    return number > 1;
}

__attribute__((noinline)) static void count_primes(void)
{
    for (size_t i = 0; i < count; i++)
        primes += is_prime(numbers[i] >> 14);
}

int main(int argc, char **argv)
{
    long seconds = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    while (clock() < seconds * CLOCKS_PER_SEC) {
        draw_numbers();
        sort_numbers();
        count_primes();
    }
    return 0;
}
