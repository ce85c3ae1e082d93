! A distributed product that knows nothing of clq. Each rank checks every element that it owns.
program distributed_product
   implicit none
   integer, parameter :: n = 600, block = 64
   integer, external :: numroc, indxl2g
   integer :: rank, ranks, grid, grid_rows, grid_columns, row, column, rows, columns, info, i, j
   integer :: layout(9), inner(n)
   integer, allocatable :: my_rows(:), my_columns(:)
   double precision, allocatable :: a(:, :), b(:, :), c(:, :)

   call blacs_pinfo(rank, ranks)
   call blacs_get(-1, 0, grid)
   call blacs_gridinit(grid, 'R', 1, ranks)
   call blacs_gridinfo(grid, grid_rows, grid_columns, row, column)
   rows = numroc(n, block, row, 0, grid_rows)
   columns = numroc(n, block, column, 0, grid_columns)
   call descinit(layout, n, n, block, block, 0, 0, grid, rows, info)
   my_rows = [(indxl2g(i, block, row, 0, grid_rows), i=1, rows)]
   my_columns = [(indxl2g(j, block, column, 0, grid_columns), j=1, columns)]
   inner = [(i, i=1, n)]

   allocate (a(rows, columns), b(rows, columns), c(rows, columns))
   do j = 1, columns
      a(:, j) = element(my_rows, my_columns(j), 17)
      b(:, j) = element(my_rows, my_columns(j), 23)
   end do
   c = 1
   call pdgemm('N', 'N', n, n, n, 2d0, a, 1, 1, layout, b, 1, 1, layout, 3d0, c, 1, 1, layout)

   ! In a grid of one row, a rank holds whole columns of B.
   do i = 1, rows
      if (any(c(i, :) /= 3 + 2*matmul(dble(element(my_rows(i), inner, 17)), b))) error stop 'wrong'
   end do
   print '(a, i0, a, i0, a)', 'rank ', rank, ': ', size(c), ' elements are right'
   call blacs_exit(0)

contains

   ! Small integers, so that the product is exact.
   elemental integer function element(i, j, modulus)
      integer, intent(in) :: i, j, modulus

      element = mod(3*i + j*j + i*j, modulus) - modulus/2
   end function
end program
