select kernel, device_name as device, name, work_groups, group_size, threads, lanes, active_lanes
from {kernels};
