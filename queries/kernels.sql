-- The GPU kernels in progress, with their sizes and lanes.
select kernel, device_name, name, groups_x || ',' || groups_y || ',' || groups_z as work_groups,
       group_size_x || ',' || group_size_y || ',' || group_size_z as group_size, threads, lanes,
       active_lanes
from kernels join devices using (snapshot, device);
