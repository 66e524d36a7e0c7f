-- Each GPU exception, with its kernel, line and work-item.
select fault, (select name from kernels k where k.kernel = f.kernel) as kernel_name, function, file,
       line, pc, address, group_x || ',' || group_y || ',' || group_z as work_group,
       item_x || ',' || item_y || ',' || item_z as work_item, thread, lanes, unit
from faults f;
