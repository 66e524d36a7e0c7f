/* Decides which warps and lanes a device's exceptions belong to. */
#pragma once

#include "lib/snapshot/snapshot.h"

typedef ARRAY(struct stray_fault) sm_fault_list;

/* Also gives each warp its pc. An SM's exception that no warp claims becomes the device's. */
void cuda_place_faults(struct device *device, const sm_fault_list *faults);
