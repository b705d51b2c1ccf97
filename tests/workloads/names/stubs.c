/* Calls through each kind of PLT. It needs no C library, so it builds for any machine. */
void first_target(void);
void second_target(void);
void address_taken(void);

void (*volatile pointer)(void);

#ifdef __i386__
void pick(void); /* its linkers refuse, or rename, a hidden indirect function */
#else
static void chosen(void)
{
}

__attribute__((used)) static void (*choose(void))(void)
{
    return pointer ? pointer : chosen; /* if it were constant, the compiler would call it directly */
}

__attribute__((visibility("hidden"), ifunc("choose"))) void pick(void);
#endif

void caller(void)
{
    first_target();
    second_target();
    address_taken();
    pick();
    pointer = address_taken;
}
