! The same rows as omp_truth.c prints, for a team that rests inside a module procedure.
module solver
  use omp_lib
  use iso_c_binding
  implicit none
  interface
    integer(c_int) function gettid() bind(c)
      import
    end function
    integer(c_int) function pause() bind(c)
      import
    end function
  end interface
  integer(omp_lock_kind) :: guard
  integer :: reported = 0
contains
  subroutine relax()
    integer :: unused
    !$omp parallel num_threads(3) private(unused)
    call omp_set_num_threads(omp_get_thread_num() + 4)
    !$omp critical (output)
    print '(a, 5(1x, i0), a)', 'thread', gettid(), omp_get_thread_num(), omp_get_num_threads(), &
      omp_get_level(), omp_get_active_level(), ' relax:19'
    print '(a, i0, a, i0)', 'icv ', gettid(), ' nthreads-var ', omp_get_max_threads()
    reported = reported + 1
    if (reported == 3) print '(a)', 'ready'
    flush (6)
    !$omp end critical (output)
    if (omp_get_thread_num() == 1) then
      call omp_set_lock(guard)
      !$omp barrier
      unused = pause()
    else
      !$omp barrier
      if (omp_get_thread_num() == 2) call hold()
    end if
    !$omp end parallel
  end subroutine

  subroutine hold()
    call omp_set_lock(guard)
    call omp_unset_lock(guard)
  end subroutine
end module

program truth
  use solver
  call omp_init_lock(guard)
  call relax()
end program
