/* Stands in for an MPI program and, built with -DLIBRARY, for an MPI whose abort is a SIGKILL. */
#include <signal.h>

int PMPI_Abort(int communicator, int code);

#ifdef LIBRARY

int PMPI_Abort(int communicator, int code)
{
	return raise(SIGKILL) + communicator + code;
}

#else

int main(void)
{
	return PMPI_Abort(0, 7);
}

#endif
