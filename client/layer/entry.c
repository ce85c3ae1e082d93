/*
 * libclq-layer: an OpenCL layer that keeps an unchanged program's commands inside the budget.
 * docs/internals/layer.md explains how. This file is what the loader sees.
 */
#include "common/base/arith.h"
#include "layer/base/hooks.h"
#include "layer/base/memory.h"
#include "layer/base/options.h"
#include "layer/base/report.h"

#include <clq.h>
#include <errno.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))
#define ENTRIES (sizeof(cl_icd_dispatch) / sizeof(void *))

/* Newer loaders prefer this one, which older headers lack. */
EXPORT cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *below,
					cl_uint *own_count, const cl_icd_dispatch **own,
					const cl_properties *properties);

EXPORT cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
			     size_t *param_value_size_ret)
{
	static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
	static const char name[] = "clq " CLQ_VERSION;

	if (param_name == CL_LAYER_API_VERSION)
		return info_answer(&version, sizeof(version), param_value_size, param_value,
				   param_value_size_ret);
	if (param_name == CL_LAYER_NAME)
		return info_answer(name, sizeof(name), param_value_size, param_value,
				   param_value_size_ret);
	return CL_INVALID_VALUE;
}

/* A process may hold two loaders. Both lead to the same drivers, so the first serves for all. */
static void layer_start(const cl_icd_dispatch *below)
{
	if (driver.clGetPlatformIDs)
		return;
	driver = *below;
	layer_options_read();
	report_open();
}

static void hooks_set(cl_icd_dispatch *table)
{
	static const cl_icd_dispatch *const all[] = { &program_hooks,  &kernel_hooks, &queue_hooks,
						      &event_hooks,    &pin_hooks,    &launch_hooks,
						      &transfer_hooks, &buffer_hooks };

	for (size_t i = 0; i < COUNT_OF(all); i++)
		for (size_t at = 0; at < sizeof(*table); at += sizeof(void *)) {
			void *hook;

			memcpy(&hook, (const char *)all[i] + at, sizeof(hook));
			if (hook)
				memcpy((char *)table + at, &hook, sizeof(hook));
		}
}

EXPORT cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
			  cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
	cl_icd_dispatch *table;

	if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret)
		return CL_INVALID_VALUE;
	table = memory_zeroed(sizeof(*table));
	*num_entries_ret = MIN(num_entries, ENTRIES);
	*layer_dispatch_ret = memcpy(table, target_dispatch, *num_entries_ret * sizeof(void *));
	/* A daemon that the program starts inherits the layer, and slices its own work. */
	if (strcmp(program_invocation_short_name, "clqd") != 0) {
		layer_start(table);
		hooks_set(table);
	}
	return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *below, cl_uint *own_count,
				 const cl_icd_dispatch **own, const cl_properties *properties)
{
	(void)properties;
	return clInitLayer(count, below, own_count, own);
}
