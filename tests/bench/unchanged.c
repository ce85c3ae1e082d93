/*
 * unchanged mandelbrot|tiny|mixed|zgemm SIZE: OpenCL work that knows nothing of clq, on the first
 * GPU or else the first device. It does the work twice, and prints both times and a hash of the
 * result, as JSON.
 */
#include "common/base/arith.h"
#include "common/os/clock.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HASHED_BYTES (16 << 20)
#define TINY_ITEMS 256
#define ROW_MAJOR 101
#define NO_TRANSPOSE 111

static const char *source =
	"kernel void mandelbrot(global int *image, int most) {\n"
	"  float side = get_global_size(0), x = 0, y = 0;\n"
	"  float re = 3 * get_global_id(0) / side - 2.25f, im = 3 * get_global_id(1) / side - 1.5f;\n"
	"  int n = 0;\n"
	"  for (; n < most && x * x + y * y < 4; n++) {\n"
	"    float next = x * x - y * y + re;\n"
	"    y = 2 * x * y + im;\n"
	"    x = next;\n"
	"  }\n"
	"  image[get_global_id(1) * get_global_size(0) + get_global_id(0)] = n;\n"
	"}\n"
	"kernel void tiny(global int *x, int n) { x[get_global_id(0)] += n; }\n"
	"kernel void fill(global long *x) {\n"
	"  x[get_global_id(0)] = 0x3ff0000000000000 | get_global_id(0) * 0x9e3779b97f4a7c15 >> 12;\n"
	"}\n";

typedef int zgemm_fn(int layout, int op_a, int op_b, size_t m, size_t n, size_t k, cl_double2 alpha,
		     cl_mem a, size_t a_offset, size_t lda, cl_mem b, size_t b_offset, size_t ldb,
		     cl_double2 beta, cl_mem c, size_t c_offset, size_t ldc,
		     cl_command_queue *queue, cl_event *event);

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_int code;

static void check(cl_int status, const char *what)
{
	if (status)
		errx(1, "%s: OpenCL error %d", what, status);
}

static void device_open(void)
{
	cl_platform_id platforms[8];
	cl_device_id device = NULL;
	cl_uint count;

	check(clGetPlatformIDs(COUNT_OF(platforms), platforms, &count), "platforms");
	for (cl_uint i = 0; i < MIN(count, COUNT_OF(platforms)) && !device; i++)
		clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL);
	if (!device)
		check(clGetDeviceIDs(*platforms, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "devices");
	context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
	check(code, "context");
	queue = clCreateCommandQueue(context, device, 0, &code);
	check(code, "queue");
	program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
	check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build");
}

static cl_kernel kernel_make(const char *name, const cl_mem *buffer)
{
	cl_kernel kernel = clCreateKernel(program, name, &code);

	check(code ? code : clSetKernelArg(kernel, 0, sizeof(cl_mem), buffer), name);
	return kernel;
}

static cl_mem buffer_make(size_t bytes)
{
	cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &code);
	size_t items = bytes / sizeof(cl_long);

	check(code, "buffer");
	check(clEnqueueNDRangeKernel(queue, kernel_make("fill", &buffer), 1, NULL, &items, NULL, 0,
				     NULL, NULL),
	      "fill");
	return buffer;
}

/* The iterations grow with the side, so that one number sets the time. */
static void mandelbrot(const cl_mem *buffers, size_t side)
{
	cl_kernel kernel = kernel_make("mandelbrot", buffers);

	clSetKernelArg(kernel, 1, sizeof(cl_int), &(cl_int){ (cl_int)side * 3 });
	check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){ side, side },
				     (size_t[]){ 16, 16 }, 0, NULL, NULL),
	      "mandelbrot");
}

static void tiny(const cl_mem *buffers, size_t launches)
{
	cl_kernel kernel = kernel_make("tiny", buffers);

	for (cl_int i = 0; i < (cl_int)launches; i++) {
		clSetKernelArg(kernel, 1, sizeof(i), &i);
		check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){ TINY_ITEMS },
					     &(size_t){ 64 }, 0, NULL, NULL),
		      "tiny");
	}
}

/* The first launch is large, and new each time, so the layer has to cut it. */
static void mixed(const cl_mem *buffers, size_t launches)
{
	static size_t items = HASHED_BYTES / sizeof(cl_long);

	check(clEnqueueNDRangeKernel(queue, kernel_make("fill", buffers), 1, NULL,
				     &(size_t){ items /= 4 }, NULL, 0, NULL, NULL),
	      "fill");
	tiny(buffers, launches);
}

static void zgemm(const cl_mem *buffers, size_t n)
{
	void *library = dlopen("libclblast.so.1", RTLD_NOW);
	zgemm_fn *multiply = library ? (zgemm_fn *)dlsym(library, "CLBlastZgemm") : NULL;

	if (!multiply)
		errx(1, "%s", dlerror());
	check(multiply(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, n, n, n, (cl_double2){ { 1, 0 } },
		       buffers[1], 0, n, buffers[2], 0, n, (cl_double2){ { 0, 0 } }, buffers[0], 0,
		       n, &queue, NULL),
	      "CLBlastZgemm");
}

static void measure(void (*work)(const cl_mem *, size_t), size_t size, size_t bytes, int count)
{
	static char result[HASHED_BYTES];
	uint64_t ns[2];
	cl_mem buffers[3];

	device_open();
	for (int i = 0; i < count; i++)
		buffers[i] = buffer_make(bytes);
	check(clFinish(queue), "fill");
	for (size_t i = 0; i < COUNT_OF(ns); i++) {
		uint64_t start_ns = clock_now_ns();

		work(buffers, size);
		check(clFinish(queue), "work");
		ns[i] = clock_now_ns() - start_ns;
	}
	size = MIN(bytes, sizeof(result));
	check(clEnqueueReadBuffer(queue, *buffers, CL_TRUE, (bytes - size) / 2, size, result, 0,
				  NULL, NULL),
	      "read");
	printf("{\"first_ms\": %.3f, \"ms\": %.3f, \"hash\": \"%" PRIx64 "\"}\n",
	       (double)*ns / NS_PER_MS, (double)ns[1] / NS_PER_MS,
	       hash_bytes(HASH_START, result, size));
}

int main(int argc, char **argv)
{
	size_t size = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;

	if (size && strcmp(argv[1], "mandelbrot") == 0)
		measure(mandelbrot, size, size * size * sizeof(cl_int), 1);
	else if (size && strcmp(argv[1], "tiny") == 0)
		measure(tiny, size, TINY_ITEMS * sizeof(cl_int), 1);
	else if (size && strcmp(argv[1], "mixed") == 0)
		measure(mixed, size, HASHED_BYTES, 1);
	else if (size && strcmp(argv[1], "zgemm") == 0)
		measure(zgemm, size, size * size * sizeof(cl_double2), 3);
	else
		errx(2, "usage: unchanged mandelbrot|tiny|mixed|zgemm SIZE");
	return 0;
}
