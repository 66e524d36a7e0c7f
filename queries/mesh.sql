-- A map of an Epiphany chip: each core's state, and the function that it is in.
with cores as materialized (
    select snapshot, mesh_row, mesh_col,
           case when t.fault is not null then 'FAULT'
                when not loaded and idle then 'unused'
                else coalesce(thread_state, 'unknown') end as state,
           coalesce((select coalesce(function || coalesce(':' || line, ''), hex64(f.pc))
                     from frames f
                     where f.thread = c.thread
                       and (depth = 0 or (found_by = 'interrupt' and t.fault is not null))
                     order by found_by <> 'interrupt', depth), '') as place
    from epiphany_cores c join threads t using (snapshot, thread)),
width as (select max(9, max(length(place)) + 2) as room from cores)
select mesh_row as "row",
       rtrim(group_concat(printf('%-*s', room, state), '')) || char(10)
       || rtrim(group_concat(printf('%-*s', room, place), '')) as cores
from (select * from cores, width order by snapshot, mesh_row, mesh_col)
group by snapshot, mesh_row
order by snapshot, mesh_row;
