select snapshot, mesh_row, mesh_col, thread, lower(state) as state, place, fault, process
from mesh_cores left join report.processes using (snapshot)
order by snapshot, mesh_row, mesh_col;
