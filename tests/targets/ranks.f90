! Rank 1 never reaches the barrier. It is in a routine whose name only looks like MPI's.
program ranks
  use mpi_f08
  implicit none
  integer :: rank

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  if (rank == 0) then
    print '(a)', 'ready'
    flush (6)
  end if
  if (rank == 1) call mpi_exchange_halo()
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Finalize()
end program

subroutine mpi_exchange_halo()
  do
    call sleep(1)
  end do
end subroutine
