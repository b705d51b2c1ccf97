/* demo SECONDS: quickstart's load, so that an idle machine has something to show: own code, libc and the kernel. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

static uint32_t numbers[1 << 15];
static const size_t count = sizeof(numbers) / sizeof(numbers[0]);
static volatile size_t primes;

__attribute__((noinline)) static void draw_numbers(void)
{
    if (getrandom(numbers, sizeof(numbers), 0) < 0)
        abort();
}

static int compare_numbers(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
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
        qsort(numbers, count, sizeof(numbers[0]), compare_numbers);
        count_primes();
    }
    return 0;
}
