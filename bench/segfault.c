/* The program that the baseline of isolated-crash spawns. */
int main(void)
{
    static int *volatile nowhere;
    *nowhere = 1;
    return 0;
}
