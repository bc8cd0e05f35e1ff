/* The program that the baseline of isolated-crash spawns. */
int main(void)
{
    static int *volatile nowhere;
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference): it is meant to crash */
    return 0;
}
