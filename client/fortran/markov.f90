! The stationary distribution of a random walk, by repeated products with a matrix that stays on
! the device.
!
!     gfortran clq.f90 markov.f90 $(pkg-config --libs clq-client)
program markov
   use clq
   implicit none
   integer, parameter :: n = 300, steps = 20
   real(c_double), pointer :: transition(:, :)
   real(c_double), allocatable, target :: p(:), next(:)
   real(c_double), allocatable :: weights(:, :)
   real(c_double) :: expected(n)
   real(c_double), target :: total
   type(c_ptr) :: conn, buffer, job
   type(clq_error) :: err
   type(clq_gemm_desc) :: gemm
   type(clq_reduce_desc) :: reduce
   type(clq_job_info) :: info
   integer :: i, j, step

   call check(clq_connect(conn=conn, err=err))
   call check(clq_buffer_create(conn, c_sizeof(total)*n*n, buffer, err))
   call c_f_pointer(clq_buffer_data(buffer), transition, [n, n])

   ! On a graph with symmetric weights, the walk visits each node in proportion to its weight.
   allocate (weights(n, n))
   do j = 1, n
      weights(:, j) = [(1 + mod(i*j, 7), i=1, n)]
   end do
   expected = sum(weights, 1)/sum(weights)
   transition = weights/spread(sum(weights, 1), 1, n)
   call clq_buffer_keep(buffer)

   allocate (p(n), next(n), source=0.0_c_double)
   p(1) = 1
   gemm = clq_gemm_desc(a=clq_view(transition, buffer), b=clq_view(p), out=clq_view(next))
   do step = 1, steps
      call check(clq_submit_gemm(conn, gemm, job=job, err=err))
      call finish(job)
      p(:) = next
   end do
   print '(a, i0)', 'bytes uploaded in the last step: ', info%uploaded_bytes

   reduce = clq_reduce_desc(x=clq_view(p), out=clq_view(total), kind=CLQ_REDUCE_SUM)
   call check(clq_submit_reduce(conn, reduce, job=job, err=err))
   call finish(job)
   print '(a, a)', 'device: ', clq_text(info%device)
   print '(a, f14.12)', 'total probability: ', total
   print '(a, es8.2)', 'largest error: ', maxval(abs(p - expected))
   call clq_disconnect(conn)

contains

   subroutine check(code)
      integer(c_int), intent(in) :: code

      if (code /= 0) error stop clq_text(err%message)
   end subroutine

   subroutine finish(job)
      type(c_ptr), intent(in) :: job

      call check(clq_job_wait(job, -1, err))
      call clq_get_job_info(job, info)
      call clq_job_destroy(job)
   end subroutine
end program
