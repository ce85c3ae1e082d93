/* The program that clq replaces: a product of two matrices of ones, as a single enqueue. */
#include <CL/cl.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#define ORDER 768

static const char *source =
	"kernel void product(global const float *a, global float *c)\n"
	"{\n"
	"	size_t n = get_global_size(0), i = get_global_id(1), j = get_global_id(0);\n"
	"	float sum = 0;\n"
	"	for (size_t k = 0; k < n; k++)\n"
	"		sum += a[i * n + k] * a[k * n + j];\n"
	"	c[i * n + j] = sum;\n"
	"}\n";

static float matrix[ORDER * ORDER];

static void check(cl_int status, const char *step)
{
	if (status)
		errx(1, "%s: OpenCL error %d", step, status);
}

static cl_kernel kernel_create(cl_context context)
{
	cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

	check(clBuildProgram(program, 0, NULL, "", NULL, NULL), "build");
	return clCreateKernel(program, "product", NULL);
}

static void multiply(cl_context context, cl_command_queue queue)
{
	cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(matrix), matrix, NULL);
	cl_mem c = clCreateBuffer(context, 0, sizeof(matrix), NULL, NULL);
	cl_kernel kernel = kernel_create(context);
	size_t global[] = { ORDER, ORDER };
	cl_event event;

	check(clSetKernelArg(kernel, 0, sizeof(a), &a), "argument");
	check(clSetKernelArg(kernel, 1, sizeof(c), &c), "argument");
	check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, global, NULL, 0, NULL, &event),
	      "enqueue");
	check(clWaitForEvents(1, &event), "wait");
	check(clEnqueueReadBuffer(queue, c, CL_TRUE, 0, sizeof(matrix), matrix, 0, NULL, NULL),
	      "read");
}

int main(void)
{
	cl_platform_id platform;
	cl_device_id device;
	cl_context context;

	for (size_t i = 0; i < ORDER * ORDER; i++)
		matrix[i] = 1;
	check(clGetPlatformIDs(1, &platform, NULL), "platforms");
	check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "devices");
	context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
	multiply(context, clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL));
	printf("%g\n", matrix[ORDER * ORDER - 1]);
	return 0;
}
