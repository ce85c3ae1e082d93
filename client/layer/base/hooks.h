/* The functions that the layer puts in place of the driver's. A table's other entries are NULL. */
#ifndef LAYER_BASE_HOOKS_H
#define LAYER_BASE_HOOKS_H

#include "layer/base/driver.h"

extern const cl_icd_dispatch program_hooks, kernel_hooks, queue_hooks, event_hooks, pin_hooks,
	buffer_hooks, launch_hooks, transfer_hooks;

#endif
