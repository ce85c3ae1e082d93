/* A new buffer or image is a new argument, even if the driver gives it a released one's handle. */
#include "layer/base/hooks.h"
#include "layer/pacing/costs.h"

static cl_mem noted(cl_mem made, cl_mem parent)
{
	if (made)
		costs_note_buffer(made, parent);
	return made;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
			    cl_int *code)
{
	return noted(driver.clCreateBuffer(context, flags, bytes, host, code), NULL);
}

static cl_mem create_buffer_with(cl_context context, const cl_mem_properties *properties,
				 cl_mem_flags flags, size_t bytes, void *host, cl_int *code)
{
	return noted(
		driver.clCreateBufferWithProperties(context, properties, flags, bytes, host, code),
		NULL);
}

static cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type,
				const void *region, cl_int *code)
{
	return noted(driver.clCreateSubBuffer(parent, flags, type, region, code), parent);
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
			   const cl_image_desc *desc, void *host, cl_int *code)
{
	return noted(driver.clCreateImage(context, flags, format, desc, host, code),
		     desc ? desc->buffer : NULL);
}

static cl_mem create_image_with(cl_context context, const cl_mem_properties *properties,
				cl_mem_flags flags, const cl_image_format *format,
				const cl_image_desc *desc, void *host, cl_int *code)
{
	return noted(driver.clCreateImageWithProperties(context, properties, flags, format, desc,
							host, code),
		     desc ? desc->buffer : NULL);
}

static cl_mem create_image_2d(cl_context context, cl_mem_flags flags, const cl_image_format *format,
			      size_t width, size_t height, size_t pitch, void *host, cl_int *code)
{
	return noted(
		driver.clCreateImage2D(context, flags, format, width, height, pitch, host, code),
		NULL);
}

static cl_mem create_image_3d(cl_context context, cl_mem_flags flags, const cl_image_format *format,
			      size_t width, size_t height, size_t depth, size_t row_pitch,
			      size_t slice_pitch, void *host, cl_int *code)
{
	return noted(driver.clCreateImage3D(context, flags, format, width, height, depth, row_pitch,
					    slice_pitch, host, code),
		     NULL);
}

const cl_icd_dispatch buffer_hooks = {
	.clCreateBuffer = create_buffer,
	.clCreateBufferWithProperties = create_buffer_with,
	.clCreateSubBuffer = create_sub_buffer,
	.clCreateImage = create_image,
	.clCreateImageWithProperties = create_image_with,
	.clCreateImage2D = create_image_2d,
	.clCreateImage3D = create_image_3d,
};
