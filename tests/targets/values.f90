! Fortran's arrays, strings and modules, in a program that sleeps with all of them live.
module model
  implicit none
  type particle
    integer :: id
    real(8) :: position(3)
    real, allocatable :: history(:)
  end type
  integer :: iteration = 7
  integer, parameter :: most = 99
  real(8), allocatable, target :: field(:, :)
  real(8), allocatable :: unused(:)
  real(8), pointer :: column(:), row(:)
  type(particle) :: particles(2)
  complex :: wave = (1.0, -2.0)
  logical :: converged = .true.
contains
  subroutine relax(n, explicit, assumed, title)
    integer, intent(in) :: n
    integer, intent(inout) :: explicit(0:n - 1)
    real(8), intent(inout) :: assumed(:, :)
    character(len=*), intent(in) :: title
    character(len=5), volatile :: fixed
    integer :: shared_count
    common /block/ shared_count
    fixed = 'abc'
    shared_count = 31
    print '(a)', 'ready'
    flush (6)
    call sleep(3600)
    print *, n, explicit, assumed, title, fixed
  end subroutine
end module

program values
  use model
  use iso_c_binding
  implicit none
  interface
    subroutine prctl(option, value) bind(c)
      import
      integer(c_int), value :: option
      integer(c_long), value :: value
    end subroutine
  end interface
  integer :: counts(3) = [10, 20, 30], i, j
  call prctl(int(z'59616d61'), -1_c_long)
  allocate (field(-1:0, 2:4))
  field = reshape([((10 * i + j, i=1, 2), j=1, 3)], [2, 3])
  column => field(:, 3)
  row => field(0, 4:2:-1)
  particles(2) = particle(5, [1d0, 2d0, 3d0], [0.5, 0.25])
  call relax(3 + command_argument_count(), counts, field, 'heat')
end program
