/* For i386, on a machine that has no 32-bit C library. */
enum { EXIT = 1, READ = 3, WRITE = 4, PRCTL = 172, SET_PTRACER = 0x59616d61 };

static long system_call(long number, long first, long second, long third)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "d"(third)
			 : "memory");
	return number;
}

static void wait_for_input(int answer)
{
	system_call(PRCTL, SET_PTRACER, -1, 0);
	system_call(WRITE, 1, (long)"ready\n", 6);
	system_call(READ, 0, (long)&answer, 1);
}

void begin(void) __asm__("_start");

void begin(void)
{
	wait_for_input(42);
	system_call(EXIT, 0, 0, 0);
}
