-- Each Epiphany core's state, and the function that it is in, for the maps of a chip.
select snapshot, thread, mesh_row, mesh_col, t.fault,
       case when t.fault is not null then 'FAULT'
            when not loaded and idle then 'unused'
            else coalesce(thread_state, 'unknown') end as state,
       coalesce((select coalesce(function || coalesce(':' || line, ''), hex64(f.pc))
                 from frames f
                 where f.thread = c.thread
                   and (depth = 0 or (found_by = 'interrupt' and t.fault is not null))
                 order by found_by <> 'interrupt', depth), '') as place
from epiphany_cores c join threads t using (snapshot, thread)
